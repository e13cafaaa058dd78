// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "lnetlike/user/server.h"
#include "script.h"

/* All but node are the node's thread's. */
static struct script {
	struct wnet_node *node;
	struct wnet_incoming *parked;
	uint32_t nr_parked, faults, clients_gone;
	uint64_t last_fault;
} script;

bool script_garble(struct wnet_conn *conn, uint32_t seed, bool forged)
{
	uint32_t bit = script_random(seed, 1) % 8, at = script_random(seed, 2);
	struct wnet_message *message;

	wnet_node_lock(conn->node);
	message = TAILQ_LAST(&conn->queue, wnet_message_list);
	if (!message) {
		wnet_node_unlock(conn->node);
		return false;
	}
	if (forged) {
		WNET_FRAME_CHECKED(&message->frame)[at % WNET_FRAME_CHECKED_SIZE] ^= 1 << bit;
		wnet_frame_seal(&message->frame);
	} else if (seed % 4 == 0 && message->buffer) {
		((char *)message->bulk)[at % message->bulk_size] ^= 1 << bit;
	} else {
		((char *)&message->frame)[at % message->head_size] ^= 1 << bit;
	}
	wnet_node_unlock(conn->node);
	return true;
}

static void echo(struct wnet_incoming *incoming, uint32_t size)
{
	uint8_t *bulk = incoming->bulk;
	int status = 0;

	for (uint32_t i = 0; i < incoming->bulk_size; i++)
		if (bulk[i] != script_byte(incoming->service, i))
			status = -EILSEQ;
	for (uint32_t i = 0; i < size; i++)
		bulk[i] = script_byte(incoming->service, i);
	wnet_reply(incoming, status, incoming->body, incoming->body_size, size);
}

static void release(void)
{
	while (script.parked) {
		struct wnet_incoming *incoming = script.parked;

		script.parked = incoming->next;
		echo(incoming, incoming->bulk_room);
	}
	script.nr_parked = 0;
}

static void cut(struct wnet_conn *conn, struct wnet_incoming *incoming)
{
	if (!incoming->bulk_room) {
		wnet_reject(incoming, "it has no room for bulk");
		return;
	}
	echo(incoming, incoming->bulk_room);
	wnet_node_lock(conn->node);
	TAILQ_LAST(&conn->queue, wnet_message_list)->bulk_size /= 2;
	/* Over RDMA the reply does not follow its bulk. */
	if (conn->driver->fetch)
		TAILQ_LAST(&conn->queue, wnet_message_list)->head_size--;
	wnet_conn_flush(conn);
	wnet_conn_fail(conn, -ECONNRESET, NULL);
	wnet_node_unlock(conn->node);
}

static void go_wrong(struct wnet_incoming *incoming)
{
	struct wnet_conn *conn = wnet_container(incoming, struct wnet_arrival, incoming)->conn;
	uint32_t seed = incoming->service, opcode = incoming->opcode;
	uint64_t fault = (uint64_t)opcode << 32 | seed;

	if (fault == script.last_fault) {
		echo(incoming, incoming->bulk_room);
		return;
	}
	script.last_fault = fault;
	script.faults++;
	if (opcode == SCRIPT_CUT) {
		cut(conn, incoming);
	} else {
		echo(incoming, incoming->bulk_room);
		script_garble(conn, seed, opcode == SCRIPT_FORGE);
	}
}

static void serve(void *context, struct wnet_incoming *incoming)
{
	const struct script_counts counts = {
		.parked = cpu_to_le32(script.nr_parked),
		.faults = cpu_to_le32(script.faults),
		.clients_gone = cpu_to_le32(script.clients_gone),
	};

	(void)context;
	switch (incoming->opcode) {
	case SCRIPT_ECHO:
		echo(incoming, incoming->bulk_room);
		break;
	case SCRIPT_HALF:
		echo(incoming, incoming->bulk_room / 2);
		break;
	case SCRIPT_FAIL:
		wnet_reply(incoming, -(int)(incoming->service % 4096), NULL, 0, 0);
		break;
	case SCRIPT_PARK:
		incoming->next = script.parked;
		script.parked = incoming;
		script.nr_parked++;
		break;
	case SCRIPT_RELEASE:
		release();
		echo(incoming, 0);
		break;
	case SCRIPT_COUNT:
		wnet_reply(incoming, 0, &counts, sizeof(counts), 0);
		break;
	case SCRIPT_NOTIFY:
		for (uint32_t i = 0; i < incoming->service; i++)
			wnet_client_send(incoming->client, SCRIPT_NOTIFY,
					 &(__le32){ cpu_to_le32(i) }, sizeof(__le32));
		echo(incoming, 0);
		break;
	case SCRIPT_CUT:
	case SCRIPT_GARBLE:
	case SCRIPT_FORGE:
		go_wrong(incoming);
		break;
	default:
		wnet_reply(incoming, -EOPNOTSUPP, NULL, 0, 0);
	}
}

static void client_gone(void *context, struct wnet_client *client)
{
	(void)context;
	if (!wnet_client_is_gone(client) || wnet_client_send(client, 0, NULL, 0) != -ENOTCONN)
		abort();
	script.clients_gone++;
}

int script_start(struct wnet_addr *addrs, unsigned int nr_addrs)
{
	const struct wnet_node_config config = {
		.realm = SCRIPT_REALM,
		.key = (const uint8_t *)SCRIPT_KEY,
		.features = SCRIPT_FEATURES,
		.request = serve,
		.client_gone = client_gone,
	};
	int error;

	script = (struct script){ 0 };
	error = wnet_node_create(&config, &script.node);
	for (unsigned int i = 0; i < nr_addrs && !error; i++)
		error = wnet_node_listen(script.node, &addrs[i]);
	return error;
}

void script_stop(void)
{
	wnet_node_stop(script.node);
	release();
	wnet_node_destroy(script.node);
}
