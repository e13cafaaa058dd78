// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/attr.h"

#include <stdlib.h>
#include "servers/mdt/commit.h"
#include "servers/mdt/xattr.h"

#define SET_IDENTITY (WEFT_SET_MODE | WEFT_SET_UID | WEFT_SET_GID)
#define SET_TIMES (WEFT_SET_ATIME | WEFT_SET_MTIME)
#define XATTR_FLAGS \
	(WEFT_XATTR_CREATE | WEFT_XATTR_REPLACE | WEFT_XATTR_REMOVE | WEFT_XATTR_SET_MODE)

static void set_permissions(struct mdt_inode *inode, __le32 mode)
{
	inode->stored.attr.mode = cpu_to_le32(mdt_mode(inode) & S_IFMT) | mode;
}

/* Begins the change, and edits the xattrs if it may. @only: how many records, unless zero. */
static int begin_with_xattrs(struct mdt_change *change, struct mdt_inode *inode,
			     struct mdt_bytes records, uint32_t flags, int only)
{
	struct mdt *mdt = change->mdt;
	struct mdt_bytes xattrs;
	int error = mdt_xattrs_read(mdt, inode, &xattrs);
	size_t size_before = xattrs.size;

	if (!error) {
		int count = mdt_xattrs_edit(&xattrs, records, flags);

		error = count < 0 ? count : only && count != only ? -EINVAL : 0;
	}
	if (!error && xattrs.size > size_before)
		error = mdt_check_room(mdt);
	mdt_change_alters(change, inode, MDT_IDENTITY_BIT);
	error = error ?: mdt_change_begin(change);
	if (!error)
		mdt_xattrs_replace(mdt, inode, &xattrs);
	free(xattrs.data);
	return error;
}

static int check_setattr(const struct weft_setattr *set)
{
	uint32_t valid = le32_to_cpu(set->valid);

	if (valid & ~(SET_IDENTITY | SET_TIMES))
		return -EOPNOTSUPP;
	if (!mdt_time_is_valid(&set->time) ||
	    (valid & WEFT_SET_MODE && le32_to_cpu(set->mode) & ~ALLPERMS) ||
	    (valid & WEFT_SET_ATIME && !mdt_time_is_valid(&set->atime)) ||
	    (valid & WEFT_SET_MTIME && !mdt_time_is_valid(&set->mtime)))
		return -EINVAL;
	return 0;
}

int mdt_change_setattr(struct mdt_change *change, const void *record)
{
	const struct weft_setattr *set = record;
	uint32_t valid = le32_to_cpu(set->valid);
	struct mdt_inode *inode;
	struct weft_attr *attr;
	int error = check_setattr(set) ?: mdt_inode_get(change->mdt, le64_to_cpu(set->ino), &inode);

	if (error)
		return error;
	if (valid & SET_TIMES && mdt_is_file(inode))
		return -EINVAL;
	change->ino = mdt_ino(inode);
	/* A squashed client must not go on writing under a lease that it could not reclaim. */
	if (valid & SET_TIMES ||
	    (valid & WEFT_SET_UID && !set->uid && inode->stored.attr.uid && !change->logged))
		mdt_change_alters(change, inode, MDT_CONTENT_BIT);
	if (valid & SET_IDENTITY || !valid)
		mdt_change_alters(change, inode, MDT_IDENTITY_BIT);
	error = mdt_tail(set).size ? begin_with_xattrs(change, inode, mdt_tail(set), 0, 0) :
				     mdt_change_begin(change);
	if (error)
		return error;

	attr = &inode->stored.attr;
	if (valid & WEFT_SET_MODE)
		set_permissions(inode, set->mode);
	if (valid & WEFT_SET_UID)
		attr->uid = set->uid;
	if (valid & WEFT_SET_GID)
		attr->gid = set->gid;
	if (valid & WEFT_SET_ATIME)
		mdt_time_set(&attr->atime, &set->atime);
	if (valid & WEFT_SET_MTIME) {
		mdt_time_set(&attr->mtime, &set->mtime);
		mdt_note_mtime_set(inode, change->seq);
	}
	mdt_inode_touch(change->mdt, inode, &set->time);
	return 0;
}

int mdt_change_set_xattr(struct mdt_change *change, const void *record)
{
	const struct weft_set_xattr *set = record;
	uint32_t flags = le32_to_cpu(set->flags);
	struct mdt_inode *inode;
	int error;

	if (flags & ~XATTR_FLAGS)
		return -EOPNOTSUPP;
	if (!mdt_time_is_valid(&set->time) ||
	    (flags & WEFT_XATTR_SET_MODE && le32_to_cpu(set->mode) & ~ALLPERMS))
		return -EINVAL;
	error = mdt_inode_get(change->mdt, le64_to_cpu(set->ino), &inode);
	error = error ?: begin_with_xattrs(change, inode, mdt_tail(set), flags, 1);
	if (error)
		return error;
	change->ino = mdt_ino(inode);
	if (flags & WEFT_XATTR_SET_MODE)
		set_permissions(inode, set->mode);
	mdt_inode_touch(change->mdt, inode, &set->time);
	return 0;
}

/* A directory's content goes too, since those who log creates in it foresee their project. */
int mdt_change_set_project(struct mdt_change *change, const void *record)
{
	const struct weft_set_project *set = record;
	struct mdt_inode *inode;
	int error = mdt_inode_get(change->mdt, le64_to_cpu(set->ino), &inode);

	if (error || !mdt_time_is_valid(&set->time))
		return error ?: -EINVAL;
	change->ino = mdt_ino(inode);
	mdt_change_alters(change, inode,
			  MDT_IDENTITY_BIT | (mdt_is_dir(inode) ? MDT_CONTENT_BIT : 0));
	error = mdt_change_begin(change);
	if (error)
		return error;
	inode->stored.attr.project = set->project;
	mdt_inode_touch(change->mdt, inode, &set->time);
	return 0;
}
