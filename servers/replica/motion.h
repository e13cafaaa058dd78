/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A loop's one MOVE_REPLICAS at a time. It waits for as long as no MGS answers. */
#ifndef WEFT_REPLICA_MOTION_H
#define WEFT_REPLICA_MOTION_H

#include "servers/common/loop.h"
#include "servers/common/query.h"

struct weft_mover {
	const char *name;
	struct wnet_peer *mgs;
	struct weft_loop *loop;
	/* On the loop, with the entry that the reply had. */
	void (*adopt)(struct weft_mover *mover, const struct weft_map_entry *entry);

	struct weft_motion_call call;
	struct weft_work answered;
	bool is_busy;
	uint64_t retry_ms;
};

bool weft_mover_is_ready(const struct weft_mover *mover);
void weft_mover_move(struct weft_mover *mover, const struct weft_map_entry *entry,
		     enum weft_motion_verb verb, uint32_t member);
/* It stays busy for a moment more. The motion may still take effect. */
void weft_mover_cancel(struct weft_mover *mover);

#endif
