// SPDX-License-Identifier: GPL-2.0-or-later
/* The traffic of an RDMA connection: segments by SEND, and bulk by the server's READ and WRITE. */
#include <sys/param.h>

#include "rdma.h"

#define MAX_READ_BYTES (4 << 20) /* bounds how long a reply can wait behind READs */
#define BUSY_SEGMENTS 16 /* in a tick earn a connection the wide window */

static void put_work(struct wnet_rdma_conn *rdma, struct wnet_rdma_work *work)
{
	if (work->segment)
		wnet_pool_put(work->segment);
	if (work->bulk)
		wnet_node_put_bulk(rdma->conn.node, work->bulk);
	if (work->arrival)
		wnet_arrival_free(work->arrival);
	*work = (struct wnet_rdma_work){ .next_free = rdma->free_works };
	rdma->free_works = work;
	rdma->nr_free_works++;
}

static struct wnet_rdma_work *get_work(struct wnet_rdma_conn *rdma)
{
	struct wnet_rdma_work *work = rdma->free_works;

	rdma->free_works = work->next_free;
	rdma->nr_free_works--;
	return work;
}

void wnet_rdma_io_init(struct wnet_rdma_conn *rdma)
{
	wnet_flow_init(&rdma->flow);
	STAILQ_INIT(&rdma->unfetched);
	for (int i = 0; i < WNET_RDMA_WORKS; i++)
		put_work(rdma, &rdma->works[i]);
}

void wnet_rdma_io_free(struct wnet_rdma_conn *rdma)
{
	struct wnet_arrival *arrival;

	for (int i = 0; i < WNET_RDMA_WORKS; i++)
		put_work(rdma, &rdma->works[i]);
	while ((arrival = STAILQ_FIRST(&rdma->unfetched))) {
		STAILQ_REMOVE_HEAD(&rdma->unfetched, link);
		wnet_arrival_free(arrival);
	}
	if (rdma->sending)
		wnet_message_free(rdma->conn.node, rdma->sending);
}

/*
 * Most completions only free a buffer, which can wait for the next segment or tick. The
 * thread is woken for them only if a READ is under way, or the queue is filling up.
 */
static bool arm_if_needed(struct wnet_rdma_conn *rdma)
{
	if (!rdma->nr_reads && rdma->nr_free_works > WNET_RDMA_WORKS / 2)
		return false;
	if (!rdma->is_armed && ibv_req_notify_cq(rdma->sends, 0))
		wnet_conn_fail(&rdma->conn, -EIO, NULL);
	rdma->is_armed = true;
	return true;
}

/* The work of a request that could not be posted is freed with the connection. */
static void post(struct wnet_rdma_conn *rdma, struct ibv_send_wr *first)
{
	struct ibv_send_wr *bad;

	arm_if_needed(rdma);
	if (ibv_post_send(rdma->id->qp, first, &bad))
		wnet_conn_fail(&rdma->conn, -ECONNRESET, NULL);
}

static struct ibv_sge piece_of(const struct wnet_buffer *buffer, uint32_t size)
{
	const struct ibv_mr *mr = buffer->registration;

	return (struct ibv_sge){ (uintptr_t)buffer->data, size, mr->lkey };
}

static struct ibv_send_wr transfer(enum ibv_wr_opcode opcode, const struct wnet_frame *request,
				   struct ibv_sge *piece)
{
	return (struct ibv_send_wr){
		.opcode = opcode,
		.sg_list = piece,
		.num_sge = 1,
		.wr.rdma = { le64_to_cpu(request->bulk_address), le32_to_cpu(request->bulk_key) },
	};
}

static void start_reads(struct wnet_rdma_conn *rdma)
{
	struct wnet_arrival *arrival;

	while (!rdma->conn.error && rdma->nr_free_works && rdma->nr_reads < WNET_RDMA_MAX_READS &&
	       rdma->read_bytes < MAX_READ_BYTES && (arrival = STAILQ_FIRST(&rdma->unfetched))) {
		struct ibv_sge piece = piece_of(arrival->buffer, arrival->incoming.bulk_size);
		struct ibv_send_wr read = transfer(IBV_WR_RDMA_READ, &arrival->frame, &piece);
		struct wnet_rdma_work *work = get_work(rdma);

		STAILQ_REMOVE_HEAD(&rdma->unfetched, link);
		rdma->nr_reads++;
		rdma->read_bytes += piece.length;
		work->arrival = arrival;
		read.wr_id = (uintptr_t)work;
		read.send_flags = IBV_SEND_SIGNALED;
		post(rdma, &read);
	}
}

void wnet_rdma_fetch(struct wnet_conn *conn, struct wnet_arrival *arrival)
{
	STAILQ_INSERT_TAIL(&wnet_rdma_of(conn)->unfetched, arrival, link);
}

/* A reply with bulk begins a segment, so that nothing which came before waits for its WRITE. */
static bool continue_segment(struct wnet_rdma_conn *rdma)
{
	const struct wnet_message *next = TAILQ_FIRST(&rdma->conn.queue);

	if (!rdma->sending && next && !next->buffer)
		rdma->sending = wnet_conn_take(&rdma->conn);
	return rdma->sending;
}

/* Returns the bytes of stream. A reply that invalidates its client's key ends the segment. */
static size_t fill_segment(struct wnet_rdma_conn *rdma, struct wnet_segment *segment,
			   struct ibv_send_wr *send)
{
	size_t size = 0;

	while (size < sizeof(segment->stream) && send->opcode == IBV_WR_SEND &&
	       continue_segment(rdma)) {
		struct wnet_message *message = rdma->sending;
		size_t left = message->head_size - message->sent;
		size_t piece = MIN(left, sizeof(segment->stream) - size);

		memcpy(segment->stream + size, (char *)&message->frame + message->sent, piece);
		size += piece;
		message->sent += piece;
		if (piece < left)
			break;
		if ((message->answered.flags & WNET_FRAME_INVALIDATE) &&
		    (rdma->group->limits.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS)) {
			send->opcode = IBV_WR_SEND_WITH_INV;
			send->invalidate_rkey = le32_to_cpu(message->answered.bulk_key);
			/* The siw provider looks for the key here. */
			send->wr.rdma.rkey = send->invalidate_rkey;
		}
		wnet_message_free(rdma->conn.node, message);
		rdma->sending = NULL;
	}
	return size;
}

/* The queue's order puts a reply's bulk in place before the reply arrives. */
static void send_segment(struct wnet_rdma_conn *rdma, struct wnet_buffer *buffer)
{
	struct wnet_rdma_work *work = get_work(rdma);
	struct wnet_segment *segment = buffer->data;
	struct ibv_sge head, bulk;
	struct ibv_send_wr write;
	struct ibv_send_wr send = {
		.wr_id = (uintptr_t)work,
		.opcode = IBV_WR_SEND,
		.sg_list = &head,
		.num_sge = 1,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (!rdma->sending)
		rdma->sending = wnet_conn_take(&rdma->conn);
	if (rdma->sending && rdma->sending->buffer) {
		work->bulk = rdma->sending->buffer;
		rdma->sending->buffer = NULL;
		bulk = piece_of(work->bulk, rdma->sending->bulk_size);
		write = transfer(IBV_WR_RDMA_WRITE, &rdma->sending->answered, &bulk);
		write.next = &send;
	}
	work->segment = buffer;
	buffer->zeros = 0;
	memset(segment, 0, WNET_SEGMENT_HEAD);
	segment->credits = cpu_to_le16(wnet_flow_send(&rdma->flow));
	head = piece_of(buffer, WNET_SEGMENT_HEAD + fill_segment(rdma, segment, &send));
	post(rdma, work->bulk ? &write : &send);
}

void wnet_rdma_flush(struct wnet_conn *conn)
{
	struct wnet_rdma_conn *rdma = wnet_rdma_of(conn);

	while (!conn->error && rdma->nr_free_works && wnet_flow_may_send(&rdma->flow) &&
	       (rdma->sending || !TAILQ_EMPTY(&conn->queue) || wnet_flow_owes(&rdma->flow))) {
		struct wnet_buffer *buffer = wnet_pool_get(conn->pool, WNET_SEGMENT_SIZE);

		if (buffer) {
			send_segment(rdma, buffer);
		} else {
			int error = wnet_rdma_error();

			wnet_conn_fail(conn, error, wnet_strerror(error));
		}
	}
	start_reads(rdma);
}

static bool succeeded(struct wnet_rdma_conn *rdma, const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_SUCCESS)
		return true;
	wnet_conn_fail(&rdma->conn, wc->status == IBV_WC_RETRY_EXC_ERR ? -ETIMEDOUT : -ECONNRESET,
		       wc->status == IBV_WC_WR_FLUSH_ERR ? NULL : ibv_wc_status_str(wc->status));
	return false;
}

static void sent(struct wnet_rdma_conn *rdma, struct wnet_rdma_work *work)
{
	struct wnet_arrival *arrival = work->arrival;

	work->arrival = NULL;
	put_work(rdma, work);
	if (!arrival)
		return;
	rdma->nr_reads--;
	rdma->read_bytes -= arrival->incoming.bulk_size;
	rdma->conn.silence = 0;
	wnet_server_fetched(arrival);
}

/* Takes the completions of the send queue. Drops the lock. */
static void reap(struct wnet_rdma_conn *rdma)
{
	struct ibv_wc completions[WNET_RDMA_SEND_DEPTH];
	int count = 0;

	if (rdma->nr_free_works < WNET_RDMA_WORKS)
		count = ibv_poll_cq(rdma->sends, WNET_RDMA_SEND_DEPTH, completions);
	if (count < 0)
		wnet_conn_fail(&rdma->conn, -EIO, "its completion queue has failed");
	for (int i = 0; i < count; i++) {
		succeeded(rdma, &completions[i]);
		/* A WRITE has no work of its own, and completes only if it fails. */
		if (completions[i].wr_id)
			sent(rdma, (struct wnet_rdma_work *)(uintptr_t)completions[i].wr_id);
	}
	if (count > 0 && !rdma->conn.error)
		wnet_conn_flush_soon(&rdma->conn);
}

void wnet_rdma_sends_ready(struct wnet_rdma_conn *rdma)
{
	rdma->is_armed = false;
	reap(rdma);
	/* What completed before the queue was armed makes no event. */
	if (arm_if_needed(rdma))
		reap(rdma);
}

void wnet_rdma_io_tick(struct wnet_rdma_conn *rdma)
{
	reap(rdma);
	if (rdma->last_receive_seen)
		wnet_conn_fail(&rdma->conn, -ECONNRESET, NULL);
	if (rdma->recent_segments < BUSY_SEGMENTS / 4) {
		rdma->flow.window = WNET_MIN_SEGMENTS;
		wnet_rdma_unreserve(rdma, MAX(rdma->flow.granted, rdma->flow.window));
	}
	rdma->recent_segments = 0;
}

void wnet_rdma_received(struct wnet_rdma_conn *rdma, const struct ibv_wc *wc)
{
	struct wnet_rdma_slot *slot = (struct wnet_rdma_slot *)(uintptr_t)wc->wr_id;
	uint16_t grant = le16_to_cpu(slot->segment->credits);
	struct wnet_conn *conn = &rdma->conn;

	if (succeeded(rdma, wc) && (wc->opcode != IBV_WC_RECV || wc->byte_len < WNET_SEGMENT_HEAD))
		wnet_conn_fail(conn, -EPROTO, "a segment without a header");
	/* First, so that the new request finds the buffer of the last one free. */
	reap(rdma);
	if (!conn->error)
		wnet_conn_feed(conn, (char *)slot->segment->stream,
			       wc->byte_len - WNET_SEGMENT_HEAD);
	wnet_rdma_repost(rdma->group, slot);
	if (!wnet_flow_receive(&rdma->flow, grant))
		wnet_conn_fail(conn, -EPROTO, "a segment without a credit");
	if (conn->error)
		return;
	if (++rdma->recent_segments == BUSY_SEGMENTS && !conn->expected &&
	    wnet_rdma_reserve_wide(rdma))
		rdma->flow.window = WNET_RDMA_WIDE_WINDOW;
	wnet_conn_flush_soon(conn);
}

int wnet_rdma_expose(struct wnet_conn *conn, struct wnet_request *request, struct wnet_frame *frame)
{
	unsigned int access = request->flags & WNET_BULK_OUT ?
				      IBV_ACCESS_REMOTE_READ :
				      IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
	struct ibv_mr *mr = ibv_reg_mr(wnet_rdma_of(conn)->group->pd, request->bulk,
				       request->bulk_size, access);

	if (!mr)
		return wnet_rdma_error();
	request->exposure = mr;
	frame->bulk_key = cpu_to_le32(mr->rkey);
	frame->bulk_address = cpu_to_le64((uintptr_t)request->bulk);
	return 0;
}

void wnet_rdma_conceal(struct wnet_request *request)
{
	ibv_dereg_mr(request->exposure);
}
