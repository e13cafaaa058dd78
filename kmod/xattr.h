/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Extended attributes. All of an inode's are fetched at once, and cached under its identity. */
#ifndef WEFT_XATTR_H
#define WEFT_XATTR_H

#include "op.h"

extern const struct xattr_handler *weft_xattr_handlers[];

void weft_xattrs_put(struct weft_xattrs *xattrs);
/* Room for the XATTR records of an inode whose creation is logged; none for want of memory. */
struct weft_writer weft_xattrs_seed(struct weft_inode *wi, size_t size);
/* Runs and puts a change of the inode's identity that may alter its xattrs. */
int weft_xattrs_run_change(struct weft_inode *wi, struct weft_op *op);

static inline size_t weft_xattr_record_size(const char *name, size_t value_size)
{
	return WEFT_RECORD_SIZE(sizeof(struct weft_xattr), strlen(name) + value_size);
}

/* Appends an XATTR record, which must fit. */
void weft_xattr_write(struct weft_writer *writer, const char *name, const void *value, size_t size);
/* As getxattr(2). */
int weft_xattr_get(struct weft_inode *wi, const char *name, void *value, size_t room);
/* @flags are WEFT_XATTR_*. */
int weft_xattr_set(struct weft_inode *wi, const char *name, const void *value, size_t size,
		   u32 flags, umode_t mode);
ssize_t weft_listxattr(struct dentry *dentry, char *list, size_t room);

#endif
