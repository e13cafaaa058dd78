// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/peers.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/query.h"

#define UNKNOWN_MS 10000 /* by when a new MDT is in everybody's map */

struct mdt_peer_call {
	TAILQ_ENTRY(mdt_peer_call) link;
	struct mdt_peer_calls *list;
	unsigned int index;
	enum weft_opcode opcode;
	uint64_t needs, began;
	mdt_answer_fn answered;
	void *context;
	size_t size;
	uint64_t body[]; /* from its CALLER on */
};

void mdt_peers_update(struct mdt *mdt, const struct weft_cluster_view *view)
{
	free(mdt->peers);
	mdt->nr_peers = view->nr_mdts;
	mdt->peers = view->nr_mdts ? weft_memdup(weft_view_mdts(view),
						 view->nr_mdts * sizeof(*mdt->peers)) :
				     NULL;
	if (mdt->nr_peers < 2 || mdt->several)
		return;
	mdt->several = true;
	mdt->super.required_features |= cpu_to_le64(MDT_FEATURE_SEVERAL);
	mdt->super_dirty = true;
}

static void free_calls(struct mdt_peer_calls *list)
{
	struct mdt_peer_call *call;

	while ((call = TAILQ_FIRST(list))) {
		TAILQ_REMOVE(list, call, link);
		free(call);
	}
}

void mdt_peers_free(struct mdt *mdt)
{
	free_calls(&mdt->held_calls);
	free_calls(&mdt->sent_calls);
	free_calls(&mdt->failed_calls);
	free(mdt->peers);
}

const struct weft_mdt_view *mdt_peer_find(const struct mdt *mdt, unsigned int index)
{
	for (unsigned int i = 0; i < mdt->nr_peers; i++)
		if (mdt->peers[i].index == index)
			return &mdt->peers[i];
	return NULL;
}

bool mdt_peer_is_down(const struct mdt *mdt, unsigned int index)
{
	const struct weft_mdt_view *peer = mdt_peer_find(mdt, index);

	return index != mdt->config.index && peer && peer->down;
}

struct weft_writer mdt_peer_writer(struct mdt *mdt)
{
	return weft_writer(mdt->call_records, sizeof(mdt->call_records));
}

static void move(struct mdt_peer_call *call, struct mdt_peer_calls *list)
{
	if (call->list)
		TAILQ_REMOVE(call->list, call, link);
	call->list = list;
	if (list)
		TAILQ_INSERT_TAIL(list, call, link);
}

static void send_call(struct mdt *mdt, struct mdt_peer_call *call)
{
	struct mdt_call own = {
		.handle = call,
		.is_own = true,
		.opcode = call->opcode,
		.body = call->body,
		.body_size = WEFT_CALLER_SIZE + call->size,
	};

	move(call, &mdt->sent_calls);
	if (call->index == mdt->config.index)
		mdt_request_queue(mdt, &own, (const void *)((struct weft_record *)call->body + 1));
	else
		mdt->config.ops->call_mdt(mdt->config.context, call->index, call->opcode,
					  (char *)call->body + WEFT_CALLER_SIZE, call->size, call);
}

struct mdt_peer_call *mdt_peer_call(struct mdt *mdt, unsigned int index, enum weft_opcode opcode,
				    const struct weft_writer *records, uint64_t needs,
				    mdt_answer_fn answered, void *context)
{
	struct mdt_peer_call *call = weft_alloc(sizeof(*call) + WEFT_CALLER_SIZE + records->used);

	call->index = index;
	call->opcode = opcode;
	call->needs = MAX(needs, mdt->first_write);
	call->began = mdt->now;
	call->answered = answered;
	call->context = context;
	call->size = records->used;
	weft_begin_request(call->body, WEFT_CALLER_SIZE);
	memcpy((char *)call->body + WEFT_CALLER_SIZE, records->buffer, records->used);
	/* What it does here is written later, and so cannot outlive what it needs. */
	if (index == mdt->config.index || call->needs <= mdt->durable)
		send_call(mdt, call);
	else
		move(call, &mdt->held_calls);
	return call;
}

void mdt_peer_call_forget(struct mdt_peer_call *call)
{
	if (call)
		call->answered = NULL;
}

void mdt_peer_call_end(struct mdt *mdt, struct mdt_peer_call *call, int status,
		       struct mdt_bytes reply)
{
	if (status == -ENXIO && mdt->now - call->began >= UNKNOWN_MS)
		status = -ENODEV;
	if (call->answered && (status == -ESHUTDOWN || status == -ENXIO ||
			       (status == -EAGAIN && call->opcode == WEFT_OP_ASK))) {
		move(call, &mdt->failed_calls);
		return;
	}
	if (!status && !weft_records_are_whole(reply.data, reply.size))
		status = -EPROTO;
	if (status)
		reply = (struct mdt_bytes){ 0 };
	move(call, NULL);
	if (call->answered)
		call->answered(mdt, call->context, status, reply);
	free(call);
}

void mdt_peer_calls_flush(struct mdt *mdt)
{
	struct mdt_peer_call *call;

	while ((call = TAILQ_FIRST(&mdt->held_calls)) && call->needs <= mdt->durable)
		send_call(mdt, call);
}

void mdt_peer_calls_retry(struct mdt *mdt)
{
	struct mdt_peer_call *call;

	while ((call = TAILQ_FIRST(&mdt->failed_calls))) {
		if (call->answered)
			send_call(mdt, call);
		else
			mdt_peer_call_end(mdt, call, -ECANCELED, (struct mdt_bytes){ 0 });
	}
}
