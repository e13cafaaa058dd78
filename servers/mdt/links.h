/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two halves of giving or taking a name, which may lie on different MDTs. */
#ifndef WEFT_MDT_LINKS_H
#define WEFT_MDT_LINKS_H

#include "servers/mdt/lease.h"
#include "servers/mdt/names.h"

static inline void mdt_add_links(struct mdt_inode *inode, int count)
{
	inode->stored.attr.nlink = cpu_to_le32(mdt_nlink(inode) + count);
}

static inline int mdt_link_check(const struct mdt_inode *inode)
{
	if (!mdt_nlink(inode) && !(le32_to_cpu(inode->stored.flags) & MDT_INODE_LINKABLE))
		return -ENOENT;
	return mdt_nlink(inode) >= WEFT_LINK_MAX ? -EMLINK : 0;
}

static inline void mdt_link_add(struct mdt_inode *inode)
{
	inode->stored.flags &= ~cpu_to_le32(MDT_INODE_LINKABLE);
	mdt_add_links(inode, 1);
}

/* Gives the name to @ino or to nothing, and keeps the directory's times and link count. */
void mdt_name_set(struct mdt *mdt, struct mdt_entry *entry, uint64_t ino, uint32_t type,
		  const struct weft_time *time);
/* Of the last, all that pin it are told but @knower, which may be NULL. */
void mdt_link_drop(struct mdt *mdt, struct mdt_inode *inode, const struct weft_time *time,
		   const struct mdt_session *knower);

#endif
