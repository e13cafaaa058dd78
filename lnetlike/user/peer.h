/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The connecting end: a link to one server, over one rail or several. */
#ifndef WNET_PEER_H
#define WNET_PEER_H

#include "conn.h"

/* For the driver: the connection that it began can now carry bytes. */
void wnet_conn_established(struct wnet_conn *conn);
/* Connects the rails that are due, and ends the requests that are over. Drops the lock. */
void wnet_peers_attend(struct wnet_node *node);

#endif
