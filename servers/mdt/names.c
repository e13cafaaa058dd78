// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/names.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/mdt/filter.h"

#define WORTH_A_FILTER 16384 /* names in a directory */

struct mdt_bucket {
	struct weft_hash_node node;

	TAILQ_ENTRY(mdt_bucket) link;
	uint64_t dir;
	uint64_t cookie;
	struct mdt_bytes dirents; /* none: the store is known not to have this key */
	bool dirty;
};

int mdt_name_check(struct mdt_bytes name)
{
	if (name.size > WEFT_NAME_MAX)
		return -ENAMETOOLONG;
	if (!name.size || memchr(name.data, '/', name.size) || memchr(name.data, 0, name.size))
		return -EINVAL;
	return name.size <= 2 && !memcmp(name.data, "..", name.size) ? -EINVAL : 0;
}

uint64_t mdt_cookie_of(const struct mdt *mdt, struct mdt_bytes name)
{
	uint64_t cookie;
	__le64 hash;

	crypto_shorthash_siphash24((void *)&hash, name.data, name.size, mdt->super.hash_key);
	cookie = le64_to_cpu(hash) >> 1;
	return MIN(MAX(cookie, WEFT_FIRST_COOKIE), WEFT_LAST_COOKIE);
}

int mdt_rename_names(const struct weft_rename *rename, struct mdt_bytes *old_name,
		     struct mdt_bytes *new_name)
{
	size_t old_size = le32_to_cpu(rename->old_name_size);
	struct mdt_bytes tail = mdt_tail(rename);

	if (old_size > tail.size)
		return -EINVAL;
	*old_name = (struct mdt_bytes){ tail.data, old_size };
	*new_name = (struct mdt_bytes){ (char *)tail.data + old_size, tail.size - old_size };
	return 0;
}

static int load_bucket(struct mdt *mdt, struct mdt_inode *dir, uint64_t cookie,
		       struct mdt_bucket **result)
{
	struct mdt_bytes dirents = { 0 };
	struct mdt_bucket *bucket;

	if (!dir->stored.entries) {
		dir->names_known = true;
		mdt_filter_clear(&dir->dropped_names, &mdt->filter_budget);
	}
	/* A bucket that the write in hand alters is cached, so the store is right about others. */
	if (!dir->names_known || mdt_filter_may_have(dir->dropped_names, cookie)) {
		int error =
			mdt_store_get(mdt->store, MDT_KEY(NAME, mdt_ino(dir), cookie), &dirents);

		if (error && error != -ENOENT)
			return error;
	}
	bucket = weft_alloc(sizeof(*bucket));
	bucket->dir = mdt_ino(dir);
	bucket->cookie = cookie;
	bucket->dirents = dirents;
	weft_hash_add(&mdt->buckets, &bucket->node, bucket->dir ^ cookie);
	TAILQ_INSERT_TAIL(&mdt->cached_buckets, bucket, link);
	mdt->bucket_bytes += sizeof(*bucket) + dirents.size;
	*result = bucket;
	return 0;
}

static int get_bucket(struct mdt *mdt, struct mdt_inode *dir, uint64_t cookie,
		      struct mdt_bucket **result)
{
	struct weft_hash_node *node = weft_hash_find(&mdt->buckets, mdt_ino(dir) ^ cookie);

	for (; node; node = weft_hash_find_next(node)) {
		struct mdt_bucket *bucket = container_of(node, struct mdt_bucket, node);

		if (bucket->dir == mdt_ino(dir)) {
			TAILQ_REMOVE(&mdt->cached_buckets, bucket, link);
			TAILQ_INSERT_TAIL(&mdt->cached_buckets, bucket, link);
			*result = bucket;
			return 0;
		}
	}
	return load_bucket(mdt, dir, cookie, result);
}

static const struct weft_dirent *find_dirent(const struct mdt_entry *entry)
{
	struct mdt_bytes dirents = entry->bucket->dirents;
	struct weft_reader reader = weft_reader(dirents.data, dirents.size);
	const struct weft_dirent *dirent;

	while ((dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent)))) {
		struct mdt_bytes name = mdt_tail(dirent);

		if (name.size == entry->name.size &&
		    !memcmp(name.data, entry->name.data, name.size))
			break;
	}
	return dirent;
}

int mdt_entry_place(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry)
{
	const struct weft_dirent *dirent;
	int error;

	*entry = (struct mdt_entry){ .name = name };
	error = mdt_name_check(name) ?: mdt_piece_peek(mdt, dir, &entry->dir);
	if (error)
		return error;
	entry->cookie = mdt_cookie_of(mdt, name);
	if (!mdt_holds_cookie(mdt, entry->dir, entry->cookie)) {
		mdt_saw(mdt, entry->dir->written);
		return -EREMOTE;
	}
	error = get_bucket(mdt, entry->dir, entry->cookie, &entry->bucket);
	dirent = error ? NULL : find_dirent(entry);
	if (dirent) {
		entry->ino = le64_to_cpu(dirent->ino);
		entry->type = le32_to_cpu(dirent->mode);
	}
	return error;
}

int mdt_entry_find(struct mdt *mdt, uint64_t dir, struct mdt_bytes name, struct mdt_entry *entry)
{
	int error = mdt_entry_place(mdt, dir, name, entry);

	if (error)
		return error;
	/* An inode is written with each new name, so a name in a busy directory need not wait. */
	if (!entry->ino || mdt_is_far(mdt, entry->ino)) {
		mdt_saw(mdt, entry->dir->written);
		return 0;
	}
	error = mdt_inode_get(mdt, entry->ino, &entry->inode);
	if (error == -ESTALE)
		return mdt_store_damaged(mdt->store, MDT_KEY(NAME, dir, entry->cookie));
	if (!error)
		entry->type = mdt_mode(entry->inode) & S_IFMT;
	return error;
}

static void remove_dirent(struct mdt_bytes *dirents, const struct weft_dirent *dirent)
{
	size_t size = weft_record_size(weft_record_of(dirent));
	char *start = (char *)weft_record_of(dirent);

	dirents->size -= size;
	memmove(start, start + size, (char *)dirents->data + dirents->size - start);
}

static void add_dirent(struct mdt_bucket *bucket, struct mdt_bytes name, uint64_t ino,
		       uint32_t type)
{
	size_t size = WEFT_RECORD_SIZE(sizeof(struct weft_dirent), name.size);
	struct mdt_bytes *dirents = &bucket->dirents;
	struct weft_dirent *dirent;
	struct weft_writer writer;

	dirents->data = weft_realloc(dirents->data, dirents->size + size, 1);
	writer = weft_writer((char *)dirents->data + dirents->size, size);
	dirents->size += size;
	dirent = weft_write(&writer, WEFT_REC_DIRENT, sizeof(*dirent), name.data, name.size);
	dirent->ino = cpu_to_le64(ino);
	dirent->cookie = cpu_to_le64(bucket->cookie);
	dirent->mode = cpu_to_le32(type & S_IFMT);
}

static void dirty_bucket(struct mdt *mdt, struct mdt_bucket *bucket)
{
	if (bucket->dirty)
		return;
	if (mdt->nr_dirty_buckets == mdt->dirty_room) {
		mdt->dirty_room = 2 * mdt->dirty_room + 8;
		mdt->dirty_buckets =
			weft_realloc(mdt->dirty_buckets, mdt->dirty_room, sizeof(bucket));
	}
	bucket->dirty = true;
	mdt->dirty_buckets[mdt->nr_dirty_buckets++] = bucket;
}

static int by_key(const void *a, const void *b)
{
	const struct mdt_bucket *left = *(void *const *)a, *right = *(void *const *)b;

	if (left->dir != right->dir)
		return left->dir < right->dir ? -1 : 1;
	return left->cookie < right->cookie ? -1 : 1;
}

/* RocksDB finds each key's place from that of the one before. */
void mdt_names_store(struct mdt *mdt)
{
	if (mdt->nr_dirty_buckets > 1)
		qsort(mdt->dirty_buckets, mdt->nr_dirty_buckets, sizeof(struct mdt_bucket *),
		      by_key);
	for (size_t i = 0; i < mdt->nr_dirty_buckets; i++) {
		struct mdt_bucket *bucket = mdt->dirty_buckets[i];
		struct mdt_key key = MDT_KEY(NAME, bucket->dir, bucket->cookie);

		bucket->dirty = false;
		if (bucket->dirents.size)
			mdt_store_put(mdt->store, key, bucket->dirents.data, bucket->dirents.size);
		else
			mdt_store_delete(mdt->store, key);
	}
	mdt->nr_dirty_buckets = 0;
}

void mdt_entry_set(struct mdt *mdt, struct mdt_entry *entry, uint64_t ino, uint32_t type)
{
	const struct weft_dirent *old = find_dirent(entry);
	struct mdt_bucket *bucket = entry->bucket;
	struct mdt_inode *dir = entry->dir;

	mdt->bucket_bytes -= bucket->dirents.size;
	if (old)
		remove_dirent(&bucket->dirents, old);
	if (ino) {
		add_dirent(bucket, entry->name, ino, type);
		if (!dir->stored.entries || dir->lowest_cookie > bucket->cookie)
			dir->lowest_cookie = bucket->cookie;
	}
	mdt->bucket_bytes += bucket->dirents.size;

	dirty_bucket(mdt, bucket);
	if (!bucket->dirents.size) {
		free(bucket->dirents.data);
		bucket->dirents.data = NULL;
	}
	dir->stored.entries = cpu_to_le64(le64_to_cpu(dir->stored.entries) + !!ino - !!old);
	mdt_inode_dirty(mdt, dir);
	entry->ino = ino;
	entry->type = ino ? type & S_IFMT : 0;
}

int mdt_names_list(struct mdt *mdt, struct mdt_inode *dir, uint64_t *cookie, uint64_t last,
		   struct weft_writer *writer)
{
	bool from_start = *cookie <= MAX(dir->lowest_cookie, WEFT_FIRST_COOKIE), end = true;
	struct mdt_bytes dirents;
	struct mdt_scan *scan;
	struct mdt_key key;

	if (!dir->stored.entries || dir->lowest_cookie > last)
		return 1;
	/* Who removes what is listed and then starts over must not cross those keys again. */
	scan = mdt_scan_begin(mdt->store,
			      MDT_KEY(NAME, mdt_ino(dir), MAX(*cookie, dir->lowest_cookie)),
			      MDT_KEY(NAME, mdt_ino(dir), MIN(last, WEFT_LAST_COOKIE)));
	while (mdt_scan_next(scan, &key, &dirents)) {
		if (from_start)
			dir->lowest_cookie = key.minor;
		from_start = false;
		if (dirents.size > writer->size - writer->used) {
			*cookie = key.minor;
			end = false;
			break;
		}
		memcpy(writer->buffer + writer->used, dirents.data, dirents.size);
		writer->used += dirents.size;
		*cookie = key.minor + 1;
	}
	return mdt_scan_end(scan) ?: end;
}

/* The filter spares a huge directory one read for each new name. */
static void note_dropped(struct mdt *mdt, const struct mdt_bucket *bucket)
{
	struct mdt_inode *dir = bucket->dirents.size ? mdt_inode_cached(mdt, bucket->dir) : NULL;

	if (!dir || !dir->names_known)
		return;
	if (dir->dropped_names || le64_to_cpu(dir->stored.entries) >= WORTH_A_FILTER)
		mdt_filter_add(&dir->dropped_names, bucket->cookie, &mdt->filter_budget);
	else
		dir->names_known = false;
}

void mdt_names_trim(struct mdt *mdt, size_t budget)
{
	while (mdt->bucket_bytes > budget) {
		struct mdt_bucket *bucket = TAILQ_FIRST(&mdt->cached_buckets);

		note_dropped(mdt, bucket);
		TAILQ_REMOVE(&mdt->cached_buckets, bucket, link);
		weft_hash_remove(&mdt->buckets, &bucket->node);
		mdt->bucket_bytes -= sizeof(*bucket) + bucket->dirents.size;
		free(bucket->dirents.data);
		free(bucket);
	}
}
