/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Cached names. d_time is the number of the reply that last vouched for one. It
 * counts while the inode's identity, or for a missing name the directory's
 * content, has been held ever since. So it is always a number of that inode's MDT, or zero.
 */
#ifndef WEFT_DENTRY_H
#define WEFT_DENTRY_H

#include "op.h"

extern const struct dentry_operations weft_dentry_ops;

/* Without the cache of names, and so also for "..". Returns an error pointer for a missing one. */
struct inode *weft_lookup_inode(struct inode *dir, const char *name, size_t length);
/* With WEFT_TO_CHANGE the name is about to be made. */
struct dentry *weft_lookup_to(struct inode *dir, struct dentry *dentry, enum weft_intent intent);
struct dentry *weft_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags);

/* The inode of @op's RESULT, or an error pointer. If no STATE came, its own MDT is asked. */
struct inode *weft_named_inode(const struct weft_op *op);
/* Whether that failed as a far inode has just gone, so that to ask again helps. *@gone begins zero. */
bool weft_name_has_moved_on(const struct weft_op *op, const struct inode *inode, u64 *gone);
/* Gives that inode, or error pointer, to a dentry that is being looked up. Returns as above. */
struct dentry *weft_dentry_splice(struct inode *dir, struct dentry *dentry, struct inode *inode,
				  const struct weft_op *op);

/* A reply without the inode's STATE vouches for nothing. Returns whether this one did. */
static inline bool weft_dentry_vouch(struct dentry *dentry, const struct inode *inode,
				     const struct weft_op *op)
{
	if (!weft_op_state(op, inode->i_ino))
		return false;
	WRITE_ONCE(dentry->d_time, le64_to_cpu(op->result->seq));
	return true;
}
/* The MDT has renamed it. Until the VFS has too, a walk must not take it for gone. */
void weft_dentry_will_move(struct dentry *dentry);

#endif
