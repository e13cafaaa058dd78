// SPDX-License-Identifier: GPL-2.0-or-later
/* The embedded store: a RocksDB database in the MGT's directory, with the keys of map.h. */
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/dump/dump.h"
#include "servers/mgt/replicas.h"
#include "servers/mgt/store.h"

/* RocksDB opens no database without this file. */
#define ANCHOR "CURRENT"
#define RESTORE_BATCH 1024 /* entries for each sync */

enum access {
	CREATE,
	READ_WRITE,
	READ_ONLY
};

struct rocksdb_store {
	struct weft_mgt_store base;
	const char *path;
	const __u8 *fs_uuid;
	rocksdb_t *db;
	bool is_loaded;
};

struct value {
	void *records;
	size_t size;
};

static int failed(char *why, const char *action, const char *path)
{
	if (!why)
		return 0;
	weft_log("cannot %s the cluster map%s%s: %s", action, *path ? " in " : "", path, why);
	rocksdb_free(why);
	return -EIO;
}

static int open_db(const char *path, enum access mode, rocksdb_t **db)
{
	rocksdb_options_t *options = rocksdb_options_create();
	bool create = mode == CREATE;
	char *why = NULL;

	rocksdb_options_set_create_if_missing(options, create);
	rocksdb_options_set_error_if_exists(options, create);
	rocksdb_options_set_compression(options, rocksdb_no_compression);
	/* The map is tiny, and RocksDB preallocates its logs by these sizes. */
	rocksdb_options_set_write_buffer_size(options, 1 << 20);
	rocksdb_options_set_manifest_preallocation_size(options, 64 << 10);
	rocksdb_options_set_keep_log_file_num(options, 2);
	rocksdb_options_set_info_log_level(options, 2 /* warnings */);
	rocksdb_options_set_stats_dump_period_sec(options, 0);
	rocksdb_options_set_stats_persist_period_sec(options, 0);
	/* Damage before a log's end is an error, where the default would drop what follows. */
	rocksdb_options_set_wal_recovery_mode(options,
					      rocksdb_tolerate_corrupted_tail_records_recovery);
	*db = mode == READ_ONLY ? rocksdb_open_for_read_only(options, path, false, &why) :
				  rocksdb_open(options, path, &why);
	rocksdb_options_destroy(options);
	return failed(why, create ? "create" : "open", path);
}

static int write_batch(rocksdb_t *db, rocksdb_writebatch_t *batch)
{
	rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
	char *why = NULL;

	rocksdb_writeoptions_set_sync(options, true);
	rocksdb_write(db, options, batch, &why);
	rocksdb_writeoptions_destroy(options);
	rocksdb_writebatch_clear(batch);
	return failed(why, "write", "");
}

static int put(rocksdb_t *db, const char *key, size_t key_size, const void *value, size_t size)
{
	rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
	int error;

	rocksdb_writebatch_put(batch, key, key_size, value, size);
	error = write_batch(db, batch);
	rocksdb_writebatch_destroy(batch);
	return error;
}

int weft_mgt_rocksdb_format(const char *path, const struct weft_label *label)
{
	__u64 value[WEFT_RECORD_SIZE(sizeof(struct weft_map), 0) / 8];
	struct weft_writer writer = weft_writer(value, sizeof(value));
	struct weft_map *head = weft_write(&writer, WEFT_REC_MAP, sizeof(*head), NULL, 0);
	const char key = WEFT_MGT_HEAD;
	rocksdb_t *db;
	int error = open_db(path, CREATE, &db);

	if (error)
		return error;
	weft_mgt_new_head(head, label->fs_uuid);
	error = put(db, &key, 1, value, writer.used);
	rocksdb_close(db);
	return error;
}

int weft_mgt_rocksdb_restore(const char *path, struct weft_source *source)
{
	rocksdb_writebatch_t *batch;
	struct weft_pair pair;
	rocksdb_t *db;
	int result = open_db(path, CREATE, &db);

	if (result)
		return result;
	batch = rocksdb_writebatch_create();
	while (!result && (result = source->next(source, &pair)) > 0) {
		void *value = weft_memdup(pair.value, pair.value_size);

		if (*pair.key == WEFT_MGT_TARGET)
			weft_mgt_replicas_doubt(value, pair.value_size, source->age_seconds);
		rocksdb_writebatch_put(batch, pair.key, pair.key_size, value, pair.value_size);
		free(value);
		result = rocksdb_writebatch_count(batch) < RESTORE_BATCH ? 0 :
									   write_batch(db, batch);
	}
	result = result ?: write_batch(db, batch);
	rocksdb_writebatch_destroy(batch);
	rocksdb_close(db);
	return result;
}

bool weft_mgt_rocksdb_exists(const char *path)
{
	char *anchor = weft_path(path, ANCHOR);
	bool exists = !access(anchor, F_OK);

	free(anchor);
	return exists;
}

/* The anchor goes first, so no part of a database is ever taken for the whole. */
int weft_mgt_rocksdb_remove(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	int error;

	if (!directory)
		return weft_fail(-errno, "cannot read %s: %m", path);
	if (unlinkat(dirfd(directory), ANCHOR, 0) && errno != ENOENT)
		error = -errno;
	else
		error = weft_sync_directory(path);
	/* cppcheck-suppress readdirCalled */
	while (!error && (entry = readdir(directory)))
		if (unlinkat(dirfd(directory), entry->d_name, 0) && errno != EISDIR &&
		    errno != ENOENT)
			error = -errno;
	closedir(directory);
	if (error)
		weft_log("cannot remove the old cluster map in %s: %s", path, strerror(-error));
	return error;
}

static int compare_versions(const void *a, const void *b)
{
	uint64_t first = le64_to_cpu(weft_mgt_info_in(((const struct value *)a)->records)->version);
	uint64_t second =
		le64_to_cpu(weft_mgt_info_in(((const struct value *)b)->records)->version);

	return (first > second) - (first < second);
}

/* Keys of other kinds are skipped. */
static int load(struct rocksdb_store *store, struct weft_mgt_map *map)
{
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();
	rocksdb_iterator_t *cursor = rocksdb_create_iterator(store->db, options);
	struct value *targets = weft_alloc(0);
	size_t count = 0, size, i;
	bool whole = true;
	char *why = NULL;

	for (rocksdb_iter_seek_to_first(cursor); rocksdb_iter_valid(cursor);
	     rocksdb_iter_next(cursor)) {
		const char *key = rocksdb_iter_key(cursor, &size);
		char part = size ? *key : 0;
		const char *bytes = rocksdb_iter_value(cursor, &size);
		void *records = weft_memdup(bytes, size);

		if (part == WEFT_MGT_TARGET && weft_mgt_is_sound(part, records, size)) {
			if (!(count & (count - 1)))
				targets = weft_realloc(targets, 2 * count, sizeof(*targets));
			targets[count++] = (struct value){ records, size };
			continue;
		}
		if (part == WEFT_MGT_HEAD || part == WEFT_MGT_SETTINGS || part == WEFT_MGT_TARGET)
			whole &= weft_mgt_map_take(map, part, records, size);
		free(records);
	}
	rocksdb_iter_get_error(cursor, &why);
	rocksdb_iter_destroy(cursor);
	rocksdb_readoptions_destroy(options);

	whole &= !!map->head.version;
	qsort(targets, count, sizeof(*targets), compare_versions);
	for (i = 0; i < count; i++) {
		whole &= weft_mgt_map_take(map, WEFT_MGT_TARGET, targets[i].records,
					   targets[i].size);
		free(targets[i].records);
	}
	free(targets);
	if (!why && !whole)
		return weft_fail(-EUCLEAN, "the cluster map in %s is damaged", store->path);
	return failed(why, "read", store->path);
}

static int rocksdb_store_read(struct weft_mgt_store *base, struct weft_mgt_map *map)
{
	struct rocksdb_store *store = container_of(base, struct rocksdb_store, base);
	int error;

	if (store->is_loaded)
		return 0;
	error = load(store, map);
	if (!error && memcmp(map->head.uuid, store->fs_uuid, WEFT_UUID_SIZE))
		error = weft_fail(-EXDEV, "%s holds the map of another filesystem", store->path);
	store->is_loaded = !error;
	return error;
}

static int rocksdb_store_write(struct weft_mgt_store *base, const struct weft_mgt_map *map,
			       const struct weft_mgt_change *change, uint64_t ticket)
{
	struct rocksdb_store *store = container_of(base, struct rocksdb_store, base);
	char key[WEFT_MGT_KEY_MAX];
	size_t key_size = weft_mgt_part_key(change->part, change->records, key);

	(void)map;
	(void)ticket;
	/* The write may yet turn up after a restart, so this index and version cannot go to another. */
	if (put(store->db, key, key_size, change->records, change->size))
		weft_fatal("stopping, since the map in memory may no longer be the stored one");
	return 0;
}

static void rocksdb_store_close(struct weft_mgt_store *base)
{
	struct rocksdb_store *store = container_of(base, struct rocksdb_store, base);

	rocksdb_close(store->db);
	free(store);
}

struct weft_mgt_store *weft_mgt_rocksdb_open(const char *path, const struct weft_label *label,
					     bool only_reads)
{
	static const struct weft_mgt_store_ops ops = {
		.read = rocksdb_store_read,
		.write = rocksdb_store_write,
		.close = rocksdb_store_close,
	};
	struct rocksdb_store *store;
	rocksdb_t *db;

	if (open_db(path, only_reads ? READ_ONLY : READ_WRITE, &db))
		return NULL;
	store = weft_alloc(sizeof(*store));
	store->base.ops = &ops;
	store->path = path;
	store->fs_uuid = label->fs_uuid;
	store->db = db;
	return &store->base;
}
