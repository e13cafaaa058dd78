/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The accepting end of a connection: requests in, replies out. */
#ifndef WNET_SERVER_H
#define WNET_SERVER_H

#include "conn.h"

/* A request, or a server's notice, from its header to its answer. */
struct wnet_arrival {
	struct wnet_incoming incoming;
	struct wnet_conn *conn;
	struct wnet_buffer *buffer;

	STAILQ_ENTRY(wnet_arrival) link; /* the driver's, while it fetches the bulk */
	struct wnet_frame frame;
	uint64_t body[];
};

/* Makes rx.arrival for the header that has come, or fails the connection. */
void wnet_arrival_begin(struct wnet_conn *conn);
/* Gives it to the node's callback. Drops the lock. */
void wnet_arrival_deliver(struct wnet_arrival *arrival);
void wnet_arrival_free(struct wnet_arrival *arrival);

/* For the driver, after wnet_conn_init(). */
void wnet_server_accepted(struct wnet_conn *conn);
/* For the driver, which owned @arrival since fetch(). Drops the lock. */
void wnet_server_fetched(struct wnet_arrival *arrival);

#endif
