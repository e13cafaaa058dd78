/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A directory's names in the order of their cookies, from the first up to some point. They serve
 * listings and lookups, and show that a new name is free. Callers hold the directory's i_rwsem.
 *
 * A split directory's content is never leased. There they are only names that a listing has seen,
 * and each counts as a dentry does: while its inode's identity has been held ever since.
 */
#ifndef WEFT_NAMES_H
#define WEFT_NAMES_H

#include "inode.h"

#define WEFT_END_COOKIE (WEFT_LAST_COOKIE + 1)

void weft_names_init(struct weft_mount *mount);
long weft_names_count(struct super_block *sb, struct shrink_control *control);
long weft_names_shrink(struct super_block *sb, struct shrink_control *control);
void weft_names_drop(struct weft_inode *dir);

u64 weft_cookie_of(const struct weft_inode *dir, const struct qstr *name);

/* Where the cached names end: WEFT_FIRST_COOKIE if there are none, up to WEFT_END_COOKIE. */
u64 weft_names_end(struct weft_inode *dir);
/* Whether they can tell. If so, *@ino is zero for a missing name, as it was at *@seq. */
bool weft_names_find(struct weft_inode *dir, const struct qstr *name, u64 *ino, u64 *seq);
/* Whether a split directory's listing has seen the name. If so, it stood for *@ino at *@seq. */
bool weft_names_find_seen(struct weft_inode *dir, const struct qstr *name, u64 *ino, u64 *seq);
/* Whether they are all there, and are none. *@seq is as above. */
bool weft_names_are_none(struct weft_inode *dir, u64 *seq);
/* Lists from context->pos as far as they go. Returns false when the caller's buffer is full. */
bool weft_names_emit(struct weft_inode *dir, struct dir_context *context);

/* Adds the DIRENTs that a listing as of @seq had from one cookie to below another. */
void weft_names_fill(struct weft_inode *dir, struct weft_reader dirents, u64 from, u64 to, u64 seq);
/* Adds those of a shard's DIRENTs whose inodes it has itself. */
void weft_names_note_seen(struct weft_inode *dir, struct weft_reader dirents,
			  const struct weft_session *holder, u64 seq);
/* This client made the directory, as of @seq. The caller need not hold its i_rwsem. */
void weft_names_start_empty(struct weft_inode *dir, u64 seq);
/* This client has given the name to @inode, or with NULL removed it. */
void weft_names_set(struct weft_inode *dir, const struct qstr *name, const struct inode *inode);

#endif
