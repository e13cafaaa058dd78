/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Space that OSTs have promised, so that a write which has been accepted does not meet ENOSPC. */
#ifndef WEFT_GRANT_H
#define WEFT_GRANT_H

#include "inode.h"
#include "target.h"

/*
 * Before the folio at @pos is dirtied, under a use that writes objects. Returns the OST to charge,
 * an error pointer, or NULL if the OST promises nothing and has to see the write at once.
 */
struct weft_target *weft_grant_cover(struct weft_inode *wi, loff_t pos);

/*
 * For a write that is sent at once: moves *@pos towards @end, as far as grants cover it. Returns
 * NULL, an error pointer, or the OST that is too full to promise more.
 */
struct weft_target *weft_grant_spend(struct weft_inode *wi, loff_t *pos, loff_t end);

/* @ost is NULL for data that the MDT keeps. */
static inline void weft_grant_dirty(struct weft_target *ost, struct folio *folio)
{
	if (folio_mark_dirty(folio) && ost)
		atomic_long_sub(folio_size(folio), &ost->grant);
}

#endif
