// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/namei.h>

#include "dentry.h"

static struct weft_op *lookup_op(struct weft_mount *mount, u64 dir, const char *name, size_t length)
{
	struct weft_lookup *lookup;
	struct weft_op *op;

	op = weft_op_simple(mount, WEFT_OP_LOOKUP, WEFT_REC_LOOKUP, sizeof(*lookup), name, length);
	if (op) {
		lookup = weft_op_record(op);
		lookup->dir = cpu_to_le64(dir);
	}
	return op;
}

struct weft_op *weft_lookup_name(struct weft_mount *mount, u64 dir, const char *name, size_t length)
{
	struct weft_op *op;
	int error;

	if (length > WEFT_NAME_MAX)
		return ERR_PTR(-ENAMETOOLONG);
	op = lookup_op(mount, dir, name, length);
	if (!op)
		return ERR_PTR(-ENOMEM);
	error = weft_op_ask(op);
	if (!error || (error == -ENOENT && op->result))
		return op;
	weft_op_put(op);
	return ERR_PTR(error);
}

struct dentry *weft_dentry_splice(struct dentry *dentry, const struct weft_op *op)
{
	struct inode *inode = op->error == -ENOENT ? NULL : weft_op_inode(op);
	struct dentry *alias;

	weft_dentry_vouch(dentry, op);
	alias = d_splice_alias(inode, dentry);
	if (!IS_ERR_OR_NULL(alias))
		weft_dentry_vouch(alias, op);
	return alias;
}

struct dentry *weft_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags)
{
	struct weft_op *op = weft_lookup_name(weft_sb(dir->i_sb), dir->i_ino, dentry->d_name.name,
					      dentry->d_name.len);
	struct dentry *alias;

	if (IS_ERR(op))
		return ERR_CAST(op);
	alias = weft_dentry_splice(dentry, op);
	weft_op_put(op);
	return alias;
}

/* Dropping a name that is still right would also drop what is mounted below it. */
static int ask_again(struct dentry *dentry, struct inode *inode)
{
	unsigned int moves = read_seqcount_begin(&dentry->d_seq);
	struct dentry *parent = dget_parent(dentry);
	struct name_snapshot name;
	struct weft_op *op;
	bool valid;

	take_dentry_name_snapshot(&name, dentry);
	op = weft_lookup_name(weft_sb(inode->i_sb), d_inode(parent)->i_ino, name.name.name,
			      name.name.len);
	release_dentry_name_snapshot(&name);
	dput(parent);
	if (IS_ERR(op))
		return op == ERR_PTR(-ESTALE) ? 0 : PTR_ERR(op);
	valid = !op->error && le64_to_cpu(op->result->ino) == inode->i_ino;
	if (valid)
		weft_dentry_vouch(dentry, op);
	weft_op_put(op);
	/* This client's own rename has moved it meanwhile, and will vouch for it. */
	return valid || read_seqcount_retry(&dentry->d_seq, moves) ||
	       READ_ONCE(weft_i(inode)->lease[WEFT_IDENTITY].changing);
}

static bool is_still_missing(struct dentry *dentry)
{
	struct inode *dir;
	bool missing;

	rcu_read_lock();
	dir = d_inode_rcu(READ_ONCE(dentry->d_parent));
	missing = dir && weft_inode_covers(weft_i(dir), WEFT_CONTENT, READ_ONCE(dentry->d_time));
	rcu_read_unlock();
	return missing;
}

static int weft_d_revalidate(struct dentry *dentry, unsigned int flags)
{
	struct inode *inode = d_inode_rcu(dentry);
	struct weft_inode *wi;

	if (!inode)
		return is_still_missing(dentry);
	wi = weft_i(inode);
	if (!(flags & LOOKUP_REVAL) &&
	    weft_inode_covers(wi, WEFT_IDENTITY, READ_ONCE(dentry->d_time)))
		return 1;
	if (flags & LOOKUP_RCU)
		return -ECHILD;
	if (wait_event_killable(wi->wait, !READ_ONCE(wi->lease[WEFT_IDENTITY].changing)))
		return -EINTR;
	if (d_unhashed(dentry))
		return 0;
	if (!(flags & LOOKUP_REVAL) &&
	    weft_inode_covers(wi, WEFT_IDENTITY, READ_ONCE(dentry->d_time)))
		return 1;
	return ask_again(dentry, inode);
}

/* An inode without names must be let go of, for its space to return. */
static int weft_d_delete(const struct dentry *dentry)
{
	return d_really_is_positive(dentry) && !d_inode(dentry)->i_nlink;
}

const struct dentry_operations weft_dentry_ops = {
	.d_revalidate = weft_d_revalidate,
	.d_delete = weft_d_delete,
};
