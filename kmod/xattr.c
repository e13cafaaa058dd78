// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "change.h"
#include "lease.h"
#include "reply.h"
#include "xattr.h"

struct weft_xattrs {
	refcount_t refs;
	u64 seq;
	size_t size;
	u64 records[];
};

void weft_xattrs_put(struct weft_xattrs *xattrs)
{
	if (xattrs && refcount_dec_and_test(&xattrs->refs))
		kvfree(xattrs);
}

static void forget_cached(struct weft_inode *wi)
{
	spin_lock(&wi->lock);
	wi->xattrs_since = wi->seq + 1;
	spin_unlock(&wi->lock);
	forget_all_cached_acls(&wi->vfs);
}

static struct weft_xattrs *keep(struct weft_inode *wi, const struct weft_op *op)
{
	const struct weft_state *state = weft_op_state(op, wi->vfs.i_ino);
	size_t size = op->call.request.bulk_received;
	struct weft_xattrs *xattrs, *old;

	if (!state)
		return ERR_PTR(-EIO);
	xattrs = kvmalloc(sizeof(*xattrs) + size, GFP_KERNEL_ACCOUNT);
	if (!xattrs)
		return ERR_PTR(-ENOMEM);
	refcount_set(&xattrs->refs, 2);
	xattrs->seq = le64_to_cpu(state->seq);
	xattrs->size = size;
	memcpy(xattrs->records, op->bulk, size);
	spin_lock(&wi->lock);
	old = wi->xattrs;
	wi->xattrs = xattrs;
	spin_unlock(&wi->lock);
	weft_xattrs_put(old);
	return xattrs;
}

struct weft_writer weft_xattrs_seed(struct weft_inode *wi, size_t size)
{
	wi->xattrs = kvmalloc(sizeof(*wi->xattrs) + size, GFP_KERNEL_ACCOUNT);
	if (!wi->xattrs)
		return weft_writer(NULL, 0);
	refcount_set(&wi->xattrs->refs, 1);
	wi->xattrs->seq = 0;
	wi->xattrs->size = size;
	wi->has_xattrs = true;
	return weft_writer(wi->xattrs->records, size);
}

static struct weft_xattrs *fetch(struct weft_inode *wi)
{
	struct weft_inode_call *call;
	struct weft_xattrs *xattrs;
	struct weft_op *op;
	int error;

	op = weft_op_simple(wi->session, WEFT_OP_GET_XATTRS, WEFT_REC_INODE, sizeof(*call), NULL,
			    0);
	if (!op)
		return ERR_PTR(-ENOMEM);
	call = weft_op_record(op);
	call->ino = cpu_to_le64(wi->vfs.i_ino);
	weft_op_follow(op, wi);
	error = weft_op_add_bulk(op, WEFT_XATTRS_MAX, WNET_BULK_IN) ?: weft_op_ask(op);
	xattrs = error ? ERR_PTR(error) : keep(wi, op);
	weft_op_put(op);
	return xattrs;
}

/* NULL if there are none. */
static struct weft_xattrs *get_all(struct weft_inode *wi)
{
	struct weft_xattrs *xattrs;
	int error = weft_refresh_identity(wi);
	bool any;

	if (error)
		return ERR_PTR(error);
	spin_lock(&wi->lock);
	any = wi->has_xattrs;
	xattrs = any ? wi->xattrs : NULL;
	if (xattrs && xattrs->seq >= wi->xattrs_since &&
	    weft_lease_covers(&wi->lease[WEFT_IDENTITY], xattrs->seq))
		refcount_inc(&xattrs->refs);
	else
		xattrs = NULL;
	spin_unlock(&wi->lock);
	return xattrs || !any ? xattrs : fetch(wi);
}

int weft_xattr_get(struct weft_inode *wi, const char *name, void *value, size_t room)
{
	struct weft_xattrs *xattrs = get_all(wi);
	struct weft_reader reader;
	int result = -ENODATA;
	struct weft_xattr_entry entry;

	if (IS_ERR_OR_NULL(xattrs))
		return xattrs ? PTR_ERR(xattrs) : -ENODATA;
	reader = weft_reader(xattrs->records, xattrs->size);
	while (result == -ENODATA && weft_next_xattr(&reader, &entry)) {
		if (entry.name_size != strlen(name) || memcmp(entry.name, name, entry.name_size))
			continue;
		result = room && entry.value_size > room ? -ERANGE : entry.value_size;
		if (room && result > 0)
			memcpy(value, entry.value, entry.value_size);
	}
	weft_xattrs_put(xattrs);
	return result;
}

static bool may_list(const struct weft_xattr_entry *entry)
{
	return entry->name_size < XATTR_TRUSTED_PREFIX_LEN ||
	       memcmp(entry->name, XATTR_TRUSTED_PREFIX, XATTR_TRUSTED_PREFIX_LEN) ||
	       capable(CAP_SYS_ADMIN);
}

ssize_t weft_listxattr(struct dentry *dentry, char *list, size_t room)
{
	struct weft_xattrs *xattrs = get_all(weft_i(d_inode(dentry)));
	struct weft_reader reader;
	struct weft_xattr_entry entry;
	size_t used = 0;

	if (IS_ERR_OR_NULL(xattrs))
		return PTR_ERR_OR_ZERO(xattrs);
	reader = weft_reader(xattrs->records, xattrs->size);
	while (weft_next_xattr(&reader, &entry)) {
		if (!may_list(&entry))
			continue;
		if (used + entry.name_size < room) {
			memcpy(list + used, entry.name, entry.name_size);
			list[used + entry.name_size] = '\0';
		}
		used += entry.name_size + 1;
	}
	weft_xattrs_put(xattrs);
	return room && used > room ? -ERANGE : used;
}

void weft_xattr_write(struct weft_writer *writer, const char *name, const void *value, size_t size)
{
	size_t name_size = strlen(name);
	struct weft_xattr *xattr;
	char *tail;

	xattr = weft_write(writer, WEFT_REC_XATTR, sizeof(*xattr), NULL, name_size + size);
	xattr->name_size = cpu_to_le32(name_size);
	tail = (char *)weft_record_tail(weft_record_of(xattr));
	memcpy(tail, name, name_size);
	if (size)
		memcpy(tail + name_size, value, size);
}

static void change_abandoned(struct weft_op *op)
{
	forget_cached(op->held->wi);
}

int weft_xattrs_run_change(struct weft_inode *wi, struct weft_op *op)
{
	int error;

	weft_op_hold(op, &wi->vfs, WEFT_CHANGES_IDENTITY);
	op->on_abandon = change_abandoned;
	error = weft_op_run(op);
	forget_cached(wi);
	weft_op_put(op);
	return error;
}

int weft_xattr_set(struct weft_inode *wi, const char *name, const void *value, size_t size,
		   u32 flags, umode_t mode)
{
	size_t tail_size = weft_xattr_record_size(name, size);
	struct weft_set_xattr *set;
	struct weft_change change;
	struct weft_writer tail;
	int error;

	error = weft_change_create(&change, wi->session, WEFT_REC_SET_XATTR, sizeof(*set),
				   tail_size);
	if (error)
		return error;
	set = change.fixed;
	set->ino = cpu_to_le64(wi->vfs.i_ino);
	set->time = weft_now(&wi->vfs);
	set->flags = cpu_to_le32(flags);
	set->mode = cpu_to_le32(mode & S_IALLUGO);
	tail = weft_writer(change.tail, tail_size);
	weft_xattr_write(&tail, name, value, size);
	return weft_xattrs_run_change(wi, change.op);
}

static int handler_get(const struct xattr_handler *handler, struct dentry *dentry,
		       struct inode *inode, const char *name, void *value, size_t room)
{
	return weft_xattr_get(weft_i(inode), xattr_full_name(handler, name), value, room);
}

static int handler_set(const struct xattr_handler *handler, struct mnt_idmap *idmap,
		       struct dentry *dentry, struct inode *inode, const char *name,
		       const void *value, size_t size, int flags)
{
	u32 wire_flags = (flags & XATTR_CREATE ? WEFT_XATTR_CREATE : 0) |
			 (flags & XATTR_REPLACE ? WEFT_XATTR_REPLACE : 0) |
			 (value ? 0 : WEFT_XATTR_REMOVE);

	name = xattr_full_name(handler, name);
	/* Each chown removes security.capability, which few files have. */
	if (!value && flags & XATTR_REPLACE &&
	    weft_xattr_get(weft_i(inode), name, NULL, 0) == -ENODATA)
		return -ENODATA;
	return weft_xattr_set(weft_i(inode), name, value, size, wire_flags, 0);
}

#define HANDLER(name) \
	(&(const struct xattr_handler){ .prefix = (name), .get = handler_get, .set = handler_set })

const struct xattr_handler *weft_xattr_handlers[] = {
	HANDLER(XATTR_USER_PREFIX),
	HANDLER(XATTR_TRUSTED_PREFIX),
	HANDLER(XATTR_SECURITY_PREFIX),
	WEFT_ACL_HANDLERS NULL,
};
