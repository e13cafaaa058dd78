// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/utsname.h>

#include "active.h"
#include "lock.h"
#include "op.h"
#include "oplog.h"
#include "recall.h"
#include "returns.h"
#include "scope.h"
#include "session.h"
#include "trace.h"

#define CLOSE_TIMEOUT (5 * HZ)
#define SERIAL_MASK 0xffffULL /* the rest of a session's id is random, and names the mount */

static struct weft_op *session_op(struct weft_session *session, u64 id, enum weft_session_verb verb)
{
	const char *host = verb == WEFT_SESSION_OPEN ? init_utsname()->nodename : "";
	struct weft_session_call *call;
	struct weft_op *op;

	op = weft_op_simple(session, WEFT_OP_SESSION, WEFT_REC_SESSION, sizeof(*call), host,
			    strnlen(host, __NEW_UTS_LEN));
	if (!op)
		return NULL;
	call = weft_op_record(op);
	call->verb = cpu_to_le32(verb);
	call->flags = cpu_to_le32(WEFT_SESSION_KNOWS_SCOPES | WEFT_SESSION_KNOWS_MDTS);
	weft_call_caller(&op->call)->session = cpu_to_le64(id);
	op->call.request.flags |= WNET_URGENT;
	return op;
}

/* @info brings the first_seq to send, and takes the answer. */
static int tell(struct weft_session *session, u64 id, enum weft_session_verb verb,
		struct weft_session_info *info)
{
	struct weft_op *op = session_op(session, id, verb);
	const struct weft_session_info *answer;
	const struct weft_scope *scope;
	int error;

	if (!op)
		return -ENOMEM;
	((struct weft_session_call *)weft_op_record(op))->first_seq = info->first_seq;
	error = weft_op_run(op);
	if (!error) {
		weft_oplog_allow(session, &op->call.request);
		scope = weft_op_reply(op, WEFT_REC_SCOPE, sizeof(*scope));
		if (scope && READ_ONCE(session->mount->cluster.mounting))
			session->mount->scope = *scope;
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
static void trust(struct weft_session *session, ktime_t sent, const struct weft_session_info *info)
{
	u32 lease_ms = le32_to_cpu(info->lease_ms);
	/* Clients that reclaimed together do not go on renewing together. */
	u32 renew_ms = lease_ms / 4 - get_random_u32() % (lease_ms / 32 + 1);
	ktime_t until = ktime_add_ms(sent, lease_ms - lease_ms / 10);
	s64 left_ms = max(ktime_ms_delta(until, ktime_get_coarse_boottime()), 0LL);

	WRITE_ONCE(session->trusted_until, until);
	queue_delayed_work(session->mount->session_wq, &session->work, msecs_to_jiffies(renew_ms));
	mod_delayed_work(session->mount->lease_wq, &session->lapse_work,
			 msecs_to_jiffies(left_ms) + 2);
}

/* A load from a mapped page asks nobody. After this it faults, and the fault asks the MDT. */
static void lapse(struct work_struct *work)
{
	struct weft_session *session = container_of(work, struct weft_session, lapse_work.work);
	struct weft_inode *wi;
	u64 ino = 0;

	while (!weft_session_is_trusted(session) && (wi = weft_inode_next(session, ino))) {
		ino = wi->vfs.i_ino;
		unmap_mapping_range(wi->vfs.i_mapping, 0, 0, false);
		weft_inode_put_background(wi);
		cond_resched();
	}
}

static int open_anew(struct weft_session *session)
{
	struct weft_session_info info = {};
	u64 id = atomic64_inc_return(&session->mount->last_session_id);
	ktime_t sent = ktime_get_coarse_boottime();
	int error = tell(session, id, WEFT_SESSION_OPEN, &info);

	if (error)
		return error;
	WRITE_ONCE(session->id, id);
	WRITE_ONCE(session->open, true);
	trust(session, sent, &info);
	wake_up_all(&session->mount->changed);
	return 0;
}

struct reclaim {
	struct weft_session *session;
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
		reclaim->op = weft_op_create(reclaim->session, &shape);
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

static int reclaim_all(struct weft_session *session, struct weft_session_info *info)
{
	struct reclaim reclaim = { .session = session };
	struct weft_inode *wi;
	int error = 0;
	u64 ino = 0;

	/* A grant that has not reached its inode by now will not be reclaimed. */
	WRITE_ONCE(session->min_seq, le64_to_cpu(info->first_seq));
	while (!error && (wi = weft_inode_next(session, ino))) {
		ino = wi->vfs.i_ino;
		error = reclaim_inode(&reclaim, wi);
		weft_inode_put_background(wi);
	}
	if (!error)
		error = reclaim_send(&reclaim);
	if (reclaim.op)
		weft_op_put(reclaim.op);
	return error ?: tell(session, session->id, WEFT_SESSION_RECLAIMED, info);
}

static int renew(struct weft_session *session)
{
	for (;;) {
		struct weft_session_info info = {};
		ktime_t sent = ktime_get_coarse_boottime();
		int error = tell(session, session->id, WEFT_SESSION_RENEW, &info);

		if (error)
			return error;
		if (!(le32_to_cpu(info.flags) & WEFT_SESSION_MUST_RECLAIM)) {
			trust(session, sent, &info);
			return 0;
		}
		error = reclaim_all(session, &info);
		if (error)
			return error;
	}
}

/* Nothing of the old session may be left when the new one begins. */
static int heal(struct weft_session *session)
{
	struct weft_inode *wi;
	u64 ino;

	weft_log(warn, session->mount, "evicted by MDT%u; starting a new session",
		 WEFT_INO_MDT(session->first_ino));
	WRITE_ONCE(session->trusted_until, 0);
	weft_oplog_hurry(session);
	weft_oplog_sync(session);
	WRITE_ONCE(session->min_seq, atomic64_read(&session->highest_seq) + 1);
	for (ino = 0; (wi = weft_inode_next(session, ino)); weft_inode_put_background(wi)) {
		ino = wi->vfs.i_ino;
		weft_recall_all(wi);
	}
	for (ino = 0; (wi = weft_inode_next(session, ino)); weft_inode_put_background(wi)) {
		ino = wi->vfs.i_ino;
		wait_event_idle(wi->wait, !READ_ONCE(wi->lease[WEFT_CONTENT].recalled) &&
						  !READ_ONCE(wi->lease[WEFT_LOCKS].recalled));
	}
	weft_oplog_sync(session);
	weft_returns_flush(session, MAX_SCHEDULE_TIMEOUT);
	return open_anew(session);
}

static void keep_alive(struct work_struct *work)
{
	struct weft_session *session = container_of(work, struct weft_session, work.work);
	unsigned int nofs;
	int error;

	if (!READ_ONCE(session->open))
		return;
	nofs = memalloc_nofs_save();
	error = READ_ONCE(session->lost_id) == session->id ? heal(session) : renew(session);
	memalloc_nofs_restore(nofs);
	if (error && !READ_ONCE(session->mount->cluster.stopped))
		queue_delayed_work(session->mount->session_wq, &session->work, HZ / 4);
}

static void open_for_waiters(struct work_struct *work)
{
	struct weft_session *session = container_of(work, struct weft_session, open_work);
	unsigned int nofs = memalloc_nofs_save();

	if (!READ_ONCE(session->id)) {
		WRITE_ONCE(session->refusal, open_anew(session));
		wake_up_all(&session->mount->changed);
	}
	memalloc_nofs_restore(nofs);
}

static struct weft_session *alloc_session(struct weft_mount *mount, u16 index)
{
	struct weft_target *mdt = weft_target_get(mount, WEFT_TARGET(WEFT_MDT, index));
	struct weft_session *session = mdt ? kvzalloc(sizeof(*session), GFP_KERNEL) : NULL;

	if (!session)
		return NULL;
	session->mount = mount;
	session->mdt = mdt;
	session->first_ino = (u64)index << WEFT_INO_MDT_SHIFT;
	INIT_WORK(&session->open_work, open_for_waiters);
	INIT_DELAYED_WORK(&session->work, keep_alive);
	INIT_DELAYED_WORK(&session->lapse_work, lapse);
	mutex_init(&session->ino_mutex);
	weft_returns_init(session);
	weft_active_init(session);
	weft_oplog_init(session);
	return session;
}

static struct weft_session *get_session(struct weft_mount *mount, u16 index)
{
	struct weft_session *session = xa_load(&mount->sessions, index), *other;

	if (session)
		return session;
	session = alloc_session(mount, index);
	if (!session)
		return NULL;
	other = xa_cmpxchg(&mount->sessions, index, NULL, session, GFP_KERNEL);
	if (!other)
		return session;
	kvfree(session);
	return xa_is_err(other) ? NULL : other;
}

static bool has_answer(const struct weft_session *session, int *refusal)
{
	*refusal = READ_ONCE(session->refusal);
	return *refusal || READ_ONCE(session->id);
}

/* A work item opens it, so that a caller who is killed leaves no session half open. */
struct weft_session *weft_session_join(struct weft_mount *mount, u16 index)
{
	struct weft_session *session = index > WEFT_MAX_INDEX ? NULL : get_session(mount, index);
	int refusal;

	if (!session)
		return ERR_PTR(index > WEFT_MAX_INDEX ? -EIO : -ENOMEM);
	if (READ_ONCE(session->id))
		return session;
	WRITE_ONCE(session->refusal, 0);
	queue_work(mount->session_wq, &session->open_work);
	if (wait_event_killable(mount->changed, has_answer(session, &refusal)))
		return ERR_PTR(-EINTR);
	return refusal ? ERR_PTR(refusal) : session;
}

int weft_sessions_init(struct weft_mount *mount)
{
	xa_init(&mount->sessions);
	init_waitqueue_head(&mount->changed);
	atomic64_set(&mount->last_session_id, get_random_u64() & ~SERIAL_MASK);
	mount->first = get_session(mount, 0);
	return mount->first ? 0 : -ENOMEM;
}

void weft_sessions_close(struct weft_mount *mount)
{
	struct weft_session *session;
	long timeout = CLOSE_TIMEOUT;
	unsigned long index;

	weft_returns_flush_all(mount, CLOSE_TIMEOUT);
	xa_for_each(&mount->sessions, index, session) {
		if (!READ_ONCE(session->open))
			continue;
		WRITE_ONCE(session->open, false);
		session->farewell = session_op(session, READ_ONCE(session->id), WEFT_SESSION_CLOSE);
		if (session->farewell)
			weft_op_submit(session->farewell);
	}
	xa_for_each(&mount->sessions, index, session) {
		if (!session->farewell)
			continue;
		timeout = wait_for_completion_timeout(&session->farewell->answered, timeout);
		weft_op_put(session->farewell);
	}
}

void weft_session_stop(struct weft_session *session)
{
	cancel_work_sync(&session->open_work);
	cancel_delayed_work_sync(&session->work);
	cancel_delayed_work_sync(&session->lapse_work);
	weft_returns_destroy(session);
}

void weft_sessions_free(struct weft_mount *mount)
{
	struct weft_session *session;
	unsigned long index;

	xa_for_each(&mount->sessions, index, session)
		kvfree(session);
	xa_destroy(&mount->sessions);
}

void weft_session_renew_now(struct weft_session *session)
{
	if (READ_ONCE(session->open))
		mod_delayed_work(session->mount->session_wq, &session->work, 0);
}

void weft_session_lost(struct weft_session *session, u64 id)
{
	if (id != READ_ONCE(session->id) || id == READ_ONCE(session->lost_id))
		return;
	weft_oplog_count_loss(session->mount);
	if (xchg(&session->lost_id, id) == id)
		return;
	trace_weft_evicted(session->mount, id);
	WRITE_ONCE(session->trusted_until, 0);
	weft_session_renew_now(session);
}

static int fetch_inos(struct weft_session *session)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_GET_INOS };
	struct weft_op *op = weft_op_create(session, &shape);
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

int weft_session_take_ino(struct weft_session *session, u64 *ino)
{
	int error = mutex_lock_killable(&session->ino_mutex);

	if (error)
		return error;
	if (session->next_ino == session->end_ino || session->ino_session != READ_ONCE(session->id))
		error = fetch_inos(session);
	if (!error)
		*ino = session->next_ino++;
	mutex_unlock(&session->ino_mutex);
	return error;
}
