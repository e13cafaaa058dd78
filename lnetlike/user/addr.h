/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the transport's addresses and the socket interface's. */
#ifndef WNET_ADDR_H
#define WNET_ADDR_H

#include <netinet/in.h>
#include <weft/net.h>

union wnet_sockaddr {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* Returns the length of @to. */
socklen_t wnet_addr_export(const struct wnet_addr *addr, union wnet_sockaddr *to);
void wnet_addr_import(struct wnet_addr *addr, const struct sockaddr *from, enum wnet_net net);
/* Whether it stands for every address of both families. */
bool wnet_addr_is_any(const struct wnet_addr *addr);

#endif
