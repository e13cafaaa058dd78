// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "oplog.h"
#include "session.h"

#define BATCH_BYTES SZ_512K
#define BATCH_INODES 4096
#define INODES_PER_CHANGE 4
#define WORTH_SENDING SZ_256K
#define MIN_BACKLOG SZ_128K /* whatever the allowance: changes that were accepted must go */
#define MAX_BACKLOG SZ_4M
#define DELAY HZ

struct weft_batch {
	struct weft_call call;
	struct list_head link;
	struct work_struct release_work;
	u64 pos;
	unsigned long opened_at;
	struct weft_writer records;
	struct weft_actor actor; /* of the last CALLER */
	unsigned int nr_changes, nr_inodes;
	struct weft_inode **inodes;
	u64 body[WEFT_CALLER_SIZE / sizeof(u64)];
	u64 reply[32];
	struct bio_vec vecs[BATCH_BYTES / PAGE_SIZE];
};

static void free_batch(struct weft_batch *batch)
{
	if (!batch)
		return;
	kvfree(batch->records.buffer);
	kvfree(batch->inodes);
	kfree(batch);
}

static struct weft_batch *alloc_batch(void)
{
	unsigned int nofs = memalloc_nofs_save();
	struct weft_batch *batch = kzalloc(sizeof(*batch), GFP_KERNEL);

	if (batch) {
		batch->records = weft_writer(kvmalloc(BATCH_BYTES, GFP_KERNEL), BATCH_BYTES);
		batch->inodes = kvmalloc_array(BATCH_INODES, sizeof(*batch->inodes), GFP_KERNEL);
	}
	memalloc_nofs_restore(nofs);
	if (batch && batch->records.buffer && batch->inodes)
		return batch;
	free_batch(batch);
	return NULL;
}

static void release(struct work_struct *work)
{
	struct weft_batch *batch = container_of(work, struct weft_batch, release_work);
	struct weft_session *session = batch->call.session;
	unsigned int i;

	for (i = 0; i < batch->nr_inodes; i++) {
		iput(&batch->inodes[i]->vfs);
		cond_resched();
	}
	free_batch(xchg(&session->oplog.spare, batch));
	weft_background_end(session->mount);
}

void weft_oplog_allow(struct weft_session *session, const struct wnet_request *request)
{
	const struct weft_allowance *allowance = weft_find(request->reply, request->reply_size,
							   WEFT_REC_ALLOWANCE, sizeof(*allowance));

	if (!allowance)
		return;
	if (session == session->mount->first)
		WRITE_ONCE(session->mount->quotas.limited,
			   le32_to_cpu(allowance->flags) & WEFT_ALLOWANCE_QUOTAS);
	WRITE_ONCE(session->oplog.allowance, le32_to_cpu(allowance->bytes));
	WRITE_ONCE(session->oplog.allows_inline,
		   le32_to_cpu(allowance->flags) & WEFT_ALLOWANCE_INLINE);
}

static void unclaim(struct weft_inode *wi, u64 pos, u64 seq)
{
	struct weft_lease *lease;

	spin_lock(&wi->lock);
	for (lease = wi->lease; lease <= &wi->lease[WEFT_CONTENT]; lease++) {
		if (lease->log_pos)
			lease->logged_seq = max(lease->logged_seq, seq);
		if (lease->log_pos == pos)
			WRITE_ONCE(lease->log_pos, 0);
	}
	spin_unlock(&wi->lock);
}

/* What the client believes is now wrong, so the session ends, and the later batches with it. */
static void report_loss(struct weft_batch *batch)
{
	struct weft_session *session = batch->call.session;
	unsigned int i;

	for (i = 0; i < batch->nr_inodes; i++) {
		mapping_set_error(batch->inodes[i]->vfs.i_mapping, -EIO);
		weft_log(err, session->mount, "inode %llu: its last changes are lost (%pe)",
			 (u64)batch->inodes[i]->vfs.i_ino, ERR_PTR(batch->call.request.status));
	}
	weft_oplog_count_loss(session->mount);
	weft_session_lost(session, le64_to_cpu(weft_call_caller(&batch->call)->session));
}

/* Returns the batch to send next, or NULL. */
static struct weft_batch *retire(struct weft_batch *batch, u64 seq)
{
	struct weft_session *session = batch->call.session;
	struct weft_oplog *log = &session->oplog;
	struct weft_call *call, *later;
	struct weft_batch *next;
	unsigned int i;
	LIST_HEAD(due);

	for (i = 0; i < batch->nr_inodes; i++)
		unclaim(batch->inodes[i], batch->pos, seq);
	spin_lock(&log->lock);
	list_del(&batch->link);
	WRITE_ONCE(log->sealed_bytes, log->sealed_bytes - batch->records.used);
	WRITE_ONCE(log->answered, batch->pos);
	list_for_each_entry_safe(call, later, &log->followers, link)
		if (call->after <= batch->pos)
			list_move_tail(&call->link, &due);
	next = list_first_entry_or_null(&log->sealed, struct weft_batch, link);
	spin_unlock(&log->lock);

	if (!next && weft_oplog_last(session) != batch->pos)
		mod_delayed_work(session->mount->session_wq, &log->work, 0);
	wake_up_all(&log->wait);
	list_for_each_entry_safe(call, later, &due, link) {
		list_del_init(&call->link);
		weft_call_submit(call, false);
	}
	queue_work(weft_finish_wq, &batch->release_work);
	return next;
}

static void send(struct weft_batch *batch)
{
	for (; batch; batch = retire(batch, 0)) {
		struct weft_call *call = &batch->call;

		if (!batch->nr_changes)
			continue;
		if (le64_to_cpu(weft_call_caller(call)->session) !=
		    READ_ONCE(call->session->lost_id)) {
			call->request.bulk = batch->vecs;
			call->request.bulk_size = batch->records.used;
			call->request.nr_bulk = weft_map_bulk(batch->vecs, batch->records.buffer,
							      batch->records.used);
			weft_call_submit(call, false);
			return;
		}
		call->request.status = -WEFT_EEVICTED;
		report_loss(batch);
	}
}

static void answered(struct weft_call *call)
{
	struct weft_batch *batch = container_of(call, struct weft_batch, call);
	const struct weft_result *result =
		weft_find(batch->reply, call->request.reply_size, WEFT_REC_RESULT, sizeof(*result));

	if (!call->request.status && (!result || result->error))
		call->request.status = -EPROTO;
	if (call->request.status)
		report_loss(batch);
	else
		weft_oplog_allow(call->session, &call->request);
	send(retire(batch, call->request.status ? 0 : le64_to_cpu(result->seq)));
}

static void seal(struct weft_oplog *log)
{
	struct weft_batch *batch = log->open;
	bool idle;

	lockdep_assert_held(&log->mutex);
	log->open = NULL;
	spin_lock(&log->lock);
	idle = list_empty(&log->sealed);
	list_add_tail(&batch->link, &log->sealed);
	WRITE_ONCE(log->sealed_bytes, log->sealed_bytes + batch->records.used);
	spin_unlock(&log->lock);
	if (idle)
		send(batch);
}

/* While a batch is in flight the next one grows, and the answer brings this back. */
static void send_if_due(struct weft_session *session)
{
	struct weft_oplog *log = &session->oplog;
	struct weft_batch *batch = log->open;
	bool busy, wanted;
	long left;

	if (!batch)
		return;
	spin_lock(&log->lock);
	busy = !list_empty(&log->sealed);
	wanted = log->wanted >= batch->pos;
	spin_unlock(&log->lock);
	if (busy)
		return;
	left = batch->opened_at + DELAY - jiffies;
	if (wanted || left <= 0 || batch->records.used >= WORTH_SENDING)
		seal(log);
	else
		queue_delayed_work(session->mount->session_wq, &log->work, left);
}

static void push(struct weft_session *session, u64 pos)
{
	struct weft_oplog *log = &session->oplog;

	mutex_lock(&log->mutex);
	spin_lock(&log->lock);
	log->wanted = max(log->wanted, pos);
	spin_unlock(&log->lock);
	send_if_due(session);
	mutex_unlock(&log->mutex);
}

static void push_in_background(struct work_struct *work)
{
	push(container_of(work, struct weft_session, oplog.work.work), 0);
}

static bool open_batch(struct weft_session *session)
{
	struct weft_oplog *log = &session->oplog;
	struct weft_batch *batch = xchg(&log->spare, NULL) ?: alloc_batch();

	if (!batch)
		return false;
	weft_call_init(&batch->call, session, session->mdt, WEFT_OP_LOG, batch->body,
		       sizeof(batch->body));
	batch->call.request.flags = WNET_URGENT | WNET_BULK_OUT;
	batch->call.request.reply = batch->reply;
	batch->call.request.reply_room = sizeof(batch->reply);
	batch->call.done = answered;
	INIT_WORK(&batch->release_work, release);
	batch->pos = log->last + 1;
	batch->opened_at = jiffies;
	batch->records.used = 0;
	batch->nr_changes = 0;
	batch->nr_inodes = 0;
	weft_background_begin(session->mount);
	log->open = batch;
	WRITE_ONCE(log->last, batch->pos);
	queue_delayed_work(session->mount->session_wq, &log->work, DELAY);
	return true;
}

static size_t backlog_limit(const struct weft_oplog *log)
{
	return clamp_t(size_t, READ_ONCE(log->allowance), MIN_BACKLOG, MAX_BACKLOG);
}

static bool has_room(const struct weft_oplog *log)
{
	return READ_ONCE(log->sealed_bytes) < backlog_limit(log);
}

static bool fits(const struct weft_oplog *log, size_t size)
{
	const struct weft_batch *batch = log->open;

	return batch->records.used + size <= min_t(size_t, BATCH_BYTES, backlog_limit(log)) &&
	       batch->nr_changes < WEFT_MAX_BATCH &&
	       batch->nr_inodes + INODES_PER_CHANGE <= BATCH_INODES;
}

static void name_actor(struct weft_batch *batch, const struct weft_actor *actor)
{
	if (!batch->nr_changes)
		weft_actor_name(weft_call_caller(&batch->call), actor);
	else if (memcmp(&batch->actor, actor, sizeof(*actor)))
		weft_actor_write(&batch->records, actor);
	batch->actor = *actor;
}

void *weft_oplog_begin_for(struct weft_session *session, const struct weft_actor *actor, u16 type,
			   size_t fixed_size, size_t tail_size)
{
	size_t size = WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(fixed_size, tail_size);
	struct weft_oplog *log = &session->oplog;

	for (;;) {
		mutex_lock(&log->mutex);
		if (log->open && log->open->nr_changes && !fits(log, size))
			seal(log);
		if (log->open || (has_room(log) && open_batch(session)))
			break;
		mutex_unlock(&log->mutex);
		if (has_room(log))
			memalloc_retry_wait(GFP_NOFS);
		if (fatal_signal_pending(current) || wait_event_killable(log->wait, has_room(log)))
			return ERR_PTR(-EINTR);
	}
	name_actor(log->open, actor);
	log->used_before = log->open->records.used;
	return weft_write(&log->open->records, type, fixed_size, NULL, tail_size);
}

void *weft_oplog_begin(struct weft_session *session, u16 type, size_t fixed_size, size_t tail_size)
{
	struct weft_actor actor;

	weft_actor_of_current(&session->mount->jobs, &actor);
	return weft_oplog_begin_for(session, &actor, type, fixed_size, tail_size);
}

bool weft_oplog_claim(struct weft_inode *wi, enum weft_part part)
{
	struct weft_batch *batch = wi->session->oplog.open;

	lockdep_assert_held(&wi->lock);
	if (wi->lease[part].mode != WEFT_WRITE)
		return false;
	if (weft_oplog_pos(wi) != batch->pos) {
		if (batch->nr_inodes == BATCH_INODES || !igrab(&wi->vfs))
			return false;
		batch->inodes[batch->nr_inodes++] = wi;
	}
	WRITE_ONCE(wi->lease[part].log_pos, batch->pos);
	return true;
}

void weft_oplog_end(struct weft_session *session, bool loose)
{
	struct weft_oplog *log = &session->oplog;

	/* A batch whose changes were all cancelled can outlast its session. */
	if (!log->open->nr_changes++)
		weft_call_caller(&log->open->call)->session = cpu_to_le64(READ_ONCE(session->id));
	if (!loose)
		WRITE_ONCE(log->barrier, log->last);
	if (log->open->records.used >= WORTH_SENDING)
		send_if_due(session);
	mutex_unlock(&log->mutex);
}

void weft_oplog_cancel(struct weft_session *session)
{
	struct weft_oplog *log = &session->oplog;

	log->open->records.used = log->used_before;
	/* Its claims may have used up the room for inodes. */
	if (!fits(log, 0))
		seal(log);
	mutex_unlock(&log->mutex);
}

void weft_oplog_submit(struct weft_call *call, bool at_once)
{
	struct weft_session *session = call->session;
	struct weft_oplog *log = &session->oplog;
	u64 pos = call->after;
	bool waits = false;

	if (pos > READ_ONCE(log->answered)) {
		spin_lock(&log->lock);
		waits = pos > log->answered;
		if (waits)
			list_add_tail(&call->link, &log->followers);
		spin_unlock(&log->lock);
	}
	if (waits)
		push(session, pos);
	else
		weft_call_submit(call, at_once);
}

void weft_oplog_hurry(struct weft_session *session)
{
	push(session, weft_oplog_last(session));
}

int weft_oplog_wait(struct weft_session *session, u64 pos)
{
	struct weft_oplog *log = &session->oplog;

	if (READ_ONCE(log->answered) >= pos)
		return 0;
	push(session, pos);
	return wait_event_killable(log->wait, READ_ONCE(log->answered) >= pos) ? -EINTR : 0;
}

int weft_oplog_sync_all(struct weft_mount *mount, const struct weft_session *except)
{
	struct weft_session *session;
	unsigned long index;

	xa_for_each(&mount->sessions, index, session)
		if (session != except &&
		    weft_oplog_last(session) > READ_ONCE(session->oplog.answered))
			weft_oplog_hurry(session);
	xa_for_each(&mount->sessions, index, session)
		if (session != except && weft_oplog_sync(session))
			return -EINTR;
	return 0;
}

void weft_oplog_init(struct weft_session *session)
{
	struct weft_oplog *log = &session->oplog;

	mutex_init(&log->mutex);
	spin_lock_init(&log->lock);
	INIT_LIST_HEAD(&log->sealed);
	INIT_LIST_HEAD(&log->followers);
	init_waitqueue_head(&log->wait);
	INIT_DELAYED_WORK(&log->work, push_in_background);
}

void weft_oplog_destroy(struct weft_session *session)
{
	cancel_delayed_work_sync(&session->oplog.work);
	free_batch(session->oplog.spare);
}
