// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "change.h"
#include "commit.h"
#include "direct.h"
#include "io.h"
#include "migrate.h"
#include "objects.h"
#include "recall.h"
#include "writeback.h"

#define WINDOW SZ_16M

/* A work item does it all, so that no wait below has to cope with a caller that was killed. */
struct migration {
	struct weft_inode *wi;
	struct weft_actor actor;
	struct work_struct work;
	refcount_t refs;
	struct completion over;
	bool cancelled;
	int error;

	struct weft_use use; /* only to read, but the mode is WRITE */
	struct page *pages[WINDOW / PAGE_SIZE];
	atomic_t pending;
	struct completion moved;
	size_t layout_size;
	u64 layout[WEFT_MAX_LAYOUT / sizeof(u64)]; /* the template, until the MDT has placed it */
};

static bool has_writers(const struct weft_inode *wi)
{
	return READ_ONCE(wi->writers) || READ_ONCE(wi->preparing);
}

static void let_writers_in(struct migration *migration)
{
	struct weft_inode *wi = migration->wi;

	WRITE_ONCE(wi->migrating, false);
	weft_use_end(wi, &migration->use);
	wake_up_all(&wi->wait);
}

/* Returns 0, an error, or 1 to try again. */
static int shut_writers_out(struct migration *migration)
{
	struct weft_use writing = { .flags = WEFT_USE_WRITE | WEFT_USE_NOT_INLINE |
					     WEFT_USE_UNNAMED };
	struct weft_inode *wi = migration->wi;
	int error = weft_use_begin(wi, &writing);
	bool taken;

	if (error)
		return error;
	spin_lock(&wi->lock);
	taken = wi->migrating;
	wi->migrating = true;
	spin_unlock(&wi->lock);
	if (!taken)
		migration->use = weft_use_copy(wi, &(struct weft_use){ .mode = WEFT_WRITE });
	weft_use_end(wi, &writing);
	if (taken)
		return 1;
	/* A PREPARE that has met a recall waits for this use. */
	while (has_writers(wi) && !READ_ONCE(migration->cancelled) &&
	       !(READ_ONCE(wi->preparing) && READ_ONCE(wi->lease[WEFT_CONTENT].recalled)))
		wait_event_idle_timeout(wi->wait, !has_writers(wi), HZ / 10);
	/* A write that failed may have left bytes past the end, which the next use cuts. */
	if (!has_writers(wi) && !READ_ONCE(wi->cut_from))
		return 0;
	let_writers_in(migration);
	return 1;
}

static int run_urgently(struct migration *migration, struct weft_op *op)
{
	weft_actor_name(weft_call_caller(&op->call), &migration->actor);
	weft_op_follow(op, migration->wi);
	op->call.request.flags |= WNET_URGENT;
	return weft_op_run(op);
}

static int take_layout(struct migration *migration, const struct weft_layout_info *info)
{
	const void *layout = weft_record_tail(weft_record_of(info));
	size_t size = weft_record_tail_size(weft_record_of(info));

	if (weft_layout_fault(layout, size) ||
	    !weft_layout_is_placed(layout, size, 0, max(i_size_read(&migration->wi->vfs), 1LL)))
		return -EIO;
	memcpy(migration->layout, layout, size);
	migration->layout_size = size;
	return 0;
}

static int begin(struct migration *migration)
{
	struct weft_inode *wi = migration->wi;
	const struct weft_layout_info *info;
	struct weft_set_layout *set;
	struct weft_op *op;
	int error = weft_writeback_flush(wi, 0, LLONG_MAX) ?: weft_commit(wi, WEFT_COMMIT_SETTLE);

	if (error)
		return error;
	op = weft_op_simple(wi->session, WEFT_OP_BEGIN_MIGRATION, WEFT_REC_SET_LAYOUT, sizeof(*set),
			    migration->layout, migration->layout_size);
	if (!op)
		return -ENOMEM;
	set = weft_op_record(op);
	set->ino = cpu_to_le64(wi->vfs.i_ino);
	error = run_urgently(migration, op);
	if (!error) {
		info = weft_op_reply(op, WEFT_REC_LAYOUT_INFO, sizeof(*info));
		error = info ? take_layout(migration, info) : -EIO;
	}
	weft_op_put(op);
	return error;
}

static void end_one(struct migration *migration, int error)
{
	if (error)
		cmpxchg(&migration->error, 0, error);
	if (atomic_dec_and_test(&migration->pending))
		complete(&migration->moved);
}

static void piece_done(struct weft_call *call)
{
	struct weft_io *io = weft_io_of(call);
	struct migration *migration = io->owner;
	int error = weft_call_error(call);

	if (!error && call->request.opcode == WEFT_OP_READ) {
		weft_io_zero_rest(io);
	} else if (!error) {
		spin_lock(&io->wi->lock);
		weft_piece_exists_in(migration->layout, migration->layout_size, io->pos);
		spin_unlock(&io->wi->lock);
	}
	weft_io_free(io);
	end_one(migration, error);
}

/* Returns where the next piece begins. The window's first page is for @start. */
static u64 send_piece(struct migration *migration, u16 opcode, u64 start, u64 pos, u64 end)
{
	struct weft_inode *wi = migration->wi;
	struct weft_piece piece;
	struct weft_io *io;

	spin_lock(&wi->lock);
	if (opcode == WEFT_OP_READ)
		weft_piece_in(wi, wi->layout, wi->layout_size, pos, &piece);
	else
		weft_piece_in(wi, migration->layout, migration->layout_size, pos, &piece);
	spin_unlock(&wi->lock);
	io = piece.placed ? weft_io_start(wi, opcode, pos, &piece) : NULL;
	if (!io) {
		cmpxchg(&migration->error, 0, piece.placed ? -ENOMEM : -EIO);
		return end;
	}
	while (pos < end && io->room) {
		size_t size = min_t(u64, PAGE_SIZE, end - pos);

		weft_io_add(io, migration->pages[(pos - start) >> PAGE_SHIFT], 0, size);
		pos += size;
	}
	weft_actor_name(weft_call_caller(&io->call), &migration->actor);
	io->owner = migration;
	atomic_inc(&migration->pending);
	weft_io_submit(io, piece_done);
	return pos;
}

/* Reads from the old objects, or writes to the new ones. @start is at a page's border. */
static int move(struct migration *migration, u16 opcode, u64 start, u64 end)
{
	u64 pos = start;

	atomic_set(&migration->pending, 1);
	reinit_completion(&migration->moved);
	while (pos < end)
		pos = send_piece(migration, opcode, start, pos, end);
	end_one(migration, 0);
	/* No signal reaches a worker, and this keeps a server that is away out of the load average. */
	while (wait_for_completion_interruptible(&migration->moved))
		;
	return READ_ONCE(migration->cancelled) ? -EINTR : migration->error;
}

static int copy_range(struct migration *migration, u64 pos, u64 end)
{
	int error = 0;
	u64 i;

	for (i = 0; i < DIV_ROUND_UP(min_t(u64, end - pos, WINDOW), PAGE_SIZE); i++) {
		migration->pages[i] = migration->pages[i] ?: alloc_page(GFP_KERNEL);
		if (!migration->pages[i])
			return -ENOMEM;
	}
	for (; !error && pos < end; pos += WINDOW)
		error = move(migration, WEFT_OP_READ, pos, min(pos + WINDOW, end)) ?:
				move(migration, WEFT_OP_WRITE, pos, min(pos + WINDOW, end));
	return error;
}

/* Holes stay holes. */
static int copy(struct migration *migration)
{
	struct weft_inode *wi = migration->wi;
	u64 size = i_size_read(&wi->vfs), pos = 0;
	struct weft_objects_sum data, hole;
	int error = 0;

	while (!error && pos < size) {
		u64 start;

		error = weft_objects_run(wi, &migration->use, WEFT_OP_SEEK_DATA, pos, size, &data);
		if (error || data.found >= size)
			break;
		start = max(data.found, pos);
		error = weft_objects_run(wi, &migration->use, WEFT_OP_SEEK_HOLE, start, size,
					 &hole);
		if (error)
			break;
		pos = min(round_up(clamp(hole.found, start + 1, size), PAGE_SIZE), size);
		error = copy_range(migration, round_down(start, PAGE_SIZE), pos);
	}
	return error;
}

/* The old objects go as the MDT takes this, so every reader here must have left them. */
static int end(struct migration *migration)
{
	struct weft_inode *wi = migration->wi;
	struct weft_end_migration *done;
	struct weft_op *op;
	int error;

	wait_event_idle(wi->wait, READ_ONCE(wi->users) == 1);
	invalidate_inode_pages2(wi->vfs.i_mapping);
	op = weft_op_simple(wi->session, WEFT_OP_BATCH, WEFT_REC_END_MIGRATION, sizeof(*done),
			    migration->layout, migration->layout_size);
	if (!op)
		return -ENOMEM;
	done = weft_op_record(op);
	done->ino = cpu_to_le64(wi->vfs.i_ino);
	error = run_urgently(migration, op);
	weft_op_put(op);
	return error;
}

static void put(struct migration *migration)
{
	if (refcount_dec_and_test(&migration->refs))
		kvfree(migration);
}

static void run(struct work_struct *work)
{
	struct migration *migration = container_of(work, struct migration, work);
	struct weft_inode *wi = migration->wi;
	int error, i;

	do {
		error = READ_ONCE(migration->cancelled) ? -EINTR : shut_writers_out(migration);
	} while (error > 0);
	if (!error) {
		error = begin(migration) ?: copy(migration);
		/* The next lease brings the layout. Without this one, the MDT drops unused objects. */
		spin_lock(&wi->lock);
		wi->draining = true;
		weft_recall_content(wi);
		spin_unlock(&wi->lock);
		error = error ?: end(migration);
		let_writers_in(migration);
	}
	for (i = 0; i < ARRAY_SIZE(migration->pages) && migration->pages[i]; i++)
		put_page(migration->pages[i]);
	migration->error = error;
	complete(&migration->over);
	put(migration);
	weft_inode_put_background(wi);
}

int weft_migrate(struct weft_inode *wi, const void *template, size_t size)
{
	struct migration *migration = kvzalloc(sizeof(*migration), GFP_KERNEL_ACCOUNT);
	struct weft_mount *mount = weft_mount_of(wi);
	int error;

	if (!migration)
		return -ENOMEM;
	migration->wi = wi;
	weft_actor_of_current(&mount->jobs, &migration->actor);
	memcpy(migration->layout, template, size);
	migration->layout_size = size;
	refcount_set(&migration->refs, 2);
	init_completion(&migration->over);
	init_completion(&migration->moved);
	INIT_WORK(&migration->work, run);
	ihold(&wi->vfs);
	weft_background_begin(mount);
	queue_work(mount->migration_wq, &migration->work);
	error = wait_for_completion_killable(&migration->over) ? -EINTR : migration->error;
	WRITE_ONCE(migration->cancelled, true);
	put(migration);
	return error;
}
