/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gets leases for system calls.
 *
 * A *use* keeps a regular file's content from being recalled. Its holder must
 * not wait for anything that another client could be waiting behind: a second
 * use, a page fault, or any request to the MDT but a COMMIT, a READ or the log.
 */
#ifndef WEFT_LEASE_H
#define WEFT_LEASE_H

#include "inode.h"

#define WEFT_USE_WRITE 0x01
#define WEFT_USE_OBJECTS 0x02 /* with WRITE: the objects of [start, start + length) are written */
#define WEFT_USE_APPEND 0x04 /* with OBJECTS: start is the file's size, and is filled in */
#define WEFT_USE_MAY_DIRECT 0x08
#define WEFT_USE_IDENTITY 0x10 /* all attributes must be current */
#define WEFT_USE_LINGER 0x20 /* a lease got for this use is kept a little beyond it */
#define WEFT_USE_MAY_INLINE 0x40 /* with OBJECTS: the MDT will do, if they fit and it has room */
#define WEFT_USE_FAULT 0x80 /* with OBJECTS: the file cannot grow, so the MDT will always do */
#define WEFT_USE_NOT_INLINE 0x100 /* with WRITE: the file must leave the MDT */
#define WEFT_USE_UNNAMED 0x200 /* with WRITE: the caller does not count as its writer */

struct weft_use {
	unsigned int flags;
	u64 start, length;
	/* Results. */
	u8 mode;
	bool lingers;
	bool stays_inline;
};

/* After it, unless the mode is DIRECT, the size is right. */
int weft_use_begin(struct weft_inode *wi, struct weft_use *use);
/* Does not sleep. The caller keeps the inode alive until it returns. */
void weft_use_end(struct weft_inode *wi, const struct weft_use *use);
/* A second hold on a use, for a request that may outlive its caller. */
struct weft_use weft_use_copy(struct weft_inode *wi, const struct weft_use *use);
/* Its caller was killed: keeps the inode, and holds up new uses, which it might overwrite. */
void weft_use_abandon(struct weft_inode *wi);
void weft_use_abandoned_end(struct weft_inode *wi);

/* Makes the mode, the owners and the link count current, and pins the inode. */
int weft_refresh_identity(struct weft_inode *wi);
/* Makes every attribute current, of anything but a regular file. */
int weft_refresh_all(struct weft_inode *wi);
/* From whichever MDT has it. @capability may be NULL. */
struct inode *weft_fetch_inode(struct weft_mount *mount, u64 ino,
			       const struct weft_capability *capability);

#endif
