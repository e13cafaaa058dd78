/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations of a directory that make an inode. */
#ifndef WEFT_CREATE_H
#define WEFT_CREATE_H

#include "inode.h"

int weft_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode,
	       dev_t rdev);
int weft_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode,
		bool exclusive);
WEFT_MKDIR(weft_mkdir);
int weft_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		 const char *path);
int weft_atomic_open(struct inode *dir, struct dentry *dentry, struct file *file,
		     unsigned int flags, umode_t mode);
int weft_tmpfile(struct mnt_idmap *idmap, struct inode *dir, struct file *file, umode_t mode);

#endif
