/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One change of a BATCH. Its handler checks everything, names the parts that it alters, and
 * calls mdt_change_begin(). If that returns zero it goes ahead, and can no longer fail.
 */
#ifndef WEFT_MDT_CHANGE_H
#define WEFT_MDT_CHANGE_H

#include "servers/mdt/lease.h"
#include "servers/mdt/names.h"

#define MDT_IDENTITY_BIT (1 << WEFT_IDENTITY)
#define MDT_CONTENT_BIT (1 << WEFT_CONTENT)

struct mdt_change {
	struct mdt *mdt;
	struct mdt_request *request;
	const struct weft_record *record;
	bool alone; /* in its batch, so it may wait, and brings STATEs */
	bool logged; /* its client has done it already, under WRITE on all that it alters */
	uint64_t seq; /* below the RESULT's */

	uint64_t ino; /* for the RESULT */
	bool prepared; /* that inode, by this change */
	bool began;
	bool is_void; /* it succeeded, and changed nothing */
	bool went_across;
	unsigned int nr_inodes;
	struct mdt_inode *inodes[MDT_MAX_ALTERED];
	uint8_t parts[MDT_MAX_ALTERED];
};

void mdt_change_alters(struct mdt_change *change, struct mdt_inode *inode, unsigned int parts);
/* As mdt_see(), before the checks. The second is mdt_entry_find() after seeing the directory. */
int mdt_change_see(struct mdt_change *change, struct mdt_inode *inode, enum weft_part part);
int mdt_change_find(struct mdt_change *change, __le64 dir, struct mdt_bytes name,
		    struct mdt_entry *entry);
/* Returns 0, or MDT_WAIT after recalling what others hold, or -EWOULDBLOCK or -ENOLCK. */
int mdt_change_begin(struct mdt_change *change);
/* The reply has this inode's STATE, whether the change succeeds or not. */
void mdt_change_tells(struct mdt_change *change, struct mdt_inode *inode);

#endif
