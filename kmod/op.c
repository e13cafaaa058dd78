// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "op.h"
#include "oplog.h"
#include "reply.h"
#include "scope.h"

#define MIN_HELD 4

static int take_states(struct weft_op *op)
{
	const struct wnet_request *request = &op->call.request;
	struct weft_reader reader = weft_reader(request->reply, request->reply_size);
	atomic64_t *highest = &op->call.session->highest_seq;
	const struct weft_state *state;
	int error = 0;

	if (!weft_records_are_sound(request->reply, request->reply_size) ||
	    !weft_records_are_sound(op->bulk, request->bulk_received))
		return -EIO;
	while ((state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state)))) {
		s64 seen = atomic64_read(highest), seq = le64_to_cpu(state->seq);

		if (!weft_session_has(op->call.session, le64_to_cpu(state->attr.ino)))
			return -EIO;
		while (seen < seq && !atomic64_try_cmpxchg(highest, &seen, seq))
			;
		if (weft_state_apply(op->call.session, state) && request->opcode == WEFT_OP_LEASE)
			error = -ENOMEM;
	}
	return error;
}

static int take_result(struct weft_op *op)
{
	u16 opcode = op->call.request.opcode;
	u32 error;

	if (opcode != WEFT_OP_BATCH && opcode != WEFT_OP_LOOKUP && opcode != WEFT_OP_READDIR &&
	    opcode != WEFT_OP_TEST_LOCK)
		return 0;
	op->result = weft_op_reply(op, WEFT_REC_RESULT, sizeof(*op->result));
	if (!op->result)
		return -EIO;
	error = le32_to_cpu(op->result->error);
	return error > EHWPOISON ? -EIO : -(int)error;
}

/* A change that nobody saw the end of has not reached the dentries: they no longer count. */
static void let_go(const struct weft_held *held, bool outcome_known, u64 result_seq)
{
	struct weft_inode *wi = held->wi;
	int part;

	if (held->changing) {
		spin_lock(&wi->lock);
		for (part = 0; part < WEFT_PARTS; part++) {
			if (!(held->changing & BIT(part)))
				continue;
			if (!outcome_known)
				wi->lease[part].since = max(wi->seq, result_seq) + 1;
			wi->lease[part].changing--;
		}
		spin_unlock(&wi->lock);
		wake_up_all(&wi->wait);
	}
	iput(&wi->vfs);
}

static void release(struct weft_op *op)
{
	struct weft_session *session = op->call.session;
	bool abandoned = completion_done(&op->answered) && !op->seen;
	unsigned int i;

	if (abandoned && op->on_abandon)
		op->on_abandon(op);
	for (i = 0; i < op->nr_held; i++)
		let_go(&op->held[i], !abandoned, weft_op_seq_for(op, op->held[i].wi));
	kvfree(op->bulk);
	kfree(op->call.request.bulk);
	kfree(xchg(&session->mount->spare_reply, op->call.request.reply));
	kfree(op);
}

static void release_later(struct work_struct *work)
{
	struct weft_op *op = container_of(work, struct weft_op, release_work);
	struct weft_session *session = op->call.session;

	release(op);
	weft_background_end(session->mount);
}

static void answered(struct weft_call *call)
{
	struct weft_op *op = container_of(call, struct weft_op, call);
	bool orphan;

	op->result = NULL;
	op->error = weft_call_error(call) ?: take_states(op) ?: take_result(op);
	if (op->on_answer)
		op->on_answer(op);
	/* A caller that still waits must be the one to release it, before its system call ends. */
	spin_lock(&op->lock);
	complete_all(&op->answered);
	op->in_flight = false;
	orphan = op->orphan;
	spin_unlock(&op->lock);
	if (orphan)
		queue_work(weft_finish_wq, &op->release_work);
}

struct weft_op *weft_op_create(struct weft_session *session, const struct weft_op_shape *shape)
{
	size_t held_size = max_t(size_t, shape->held, MIN_HELD) * sizeof(struct weft_held);
	size_t head_size = sizeof(struct weft_op) + held_size + WEFT_ALIGN(shape->context);
	size_t body_room = WEFT_CALLER_SIZE + shape->records;
	struct weft_op *op = kmalloc(head_size + body_room, GFP_NOFS);
	/* Few replies are large, but any can be. Clearing a new buffer costs more than the request. */
	void *reply = xchg(&session->mount->spare_reply, NULL) ?: kmalloc(WNET_MAX_BODY, GFP_NOFS);

	if (!op || !reply) {
		kfree(op);
		kfree(reply);
		return NULL;
	}
	memset(op, 0, head_size);
	op->held = (void *)(op + 1);
	op->context = (void *)op->held + held_size;
	weft_call_init(&op->call, session, shape->target ?: session->mdt, shape->opcode,
		       (void *)op + head_size, body_room);
	op->call.done = answered;
	op->call.request.reply = reply;
	op->call.request.reply_room = WNET_MAX_BODY;
	spin_lock_init(&op->lock);
	init_completion(&op->answered);
	INIT_WORK(&op->release_work, release_later);
	return op;
}

struct weft_op *weft_op_simple(struct weft_session *session, u16 opcode, u16 type,
			       size_t fixed_size, const void *tail, size_t tail_size)
{
	struct weft_op_shape shape = { .opcode = opcode,
				       .records = WEFT_RECORD_SIZE(fixed_size, tail_size) +
						  WEFT_CAPABILITY_SIZE };
	struct weft_op *op = weft_op_create(session, &shape);

	if (op)
		weft_write(&op->call.body, type, fixed_size, tail, tail_size);
	return op;
}

void weft_op_put(struct weft_op *op)
{
	bool orphan;

	spin_lock(&op->lock);
	orphan = op->in_flight;
	op->orphan = orphan;
	if (orphan)
		weft_background_begin(op->call.mount);
	spin_unlock(&op->lock);
	if (!orphan)
		release(op);
}

int weft_op_add_bulk(struct weft_op *op, size_t size, u16 direction)
{
	struct wnet_request *request = &op->call.request;
	unsigned int nofs = memalloc_nofs_save();
	struct bio_vec *vecs;

	op->bulk = kvmalloc(size, GFP_KERNEL);
	vecs = kmalloc_array(DIV_ROUND_UP(size, PAGE_SIZE) + 1, sizeof(*vecs), GFP_KERNEL);
	memalloc_nofs_restore(nofs);
	request->bulk = vecs;
	if (!op->bulk || !vecs)
		return -ENOMEM;
	request->nr_bulk = weft_map_bulk(vecs, op->bulk, size);
	request->bulk_size = size;
	request->flags |= direction;
	return 0;
}

void weft_op_trim_bulk(struct weft_op *op, size_t size)
{
	struct wnet_request *request = &op->call.request;
	struct bio_vec *vec = (struct bio_vec *)request->bulk;

	request->bulk_size = size;
	for (request->nr_bulk = 0; size; request->nr_bulk++, vec++) {
		vec->bv_len = min_t(size_t, vec->bv_len, size);
		size -= vec->bv_len;
	}
}

void weft_op_follow(struct weft_op *op, const struct weft_inode *wi)
{
	if (wi->session == op->call.session)
		op->call.after = max(op->call.after, weft_oplog_pos(wi));
}

void weft_op_show_capability(struct weft_op *op, const struct inode *inode)
{
	if (inode)
		weft_capability_write(&op->call.body, weft_i(inode));
}

struct weft_held *weft_op_hold(struct weft_op *op, struct inode *inode, u32 changing)
{
	struct weft_held *held = &op->held[op->nr_held];
	int part;

	if (!inode)
		return NULL;
	op->nr_held++;
	ihold(inode);
	*held = (struct weft_held){ .wi = weft_i(inode), .changing = changing };
	if (changing) {
		spin_lock(&held->wi->lock);
		for (part = 0; part < WEFT_PARTS; part++)
			held->wi->lease[part].changing += !!(changing & BIT(part));
		spin_unlock(&held->wi->lock);
	}
	weft_op_follow(op, held->wi);
	return held;
}

void weft_op_submit(struct weft_op *op)
{
	op->seen = false;
	reinit_completion(&op->answered);
	op->in_flight = true;
	weft_oplog_submit(&op->call, true);
}

int weft_op_wait(struct weft_op *op)
{
	if (wait_for_completion_killable(&op->answered))
		return -EINTR;
	/* Lets the callback end, so that the request can go out again. */
	spin_lock(&op->lock);
	op->seen = true;
	spin_unlock(&op->lock);
	return op->error;
}

int weft_op_run(struct weft_op *op)
{
	weft_op_submit(op);
	return weft_op_wait(op);
}

int weft_op_ask(struct weft_op *op)
{
	struct weft_caller *caller = weft_call_caller(&op->call);
	struct weft_session *session = op->call.session;

	for (;;) {
		int error = weft_op_run(op);

		if (!op->seen || op->call.request.status != -WEFT_EEVICTED)
			return error;
		if (wait_event_killable(session->mount->changed,
					READ_ONCE(session->id) != le64_to_cpu(caller->session) ||
						READ_ONCE(session->mount->cluster.stopped)))
			return -EINTR;
		caller->session = cpu_to_le64(READ_ONCE(session->id));
	}
}

const void *weft_op_reply(const struct weft_op *op, u16 type, size_t size)
{
	return weft_find(op->call.request.reply, op->call.request.reply_size, type, size);
}

const struct weft_state *weft_op_state(const struct weft_op *op, u64 ino)
{
	struct weft_reader reader =
		weft_reader(op->call.request.reply, op->call.request.reply_size);
	const struct weft_state *state;

	while ((state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state))))
		if (le64_to_cpu(state->attr.ino) == ino)
			break;
	return state;
}
