// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/link.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/replica/timing.h"

static void call_answered(struct wnet_request *request)
{
	struct weft_link_call *call = container_of(request, struct weft_link_call, request);

	weft_loop_post(call->link->config->loop, &call->work);
}

static struct weft_link_head *prepare(struct weft_link_call *call, struct weft_primary_link *link,
				      enum weft_opcode opcode, uint64_t generation)
{
	struct weft_writer body = weft_begin_request(call->body, sizeof(call->body));
	struct weft_link_head *head = weft_write(&body, WEFT_REC_LINK_HEAD, sizeof(*head), NULL, 0);

	head->id = cpu_to_le64(link->id);
	head->generation = cpu_to_le64(generation);
	head->member = cpu_to_le32(link->member);
	call->link = link;
	call->request = (struct wnet_request){
		.service = link->config->target,
		.opcode = opcode,
		.body = call->body,
		.body_size = body.used,
		.reply = call->reply,
		.reply_room = sizeof(call->reply),
		.done = call_answered,
	};
	return head;
}

static void take_beat(struct weft_work *work)
{
	struct weft_primary_link *link = container_of(work, struct weft_primary_link, beat.work);
	const struct wnet_request *request = &link->beat.request;
	const struct weft_bookmark *resume =
		weft_find(request->reply, request->reply_size, WEFT_REC_BOOKMARK, sizeof(*resume));

	link->is_beating = false;
	if (request->status) {
		weft_link_break(link, request->status);
		return;
	}
	if (resume && !link->is_up && le32_to_cpu(resume->size) <= WEFT_BOOKMARK_MAX)
		link->resume = *resume;
	link->is_up = true;
	link->heard_ms = weft_now_ms();
	link->lease_until_ns = link->beat_ns + WEFT_LEASE_MS * 1000000ULL;
}

static void send_beat(struct weft_primary_link *link, enum weft_opcode opcode, uint64_t settled)
{
	prepare(&link->beat, link, opcode, settled);
	link->beat.work.run = take_beat;
	link->is_beating = true;
	link->beat_ns = weft_clock_ns(CLOCK_BOOTTIME);
	wnet_submit(link->beats, &link->beat.request);
}

struct weft_primary_link *weft_link_open(const struct weft_link_config *config, uint64_t id,
					 const struct weft_map_member *member)
{
	struct wnet_peer_config peer = { .addrs = member->addrs,
					 .nr_addrs = member->nr_addrs,
					 .alternatives = true,
					 .fail_fast = true };
	struct weft_primary_link *link = weft_alloc(sizeof(*link));
	int error = member->nr_addrs ? 0 : -EDESTADDRREQ;

	link->config = config;
	link->id = id;
	link->member = member->number;
	link->heard_ms = weft_now_ms();
	error = error ?: wnet_peer_create(config->node, &peer, &link->beats);
	error = error ?: wnet_peer_create(config->node, &peer, &link->updates);
	if (error)
		weft_link_break(link, error);
	else
		send_beat(link, WEFT_OP_LINK, 0);
	return link;
}

void weft_link_beat(struct weft_primary_link *link, uint64_t settled, uint64_t stall_ms)
{
	uint64_t now_ms = weft_now_ms();

	link->heard_ms = MIN(link->heard_ms + stall_ms, now_ms);
	link->answered_ms = MIN(link->answered_ms + stall_ms, now_ms);
	if (now_ms - link->heard_ms > WEFT_SILENCE_MS)
		weft_link_break(link, -ETIMEDOUT);
	else if (link->nr_unanswered && now_ms - link->answered_ms > WEFT_STUCK_MS)
		weft_link_break(link, -ETIME);
	else if (!link->error && !link->is_beating)
		send_beat(link, WEFT_OP_BEAT, settled);
}

static void take_answer(struct weft_work *work)
{
	struct weft_link_call *call = container_of(work, struct weft_link_call, work);
	const struct wnet_request *request = &call->request;
	struct weft_primary_link *link = call->link;
	struct weft_update *update = call->update;

	link->nr_unanswered--;
	link->answered_ms = weft_now_ms();
	if (update->link) {
		update->status = request->status;
		update->size = MIN(request->reply_size, sizeof(update->records));
		update->bulk_size = request->bulk_received;
		memcpy(update->records, call->reply, update->size);
	} else if (request->status) {
		weft_link_break(link, request->status);
	}
	free(call);
	link->config->answered(update);
}

void weft_link_send(struct weft_primary_link *link, struct weft_update *update)
{
	struct weft_link_call *call = weft_alloc(sizeof(*call));
	struct weft_link_head *head = prepare(call, link, update->opcode, update->generation);

	memcpy((char *)call->body + call->request.body_size, update->records, update->size);
	call->request.body_size += update->size;
	if (update->bulk_size) {
		call->request.flags = update->flags;
		call->request.bulk = update->bulk;
		call->request.bulk_size = update->bulk_size;
		call->request.known_crc = update->known_crc;
	}
	if (call->request.flags & WNET_BULK_OUT)
		head->number = cpu_to_le64(++link->nr_with_bulk);
	else if (update->opcode == WEFT_OP_CHANGE_OBJECT)
		head->number = cpu_to_le64(++link->nr_without_bulk);
	call->update = update;
	call->work.run = take_answer;
	if (!link->nr_unanswered++)
		link->answered_ms = weft_now_ms();
	wnet_submit(link->updates, &call->request);
}

void weft_link_break(struct weft_primary_link *link, int error)
{
	if (link->error)
		return;
	link->error = error;
	if (link->beats)
		wnet_peer_destroy(link->beats);
	if (link->updates)
		wnet_peer_destroy(link->updates);
}
