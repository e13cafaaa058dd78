// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/namei.h>

#include "dentry.h"
#include "inline.h"
#include "lease.h"
#include "prefetch.h"
#include "shards.h"

#define DATA_ROOM WEFT_RECORD_SIZE(sizeof(struct weft_data), WEFT_INLINE_MAX)

/* An answered LOOKUP, whose error is zero or -ENOENT; or an error pointer. */
static struct weft_op *ask_holder(struct weft_session *holder, struct inode *dir,
				  const struct qstr *name, u32 flags)
{
	struct weft_lookup *lookup;
	struct weft_op *op;
	int error = 0;

	op = weft_op_simple(holder, WEFT_OP_LOOKUP, WEFT_REC_LOOKUP, sizeof(*lookup), name->name,
			    name->len);
	if (!op)
		return ERR_PTR(-ENOMEM);
	lookup = weft_op_record(op);
	lookup->dir = cpu_to_le64(dir->i_ino);
	lookup->flags = cpu_to_le32(flags);
	weft_op_show_capability(op, dir);
	weft_op_follow(op, weft_i(dir));
	if (flags & WEFT_LOOKUP_DATA)
		error = weft_op_add_bulk(op, DATA_ROOM, WNET_BULK_IN);
	error = error ?: weft_op_ask(op);
	if (!error || (error == -ENOENT && op->result))
		return op;
	weft_op_put(op);
	return ERR_PTR(error);
}

/* The same, from whichever MDT holds the name. */
static struct weft_op *ask(struct inode *dir, const struct qstr *name, u32 flags)
{
	/* The first shard is the directory's own MDT, which knows its parent. */
	bool is_parent = name->len == 2 && !memcmp(name->name, "..", 2);
	u64 cookie = is_parent ? WEFT_FIRST_COOKIE : weft_cookie_of(weft_i(dir), name);

	if (name->len > WEFT_NAME_MAX)
		return ERR_PTR(-ENAMETOOLONG);
	for (;;) {
		struct weft_session *holder = weft_shards_holder(weft_i(dir), cookie);
		struct weft_op *op;
		int error;

		if (IS_ERR(holder))
			return ERR_CAST(holder);
		op = ask_holder(holder, dir, name, flags);
		if (op != ERR_PTR(-EREMOTE))
			return op;
		error = weft_shards_redirect(weft_i(dir), cookie, holder);
		if (error)
			return ERR_PTR(error);
	}
}

struct inode *weft_named_inode(const struct weft_op *op)
{
	u64 ino = le64_to_cpu(op->result->ino);
	const struct weft_state *state = weft_op_state(op, ino);
	struct weft_mount *mount = op->call.mount;
	struct weft_inode *wi;

	if (state)
		return weft_inode_get(op->call.session, state);
	if (weft_session_has(op->call.session, ino) && !weft_has_several_mdts(mount))
		return ERR_PTR(-ESTALE);
	wi = weft_inode_find(mount, ino);
	if (wi && weft_inode_holds(wi, WEFT_IDENTITY))
		return &wi->vfs;
	if (wi)
		iput(&wi->vfs);
	return weft_fetch_inode(
		mount, ino, weft_op_reply(op, WEFT_REC_CAPABILITY, sizeof(struct weft_capability)));
}

bool weft_name_has_moved_on(const struct weft_op *op, const struct inode *inode, u64 *gone)
{
	u64 before = *gone;

	*gone = le64_to_cpu(op->result->ino);
	return inode == ERR_PTR(-ESTALE) && !weft_session_has(op->call.session, *gone) &&
	       *gone != before;
}

/* Returns as ask(). *@inode is referenced, NULL for a missing name, or an error pointer. */
static struct weft_op *look_up(struct inode *dir, const struct qstr *name, u32 flags,
			       struct inode **inode)
{
	u64 gone = 0;

	for (;;) {
		struct weft_op *op = ask(dir, name, flags);

		if (IS_ERR(op))
			return op;
		*inode = op->error ? NULL : weft_named_inode(op);
		if (!weft_name_has_moved_on(op, *inode, &gone))
			return op;
		weft_op_put(op);
	}
}

struct inode *weft_lookup_inode(struct inode *dir, const char *name, size_t length)
{
	const struct qstr text = QSTR_INIT(name, length);
	struct inode *inode;
	struct weft_op *op = look_up(dir, &text, 0, &inode);

	if (IS_ERR(op))
		return ERR_CAST(op);
	weft_op_put(op);
	return inode ?: ERR_PTR(-ENOENT);
}

/* Whether the identity is held. If so it has been ever since *@since. */
static bool holds_identity(struct weft_inode *wi, u64 *since)
{
	*since = READ_ONCE(wi->lease[WEFT_IDENTITY].since);
	return weft_inode_covers(wi, WEFT_IDENTITY, *since);
}

/* The time for a name in @dir that @op has found to stand for @inode, or for nothing. */
static u64 time_of(struct inode *dir, struct inode *inode, const struct weft_op *op)
{
	u64 seq = weft_op_seq_for(op, weft_i(dir)), since;

	if (IS_ERR_OR_NULL(inode))
		return seq;
	if (weft_op_state(op, inode->i_ino))
		return le64_to_cpu(op->result->seq);
	/* A far name is still right if the directory's names have not changed since the answer. */
	if (op->call.request.opcode == WEFT_OP_LOOKUP && holds_identity(weft_i(inode), &since) &&
	    weft_inode_covers(weft_i(dir), WEFT_CONTENT, seq))
		return since;
	return 0;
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

struct dentry *weft_dentry_splice(struct inode *dir, struct dentry *dentry, struct inode *inode,
				  const struct weft_op *op)
{
	return splice(dentry, inode, time_of(dir, inode, op));
}

enum recollection {
	UNKNOWN,
	NAME_ONLY, /* its inode is not cached, or not leased */
	KNOWN,
};

static enum recollection recollect_seen(struct inode *dir, const struct qstr *name,
					struct inode **inode, u64 *seq)
{
	struct weft_inode *wi = NULL;
	u64 ino;

	if (weft_names_find_seen(weft_i(dir), name, &ino, seq))
		wi = weft_inode_find(weft_sb(dir->i_sb), ino);
	if (wi && weft_inode_covers(wi, WEFT_IDENTITY, *seq))
		*inode = &wi->vfs;
	else if (wi)
		iput(&wi->vfs);
	return *inode ? KNOWN : UNKNOWN;
}

/* When KNOWN, *@inode is referenced or NULL, and the dentry's time is *@seq. */
static enum recollection recollect(struct inode *dir, const struct qstr *name, struct inode **inode,
				   u64 *seq)
{
	struct weft_inode *wi;
	u64 ino, listed;

	*inode = NULL;
	if (READ_ONCE(weft_i(dir)->is_split))
		return recollect_seen(dir, name, inode, seq);
	if (!weft_names_find(weft_i(dir), name, &ino, &listed))
		return UNKNOWN;
	*seq = listed;
	if (!ino)
		return KNOWN;
	wi = weft_inode_find(weft_sb(dir->i_sb), ino);
	if (!wi)
		return NAME_ONLY;
	/* The name was still right at a moment when the identity was already held. */
	if (!holds_identity(wi, seq) || !weft_inode_covers(weft_i(dir), WEFT_CONTENT, listed)) {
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

	/* A listing brings nothing of a far inode. */
	if (inode && !weft_op_state(op, inode->i_ino))
		return;
	if (!inode) {
		weft_prefetch_names(weft_i(dir), false);
	} else if (data && le64_to_cpu(data->ino) == inode->i_ino) {
		weft_inline_install(weft_i(inode), weft_op_state(op, inode->i_ino), data);
		weft_prefetch_missed(weft_i(dir), WEFT_TO_READ, inode);
	} else if (!listed && !S_ISDIR(inode->i_mode)) {
		weft_prefetch_missed(weft_i(dir), WEFT_TO_STAT, inode);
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
	if (guessed ? weft_prefetch_missed(weft_i(dir), intent, NULL) :
		      known == UNKNOWN && intent == WEFT_TO_CHANGE &&
			      weft_prefetch_names(weft_i(dir), true))
		known = recollect(dir, name, &inode, &seq);
	if (known == KNOWN)
		return splice(dentry, inode, seq);

	op = look_up(dir, name, intent == WEFT_TO_READ ? WEFT_LOOKUP_DATA : 0, &inode);
	if (IS_ERR(op))
		return ERR_CAST(op);
	seq = time_of(dir, inode, op);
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

/* The move changes d_seq, and so ends the mark. */
static void *moving_mark(unsigned int moves)
{
	return (void *)((unsigned long)moves | 1);
}

void weft_dentry_will_move(struct dentry *dentry)
{
	WRITE_ONCE(dentry->d_fsdata, moving_mark(raw_seqcount_begin(&dentry->d_seq)));
}

/* Dropping a name that is still right would also drop what is mounted below it. */
static int ask_again(struct dentry *dentry, struct inode *inode)
{
	unsigned int moves = read_seqcount_begin(&dentry->d_seq);
	struct dentry *parent = dget_parent(dentry);
	struct name_snapshot name;
	struct weft_op *op;
	bool valid, far, held;
	u64 since;
	int error;

	held = holds_identity(weft_i(inode), &since);
	take_dentry_name_snapshot(&name, dentry);
	op = ask(d_inode(parent), &name.name, 0);
	release_dentry_name_snapshot(&name);
	dput(parent);
	if (IS_ERR(op))
		return op == ERR_PTR(-ESTALE) ? 0 : PTR_ERR(op);
	valid = !op->error && le64_to_cpu(op->result->ino) == inode->i_ino;
	far = valid && !weft_dentry_vouch(dentry, inode, op);
	weft_op_put(op);
	if (far && held)
		WRITE_ONCE(dentry->d_time, since);
	/* The VFS reads the owner of what it has found without asking, as in a sticky directory. */
	error = far ? weft_refresh_identity(weft_i(inode)) : 0;
	if (error)
		return error == -ESTALE ? 0 : error;
	/* This client's own rename has moved it meanwhile, or is about to. */
	return valid || read_seqcount_retry(&dentry->d_seq, moves) ||
	       READ_ONCE(weft_i(inode)->lease[WEFT_IDENTITY].changing) ||
	       READ_ONCE(dentry->d_fsdata) == moving_mark(moves);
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
