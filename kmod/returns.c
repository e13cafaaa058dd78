// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "op.h"
#include "returns.h"

#define BODY_ROOM (16 << 10)
#define BATCH 256
#define FORGET_DELAY (HZ / 2)
#define UNLINKED_DELAY (HZ / 20) /* its space waits for this */
#define WRITING_TIME (2 * HZ)

static struct weft_return *allocate(unsigned int nr_locks, gfp_t gfp)
{
	struct weft_return *item;
	size_t size = struct_size(item, locks, nr_locks);

	item = nr_locks ? kvzalloc(size, gfp) : kzalloc(size, gfp);
	if (item) {
		item->record.type = cpu_to_le16(WEFT_REC_HOLDING);
		item->record.fixed_size = cpu_to_le16(sizeof(item->holding));
	}
	return item;
}

struct weft_return *weft_return_alloc(unsigned int nr_locks)
{
	return allocate(nr_locks, nr_locks ? GFP_NOFS : GFP_NOFS | __GFP_NOFAIL);
}

static void enqueue(struct weft_session *session, struct weft_return *item, unsigned long delay)
{
	struct weft_returns *returns = &session->returns;

	spin_lock(&returns->lock);
	list_add_tail(&item->link, &returns->queue);
	if (++returns->queued - returns->taken >= BATCH || !delay)
		mod_delayed_work(session->mount->session_wq, &returns->work, 0);
	else
		queue_delayed_work(session->mount->session_wq, &returns->work, delay);
	spin_unlock(&returns->lock);
}

static void describe(struct weft_inode *wi, struct weft_holding *holding, bool with_atime)
{
	lockdep_assert_held(&wi->lock);
	holding->ino = cpu_to_le64(wi->vfs.i_ino);
	holding->seq = cpu_to_le64(wi->seq);
	if (with_atime && wi->atime_unsent) {
		wi->atime_unsent = false;
		holding->atime = weft_time_to_wire(inode_get_atime(&wi->vfs));
		holding->flags |= WEFT_HOLDING_ATIME;
	}
}

void weft_return_part(struct weft_inode *wi, enum weft_part part, struct weft_return *answer)
{
	struct weft_holding *holding = &answer->holding;

	weft_lease_answer(&wi->lease[part], wi->seq);
	describe(wi, holding, part == WEFT_CONTENT);
	answer->after = wi->lease[part].log_pos;
	holding->part = part;
	holding->mode[part] = wi->lease[part].mode;
	if (part == WEFT_CONTENT && inode_is_open_for_write(&wi->vfs) &&
	    time_before(jiffies, wi->written_at + WRITING_TIME))
		holding->flags |= WEFT_HOLDING_WRITING;
	enqueue(wi->session, answer, 0);
}

void weft_return_nothing(struct weft_inode *wi, enum weft_part part, struct weft_return *answer)
{
	describe(wi, &answer->holding, false);
	answer->holding.part = part;
	answer->holding.mode[part] = wi->lease[part].mode;
	enqueue(wi->session, answer, 0);
}

/* If this fails the MDT keeps a lease too many, and its recall puts that right. */
static struct weft_return *alloc_forget(void)
{
	struct weft_return *item = allocate(0, GFP_NOWAIT | __GFP_NOWARN);

	if (item)
		item->holding.flags = WEFT_HOLDING_FORGET;
	return item;
}

void weft_return_unknown(struct weft_session *session, const struct weft_recall *recall,
			 struct weft_return *answer)
{
	struct weft_return *forget = alloc_forget();

	answer->holding.ino = recall->ino;
	answer->holding.seq = recall->seq;
	if (recall->kind == WEFT_RECALL_PART)
		answer->holding.part = recall->part;
	else
		answer->holding.flags = WEFT_HOLDING_FORGET;
	enqueue(session, answer, 0);
	if (forget && recall->kind == WEFT_RECALL_PART) {
		forget->holding.ino = recall->ino;
		forget->holding.seq = recall->seq;
		enqueue(session, forget, FORGET_DELAY);
	} else {
		kfree(forget);
	}
}

void weft_return_inode(struct weft_inode *wi)
{
	struct weft_return *forget = alloc_forget();

	if (!forget)
		return;
	describe(wi, &forget->holding, true);
	enqueue(wi->session, forget, wi->vfs.i_nlink ? FORGET_DELAY : UNLINKED_DELAY);
}

/* Takes what fits in a body, or else one large record. Returns their size. */
static size_t dequeue(struct weft_returns *returns, struct list_head *items)
{
	struct weft_return *item, *next;
	size_t size = 0;

	spin_lock(&returns->lock);
	list_for_each_entry_safe(item, next, &returns->queue, link) {
		if (size && size + weft_record_size(&item->record) > BODY_ROOM)
			break;
		size += weft_record_size(&item->record);
		list_move_tail(&item->link, items);
		returns->taken++;
	}
	spin_unlock(&returns->lock);
	return size;
}

/* Returns false for want of memory. Any other failure is the end of the session. */
static bool send(struct weft_session *session, const struct list_head *items, size_t size)
{
	bool in_body = size <= BODY_ROOM;
	struct weft_op_shape shape = { .opcode = WEFT_OP_RETURN, .records = in_body ? size : 0 };
	struct weft_op *op = weft_op_create(session, &shape);
	struct weft_return *item;
	bool built;
	char *at;

	if (!op)
		return false;
	built = in_body || !weft_op_add_bulk(op, size, WNET_BULK_OUT);
	if (built) {
		at = in_body ? op->call.body.buffer + op->call.body.used : op->bulk;
		op->call.body.used += shape.records;
		list_for_each_entry(item, items, link) {
			unsafe_memcpy(at, &item->record, weft_record_size(&item->record),
				      "the record runs on through its fixed part and tail");
			at += weft_record_size(&item->record);
			op->call.after = max(op->call.after, item->after);
		}
		op->call.request.flags |= WNET_URGENT;
		weft_op_run(op);
	}
	weft_op_put(op);
	return built;
}

static void free_all(struct list_head *items)
{
	struct weft_return *item, *next;

	list_for_each_entry_safe(item, next, items, link)
		kvfree(item);
	INIT_LIST_HEAD(items);
}

static void send_queue(struct work_struct *work)
{
	struct weft_session *session = container_of(work, struct weft_session, returns.work.work);
	struct weft_returns *returns = &session->returns;
	LIST_HEAD(items);
	size_t size;

	while ((size = dequeue(returns, &items))) {
		while (!send(session, &items, size))
			memalloc_retry_wait(GFP_NOFS);
		free_all(&items);
		WRITE_ONCE(returns->answered, returns->taken);
		wake_up_all(&session->mount->changed);
	}
}

void weft_returns_init(struct weft_session *session)
{
	spin_lock_init(&session->returns.lock);
	INIT_LIST_HEAD(&session->returns.queue);
	INIT_DELAYED_WORK(&session->returns.work, send_queue);
}

static u64 hurry(struct weft_session *session)
{
	struct weft_returns *returns = &session->returns;
	u64 last;

	spin_lock(&returns->lock);
	last = returns->queued;
	if (returns->taken != last)
		mod_delayed_work(session->mount->session_wq, &returns->work, 0);
	spin_unlock(&returns->lock);
	return last;
}

long weft_returns_flush(struct weft_session *session, long timeout)
{
	u64 last = hurry(session);

	return wait_event_killable_timeout(session->mount->changed,
					   READ_ONCE(session->returns.answered) >= last, timeout);
}

void weft_returns_flush_all(struct weft_mount *mount, long timeout)
{
	struct weft_session *session;
	unsigned long index;

	xa_for_each(&mount->sessions, index, session)
		hurry(session);
	xa_for_each(&mount->sessions, index, session)
		if (timeout > 0)
			timeout = weft_returns_flush(session, timeout);
}

void weft_returns_destroy(struct weft_session *session)
{
	cancel_delayed_work_sync(&session->returns.work);
	free_all(&session->returns.queue);
}
