// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/xattr.h"

#include <stdlib.h>

int mdt_xattrs_read(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes *xattrs)
{
	struct mdt_key key = MDT_KEY(XATTRS, mdt_ino(inode), 0);
	int error;

	*xattrs = mdt_bytes_copy(inode->xattrs);
	if (inode->xattrs_dirty || !mdt_has(inode, WEFT_ATTR_HAS_XATTRS))
		return 0;
	error = mdt_store_get(mdt->store, key, xattrs);
	return error == -ENOENT ? mdt_store_damaged(mdt->store, key) : error;
}

static int check(const struct weft_xattr *xattr)
{
	size_t name_size = le32_to_cpu(xattr->name_size);
	struct mdt_bytes tail = mdt_tail(xattr);

	if (name_size > tail.size || memchr(tail.data, 0, name_size))
		return -EINVAL;
	if (!name_size || name_size > WEFT_NAME_MAX)
		return -ERANGE;
	return tail.size - name_size > WEFT_XATTR_VALUE_MAX ? -E2BIG : 0;
}

static const struct weft_record *find(struct mdt_bytes xattrs, const struct weft_xattr *wanted)
{
	struct weft_reader reader = weft_reader(xattrs.data, xattrs.size);
	size_t name_size = le32_to_cpu(wanted->name_size);
	const struct weft_xattr *xattr;

	while ((xattr = weft_read_type(&reader, WEFT_REC_XATTR, sizeof(*xattr))))
		if (xattr->name_size == wanted->name_size && mdt_tail(xattr).size >= name_size &&
		    !memcmp(mdt_tail(xattr).data, mdt_tail(wanted).data, name_size))
			return weft_record_of(xattr);
	return NULL;
}

static int apply(struct mdt_bytes *xattrs, const struct weft_xattr *xattr, uint32_t flags)
{
	char *old = (char *)find(*xattrs, xattr);
	struct mdt_bytes tail = mdt_tail(xattr);
	size_t size = WEFT_RECORD_SIZE(sizeof(*xattr), tail.size);
	struct weft_writer writer;
	struct weft_xattr *copy;

	if (old && flags & WEFT_XATTR_CREATE)
		return -EEXIST;
	if (!old && flags & WEFT_XATTR_REPLACE)
		return -ENODATA;
	if (old) {
		size_t old_size = weft_record_size((struct weft_record *)old);

		xattrs->size -= old_size;
		memmove(old, old + old_size, (char *)xattrs->data + xattrs->size - old);
	}
	if (flags & WEFT_XATTR_REMOVE)
		return 0;
	if (xattrs->size + size > WEFT_XATTRS_MAX)
		return -ENOSPC;
	xattrs->data = weft_realloc(xattrs->data, xattrs->size + size, 1);
	writer = weft_writer((char *)xattrs->data + xattrs->size, size);
	xattrs->size += size;
	copy = weft_write(&writer, WEFT_REC_XATTR, sizeof(*copy), tail.data, tail.size);
	copy->name_size = xattr->name_size;
	return 0;
}

int mdt_xattrs_edit(struct mdt_bytes *xattrs, struct mdt_bytes records, uint32_t flags)
{
	struct weft_reader reader = weft_reader(records.data, records.size);
	const struct weft_record *record;
	int count = 0;

	while ((record = weft_read(&reader))) {
		const struct weft_xattr *xattr;
		int error;

		if (le16_to_cpu(record->type) != WEFT_REC_XATTR)
			continue;
		if (++count > MDT_XATTRS_PER_CHANGE)
			return -E2BIG;
		xattr = weft_record_fixed(record, WEFT_REC_XATTR, sizeof(*xattr));
		error = xattr ? check(xattr) ?: apply(xattrs, xattr, flags) : -EINVAL;
		if (error)
			return error;
	}
	return reader.left ? -EINVAL : count;
}

void mdt_xattrs_replace(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes *xattrs)
{
	free(inode->xattrs.data);
	inode->xattrs = *xattrs;
	inode->xattrs_dirty = true;
	mdt_set_flag(inode, WEFT_ATTR_HAS_XATTRS, xattrs->size);
	mdt_inode_dirty(mdt, inode);
	*xattrs = (struct mdt_bytes){ 0 };
}
