/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What inodes of every type do with their attributes. */
#ifndef WEFT_ATTR_H
#define WEFT_ATTR_H

#include "acl.h"
#include "project.h"
#include "xattr.h"

int weft_permission(struct mnt_idmap *idmap, struct inode *inode, int mask);
int weft_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat, u32 mask,
		 unsigned int flags);
int weft_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr);
WEFT_UPDATE_TIME(weft_update_time);

#define WEFT_ATTR_OPERATIONS                                                             \
	.permission = weft_permission, .getattr = weft_getattr, .setattr = weft_setattr, \
	.update_time = weft_update_time, .listxattr = weft_listxattr,                    \
	.fileattr_get = weft_fileattr_get, .fileattr_set = weft_fileattr_set

#endif
