// SPDX-License-Identifier: GPL-2.0-or-later
/* Bytes for both ends of the transport's user half. This thread acts as the node's. */
#include <sys/eventfd.h>

#include "lnetlike/user/handshake.h"
#include "lnetlike/user/peer.h"
#include "lnetlike/user/server.h"
#include "tools/testing/fuzz/fuzz.h"

#define NR_REQUESTS 3

/* Frames that were taken. */
const uint16_t fuzz_goals[] = { WNET_HELLO, WNET_CHALLENGE, WNET_PROOF, WNET_WELCOME, WNET_REQUEST,
				WNET_REPLY, WNET_NOTICE,    WNET_ACK,	WNET_PING,    WNET_PONG,
				0 };

__typeof__(wnet_driver_of) __real_wnet_driver_of, __wrap_wnet_driver_of;
__typeof__(wnet_now_ms) __real_wnet_now_ms, __wrap_wnet_now_ms;

static struct wnet_node *node;
static struct wnet_peer *peer;
static struct wnet_conn *conn;
static struct wnet_request requests[NR_REQUESTS];
static uint64_t now;

static void flush(struct wnet_conn *flushed)
{
	struct wnet_message *message;

	while ((message = wnet_conn_take(flushed))) {
		fuzz_touch(&message->frame, message->head_size);
		fuzz_touch(message->bulk, message->bulk_size);
		wnet_message_free(node, message);
	}
}

static void close_conn(struct wnet_conn *closed)
{
	assert(closed == conn);
}

static int open_conn(struct wnet_node *owner, const struct wnet_addr *addr,
		     struct wnet_conn **opened)
{
	conn = calloc(1, sizeof(*conn));
	assert(conn);
	wnet_conn_init(conn, owner, __wrap_wnet_driver_of(addr));
	conn->refs++;
	*opened = conn;
	return 0;
}

const struct wnet_driver *__wrap_wnet_driver_of(const struct wnet_addr *addr)
{
	static const struct wnet_driver driver = { .connect = open_conn,
						   .flush = flush,
						   .close = close_conn };

	(void)addr;
	return &driver;
}

uint64_t __wrap_wnet_now_ms(void)
{
	return now;
}

static void serve(void *context, struct wnet_incoming *incoming)
{
	(void)context;
	fuzz_touch(incoming->body, incoming->body_size);
	fuzz_touch(incoming->bulk, incoming->bulk_size);
	if (incoming->client && incoming->opcode == 1)
		wnet_client_send(incoming->client, 1, "", 0);
	if (incoming->opcode == 2)
		wnet_reject(incoming, "as the input asked");
	else
		wnet_reply(incoming, 0, incoming->body, incoming->body_size, incoming->bulk_room);
}

static void answered(struct wnet_request *request)
{
	assert(request->reply_size <= request->reply_room);
	assert(request->bulk_received <= request->bulk_size);
}

static void create_node(void)
{
	static const struct wnet_addr addr = { .net = WNET_TCP };

	node = calloc(1, sizeof(*node));
	assert(node);
	node->config.request = serve;
	node->thread = pthread_self();
	node->bell.fd = eventfd(0, EFD_NONBLOCK);
	node->alarm.fd = -1;
	TAILQ_INIT(&node->conns);
	TAILQ_INIT(&node->failed);
	TAILQ_INIT(&node->unflushed);
	TAILQ_INIT(&node->ended);
	wnet_pool_init(&node->pool);
	wnet_node_set_keys(node, &(struct wnet_key){ 0 }, 1);
	wnet_peer_create(node, &(struct wnet_peer_config){ .addrs = &addr, .nr_addrs = 1 }, &peer);
	for (int i = 0; i < NR_REQUESTS; i++)
		requests[i] = (struct wnet_request){ .flags = 2 * i,
						     .reply = malloc(8 << i),
						     .reply_room = 8 << i,
						     .bulk = calloc(1, 4096),
						     .bulk_size = 4096,
						     .done = answered };
}

static void enter(void)
{
	wnet_batch_begin();
	wnet_node_lock(node);
}

static void leave(void)
{
	wnet_node_unlock(node);
	wnet_batch_end();
}

static void feed(const void *bytes, size_t size)
{
	enter();
	wnet_conn_feed(conn, bytes, size);
	leave();
}

static size_t write_greeting(uint8_t type, void *body)
{
	struct wnet_hello *hello = body;

	if (type == WNET_HELLO) {
		hello->magic = cpu_to_le32(WNET_MAGIC);
		hello->max_version = cpu_to_le16(WNET_VERSION);
		return sizeof(*hello);
	}
	if (type == WNET_CHALLENGE) {
		fuzz_challenge(body);
		return sizeof(struct wnet_challenge);
	}
	wnet_handshake_proof(node->keys->secret, &conn->greetings,
			     type == WNET_PROOF ? WNET_CLIENT_LABEL : WNET_SERVER_LABEL, body);
	return sizeof(struct wnet_welcome);
}

static void send_frame(void)
{
	static uint64_t body[WNET_MAX_BODY / 8];
	unsigned int choice = fuzz_byte();
	uint8_t type = choice < 0xc0 && conn->expected ? conn->expected : choice % 12;
	struct wnet_frame frame = { .type = type, .opcode = cpu_to_le16(choice / 12 % 4) };

	memset(body, 0, WNET_MAX_GREETING);
	frame.id = cpu_to_le64(conn->rail ? requests[choice / 12 % NR_REQUESTS].id : choice / 48);
	fuzz_frame(&frame, body, conn->expected ? write_greeting(conn->expected, body) : 0, feed);
	if (!conn->error)
		fuzz_reached(frame.type);
	if (choice == 0xff) {
		enter();
		wnet_conns_tick(node);
		leave();
	}
}

void fuzz_run(void)
{
	bool as_client = fuzz_byte() % 2;

	if (!node)
		create_node();
	now += 60000;
	for (int i = 0; as_client && i < NR_REQUESTS; i++)
		wnet_submit(peer, &requests[i]);
	enter();
	if (as_client) {
		wnet_peers_attend(node);
		wnet_conn_established(conn);
	} else {
		open_conn(node, NULL, &conn);
		wnet_server_accepted(conn);
	}
	leave();
	while (fuzz_has_more() && !conn->error)
		send_frame();
	for (int i = 0; as_client && i < NR_REQUESTS; i++)
		wnet_cancel(peer, &requests[i]);
	enter();
	wnet_conn_ended(conn, -ECONNRESET);
	wnet_conns_attend(node);
	/* With the clock set back, it ends its requests and does not connect again. */
	now -= as_client;
	if (as_client)
		wnet_peers_attend(node);
	wnet_conn_put(conn);
	leave();
}
