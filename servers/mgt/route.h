/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of a target's addresses to tell whom.
 *
 * A server that listens on every address cannot know which of them a client can
 * reach. The MGS can do better, since both have just reached it.
 */
#ifndef WEFT_MGT_ROUTE_H
#define WEFT_MGT_ROUTE_H

#include <weft/wire_mgt.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/address.h"

#define WEFT_ROUTE_MAX_SIZE ((1 + WEFT_MAX_INTERFACES) * 32)

/* This MGS. Where several share a map, a target may be on the host of another. */
struct weft_route_home {
	const __u8 *uuid; /* its directory's */
	bool is_shared;
	bool is_first; /* it is, or stands for, the one that had the map before it was shared */
	size_t size;
	__u64 interfaces[WEFT_ROUTE_MAX_SIZE / 8];
};

/* How someone reached the MGS. */
struct weft_route {
	struct wnet_addr remote, local;
	const struct weft_route_home *home;
};

/*
 * Checks the addresses of the TARGET in a REGISTER, and appends what is to be stored
 * beside them. Returns 0 or a status.
 */
int weft_route_note(const struct weft_route *route, const struct weft_record *target,
		    const struct wnet_incoming *request, struct weft_writer *writer);
/* Stores the addresses for @route of the entry in @records, and returns their count. */
unsigned int weft_route_addrs(const struct weft_route *route, const void *records, size_t size,
			      struct wnet_addr addrs[WNET_MAX_ADDRS]);

#endif
