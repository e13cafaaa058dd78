/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules for a target's replicas. Its entry starts as the primary's registration, so that the
 * rest of the MGT need not know. A REPLICAS follows, with each member's registration inside.
 */
#ifndef WEFT_MGT_REPLICAS_H
#define WEFT_MGT_REPLICAS_H

#include <weft/wire_replica.h>

#include "servers/mgt/map.h"
#include "servers/mgt/route.h"

static inline const struct weft_replicas *weft_mgt_replicas_in(const void *records, size_t size)
{
	return weft_find(records, size, WEFT_REC_REPLICAS, sizeof(struct weft_replicas));
}

/* Whether a registration is for these rules, and not for weft_mgt_map_register(). */
bool weft_mgt_is_of_replica(const struct weft_mgt_map *map, const void *records, size_t size,
			    uint32_t applicant_flags);
/* Whether one that is not would put an end to other members, which have newer data. */
bool weft_mgt_would_displace(const struct weft_mgt_map *map, const void *records);

/* These two return 0 or a status, and fill in a zeroed @change. */
int weft_mgt_replica_register(const struct weft_mgt_map *map, const void *records, size_t size,
			      uint32_t applicant_flags, struct weft_mgt_change *change);
int weft_mgt_replicas_move(const struct weft_mgt_map *map, const struct weft_motion *motion,
			   struct weft_mgt_change *change);

/* Appends the entry's REPLICAS, if it has any, as the wire has it. False if there is no room. */
bool weft_mgt_replicas_write(struct weft_writer *writer, const struct weft_route *route,
			     const struct weft_mgt_entry *entry);
/* For an entry from a backup, in place: it cannot know who has stayed in sync since. */
void weft_mgt_replicas_doubt(void *records, size_t size, uint64_t age_seconds);

#endif
