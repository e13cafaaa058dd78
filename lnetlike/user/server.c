// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdlib.h>

#include "client.h"
#include "handshake.h"
#include "server.h"

#define MAX_STRANGERS 4096
#define HANDSHAKE_TICKS WNET_TICKS(10)
#define SILENCE_TICKS WNET_TICKS(60)
/* While a node holds more bulk than this, it asks each client to keep less in flight. */
#define BULK_BUDGET (1UL << 30)
#define TIGHT_WINDOW (4 << 20)

void wnet_arrival_free(struct wnet_arrival *arrival)
{
	if (arrival->buffer)
		wnet_node_put_bulk(arrival->conn->node, arrival->buffer);
	if (arrival->incoming.client)
		wnet_client_put(arrival->incoming.client);
	wnet_conn_put(arrival->conn);
	free(arrival);
}

void wnet_arrival_begin(struct wnet_conn *conn)
{
	const struct wnet_frame *frame = &conn->rx.frame;
	uint32_t body_size = le32_to_cpu(frame->body_size);
	uint32_t bulk_size = le32_to_cpu(frame->bulk_size);
	struct wnet_arrival *arrival = malloc(sizeof(*arrival) + body_size);

	if (!arrival) {
		wnet_conn_fail(conn, -ENOMEM, "out of memory");
		return;
	}
	*arrival = (struct wnet_arrival){
		.incoming.client = conn->client,
		.incoming.service = le32_to_cpu(frame->service),
		.incoming.opcode = le16_to_cpu(frame->opcode),
		.incoming.body = arrival->body,
		.incoming.body_size = body_size,
		.incoming.bulk_size = wnet_frame_bulk_sent(frame),
		.incoming.bulk_room = bulk_size - wnet_frame_bulk_sent(frame),
		.incoming.urgent = frame->flags & WNET_FRAME_URGENT,
		.incoming.check_bulk = wnet_conn_leaves_check(conn, frame),
		.incoming.bulk_crc = le32_to_cpu(frame->bulk_crc),
		.incoming.rights = conn->key.rights,
		.conn = conn,
		.frame = *frame,
	};
	conn->refs++;
	if (conn->client)
		wnet_client_get(conn->client);
	conn->rx.arrival = arrival;
	conn->rx.body = arrival->body;
	if (!bulk_size)
		return;
	arrival->buffer = wnet_pool_get(conn->pool, bulk_size);
	if (!arrival->buffer) {
		wnet_conn_fail(conn, -ENOMEM,
			       conn->pool->enrol ? wnet_strerror(-WNET_EMEMLOCK) : "out of memory");
		return;
	}
	conn->node->bulk_bytes += arrival->buffer->size;
	if (arrival->incoming.service != WNET_SERVICE_TEST || arrival->incoming.bulk_size)
		arrival->buffer->zeros = 0;
	arrival->incoming.bulk = arrival->buffer->data;
	conn->rx.bulk = arrival->buffer->data;
}

static void answer_test(struct wnet_arrival *arrival)
{
	uint32_t size = arrival->incoming.bulk_room;

	if (size && arrival->buffer->zeros < size) {
		memset(arrival->buffer->data, 0, size);
		arrival->buffer->zeros = size;
	}
	wnet_reply(&arrival->incoming, 0, NULL, 0, size);
}

void wnet_arrival_deliver(struct wnet_arrival *arrival)
{
	struct wnet_node *node = arrival->conn->node;

	wnet_node_unlock(node);
	if (arrival->incoming.service == WNET_SERVICE_TEST)
		answer_test(arrival);
	else if (node->config.request)
		node->config.request(node->config.context, &arrival->incoming);
	else
		wnet_reply(&arrival->incoming, -EOPNOTSUPP, NULL, 0, 0);
	wnet_node_lock(node);
}

void wnet_server_fetched(struct wnet_arrival *arrival)
{
	struct wnet_conn *conn = arrival->conn;

	if (!conn->error && wnet_conn_check_bulk(conn, &arrival->frame, arrival->incoming.bulk))
		wnet_arrival_deliver(arrival);
	else
		wnet_arrival_free(arrival);
}

static void server_greet(struct wnet_conn *conn)
{
	if (!wnet_handshake_answer(conn))
		return;
	wnet_client_attach(conn);
	if (conn->client)
		conn->node->nr_strangers--;
}

static void server_begin(struct wnet_conn *conn)
{
	const struct wnet_frame *frame = &conn->rx.frame;
	uint32_t bulk_size = le32_to_cpu(frame->bulk_size);
	enum wnet_class kind = wnet_class_of(frame->flags, bulk_size);

	if (frame->type == WNET_PING || frame->type == WNET_ACK)
		return;
	if (frame->type != WNET_REQUEST) {
		wnet_conn_fail(conn, -EPROTO, "a frame that no client sends");
	} else if (!wnet_credits_allow(&conn->credits, kind, bulk_size)) {
		wnet_conn_fail(conn, -EPROTO, "a request without a credit");
	} else {
		wnet_credits_take(&conn->credits, kind, bulk_size);
		if (kind != WNET_CLASS_BULK)
			wnet_client_move_home(conn);
		wnet_arrival_begin(conn);
	}
}

static void server_end(struct wnet_conn *conn)
{
	struct wnet_arrival *arrival = conn->rx.arrival;

	conn->rx.arrival = NULL;
	if (conn->rx.frame.type == WNET_PING)
		wnet_conn_keepalive(conn, WNET_PONG);
	else if (conn->rx.frame.type == WNET_ACK)
		wnet_client_acked(conn, le64_to_cpu(conn->rx.frame.id));
	else if (conn->driver->fetch && arrival->incoming.bulk_size)
		conn->driver->fetch(conn, arrival);
	else
		wnet_arrival_deliver(arrival);
}

static void server_tick(struct wnet_conn *conn)
{
	if (conn->expected) {
		if (conn->age > HANDSHAKE_TICKS)
			wnet_conn_fail(conn, -ETIMEDOUT, "no handshake in time");
	} else if (conn->silence > SILENCE_TICKS) {
		wnet_conn_fail(conn, -ETIMEDOUT, "it has fallen silent");
	} else if (conn->silence == 1 && conn->since_sent > 1) {
		/* The client's ping may be stuck behind the bulk that is arriving. */
		wnet_conn_keepalive(conn, WNET_PONG);
	}
}

static void server_closed(struct wnet_conn *conn)
{
	if (conn->rx.arrival)
		wnet_arrival_free(conn->rx.arrival);
	if (conn->client)
		wnet_client_detach(conn);
	else
		conn->node->nr_strangers--;
}

static const struct wnet_role server_role = {
	.greet = server_greet,
	.begin = server_begin,
	.end = server_end,
	.tick = server_tick,
	.closed = server_closed,
};

void wnet_server_accepted(struct wnet_conn *conn)
{
	struct wnet_node *node = conn->node;
	struct wnet_conn *oldest;

	conn->role = &server_role;
	conn->expected = WNET_HELLO;
	if (++node->nr_strangers <= MAX_STRANGERS)
		return;
	TAILQ_FOREACH(oldest, &node->conns, link) {
		if (oldest->role == &server_role && oldest->expected) {
			wnet_conn_fail(oldest, -EUSERS, "too many unfinished handshakes");
			break;
		}
	}
}

static struct wnet_arrival *arrival_of(const struct wnet_incoming *incoming)
{
	return wnet_container(incoming, struct wnet_arrival, incoming);
}

static struct wnet_message *new_reply(const struct wnet_arrival *arrival, int status,
				      const void *body, uint32_t body_size, uint32_t bulk_size)
{
	struct wnet_message *message;

	if (body_size > WNET_MAX_BODY || bulk_size > arrival->incoming.bulk_room) {
		status = -EMSGSIZE;
		body_size = 0;
		bulk_size = 0;
	}
	if (status > 0 || status < -WNET_MAX_STATUS)
		status = -EIO;
	message = wnet_message_new(WNET_REPLY, body, body_size);
	if (message) {
		message->answered = arrival->frame;
		message->frame.id = arrival->frame.id;
		message->frame.status = cpu_to_le32(-status);
		message->frame.bulk_size = cpu_to_le32(bulk_size);
	}
	return message;
}

static void queue_reply(struct wnet_conn *conn, struct wnet_message *message)
{
	if (message)
		message->frame.window = cpu_to_le32(
			conn->node->bulk_bytes > BULK_BUDGET ? TIGHT_WINDOW : conn->credits.window);
	wnet_conn_send(conn, message);
}

static void reply(struct wnet_incoming *incoming, int status, const void *body, uint32_t body_size,
		  uint32_t bulk_size, const uint32_t *crc)
{
	struct wnet_arrival *arrival = arrival_of(incoming);
	struct wnet_conn *conn = arrival->conn;
	struct wnet_node *node = conn->node;
	struct wnet_message *message = NULL;

	if (node->config.answered)
		node->config.answered(incoming, status, bulk_size);
	if (incoming->client)
		message = new_reply(arrival, status, body, body_size, bulk_size);
	if (message && message->frame.bulk_size) {
		message->buffer = arrival->buffer;
		message->bulk = arrival->buffer->data;
		arrival->buffer = NULL;
		if (conn->bulk_crc)
			message->frame.bulk_crc =
				cpu_to_le32(crc ? *crc : wnet_crc(message->bulk, bulk_size));
	}
	wnet_batch_begin();
	wnet_node_lock(node);
	/* A notice was acknowledged when it came. */
	if (incoming->client)
		queue_reply(conn, message);
	wnet_arrival_free(arrival);
	wnet_node_unlock(node);
	wnet_batch_end();
}

void wnet_reply(struct wnet_incoming *incoming, int status, const void *body, uint32_t body_size,
		uint32_t bulk_size)
{
	reply(incoming, status, body, body_size, bulk_size, NULL);
}

void wnet_reply_summed(struct wnet_incoming *incoming, uint32_t bulk_size, uint32_t crc)
{
	reply(incoming, 0, NULL, 0, bulk_size, &crc);
}

bool wnet_can_reply_file(const struct wnet_incoming *incoming)
{
	const struct wnet_conn *conn = arrival_of(incoming)->conn;

	return incoming->client && !conn->bulk_crc && !conn->driver->fetch;
}

void wnet_reply_file(struct wnet_incoming *incoming, int status, int fd, uint64_t offset,
		     uint32_t size)
{
	struct wnet_arrival *arrival = arrival_of(incoming);
	struct wnet_conn *conn = arrival->conn;
	struct wnet_node *node = conn->node;
	struct wnet_message *message;

	if (!size || !wnet_can_reply_file(incoming)) {
		wnet_reply(incoming, size ? -EOPNOTSUPP : status, NULL, 0, 0);
		return;
	}
	if (node->config.answered)
		node->config.answered(incoming, status, size);
	message = new_reply(arrival, status, NULL, 0, size);
	if (message) {
		message->file = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		message->file_offset = offset;
		if (message->file < 0) {
			free(message);
			message = NULL;
		}
	}
	wnet_batch_begin();
	wnet_node_lock(node);
	queue_reply(conn, message);
	wnet_arrival_free(arrival);
	wnet_node_unlock(node);
	wnet_batch_end();
}

void wnet_reject(struct wnet_incoming *incoming, const char *why)
{
	struct wnet_arrival *arrival = arrival_of(incoming);
	struct wnet_node *node = arrival->conn->node;

	wnet_node_lock(node);
	wnet_conn_fail(arrival->conn, -EBADMSG, why);
	wnet_arrival_free(arrival);
	wnet_node_unlock(node);
}
