// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "lock.h"
#include "op.h"

#define RETRY_TIME (10 * HZ) /* in case the notice is lost with a session */

static void describe(const struct weft_inode *wi, const struct file_lock *lock,
		     struct weft_lock *wire)
{
	bool flock = weft_fl(lock, flags) & FL_FLOCK;
	unsigned char type = weft_fl(lock, type);

	*wire = (struct weft_lock){
		/* An owner is a kernel address. */
		.owner = cpu_to_le64(siphash_1u64((unsigned long)weft_fl(lock, owner),
						  &weft_mount_of(wi)->owner_key)),
		.start = cpu_to_le64(lock->fl_start),
		.last = cpu_to_le64(lock->fl_end),
		.pid = cpu_to_le32(weft_fl(lock, flags) & FL_OFDLCK ? 0 : weft_fl(lock, pid)),
		.type = type == F_UNLCK ? WEFT_UNLOCK :
			type == F_RDLCK ? WEFT_LOCK_SHARED :
					  WEFT_LOCK_EXCLUSIVE,
		.flags = flock ? WEFT_LOCK_FLOCK : 0,
	};
}

struct census {
	unsigned int count;
	bool overlaps, splits; /* with a lock of the asker's own */
};

/* Describes the first @room locks in @wire, and compares each with @asked, if those are given. */
static struct census take_census(struct weft_inode *wi, struct weft_lock *wire, unsigned int room,
				 const struct file_lock *asked)
{
	struct file_lock_context *context =
		smp_load_acquire(&wi->vfs.i_flctx); /* as the VFS does */
	struct census census = {};
	struct file_lock *lock;
	int posix;

	if (!context)
		return census;
	spin_lock(&context->flc_lock);
	for (posix = 0; posix < 2; posix++) {
		weft_for_each_lock(lock, posix ? &context->flc_posix : &context->flc_flock) {
			if (census.count < room)
				describe(wi, lock, &wire[census.count]);
			census.count++;
			if (!asked || weft_fl(lock, owner) != weft_fl(asked, owner) ||
			    (weft_fl(lock, flags) ^ weft_fl(asked, flags)) & FL_FLOCK)
				continue;
			census.overlaps |=
				lock->fl_start <= asked->fl_end && asked->fl_start <= lock->fl_end;
			census.splits |=
				lock->fl_start < asked->fl_start && asked->fl_end < lock->fl_end;
		}
	}
	spin_unlock(&context->flc_lock);
	return census;
}

static void wake_waiters(struct weft_inode *wi)
{
	spin_lock(&wi->lock);
	wi->lock_events++;
	spin_unlock(&wi->lock);
	wake_up_all(&wi->wait);
}

struct weft_return *weft_locks_upload(struct weft_inode *wi)
{
	unsigned int count = take_census(wi, NULL, 0, NULL).count;
	struct weft_return *item = weft_return_alloc(count);

	lockdep_assert_held(&wi->local_locks_mutex);
	if (!item)
		return NULL;
	count = min(count, take_census(wi, item->locks, count, NULL).count);
	item->record.tail_size = cpu_to_le32(count * sizeof(*item->locks));
	wi->lock_uploads++;
	/* The MDT does not know of those who wait. */
	wake_waiters(wi);
	return item;
}

void weft_locks_lost(struct weft_inode *wi)
{
	if (!take_census(wi, NULL, 0, NULL).count)
		return;
	WRITE_ONCE(wi->locks_lost, true);
	weft_log(err, weft_mount_of(wi), "inode %llu: its locks are lost", (u64)wi->vfs.i_ino);
}

static struct weft_op *lock_op(struct weft_inode *wi, u16 opcode, const struct weft_lock *wire)
{
	struct weft_set_lock *set;
	struct weft_op *op;

	op = weft_op_simple(wi->session, opcode, WEFT_REC_SET_LOCK, sizeof(*set), NULL, 0);
	if (op) {
		set = weft_op_record(op);
		set->ino = cpu_to_le64(wi->vfs.i_ino);
		set->lock = *wire;
		weft_op_hold(op, &wi->vfs, 0);
	}
	return op;
}

/* The caller was killed, so the VFS never had the lock and will not remove it at close. */
static void undo_lock(struct weft_op *op)
{
	struct weft_lock wire = ((struct weft_set_lock *)weft_op_record(op))->lock;
	struct weft_op *undo;

	if (op->error || wire.type == WEFT_UNLOCK)
		return;
	wire.type = WEFT_UNLOCK;
	wire.flags &= WEFT_LOCK_FLOCK;
	while (!(undo = lock_op(op->held->wi, WEFT_OP_BATCH, &wire)))
		memalloc_retry_wait(GFP_NOFS);
	weft_op_submit(undo);
	weft_op_put(undo);
}

static int set_on_mdt(struct weft_inode *wi, const struct file_lock *lock, bool will_wait)
{
	struct weft_lock wire;
	struct weft_op *op;
	int error;

	describe(wi, lock, &wire);
	if (will_wait)
		wire.flags |= WEFT_LOCK_WAIT;
	while (!(op = lock_op(wi, WEFT_OP_BATCH, &wire))) {
		if (wire.type != WEFT_UNLOCK)
			return -ENOMEM;
		memalloc_retry_wait(GFP_NOFS);
	}
	op->on_abandon = undo_lock;
	error = weft_op_run(op);
	weft_op_put(op);
	return error;
}

/* Never sleeps for a lock. With FL_SLEEP, a POSIX lock may be FILE_LOCK_DEFERRED. */
static int set_locally(struct file *file, struct file_lock *lock, unsigned int more_flags)
{
	unsigned int flags = weft_fl(lock, flags);
	int result;

	weft_fl(lock, flags) = (flags & ~FL_SLEEP) | more_flags;
	if (flags & FL_FLOCK)
		result = locks_lock_file_wait(file, lock);
	else
		result = posix_lock_file(file, lock, NULL);
	weft_fl(lock, flags) = flags;
	return result;
}

static bool holds_part(struct weft_inode *wi)
{
	return READ_ONCE(wi->lease[WEFT_LOCKS].mode) == WEFT_WRITE;
}

/* Returns 1 if the MDT must be asked, else the result. Needs local_locks_mutex. */
static int try_without_mdt(struct file *file, struct file_lock *lock, bool just_granted)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	struct census census = take_census(wi, NULL, 0, lock);
	unsigned int sleep = weft_fl(lock, flags) & FL_POSIX ? weft_fl(lock, flags) & FL_SLEEP : 0;
	bool unlock = weft_fl(lock, type) == F_UNLCK, local;
	int result;

	if (!census.count)
		WRITE_ONCE(wi->locks_lost, false);
	if (census.count + !unlock + census.splits > WEFT_MAX_LOCKS)
		return -ENOLCK;
	if (wi->locks_lost && !unlock)
		return -EIO;
	local = wi->locks_lost || (unlock && !census.overlaps) ||
		(holds_part(wi) && (just_granted || weft_session_is_trusted(wi->session)));
	if (!local && (unlock || weft_fl(lock, flags) & FL_FLOCK))
		return 1;
	/* A conflict on this node is waited for in the VFS, which sees deadlocks. */
	result = set_locally(file, lock, sleep | (local ? 0 : FL_ACCESS));
	if (result == FILE_LOCK_DEFERRED)
		return -EINPROGRESS;
	return result ?: !local;
}

/* One attempt: -EAGAIN for a conflict, or -EINPROGRESS if the VFS has queued it behind one. */
static int try_lock(struct file *file, struct file_lock *lock)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	bool unlock = weft_fl(lock, type) == F_UNLCK;
	unsigned int uploads;
	int result = 0;

	mutex_lock(&wi->local_locks_mutex);
	while ((result = try_without_mdt(file, lock, result == -EALREADY)) == 1) {
		uploads = wi->lock_uploads;
		mutex_unlock(&wi->local_locks_mutex);
		result = set_on_mdt(wi, lock, weft_fl(lock, flags) & FL_SLEEP);
		mutex_lock(&wi->local_locks_mutex);
		/* An upload since then has replaced what the MDT had with what the VFS has. */
		if (result == -EALREADY || (!result && uploads != wi->lock_uploads))
			continue;
		if (!result || unlock) {
			result = set_locally(file, lock, 0);
		} else if (result == -EAGAIN && weft_fl(lock, flags) & FL_FLOCK) {
			unsigned char type = weft_fl(lock, type);

			weft_fl(lock, type) = F_UNLCK;
			set_locally(file, lock, 0);
			weft_fl(lock, type) = type;
		}
		break;
	}
	mutex_unlock(&wi->local_locks_mutex);
	return result;
}

static int set_lock(struct file *file, struct file_lock *lock)
{
	struct weft_inode *wi = weft_i(file_inode(file));

	for (;;) {
		unsigned int events = READ_ONCE(wi->lock_events);
		bool ordered = !mutex_lock_killable(&wi->lock_mutex);
		bool had_one = take_census(wi, NULL, 0, lock).overlaps;
		int result;

		/* A task that is being killed still unlocks. Nothing of its own can follow. */
		if (!ordered && weft_fl(lock, type) != F_UNLCK)
			return -EINTR;
		result = try_lock(file, lock);
		if (ordered)
			mutex_unlock(&wi->lock_mutex);
		if (had_one && (!result || weft_fl(lock, flags) & FL_FLOCK))
			wake_waiters(wi);

		if (result == -EINPROGRESS) {
			result = wait_event_interruptible(
				weft_fl(lock, wait), list_empty(&weft_fl(lock, blocked_member)));
			locks_delete_block(lock);
		} else if (result == -EAGAIN && weft_fl(lock, flags) & FL_SLEEP) {
			result = min(0L, wait_event_interruptible_timeout(
						 wi->wait, READ_ONCE(wi->lock_events) != events,
						 RETRY_TIME));
		} else {
			return result;
		}
		if (result)
			return result;
	}
}

static int test_on_mdt(struct weft_inode *wi, struct file_lock *lock)
{
	const struct weft_set_lock *other;
	struct weft_lock wire;
	struct weft_op *op;
	int error;

	describe(wi, lock, &wire);
	op = lock_op(wi, WEFT_OP_TEST_LOCK, &wire);
	if (!op)
		return -ENOMEM;
	error = weft_op_ask(op);
	other = op->seen && op->result ? weft_op_reply(op, WEFT_REC_SET_LOCK, sizeof(*other)) :
					 NULL;
	weft_fl(lock, type) = F_UNLCK;
	if (other) {
		weft_fl(lock, type) = other->lock.type == WEFT_LOCK_SHARED ? F_RDLCK : F_WRLCK;
		lock->fl_start = le64_to_cpu(other->lock.start) & OFFSET_MAX;
		lock->fl_end = min_t(u64, le64_to_cpu(other->lock.last), OFFSET_MAX);
		/* Another node's process is given as a negative number, and an OFD lock as -1. */
		weft_fl(lock, pid) = -(int)(le32_to_cpu(other->lock.pid) & INT_MAX) ?: -1;
		weft_fl(lock, flags) &= ~FL_OFDLCK;
	}
	weft_op_put(op);
	return other || error == -EALREADY ? 0 : error;
}

static int test_lock(struct file *file, struct file_lock *lock)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	unsigned char type = weft_fl(lock, type);

	posix_test_lock(file, lock);
	if (weft_fl(lock, type) != F_UNLCK || type == F_UNLCK ||
	    (holds_part(wi) && weft_session_is_trusted(wi->session)))
		return 0;
	weft_fl(lock, type) = type;
	return test_on_mdt(wi, lock);
}

int weft_posix_lock(struct file *file, int command, struct file_lock *lock)
{
	if (command == F_CANCELLK)
		return 0;
	return IS_GETLK(command) ? test_lock(file, lock) : set_lock(file, lock);
}

int weft_flock(struct file *file, int command, struct file_lock *lock)
{
	return set_lock(file, lock);
}
