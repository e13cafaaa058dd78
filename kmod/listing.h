/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the MDT for a run of a directory's names, and caches all that comes with them. */
#ifndef WEFT_LISTING_H
#define WEFT_LISTING_H

#include "names.h"
#include "op.h"

struct weft_window {
	u64 from; /* a cookie */
	u32 intents; /* BIT(enum weft_intent): what to bring with the names */
	bool is_guess; /* nobody has asked for it */

	/* Results. */
	u64 to; /* where to go on, or WEFT_END_COOKIE */
	void *records; /* for kvfree() */
	size_t size;
};

/* Needs the directory's i_rwsem. */
int weft_listing_fetch(struct weft_inode *dir, struct weft_window *window);

#endif
