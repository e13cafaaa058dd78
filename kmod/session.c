// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/utsname.h>

#include "lock.h"
#include "op.h"
#include "oplog.h"
#include "recall.h"
#include "returns.h"
#include "scope.h"
#include "session.h"
#include "trace.h"

#define CLOSE_TIMEOUT (5 * HZ)

static struct weft_op *session_op(struct weft_mount *mount, u64 id, enum weft_session_verb verb)
{
	const char *host = verb == WEFT_SESSION_OPEN ? init_utsname()->nodename : "";
	struct weft_session_call *call;
	struct weft_op *op;

	op = weft_op_simple(mount, WEFT_OP_SESSION, WEFT_REC_SESSION, sizeof(*call), host,
			    strnlen(host, __NEW_UTS_LEN));
	if (!op)
		return NULL;
	call = weft_op_record(op);
	call->verb = cpu_to_le32(verb);
	call->flags = cpu_to_le32(WEFT_SESSION_KNOWS_SCOPES);
	weft_call_caller(&op->call)->session = cpu_to_le64(id);
	op->call.request.flags |= WNET_URGENT;
	return op;
}

/* @info brings the first_seq to send, and takes the answer. */
static int tell(struct weft_mount *mount, u64 id, enum weft_session_verb verb,
		struct weft_session_info *info)
{
	struct weft_op *op = session_op(mount, id, verb);
	const struct weft_session_info *answer;
	const struct weft_scope *scope;
	int error;

	if (!op)
		return -ENOMEM;
	((struct weft_session_call *)weft_op_record(op))->first_seq = info->first_seq;
	error = weft_op_run(op);
	if (!error) {
		weft_oplog_allow(mount, &op->call.request);
		scope = weft_op_reply(op, WEFT_REC_SCOPE, sizeof(*scope));
		if (scope && READ_ONCE(mount->cluster.mounting))
			mount->scope = *scope;
		answer = weft_op_reply(op, WEFT_REC_SESSION_INFO, sizeof(*answer));
		if (answer && answer->lease_ms)
			*info = *answer;
		else
			error = -EIO;
	}
	weft_op_put(op);
	return error;
}

/* The MDT counts from when it got the request, which is later. A tenth allows for slow clocks. */
static void trust(struct weft_mount *mount, ktime_t sent, const struct weft_session_info *info)
{
	u32 lease_ms = le32_to_cpu(info->lease_ms);
	ktime_t until = ktime_add_ms(sent, lease_ms - lease_ms / 10);
	s64 left_ms = max(ktime_ms_delta(until, ktime_get_coarse_boottime()), 0LL);

	WRITE_ONCE(mount->session.trusted_until, until);
	queue_delayed_work(mount->session_wq, &mount->session.work, msecs_to_jiffies(lease_ms / 4));
	mod_delayed_work(mount->lease_wq, &mount->session.lapse_work,
			 msecs_to_jiffies(left_ms) + 2);
}

/* A load from a mapped page asks nobody. After this it faults, and the fault asks the MDT. */
static void lapse(struct work_struct *work)
{
	struct weft_mount *mount = container_of(work, struct weft_mount, session.lapse_work.work);
	struct weft_inode *wi;
	u64 ino = 0;

	while (!weft_mount_is_trusted(mount) && (wi = weft_inode_next(mount, ino))) {
		ino = wi->vfs.i_ino;
		unmap_mapping_range(wi->vfs.i_mapping, 0, 0, false);
		weft_inode_put_background(wi);
		cond_resched();
	}
}

static int open_anew(struct weft_mount *mount)
{
	struct weft_session *session = &mount->session;
	struct weft_session_info info = {};
	u64 id = get_random_u64() ?: 1;
	ktime_t sent = ktime_get_coarse_boottime();
	int error = tell(mount, id, WEFT_SESSION_OPEN, &info);

	if (error)
		return error;
	WRITE_ONCE(session->id, id);
	WRITE_ONCE(session->open, true);
	trust(mount, sent, &info);
	wake_up_all(&session->changed);
	return 0;
}

struct reclaim {
	struct weft_mount *mount;
	struct weft_op *op;
	struct weft_writer bulk;
};

static int reclaim_send(struct reclaim *reclaim)
{
	int error;

	if (!reclaim->op)
		return 0;
	weft_op_trim_bulk(reclaim->op, reclaim->bulk.used);
	reclaim->op->call.request.flags |= WNET_URGENT;
	error = weft_op_run(reclaim->op);
	weft_op_put(reclaim->op);
	reclaim->op = NULL;
	return error;
}

static int reclaim_add(struct reclaim *reclaim, const struct weft_inode *wi,
		       const struct weft_return *item)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_RECLAIM };
	size_t tail_size = weft_record_tail_size(&item->record);
	struct weft_holding *holding;
	int error;

	if (WEFT_CAPABILITY_SIZE + weft_record_size(&item->record) >
	    reclaim->bulk.size - reclaim->bulk.used) {
		error = reclaim_send(reclaim);
		if (error)
			return error;
		reclaim->op = weft_op_create(reclaim->mount, &shape);
		if (!reclaim->op)
			return -ENOMEM;
		error = weft_op_add_bulk(reclaim->op, WNET_MAX_BULK, WNET_BULK_OUT);
		if (error)
			return error;
		reclaim->bulk = weft_writer(reclaim->op->bulk, WNET_MAX_BULK);
	}
	weft_capability_write(&reclaim->bulk, wi);
	holding = weft_write(&reclaim->bulk, WEFT_REC_HOLDING, sizeof(*holding), item->locks,
			     tail_size);
	*holding = item->holding;
	return 0;
}

static int reclaim_inode(struct reclaim *reclaim, struct weft_inode *wi)
{
	struct weft_return *item;
	bool pinned;
	int part, error;

	mutex_lock(&wi->local_locks_mutex);
	item = weft_locks_upload(wi);
	if (!item) {
		mutex_unlock(&wi->local_locks_mutex);
		return -ENOMEM;
	}
	spin_lock(&wi->lock);
	pinned = wi->pinned;
	item->holding.ino = cpu_to_le64(wi->vfs.i_ino);
	item->holding.seq = cpu_to_le64(wi->seq);
	/* The log still needs what it has claimed. Its RETURN follows. */
	for (part = 0; part < WEFT_PARTS; part++)
		item->holding.mode[part] =
			wi->lease[part].log_pos ? WEFT_WRITE : wi->lease[part].mode;
	spin_unlock(&wi->lock);
	mutex_unlock(&wi->local_locks_mutex);

	if (item->holding.mode[WEFT_LOCKS] != WEFT_NONE)
		item->record.tail_size = 0;
	error = pinned ? reclaim_add(reclaim, wi, item) : 0;
	kvfree(item);
	return error;
}

static int reclaim_all(struct weft_mount *mount, struct weft_session_info *info)
{
	struct reclaim reclaim = { .mount = mount };
	struct weft_inode *wi;
	int error = 0;
	u64 ino = 0;

	/* A grant that has not reached its inode by now will not be reclaimed. */
	WRITE_ONCE(mount->session.min_seq, le64_to_cpu(info->first_seq));
	while (!error && (wi = weft_inode_next(mount, ino))) {
		ino = wi->vfs.i_ino;
		error = reclaim_inode(&reclaim, wi);
		weft_inode_put_background(wi);
	}
	if (!error)
		error = reclaim_send(&reclaim);
	if (reclaim.op)
		weft_op_put(reclaim.op);
	return error ?: tell(mount, mount->session.id, WEFT_SESSION_RECLAIMED, info);
}

static int renew(struct weft_mount *mount)
{
	for (;;) {
		struct weft_session_info info = {};
		ktime_t sent = ktime_get_coarse_boottime();
		int error = tell(mount, mount->session.id, WEFT_SESSION_RENEW, &info);

		if (error)
			return error;
		if (!(le32_to_cpu(info.flags) & WEFT_SESSION_MUST_RECLAIM)) {
			trust(mount, sent, &info);
			return 0;
		}
		error = reclaim_all(mount, &info);
		if (error)
			return error;
	}
}

/* Nothing of the old session may be left when the new one begins. */
static int heal(struct weft_mount *mount)
{
	struct weft_session *session = &mount->session;
	struct weft_inode *wi;
	u64 ino;

	weft_log(warn, mount, "evicted by the MDT; starting a new session");
	WRITE_ONCE(session->trusted_until, 0);
	weft_oplog_hurry(mount);
	weft_oplog_sync(mount);
	WRITE_ONCE(session->min_seq, atomic64_read(&session->highest_seq) + 1);
	for (ino = 0; (wi = weft_inode_next(mount, ino)); weft_inode_put_background(wi)) {
		ino = wi->vfs.i_ino;
		weft_recall_all(wi);
	}
	for (ino = 0; (wi = weft_inode_next(mount, ino)); weft_inode_put_background(wi)) {
		ino = wi->vfs.i_ino;
		wait_event_idle(wi->wait, !READ_ONCE(wi->lease[WEFT_CONTENT].recalled) &&
						  !READ_ONCE(wi->lease[WEFT_LOCKS].recalled));
	}
	weft_oplog_sync(mount);
	weft_returns_flush(mount, MAX_SCHEDULE_TIMEOUT);
	return open_anew(mount);
}

static void keep_alive(struct work_struct *work)
{
	struct weft_mount *mount = container_of(work, struct weft_mount, session.work.work);
	struct weft_session *session = &mount->session;
	unsigned int nofs;
	int error;

	if (!READ_ONCE(session->open))
		return;
	nofs = memalloc_nofs_save();
	error = READ_ONCE(session->lost_id) == session->id ? heal(mount) : renew(mount);
	memalloc_nofs_restore(nofs);
	if (error && !READ_ONCE(mount->cluster.stopped))
		queue_delayed_work(mount->session_wq, &session->work, HZ / 4);
}

void weft_session_init(struct weft_mount *mount)
{
	struct weft_session *session = &mount->session;

	init_waitqueue_head(&session->changed);
	INIT_DELAYED_WORK(&session->work, keep_alive);
	INIT_DELAYED_WORK(&session->lapse_work, lapse);
	mutex_init(&session->ino_mutex);
}

int weft_session_open(struct weft_mount *mount)
{
	return open_anew(mount);
}

void weft_session_close(struct weft_mount *mount)
{
	struct weft_op *op;

	if (!READ_ONCE(mount->session.open))
		return;
	weft_returns_flush(mount, CLOSE_TIMEOUT);
	WRITE_ONCE(mount->session.open, false);
	op = session_op(mount, READ_ONCE(mount->session.id), WEFT_SESSION_CLOSE);
	if (!op)
		return;
	weft_op_submit(op);
	wait_for_completion_timeout(&op->answered, CLOSE_TIMEOUT);
	weft_op_put(op);
}

void weft_session_renew_now(struct weft_mount *mount)
{
	if (READ_ONCE(mount->session.open))
		mod_delayed_work(mount->session_wq, &mount->session.work, 0);
}

void weft_session_lost(struct weft_mount *mount, u64 id)
{
	if (id != READ_ONCE(mount->session.id) || xchg(&mount->session.lost_id, id) == id)
		return;
	trace_weft_evicted(mount, id);
	WRITE_ONCE(mount->session.trusted_until, 0);
	weft_session_renew_now(mount);
}

static int fetch_inos(struct weft_mount *mount)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_GET_INOS };
	struct weft_op *op = weft_op_create(mount, &shape);
	struct weft_session *session = &mount->session;
	const struct weft_ino_range *range;
	int error;

	if (!op)
		return -ENOMEM;
	error = weft_op_ask(op);
	range = error ? NULL : weft_op_reply(op, WEFT_REC_INO_RANGE, sizeof(*range));
	if (range && range->count) {
		session->next_ino = le64_to_cpu(range->first);
		session->end_ino = session->next_ino + le64_to_cpu(range->count);
		session->ino_session = le64_to_cpu(weft_call_caller(&op->call)->session);
	} else if (!error) {
		error = -EIO;
	}
	weft_op_put(op);
	return error;
}

int weft_session_take_ino(struct weft_mount *mount, u64 *ino)
{
	struct weft_session *session = &mount->session;
	int error = mutex_lock_killable(&session->ino_mutex);

	if (error)
		return error;
	if (session->next_ino == session->end_ino || session->ino_session != READ_ONCE(session->id))
		error = fetch_inos(mount);
	if (!error)
		*ino = session->next_ino++;
	mutex_unlock(&session->ino_mutex);
	return error;
}
