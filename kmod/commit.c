// SPDX-License-Identifier: GPL-2.0-or-later
#include "active.h"
#include "commit.h"
#include "inline.h"
#include "oplog.h"

#define TIMES (WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME | WEFT_COMMIT_ATIME)
#define CUTTING (WEFT_COMMIT_BEGIN_CUT | WEFT_COMMIT_END_CUT)

static bool can_settle(const struct weft_inode *wi)
{
	struct address_space *mapping = wi->vfs.i_mapping;

	if (!wi->unsettled || wi->size_unknown || wi->cut_from || !weft_is_clean(wi))
		return false;
	/* The migration's own use stays, and no store can begin. */
	if (wi->migrating)
		return !wi->writers && !wi->preparing;
	/* A PREPARE that meets a recall is void, and waits for it. */
	return wi->draining ? !wi->users :
			      !wi->writers && !wi->preparing && !mapping_writably_mapped(mapping);
}

static u32 flags_to_send(const struct weft_inode *wi, u32 wish)
{
	u32 flags = wi->unsent;

	if (!weft_mode_caches(wi->lease[WEFT_CONTENT].mode) || weft_is_inline(wi))
		return 0;
	if (wish & CUTTING)
		return flags | wish | WEFT_COMMIT_SIZE;
	if (wish & WEFT_COMMIT_SETTLE && can_settle(wi))
		flags |= WEFT_COMMIT_SETTLE | WEFT_COMMIT_SIZE;
	/* A size below the objects' ends holds only with the intent to cut them. */
	if (flags & WEFT_COMMIT_SIZE && wi->cut_from)
		flags |= WEFT_COMMIT_BEGIN_CUT;
	return flags;
}

static void end_commit(struct weft_inode *wi, u32 flags, int error, bool tried)
{
	spin_lock(&wi->lock);
	if (!tried) {
		wi->unsent |= flags & (TIMES | WEFT_COMMIT_SIZE);
		wi->unsettled |= !!(flags & WEFT_COMMIT_SETTLE);
		weft_activate(wi);
	} else if (!error && flags & WEFT_COMMIT_END_CUT) {
		wi->cut_from = 0;
	}
	wi->committing = false;
	wi->settling = false;
	spin_unlock(&wi->lock);
	if (tried && error) {
		mapping_set_error(wi->vfs.i_mapping, error);
		weft_log(err, weft_mount_of(wi), "inode %llu: its size and times are lost (%pe)",
			 (u64)wi->vfs.i_ino, ERR_PTR(error));
	}
	wake_up_all(&wi->wait);
}

static void commits_answered(struct weft_op *op)
{
	unsigned int done = op->result ? le32_to_cpu(op->result->done) : 0, i;

	for (i = 0; i < op->nr_held; i++)
		end_commit(op->held[i].wi, op->held[i].tag, i < done ? 0 : op->error,
			   !op->result || i <= done);
}

struct weft_op *weft_commits_create(struct weft_session *session, unsigned int count, size_t room)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_BATCH, .records = room, .held = count };
	struct weft_op *op = weft_op_create(session, &shape);

	if (op) {
		op->call.request.flags |= WNET_URGENT;
		op->on_answer = commits_answered;
	}
	return op;
}

static int add(struct weft_op *op, struct weft_inode *wi, u32 flags)
{
	struct inode *inode = &wi->vfs;
	struct weft_commit *commit;

	if (!weft_actor_write(&op->call.body, &wi->writer))
		return -ENOSPC;
	commit = weft_write(&op->call.body, WEFT_REC_COMMIT, sizeof(*commit), wi->layout,
			    flags & WEFT_COMMIT_SIZE ? wi->layout_size : 0);
	if (!commit)
		return -ENOSPC;
	*commit = (struct weft_commit){
		.ino = cpu_to_le64(inode->i_ino),
		.seq = cpu_to_le64(wi->seq),
		.size = cpu_to_le64(inode->i_size),
		.blocks = cpu_to_le64(inode->i_blocks),
		.atime = weft_time_to_wire(inode_get_atime(inode)),
		.mtime = weft_time_to_wire(inode_get_mtime(inode)),
		.ctime = weft_time_to_wire(inode_get_ctime(inode)),
		.flags = cpu_to_le32(flags),
	};
	weft_op_hold(op, inode, 0)->tag = flags;
	wi->unsent = 0;
	wi->committing = true;
	if (flags & WEFT_COMMIT_SETTLE) {
		wi->settling = true;
		wi->unsettled = false;
		wi->prepared = false;
	}
	return 0;
}

int weft_commits_add(struct weft_op *op, struct weft_inode *wi, u32 wish)
{
	int error = 0;
	u32 flags;

	spin_lock(&wi->lock);
	flags = flags_to_send(wi, wish);
	if (wi->committing)
		error = -EBUSY;
	else if (flags)
		error = op->nr_held < WEFT_COMMITS_MAX ? add(op, wi, flags) : -ENOSPC;
	spin_unlock(&wi->lock);
	return error;
}

int weft_commits_run(struct weft_op *op)
{
	int error = op->nr_held ? weft_op_run(op) : 0;

	weft_op_put(op);
	return error;
}

int weft_commit(struct weft_inode *wi, u32 wish)
{
	int stored = weft_inline_store(wi);

	if (stored <= 0)
		return stored ?: weft_oplog_wait(wi->session, weft_oplog_pos(wi));
	for (;;) {
		struct weft_op *op;
		size_t room;
		bool idle;

		if (wait_event_killable(wi->wait, !READ_ONCE(wi->committing)))
			return -EINTR;
		spin_lock(&wi->lock);
		idle = !wi->committing && !flags_to_send(wi, wish);
		room = WEFT_CALLER_SIZE +
		       WEFT_RECORD_SIZE(sizeof(struct weft_commit), wi->layout_size);
		spin_unlock(&wi->lock);
		if (idle)
			return 0;
		op = weft_commits_create(wi->session, 1, room);
		if (!op)
			return -ENOMEM;
		if (!weft_commits_add(op, wi, wish))
			return weft_commits_run(op);
		weft_op_put(op);
	}
}
