/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a server knows of a client: its connections, and the notices it has yet to acknowledge. */
#ifndef WNET_CLIENT_H
#define WNET_CLIENT_H

#include "conn.h"

struct wnet_client {
	struct wnet_node *node;

	LIST_ENTRY(wnet_client) bucket;
	unsigned int refs;
	uint8_t identity[16];
	uint64_t link;
	LIST_HEAD(, wnet_conn) conns;
	/* Carries the notices, so that they follow the replies. NULL once the client is gone. */
	struct wnet_conn *home;
	struct wnet_addr remote, local;

	TAILQ_HEAD(, wnet_notice) unsent, unacked;
};

/* Joins an authenticated connection to its client, and welcomes it. */
void wnet_client_attach(struct wnet_conn *conn);
/* May drop the lock. */
void wnet_client_detach(struct wnet_conn *conn);
void wnet_client_move_home(struct wnet_conn *conn);
void wnet_client_acked(struct wnet_conn *conn, uint64_t id);

#endif
