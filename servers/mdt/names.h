/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entries of directories. Names with the same cookie share one key, a bucket. */
#ifndef WEFT_MDT_NAMES_H
#define WEFT_MDT_NAMES_H

#include "servers/mdt/inode.h"

/* A place in a directory. It is valid until the next trim. */
struct mdt_entry {
	struct mdt_inode *dir;
	struct mdt_bytes name;
	uint64_t cookie;
	struct mdt_bucket *bucket;
	uint64_t ino; /* of what has the name, or zero */
	uint32_t type; /* of that, as in its mode */
	struct mdt_inode *inode; /* NULL also if it is far */
};

int mdt_name_check(struct mdt_bytes name);
uint64_t mdt_cookie_of(const struct mdt *mdt, struct mdt_bytes name);
/* Returns 0 or -EINVAL. */
int mdt_rename_names(const struct weft_rename *rename, struct mdt_bytes *old_name,
		     struct mdt_bytes *new_name);

/*
 * Checks @name and finds its place. That nothing has the name is no error. With -EREMOTE, for a
 * name that another MDT holds, the entry has its directory.
 */
int mdt_entry_find(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry);
/* The same, without the inode. */
int mdt_entry_place(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry);
/* Gives the name to @ino, or to nothing. Link counts and times are the caller's. */
void mdt_entry_set(struct mdt *mdt, struct mdt_entry *entry, uint64_t ino, uint32_t type);

/*
 * Writes DIRENT records, whole buckets only, and moves @cookie past them.
 * Returns 1 if none is left up to @last, else 0, or an error.
 */
int mdt_names_list(struct mdt *mdt, struct mdt_inode *dir, uint64_t *cookie, uint64_t last,
		   struct weft_writer *writer);

/* Puts the changed buckets into the write in hand. */
void mdt_names_store(struct mdt *mdt);
/* Only when nothing is dirty. */
void mdt_names_trim(struct mdt *mdt, size_t budget);

#endif
