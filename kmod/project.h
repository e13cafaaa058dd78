/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Project ids, through the ioctls of chattr(1). A directory always passes its own on. */
#ifndef WEFT_PROJECT_H
#define WEFT_PROJECT_H

#include <linux/fileattr.h>

#include "inode.h"

int weft_fileattr_get(struct dentry *dentry, struct fileattr *attr);
int weft_fileattr_set(struct mnt_idmap *idmap, struct dentry *dentry, struct fileattr *attr);

/* If not, mv(1) copies it, and so the project is charged. */
static inline bool weft_project_admits(const struct inode *dir, const struct inode *inode)
{
	u32 project = READ_ONCE(weft_i(dir)->project);

	return !project || project == READ_ONCE(weft_i(inode)->project);
}

#endif
