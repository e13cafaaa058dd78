// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "client.h"
#include "handshake.h"

struct wnet_notice {
	TAILQ_ENTRY(wnet_notice) link;
	struct wnet_conn *conn;
	uint64_t id;
	uint16_t opcode;
	uint32_t size;
	char body[];
};

static void send_notices(struct wnet_client *client)
{
	struct wnet_conn *conn = client->home;
	struct wnet_notice *notice;

	while ((notice = TAILQ_FIRST(&client->unsent)) &&
	       conn->notices_sent - conn->notices_acked < WNET_MAX_NOTICES) {
		struct wnet_message *message;

		TAILQ_REMOVE(&client->unsent, notice, link);
		TAILQ_INSERT_TAIL(&client->unacked, notice, link);
		notice->conn = conn;
		notice->id = ++conn->notices_sent;
		message = wnet_message_new(WNET_NOTICE, notice->body, notice->size);
		if (message) {
			message->frame.id = cpu_to_le64(notice->id);
			message->frame.opcode = cpu_to_le16(notice->opcode);
		}
		wnet_conn_send(conn, message);
	}
}

void wnet_client_acked(struct wnet_conn *conn, uint64_t id)
{
	struct wnet_client *client = conn->client;
	struct wnet_notice *notice, *next;

	if (id < conn->notices_acked || id > conn->notices_sent) {
		wnet_conn_fail(conn, -EPROTO, "acknowledgement of no notice");
		return;
	}
	conn->notices_acked = id;
	for (notice = TAILQ_FIRST(&client->unacked); notice; notice = next) {
		next = TAILQ_NEXT(notice, link);
		if (notice->conn == conn && notice->id <= id) {
			TAILQ_REMOVE(&client->unacked, notice, link);
			free(notice);
		}
	}
	send_notices(client);
}

/* Puts what went elsewhere than to the home back in line, ahead of the unsent. */
static void recall_notices(struct wnet_client *client)
{
	struct wnet_notice *notice, *next, *last = NULL;

	for (notice = TAILQ_FIRST(&client->unacked); notice; notice = next) {
		next = TAILQ_NEXT(notice, link);
		if (notice->conn == client->home)
			continue;
		TAILQ_REMOVE(&client->unacked, notice, link);
		if (last)
			TAILQ_INSERT_AFTER(&client->unsent, last, notice, link);
		else
			TAILQ_INSERT_HEAD(&client->unsent, notice, link);
		last = notice;
	}
}

/* A client leaves a rail when it finds it dead, which is long before the server would. */
void wnet_client_move_home(struct wnet_conn *conn)
{
	struct wnet_client *client = conn->client;

	if (client->home == conn)
		return;
	client->home = conn;
	client->remote = conn->remote;
	client->local = conn->local;
	recall_notices(client);
	send_notices(client);
}

static struct wnet_client *find_or_add(struct wnet_node *node, const uint8_t *identity)
{
	unsigned int bucket = (identity[0] | identity[1] << 8) % WNET_CLIENT_BUCKETS;
	struct wnet_client *client;

	LIST_FOREACH(client, &node->clients[bucket], bucket)
		if (!memcmp(client->identity, identity, sizeof(client->identity)))
			return client;
	client = calloc(1, sizeof(*client));
	if (!client)
		return NULL;
	client->node = node;
	client->refs = 1;
	memcpy(client->identity, identity, sizeof(client->identity));
	wnet_random(&client->link, sizeof(client->link));
	TAILQ_INIT(&client->unsent);
	TAILQ_INIT(&client->unacked);
	LIST_INSERT_HEAD(&node->clients[bucket], client, bucket);
	return client;
}

void wnet_client_attach(struct wnet_conn *conn)
{
	const struct wnet_hello *hello = &conn->greetings.hello;
	struct wnet_client *client = find_or_add(conn->node, hello->client);
	struct wnet_conn *other;

	if (!client) {
		wnet_conn_fail(conn, -ENOMEM, "out of memory");
		return;
	}
	LIST_FOREACH(other, &client->conns, sibling)
		if (other->greetings.hello.rail == hello->rail)
			wnet_conn_fail(other, -ECONNRESET, NULL);
	LIST_INSERT_HEAD(&client->conns, conn, sibling);
	conn->client = client;
	wnet_handshake_welcome(conn, client->link);
	if (!client->home || client->home->error)
		wnet_client_move_home(conn);
}

void wnet_client_detach(struct wnet_conn *conn)
{
	struct wnet_client *client = conn->client;
	struct wnet_node *node = conn->node;
	struct wnet_notice *notice, *next;

	LIST_REMOVE(conn, sibling);
	if (!LIST_EMPTY(&client->conns)) {
		if (client->home == conn)
			wnet_client_move_home(LIST_FIRST(&client->conns));
		return;
	}
	LIST_REMOVE(client, bucket);
	client->home = NULL;
	recall_notices(client);
	for (notice = TAILQ_FIRST(&client->unsent); notice; notice = next) {
		next = TAILQ_NEXT(notice, link);
		free(notice);
	}
	if (node->config.client_gone) {
		wnet_node_unlock(node);
		node->config.client_gone(node->config.context, client);
		wnet_node_lock(node);
	}
	wnet_client_put(client);
}

void wnet_client_put(struct wnet_client *client)
{
	if (!__atomic_sub_fetch(&client->refs, 1, __ATOMIC_ACQ_REL))
		free(client);
}

void wnet_client_get(struct wnet_client *client)
{
	__atomic_add_fetch(&client->refs, 1, __ATOMIC_RELAXED);
}

bool wnet_client_is_gone(struct wnet_client *client)
{
	bool gone;

	wnet_node_lock(client->node);
	gone = !client->home;
	wnet_node_unlock(client->node);
	return gone;
}

void wnet_client_addrs(struct wnet_client *client, struct wnet_addr *remote,
		       struct wnet_addr *local)
{
	wnet_node_lock(client->node);
	if (remote)
		*remote = client->remote;
	if (local)
		*local = client->local;
	wnet_node_unlock(client->node);
}

int wnet_client_send(struct wnet_client *client, uint16_t opcode, const void *body, uint32_t size)
{
	struct wnet_notice *notice;
	int error = 0;

	if (size > WNET_MAX_BODY)
		return -EMSGSIZE;
	notice = malloc(sizeof(*notice) + size);
	if (!notice)
		return -ENOMEM;
	notice->opcode = opcode;
	notice->size = size;
	if (size)
		memcpy(notice->body, body, size);

	wnet_batch_begin();
	wnet_node_lock(client->node);
	if (client->home) {
		TAILQ_INSERT_TAIL(&client->unsent, notice, link);
		send_notices(client);
	} else {
		free(notice);
		error = -ENOTCONN;
	}
	wnet_node_unlock(client->node);
	wnet_batch_end();
	return error;
}
