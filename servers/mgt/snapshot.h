/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DUMP of a map: what an embedded store would hold, wherever the map is kept. */
#ifndef WEFT_MGT_SNAPSHOT_H
#define WEFT_MGT_SNAPSHOT_H

#include "servers/dump/dump.h"
#include "servers/mgt/map.h"

/* Zeroed, it has none. */
struct weft_mgt_snapshots {
	struct weft_mgt_snapshot {
		uint64_t id, used_ms;
		struct weft_writer entries; /* in the order of their keys */
	} of[WEFT_MAX_SNAPSHOTS];
};

/* Returns 0 or a status. */
int weft_mgt_dump(struct weft_mgt_snapshots *snapshots, const struct weft_mgt_map *map,
		  const struct weft_dump *from, struct weft_writer *reply,
		  struct weft_writer *bulk);
/* Lets go of those that have long been unused at this time. */
void weft_mgt_snapshots_expire(struct weft_mgt_snapshots *snapshots, uint64_t now_ms);

#endif
