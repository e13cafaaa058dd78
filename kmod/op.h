/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A request that a task waits for. If the task is killed, the request finishes
 * without it. A reply is checked and its STATE records are applied as it
 * arrives, so in order with the recalls.
 */
#ifndef WEFT_OP_H
#define WEFT_OP_H

#include "inode.h"
#include "target.h"

/* An inode that is kept until the request has ended. */
struct weft_held {
	struct weft_inode *wi;
	u32 changing; /* BIT(enum weft_part): not to be trusted meanwhile */
	u32 tag; /* the owner's */
};

struct weft_op {
	struct weft_call call;
	spinlock_t lock; /* the two below */
	bool in_flight;
	bool orphan; /* the caller has let go of it in flight */
	struct completion answered;
	struct work_struct release_work;
	int error; /* the call's, or else its RESULT's */
	const struct weft_result *result;
	bool seen; /* the caller has had the answer */
	void *bulk;

	/* Optional. The first runs in the transport's callback, the second where it may sleep. */
	void (*on_answer)(struct weft_op *op);
	void (*on_abandon)(struct weft_op *op);
	void *context; /* zeroed room, if any was asked for */

	unsigned int nr_held;
	struct weft_held *held;
};

struct weft_op_shape {
	u16 opcode;
	struct weft_target *target; /* NULL: the session's MDT */
	size_t records; /* the room for them */
	unsigned int held; /* at least four */
	size_t context;
};

struct weft_op *weft_op_create(struct weft_session *session, const struct weft_op_shape *shape);
/* For a body of one record, whose zeroed fixed part is at weft_op_record(). */
struct weft_op *weft_op_simple(struct weft_session *session, u16 opcode, u16 type,
			       size_t fixed_size, const void *tail, size_t tail_size);
void weft_op_put(struct weft_op *op);

/* The fixed part of the first record after CALLER. */
static inline void *weft_op_record(const struct weft_op *op)
{
	return op->call.body.buffer + WEFT_CALLER_SIZE + sizeof(struct weft_record);
}

/* Gives the request op->bulk, to go in the direction WNET_BULK_IN or WNET_BULK_OUT. */
int weft_op_add_bulk(struct weft_op *op, size_t size, u16 direction);
/* Sends only the first @size bytes of it. */
void weft_op_trim_bulk(struct weft_op *op, size_t size);
/* Sends the request only after the logged changes of the inode, if that is on its MDT. */
void weft_op_follow(struct weft_op *op, const struct weft_inode *wi);
/* For an MDT on which the session may not pin the inode. There is room for one, or for a change's. */
void weft_op_show_capability(struct weft_op *op, const struct inode *inode);
/* Follows it too. Does not sleep. A NULL inode is ignored. */
struct weft_held *weft_op_hold(struct weft_op *op, struct inode *inode, u32 changing);

void weft_op_submit(struct weft_op *op);
/* Returns op->error, or -EINTR for a fatal signal. */
int weft_op_wait(struct weft_op *op);
int weft_op_run(struct weft_op *op);
/* For a question, which is asked again in the next session if this one is lost. No use is held. */
int weft_op_ask(struct weft_op *op);

/* The fixed part of the reply's first record of this type, or NULL. */
const void *weft_op_reply(const struct weft_op *op, u16 type, size_t size);
const struct weft_state *weft_op_state(const struct weft_op *op, u64 ino);

/* The RESULT's number, or zero if that cannot be compared with those of the inode's leases. */
static inline u64 weft_op_seq_for(const struct weft_op *op, const struct weft_inode *wi)
{
	return op->result && op->call.session == wi->session ? le64_to_cpu(op->result->seq) : 0;
}

#endif
