// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/crc32c.h>

#include "bulk.h"
#include "handshake.h"
#include "input.h"
#include "rail.h"

static void expect(struct wnet_input *input, enum wnet_input_stage stage, void *to, size_t size)
{
	input->stage = stage;
	input->piece = (struct kvec){ to, size };
	iov_iter_kvec(&input->to, ITER_DEST, &input->piece, 1, size);
}

void wnet_input_reset(struct wnet_rail *rail)
{
	rail->input.request = NULL;
	expect(&rail->input, WNET_INPUT_HEADER, &rail->input.frame, sizeof(rail->input.frame));
}

/* Once sent, a request is ended by this work alone, so it needs no lock to stay. */
static struct wnet_request *find_request(struct wnet_rail *rail, u64 id)
{
	struct wnet_request *request;

	spin_lock(&rail->peer->lock);
	hash_for_each_possible(rail->by_id, request, by_id, id)
		if (request->id == id)
			break;
	spin_unlock(&rail->peer->lock);

	/* Pairs with let_go(). */
	if (request && smp_load_acquire(&request->sending)) {
		/* An honest reply can overtake only the sender's last few steps. */
		mutex_lock(&rail->send_mutex);
		if (request->sending)
			request = NULL;
		mutex_unlock(&rail->send_mutex);
	}
	return request;
}

static int begin_reply(struct wnet_rail *rail)
{
	struct wnet_input *input = &rail->input;
	struct wnet_request *request = find_request(rail, le64_to_cpu(input->frame.id));
	u32 body_size = le32_to_cpu(input->frame.body_size);

	if (!request)
		return wnet_rail_blame(rail, -EPROTO, "a reply to no request");
	if (body_size > request->reply_room ||
	    le32_to_cpu(input->frame.bulk_size) >
		    (request->flags & WNET_BULK_IN ? request->bulk_size : 0)) {
		spin_lock(&rail->peer->lock);
		request->verdict = -EMSGSIZE;
		spin_unlock(&rail->peer->lock);
		return wnet_rail_blame(rail, -EPROTO, "a reply larger than its room");
	}
	input->request = request;
	expect(input, WNET_INPUT_BODY, request->reply, body_size);
	return 0;
}

static bool is_expected(const struct wnet_rail *rail, u8 type)
{
	if (rail->state != WNET_RAIL_UP)
		return type == rail->expected || type == WNET_REFUSAL;
	return type == WNET_REPLY || type == WNET_NOTICE || type == WNET_PONG;
}

static int header_received(struct wnet_rail *rail)
{
	struct wnet_input *input = &rail->input;
	const struct wnet_frame *frame = &input->frame;
	const char *fault = wnet_frame_fault(frame);

	if (~crc32c(~0, WNET_FRAME_CHECKED(frame), WNET_FRAME_CHECKED_SIZE) !=
	    le32_to_cpu(frame->header_crc)) {
		if (rail->state != WNET_RAIL_UP)
			return -EPROTO;
		return wnet_rail_blame(rail, -EBADMSG, "wrong checksum of a header");
	}
	if (fault || !is_expected(rail, frame->type))
		return wnet_rail_blame(rail, -EPROTO, fault ?: "an unexpected frame");
	if (frame->type == WNET_REPLY)
		return begin_reply(rail);
	expect(input, WNET_INPUT_BODY, input->body, le32_to_cpu(frame->body_size));
	return 0;
}

static int body_received(struct wnet_rail *rail)
{
	struct wnet_input *input = &rail->input;
	u32 bulk_size = le32_to_cpu(input->frame.bulk_size);
	u32 crc =
		input->piece.iov_len ? ~crc32c(~0, input->piece.iov_base, input->piece.iov_len) : 0;

	if (crc != le32_to_cpu(input->frame.body_crc))
		return wnet_rail_blame(rail, -EBADMSG, "wrong checksum of a body");
	input->stage = WNET_INPUT_BULK;
	input->unchecked = (struct bvec_iter){};
	input->bulk_crc = ~0;
	if (bulk_size && !rail->driver->expose)
		wnet_bulk_iter(input->request, &input->to, bulk_size);
	return 0;
}

static void check_bulk(struct wnet_rail *rail, u32 size)
{
	struct wnet_input *input = &rail->input;

	if (rail->bulk_crc)
		input->bulk_crc =
			wnet_bulk_crc(input->request, input->bulk_crc, &input->unchecked, size);
}

static int end_reply(struct wnet_rail *rail)
{
	struct wnet_request *request = rail->input.request;
	const struct wnet_frame *frame = &rail->input.frame;
	u32 bulk_size = le32_to_cpu(frame->bulk_size);
	struct wnet_peer *peer = rail->peer;

	if (request->exposure) {
		int error = rail->driver->conceal(rail, request);

		if (error)
			return error;
		request->exposure = NULL;
		check_bulk(rail, bulk_size);
		rail->counters.rdma_write_bytes += bulk_size;
		if (request->flags & WNET_BULK_OUT)
			rail->counters.rdma_read_bytes += request->bulk_size;
	}
	if (rail->bulk_crc && ~rail->input.bulk_crc != le32_to_cpu(frame->bulk_crc)) {
		wnet_peer_suspect_pages(rail->peer);
		return wnet_rail_blame(rail, -EBADMSG, "wrong checksum of bulk");
	}

	spin_lock(&peer->lock);
	wnet_peer_release(request);
	wnet_credits_resize(&rail->credits, le32_to_cpu(frame->window));
	wnet_peer_dispatch(peer, rail);
	spin_unlock(&peer->lock);

	request->status = -(int)le32_to_cpu(frame->status);
	request->reply_size = le32_to_cpu(frame->body_size);
	request->bulk_received = bulk_size;
	wnet_bulk_unbounce(request);
	request->done(request);
	return 0;
}

static int end_notice(struct wnet_rail *rail)
{
	const struct wnet_frame *frame = &rail->input.frame;
	const struct wnet_peer_config *config = &rail->peer->config;

	if (config->ops->request &&
	    config->ops->request(config->context, le16_to_cpu(frame->opcode), rail->input.body,
				 le32_to_cpu(frame->body_size)) == -EBADMSG)
		return wnet_rail_blame(rail, -EBADMSG, "a malformed request");
	spin_lock(&rail->peer->lock);
	rail->ack_id = frame->id;
	rail->nr_unacked++;
	spin_unlock(&rail->peer->lock);
	return 0;
}

static int frame_received(struct wnet_rail *rail)
{
	const struct wnet_frame *frame = &rail->input.frame;
	int error = 0;

	rail->counters.bytes_received +=
		sizeof(*frame) + le32_to_cpu(frame->body_size) + le32_to_cpu(frame->bulk_size);
	if (frame->type == WNET_REPLY)
		error = end_reply(rail);
	else if (frame->type == WNET_NOTICE)
		error = end_notice(rail);
	else if (frame->type != WNET_PONG)
		error = wnet_handshake_continue(rail, frame, rail->input.body);
	wnet_input_reset(rail);
	return error;
}

int wnet_input_received(struct wnet_rail *rail, size_t size)
{
	struct wnet_input *input = &rail->input;
	int error = 0;

	WRITE_ONCE(rail->silence, 0);
	if (input->stage == WNET_INPUT_BULK)
		check_bulk(rail, size);
	while (!error && !iov_iter_count(&input->to)) {
		if (input->stage == WNET_INPUT_HEADER)
			error = header_received(rail);
		else if (input->stage == WNET_INPUT_BODY)
			error = body_received(rail);
		else
			error = frame_received(rail);
	}
	return error;
}

int wnet_input_feed(struct wnet_rail *rail, const void *data, size_t size)
{
	while (size) {
		size_t piece = copy_to_iter(data, size, &rail->input.to);
		int error = piece ? wnet_input_received(rail, piece) : -EFAULT;

		if (error)
			return error;
		data = (const u8 *)data + piece;
		size -= piece;
	}
	return 0;
}

int wnet_input_ended(struct wnet_rail *rail, int error)
{
	const struct wnet_input *input = &rail->input;

	/* Less than a header, and then the end: some other service's complaint. */
	if (rail->state == WNET_RAIL_GREETING && input->stage == WNET_INPUT_HEADER &&
	    iov_iter_count(&input->to) < sizeof(input->frame))
		return -EPROTO;
	return error;
}
