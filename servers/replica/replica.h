/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One copy of a target, which is its primary or a follower as the map says. */
#ifndef WEFT_REPLICA_REPLICA_H
#define WEFT_REPLICA_REPLICA_H

#include "servers/common/mirror.h"
#include "servers/common/query.h"

struct weft_replica;

struct weft_replica_config {
	const char *directory;
	const struct weft_target_config *target;
	const struct weft_follower_ops *follower_ops;
	struct wnet_node *node;
	struct wnet_peer *mgs;
	/* These two run on the replica's thread, and may block. The first logs its error. */
	int (*serve)(void *context, struct weft_mirror *mirror);
	void (*stop_serving)(void *context);
	void *context;
};

/* With those that are yet to come, so that a follower can say that it does not know them. */
static inline bool weft_opcode_is_for_replica(unsigned int opcode)
{
	return opcode >= WEFT_OP_GET_ROLE && opcode < WEFT_OP_GET_ROLE + 0x10;
}

/* It starts as a follower, of a target that is not open. Logs the cause of an error. */
int weft_replica_start(const struct weft_replica_config *config, const struct weft_map_entry *entry,
		       struct weft_replica **replica);
/* These three are for any thread, and do not block. */
void weft_replica_set_entry(struct weft_replica *replica, const struct weft_map_entry *entry);
void weft_replica_set_settings(struct weft_replica *replica, const struct weft_settings *settings);
void weft_replica_request(struct weft_replica *replica, struct wnet_incoming *incoming);
/* After the last of those, and while the transport still runs. */
void weft_replica_stop(struct weft_replica *replica);

#endif
