// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "utils/weftctl/workloads.h"

#define SHARED_NAME "shared"

enum place {
	OWN,
	SHARED
};

static const char input_text[] = "every session reads this\n";

static const char *name_of(char kind, size_t who, uint64_t number)
{
	static char name[48];

	snprintf(name, sizeof(name), "%c%zu.%" PRIu64, kind, who, number);
	return name;
}

static struct weftctl_directory *dir_of(struct weftctl_scene *scene, size_t who, enum place place)
{
	return place == OWN ? &scene->parts[who].own_dir : &scene->shared;
}

static struct weftctl_task *set_out(struct weftctl_scene *scene, size_t who,
				    enum weftctl_task_kind kind, struct weftctl_directory *dir,
				    const char *name)
{
	struct weftctl_task *task = &scene->parts[who].task;

	*task = (struct weftctl_task){ .kind = kind, .dir = dir };
	memcpy(task->name, name, strlen(name));
	return task;
}

static struct weftctl_task *create(struct weftctl_scene *scene, size_t who,
				   struct weftctl_directory *dir, const char *name, mode_t mode)
{
	struct weftctl_task *task = set_out(scene, who, WEFTCTL_CREATE, dir, name);

	task->mode = mode;
	return task;
}

static bool look_up(struct weftctl_scene *scene, size_t who, struct weftctl_directory *dir,
		    const char *name, uint32_t flags)
{
	set_out(scene, who, WEFTCTL_LOOK_UP, dir, name)->flags = flags;
	return true;
}

static bool remove_name(struct weftctl_scene *scene, size_t who, struct weftctl_directory *dir,
			const char *name, struct weftctl_directory *subdir)
{
	struct weftctl_task *task = set_out(scene, who, WEFTCTL_REMOVE, dir, name);

	if (subdir) {
		task->ino = subdir->ino;
		task->flags = WEFT_UNLINK_DIR;
		subdir->ino = 0;
	}
	return true;
}

static bool open_session(struct weftctl_scene *scene, size_t who)
{
	if (scene->parts[who].done == scene->crowd.admin->nr_mdts)
		return false;
	set_out(scene, who, WEFTCTL_OPEN, NULL, "")->which = scene->parts[who].done;
	return true;
}

static bool close_session(struct weftctl_scene *scene, size_t who)
{
	for (size_t which = 0; which < scene->crowd.admin->nr_mdts; which++) {
		if (weftctl_crowd_member(&scene->crowd, who, which)->is_open) {
			set_out(scene, who, WEFTCTL_CLOSE, NULL, "")->which = which;
			return true;
		}
	}
	return false;
}

static void make_input(struct weftctl_scene *scene)
{
	struct weftctl_task *task = create(scene, 0, &scene->top,
					   name_of('i', 0, scene->inputs_made++), S_IFREG | 0644);

	task->text = input_text;
	task->number = scene->first_input ? NULL : &scene->first_input;
}

static bool make_top(struct weftctl_scene *scene, size_t who)
{
	if (who || scene->inputs_made == scene->nr_inputs)
		return false;
	if (!scene->top.ino)
		create(scene, 0, &scene->parent, scene->top_name, S_IFDIR | 0700)->number =
			&scene->top.ino;
	else if (!scene->shared.ino)
		create(scene, 0, &scene->top, SHARED_NAME, S_IFDIR | 0755)->number =
			&scene->shared.ino;
	else
		make_input(scene);
	return true;
}

static bool make_own_dir(struct weftctl_scene *scene, size_t who)
{
	uint64_t *ino = &scene->parts[who].own_dir.ino;

	if (*ino)
		return false;
	create(scene, who, &scene->top, name_of('d', who, 0), S_IFDIR | 0755)->number = ino;
	return true;
}

static bool create_in(struct weftctl_scene *scene, size_t who, enum place place)
{
	uint64_t share = (scene->nr_files + scene->crowd.count - 1 - who) / scene->crowd.count;
	uint64_t *made = &scene->parts[who].made[place];

	return *made < share && create(scene, who, dir_of(scene, who, place),
				       name_of('f', who, (*made)++), S_IFREG | 0644);
}

/* Each looks at the files of the next. */
static bool stat_in(struct weftctl_scene *scene, size_t who, enum place place)
{
	size_t owner = (who + 1) % scene->crowd.count;
	uint64_t number = scene->parts[who].done;

	return number < scene->parts[owner].made[place] &&
	       look_up(scene, who, dir_of(scene, owner, place), name_of('f', owner, number), 0);
}

static bool create_own(struct weftctl_scene *scene, size_t who)
{
	return create_in(scene, who, OWN);
}

static bool stat_own(struct weftctl_scene *scene, size_t who)
{
	return stat_in(scene, who, OWN);
}

static bool create_shared(struct weftctl_scene *scene, size_t who)
{
	return create_in(scene, who, SHARED);
}

static bool stat_shared(struct weftctl_scene *scene, size_t who)
{
	return stat_in(scene, who, SHARED);
}

static bool read_input(struct weftctl_scene *scene, size_t who)
{
	uint64_t number = scene->parts[who].done;

	return number < scene->nr_inputs &&
	       look_up(scene, who, &scene->top, name_of('i', 0, number), WEFT_LOOKUP_DATA);
}

static bool want_input(struct weftctl_scene *scene, size_t who, enum weft_mode mode)
{
	struct weftctl_task *task;

	if (scene->parts[who].done)
		return false;
	task = set_out(scene, who, WEFTCTL_LEASE, NULL, "");
	task->ino = scene->first_input;
	task->content = mode;
	return true;
}

static bool lease_input(struct weftctl_scene *scene, size_t who)
{
	return want_input(scene, who, WEFT_READ);
}

static bool write_input(struct weftctl_scene *scene, size_t who)
{
	return !who && want_input(scene, who, WEFT_WRITE);
}

static bool remove_files(struct weftctl_scene *scene, size_t who)
{
	struct weftctl_part *part = &scene->parts[who];

	for (enum place place = OWN; place <= SHARED; place++)
		if (part->made[place])
			return remove_name(scene, who, dir_of(scene, who, place),
					   name_of('f', who, --part->made[place]), NULL);
	return part->own_dir.ino &&
	       remove_name(scene, who, &scene->top, name_of('d', who, 0), &part->own_dir);
}

/* What it holds goes with it, so the inputs are removed without a recall. */
static bool close_others(struct weftctl_scene *scene, size_t who)
{
	return who && close_session(scene, who);
}

static bool remove_top(struct weftctl_scene *scene, size_t who)
{
	if (who)
		return false;
	if (scene->inputs_made)
		return remove_name(scene, 0, &scene->top, name_of('i', 0, --scene->inputs_made),
				   NULL);
	if (scene->shared.ino)
		return remove_name(scene, 0, &scene->top, SHARED_NAME, &scene->shared);
	if (scene->top.ino)
		return remove_name(scene, 0, &scene->parent, scene->top_name, &scene->top);
	return close_session(scene, 0);
}

const struct weftctl_workload weftctl_workloads[] = {
	{ "connect", .begin = open_session },
	{ NULL, .begin = make_top },
	{ NULL, .begin = make_own_dir },
	{ "create", .begin = create_own },
	{ "stat", .begin = stat_own },
	{ "shared-create", .begin = create_shared },
	{ "shared-stat", .begin = stat_shared },
	{ "read", read_input, .keeps_leases = true },
	{ NULL, lease_input, .keeps_leases = true },
	{ "recall", .begin = write_input },
	{ "remove", remove_files, .tidies = true },
	{ NULL, close_others, .tidies = true },
	{ NULL, remove_top, .tidies = true },
	{},
};
