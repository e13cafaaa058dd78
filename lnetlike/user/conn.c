// SPDX-License-Identifier: GPL-2.0-or-later
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "conn.h"

#define BATCH_ROOM 64
#define LONG_CHECKSUM 16384 /* worth dropping the lock for */

/* The connections on which this thread has queued messages. Each holds a reference. */
static __thread struct {
	unsigned int depth, count;
	struct wnet_conn *conns[BATCH_ROOM];
} batch;

uint32_t wnet_crc(const void *data, size_t size)
{
	return size ? ~crc32_iscsi((unsigned char *)data, size, ~0U) : 0;
}

void wnet_frame_seal(struct wnet_frame *frame)
{
	frame->header_crc =
		cpu_to_le32(wnet_crc(WNET_FRAME_CHECKED(frame), WNET_FRAME_CHECKED_SIZE));
}

struct wnet_message *wnet_message_new(uint8_t type, const void *body, uint32_t size)
{
	struct wnet_message *message = malloc(sizeof(*message) + size);

	if (!message)
		return NULL;
	memset(message, 0, sizeof(*message));
	message->file = -1;
	message->head_size = sizeof(message->frame) + size;
	message->frame.type = type;
	message->frame.body_size = cpu_to_le32(size);
	message->frame.body_crc = cpu_to_le32(wnet_crc(body, size));
	if (size)
		memcpy(message->body, body, size);
	return message;
}

void wnet_message_free(struct wnet_node *node, struct wnet_message *message)
{
	if (message->request)
		message->request->sending = false;
	if (message->buffer)
		wnet_node_put_bulk(node, message->buffer);
	if (message->file >= 0)
		close(message->file);
	free(message);
}

static void expect(struct wnet_conn *conn, enum wnet_rx_stage stage, void *to, size_t size)
{
	conn->rx.stage = stage;
	conn->rx.to = to;
	conn->rx.left = size;
}

void wnet_conn_init(struct wnet_conn *conn, struct wnet_node *node,
		    const struct wnet_driver *driver)
{
	conn->node = node;
	conn->driver = driver;
	conn->pool = &node->pool;
	conn->refs = 1;
	TAILQ_INIT(&conn->queue);
	expect(conn, WNET_RX_HEADER, &conn->rx.frame, sizeof(conn->rx.frame));
	TAILQ_INSERT_TAIL(&node->conns, conn, link);
	node->nr_conns++;
}

void wnet_conn_put(struct wnet_conn *conn)
{
	if (--conn->refs)
		return;
	if (!--conn->node->nr_conns)
		pthread_cond_broadcast(&conn->node->changed);
	free(conn);
}

static void leave_unflushed(struct wnet_conn *conn)
{
	if (conn->is_unflushed)
		TAILQ_REMOVE(&conn->node->unflushed, conn, unflushed_link);
	conn->is_unflushed = false;
}

void wnet_conn_fail(struct wnet_conn *conn, int error, const char *why)
{
	struct wnet_node *node = conn->node;

	if (conn->error)
		return;
	conn->error = error;
	snprintf(conn->why, sizeof(conn->why), "%s", why ? why : "");
	leave_unflushed(conn);
	TAILQ_REMOVE(&node->conns, conn, link);
	TAILQ_INSERT_TAIL(&node->failed, conn, link);
	wnet_node_wake(node);
}

void wnet_conn_ended(struct wnet_conn *conn, int error)
{
	if (conn->expected && conn->rx.stage == WNET_RX_HEADER &&
	    conn->rx.left < sizeof(conn->rx.frame))
		wnet_conn_fail(conn, -EPROTO, "not Weft's protocol");
	else
		wnet_conn_fail(conn, error, NULL);
}

void wnet_conn_flush(struct wnet_conn *conn)
{
	conn->flush_again = true;
	if (conn->flushing)
		return;
	conn->flushing = true;
	while (conn->flush_again && !conn->error) {
		conn->flush_again = false;
		conn->driver->flush(conn);
	}
	conn->flushing = false;
	/* Only the closing of a connection and the end of a client's request wait for this. */
	if (conn->error || conn->rail)
		pthread_cond_broadcast(&conn->node->changed);
}

void wnet_conn_flush_soon(struct wnet_conn *conn)
{
	for (unsigned int i = 0; i < batch.count; i++)
		if (batch.conns[i] == conn)
			return;
	if (batch.count < BATCH_ROOM) {
		conn->refs++;
		batch.conns[batch.count++] = conn;
	} else if (!conn->is_unflushed && !conn->error) {
		conn->is_unflushed = true;
		TAILQ_INSERT_TAIL(&conn->node->unflushed, conn, unflushed_link);
		wnet_node_wake(conn->node);
	}
}

void wnet_batch_flush(void)
{
	while (batch.count) {
		struct wnet_conn *conn = batch.conns[--batch.count];
		struct wnet_node *node = conn->node;

		wnet_node_lock(node);
		wnet_conn_flush(conn);
		wnet_conn_put(conn);
		wnet_node_unlock(node);
	}
}

void wnet_batch_begin(void)
{
	batch.depth++;
}

void wnet_batch_end(void)
{
	if (!--batch.depth)
		wnet_batch_flush();
}

void wnet_conn_send(struct wnet_conn *conn, struct wnet_message *message)
{
	if (!message) {
		wnet_conn_fail(conn, -ENOMEM, "out of memory");
	} else if (conn->error) {
		wnet_message_free(conn->node, message);
	} else {
		wnet_frame_seal(&message->frame);
		message->bulk_size = wnet_frame_bulk_sent(&message->frame);
		TAILQ_INSERT_TAIL(&conn->queue, message, link);
		conn->since_sent = 0;
		wnet_conn_flush_soon(conn);
	}
}

void wnet_conn_keepalive(struct wnet_conn *conn, uint8_t type)
{
	if (conn->keepalive_queued)
		return;
	conn->keepalive_queued = true;
	wnet_conn_send(conn, wnet_message_new(type, NULL, 0));
}

struct wnet_message *wnet_conn_take(struct wnet_conn *conn)
{
	struct wnet_message *message = TAILQ_FIRST(&conn->queue);

	if (!message)
		return NULL;
	TAILQ_REMOVE(&conn->queue, message, link);
	if (message->frame.type == WNET_PING || message->frame.type == WNET_PONG)
		conn->keepalive_queued = false;
	/*
	 * Any later and the client could spend the credit first; any sooner and
	 * one that never reads could pile up replies.
	 */
	if (message->frame.type == WNET_REPLY) {
		uint32_t size = le32_to_cpu(message->answered.bulk_size);

		wnet_credits_give(&conn->credits, wnet_class_of(message->answered.flags, size),
				  size);
	}
	return message;
}

bool wnet_conn_leaves_check(const struct wnet_conn *conn, const struct wnet_frame *frame)
{
	const struct wnet_node_config *config = &conn->node->config;

	return conn->bulk_crc && frame->type == WNET_REQUEST && config->checks_bulk &&
	       config->checks_bulk(le32_to_cpu(frame->service), le16_to_cpu(frame->opcode));
}

bool wnet_conn_check_bulk(struct wnet_conn *conn, const struct wnet_frame *frame, const void *bulk)
{
	uint32_t size = wnet_frame_bulk_sent(frame), crc;

	if (!size || !conn->bulk_crc || wnet_conn_leaves_check(conn, frame))
		return true;
	if (size >= LONG_CHECKSUM)
		wnet_node_unlock(conn->node);
	crc = wnet_crc(bulk, size);
	if (size >= LONG_CHECKSUM)
		wnet_node_lock(conn->node);
	if (crc != le32_to_cpu(frame->bulk_crc))
		wnet_conn_fail(conn, -EBADMSG, "wrong checksum of bulk");
	return !conn->error;
}

static void header_received(struct wnet_conn *conn)
{
	const struct wnet_frame *frame = &conn->rx.frame;
	const char *fault = wnet_frame_fault(frame);

	if (wnet_crc(WNET_FRAME_CHECKED(frame), WNET_FRAME_CHECKED_SIZE) !=
	    le32_to_cpu(frame->header_crc)) {
		if (conn->expected)
			wnet_conn_fail(conn, -EPROTO, "not Weft's protocol");
		else
			wnet_conn_fail(conn, -EBADMSG, "wrong checksum of a header");
	} else if (fault) {
		wnet_conn_fail(conn, -EPROTO, fault);
	} else if (!conn->expected) {
		conn->role->begin(conn);
	} else if (frame->type == conn->expected || (conn->rail && frame->type == WNET_REFUSAL)) {
		memset(conn->greetings.latest, 0, sizeof(conn->greetings.latest));
		conn->rx.body = conn->greetings.latest;
	} else {
		wnet_conn_fail(conn, -EPROTO, "unexpected frame in the handshake");
	}
	expect(conn, WNET_RX_BODY, conn->rx.body, le32_to_cpu(frame->body_size));
}

static void body_received(struct wnet_conn *conn)
{
	const struct wnet_frame *frame = &conn->rx.frame;

	if (wnet_crc(conn->rx.body, le32_to_cpu(frame->body_size)) != le32_to_cpu(frame->body_crc))
		wnet_conn_fail(conn, -EBADMSG, "wrong checksum of a body");
	expect(conn, WNET_RX_BULK, conn->rx.bulk,
	       conn->driver->fetch ? 0 : wnet_frame_bulk_sent(frame));
}

static void frame_received(struct wnet_conn *conn)
{
	if (conn->expected)
		conn->role->greet(conn);
	else if (conn->driver->fetch || wnet_conn_check_bulk(conn, &conn->rx.frame, conn->rx.bulk))
		conn->role->end(conn);
	expect(conn, WNET_RX_HEADER, &conn->rx.frame, sizeof(conn->rx.frame));
}

void wnet_conn_received(struct wnet_conn *conn, size_t size)
{
	conn->silence = 0;
	conn->rx.to += size;
	conn->rx.left -= size;
	while (!conn->rx.left && !conn->error) {
		if (conn->rx.stage == WNET_RX_HEADER)
			header_received(conn);
		else if (conn->rx.stage == WNET_RX_BODY)
			body_received(conn);
		else
			frame_received(conn);
	}
}

void wnet_conn_feed(struct wnet_conn *conn, const char *data, size_t size)
{
	while (size && !conn->error) {
		size_t piece = MIN(size, conn->rx.left);

		memcpy(conn->rx.to, data, piece);
		data += piece;
		size -= piece;
		wnet_conn_received(conn, piece);
	}
}

void wnet_conns_tick(struct wnet_node *node)
{
	struct wnet_conn *conn, *next;

	for (conn = TAILQ_FIRST(&node->conns); conn; conn = next) {
		next = TAILQ_NEXT(conn, link);
		conn->age++;
		conn->silence++;
		conn->since_sent++;
		conn->role->tick(conn);
	}
}

static void close_conn(struct wnet_conn *conn)
{
	struct wnet_node *node = conn->node;
	struct wnet_message *message;

	while (conn->flushing)
		wnet_node_wait(node);
	conn->driver->close(conn);
	while ((message = wnet_conn_take(conn)))
		wnet_message_free(node, message);
	if (conn->why[0]) {
		char remote[WNET_ADDR_TEXT_SIZE];

		wnet_addr_format(&conn->remote, remote);
		wnet_node_log(node, "closed the connection with %s: %s", remote, conn->why);
	}
	conn->role->closed(conn);
	wnet_conn_put(conn);
}

void wnet_conns_attend(struct wnet_node *node)
{
	struct wnet_conn *conn;

	while ((conn = TAILQ_FIRST(&node->failed))) {
		TAILQ_REMOVE(&node->failed, conn, link);
		close_conn(conn);
	}
	while (batch.count < BATCH_ROOM && (conn = TAILQ_FIRST(&node->unflushed))) {
		leave_unflushed(conn);
		wnet_conn_flush_soon(conn);
	}
	if (!TAILQ_EMPTY(&node->unflushed))
		wnet_node_wake(node);
}
