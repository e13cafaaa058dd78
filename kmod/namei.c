// SPDX-License-Identifier: GPL-2.0-or-later
/* A directory's operations: adding, removing and moving names. */
#include <linux/namei.h>
#include <linux/slab.h>

#include "active.h"
#include "attr.h"
#include "change.h"
#include "create.h"
#include "dentry.h"
#include "direct.h"
#include "lease.h"
#include "prefetch.h"
#include "shards.h"
#include "writeback.h"

#define ASK_MDT 1 /* the change cannot be logged */

static void write_link(struct weft_link *link, struct inode *dir, const struct dentry *dentry,
		       const struct inode *inode, u32 flags)
{
	link->dir = cpu_to_le64(dir->i_ino);
	link->ino = cpu_to_le64(inode->i_ino);
	link->time = weft_now(dir);
	link->flags = cpu_to_le32(flags);
	memcpy((void *)weft_record_tail(weft_record_of(link)), dentry->d_name.name,
	       dentry->d_name.len);
}

static void write_rename(struct weft_rename *rename, struct dentry *old, struct dentry *new,
			 unsigned int flags)
{
	char *tail = (char *)weft_record_tail(weft_record_of(rename));
	struct inode *old_dir = d_inode(old->d_parent);

	*rename = (struct weft_rename){
		.old_dir = cpu_to_le64(old_dir->i_ino),
		.new_dir = cpu_to_le64(d_inode(new->d_parent)->i_ino),
		.ino = cpu_to_le64(d_inode(old)->i_ino),
		.replaced_ino = cpu_to_le64(d_inode(new) ? d_inode(new)->i_ino : 0),
		.time = weft_now(old_dir),
		.flags = cpu_to_le32((flags & RENAME_NOREPLACE ? WEFT_RENAME_NOREPLACE : 0) |
				     (flags & RENAME_EXCHANGE ? WEFT_RENAME_EXCHANGE : 0)),
		.old_name_size = cpu_to_le32(old->d_name.len),
	};
	memcpy(tail, old->d_name.name, old->d_name.len);
	memcpy(tail + old->d_name.len, new->d_name.name, new->d_name.len);
}

/* Nothing may be logged in a directory that is on its way out, even if the caller is killed. */
static u32 parts_to_unname(const struct inode *inode)
{
	return WEFT_CHANGES_IDENTITY | (inode && S_ISDIR(inode->i_mode) ? WEFT_CHANGES_CONTENT : 0);
}

/* A change of names, which goes to the MDT that holds the first. */
struct name_change {
	u16 type;
	u32 flags;
	struct dentry *name, *new_name; /* the second only for RENAME */
	struct inode *inode;
};

static int build_link(struct weft_change *change, struct weft_session *holder,
		      const struct name_change *what)
{
	struct inode *dir = d_inode(what->name->d_parent);
	int error = weft_change_create(change, holder, what->type, sizeof(struct weft_link),
				       what->name->d_name.len);

	if (error)
		return error;
	write_link(change->fixed, dir, what->name, what->inode, what->flags);
	weft_op_hold(change->op, dir, WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, what->inode, parts_to_unname(what->inode));
	return 0;
}

static int build_rename(struct weft_change *change, struct weft_session *holder,
			const struct name_change *what)
{
	struct dentry *old = what->name, *new = what->new_name;
	int error = weft_change_create(change, holder, WEFT_REC_RENAME, sizeof(struct weft_rename),
				       old->d_name.len + new->d_name.len);

	if (error)
		return error;
	write_rename(change->fixed, old, new, what->flags);
	weft_op_hold(change->op, d_inode(old->d_parent), WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, d_inode(new->d_parent), WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, d_inode(old), WEFT_CHANGES_IDENTITY);
	weft_op_hold(change->op, d_inode(new), parts_to_unname(d_inode(new)));
	return 0;
}

/* The request follows its own session's log. It is sent once its inodes' others are answered. */
static int run_after_logs(struct weft_op *op, int losses)
{
	unsigned int i;

	for (i = 0; i < op->nr_held; i++) {
		struct weft_inode *wi = op->held[i].wi;

		weft_op_show_capability(op, &wi->vfs);
		if (wi->session == op->call.session)
			continue;
		if (weft_oplog_sync(wi->session))
			return -EINTR;
		if (weft_oplog_losses(weft_mount_of(wi)) != losses)
			return -EIO;
	}
	return weft_op_run(op);
}

/* Returns the answered request, or an error pointer. */
static struct weft_op *run_change(const struct name_change *what)
{
	struct weft_inode *dir = weft_i(d_inode(what->name->d_parent));
	u64 cookie = weft_cookie_of(dir, &what->name->d_name);
	int losses = weft_oplog_losses(weft_mount_of(dir)), error;

	do {
		struct weft_session *holder = weft_shards_holder(dir, cookie);
		struct weft_change change;

		if (IS_ERR(holder))
			return ERR_CAST(holder);
		error = what->new_name ? build_rename(&change, holder, what) :
					 build_link(&change, holder, what);
		if (error)
			break;
		error = run_after_logs(change.op, losses);
		if (!error)
			return change.op;
		weft_op_put(change.op);
		if (error == -EREMOTE)
			error = weft_shards_redirect(dir, cookie, holder);
	} while (!error);
	return ERR_PTR(error);
}

static struct weft_op *run_link(u16 type, struct dentry *dentry, struct inode *inode, u32 flags)
{
	return run_change(&(struct name_change){
		.type = type, .flags = flags, .name = dentry, .inode = inode });
}

static bool are_near(const struct inode *a, const struct inode *b)
{
	return weft_session_of(a) == weft_session_of(b);
}

static bool may_log(const struct inode *dir, const struct inode *inode)
{
	return weft_change_may_log(dir, WEFT_CONTENT) &&
	       (!inode || (are_near(dir, inode) && weft_change_may_log(inode, WEFT_IDENTITY)));
}

/* Claims a name's directory, and its inode if it has one. */
static bool claim_name(struct inode *dir, const struct dentry *dentry)
{
	u64 seq = READ_ONCE(dentry->d_time);

	if (d_really_is_negative(dentry))
		return weft_change_claim(dir, WEFT_CONTENT, seq);
	return weft_change_claim(dir, WEFT_CONTENT, U64_MAX) &&
	       weft_change_claim(d_inode(dentry), WEFT_IDENTITY, seq);
}

/* A directory must be known to be empty, and stay so. */
static bool claim_removal(struct inode *inode)
{
	u64 seq;

	return !inode || !S_ISDIR(inode->i_mode) ||
	       (weft_names_are_none(weft_i(inode), &seq) &&
		weft_change_claim(inode, WEFT_CONTENT, seq));
}

static void drop_link(struct inode *inode, const struct weft_time *time)
{
	weft_change_touch(inode, S_ISDIR(inode->i_mode) ? -(int)inode->i_nlink : -1, time);
}

/* The space of its objects returns only after the MDT has heard. */
static void hurry_if_large(struct inode *removed)
{
	if (removed && !removed->i_nlink && i_size_read(removed) > SZ_1M)
		weft_oplog_hurry(weft_session_of(removed));
}

/*
 * A name that publishes a file must not outlive the file's data, should this client crash or be
 * evicted. The change goes to @dir's MDT, where it follows the log and fails with it. Other logs
 * must have arrived.
 */
static int flush_before_naming(struct dentry *dentry, struct inode *dir)
{
	struct weft_session *session = weft_session_of(d_inode(dentry));
	bool follows = are_near(dir, d_inode(dentry)) && !READ_ONCE(weft_i(dir)->is_split);
	int losses = weft_oplog_losses(session->mount), error = 0;

	if (d_is_dir(dentry)) {
		error = weft_active_flush_below(dentry);
		error = error ?: weft_oplog_sync_all(session->mount, follows ? session : NULL);
	} else if (d_is_reg(dentry)) {
		error = weft_writeback_flush(weft_i(d_inode(dentry)), 0, LLONG_MAX);
		error = error ?: weft_direct_sync(weft_i(d_inode(dentry)));
		if (!error && !follows)
			error = weft_oplog_sync(session);
	}
	return error ?: weft_oplog_losses(session->mount) != losses ? -EIO : 0;
}

static int log_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	struct weft_session *session = weft_session_of(dir);
	struct inode *inode = d_inode(old);
	struct weft_link *link;

	if (!may_log(dir, inode) || !READ_ONCE(session->oplog.allowance))
		return ASK_MDT;
	link = weft_oplog_begin(session, WEFT_REC_LINK, sizeof(*link), dentry->d_name.len);
	if (IS_ERR(link))
		return PTR_ERR(link);
	if (!claim_name(dir, dentry) || !weft_change_claim(inode, WEFT_IDENTITY, U64_MAX)) {
		weft_oplog_cancel(session);
		return ASK_MDT;
	}
	write_link(link, dir, dentry, inode, 0);
	weft_change_touch_dir(dir, 0, &link->time);
	weft_change_touch(inode, 1, &link->time);
	/* No new lease can begin before the log is answered. */
	WRITE_ONCE(dentry->d_time, weft_i(inode)->lease[WEFT_IDENTITY].since);
	weft_oplog_end(session, false);
	return 0;
}

static int weft_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(old);
	int error;

	if (!weft_project_admits(dir, inode))
		return -EXDEV;
	error = flush_before_naming(old, dir) ?: log_link(old, dir, dentry);
	if (error == ASK_MDT) {
		struct weft_op *op = run_link(WEFT_REC_LINK, dentry, inode, 0);

		if (IS_ERR(op))
			return PTR_ERR(op);
		if (!weft_dentry_vouch(dentry, inode, op))
			WRITE_ONCE(dentry->d_time, 0);
		weft_op_put(op);
		/* No STATE came from across MDTs, and the VFS goes by whether the count is zero. */
		if (!inode->i_nlink)
			weft_refresh_identity(weft_i(inode));
	} else if (error) {
		return error;
	}
	weft_names_set(weft_i(dir), &dentry->d_name, inode);
	ihold(inode);
	d_drop(dentry);
	d_add(dentry, inode);
	return 0;
}

static int log_unlink(struct inode *dir, struct dentry *dentry, u32 flags)
{
	struct weft_session *session = weft_session_of(dir);
	struct inode *inode = d_inode(dentry);
	struct weft_link *link;

	if (!may_log(dir, inode))
		return ASK_MDT;
	link = weft_oplog_begin(session, WEFT_REC_UNLINK, sizeof(*link), dentry->d_name.len);
	if (IS_ERR(link))
		return PTR_ERR(link);
	if (!claim_name(dir, dentry) || !claim_removal(inode)) {
		weft_oplog_cancel(session);
		return ASK_MDT;
	}
	write_link(link, dir, dentry, inode, flags);
	weft_change_touch_dir(dir, -S_ISDIR(inode->i_mode), &link->time);
	drop_link(inode, &link->time);
	weft_oplog_end(session, false);
	hurry_if_large(inode);
	return 0;
}

static int weft_unlink(struct inode *dir, struct dentry *dentry)
{
	u32 flags = d_is_dir(dentry) ? WEFT_UNLINK_DIR : 0;
	int error = log_unlink(dir, dentry, flags);

	if (error == ASK_MDT && !flags && are_near(dir, d_inode(dentry)) &&
	    weft_prefetch_missed(weft_i(dir), WEFT_TO_CHANGE, d_inode(dentry)))
		error = log_unlink(dir, dentry, flags);
	if (error == ASK_MDT) {
		struct weft_op *op = run_link(WEFT_REC_UNLINK, dentry, d_inode(dentry), flags);

		error = PTR_ERR_OR_ZERO(op);
		if (!error)
			weft_op_put(op);
	} else if (!error) {
		weft_prefetch_used(weft_i(d_inode(dentry)), WEFT_TO_CHANGE);
	}
	if (!error)
		weft_names_set(weft_i(dir), &dentry->d_name, NULL);
	if (!error || error == -ENOENT)
		d_drop(dentry);
	return error;
}

static void move_names(struct dentry *old, struct dentry *new, unsigned int flags)
{
	weft_names_set(weft_i(d_inode(old->d_parent)), &old->d_name,
		       flags & RENAME_EXCHANGE ? d_inode(new) : NULL);
	weft_names_set(weft_i(d_inode(new->d_parent)), &new->d_name, d_inode(old));
}

/* Only the MDT can tell whether a directory would move below itself. */
static int log_rename(struct inode *old_dir, struct dentry *old, struct inode *new_dir,
		      struct dentry *new, unsigned int flags)
{
	struct weft_session *session = weft_session_of(old_dir);
	struct inode *replaced = d_inode(new);
	struct weft_rename *rename;

	if (flags & RENAME_EXCHANGE || (d_is_dir(old) && old_dir != new_dir) ||
	    !are_near(old_dir, new_dir) || !may_log(old_dir, d_inode(old)) ||
	    !may_log(new_dir, replaced))
		return ASK_MDT;
	rename = weft_oplog_begin(session, WEFT_REC_RENAME, sizeof(*rename),
				  old->d_name.len + new->d_name.len);
	if (IS_ERR(rename))
		return PTR_ERR(rename);
	if (!claim_name(old_dir, old) || !claim_name(new_dir, new) || !claim_removal(replaced)) {
		weft_oplog_cancel(session);
		return ASK_MDT;
	}
	write_rename(rename, old, new, flags);
	weft_change_touch_dir(old_dir, 0, &rename->time);
	weft_change_touch_dir(new_dir, -d_is_dir(new), &rename->time);
	weft_change_touch(d_inode(old), 0, &rename->time);
	if (replaced)
		drop_link(replaced, &rename->time);
	weft_oplog_end(session, false);
	hurry_if_large(replaced);
	return 0;
}

static int run_rename(struct inode *old_dir, struct dentry *old, struct inode *new_dir,
		      struct dentry *new, unsigned int flags)
{
	struct weft_op *op =
		run_change(&(struct name_change){ .flags = flags, .name = old, .new_name = new });

	if (IS_ERR(op))
		return PTR_ERR(op);
	/* The VFS moves the dentries next. A name that stood for another inode has been recalled. */
	if (le64_to_cpu(op->result->ino) == d_inode(old)->i_ino)
		weft_dentry_vouch(old, d_inode(old), op);
	weft_dentry_will_move(old);
	if (flags & RENAME_EXCHANGE)
		weft_dentry_will_move(new);
	weft_op_put(op);
	/* Without a directory's lease, its name may have stood for another inode than here. */
	if (weft_names_end(weft_i(old_dir)) != WEFT_FIRST_COOKIE &&
	    weft_names_end(weft_i(new_dir)) != WEFT_FIRST_COOKIE) {
		move_names(old, new, flags);
	} else {
		weft_names_drop(weft_i(old_dir));
		weft_names_drop(weft_i(new_dir));
	}
	return 0;
}

static int weft_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
		       struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	bool exchange = flags & RENAME_EXCHANGE;
	int error;

	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;
	if (old_dir != new_dir && (!weft_project_admits(new_dir, d_inode(old)) ||
				   (exchange && !weft_project_admits(old_dir, d_inode(new)))))
		return -EXDEV;
	error = flush_before_naming(old, old_dir);
	if (!error && exchange)
		error = flush_before_naming(new, old_dir);
	error = error ?: log_rename(old_dir, old, new_dir, new, flags);
	if (!error)
		move_names(old, new, flags);
	return error == ASK_MDT ? run_rename(old_dir, old, new_dir, new, flags) : error;
}

const struct inode_operations weft_dir_inode_ops = {
	WEFT_ATTR_OPERATIONS,	 WEFT_ACL_OPERATIONS,
	.lookup = weft_lookup,	 .atomic_open = weft_atomic_open,
	.create = weft_create,	 .tmpfile = weft_tmpfile,
	.mknod = weft_mknod,	 .mkdir = weft_mkdir,
	.symlink = weft_symlink, .link = weft_link,
	.unlink = weft_unlink,	 .rmdir = weft_unlink,
	.rename = weft_rename,
};
