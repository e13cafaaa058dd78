// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/inode.h"

#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include "servers/mdt/filter.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/quota.h"
#include "servers/mdt/session.h"

static void put_inode(struct mdt_store *store, const struct mdt_stored_inode *stored,
		      struct mdt_bytes tail)
{
	mdt_store_put_record(store, MDT_KEY(INODE, le64_to_cpu(stored->attr.ino), 0),
			     MDT_STORED_INODE, stored, sizeof(*stored), tail);
}

static void put_directory(struct mdt_store *store, const struct mdt_inode *dir)
{
	uint64_t buffer[WNET_MAX_BODY / 8];
	struct weft_writer writer = weft_writer(buffer, sizeof(buffer));

	memcpy(weft_write(&writer, MDT_STORED_INODE, sizeof(dir->stored), dir->tail.data,
			  dir->tail.size),
	       &dir->stored, sizeof(dir->stored));
	mdt_directory_write(&writer, dir);
	mdt_store_put(store, MDT_KEY(INODE, mdt_ino(dir), 0), buffer, writer.used);
}

void mdt_root_format(struct mdt_store *store)
{
	struct weft_time now = { .seconds = cpu_to_le64(time(NULL)) };
	struct mdt_stored_inode root = { .parent = cpu_to_le64(WEFT_ROOT_INO) };

	root.attr = (struct weft_attr){
		.ino = cpu_to_le64(WEFT_ROOT_INO),
		.size = cpu_to_le64(WEFT_DIRECTORY_SIZE),
		.atime = now,
		.mtime = now,
		.ctime = now,
		.btime = now,
		.mode = cpu_to_le32(S_IFDIR | 0755),
		.nlink = cpu_to_le32(2),
	};
	put_inode(store, &root, (struct mdt_bytes){ 0 });
}

static void leave_idle_list(struct mdt *mdt, struct mdt_inode *inode)
{
	if (!inode->idle_bytes)
		return;
	TAILQ_REMOVE(&mdt->idle_inodes, inode, idle_link);
	mdt->idle_bytes -= inode->idle_bytes;
	inode->idle_bytes = 0;
}

static void requeue_if_idle(struct mdt *mdt, struct mdt_inode *inode)
{
	leave_idle_list(mdt, inode);
	if (inode->users)
		return;
	inode->idle_bytes = sizeof(*inode) + inode->tail.size;
	mdt->idle_bytes += inode->idle_bytes;
	TAILQ_INSERT_TAIL(&mdt->idle_inodes, inode, idle_link);
}

void mdt_inode_use(struct mdt *mdt, struct mdt_inode *inode)
{
	inode->users++;
	leave_idle_list(mdt, inode);
}

void mdt_inode_unuse(struct mdt *mdt, struct mdt_inode *inode)
{
	inode->users--;
	requeue_if_idle(mdt, inode);
}

struct mdt_inode *mdt_inode_cached(struct mdt *mdt, uint64_t ino)
{
	struct weft_hash_node *node = weft_hash_find(&mdt->inodes, ino);

	return node ? container_of(node, struct mdt_inode, node) : NULL;
}

static struct mdt_inode *add_cached(struct mdt *mdt, uint64_t ino)
{
	struct mdt_inode *inode = weft_alloc(sizeof(*inode));

	TAILQ_INIT(&inode->claims);
	weft_hash_add(&mdt->inodes, &inode->node, ino);
	return inode;
}

bool mdt_stored_inode_is_sound(const struct mdt_stored_inode *stored, uint64_t ino)
{
	struct mdt_bytes tail = mdt_tail(stored);
	uint32_t mode = le32_to_cpu(stored->attr.mode);

	if (le64_to_cpu(stored->attr.ino) != ino)
		return false;
	if (S_ISREG(mode) || (S_ISDIR(mode) && tail.size))
		return !weft_layout_fault(tail.data, tail.size);
	return tail.size <= WEFT_SYMLINK_MAX;
}

static int load(struct mdt *mdt, uint64_t ino, struct mdt_inode **inode)
{
	const struct weft_directory *directory;
	const struct mdt_stored_inode *stored;
	struct mdt_bytes value;
	int error = mdt_store_get(mdt->store, MDT_KEY(INODE, ino, 0), &value);

	if (error)
		return error == -ENOENT ? -ESTALE : error;
	stored = weft_find(value.data, value.size, MDT_STORED_INODE, sizeof(*stored));
	directory = weft_find(value.data, value.size, WEFT_REC_DIRECTORY, sizeof(*directory));
	if (stored && mdt_stored_inode_is_sound(stored, ino) &&
	    (!directory ||
	     (S_ISDIR(le32_to_cpu(stored->attr.mode)) && mdt_directory_is_sound(directory)))) {
		*inode = add_cached(mdt, ino);
		(*inode)->stored = *stored;
		(*inode)->charge = mdt_charge_of(mdt, &stored->attr);
		if (directory)
			mdt_directory_set(*inode, directory);
		(*inode)->tail = mdt_bytes_copy(mdt_tail(stored));
		(*inode)->listed_orphan = !stored->attr.nlink;
	} else {
		error = mdt_store_damaged(mdt->store, MDT_KEY(INODE, ino, 0));
	}
	free(value.data);
	return error;
}

static int peek(struct mdt *mdt, uint64_t ino, struct mdt_inode **result)
{
	struct mdt_inode *inode = mdt_inode_cached(mdt, ino);
	int error = inode ? 0 : load(mdt, ino, &inode);

	if (error)
		return error;
	if (inode->gone) {
		mdt_saw(mdt, inode->written);
		return -ESTALE;
	}
	requeue_if_idle(mdt, inode);
	*result = inode;
	return 0;
}

int mdt_inode_peek(struct mdt *mdt, uint64_t ino, struct mdt_inode **inode)
{
	return mdt_is_far(mdt, ino) ? -ESTALE : peek(mdt, ino, inode);
}

int mdt_piece_peek(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir)
{
	int error = peek(mdt, ino, dir);

	if (error)
		return error == -ESTALE && mdt_is_far(mdt, ino) ? -ENOENT : error;
	return mdt_is_dir(*dir) ? 0 : -ENOTDIR;
}

int mdt_piece_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir)
{
	int error = mdt_piece_peek(mdt, ino, dir);

	if (!error)
		mdt_saw(mdt, (*dir)->written);
	return error;
}

int mdt_inode_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **inode)
{
	int error = mdt_inode_peek(mdt, ino, inode);

	if (!error)
		mdt_saw(mdt, (*inode)->written);
	return error;
}

int mdt_dir_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir)
{
	int error = mdt_inode_get(mdt, ino, dir);

	return error ?: mdt_is_dir(*dir) ? 0 : -ENOTDIR;
}

int mdt_ino_check_unused(struct mdt *mdt, uint64_t ino)
{
	struct mdt_inode *inode;
	int error = mdt_inode_cached(mdt, ino) ? 0 : mdt_inode_peek(mdt, ino, &inode);

	return error == -ESTALE ? 0 : error ?: -EINVAL;
}

struct mdt_inode *mdt_inode_create(struct mdt *mdt, uint64_t ino)
{
	/* A shard that was dropped comes again if the split is tried again. */
	struct mdt_inode *inode = mdt_is_far(mdt, ino) ? mdt_inode_cached(mdt, ino) : NULL;

	if (inode) {
		inode->stored = (struct mdt_stored_inode){ 0 };
		inode->gone = false;
	} else {
		inode = add_cached(mdt, ino);
	}
	inode->stored.attr.ino = cpu_to_le64(ino);
	mdt->nr_inodes += !mdt_is_far(mdt, ino);
	mdt_inode_dirty(mdt, inode);
	requeue_if_idle(mdt, inode);
	return inode;
}

void mdt_inode_dirty(struct mdt *mdt, struct mdt_inode *inode)
{
	if (!inode->dirty)
		STAILQ_INSERT_TAIL(&mdt->dirty_inodes, inode, dirty_link);
	inode->dirty = true;
}

void mdt_inode_touch(struct mdt *mdt, struct mdt_inode *inode, const struct weft_time *time)
{
	if (mdt_time_is_after(time, &inode->stored.attr.ctime))
		mdt_time_set(&inode->stored.attr.ctime, time);
	mdt_inode_dirty(mdt, inode);
}

void mdt_inode_set_tail(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes tail)
{
	free(inode->tail.data);
	inode->tail = mdt_bytes_copy(tail);
	mdt_inode_dirty(mdt, inode);
	requeue_if_idle(mdt, inode);
}

static void forget_data(struct mdt_inode *inode)
{
	if (inode->owns_data)
		free(inode->data.data);
	inode->data = (struct mdt_bytes){ 0 };
	inode->owns_data = false;
}

void mdt_inode_set_data(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes data, bool owned)
{
	inode->data_dirty |= data.size || inode->stored.attr.blocks;
	forget_data(inode);
	inode->data = data;
	inode->owns_data = owned;
	inode->stored.attr.blocks = cpu_to_le64(roundup(data.size, 4096) / 512);
	mdt_inode_dirty(mdt, inode);
}

void mdt_inode_reap(struct mdt *mdt, struct mdt_inode *inode)
{
	if (mdt_nlink(inode) || !LIST_EMPTY(&inode->holds) || mdt->grace || inode->gone ||
	    inode->reserved[WEFT_IDENTITY])
		return;
	if (mdt_is_file(inode))
		mdt_osts_destroy(mdt, &inode->stored.attr, inode->tail);
	if (mdt_has_inline_data(inode))
		mdt_inode_set_data(mdt, inode, (struct mdt_bytes){ 0 }, false);
	inode->gone = true;
	mdt->nr_inodes--;
	mdt_inode_dirty(mdt, inode);
}

void mdt_orphans_reap(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_ORPHAN);
	struct mdt_inode *inode;
	struct mdt_bytes value;
	struct mdt_key key;

	/* One that cannot be read is logged, and is tried again after the next start. */
	while (mdt_scan_next(scan, &key, &value))
		if (!mdt_inode_get(mdt, key.major, &inode))
			mdt_inode_reap(mdt, inode);
	mdt_scan_end(scan);
}

static void store_inode(struct mdt_store *store, struct mdt_inode *inode)
{
	bool orphan = !inode->gone && !mdt_nlink(inode);
	uint64_t ino = mdt_ino(inode);

	if (inode->gone)
		mdt_store_delete(store, MDT_KEY(INODE, ino, 0));
	else if (inode->directory)
		put_directory(store, inode);
	else
		put_inode(store, &inode->stored, inode->tail);

	if (inode->xattrs.size && !inode->gone)
		mdt_store_put(store, MDT_KEY(XATTRS, ino, 0), inode->xattrs.data,
			      inode->xattrs.size);
	else if (inode->xattrs_dirty || (inode->gone && mdt_has(inode, WEFT_ATTR_HAS_XATTRS)))
		mdt_store_delete(store, MDT_KEY(XATTRS, ino, 0));

	if (inode->data.size)
		mdt_store_put(store, MDT_KEY(BYTES, ino, 0), inode->data.data, inode->data.size);
	else if (inode->data_dirty)
		mdt_store_delete(store, MDT_KEY(BYTES, ino, 0));
	if (orphan && !inode->listed_orphan)
		mdt_store_put(store, MDT_KEY(ORPHAN, ino, 0), NULL, 0);
	else if (!orphan && inode->listed_orphan)
		mdt_store_delete(store, MDT_KEY(ORPHAN, ino, 0));
	inode->listed_orphan = orphan;
}

void mdt_inodes_store(struct mdt *mdt, uint64_t write)
{
	struct mdt_inode *inode;

	while ((inode = STAILQ_FIRST(&mdt->dirty_inodes))) {
		STAILQ_REMOVE_HEAD(&mdt->dirty_inodes, dirty_link);
		store_inode(mdt->store, inode);
		mdt_quota_recharge(mdt, inode);
		free(inode->xattrs.data);
		inode->xattrs = (struct mdt_bytes){ 0 };
		inode->xattrs_dirty = false;
		forget_data(inode);
		inode->data_dirty = false;
		inode->dirty = false;
		inode->written = write;
	}
}

static void free_inode(struct weft_hash_node *node)
{
	struct mdt_inode *inode = container_of(node, struct mdt_inode, node);
	size_t unused = 0;

	mdt_filter_clear(&inode->dropped_names, &unused);
	mdt_directory_free(inode);
	free(inode->tail.data);
	free(inode);
}

/* An inode stays until it is durable, so all that is read from the store is durable. */
void mdt_inodes_trim(struct mdt *mdt)
{
	struct mdt_inode *inode;

	while ((inode = TAILQ_FIRST(&mdt->idle_inodes)) && inode->written <= mdt->durable &&
	       (inode->gone || mdt->idle_bytes > mdt->config.cache_bytes / 2)) {
		leave_idle_list(mdt, inode);
		weft_hash_remove(&mdt->inodes, &inode->node);
		mdt_filter_clear(&inode->dropped_names, &mdt->filter_budget);
		free_inode(&inode->node);
	}
}

void mdt_inodes_free(struct mdt *mdt)
{
	weft_hash_clear(&mdt->inodes, free_inode);
}

bool mdt_time_is_valid(const struct weft_time *time)
{
	return le32_to_cpu(time->nanoseconds) < 1000000000;
}

bool mdt_time_is_after(const struct weft_time *time, const struct weft_time *other)
{
	if (time->seconds != other->seconds)
		return (int64_t)le64_to_cpu(time->seconds) > (int64_t)le64_to_cpu(other->seconds);
	return le32_to_cpu(time->nanoseconds) > le32_to_cpu(other->nanoseconds);
}

void mdt_time_set(struct weft_time *time, const struct weft_time *from)
{
	*time = (struct weft_time){ .seconds = from->seconds, .nanoseconds = from->nanoseconds };
}

void mdt_activity_note(struct mdt *mdt, struct mdt_inode *inode, uint64_t session)
{
	struct mdt_activity *activity = &inode->activity;

	if (activity->session != session && mdt_session_find(mdt, activity->session))
		activity->others_until = activity->until;
	activity->session = session;
	activity->until = mdt->now + MDT_LATELY_MS;
}

bool mdt_others_were_active(struct mdt *mdt, const struct mdt_inode *inode, uint64_t session)
{
	const struct mdt_activity *activity = &inode->activity;

	return mdt->now < activity->others_until ||
	       (activity->session != session && mdt->now < activity->until &&
		mdt_session_find(mdt, activity->session));
}

bool mdt_several_were_active(struct mdt *mdt, const struct mdt_inode *inode)
{
	return mdt->now < inode->activity.others_until;
}
