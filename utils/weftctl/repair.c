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
#include "utils/weftctl/shards.h"

#define HOME "lost+found"
#define SESSION_MS 1000

struct repairer {
	struct weftctl_admin *admin;
	uint64_t opened_ms, next_ino, end_ino;
	uint64_t home; /* zero until it is needed */
};

static int freshen_session(struct repairer *repairer, uint32_t mdt)
{
	struct weftctl_admin *admin = repairer->admin;

	if (admin->session && admin->session_mdt == mdt &&
	    weft_now_ms() < repairer->opened_ms + SESSION_MS)
		return 0;
	repairer->next_ino = repairer->end_ino;
	repairer->opened_ms = weft_now_ms();
	return weftctl_session_open(admin, mdt);
}

/* Opens a session where the name is, or would be. */
static int go_to_name(struct repairer *repairer, uint64_t dir, const char *name)
{
	uint32_t mdt;

	/* A split would wait for what the last session holds, and the next change for the split. */
	if (repairer->admin->nr_mdts > 1)
		weftctl_session_close(repairer->admin);
	return weftctl_find_holder(repairer->admin, dir, name, strlen(name), &mdt) ?:
		       freshen_session(repairer, mdt);
}

static void *begin_change(struct weftctl_admin *admin, unsigned int type, size_t size,
			  const void *tail, size_t tail_size)
{
	return weftctl_begin(admin, admin->session_mdt, WEFT_OP_BATCH, type, size, tail, tail_size);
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
		weftctl_begin(repairer->admin, repairer->admin->session_mdt, WEFT_OP_GET_INOS, 0, 0,
			      NULL, 0);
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

/* A directory stays on the session's MDT: to go elsewhere, it would recall from the session. */
static void begin_create(struct weftctl_admin *admin, const struct weft_create *wish,
			 const char *name)
{
	__u64 tail[(WEFT_NAME_MAX + 1 + WEFT_RECORD_SIZE(sizeof(struct weft_striping), 0)) / 8] = {
		0
	};
	struct weft_writer writer = weft_writer(tail, sizeof(tail));
	struct weft_striping *striping;

	writer.used = strlen(name);
	memcpy(tail, name, writer.used);
	if (admin->nr_mdts > 1 && S_ISDIR(le32_to_cpu(wish->mode))) {
		writer.used = WEFT_ALIGN(writer.used);
		striping = weft_write(&writer, WEFT_REC_STRIPING, sizeof(*striping), NULL, 0);
		striping->count = cpu_to_le16(1);
		striping->first_mdt = cpu_to_le16(WEFT_TARGET_INDEX(admin->session_mdt));
	}
	memcpy(begin_change(admin, WEFT_REC_CREATE, sizeof(*wish), tail, writer.used), wish,
	       sizeof(*wish));
}

/* Returns the attributes of what now has the name, new or not; of a far directory, the number. */
static int create(struct repairer *repairer, uint64_t dir, const char *name, mode_t mode,
		  struct weft_attr *attr)
{
	struct weft_create wish = { .dir = cpu_to_le64(dir),
				    .time.seconds = cpu_to_le64(time(NULL)),
				    .mode = cpu_to_le32(mode),
				    .name_size = cpu_to_le16(strlen(name)) };
	struct weftctl_admin *admin = repairer->admin;
	int error = go_to_name(repairer, dir, name) ?: take_ino(repairer, &wish.ino);
	const struct weft_result *result;
	const struct weft_state *state;
	struct weft_reader reader;

	if (error)
		return error;
	begin_create(admin, &wish, name);
	error = run_change(admin);
	if (error && error != -EEXIST)
		return error;
	result = weftctl_answer(admin, WEFT_REC_RESULT, sizeof(*result));
	if (!result)
		return -EPROTO;
	if (weftctl_home(le64_to_cpu(result->ino)) != admin->session_mdt) {
		attr->ino = result->ino;
		return S_ISDIR(mode) ? 0 : -EEXIST;
	}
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

static int mend(struct weftctl_admin *admin, const struct weft_repair *repair, const void *tail,
		size_t tail_size)
{
	memcpy(begin_change(admin, WEFT_REC_REPAIR, sizeof(*repair), tail, tail_size), repair,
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
	int error;

	if (finding->stage != WEFTCTL_HOMES && finding->stage != WEFTCTL_STRAYS)
		return freshen_session(repairer, finding->mdt) ?:
			       mend(repairer->admin, &finding->repair, finding->tail,
				    finding->tail_size);
	error = find_home(repairer);
	if (error || finding->stage == WEFTCTL_STRAYS)
		return error ?: adopt_object(repairer, finding);
	finding->repair.dir = cpu_to_le64(repairer->home);
	snprintf(name, sizeof(name), "#%" PRIu64, finding->ino);
	return go_to_name(repairer, repairer->home, name) ?:
		       mend(repairer->admin, &finding->repair, name, strlen(name));
}

void weftctl_repair(struct weftctl_admin *admin, struct weftctl_findings *findings,
		    enum weftctl_stage stage, bool accepts_loss)
{
	struct repairer repairer = { .admin = admin };

	for (size_t i = 0; i < findings->count; i++) {
		struct weftctl_finding *finding = &findings->items[i];
		int error;

		if (finding->stage != (int)stage || (finding->lacks_mdt && !accepts_loss))
			continue;
		weftctl_progress("repairing: %zu of %zu", i, findings->count);
		error = repair_one(&repairer, finding);
		/* Its new home has just split. */
		if (error == -EREMOTE)
			error = repair_one(&repairer, finding);
		finding->repaired = !error;
		if (error) {
			weftctl_progress_end();
			weft_log("cannot repair %s (%s): %s", finding->kind, finding->detail,
				 weftctl_strerror(error));
		}
		if (error == -ETIMEDOUT || error == -WEFTCTL_EFAILOVER)
			break;
	}
	weftctl_session_close(admin);
}
