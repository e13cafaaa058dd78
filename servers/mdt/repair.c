// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/repair.h"
#include "servers/mdt/links.h"
#include "servers/mdt/quota.h"
#include "servers/mdt/reserve.h"

#include <stdlib.h>

static int begin_on(struct mdt_change *change, struct mdt_inode *inode)
{
	int status;

	mdt_change_alters(change, inode, MDT_IDENTITY_BIT | MDT_CONTENT_BIT);
	status = mdt_change_begin(change);
	if (!status)
		mdt_inode_dirty(change->mdt, inode);
	return status;
}

static int set_name(struct mdt_change *change, const struct weft_repair *repair,
		    struct mdt_inode *inode, bool put)
{
	uint32_t type = inode ? mdt_mode(inode) : le64_to_cpu(repair->amount);
	struct mdt_entry entry;
	int status =
		mdt_entry_place(change->mdt, le64_to_cpu(repair->dir), mdt_tail(repair), &entry);

	status = status ?: mdt_await_name(change->mdt, change->request, &entry);
	status = status ?: mdt_change_see(change, entry.dir, WEFT_CONTENT);
	if (status)
		return status;
	if (entry.ino != le64_to_cpu(repair->ino) && (entry.ino || !put))
		return put ? -EEXIST : -ENOENT;
	if (inode)
		mdt_change_alters(change, inode, MDT_IDENTITY_BIT);
	status = begin_on(change, entry.dir);
	if (!status)
		mdt_entry_set(change->mdt, &entry, put ? le64_to_cpu(repair->ino) : 0, type);
	return status;
}

static int try_to_read(struct mdt *mdt, struct mdt_key key)
{
	struct mdt_bytes value = { 0 };
	int error = mdt_store_get(mdt->store, key, &value);

	free(value.data);
	return error;
}

static void drop_object(struct mdt_inode *file, const struct weft_repair *repair)
{
	struct weft_reader reader = weft_reader(file->tail.data, file->tail.size);
	size_t stripe = le16_to_cpu(repair->stripe);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		if (component->id == repair->component && stripe < weft_stripes_listed(component))
			((struct weft_stripe *)weft_stripes(component))[stripe].flags = 0;
}

static int check(struct mdt *mdt, const struct mdt_inode *inode, const struct weft_repair *repair)
{
	int64_t amount = le64_to_cpu(repair->amount);
	struct mdt_inode *parent;

	switch (le32_to_cpu(repair->verb)) {
	case WEFT_REPAIR_LINKS:
		return amount > -(int64_t)mdt_nlink(inode) &&
				       amount <= (int64_t)WEFT_LINK_MAX - mdt_nlink(inode) ?
			       0 :
			       -EINVAL;
	case WEFT_REPAIR_PARENT:
		if (!mdt_is_dir(inode))
			return -ENOTDIR;
		return mdt_is_far(mdt, le64_to_cpu(repair->dir)) ?
			       0 :
			       mdt_dir_get(mdt, le64_to_cpu(repair->dir), &parent);
	case WEFT_REPAIR_ENTRIES:
		return mdt_is_dir(inode) ? 0 : -ENOTDIR;
	case WEFT_REPAIR_DROP_OBJECT:
		return mdt_is_file(inode) ? 0 : -EINVAL;
	case WEFT_REPAIR_DROP_INODE:
		return -EEXIST;
	case WEFT_REPAIR_DROP_NAMES:
		return try_to_read(mdt, MDT_KEY(NAME, mdt_ino(inode), amount)) == -EIO ? 0 :
											 -EEXIST;
	default:
		return 0;
	}
}

static void apply(struct mdt *mdt, struct mdt_inode *inode, const struct weft_repair *repair)
{
	struct mdt_stored_inode *stored = &inode->stored;
	uint64_t amount = le64_to_cpu(repair->amount), ino = mdt_ino(inode);

	switch (le32_to_cpu(repair->verb)) {
	case WEFT_REPAIR_LINKS:
		stored->attr.nlink = cpu_to_le32(mdt_nlink(inode) + amount);
		break;
	case WEFT_REPAIR_ENTRIES:
		stored->entries = cpu_to_le64(le64_to_cpu(stored->entries) + amount);
		/* What was concluded from the old count. */
		inode->names_known = false;
		inode->lowest_cookie = 0;
		mdt_names_trim(mdt, 0);
		break;
	case WEFT_REPAIR_PARENT:
		stored->parent = repair->dir;
		break;
	case WEFT_REPAIR_XATTRS:
		mdt_set_flag(inode, WEFT_ATTR_HAS_XATTRS,
			     !try_to_read(mdt, MDT_KEY(XATTRS, ino, 0)));
		inode->xattrs_dirty = !mdt_has(inode, WEFT_ATTR_HAS_XATTRS);
		break;
	case WEFT_REPAIR_DATA:
		if (!mdt_has_inline_data(inode))
			mdt_store_delete(mdt->store, MDT_KEY(BYTES, ino, 0));
		else if (!mdt_store_has_data(mdt->store, ino))
			stored->attr.blocks = 0;
		break;
	case WEFT_REPAIR_ORPHAN:
		inode->listed_orphan = mdt_nlink(inode);
		mdt_inode_reap(mdt, inode);
		break;
	case WEFT_REPAIR_DROP_NAMES:
		mdt_store_delete(mdt->store, MDT_KEY(NAME, ino, amount));
		break;
	case WEFT_REPAIR_DROP_OBJECT:
		drop_object(inode, repair);
	}
}

/* There is no such inode, or for DROP_INODE none that can be read. */
static int drop_key(struct mdt *mdt, uint32_t verb, uint64_t ino, int error)
{
	if (verb == WEFT_REPAIR_DROP_INODE && error == -EIO) {
		mdt_store_delete(mdt->store, MDT_KEY(INODE, ino, 0));
		mdt->nr_inodes -= !mdt_is_far(mdt, ino);
		mdt_quotas_doubt(mdt);
	} else if (verb == WEFT_REPAIR_XATTRS && error == -ESTALE) {
		mdt_store_delete(mdt->store, MDT_KEY(XATTRS, ino, 0));
	} else if (verb == WEFT_REPAIR_DATA && error == -ESTALE) {
		mdt_store_delete(mdt->store, MDT_KEY(BYTES, ino, 0));
	} else if (verb == WEFT_REPAIR_ORPHAN && error == -ESTALE) {
		mdt_store_delete(mdt->store, MDT_KEY(ORPHAN, ino, 0));
	} else {
		return error;
	}
	return 0;
}

/* With a count of zero, those that have outlived their shard would be taken for free. */
static void count_names(struct mdt *mdt, struct mdt_inode *shard)
{
	struct mdt_scan *scan = mdt_scan_begin(mdt->store, MDT_KEY(NAME, mdt_ino(shard), 0),
					       MDT_KEY(NAME, mdt_ino(shard), WEFT_LAST_COOKIE));
	struct mdt_bytes value;
	uint64_t entries = 0;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		struct weft_reader reader = weft_reader(value.data, value.size);
		const struct weft_dirent *dirent;

		while ((dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent)))) {
			entries++;
			mdt_add_links(shard, S_ISDIR(le32_to_cpu(dirent->mode)));
		}
	}
	entries += !!mdt_scan_end(scan);
	shard->stored.entries = cpu_to_le64(entries);
	shard->names_known = false;
	shard->lowest_cookie = 0;
}

static int make_shard(struct mdt *mdt, const struct weft_repair *repair)
{
	struct mdt_bytes value = mdt_tail(repair);
	uint64_t ino = le64_to_cpu(repair->ino);
	const struct weft_directory *directory;
	const struct mdt_stored_inode *stored;
	struct mdt_inode *shard;
	int status;

	if (!weft_records_are_whole(value.data, value.size))
		return -EINVAL;
	stored = weft_find(value.data, value.size, MDT_STORED_INODE, sizeof(*stored));
	directory = mdt_directory_in(value);
	if (!mdt_is_far(mdt, ino) || !stored || !mdt_stored_inode_is_sound(stored, ino) ||
	    !S_ISDIR(le32_to_cpu(stored->attr.mode)) || !directory ||
	    !mdt_directory_lies_here(mdt, directory, WEFT_INO_MDT(ino)))
		return -EINVAL;
	status = mdt_piece_get(mdt, ino, &shard);
	if (status != -ENOENT)
		return status ?: -EEXIST;
	shard = mdt_directory_create(mdt, &stored->attr, stored->parent, mdt_tail(stored),
				     directory);
	count_names(mdt, shard);
	return 0;
}

/* A name of another MDT's inode, or a shard of its directory. */
static int repair_far(struct mdt_change *change, const struct weft_repair *repair)
{
	uint32_t verb = le32_to_cpu(repair->verb);
	uint64_t ino = le64_to_cpu(repair->ino);
	struct mdt *mdt = change->mdt;
	struct mdt_inode *shard;
	int status;

	if (verb == WEFT_REPAIR_PUT_NAME || verb == WEFT_REPAIR_DROP_NAME)
		return set_name(change, repair, NULL, verb == WEFT_REPAIR_PUT_NAME);
	status = ino == WEFT_ROOT_INO ? -EINVAL : mdt_piece_get(mdt, ino, &shard);
	if (status)
		return drop_key(mdt, verb, ino, status == -ENOENT ? -ESTALE : status);
	if (verb == WEFT_REPAIR_DROP_INODE)
		status = shard->stored.entries ? -ENOTEMPTY : 0;
	else
		status = verb == WEFT_REPAIR_ORPHAN ? -EINVAL : check(mdt, shard, repair);
	status = status ?: begin_on(change, shard);
	if (status)
		return status;
	shard->gone = verb == WEFT_REPAIR_DROP_INODE;
	apply(mdt, shard, repair);
	return 0;
}

int mdt_change_repair(struct mdt_change *change, const void *record)
{
	const struct weft_repair *repair = record;
	uint32_t verb = le32_to_cpu(repair->verb);
	struct mdt *mdt = change->mdt;
	struct mdt_inode *inode = NULL;
	int status;

	if (!change->alone || verb < WEFT_REPAIR_LINKS || verb > WEFT_REPAIR_SHARD)
		return -EOPNOTSUPP;
	if (verb == WEFT_REPAIR_INODES) {
		mdt->nr_inodes += le64_to_cpu(repair->amount);
		mdt_inode_dirty(mdt, mdt->root); /* so that the result is stored */
		return 0;
	}
	if (verb == WEFT_REPAIR_SHARD)
		return make_shard(mdt, repair);
	if (mdt_is_far(mdt, le64_to_cpu(repair->ino)))
		return repair_far(change, repair);
	status = mdt_inode_get(mdt, le64_to_cpu(repair->ino), &inode);
	if (verb == WEFT_REPAIR_DROP_NAME || (verb == WEFT_REPAIR_PUT_NAME && !status))
		return set_name(change, repair, inode, verb == WEFT_REPAIR_PUT_NAME);
	if (status)
		return drop_key(mdt, verb, le64_to_cpu(repair->ino), status);
	status = check(mdt, inode, repair) ?: begin_on(change, inode);
	if (!status)
		apply(mdt, inode, repair);
	return status;
}
