// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/namei.h>

#include "dentry.h"
#include "inline.h"
#include "prefetch.h"

#define DATA_ROOM WEFT_RECORD_SIZE(sizeof(struct weft_data), WEFT_INLINE_MAX)

struct weft_op *weft_lookup_name(struct inode *dir, const char *name, size_t length, u32 flags)
{
	struct weft_lookup *lookup;
	struct weft_op *op;
	int error = 0;

	if (length > WEFT_NAME_MAX)
		return ERR_PTR(-ENAMETOOLONG);
	op = weft_op_simple(weft_session_of(dir), WEFT_OP_LOOKUP, WEFT_REC_LOOKUP, sizeof(*lookup),
			    name, length);
	if (!op)
		return ERR_PTR(-ENOMEM);
	lookup = weft_op_record(op);
	lookup->dir = cpu_to_le64(dir->i_ino);
	lookup->flags = cpu_to_le32(flags);
	weft_op_follow(op, weft_i(dir));
	if (flags & WEFT_LOOKUP_DATA)
		error = weft_op_add_bulk(op, DATA_ROOM, WNET_BULK_IN);
	error = error ?: weft_op_ask(op);
	if (!error || (error == -ENOENT && op->result))
		return op;
	weft_op_put(op);
	return ERR_PTR(error);
}

static struct dentry *splice(struct dentry *dentry, struct inode *inode, u64 seq)
{
	struct dentry *alias;

	WRITE_ONCE(dentry->d_time, seq);
	alias = d_splice_alias(inode, dentry);
	if (!IS_ERR_OR_NULL(alias))
		WRITE_ONCE(alias->d_time, seq);
	return alias;
}

struct dentry *weft_dentry_splice(struct dentry *dentry, const struct weft_op *op)
{
	return splice(dentry, op->error == -ENOENT ? NULL : weft_op_inode(op),
		      le64_to_cpu(op->result->seq));
}

enum recollection {
	UNKNOWN,
	NAME_ONLY, /* its inode is not cached, or not leased */
	KNOWN,
};

/* When KNOWN, *@inode is referenced or NULL, and the dentry's time is *@seq. */
static enum recollection recollect(struct inode *dir, const struct qstr *name, struct inode **inode,
				   u64 *seq)
{
	struct weft_inode *wi;
	u64 ino, listed;

	*inode = NULL;
	if (!weft_names_find(weft_i(dir), name, &ino, &listed))
		return UNKNOWN;
	*seq = listed;
	if (!ino)
		return KNOWN;
	wi = weft_inode_find(weft_sb(dir->i_sb), ino);
	if (!wi)
		return NAME_ONLY;
	/* The name was still right at a moment when the identity was already held. */
	*seq = READ_ONCE(wi->lease[WEFT_IDENTITY].since);
	if (!weft_inode_covers(wi, WEFT_IDENTITY, *seq) ||
	    !weft_inode_covers(weft_i(dir), WEFT_CONTENT, listed)) {
		iput(&wi->vfs);
		return NAME_ONLY;
	}
	*inode = &wi->vfs;
	return KNOWN;
}

static void take_answer(struct inode *dir, struct inode *inode, const struct weft_op *op,
			bool listed)
{
	const struct weft_data *data =
		weft_find(op->bulk, op->call.request.bulk_received, WEFT_REC_DATA, sizeof(*data));

	if (!inode) {
		weft_prefetch_names(weft_i(dir), false);
	} else if (data && le64_to_cpu(data->ino) == inode->i_ino) {
		weft_inline_install(weft_i(inode), weft_op_state(op, inode->i_ino), data);
		weft_prefetch_missed(weft_i(dir), WEFT_TO_READ, i_size_read(inode));
	} else if (!listed && !S_ISDIR(inode->i_mode)) {
		weft_prefetch_missed(weft_i(dir), WEFT_TO_STAT, 0);
	}
}

struct dentry *weft_lookup_to(struct inode *dir, struct dentry *dentry, enum weft_intent intent)
{
	const struct qstr *name = &dentry->d_name;
	enum recollection known;
	struct inode *inode;
	struct weft_op *op;
	bool guessed;
	u64 seq;

	if (name->len > WEFT_NAME_MAX)
		return ERR_PTR(-ENAMETOOLONG);
	known = recollect(dir, name, &inode, &seq);
	guessed = known == NAME_ONLY && intent == WEFT_TO_STAT;
	if (guessed ? weft_prefetch_missed(weft_i(dir), intent, 0) :
		      known == UNKNOWN && intent == WEFT_TO_CHANGE &&
			      weft_prefetch_names(weft_i(dir), true))
		known = recollect(dir, name, &inode, &seq);
	if (known == KNOWN)
		return splice(dentry, inode, seq);

	op = weft_lookup_name(dir, name->name, name->len,
			      intent == WEFT_TO_READ ? WEFT_LOOKUP_DATA : 0);
	if (IS_ERR(op))
		return ERR_CAST(op);
	inode = op->error ? NULL : weft_op_inode(op);
	seq = le64_to_cpu(op->result->seq);
	if (!IS_ERR(inode) && intent != WEFT_TO_CHANGE)
		take_answer(dir, inode, op, guessed);
	weft_op_put(op);
	return splice(dentry, inode, seq);
}

struct dentry *weft_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags)
{
	enum weft_intent intent = WEFT_TO_STAT;

	if (flags & (LOOKUP_CREATE | LOOKUP_RENAME_TARGET))
		intent = WEFT_TO_CHANGE;
	return weft_lookup_to(dir, dentry, intent);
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
	op = weft_lookup_name(d_inode(parent), name.name.name, name.name.len, 0);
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

static WEFT_D_REVALIDATE(weft_d_revalidate)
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
