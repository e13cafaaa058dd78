// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>

#include "handshake.h"
#include "peer.h"
#include "server.h"

#define MIN_BACKOFF_MS 20
#define MAX_BACKOFF_MS 1000
#define CONNECT_TICKS WNET_TICKS(10)
#define BUSY_PING_TICKS WNET_TICKS(1)
#define IDLE_PING_TICKS WNET_TICKS(5)
#define RAIL_TIMEOUT_TICKS WNET_TICKS(2) /* after a ping, when another rail is up */
#define LINK_TIMEOUT_TICKS WNET_TICKS(15)

struct wnet_rail {
	struct wnet_peer *peer;
	struct wnet_conn *conn;
	unsigned int addr; /* an index */
	bool up;
	unsigned int pinged; /* the connection's silence when it was pinged, or zero */
	unsigned int refusals; /* of a key */
	unsigned int backoff_ms;
	uint64_t retry_ms;
	struct wnet_request_list sent;
};

struct wnet_peer {
	struct wnet_node *node;

	LIST_ENTRY(wnet_peer) link;
	bool is_pending; /* it is on that list of the node */
	struct wnet_peer_config config;
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	uint8_t identity[16];
	uint64_t link_id; /* the server's, while a rail is up */
	uint64_t last_id;
	bool wanted; /* it has had a request */
	bool closing, closed;
	unsigned int failed_addrs; /* a bit for each that has failed since one last served */
	int error; /* the most telling of those failures */
	unsigned int nr_rails, nr_up;
	struct wnet_rail *home; /* carries all but bulk, so that it stays in order */
	struct wnet_rail rails[WNET_MAX_ADDRS];
	struct wnet_request_list waiting[WNET_NR_CLASSES];
};

static uint32_t bulk_size_of(const struct wnet_request *request)
{
	return request->flags & WNET_FRAME_BULK ? request->bulk_size : 0;
}

static enum wnet_class class_of(const struct wnet_request *request)
{
	return wnet_class_of(request->flags, request->bulk_size);
}

static bool is_shut(const struct wnet_peer *peer)
{
	return peer->closing || peer->node->stopping;
}

static void attend_soon(struct wnet_peer *peer)
{
	if (!peer->is_pending)
		LIST_INSERT_HEAD(&peer->node->pending_peers, peer, link);
	peer->is_pending = true;
	wnet_node_wake(peer->node);
}

static void end_soon(struct wnet_node *node, struct wnet_request *request, int status)
{
	request->status = status;
	request->queued = false;
	TAILQ_INSERT_TAIL(&node->ended, request, link);
	wnet_node_wake(node);
}

static void end_waiting(struct wnet_peer *peer, int status)
{
	struct wnet_request *request;

	for (int i = 0; i < WNET_NR_CLASSES; i++) {
		while ((request = TAILQ_FIRST(&peer->waiting[i]))) {
			TAILQ_REMOVE(&peer->waiting[i], request, link);
			end_soon(peer->node, request, status);
		}
	}
}

static bool has_room(const struct wnet_rail *rail, const struct wnet_request *request)
{
	return rail && rail->up && !rail->conn->error &&
	       wnet_credits_allow(&rail->conn->credits, class_of(request), request->bulk_size);
}

static struct wnet_rail *pick_rail(struct wnet_peer *peer, const struct wnet_request *request)
{
	struct wnet_rail *best = has_room(peer->home, request) ? peer->home : NULL;

	if (class_of(request) != WNET_CLASS_BULK)
		return best;
	for (struct wnet_rail *rail = peer->rails; rail < peer->rails + peer->nr_rails; rail++)
		if (has_room(rail, request) &&
		    (!best || rail->conn->credits.bulk_bytes < best->conn->credits.bulk_bytes))
			best = rail;
	return best;
}

static int send_request(struct wnet_rail *rail, struct wnet_request *request)
{
	struct wnet_message *message =
		wnet_message_new(WNET_REQUEST, request->body, request->body_size);
	struct wnet_conn *conn = rail->conn;

	if (!message)
		return -ENOMEM;
	request->id = ++rail->peer->last_id;
	message->frame.flags = request->flags;
	message->frame.opcode = cpu_to_le16(request->opcode);
	message->frame.id = cpu_to_le64(request->id);
	message->frame.service = cpu_to_le32(request->service);
	message->frame.bulk_size = cpu_to_le32(bulk_size_of(request));
	message->frame.bulk_crc = cpu_to_le32(request->bulk_crc);
	if (bulk_size_of(request) && conn->driver->expose) {
		int error = conn->driver->expose(conn, request, &message->frame);

		if (error) {
			free(message);
			return error;
		}
	} else if (request->flags & WNET_BULK_OUT) {
		message->bulk = request->bulk;
		message->request = request;
		request->sending = true;
	}
	request->queued = false;
	request->conn = conn;
	TAILQ_INSERT_TAIL(&rail->sent, request, link);
	wnet_credits_take(&conn->credits, class_of(request), request->bulk_size);
	wnet_conn_send(conn, message);
	return 0;
}

static void dispatch(struct wnet_peer *peer)
{
	struct wnet_request *request;
	struct wnet_rail *rail;

	for (int i = 0; i < WNET_NR_CLASSES; i++) {
		while ((request = TAILQ_FIRST(&peer->waiting[i])) &&
		       (rail = pick_rail(peer, request))) {
			int error;

			TAILQ_REMOVE(&peer->waiting[i], request, link);
			error = send_request(rail, request);
			if (error)
				end_soon(peer->node, request, error);
		}
	}
}

static void conceal(struct wnet_request *request)
{
	if (request->exposure)
		request->conn->driver->conceal(request);
	request->exposure = NULL;
}

static void peer_greet(struct wnet_conn *conn)
{
	struct wnet_rail *rail = conn->rail;
	struct wnet_peer *peer = rail->peer;
	uint64_t link;

	if (!wnet_handshake_continue(conn, &link))
		return;
	if (peer->nr_up && link != peer->link_id) {
		/* Another server, or ours has restarted: a ping will tell. */
		wnet_conn_keepalive(peer->home->conn, WNET_PING);
		wnet_conn_fail(conn, -ENOTUNIQ, NULL);
		return;
	}
	rail->up = true;
	rail->pinged = 0;
	if (!peer->nr_up++) {
		peer->link_id = link;
		peer->home = rail;
		/* An alternative may let a peer in, only to hang up. */
		if (!peer->config.alternatives)
			peer->failed_addrs = 0;
		if (peer->config.connected) {
			wnet_node_unlock(peer->node);
			peer->config.connected(peer->config.context);
			wnet_node_lock(peer->node);
		}
	}
	dispatch(peer);
}

static void begin_reply(struct wnet_conn *conn)
{
	const struct wnet_frame *frame = &conn->rx.frame;
	struct wnet_request *request;

	TAILQ_FOREACH(request, &conn->rail->sent, link)
		if (request->id == le64_to_cpu(frame->id))
			break;
	while (request && request->sending && conn->flushing)
		wnet_node_wait(conn->node);
	if (!request || request->sending) {
		wnet_conn_fail(conn, -EPROTO, "a reply to no request");
	} else if (le32_to_cpu(frame->body_size) > request->reply_room ||
		   le32_to_cpu(frame->bulk_size) >
			   (request->flags & WNET_BULK_IN ? request->bulk_size : 0)) {
		request->verdict = -EMSGSIZE;
		wnet_conn_fail(conn, -EPROTO, "a reply larger than its room");
	} else {
		conn->rx.request = request;
		conn->rx.body = request->reply;
		conn->rx.bulk = request->bulk;
	}
}

static void peer_begin(struct wnet_conn *conn)
{
	if (conn->rx.frame.type == WNET_REPLY)
		begin_reply(conn);
	else if (conn->rx.frame.type == WNET_NOTICE)
		wnet_arrival_begin(conn);
	else if (conn->rx.frame.type != WNET_PONG)
		wnet_conn_fail(conn, -EPROTO, "a frame that no server sends");
}

static void end_reply(struct wnet_conn *conn)
{
	struct wnet_request *request = conn->rx.request;
	const struct wnet_frame *frame = &conn->rx.frame;

	conceal(request);
	if (conn->driver->expose && !wnet_conn_check_bulk(conn, frame, request->bulk))
		return;
	TAILQ_REMOVE(&conn->rail->sent, request, link);
	wnet_credits_give(&conn->credits, class_of(request), request->bulk_size);
	wnet_credits_resize(&conn->credits, le32_to_cpu(frame->window));
	conn->rail->peer->failed_addrs = 0;
	request->conn = NULL;
	request->status = -(int)le32_to_cpu(frame->status);
	request->reply_size = le32_to_cpu(frame->body_size);
	request->bulk_received = le32_to_cpu(frame->bulk_size);
	dispatch(conn->rail->peer);
	wnet_node_unlock(conn->node);
	request->done(request);
	wnet_node_lock(conn->node);
}

static void end_notice(struct wnet_conn *conn)
{
	struct wnet_message *ack = wnet_message_new(WNET_ACK, NULL, 0);
	struct wnet_arrival *arrival = conn->rx.arrival;

	conn->rx.arrival = NULL;
	arrival->incoming.peer_context = conn->rail->peer->config.context;
	if (ack)
		ack->frame.id = conn->rx.frame.id;
	wnet_conn_send(conn, ack);
	wnet_arrival_deliver(arrival);
}

static void peer_end(struct wnet_conn *conn)
{
	if (conn->rx.frame.type == WNET_REPLY)
		end_reply(conn);
	else if (conn->rx.frame.type == WNET_NOTICE)
		end_notice(conn);
}

/* Whether another server may do better. The last that is left gets the usual patience. */
static bool has_alternative(const struct wnet_peer *peer)
{
	return peer->config.alternatives &&
	       __builtin_popcount(peer->failed_addrs) + 1U < peer->config.nr_addrs;
}

static void peer_tick(struct wnet_conn *conn)
{
	struct wnet_rail *rail = conn->rail;
	bool may_leave = has_alternative(rail->peer);
	unsigned int patience =
		rail->peer->nr_up > 1 || may_leave ? RAIL_TIMEOUT_TICKS : LINK_TIMEOUT_TICKS;
	unsigned int quiet = TAILQ_EMPTY(&rail->sent) ? IDLE_PING_TICKS : BUSY_PING_TICKS;

	if (!rail->up) {
		if (conn->age > (may_leave ? RAIL_TIMEOUT_TICKS : CONNECT_TICKS))
			wnet_conn_fail(conn, -ETIMEDOUT, NULL);
		return;
	}
	if (conn->silence <= rail->pinged)
		rail->pinged = 0;
	if (rail->pinged && conn->silence - rail->pinged >= patience) {
		wnet_conn_fail(conn, -ETIMEDOUT, NULL);
	} else if (!rail->pinged && conn->silence >= quiet) {
		rail->pinged = conn->silence;
		wnet_conn_keepalive(conn, WNET_PING);
	} else if (conn->since_sent >= IDLE_PING_TICKS) {
		wnet_conn_keepalive(conn, WNET_PING);
	}
}

/* Puts what a dead rail had in flight back at the head of the queues, in its order. */
static void take_back(struct wnet_rail *rail)
{
	struct wnet_peer *peer = rail->peer;
	struct wnet_request *request;

	while ((request = TAILQ_LAST(&rail->sent, wnet_request_list))) {
		TAILQ_REMOVE(&rail->sent, request, link);
		conceal(request);
		request->conn = NULL;
		request->queued = true;
		if (request->verdict)
			end_soon(peer->node, request, request->verdict);
		else
			TAILQ_INSERT_HEAD(&peer->waiting[class_of(request)], request, link);
	}
}

static void report_failure(struct wnet_peer *peer, unsigned int addr, int error)
{
	bool is_refusal = peer->error == -EKEYREJECTED || peer->error == -ENOENT ||
			  peer->error == -EPROTONOSUPPORT || peer->error == -WNET_EHUNGUP;
	bool all_failed;

	if (!peer->failed_addrs || !is_refusal)
		peer->error = error;
	peer->failed_addrs |= 1U << addr;
	all_failed = peer->failed_addrs == (1U << peer->config.nr_addrs) - 1;
	if (all_failed && peer->config.fail_fast) {
		end_waiting(peer, peer->error);
		peer->wanted = false;
		peer->failed_addrs = 0;
	}
	if (peer->config.failed && (all_failed || peer->config.alternatives)) {
		wnet_node_unlock(peer->node);
		peer->config.failed(peer->config.context, error);
		wnet_node_lock(peer->node);
	}
}

static void rail_failed(struct wnet_rail *rail, int error)
{
	struct wnet_peer *peer = rail->peer;
	unsigned int addr = rail->addr;
	uint16_t chance;

	/* Thousands that lost one server together must not come back together. */
	wnet_random(&chance, sizeof(chance));
	rail->retry_ms = wnet_now_ms() + rail->backoff_ms - chance % (rail->backoff_ms / 2 + 1);
	attend_soon(peer);
	if (error == -ECANCELED || is_shut(peer))
		return;
	rail->refusals += error == -EKEYREJECTED;
	if (peer->config.alternatives)
		rail->addr = (addr + 1) % peer->config.nr_addrs;
	rail->backoff_ms = MIN(MAX(2 * rail->backoff_ms, MIN_BACKOFF_MS), MAX_BACKOFF_MS);
	if (!peer->nr_up)
		report_failure(peer, addr, error);
}

static void peer_closed(struct wnet_conn *conn)
{
	struct wnet_rail *rail = conn->rail;
	struct wnet_peer *peer = rail->peer;
	bool hung_up = rail->up && peer->config.alternatives &&
		       (conn->error == -ECONNRESET || conn->error == -EPIPE);

	if (conn->rx.arrival)
		wnet_arrival_free(conn->rx.arrival);
	rail->conn = NULL;
	if (rail->up) {
		rail->up = false;
		peer->nr_up--;
		/* A connection that dies young may be dying of a request that is sent again. */
		if (conn->age > BUSY_PING_TICKS)
			rail->backoff_ms = 0;
		if (peer->home == rail)
			peer->home = NULL;
		for (unsigned int i = 0; i < peer->nr_rails && !peer->home; i++)
			if (peer->rails[i].up)
				peer->home = &peer->rails[i];
		take_back(rail);
		dispatch(peer);
	}
	rail_failed(rail, hung_up ? -WNET_EHUNGUP : conn->error);
}

static const struct wnet_role peer_role = {
	.greet = peer_greet,
	.begin = peer_begin,
	.end = peer_end,
	.tick = peer_tick,
	.closed = peer_closed,
};

void wnet_conn_established(struct wnet_conn *conn)
{
	struct wnet_peer *peer = conn->rail->peer;
	struct wnet_hello hello = { .rail = cpu_to_le32(conn->rail - peer->rails) };

	if (peer->config.no_bulk_checksum)
		hello.options = cpu_to_le32(WNET_OPTION_NO_BULK_CRC);
	memcpy(hello.client, peer->identity, sizeof(hello.client));
	wnet_handshake_open(conn, &hello, conn->rail->refusals);
}

static void connect_rail(struct wnet_rail *rail)
{
	const struct wnet_addr *addr = &rail->peer->addrs[rail->addr];
	const struct wnet_driver *driver = wnet_driver_of(addr);
	int error = driver ? driver->connect(rail->peer->node, addr, &rail->conn) : -ENODEV;

	if (error) {
		rail_failed(rail, error);
		return;
	}
	rail->conn->role = &peer_role;
	rail->conn->rail = rail;
	rail->conn->remote = *addr;
	rail->conn->expected = WNET_CHALLENGE;
}

/* Returns when it next has something to do. */
static uint64_t attend(struct wnet_peer *peer)
{
	uint64_t next = UINT64_MAX;

	for (struct wnet_rail *rail = peer->rails; rail < peer->rails + peer->nr_rails; rail++) {
		if (rail->conn || !peer->wanted || is_shut(peer))
			continue;
		if (rail->retry_ms <= wnet_now_ms())
			connect_rail(rail);
		else
			next = MIN(next, rail->retry_ms);
	}
	if (is_shut(peer))
		end_waiting(peer, -ESHUTDOWN);
	return next;
}

static bool is_idle(const struct wnet_peer *peer)
{
	for (unsigned int i = 0; i < peer->nr_rails; i++)
		if (peer->rails[i].conn)
			return false;
	for (int i = 0; i < WNET_NR_CLASSES; i++)
		if (!TAILQ_EMPTY(&peer->waiting[i]))
			return false;
	return true;
}

static bool lacks_a_rail(const struct wnet_peer *peer)
{
	for (unsigned int i = 0; i < peer->nr_rails; i++)
		if (!peer->rails[i].conn)
			return peer->wanted;
	return false;
}

void wnet_peers_attend(struct wnet_node *node)
{
	struct wnet_request *request;
	uint64_t next = UINT64_MAX;
	struct wnet_peer *peer, *later;

	/* Only this thread takes peers off the list, so it survives the callbacks. */
	LIST_FOREACH(peer, &node->pending_peers, link) {
		uint64_t due = attend(peer);

		next = MIN(next, due);
	}
	if (next != UINT64_MAX)
		wnet_node_wake_at(node, next);

	while ((request = TAILQ_FIRST(&node->ended))) {
		TAILQ_REMOVE(&node->ended, request, link);
		wnet_node_unlock(node);
		request->done(request);
		wnet_node_lock(node);
	}
	for (peer = LIST_FIRST(&node->pending_peers); peer; peer = later) {
		later = LIST_NEXT(peer, link);
		if (peer->closing ? !is_idle(peer) : lacks_a_rail(peer))
			continue;
		LIST_REMOVE(peer, link);
		peer->is_pending = false;
		peer->closed = peer->closing;
		if (peer->closed)
			pthread_cond_broadcast(&node->changed);
	}
}

int wnet_peer_create(struct wnet_node *node, const struct wnet_peer_config *config,
		     struct wnet_peer **result)
{
	struct wnet_peer *peer;

	if (!config->nr_addrs || config->nr_addrs > WNET_MAX_ADDRS)
		return -EINVAL;
	peer = calloc(1, sizeof(*peer));
	if (!peer)
		return -ENOMEM;
	peer->node = node;
	peer->config = *config;
	memcpy(peer->addrs, config->addrs, config->nr_addrs * sizeof(*config->addrs));
	wnet_random(peer->identity, sizeof(peer->identity));
	peer->nr_rails = config->alternatives ? 1 : config->nr_addrs;
	for (unsigned int i = 0; i < peer->nr_rails; i++) {
		peer->rails[i].peer = peer;
		peer->rails[i].addr = i;
		TAILQ_INIT(&peer->rails[i].sent);
	}
	for (int i = 0; i < WNET_NR_CLASSES; i++)
		TAILQ_INIT(&peer->waiting[i]);
	*result = peer;
	return 0;
}

void wnet_peer_destroy(struct wnet_peer *peer)
{
	struct wnet_node *node = peer->node;

	wnet_node_lock(node);
	peer->closing = true;
	for (unsigned int i = 0; i < peer->nr_rails; i++)
		if (peer->rails[i].conn)
			wnet_conn_fail(peer->rails[i].conn, -ESHUTDOWN, NULL);
	attend_soon(peer);
	while (!peer->closed)
		wnet_node_wait(node);
	wnet_node_unlock(node);
	free(peer);
}

unsigned int wnet_peer_rails_up(struct wnet_peer *peer)
{
	unsigned int count;

	wnet_node_lock(peer->node);
	count = peer->nr_up;
	wnet_node_unlock(peer->node);
	return count;
}

void wnet_submit(struct wnet_peer *peer, struct wnet_request *request)
{
	bool is_valid =
		!wnet_request_fault(request->flags, request->body_size, bulk_size_of(request));
	struct wnet_node *node = peer->node;

	request->reply_size = 0;
	request->bulk_received = 0;
	request->bulk_crc = 0;
	if (is_valid && (request->flags & WNET_BULK_OUT) && !peer->config.no_bulk_checksum)
		request->bulk_crc = request->known_crc ?
					    *request->known_crc :
					    wnet_crc(request->bulk, request->bulk_size);

	wnet_batch_begin();
	wnet_node_lock(node);
	request->verdict = 0;
	if (!is_valid || is_shut(peer)) {
		end_soon(node, request, is_valid ? -ESHUTDOWN : -EMSGSIZE);
	} else {
		request->queued = true;
		TAILQ_INSERT_TAIL(&peer->waiting[class_of(request)], request, link);
		if (!peer->wanted)
			attend_soon(peer);
		peer->wanted = true;
		dispatch(peer);
	}
	wnet_node_unlock(node);
	wnet_batch_end();
}

void wnet_cancel(struct wnet_peer *peer, struct wnet_request *request)
{
	wnet_batch_begin();
	wnet_node_lock(peer->node);
	if (request->queued) {
		TAILQ_REMOVE(&peer->waiting[class_of(request)], request, link);
		end_soon(peer->node, request, -ECANCELED);
		dispatch(peer);
	} else if (request->conn) {
		request->verdict = -ECANCELED;
		wnet_conn_fail(request->conn, -ECANCELED, NULL);
	}
	wnet_node_unlock(peer->node);
	wnet_batch_end();
}
