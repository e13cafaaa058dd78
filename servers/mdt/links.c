// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/links.h"

void mdt_name_set(struct mdt *mdt, struct mdt_entry *entry, uint64_t ino, uint32_t type,
		  const struct weft_time *time)
{
	mdt_add_links(entry->dir, (ino && S_ISDIR(type)) - S_ISDIR(entry->type));
	mdt_entry_set(mdt, entry, ino, type);
	mdt_time_set(&entry->dir->stored.attr.mtime, time);
	mdt_note_name_change(entry->dir);
	mdt_inode_touch(mdt, entry->dir, time);
}

void mdt_link_drop(struct mdt *mdt, struct mdt_inode *inode, const struct weft_time *time,
		   const struct mdt_session *knower)
{
	struct mdt_hold *hold;

	mdt_add_links(inode, -(mdt_is_dir(inode) ? mdt_nlink(inode) : !!mdt_nlink(inode)));
	mdt_inode_touch(mdt, inode, time);
	if (mdt_nlink(inode))
		return;
	LIST_FOREACH(hold, &inode->holds, of_inode)
		if (hold->session != knower)
			mdt_notify(mdt, hold, WEFT_NOTICE_UNLINKED);
	mdt_inode_reap(mdt, inode);
}
