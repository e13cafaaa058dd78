// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/reserve.h"

static void count(struct mdt *mdt, const struct mdt_reservation *reservation, int amount)
{
	struct mdt_inode *inode = reservation->inode;

	if (reservation->what & MDT_RESERVE_IDENTITY)
		inode->reserved[WEFT_IDENTITY] += amount;
	if (reservation->what & (MDT_RESERVE_NAME | MDT_RESERVE_FROZEN))
		inode->reserved[WEFT_CONTENT] += amount;
	if (reservation->what & MDT_RESERVE_FROZEN)
		inode->frozen += amount;
	if (reservation->what & MDT_RESERVE_TREE)
		mdt->tree_reserved += amount;
}

void mdt_reserve(struct mdt *mdt, struct mdt_reservation *reservation, struct mdt_inode *inode,
		 unsigned int what, uint64_t cookie)
{
	*reservation = (struct mdt_reservation){
		.inode = inode, .cookie = cookie, .ticket = mdt->next_ticket, .what = what
	};
	mdt_inode_use(mdt, inode);
	count(mdt, reservation, 1);
	if (!(what & MDT_RESERVE_NAME))
		return;
	weft_hash_add(&mdt->reserved_names, &reservation->node, mdt_ino(inode) ^ cookie);
	TAILQ_INSERT_TAIL(&mdt->name_reservations, reservation, link);
}

void mdt_release(struct mdt *mdt, struct mdt_reservation *reservation)
{
	struct mdt_inode *inode = reservation->inode;

	if (!inode)
		return;
	if (reservation->what & MDT_RESERVE_NAME) {
		weft_hash_remove(&mdt->reserved_names, &reservation->node);
		TAILQ_REMOVE(&mdt->name_reservations, reservation, link);
	}
	count(mdt, reservation, -1);
	reservation->inode = NULL;
	mdt_wake(mdt, inode);
	mdt_inode_unuse(mdt, inode);
	mdt_inode_reap(mdt, inode);
}

int mdt_await_shard(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir)
{
	return mdt_await(mdt, request, dir, dir->frozen && mdt_is_far(mdt, mdt_ino(dir)));
}

int mdt_await_name(struct mdt *mdt, struct mdt_request *request, const struct mdt_entry *entry)
{
	struct mdt_inode *dir = entry->dir;
	struct weft_hash_node *node;

	if (!dir->reserved[WEFT_CONTENT])
		return 0;
	node = weft_hash_find(&mdt->reserved_names, mdt_ino(dir) ^ entry->cookie);
	while (node && container_of(node, struct mdt_reservation, node)->inode != dir)
		node = weft_hash_find_next(node);
	return mdt_await(mdt, request, dir, node) ?: mdt_await_shard(mdt, request, dir);
}

int mdt_await_names(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir)
{
	const struct mdt_reservation *reservation;

	if (!dir->reserved[WEFT_CONTENT])
		return 0;
	TAILQ_FOREACH(reservation, &mdt->name_reservations, link) {
		if (reservation->ticket > request->ticket)
			break;
		if (reservation->inode == dir)
			return mdt_await(mdt, request, dir, true);
	}
	return mdt_await_shard(mdt, request, dir);
}
