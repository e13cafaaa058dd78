// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/repair.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <weft/layout.h>
#include <weft/wire_mdt.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

#define HOME "lost+found"
#define SESSION_MS 1000

struct repairer {
	struct weftctl_admin *admin;
	uint64_t opened_ms, next_ino, end_ino;
	uint64_t home; /* zero until it is needed */
};

static void close_session(struct repairer *repairer)
{
	weftctl_session_close(repairer->admin);
	repairer->next_ino = repairer->end_ino;
}

static int freshen_session(struct repairer *repairer)
{
	if (repairer->admin->session && weft_now_ms() < repairer->opened_ms + SESSION_MS)
		return 0;
	close_session(repairer);
	repairer->opened_ms = weft_now_ms();
	return weftctl_session_open(repairer->admin);
}

static void *begin_change(struct weftctl_admin *admin, unsigned int type, size_t size,
			  const void *tail, size_t tail_size)
{
	return weftctl_begin(admin, WEFTCTL_MDT, WEFT_OP_BATCH, type, size, tail, tail_size);
}

static int run_change(struct weftctl_admin *admin)
{
	int error = weftctl_try(admin);
	const struct weft_result *result =
		error ? NULL : weftctl_answer(admin, WEFT_REC_RESULT, sizeof(*result));

	return result ? -(int)le32_to_cpu(result->error) : error ?: -EPROTO;
}

static int take_ino(struct repairer *repairer, __le64 *ino)
{
	const struct weft_ino_range *range;
	int error;

	if (repairer->next_ino == repairer->end_ino) {
		weftctl_begin(repairer->admin, WEFTCTL_MDT, WEFT_OP_GET_INOS, 0, 0, NULL, 0);
		error = weftctl_try(repairer->admin);
		range = error ? NULL :
				weftctl_answer(repairer->admin, WEFT_REC_INO_RANGE, sizeof(*range));
		if (!range)
			return error ?: -EPROTO;
		repairer->next_ino = le64_to_cpu(range->first);
		repairer->end_ino = repairer->next_ino + le64_to_cpu(range->count);
	}
	*ino = cpu_to_le64(repairer->next_ino++);
	return 0;
}

/* Returns the attributes of what now has the name, new or not. */
static int create(struct repairer *repairer, uint64_t dir, const char *name, mode_t mode,
		  struct weft_attr *attr)
{
	struct weft_create wish = { .dir = cpu_to_le64(dir),
				    .time.seconds = cpu_to_le64(time(NULL)),
				    .mode = cpu_to_le32(mode),
				    .name_size = cpu_to_le16(strlen(name)) };
	struct weftctl_admin *admin = repairer->admin;
	int error = take_ino(repairer, &wish.ino);
	const struct weft_result *result;
	const struct weft_state *state;
	struct weft_reader reader;

	if (error)
		return error;
	memcpy(begin_change(admin, WEFT_REC_CREATE, sizeof(wish), name, strlen(name)), &wish,
	       sizeof(wish));
	error = run_change(admin);
	if (error && error != -EEXIST)
		return error;
	result = weftctl_answer(admin, WEFT_REC_RESULT, sizeof(*result));
	reader = weft_reader(admin->reply, admin->request.reply_size);
	while ((state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state)))) {
		*attr = state->attr;
		if (attr->ino == result->ino)
			return (le32_to_cpu(attr->mode) ^ mode) & S_IFMT ? -EEXIST : 0;
	}
	return -EPROTO;
}

static int find_home(struct repairer *repairer)
{
	struct weft_attr attr = { 0 };
	int error =
		repairer->home ? 0 : create(repairer, WEFT_ROOT_INO, HOME, S_IFDIR | 0700, &attr);

	if (!error && !repairer->home)
		repairer->home = le64_to_cpu(attr.ino);
	return error;
}

static int mend(struct weftctl_admin *admin, const struct weft_repair *repair, const char *name)
{
	memcpy(begin_change(admin, WEFT_REC_REPAIR, sizeof(*repair), name, strlen(name)), repair,
	       sizeof(*repair));
	return run_change(admin);
}

struct one_stripe {
	struct weft_record record;
	struct weft_component component;
	struct weft_stripe stripe, padding;
};

static int set_layout(struct weftctl_admin *admin, __le64 ino, struct one_stripe *layout)
{
	struct weft_set_layout *set =
		begin_change(admin, WEFT_REC_SET_LAYOUT, sizeof(*set), layout, sizeof(*layout));
	const struct weft_state *state;
	int error;

	set->ino = ino;
	error = run_change(admin);
	state = error ? NULL : weftctl_answer(admin, WEFT_REC_STATE, sizeof(*state));
	if (!state || weft_record_tail_size(weft_record_of(state)) != sizeof(*layout))
		return error ?: -EEXIST;
	memcpy(layout, weft_record_tail(weft_record_of(state)), sizeof(*layout));
	return 0;
}

static struct weft_extent *begin_on_object(struct weftctl_admin *admin, enum weft_opcode opcode,
					   const struct weftctl_finding *finding)
{
	struct weft_extent *extent = weftctl_begin(admin, finding->ost, opcode, WEFT_REC_EXTENT,
						   sizeof(*extent), NULL, 0);

	extent->object = finding->object;
	return extent;
}

static int commit_size(struct weftctl_admin *admin, const struct weftctl_finding *finding,
		       __le64 ino, struct one_stripe *layout)
{
	const struct weft_object_info *info;
	struct weft_commit wish = { .ino = ino,
				    .flags = cpu_to_le32(WEFT_COMMIT_SIZE | WEFT_COMMIT_MTIME) };
	int error;

	begin_on_object(admin, WEFT_OP_STAT, finding)->flags = cpu_to_le32(WEFT_EXTENT_EXISTS);
	error = weftctl_try(admin);
	info = error ? NULL : weftctl_answer(admin, WEFT_REC_OBJECT_INFO, sizeof(*info));
	if (!info)
		return error ?: -EPROTO;
	wish.size = info->size;
	wish.blocks = info->blocks;
	wish.mtime = info->mtime;
	layout->stripe.flags = cpu_to_le16(WEFT_STRIPE_EXISTS);
	memcpy(begin_change(admin, WEFT_REC_COMMIT, sizeof(wish), layout, sizeof(*layout)), &wish,
	       sizeof(wish));
	return run_change(admin);
}

/* It moves last. A crash before that leaves it a stray, beside a file that has lost its object. */
static int adopt_object(struct repairer *repairer, const struct weftctl_finding *finding)
{
	struct one_stripe layout = {
		.record = { cpu_to_le16(WEFT_REC_COMPONENT), cpu_to_le16(sizeof(layout.component)),
			    cpu_to_le32(sizeof(layout.stripe)) },
		.component = { .end = cpu_to_le64(WEFT_EOF),
			       .stripe_size = cpu_to_le32(WNET_MAX_BULK),
			       .stripe_count = cpu_to_le16(1),
			       .first_ost = cpu_to_le16(WEFT_ANY_OST),
			       .pattern = WEFT_PATTERN_RAID0 },
		.stripe.ost = cpu_to_le16(WEFT_TARGET_INDEX(finding->ost)),
	};
	struct weftctl_admin *admin = repairer->admin;
	char name[WEFTCTL_OBJECT_TEXT + 16];
	struct weft_attr attr = { 0 };
	struct weft_object_id *id;
	int error = -EEXIST;

	weftctl_object_name(finding->ost, &finding->object, name);
	for (int tries = 1, end = strlen(name); error == -EEXIST && tries < 100; tries++) {
		error = create(repairer, repairer->home, name, S_IFREG | 0600, &attr) ?:
				set_layout(admin, attr.ino, &layout);
		snprintf(name + end, sizeof(name) - end, "-%d", tries);
	}
	error = error ?: commit_size(admin, finding, attr.ino, &layout);
	if (error)
		return error;
	begin_on_object(admin, WEFT_OP_MOVE, finding);
	id = weft_write(&admin->body, WEFT_REC_NEW_NAME, sizeof(*id), NULL, 0);
	*id = (struct weft_object_id){ attr.ino, layout.component.generation, layout.component.id,
				       0 };
	return weftctl_try(admin);
}

static int repair_one(struct repairer *repairer, struct weftctl_finding *finding)
{
	char name[24];
	int error = freshen_session(repairer);

	if (finding->stage != WEFTCTL_HOMES && finding->stage != WEFTCTL_STRAYS)
		return error ?: mend(repairer->admin, &finding->repair, finding->name ?: "");
	error = error ?: find_home(repairer);
	if (error || finding->stage == WEFTCTL_STRAYS)
		return error ?: adopt_object(repairer, finding);
	finding->repair.dir = cpu_to_le64(repairer->home);
	snprintf(name, sizeof(name), "#%" PRIu64, finding->ino);
	return mend(repairer->admin, &finding->repair, name);
}

void weftctl_repair(struct weftctl_admin *admin, struct weftctl_findings *findings,
		    enum weftctl_stage stage)
{
	struct repairer repairer = { .admin = admin };

	for (size_t i = 0; i < findings->count; i++) {
		struct weftctl_finding *finding = &findings->items[i];
		int error;

		if (finding->stage != (int)stage)
			continue;
		weftctl_progress("repairing: %zu of %zu", i, findings->count);
		error = repair_one(&repairer, finding);
		finding->repaired = !error;
		if (error) {
			weftctl_progress_end();
			weft_log("cannot repair %s (%s): %s", finding->kind, finding->detail,
				 weft_query_strerror(error));
		}
		if (error == -ETIMEDOUT)
			break;
	}
	close_session(&repairer);
}
