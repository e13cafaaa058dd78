/* SPDX-License-Identifier: GPL-2.0-or-later */
/* POSIX ACLs, which are stored as the xattrs that programs see. */
#ifndef WEFT_ACL_H
#define WEFT_ACL_H

#include <linux/fs.h>
#include <linux/posix_acl.h>

#include "inode.h"

struct posix_acl *weft_acl_get(struct inode *inode, int type, bool rcu);
int weft_acl_set(struct mnt_idmap *idmap, struct weft_acl_target *target, struct posix_acl *acl,
		 int type);

/* An ACL on its way to the MDT. All zero for none. */
struct weft_acl_value {
	const char *name;
	void *bytes;
	size_t size;
};

/* Takes over @acl, which may be NULL. */
int weft_acl_encode(struct weft_acl_value *value, struct posix_acl *acl, int type);
size_t weft_acl_record_size(const struct weft_acl_value *value);
void weft_acl_write(struct weft_writer *writer, const struct weft_acl_value *value);

#endif
