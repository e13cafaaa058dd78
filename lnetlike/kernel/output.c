// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/crc32c.h>

#include "bulk.h"
#include "output.h"
#include "rail.h"

/* After so many lost connections, suspect that the bulk changes under its checksum. */
#define ATTEMPTS_IN_PLACE 2

static void append(struct wnet_rail *rail, struct wnet_frame *frame, const void *body, u32 size)
{
	struct wnet_output *output = &rail->output;
	char *at = output->frames + output->size;

	lockdep_assert_held(&rail->send_mutex);
	if (size) {
		memcpy(at + sizeof(*frame), body, size);
		frame->body_size = cpu_to_le32(size);
		frame->body_crc = cpu_to_le32(~crc32c(~0, at + sizeof(*frame), size));
	}
	frame->header_crc =
		cpu_to_le32(~crc32c(~0, WNET_FRAME_CHECKED(frame), WNET_FRAME_CHECKED_SIZE));
	memcpy(at, frame, sizeof(*frame));
	output->size += sizeof(*frame) + size;
	rail->counters.bytes_sent += sizeof(*frame) + size + wnet_frame_bulk_sent(frame);
}

void wnet_output_open(struct wnet_rail *rail)
{
	mutex_lock(&rail->send_mutex);
	rail->output = (struct wnet_output){ .open = true, .frames = rail->output.frames };
	mutex_unlock(&rail->send_mutex);
}

void wnet_output_close(struct wnet_rail *rail)
{
	mutex_lock(&rail->send_mutex);
	rail->output.open = false;
	mutex_unlock(&rail->send_mutex);
}

/* A connection has two greetings to send, and nothing before them, so there is room. */
void wnet_output_greet(struct wnet_rail *rail, u8 type, const void *body, u32 size)
{
	struct wnet_frame frame = { .type = type };

	mutex_lock(&rail->send_mutex);
	append(rail, &frame, body, size);
	mutex_unlock(&rail->send_mutex);
}

static bool may_change(const struct wnet_peer *peer, const struct wnet_request *request)
{
	return request->attempts > ATTEMPTS_IN_PLACE ||
	       time_is_after_jiffies64(READ_ONCE(peer->copy_until));
}

static int describe_bulk(struct wnet_rail *rail, struct wnet_request *request,
			 struct wnet_frame *frame)
{
	/* Without memory for the copy, the caller's pages get another chance. */
	if (rail->bulk_crc && may_change(rail->peer, request))
		wnet_bulk_bounce(request);
	if (rail->driver->expose) {
		int error = rail->driver->expose(rail, request, frame);

		if (error)
			return error;
	} else if (request->flags & WNET_BULK_OUT) {
		rail->output.lender = request;
		wnet_bulk_iter(request, &rail->output.bulk, request->bulk_size);
	}
	rail->counters.copies += !!request->bounce;
	if (rail->bulk_crc && (request->flags & WNET_BULK_OUT)) {
		struct bvec_iter at = {};
		u32 crc = ~wnet_bulk_crc(request, ~0, &at, request->bulk_size);

		if (request->attempts > 1 && crc != request->last_crc)
			wnet_peer_suspect_pages(rail->peer);
		request->last_crc = crc;
		frame->bulk_crc = cpu_to_le32(crc);
	}
	return 0;
}

/* From here on the reply may end the request. */
static void let_go(struct wnet_request *request)
{
	/* Pairs with find_request(). */
	smp_store_release(&request->sending, false);
}

static int append_request(struct wnet_rail *rail, struct wnet_request *request)
{
	struct wnet_frame frame = {
		.type = WNET_REQUEST,
		.flags = request->flags,
		.opcode = cpu_to_le16(request->opcode),
		.id = cpu_to_le64(request->id),
		.service = cpu_to_le32(request->service),
		.bulk_size = cpu_to_le32(wnet_bulk_size(request)),
	};

	if (request->attempts)
		rail->counters.resends++;
	else
		rail->counters.requests++;
	if (request->attempts < U8_MAX)
		request->attempts++;
	if (frame.bulk_size) {
		int error = describe_bulk(rail, request, &frame);

		if (error)
			return error;
	}
	append(rail, &frame, request->body, request->body_size);
	if (rail->output.lender != request)
		let_go(request);
	return 0;
}

static struct wnet_request *most_pressing(struct wnet_rail *rail)
{
	struct wnet_request *request = NULL;

	for (int kind = 0; kind < WNET_NR_CLASSES && !request; kind++)
		request = list_first_entry_or_null(&rail->ready[kind], struct wnet_request, link);
	return request;
}

/* Nothing waits for an ACK until the server's window fills, so few get a packet of their own. */
static bool is_ack_due(struct wnet_rail *rail)
{
	return rail->nr_unacked >= WNET_MAX_NOTICES / 4 ||
	       (rail->nr_unacked && (rail->ping_due || most_pressing(rail)));
}

/* The next request, if its frame fits. */
static struct wnet_request *take_request(struct wnet_rail *rail)
{
	struct wnet_request *request = most_pressing(rail);

	if (!request ||
	    rail->output.size + sizeof(struct wnet_frame) + request->body_size > WNET_OUTPUT_SIZE)
		return NULL;
	request->id = ++rail->peer->last_id;
	request->state = WNET_REQUEST_SENT;
	request->sending = true;
	list_move_tail(&request->link, &rail->sent);
	hash_add(rail->by_id, &request->by_id, request->id);
	return request;
}

int wnet_output_refill(struct wnet_rail *rail)
{
	struct wnet_output *output = &rail->output;
	struct wnet_peer *peer = rail->peer;
	struct wnet_request *request;

	if (output->sent < output->size || (output->lender && iov_iter_count(&output->bulk)))
		return 1;
	if (output->lender)
		let_go(output->lender);
	output->lender = NULL;
	output->size = 0;
	output->sent = 0;

	spin_lock(&peer->lock);
	if (is_ack_due(rail)) {
		append(rail, &(struct wnet_frame){ .type = WNET_ACK, .id = rail->ack_id }, NULL, 0);
		rail->nr_unacked = 0;
	}
	if (rail->ping_due)
		append(rail, &(struct wnet_frame){ .type = WNET_PING }, NULL, 0);
	rail->ping_due = false;
	while (!output->lender && !rail->error && (request = take_request(rail))) {
		int error;

		spin_unlock(&peer->lock);
		error = append_request(rail, request);
		if (error)
			return error;
		cond_resched();
		spin_lock(&peer->lock);
	}
	if (output->size)
		rail->since_sent = 0;
	spin_unlock(&peer->lock);
	return output->size > 0;
}
