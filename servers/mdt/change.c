// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/change.h"

#include "servers/mdt/reserve.h"

void mdt_change_alters(struct mdt_change *change, struct mdt_inode *inode, unsigned int parts)
{
	unsigned int i = 0;

	while (i < change->nr_inodes && change->inodes[i] != inode)
		i++;
	assert(i < MDT_MAX_ALTERED);
	change->nr_inodes += i == change->nr_inodes;
	change->inodes[i] = inode;
	change->parts[i] |= parts;
}

void mdt_change_tells(struct mdt_change *change, struct mdt_inode *inode)
{
	mdt_change_alters(change, inode, 0);
	change->began = true;
}

int mdt_change_see(struct mdt_change *change, struct mdt_inode *inode, enum weft_part part)
{
	int status =
		change->logged ? 0 : mdt_see(change->mdt, change->request, inode, part, WEFT_NONE);

	return status && !change->alone ? -EWOULDBLOCK : status;
}

int mdt_change_find(struct mdt_change *change, __le64 dir, struct mdt_bytes name,
		    struct mdt_entry *entry)
{
	int status = mdt_entry_find(change->mdt, le64_to_cpu(dir), name, entry);

	if (status)
		return status;
	if (mdt_await_name(change->mdt, change->request, entry))
		return change->alone ? MDT_WAIT : -EWOULDBLOCK;
	return mdt_change_see(change, entry->dir, WEFT_CONTENT);
}

static bool holds_all(const struct mdt_change *change, unsigned int i)
{
	struct mdt_hold *own =
		mdt_hold_find(change->mdt, change->request->session, mdt_ino(change->inodes[i]));

	for (int part = 0; part < WEFT_PARTS; part++)
		if (change->parts[i] & 1 << part && mdt_held(own, part) != WEFT_WRITE)
			return false;
	return true;
}

static bool others_hold_any(const struct mdt_change *change, unsigned int i)
{
	struct mdt_inode *inode = change->inodes[i];
	struct mdt_hold *own = mdt_hold_find(change->mdt, change->request->session, mdt_ino(inode));

	/* Its release wakes the claims. */
	if (inode->frozen ||
	    (change->parts[i] & MDT_IDENTITY_BIT && inode->reserved[WEFT_IDENTITY]))
		return true;
	for (int part = 0; part < WEFT_PARTS; part++)
		if (change->parts[i] & 1 << part &&
		    mdt_others_conflicting(inode, own, part, WEFT_WRITE))
			return true;
	return false;
}

/* All parts are claimed, or those that are free now would be leased again meanwhile. */
static void recall_and_claim(const struct mdt_change *change, unsigned int i)
{
	struct mdt_inode *inode = change->inodes[i];
	struct mdt_hold *own = mdt_hold_find(change->mdt, change->request->session, mdt_ino(inode));

	for (int part = 0; part < WEFT_PARTS; part++) {
		if (!(change->parts[i] & 1 << part))
			continue;
		mdt_recall_others(change->mdt, inode, own, part, WEFT_WRITE);
		mdt_claim(change->mdt, change->request, inode, part);
	}
}

/*
 * A change with nobody in its way does not queue behind those that wait. It takes nothing
 * from them, and its client may be unable to answer their recall until it is done.
 */
int mdt_change_begin(struct mdt_change *change)
{
	bool blocked = false;

	for (unsigned int i = 0; i < change->nr_inodes; i++) {
		if (change->logged && !holds_all(change, i))
			return -ENOLCK;
		blocked = blocked || (!change->logged && others_hold_any(change, i));
	}
	if (blocked && !change->alone)
		return -EWOULDBLOCK;
	for (unsigned int i = 0; i < change->nr_inodes; i++) {
		struct mdt_inode *inode = change->inodes[i];

		if (blocked)
			recall_and_claim(change, i);
		else if (mdt_is_dir(inode) && change->parts[i] & MDT_CONTENT_BIT)
			mdt_activity_note(change->mdt, inode,
					  mdt_session_id(change->request->session));
	}
	change->began = !blocked;
	return blocked ? MDT_WAIT : 0;
}
