/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One epoch of a primary: its links, its lease, and who is in sync. It has a thread of its own. */
#ifndef WEFT_REPLICA_PRIMARY_H
#define WEFT_REPLICA_PRIMARY_H

#include "servers/common/query.h"
#include "servers/replica/catch_up.h"

struct weft_primary;

struct weft_primary_config {
	const char *name;
	struct wnet_node *node;
	struct wnet_peer *mgs;
	const struct weft_replica_policy *policy;
	/* From any thread, once, when it has deposed itself. */
	void (*deposed)(void *context, bool disk_failed);
	void *context;
};

struct weft_primary *weft_primary_start(const struct weft_primary_config *config,
					const struct weft_map_entry *entry);
struct weft_mirror *weft_primary_mirror(struct weft_primary *primary);
/* Once the target is open, so that followers can catch up. */
void weft_primary_open_links(struct weft_primary *primary);
void weft_primary_set_entry(struct weft_primary *primary, const struct weft_map_entry *entry);
/* Appends a STANDING for each other member. */
void weft_primary_describe(struct weft_primary *primary, struct weft_writer *writer);
/* Waits until it has left the target alone for good. Updates fail from now on. */
void weft_primary_depose(struct weft_primary *primary);
/* After that, and after the target's stop(). */
void weft_primary_free(struct weft_primary *primary);

#endif
