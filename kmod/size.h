/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A regular file's size and times, as the holder of its content keeps them. */
#ifndef WEFT_SIZE_H
#define WEFT_SIZE_H

#include "lease.h"

/* Learns the size of an unsettled file, and for a writer finishes a truncation. */
int weft_size_prepare(struct weft_inode *wi, const struct weft_use *use);
/* Raises the size and the mtime to the objects', and counts their blocks. */
int weft_size_glimpse(struct weft_inode *wi, const struct weft_use *use);
/* Needs i_rwsem and a use that writes. */
int weft_size_truncate(struct weft_inode *wi, const struct weft_use *use, loff_t size);
/* Clears what a mapping stored past the end, before the file grows over it. */
void weft_size_clear_tail(struct weft_inode *wi);

/* Shortens a write at @pos to what the limits on a file's size allow, or fails as write(2) does. */
int weft_size_limit(struct file *file, loff_t pos, loff_t *count);

/* These need a use that writes, and do not sleep. */
void weft_size_wrote(struct weft_inode *wi, loff_t pos, size_t length);
void weft_size_extend(struct weft_inode *wi, loff_t size);
/* For an allocation whose outcome is unknown. */
void weft_size_assume_blocks(struct weft_inode *wi, u64 bytes);
void weft_touch(struct weft_inode *wi);

#endif
