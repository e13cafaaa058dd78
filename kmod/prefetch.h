/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Guesses from one file of a directory what a program will want of the others.
 *
 * Each guess fetches one window, and is paid from the mount's credit. What gets used pays back
 * twice its size, so guesses stop when under half of their bytes are wanted.
 */
#ifndef WEFT_PREFETCH_H
#define WEFT_PREFETCH_H

#include "listing.h"

void weft_prefetch_init(struct weft_mount *mount);

/* These need the directory's i_rwsem. */
/* Lists for a program, along with what it did to the files of the last directory. */
int weft_prefetch_list(struct weft_inode *dir, struct weft_window *window);
/* A file needs a request of its own. Returns whether something was fetched. */
bool weft_prefetch_missed(struct weft_inode *dir, enum weft_intent intent,
			  const struct inode *missed);
/* The cached names could not tell whether one is free. Returns whether there are more now. */
bool weft_prefetch_names(struct weft_inode *dir, bool to_create);

/* A regular file is being opened to read. */
void weft_prefetch_opened(struct file *file);
void weft_prefetch_hit(struct weft_inode *wi, enum weft_intent intent);

static inline void weft_prefetch_used(struct weft_inode *wi, enum weft_intent intent)
{
	if (READ_ONCE(wi->prefetched) & BIT(intent))
		weft_prefetch_hit(wi, intent);
}

#endif
