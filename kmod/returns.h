/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the MDT, in batches, what the client no longer holds. */
#ifndef WEFT_RETURNS_H
#define WEFT_RETURNS_H

#include "inode.h"

/* One HOLDING record. */
struct weft_return {
	struct list_head link;
	u64 after; /* a position in the log */
	struct weft_record record;
	struct weft_holding holding;
	struct weft_lock locks[];
};

void weft_returns_init(struct weft_session *session);
/* Sends what is queued. Returns the time that is left, if the MDT answered within it. */
long weft_returns_flush(struct weft_session *session, long timeout);
void weft_returns_flush_all(struct weft_mount *mount, long timeout);
/* Once the cluster has stopped. */
void weft_returns_destroy(struct weft_session *session);

/* Cannot fail without locks. Free it with kvfree(). */
struct weft_return *weft_return_alloc(unsigned int nr_locks);
/* The rest take @answer over, and do not sleep. This ends a recall, under the inode's lock. */
void weft_return_part(struct weft_inode *wi, enum weft_part part, struct weft_return *answer);
/* Declines a recall that was only for an idle file. */
void weft_return_nothing(struct weft_inode *wi, enum weft_part part, struct weft_return *answer);
/* For a recall of an inode that is not cached. */
void weft_return_unknown(struct weft_session *session, const struct weft_recall *recall,
			 struct weft_return *answer);
/* Gives up all of an inode that is being evicted. Needs its lock. */
void weft_return_inode(struct weft_inode *wi);

#endif
