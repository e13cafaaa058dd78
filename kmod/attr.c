// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "active.h"
#include "attr.h"
#include "change.h"
#include "commit.h"
#include "inline.h"
#include "prefetch.h"
#include "quota.h"
#include "scope.h"
#include "size.h"

#define IDENTITY_ATTRS (ATTR_MODE | ATTR_UID | ATTR_GID)
#define TIME_ATTRS (ATTR_ATIME | ATTR_MTIME)

int weft_permission(struct mnt_idmap *idmap, struct inode *inode, int mask)
{
	const struct cred *own;
	int error = 0;

	if (!weft_inode_holds(weft_i(inode), WEFT_IDENTITY))
		error = mask & MAY_NOT_BLOCK ? -ECHILD : weft_refresh_identity(weft_i(inode));
	if (error)
		return error;
	own = weft_squash_begin(inode->i_sb);
	error = generic_permission(idmap, inode, mask);
	weft_squash_end(own);
	return error;
}

static void fill_stat(struct weft_inode *wi, struct kstat *stat, u32 mask)
{
	spin_lock(&wi->lock);
	generic_fillattr(&nop_mnt_idmap, mask, &wi->vfs, stat);
	stat->btime = wi->btime;
	spin_unlock(&wi->lock);
	stat->result_mask |= STATX_BTIME;
	if (!S_ISREG(stat->mode))
		return;
	stat->blksize = WNET_MAX_BULK;
	if (mask & STATX_DIOALIGN) {
		/* Any will do, but programs size and allocate their buffers by these. */
		stat->dio_mem_align = 512;
		stat->dio_offset_align = 512;
		stat->result_mask |= STATX_DIOALIGN;
	}
}

int weft_getattr(struct mnt_idmap *idmap, const struct path *path, struct kstat *stat, u32 mask,
		 unsigned int flags)
{
	const u32 content = STATX_ATIME | STATX_MTIME | STATX_CTIME | STATX_SIZE | STATX_BLOCKS;
	struct weft_use use = { .flags = WEFT_USE_IDENTITY | WEFT_USE_MAY_DIRECT };
	struct weft_inode *wi = weft_i(d_inode(path->dentry));
	int error = 0;

	weft_prefetch_used(wi, WEFT_TO_STAT);
	if (flags & AT_STATX_DONT_SYNC) {
		fill_stat(wi, stat, mask);
	} else if (!S_ISREG(wi->vfs.i_mode)) {
		error = weft_refresh_all(wi);
		fill_stat(wi, stat, mask);
	} else if (!(mask & content)) {
		/* This does not disturb a writer. */
		error = weft_refresh_identity(wi);
		fill_stat(wi, stat, mask);
		if (!weft_inode_holds(wi, WEFT_CONTENT) || READ_ONCE(wi->size_unknown))
			stat->result_mask &= ~content;
	} else {
		error = weft_use_begin(wi, &use);
		if (error)
			return error;
		if (use.mode == WEFT_DIRECT)
			error = weft_size_glimpse(wi, &use);
		fill_stat(wi, stat, mask);
		weft_use_end(wi, &use);
	}
	return error;
}

/* Only for reads: an inode is S_NOCMTIME. The MDT hears of it when the lease goes back. */
WEFT_UPDATE_TIME(weft_update_time)
{
	struct weft_inode *wi = weft_i(inode);

	if (WEFT_UPDATES_ATIME) {
		spin_lock(&wi->lock);
		inode_set_atime_to_ts(inode, current_time(inode));
		wi->atime_unsent = true;
		spin_unlock(&wi->lock);
	}
	return 0;
}

static int acl_for_mode(struct inode *inode, umode_t mode, struct weft_acl_value *value)
{
	struct posix_acl *acl = get_inode_acl(inode, ACL_TYPE_ACCESS);

	if (IS_ERR_OR_NULL(acl))
		return PTR_ERR_OR_ZERO(acl);
	return __posix_acl_chmod(&acl, GFP_KERNEL, mode) ?:
		       weft_acl_encode(value, acl, ACL_TYPE_ACCESS);
}

static void describe(struct weft_setattr *set, struct inode *inode, const struct iattr *attr,
		     unsigned int valid)
{
	u32 wire_valid = 0;

	set->ino = cpu_to_le64(inode->i_ino);
	set->time = weft_time_to_wire(attr->ia_ctime);
	if (valid & ATTR_MODE) {
		wire_valid |= WEFT_SET_MODE;
		set->mode = cpu_to_le32(attr->ia_mode & S_IALLUGO);
	}
	if (valid & ATTR_UID) {
		wire_valid |= WEFT_SET_UID;
		set->uid = cpu_to_le32(from_kuid(&init_user_ns, attr->ia_uid));
	}
	if (valid & ATTR_GID) {
		wire_valid |= WEFT_SET_GID;
		set->gid = cpu_to_le32(from_kgid(&init_user_ns, attr->ia_gid));
	}
	if (valid & ATTR_ATIME) {
		wire_valid |= WEFT_SET_ATIME;
		set->atime = weft_time_to_wire(attr->ia_atime);
		WRITE_ONCE(weft_i(inode)->atime_unsent, false);
	}
	if (valid & ATTR_MTIME) {
		wire_valid |= WEFT_SET_MTIME;
		set->mtime = weft_time_to_wire(attr->ia_mtime);
	}
	set->valid = cpu_to_le32(wire_valid);
}

static void apply(struct inode *inode, const struct iattr *attr, unsigned int valid)
{
	spin_lock(&weft_i(inode)->lock);
	if (valid & ATTR_MODE)
		inode->i_mode = (inode->i_mode & S_IFMT) | (attr->ia_mode & S_IALLUGO);
	if (valid & ATTR_UID)
		inode->i_uid = attr->ia_uid;
	if (valid & ATTR_GID)
		inode->i_gid = attr->ia_gid;
	if (valid & ATTR_ATIME)
		inode_set_atime_to_ts(inode, attr->ia_atime);
	if (valid & ATTR_MTIME)
		inode_set_mtime_to_ts(inode, attr->ia_mtime);
	inode_set_ctime_to_ts(inode, weft_later(attr->ia_ctime, inode_get_ctime(inode)));
	spin_unlock(&weft_i(inode)->lock);
}

/* Returns 0, an error, or 1 if the MDT must be asked. */
static int log_setattr(struct inode *inode, const struct iattr *attr, unsigned int valid)
{
	bool content = valid & TIME_ATTRS, identity = valid & IDENTITY_ATTRS || !content;
	struct weft_session *session = weft_session_of(inode);
	struct weft_setattr *set;

	if (!weft_change_may_log(inode, identity ? WEFT_IDENTITY : WEFT_CONTENT))
		return 1;
	set = weft_oplog_begin(session, WEFT_REC_SETATTR, sizeof(*set), 0);
	if (IS_ERR(set))
		return PTR_ERR(set);
	if ((identity && !weft_change_claim(inode, WEFT_IDENTITY, U64_MAX)) ||
	    (content && !weft_change_claim(inode, WEFT_CONTENT, U64_MAX))) {
		weft_oplog_cancel(session);
		return 1;
	}
	describe(set, inode, attr, valid);
	apply(inode, attr, valid);
	weft_oplog_end(session, weft_i(inode)->born_shared);
	return 0;
}

static int set_on_mdt(struct inode *inode, const struct iattr *attr, unsigned int valid)
{
	struct weft_acl_value acl = {};
	struct weft_change change;
	struct weft_writer tail;
	int error = valid & ATTR_MODE ? acl_for_mode(inode, attr->ia_mode, &acl) : 0;

	if (!error && !acl.bytes) {
		int logged = log_setattr(inode, attr, valid);

		if (logged <= 0)
			return logged;
	}
	error = error ?:
			weft_change_create(&change, weft_session_of(inode), WEFT_REC_SETATTR,
					   sizeof(struct weft_setattr), weft_acl_record_size(&acl));
	if (!error) {
		describe(change.fixed, inode, attr, valid);
		tail = weft_writer(change.tail, weft_acl_record_size(&acl));
		weft_acl_write(&tail, &acl);
		error = weft_xattrs_run_change(weft_i(inode), change.op);
	}
	kvfree(acl.bytes);
	return error;
}

static void set_times(struct weft_inode *wi, const struct iattr *attr)
{
	struct inode *inode = &wi->vfs;

	spin_lock(&wi->lock);
	if (attr->ia_valid & ATTR_ATIME) {
		inode_set_atime_to_ts(inode, attr->ia_atime);
		wi->atime_unsent = false;
		wi->unsent |= WEFT_COMMIT_ATIME;
	}
	if (attr->ia_valid & ATTR_MTIME) {
		inode_set_mtime_to_ts(inode, attr->ia_mtime);
		wi->unsent |= WEFT_COMMIT_MTIME;
	}
	inode_set_ctime_to_ts(inode, weft_later(attr->ia_ctime, inode_get_ctime(inode)));
	wi->unsent |= WEFT_COMMIT_CTIME;
	weft_activate(wi);
	spin_unlock(&wi->lock);
}

/* A regular file's size and times belong to the holder of its content. */
static int set_content(struct weft_inode *wi, const struct iattr *attr)
{
	struct weft_use use = { .flags = WEFT_USE_WRITE };
	int error;

	if (attr->ia_valid & ATTR_SIZE && attr->ia_size > WEFT_INLINE_MAX)
		use.flags |= WEFT_USE_NOT_INLINE;
	error = weft_use_begin(wi, &use);
	if (error)
		return error;
	if (attr->ia_valid & ATTR_SIZE)
		error = inode_newsize_ok(&wi->vfs, attr->ia_size);
	if (!error && attr->ia_valid & (TIME_ATTRS | ATTR_CTIME))
		set_times(wi, attr);
	if (!error && attr->ia_valid & ATTR_SIZE) {
		/* truncate(2) leaves the times to the filesystem. */
		if (!(attr->ia_valid & ATTR_MTIME) && attr->ia_size != i_size_read(&wi->vfs))
			weft_touch(wi);
		error = weft_size_truncate(wi, &use, attr->ia_size);
	}
	error = error ?: min(weft_inline_store(wi), 0);
	weft_use_end(wi, &use);
	return error ?: IS_SYNC(&wi->vfs) ? weft_commit(wi, 0) : 0;
}

/* The VFS chose the bits to drop by a mode that another client may have changed since. */
static void drop_setid_bits(struct mnt_idmap *idmap, struct inode *inode, struct iattr *attr)
{
	unsigned int drop = attr->ia_valid & (ATTR_KILL_SUID | ATTR_KILL_SGID);
	umode_t mode = inode->i_mode;

	if (!drop && (attr->ia_valid & (ATTR_SIZE | ATTR_MODE)) != ATTR_SIZE)
		return;
	if (attr->ia_valid & ATTR_SIZE)
		drop = setattr_should_drop_suidgid(idmap, inode);
	else if (mode & 0010)
		drop |= ATTR_KILL_SGID;
	attr->ia_mode = mode & ~(drop & ATTR_KILL_SUID ? S_ISUID : 0) &
			~(drop & ATTR_KILL_SGID ? S_ISGID : 0);
	if (attr->ia_mode == mode)
		attr->ia_valid &= ~ATTR_MODE;
	else
		attr->ia_valid |= ATTR_MODE | (attr->ia_valid & ATTR_SIZE ? ATTR_FORCE : 0);
}

static bool changes_group(const struct inode *inode, const struct iattr *attr)
{
	return attr->ia_valid & ATTR_GID && !gid_eq(attr->ia_gid, inode->i_gid);
}

/* The log must get nothing that the MDT would refuse. */
static int check_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	const struct cred *own = weft_squash_begin(dentry->d_sb);
	unsigned int valid = attr->ia_valid;
	kgid_t gid;
	int error;

	/* The size is checked under the lease. */
	attr->ia_valid &= ~ATTR_SIZE;
	error = setattr_prepare(idmap, dentry, attr);
	attr->ia_valid |= valid & ATTR_SIZE;
	weft_squash_end(own);
	if (error || !weft_sb(dentry->d_sb)->nobody)
		return error;
	if ((valid & ATTR_UID && uid_eq(attr->ia_uid, GLOBAL_ROOT_UID)) ||
	    (changes_group(d_inode(dentry), attr) && gid_eq(attr->ia_gid, GLOBAL_ROOT_GID)))
		return -EPERM;
	gid = valid & ATTR_GID ? attr->ia_gid : d_inode(dentry)->i_gid;
	if (valid & ATTR_MODE && attr->ia_mode & S_ISGID && !d_is_dir(dentry) &&
	    gid_eq(gid, GLOBAL_ROOT_GID))
		attr->ia_mode &= ~S_ISGID;
	return 0;
}

/* As on a local disk, root may give a file to those who have no room for it. */
static int set_within_quota(struct inode *inode, const struct iattr *attr, unsigned int valid)
{
	struct weft_mount *mount = weft_sb(inode->i_sb);
	u32 ids[WEFT_QUOTA_TYPES] = {};
	struct weft_claim claim = {};
	int error = 0;

	if (changes_group(inode, attr) && weft_has_quotas(mount, WEFT_QUOTA_GROUP) &&
	    (mount->nobody || !capable(CAP_SYS_RESOURCE))) {
		ids[WEFT_QUOTA_GROUP] = from_kgid(&init_user_ns, attr->ia_gid);
		error = weft_quota_claim(mount, &claim, ids, READ_ONCE(inode->i_blocks) * 512, 1);
	}
	error = error ?: set_on_mdt(inode, attr, valid);
	weft_quota_end(mount, &claim, !error);
	return error;
}

int weft_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	bool for_holder = S_ISREG(inode->i_mode) && attr->ia_valid & (ATTR_SIZE | TIME_ATTRS);
	int error = weft_refresh_identity(weft_i(inode));
	unsigned int valid;

	if (error)
		return error;
	drop_setid_bits(idmap, inode, attr);
	error = check_setattr(idmap, dentry, attr);
	if (error)
		return error;
	valid = attr->ia_valid;
	if (valid & IDENTITY_ATTRS || (!for_holder && valid & (TIME_ATTRS | ATTR_CTIME)))
		error = set_within_quota(inode, attr, for_holder ? valid & IDENTITY_ATTRS : valid);
	if (!error && for_holder)
		error = set_content(weft_i(inode), attr);
	return error;
}

/* A link never changes, so the VFS may keep it in i_link. */
static const char *weft_get_link(struct dentry *dentry, struct inode *inode,
				 struct delayed_call *done)
{
	const struct weft_inode_call *answer;
	struct weft_inode_call *call;
	struct weft_op *op;
	char *link = NULL;
	int error;

	if (!dentry)
		return ERR_PTR(-ECHILD);
	op = weft_op_simple(weft_session_of(inode), WEFT_OP_READLINK, WEFT_REC_INODE, sizeof(*call),
			    NULL, 0);
	if (!op)
		return ERR_PTR(-ENOMEM);
	call = weft_op_record(op);
	call->ino = cpu_to_le64(inode->i_ino);
	weft_op_follow(op, weft_i(inode));
	error = weft_op_ask(op);
	answer = error ? NULL : weft_op_reply(op, WEFT_REC_INODE, sizeof(*answer));
	if (answer)
		link = kmemdup_nul(weft_record_tail(weft_record_of(answer)),
				   weft_record_tail_size(weft_record_of(answer)), GFP_KERNEL);
	weft_op_put(op);
	if (!link)
		return ERR_PTR(error ?: answer ? -ENOMEM : -EIO);
	if (cmpxchg_release(&inode->i_link, NULL, link))
		kfree(link);
	return READ_ONCE(inode->i_link);
}

const struct inode_operations weft_file_inode_ops = {
	WEFT_ATTR_OPERATIONS,
	WEFT_ACL_OPERATIONS,
};

const struct inode_operations weft_symlink_inode_ops = {
	WEFT_ATTR_OPERATIONS,
	.get_link = weft_get_link,
};
