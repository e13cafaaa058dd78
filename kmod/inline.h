/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A small file's data, which the MDT keeps. It goes there through the log. */
#ifndef WEFT_INLINE_H
#define WEFT_INLINE_H

#include "op.h"

#define WEFT_INLINE_FOLIOS DIV_ROUND_UP(WEFT_INLINE_MAX, PAGE_SIZE)

/*
 * Logs the dirty folios, the size and the unsent times, which leaves the folios clean.
 * Returns 0, -EINTR, or 1 if the file's data goes to objects. Waits for a move to end.
 */
int weft_inline_store(struct weft_inode *wi);
/* The same under size_mutex, for a file in the MDT. */
int weft_inline_store_locked(struct weft_inode *wi);
/* Logs that the objects have the data now. Needs size_mutex and a use that writes. */
int weft_inline_log_leaving(struct weft_inode *wi);
/* Needs i_rwsem and a use that writes. @size is at most WEFT_INLINE_MAX. Returns as above. */
int weft_inline_truncate(struct weft_inode *wi, loff_t size);
/* Caches the DATA that came with a STATE, if that is still current. */
void weft_inline_install(struct weft_inode *wi, const struct weft_state *state,
			 const struct weft_data *data);

#endif
