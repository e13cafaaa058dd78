/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef WNET_ADDR_H
#define WNET_ADDR_H

#include <linux/in.h>
#include <linux/in6.h>
#include <weft/net.h>

union wnet_sockaddr {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* Returns the length of @to. */
int wnet_addr_export(const struct wnet_addr *addr, union wnet_sockaddr *to);

#endif
