/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entries of directories. Names with the same cookie share one key, a bucket. */
#ifndef WEFT_MDT_NAMES_H
#define WEFT_MDT_NAMES_H

#include "servers/mdt/inode.h"

/* A place in a directory. It is valid until the next trim. */
struct mdt_entry {
	struct mdt_inode *dir;
	struct mdt_bytes name;
	struct mdt_bucket *bucket;
	struct mdt_inode *inode; /* what has the name, or NULL */
};

/* Checks @name and finds its place. That nothing has the name is no error. */
int mdt_entry_find(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry);
/* The same, but it only tells the number of what has the name, or zero. */
int mdt_entry_place(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry,
		    uint64_t *ino);
/* Gives the name to @inode, or to nothing. Link counts and times are the caller's. */
void mdt_entry_set(struct mdt *mdt, struct mdt_entry *entry, struct mdt_inode *inode);

/*
 * Writes DIRENT records, whole buckets only, and moves @cookie past them.
 * Returns 1 at the directory's end, 0 before it, or an error.
 */
int mdt_names_list(struct mdt *mdt, struct mdt_inode *dir, uint64_t *cookie,
		   struct weft_writer *writer);

/* Puts the changed buckets into the write in hand. */
void mdt_names_store(struct mdt *mdt);
/* Only when nothing is dirty. */
void mdt_names_trim(struct mdt *mdt, size_t budget);

#endif
