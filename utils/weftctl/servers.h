/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The weftd processes behind a filesystem's targets. */
#ifndef WEFTCTL_SERVERS_H
#define WEFTCTL_SERVERS_H

#include <weft/wire_admin.h>

#include "utils/weftctl/admin.h"

struct weftctl_server {
	const struct weftctl_target *target; /* one of its own, through which it is asked */
	const struct weft_map_member *follower; /* of that target, if it has no primary */
	char name[WNET_ADDR_TEXT_SIZE + WEFT_REPLICA_NAME_SIZE + 24];
	bool has_mdt;

	/* From weftctl_server_ask(). */
	int error;
	struct weft_server_info info;
	char version[32];
	int64_t clock_ahead_ms; /* the least that the round trip allows */
};

struct weftctl_servers {
	struct weftctl_server *items; /* to free */
	size_t count;
};

/* Asks each one once. */
void weftctl_servers_find(struct weftctl_admin *admin, struct weftctl_servers *servers);
/* Only those that clients talk to. */
void weftctl_servers_find_primaries(struct weftctl_admin *admin, struct weftctl_servers *servers);
/* Returns its error, and logs nothing. */
int weftctl_server_ask(struct weftctl_admin *admin, struct weftctl_server *server);

#endif
