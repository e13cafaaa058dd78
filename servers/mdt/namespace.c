// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/namespace.h"

#include <stdlib.h>
#include "servers/mdt/access.h"
#include "servers/mdt/across.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/content.h"
#include "servers/mdt/links.h"
#include "servers/mdt/placement.h"
#include "servers/mdt/quota.h"
#include "servers/mdt/reserve.h"
#include "servers/mdt/spread.h"
#include "servers/mdt/xattr.h"

/* The parts of a CREATE's tail. */
struct create_tail {
	struct mdt_bytes name, path, xattrs;
};

/* Gives the name to @inode or to nothing. */
static void set_name(struct mdt *mdt, struct mdt_entry *entry, struct mdt_inode *inode,
		     const struct weft_time *time)
{
	mdt_name_set(mdt, entry, inode ? mdt_ino(inode) : 0, inode ? mdt_mode(inode) : 0, time);
	if (!inode)
		return;
	if (mdt_is_dir(inode))
		inode->stored.parent = cpu_to_le64(mdt_ino(entry->dir));
	mdt_inode_touch(mdt, inode, time);
	mdt_note_growth(mdt, entry->dir);
}

/* Whether this MDT cannot take the name away by itself. */
static bool reaches_across(const struct mdt_entry *entry, bool removes)
{
	return entry->ino && (!entry->inode || (removes && mdt_nr_shards(entry->inode)));
}

static int check_header(__le32 flags, uint32_t known, const struct weft_time *time)
{
	if (le32_to_cpu(flags) & ~known)
		return -EOPNOTSUPP;
	return mdt_time_is_valid(time) ? 0 : -EINVAL;
}

/* A logged change has had its space allowed. */
static int check_can_add(const struct mdt_change *change, const struct mdt_inode *dir, bool subdir)
{
	if (!mdt_nlink(dir))
		return -ENOENT;
	if (subdir && mdt_nlink(dir) >= WEFT_LINK_MAX)
		return -EMLINK;
	return change->logged ? 0 : mdt_check_room(change->mdt);
}

static int split_tail(const struct weft_create *create, struct create_tail *parts)
{
	size_t name_size = le16_to_cpu(create->name_size);
	size_t path_size = le16_to_cpu(create->path_size);
	size_t xattrs_at = WEFT_ALIGN(name_size + path_size);
	struct mdt_bytes tail = mdt_tail(create);
	char *bytes = tail.data;

	if (name_size + path_size > tail.size)
		return -EINVAL;
	parts->name = (struct mdt_bytes){ bytes, name_size };
	parts->path = (struct mdt_bytes){ bytes + name_size, path_size };
	parts->xattrs = (struct mdt_bytes){ bytes + xattrs_at,
					    tail.size > xattrs_at ? tail.size - xattrs_at : 0 };
	return 0;
}

static int check_kind(const struct weft_create *create, struct mdt_bytes path)
{
	uint32_t mode = le32_to_cpu(create->mode);

	if (mode & ~(S_IFMT | ALLPERMS) ||
	    (le32_to_cpu(create->flags) & WEFT_CREATE_UNNAMED && !S_ISREG(mode)))
		return -EINVAL;
	switch (mode & S_IFMT) {
	case S_IFLNK:
		if (path.size > WEFT_SYMLINK_MAX)
			return -ENAMETOOLONG;
		return path.size && !memchr(path.data, 0, path.size) ? 0 : -EINVAL;
	case S_IFREG:
	case S_IFDIR:
	case S_IFCHR:
	case S_IFBLK:
	case S_IFIFO:
	case S_IFSOCK:
		return path.size ? -EINVAL : 0;
	}
	return -EINVAL;
}

static struct weft_attr first_attr(const struct weft_create *create, const struct mdt_inode *dir)
{
	struct weft_attr attr = {
		.ino = create->ino,
		.size = cpu_to_le64(S_ISDIR(le32_to_cpu(create->mode)) ? WEFT_DIRECTORY_SIZE : 0),
		.mode = create->mode,
		.uid = create->uid,
		.gid = create->gid,
		.project = dir->stored.attr.project,
	};

	mdt_time_set(&attr.btime, &create->time);
	attr.atime = attr.btime;
	attr.mtime = attr.btime;
	attr.ctime = attr.btime;
	return attr;
}

static struct mdt_inode *new_inode(struct mdt *mdt, const struct weft_create *create,
				   const struct mdt_inode *dir, struct mdt_bytes path)
{
	struct mdt_inode *inode = mdt_inode_create(mdt, le64_to_cpu(create->ino));
	struct weft_attr *attr = &inode->stored.attr;

	*attr = first_attr(create, dir);
	if (mdt_is_file(inode)) {
		struct mdt_layout_buffer buffer;
		enum weft_layout_origin origin;

		mdt_template_apply(mdt, inode, mdt_template_of(mdt, dir, &buffer, &origin));
	} else if (mdt_is_dir(inode)) {
		if (mdt_striping_inherited(dir).count)
			mdt_directory_of(inode)->stored.striping = mdt_striping_inherited(dir);
		/* The root's default is everyone's, also after it changes. */
		if (dir != mdt->root)
			mdt_inode_set_tail(mdt, inode, dir->tail);
	} else if (S_ISLNK(mdt_mode(inode))) {
		attr->size = cpu_to_le64(path.size);
		mdt_inode_set_tail(mdt, inode, path);
	} else if (S_ISCHR(mdt_mode(inode)) || S_ISBLK(mdt_mode(inode))) {
		attr->rdev_major = create->rdev_major;
		attr->rdev_minor = create->rdev_minor;
	}
	return inode;
}

static bool is_born_inline(const struct mdt_change *change, const struct mdt_inode *dir,
			   uint32_t flags)
{
	return flags & WEFT_CREATE_INLINE &&
	       (change->logged ||
		(mdt_files_may_be_inline(change->mdt, dir) && mdt_has_room_for_data(change->mdt)));
}

static void lease_newborn(struct mdt_change *change, struct mdt_inode *inode, bool prepare)
{
	struct mdt_session *session = change->request->session;
	struct mdt_hold *hold = mdt_pin(change->mdt, session, inode);

	if (session->unused_ino <= mdt_ino(inode))
		session->unused_ino = mdt_ino(inode) + 1;
	mdt_set_mode(hold, WEFT_IDENTITY, WEFT_WRITE);
	mdt_set_mode(hold, WEFT_CONTENT, WEFT_WRITE);
	if (mdt_is_file(inode)) {
		mdt_set_mode(hold, WEFT_LOCKS, WEFT_WRITE);
		change->prepared = prepare && change->alone && !mdt_has(inode, WEFT_ATTR_INLINE) &&
				   mdt_any_ost_has_room(change->mdt);
	}
	if (change->prepared)
		mdt_prepare(change->mdt, hold, 0, 1);
	/* A client that logged it has held it since before any number. */
	mdt_hold_stamp(hold, change->logged ? 0 : change->seq);
}

static int report_existing(struct mdt_change *change, const struct mdt_entry *entry)
{
	struct mdt_inode *inode = entry->inode;

	change->ino = entry->ino;
	if (!inode && !change->request->session->knows_mdts)
		return -EREMOTE;
	if (inode && change->alone) {
		struct mdt_hold *hold;

		if (mdt_see(change->mdt, change->request, inode, WEFT_IDENTITY, WEFT_READ))
			return MDT_WAIT;
		hold = mdt_pin(change->mdt, change->request->session, inode);

		mdt_offer_read(change->mdt, change->request, hold, WEFT_IDENTITY);
		mdt_offer_read(change->mdt, change->request, hold, WEFT_CONTENT);
		mdt_change_tells(change, inode);
	}
	return -EEXIST;
}

/* A logged one has spent a grant. */
static int check_quota(const struct mdt_change *change, const struct weft_create *create,
		       const struct mdt_inode *dir)
{
	const uint32_t ids[WEFT_QUOTA_TYPES] = { le32_to_cpu(create->uid), le32_to_cpu(create->gid),
						 le32_to_cpu(dir->stored.attr.project) };

	if (le32_to_cpu(create->flags) & WEFT_CREATE_OVER_QUOTA)
		return -EDQUOT;
	return change->logged ? 0 : mdt_quota_check_inode(change->mdt, ids);
}

static int create_with(struct mdt_change *change, const struct weft_create *create,
		       const struct create_tail *tail, struct mdt_bytes *xattrs)
{
	uint32_t flags = le32_to_cpu(create->flags);
	bool named = !(flags & WEFT_CREATE_UNNAMED);
	struct mdt *mdt = change->mdt;
	struct mdt_entry entry = { 0 };
	struct mdt_inode *inode;
	int error;

	error = named ? mdt_change_find(change, create->dir, tail->name, &entry) :
			mdt_dir_get(mdt, le64_to_cpu(create->dir), &entry.dir);
	if (error)
		return error;
	if (entry.ino)
		return report_existing(change, &entry);
	error = check_can_add(change, entry.dir, S_ISDIR(le32_to_cpu(create->mode))) ?:
			mdt_session_check_ino(mdt, change->request->session,
					      le64_to_cpu(create->ino));
	error = error ?: check_quota(change, create, entry.dir);
	if (!error && S_ISDIR(le32_to_cpu(create->mode))) {
		struct weft_attr attr = first_attr(create, entry.dir);

		error = mdt_spread_mkdir(change, entry.dir, &attr, tail->xattrs);
	}
	if (error)
		return error;
	if (named)
		mdt_change_alters(change, entry.dir, MDT_CONTENT_BIT);
	error = mdt_change_begin(change);
	if (error)
		return error;

	inode = new_inode(mdt, create, entry.dir, tail->path);
	if (mdt_is_file(inode))
		mdt_set_flag(inode, WEFT_ATTR_INLINE, is_born_inline(change, entry.dir, flags));
	if (xattrs->size)
		mdt_xattrs_replace(mdt, inode, xattrs);
	if (named) {
		mdt_add_links(inode, mdt_is_dir(inode) ? 2 : 1);
		set_name(mdt, &entry, inode, &create->time);
	} else {
		inode->stored.flags = cpu_to_le32(MDT_INODE_LINKABLE);
	}
	change->ino = mdt_ino(inode);
	mdt_change_tells(change, inode);
	lease_newborn(change, inode, flags & WEFT_CREATE_PREPARE);
	return 0;
}

int mdt_change_create(struct mdt_change *change, const void *record)
{
	const struct weft_create *create = record;
	struct mdt_bytes xattrs = { 0 };
	struct create_tail tail;
	int error;

	error = check_header(create->flags,
			     WEFT_CREATE_PREPARE | WEFT_CREATE_UNNAMED | WEFT_CREATE_INLINE |
				     WEFT_CREATE_OVER_QUOTA,
			     &create->time);
	error = error ?: split_tail(create, &tail) ?: check_kind(create, tail.path);
	if (error)
		return error;
	error = mdt_xattrs_edit(&xattrs, tail.xattrs, 0);
	if (error >= 0)
		error = create_with(change, create, &tail, &xattrs);
	free(xattrs.data);
	return error;
}

int mdt_change_link(struct mdt_change *change, const void *record)
{
	const struct weft_link *link = record;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *inode = NULL;
	struct mdt_entry entry;
	int error = check_header(link->flags, 0, &link->time);

	if (!error && !mdt_is_far(mdt, le64_to_cpu(link->ino)))
		error = mdt_inode_get(mdt, le64_to_cpu(link->ino), &inode) ?:
				mdt_change_see(change, inode, WEFT_IDENTITY);
	error = error ?: mdt_change_find(change, link->dir, mdt_tail(link), &entry);
	if (error)
		return error;
	if (entry.ino) {
		change->ino = entry.ino;
		return -EEXIST;
	}
	if (!inode)
		return check_can_add(change, entry.dir, false) ?: mdt_go_across(change, NULL);
	error = mdt_is_dir(inode) ? -EPERM : mdt_link_check(inode);
	if (error)
		return error;
	mdt_change_alters(change, entry.dir, MDT_CONTENT_BIT);
	mdt_change_alters(change, inode, MDT_IDENTITY_BIT);
	error = check_can_add(change, entry.dir, false) ?: mdt_change_begin(change);
	if (error)
		return error;

	change->ino = mdt_ino(inode);
	mdt_link_add(inode);
	set_name(mdt, &entry, inode, &link->time);
	return 0;
}

/* Whether the permissions that the client checked still decide who may take this name. */
static int check_still_allowed(const struct mdt_change *change, const struct mdt_entry *entry,
			       __le64 checked, bool changes_parent)
{
	if (!change->logged && mdt_access_check_sticky(change->request, entry->dir, entry->inode))
		return -EPERM;
	if (!entry->inode || mdt_ino(entry->inode) == le64_to_cpu(checked))
		return 0;
	if (mdt_mode(entry->dir) & S_ISVTX || (changes_parent && mdt_is_dir(entry->inode)))
		return -ESTALE;
	return 0;
}

static int check_removable(struct mdt_change *change, struct mdt_inode *inode, bool as_dir,
			   __le64 checked)
{
	struct mdt_hold *own = mdt_hold_find(change->mdt, change->request->session, mdt_ino(inode));

	if (mdt_is_dir(inode) != as_dir)
		return as_dir ? -ENOTDIR : -EISDIR;
	if (!as_dir)
		return 0;
	/* The client did not expect this directory, so it may be logging changes in it. */
	if (mdt_ino(inode) != le64_to_cpu(checked) && mdt_held(own, WEFT_CONTENT) == WEFT_WRITE)
		return -ESTALE;
	if (mdt_change_see(change, inode, WEFT_CONTENT) ||
	    mdt_await(change->mdt, change->request, inode, inode->reserved[WEFT_CONTENT]))
		return change->alone ? MDT_WAIT : -EWOULDBLOCK;
	return inode->stored.entries ? -ENOTEMPTY : 0;
}

int mdt_change_unlink(struct mdt_change *change, const void *record)
{
	const struct weft_link *link = record;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *inode;
	struct mdt_entry entry;
	int error = check_header(link->flags, WEFT_UNLINK_DIR, &link->time);

	error = error ?: mdt_change_find(change, link->dir, mdt_tail(link), &entry);
	if (error)
		return error;
	if (reaches_across(&entry, true))
		return mdt_go_across(change, NULL);
	inode = entry.inode;
	if (!inode)
		return -ENOENT;
	change->ino = mdt_ino(inode);
	mdt_change_alters(change, entry.dir, MDT_CONTENT_BIT);
	mdt_change_alters(change, inode, MDT_IDENTITY_BIT);
	error = check_still_allowed(change, &entry, link->ino, false);
	error = error ?:
			check_removable(change, inode, le32_to_cpu(link->flags) & WEFT_UNLINK_DIR,
					link->ino);
	error = error ?: mdt_change_begin(change);
	if (error)
		return error;

	set_name(mdt, &entry, NULL, &link->time);
	mdt_link_drop(mdt, inode, &link->time, change->request->session);
	return 0;
}

/* Checks that @inode can move from another directory into @dir. */
static int check_move(struct mdt *mdt, const struct mdt_inode *inode, const struct mdt_entry *to)
{
	struct mdt_inode *dir = to->dir;

	if (!mdt_is_dir(inode))
		return 0;
	if (!S_ISDIR(to->type) && mdt_nlink(dir) >= WEFT_LINK_MAX)
		return -EMLINK;
	for (uint64_t depth = 0; dir != mdt->root; depth++) {
		int error;

		if (dir == inode)
			return -EINVAL;
		if (depth > mdt->nr_inodes)
			return mdt_store_damaged(mdt->store, MDT_KEY(INODE, mdt_ino(dir), 0));
		error = mdt_dir_get(mdt, le64_to_cpu(dir->stored.parent), &dir);
		if (error)
			return error;
	}
	return 0;
}

static int check_rename(struct mdt_change *change, const struct weft_rename *rename,
			const struct mdt_entry *from, const struct mdt_entry *to)
{
	uint32_t flags = le32_to_cpu(rename->flags);
	bool exchange = flags & WEFT_RENAME_EXCHANGE, moves = from->dir != to->dir;
	int error;

	if (!from->inode || !mdt_nlink(to->dir) || (exchange && !to->inode))
		return -ENOENT;
	if (to->inode && flags & WEFT_RENAME_NOREPLACE)
		return -EEXIST;
	error = check_still_allowed(change, from, rename->ino, moves);
	error = error ?: check_still_allowed(change, to, rename->replaced_ino, moves && exchange);
	if (!error && moves)
		error = check_move(change->mdt, from->inode, to);
	if (!error && moves && exchange)
		error = check_move(change->mdt, to->inode, from);
	if (!error && to->inode && to->inode != from->inode && !exchange)
		error = check_removable(change, to->inode, mdt_is_dir(from->inode),
					rename->replaced_ino);
	return error;
}

/* Finds both names, and returns 0 if this MDT can do the rest alone. */
static int find_both(struct mdt_change *change, const struct weft_rename *rename,
		     struct mdt_entry *from, struct mdt_entry *to)
{
	bool exchange = le32_to_cpu(rename->flags) & WEFT_RENAME_EXCHANGE;
	struct mdt_bytes old_name, new_name;
	int status = mdt_rename_names(rename, &old_name, &new_name) ?:
			     mdt_change_find(change, rename->old_dir, old_name, from);

	if (status)
		return status;
	status = mdt_change_find(change, rename->new_dir, new_name, to);
	if (status == -EREMOTE || status == -ENOENT)
		return mdt_go_across(change, NULL);
	if (status)
		return status;
	/* Only the MDTs together can tell whether a directory would move below itself. */
	if (reaches_across(from, false) || reaches_across(to, !exchange) ||
	    (change->mdt->several && from->dir != to->dir &&
	     (S_ISDIR(from->type) || (exchange && S_ISDIR(to->type)))))
		return mdt_go_across(change, NULL);
	return 0;
}

int mdt_change_rename(struct mdt_change *change, const void *record)
{
	const uint32_t both = WEFT_RENAME_NOREPLACE | WEFT_RENAME_EXCHANGE;
	const struct weft_rename *rename = record;
	bool exchange = le32_to_cpu(rename->flags) & WEFT_RENAME_EXCHANGE;
	int error = check_header(rename->flags, both, &rename->time);
	struct mdt_inode *moved, *replaced;
	struct mdt *mdt = change->mdt;
	struct mdt_entry from, to;

	if (le32_to_cpu(rename->flags) == both)
		return -EINVAL;
	error = error ?: find_both(change, rename, &from, &to);
	error = error ?: check_rename(change, rename, &from, &to);
	if (error)
		return error;
	moved = from.inode;
	replaced = to.inode;
	change->ino = mdt_ino(moved);
	change->is_void = moved == replaced;
	if (change->is_void)
		return 0;
	mdt_change_alters(change, from.dir, MDT_CONTENT_BIT);
	mdt_change_alters(change, to.dir, MDT_CONTENT_BIT);
	mdt_change_alters(change, moved, MDT_IDENTITY_BIT);
	if (replaced)
		mdt_change_alters(change, replaced, MDT_IDENTITY_BIT);
	error = mdt_change_begin(change);
	if (error)
		return error;

	set_name(mdt, &from, exchange ? replaced : NULL, &rename->time);
	set_name(mdt, &to, moved, &rename->time);
	if (replaced && !exchange)
		mdt_link_drop(mdt, replaced, &rename->time, change->request->session);
	return 0;
}
