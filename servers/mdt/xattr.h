/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Extended attributes: all of an inode's are one value, a sequence of XATTR records. */
#ifndef WEFT_MDT_XATTR_H
#define WEFT_MDT_XATTR_H

#include "servers/mdt/inode.h"

#define MDT_XATTRS_PER_CHANGE 64

/* The caller frees xattrs->data, also after an error of any of these. */
int mdt_xattrs_read(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes *xattrs);
/* Checks the XATTRs in @records and applies each, as WEFT_XATTR_ @flags say. Returns how many. */
int mdt_xattrs_edit(struct mdt_bytes *xattrs, struct mdt_bytes records, uint32_t flags);
/* Takes the memory, and leaves @xattrs empty. */
void mdt_xattrs_replace(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes *xattrs);

#endif
