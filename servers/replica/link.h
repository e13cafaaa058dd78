/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A primary's connection to one follower, for the primary's loop. A link is never mended: after
 * any failure the follower is dropped, and catches up over a new one.
 */
#ifndef WEFT_REPLICA_LINK_H
#define WEFT_REPLICA_LINK_H

#include "servers/common/mirror.h"
#include "servers/common/query.h"

struct weft_link_config {
	struct wnet_node *node;
	struct weft_loop *loop;
	uint32_t target;
	/* For each weft_link_send(). An update for all has broken the link, if it failed. */
	void (*answered)(struct weft_update *update);
};

struct weft_link_call {
	struct wnet_request request;
	struct weft_work work;
	struct weft_primary_link *link;
	struct weft_update *update;
	__u64 body[(WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(sizeof(struct weft_link_head), 0) +
		    WEFT_UPDATE_MAX) /
		   8];
	__u64 reply[WEFT_SMALL_REPLY / 8];
};

struct weft_primary_link {
	const struct weft_link_config *config;
	uint64_t id;
	uint32_t member;
	struct wnet_peer *beats, *updates; /* two, so that a beat never queues behind bulk */
	int error; /* that broke it */
	bool is_up; /* the follower has accepted it */
	struct weft_bookmark resume; /* as it told then */
	uint64_t lease_until_ns; /* CLOCK_BOOTTIME */

	struct weft_link_call beat;
	bool is_beating;
	uint64_t beat_ns, heard_ms;
	unsigned int nr_unanswered;
	uint64_t nr_with_bulk, nr_without_bulk, answered_ms;
};

struct weft_primary_link *weft_link_open(const struct weft_link_config *config, uint64_t id,
					 const struct weft_map_member *member);
/* Every WEFT_BEAT_MS. @stall_ms is time that does not count as the follower's silence. */
void weft_link_beat(struct weft_primary_link *link, uint64_t settled, uint64_t stall_ms);
void weft_link_send(struct weft_primary_link *link, struct weft_update *update);
void weft_link_break(struct weft_primary_link *link, int error);

static inline bool weft_link_works(const struct weft_primary_link *link)
{
	return link && link->is_up && !link->error;
}

/* Then it may be freed. */
static inline bool weft_link_is_over(const struct weft_primary_link *link)
{
	return link->error && !link->is_beating && !link->nr_unanswered;
}

#endif
