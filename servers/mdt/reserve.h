/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a promise keeps for itself until it is resolved. No lease covers that meanwhile, and
 * whoever would see or change it waits.
 */
#ifndef WEFT_MDT_RESERVE_H
#define WEFT_MDT_RESERVE_H

#include "servers/mdt/names.h"
#include "servers/mdt/request.h"

#define MDT_RESERVE_IDENTITY 0x1
#define MDT_RESERVE_NAME 0x2 /* those with one cookie */
#define MDT_RESERVE_FROZEN 0x4 /* a directory takes no change, but may be read */
#define MDT_RESERVE_TREE 0x8

struct mdt_reservation {
	struct weft_hash_node node; /* these two for a name */

	TAILQ_ENTRY(mdt_reservation) link;
	struct mdt_inode *inode; /* NULL: nothing is reserved */
	uint64_t cookie;
	uint64_t ticket; /* of the first request that came after it */
	unsigned int what;
};

void mdt_reserve(struct mdt *mdt, struct mdt_reservation *reservation, struct mdt_inode *inode,
		 unsigned int what, uint64_t cookie);
void mdt_release(struct mdt *mdt, struct mdt_reservation *reservation);

/* These return 0 or MDT_WAIT. */
static inline int mdt_await(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode,
			    bool is_reserved)
{
	if (is_reserved)
		mdt_watch(mdt, request, inode);
	return is_reserved ? MDT_WAIT : 0;
}

/* A shard that is frozen may be about to begin or to end, so nothing of it counts. */
int mdt_await_shard(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir);
int mdt_await_name(struct mdt *mdt, struct mdt_request *request, const struct mdt_entry *entry);
/* For all that were reserved when the request came. Later ones could keep it waiting for ever. */
int mdt_await_names(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir);

#endif
