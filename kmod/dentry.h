/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cached names. d_time is the number of the reply that last vouched for one. It
 * counts while the inode's identity, or for a missing name the directory's
 * content, has been held ever since.
 */
#ifndef WEFT_DENTRY_H
#define WEFT_DENTRY_H

#include "op.h"

extern const struct dentry_operations weft_dentry_ops;

/* An answered LOOKUP, whose error is zero or -ENOENT; or an error pointer. */
struct weft_op *weft_lookup_name(struct inode *dir, const char *name, size_t length, u32 flags);
/* With WEFT_TO_CHANGE the name is about to be made. */
struct dentry *weft_lookup_to(struct inode *dir, struct dentry *dentry, enum weft_intent intent);
struct dentry *weft_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags);
/* Gives a dentry that is being looked up the inode of @op's RESULT. Returns as weft_lookup(). */
struct dentry *weft_dentry_splice(struct dentry *dentry, const struct weft_op *op);

static inline void weft_dentry_vouch(struct dentry *dentry, const struct weft_op *op)
{
	WRITE_ONCE(dentry->d_time, le64_to_cpu(op->result->seq));
}

#endif
