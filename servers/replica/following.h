/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A follower's end of a link, and its promise to the primary. For the replica's loop. */
#ifndef WEFT_REPLICA_FOLLOWING_H
#define WEFT_REPLICA_FOLLOWING_H

#include "servers/common/mirror.h"

struct weft_following {
	const struct weft_follower_ops *ops;
	const struct weft_target_config *config;
	const char *directory;
	void *follower; /* NULL unless it is open */
	uint64_t link; /* the latest that it has accepted */
	bool is_linked;
	uint64_t nr_with_bulk, nr_without_bulk;
	uint64_t heard_ms; /* its promise runs from then */
};

int weft_following_open(struct weft_following *following);
void weft_following_close(struct weft_following *following);
/* The caller has found that a LINK is of an epoch that this replica may follow. */
void weft_following_request(struct weft_following *following, struct wnet_incoming *incoming,
			    const struct weft_link_head *head);

#endif
