// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

static uint64_t dir_of(const struct weftctl_scene *scene, size_t who, enum place place)
{
	return place == OWN ? scene->parts[who].own_dir : scene->shared;
}

/* Returns the new inode's number. */
static uint64_t create(struct weftctl_scene *scene, size_t who, uint64_t dir, const char *name,
		       mode_t mode)
{
	struct weft_create *create = weftctl_member_begin(&scene->crowd.members[who], WEFT_OP_BATCH,
							  WEFT_REC_CREATE, sizeof(*create), name);

	create->dir = cpu_to_le64(dir);
	create->ino = cpu_to_le64(scene->parts[who].next_ino);
	create->time.seconds = cpu_to_le64(time(NULL));
	create->mode = cpu_to_le32(mode);
	create->uid = cpu_to_le32(geteuid());
	create->gid = cpu_to_le32(getegid());
	create->flags = cpu_to_le32(S_ISREG(mode) ? WEFT_CREATE_INLINE : 0);
	create->name_size = cpu_to_le16(strlen(name));
	return scene->parts[who].next_ino++;
}

static bool look_up(struct weftctl_scene *scene, size_t who, uint64_t dir, const char *name,
		    uint32_t flags)
{
	struct weft_lookup *lookup = weftctl_member_begin(
		&scene->crowd.members[who], WEFT_OP_LOOKUP, WEFT_REC_LOOKUP, sizeof(*lookup), name);

	lookup->dir = cpu_to_le64(dir);
	lookup->flags = cpu_to_le32(flags);
	return true;
}

static bool remove_name(struct weftctl_scene *scene, size_t who, uint64_t dir, const char *name,
			uint64_t *subdir)
{
	struct weft_link *link = weftctl_member_begin(&scene->crowd.members[who], WEFT_OP_BATCH,
						      WEFT_REC_UNLINK, sizeof(*link), name);

	link->dir = cpu_to_le64(dir);
	link->time.seconds = cpu_to_le64(time(NULL));
	if (subdir) {
		link->ino = cpu_to_le64(*subdir);
		link->flags = cpu_to_le32(WEFT_UNLINK_DIR);
		*subdir = 0;
	}
	return true;
}

static bool open_session(struct weftctl_scene *scene, size_t who)
{
	if (scene->parts[who].done)
		return false;
	weftctl_member_begin_session(&scene->crowd.members[who], WEFT_SESSION_OPEN);
	return true;
}

static void make_input(struct weftctl_scene *scene)
{
	uint64_t ino =
		create(scene, 0, scene->top, name_of('i', 0, scene->inputs_made++), S_IFREG | 0644);
	struct weft_store *store = weft_write(&scene->crowd.members->work.body, WEFT_REC_STORE,
					      sizeof(*store), input_text, strlen(input_text));

	store->ino = cpu_to_le64(ino);
	store->size = cpu_to_le32(strlen(input_text));
	scene->first_input = scene->first_input ?: ino;
}

static bool make_top(struct weftctl_scene *scene, size_t who)
{
	if (who || scene->inputs_made == scene->nr_inputs)
		return false;
	if (!scene->top)
		scene->top = create(scene, 0, scene->parent, scene->top_name, S_IFDIR | 0700);
	else if (!scene->shared)
		scene->shared = create(scene, 0, scene->top, SHARED_NAME, S_IFDIR | 0755);
	else
		make_input(scene);
	return true;
}

static bool make_own_dir(struct weftctl_scene *scene, size_t who)
{
	if (scene->parts[who].own_dir)
		return false;
	scene->parts[who].own_dir =
		create(scene, who, scene->top, name_of('d', who, 0), S_IFDIR | 0755);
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
	       look_up(scene, who, scene->top, name_of('i', 0, number), WEFT_LOOKUP_DATA);
}

static bool want_input(struct weftctl_scene *scene, size_t who, enum weft_mode mode)
{
	struct weft_want *want;

	if (scene->parts[who].done)
		return false;
	want = weftctl_member_begin(&scene->crowd.members[who], WEFT_OP_LEASE, WEFT_REC_WANT,
				    sizeof(*want), NULL);
	want->ino = cpu_to_le64(scene->first_input);
	want->content = mode;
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
	return part->own_dir &&
	       remove_name(scene, who, scene->top, name_of('d', who, 0), &part->own_dir);
}

/* What it holds goes with it, so the inputs are removed without a recall. */
static bool close_others(struct weftctl_scene *scene, size_t who)
{
	if (!who || !scene->crowd.members[who].is_open)
		return false;
	weftctl_member_begin_session(&scene->crowd.members[who], WEFT_SESSION_CLOSE);
	return true;
}

static bool remove_top(struct weftctl_scene *scene, size_t who)
{
	if (who || !scene->crowd.members->is_open)
		return false;
	if (scene->inputs_made)
		return remove_name(scene, 0, scene->top, name_of('i', 0, --scene->inputs_made),
				   NULL);
	if (scene->shared)
		return remove_name(scene, 0, scene->top, SHARED_NAME, &scene->shared);
	if (scene->top)
		return remove_name(scene, 0, scene->parent, scene->top_name, &scene->top);
	weftctl_member_begin_session(scene->crowd.members, WEFT_SESSION_CLOSE);
	return true;
}

const struct weftctl_workload weftctl_workloads[] = {
	{ "connect", .begin = open_session },
	{ NULL, make_top, .creates = true },
	{ NULL, make_own_dir, .creates = true },
	{ "create", create_own, .creates = true },
	{ "stat", .begin = stat_own },
	{ "shared-create", create_shared, .creates = true },
	{ "shared-stat", .begin = stat_shared },
	{ "read", read_input, .keeps_leases = true },
	{ NULL, lease_input, .keeps_leases = true },
	{ "recall", .begin = write_input },
	{ "remove", remove_files, .tidies = true },
	{ NULL, close_others, .tidies = true },
	{ NULL, remove_top, .tidies = true },
	{},
};
