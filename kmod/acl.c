// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "acl.h"
#include "scope.h"
#include "xattr.h"

static const char *name_of(int type)
{
	return type == ACL_TYPE_ACCESS ? XATTR_NAME_POSIX_ACL_ACCESS : XATTR_NAME_POSIX_ACL_DEFAULT;
}

static struct posix_acl *read_acl(struct weft_inode *wi, int type)
{
	for (;;) {
		int size = weft_xattr_get(wi, name_of(type), NULL, 0);
		struct posix_acl *acl;
		void *bytes;

		if (size <= 0)
			return !size || size == -ENODATA ? NULL : ERR_PTR(size);
		bytes = kvmalloc(size, GFP_KERNEL);
		if (!bytes)
			return ERR_PTR(-ENOMEM);
		size = weft_xattr_get(wi, name_of(type), bytes, size);
		acl = size < 0 ? ERR_PTR(size) : posix_acl_from_xattr(&init_user_ns, bytes, size);
		kvfree(bytes);
		/* Else it changed between the two calls. */
		if (size != -ERANGE && size != -ENODATA)
			return acl;
	}
}

struct posix_acl *weft_acl_get(struct inode *inode, int type, bool rcu)
{
	struct weft_inode *wi = weft_i(inode);
	struct posix_acl *acl;

	if (rcu)
		return ERR_PTR(-ECHILD);
	acl = read_acl(wi, type);
	/* This stops the VFS from caching it, as a recall from here on would. */
	if (!weft_inode_holds(wi, WEFT_IDENTITY))
		forget_cached_acl(inode, type);
	return acl;
}

int weft_acl_encode(struct weft_acl_value *value, struct posix_acl *acl, int type)
{
	*value = (struct weft_acl_value){};
	if (!acl)
		return 0;
	value->name = name_of(type);
	value->size = posix_acl_xattr_size(acl->a_count);
	value->bytes = weft_acl_to_xattr(acl, value->size);
	posix_acl_release(acl);
	return value->bytes ? 0 : -ENOMEM;
}

size_t weft_acl_record_size(const struct weft_acl_value *value)
{
	return value->bytes ? weft_xattr_record_size(value->name, value->size) : 0;
}

void weft_acl_write(struct weft_writer *writer, const struct weft_acl_value *value)
{
	if (value->bytes)
		weft_xattr_write(writer, value->name, value->bytes, value->size);
}

int weft_acl_set(struct mnt_idmap *idmap, struct weft_acl_target *target, struct posix_acl *acl,
		 int type)
{
	struct inode *inode = weft_acl_inode(target);
	struct weft_acl_value value;
	umode_t mode = 0;
	u32 flags = 0;
	int error;

	if (weft_sb(inode->i_sb)->nobody && !weft_caller_owns(inode))
		return -EPERM;
	if (type == ACL_TYPE_ACCESS && acl) {
		error = posix_acl_update_mode(idmap, inode, &mode, &acl);
		if (error)
			return error;
		flags = WEFT_XATTR_SET_MODE;
	}
	if (!acl)
		flags |= WEFT_XATTR_REMOVE;
	error = weft_acl_encode(&value, posix_acl_dup(acl), type) ?:
			weft_xattr_set(weft_i(inode), name_of(type), value.bytes, value.size, flags,
				       mode);
	kvfree(value.bytes);
	return error;
}
