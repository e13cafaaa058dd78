// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/dump/dump.h"
#include "servers/mgt/map.h"

/* A key is one of these and, for a target, its number in big-endian. Others are skipped. */
#define KEY_HEAD 'h'
#define KEY_SETTINGS 's'
#define KEY_TARGET 't'
#define FIRST_EPOCH 1

static int failed(char *why, const char *action, const char *path)
{
	if (!why)
		return 0;
	weft_log("cannot %s the cluster map%s%s: %s", action, *path ? " in " : "", path, why);
	rocksdb_free(why);
	return -EIO;
}

static int open_db(const char *path, bool create, rocksdb_t **db)
{
	rocksdb_options_t *options = rocksdb_options_create();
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
	*db = rocksdb_open(options, path, &why);
	rocksdb_options_destroy(options);
	return failed(why, create ? "create" : "open", path);
}

static int put(rocksdb_t *db, const char *key, size_t key_size, const void *value, size_t size)
{
	rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
	char *why = NULL;

	rocksdb_writeoptions_set_sync(options, true);
	rocksdb_put(db, options, key, key_size, value, size, &why);
	rocksdb_writeoptions_destroy(options);
	return failed(why, "write", "");
}

int weft_mgt_map_format(const char *path, const struct weft_label *label)
{
	__u64 value[WEFT_RECORD_SIZE(sizeof(struct weft_map), 0) / 8];
	struct weft_writer writer = weft_writer(value, sizeof(value));
	struct weft_map *head = weft_write(&writer, WEFT_REC_MAP, sizeof(*head), NULL, 0);
	const char key = KEY_HEAD;
	rocksdb_t *db;
	int error = open_db(path, true, &db);

	if (error)
		return error;
	head->version = cpu_to_le64(1);
	memcpy(head->uuid, label->fs_uuid, WEFT_UUID_SIZE);
	weft_random(head->hash_key, sizeof(head->hash_key));
	error = put(db, &key, 1, value, writer.used);
	rocksdb_close(db);
	return error;
}

int weft_mgt_map_restore(const char *path, struct weft_source *source)
{
	struct weft_pair pair;
	rocksdb_t *db;
	int result = open_db(path, true, &db);

	if (result)
		return result;
	while (!result && (result = source->next(source, &pair)) > 0)
		result = put(db, pair.key, pair.key_size, pair.value, pair.value_size);
	rocksdb_close(db);
	return result;
}

static uint64_t version_of(const struct weft_mgt_entry *entry)
{
	return le64_to_cpu(weft_mgt_info(entry)->version);
}

/* An MGT and an MDT in one directory have the same UUID. */
static uint64_t uuid_key(const struct weft_target_info *info)
{
	uint64_t halves[2];

	memcpy(halves, info->uuid, sizeof(halves));
	return halves[0] ^ (halves[1] << 2) ^ WEFT_TARGET_KIND(le32_to_cpu(info->target));
}

static struct weft_mgt_entry *find_uuid(const struct weft_mgt_map *map,
					const struct weft_target_info *info)
{
	struct weft_hash_node *node = weft_hash_find(&map->by_uuid, uuid_key(info));

	for (; node; node = weft_hash_find_next(node)) {
		struct weft_mgt_entry *entry = container_of(node, struct weft_mgt_entry, by_uuid);

		if (!memcmp(weft_mgt_info(entry)->uuid, info->uuid, WEFT_UUID_SIZE))
			return entry;
	}
	return NULL;
}

static struct weft_mgt_entry *new_entry(const void *records, size_t size)
{
	struct weft_mgt_entry *entry = weft_alloc(sizeof(*entry) + size);

	entry->size = size;
	memcpy(entry->records, records, size);
	return entry;
}

static void append(struct weft_mgt_map *map, struct weft_mgt_entry *entry)
{
	const struct weft_target_info *info = weft_mgt_info(entry);

	weft_hash_add(&map->by_target, &entry->by_target, le32_to_cpu(info->target));
	weft_hash_add(&map->by_uuid, &entry->by_uuid, uuid_key(info));
	TAILQ_INSERT_TAIL(&map->entries, entry, link);
	if (version_of(entry) > le64_to_cpu(map->head.version))
		map->head.version = info->version;
}

static int compare_versions(const void *a, const void *b)
{
	uint64_t first = version_of(*(struct weft_mgt_entry *const *)a);
	uint64_t second = version_of(*(struct weft_mgt_entry *const *)b);

	return (first > second) - (first < second);
}

static bool starts_with(const struct weft_mgt_entry *entry, unsigned int type, size_t size)
{
	return entry->size && weft_records_are_whole(entry->records, entry->size) &&
	       weft_record_fixed((const void *)entry->records, type, size);
}

static void keep_settings(struct weft_mgt_map *map, const void *records, size_t size)
{
	free(map->settings);
	map->settings = weft_memdup(records, size);
	map->settings_size = size;
}

static void start_without_settings(struct weft_mgt_map *map)
{
	__u64 records[WEFT_RECORD_SIZE(sizeof(struct weft_settings_head), 0) / 8];
	struct weft_writer writer = weft_writer(records, sizeof(records));

	weft_write(&writer, WEFT_REC_SETTINGS, sizeof(struct weft_settings_head), NULL, 0);
	keep_settings(map, records, writer.used);
}

static int load(struct weft_mgt_map *map, const char *path)
{
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();
	rocksdb_iterator_t *cursor = rocksdb_create_iterator(map->db, options);
	struct weft_mgt_entry **entries = weft_alloc(0);
	size_t count = 0, size, i;
	bool whole = true;
	char *why = NULL;

	for (rocksdb_iter_seek_to_first(cursor); rocksdb_iter_valid(cursor);
	     rocksdb_iter_next(cursor)) {
		const char *key = rocksdb_iter_key(cursor, &size);
		char kind = size ? *key : 0;
		const char *value = rocksdb_iter_value(cursor, &size);
		struct weft_mgt_entry *entry = new_entry(value, size);

		if (kind == KEY_TARGET &&
		    starts_with(entry, WEFT_REC_TARGET, sizeof(struct weft_target_info))) {
			if (!(count & (count - 1)))
				entries = weft_realloc(entries, 2 * count, sizeof(entry));
			entries[count++] = entry;
			continue;
		}
		if (kind == KEY_HEAD && starts_with(entry, WEFT_REC_MAP, sizeof(map->head)))
			memcpy(&map->head, entry->records + 1, sizeof(map->head));
		else if (kind == KEY_SETTINGS && !weft_settings_fault(entry->records, size))
			keep_settings(map, entry->records, size);
		else if (kind == KEY_HEAD || kind == KEY_TARGET || kind == KEY_SETTINGS)
			whole = false;
		free(entry);
	}
	rocksdb_iter_get_error(cursor, &why);
	rocksdb_iter_destroy(cursor);
	rocksdb_readoptions_destroy(options);

	whole &= !!map->head.version;
	qsort(entries, count, sizeof(struct weft_mgt_entry *), compare_versions);
	for (i = 0; i < count; i++)
		append(map, entries[i]);
	free(entries);
	if (!why && !whole)
		return weft_fail(-EUCLEAN, "the cluster map in %s is damaged", path);
	return failed(why, "read", path);
}

int weft_mgt_map_open(struct weft_mgt_map *map, const char *path, const struct weft_label *label)
{
	int error;

	*map = (struct weft_mgt_map){};
	TAILQ_INIT(&map->entries);
	error = open_db(path, false, &map->db);
	if (error)
		return error;
	start_without_settings(map);
	error = load(map, path);
	if (!error && memcmp(map->head.uuid, label->fs_uuid, WEFT_UUID_SIZE))
		error = weft_fail(-EXDEV, "%s holds the map of another filesystem", path);
	if (error)
		weft_mgt_map_close(map);
	return error;
}

static void release(struct weft_hash_node *node)
{
	free(container_of(node, struct weft_mgt_entry, by_target));
}

void weft_mgt_map_close(struct weft_mgt_map *map)
{
	weft_hash_clear(&map->by_uuid, NULL);
	weft_hash_clear(&map->by_target, release);
	free(map->settings);
	rocksdb_close(map->db);
}

/* Returns the number that @asked stands for, or a status. */
static int choose_target(struct weft_mgt_map *map, const struct weft_mgt_entry *old, uint32_t asked)
{
	unsigned int kind = WEFT_TARGET_KIND(asked), index = WEFT_TARGET_INDEX(asked);

	if (kind < WEFT_MGT || kind > WEFT_OST ||
	    (kind != WEFT_OST && index && index != WEFT_ANY_INDEX))
		return -EOPNOTSUPP;
	if (old) {
		uint32_t known = le32_to_cpu(weft_mgt_info(old)->target);

		return asked == known || index == WEFT_ANY_INDEX ? (int)known : -EINVAL;
	}
	if (kind != WEFT_OST) {
		index = 0;
	} else if (index == WEFT_ANY_INDEX) {
		while (weft_hash_find(&map->by_target, WEFT_TARGET(kind, map->first_free_ost)))
			map->first_free_ost++;
		index = map->first_free_ost;
		if (index > WEFT_MAX_INDEX)
			return -ENOSPC;
	}
	if (weft_hash_find(&map->by_target, WEFT_TARGET(kind, index)))
		return -EEXIST;
	return WEFT_TARGET(kind, index);
}

/* Gives the entry the next version. @old, if any, is freed. */
static void replace(struct weft_mgt_map *map, struct weft_mgt_entry *old, void *records,
		    size_t size)
{
	struct weft_target_info *info = (void *)((struct weft_record *)records + 1);
	uint32_t target = le32_to_cpu(info->target);
	const char key[] = { KEY_TARGET, target >> 24, target >> 16, target >> 8, target };

	info->version = cpu_to_le64(le64_to_cpu(map->head.version) + 1);
	/* The write may yet turn up after a restart, so this index and version cannot go to another. */
	if (put(map->db, key, sizeof(key), records, size))
		weft_fatal("stopping, since the map in memory may no longer be the stored one");
	if (old) {
		weft_hash_remove(&map->by_target, &old->by_target);
		weft_hash_remove(&map->by_uuid, &old->by_uuid);
		TAILQ_REMOVE(&map->entries, old, link);
		free(old);
	}
	append(map, new_entry(records, size));
}

static uint32_t flags_of(const struct weft_mgt_entry *entry)
{
	return le32_to_cpu(weft_mgt_info(entry)->flags);
}

int weft_mgt_map_register(struct weft_mgt_map *map, void *records, size_t size)
{
	struct weft_target_info *info = (void *)((struct weft_record *)records + 1);
	struct weft_mgt_entry *old = find_uuid(map, info);
	int target = choose_target(map, old, le32_to_cpu(info->target));

	if (target < 0)
		return target;
	if (old && flags_of(old) & WEFT_TARGET_REMOVED)
		return -WEFT_EREMOVED;
	info->target = cpu_to_le32(target);
	info->epoch = old ? weft_mgt_info(old)->epoch : cpu_to_le32(FIRST_EPOCH);
	if (old) {
		info->version = weft_mgt_info(old)->version;
		info->flags = weft_mgt_info(old)->flags;
		if (old->size == size && !memcmp(old->records, records, size))
			return 0;
	}
	replace(map, old, records, size);
	return 1;
}

static bool has_other_open_ost(const struct weft_mgt_map *map, const struct weft_mgt_entry *ost)
{
	const struct weft_mgt_entry *entry;

	TAILQ_FOREACH(entry, &map->entries, link)
		if (entry != ost && !flags_of(entry) &&
		    WEFT_TARGET_KIND(le32_to_cpu(weft_mgt_info(entry)->target)) == WEFT_OST)
			return true;
	return false;
}

int weft_mgt_map_flag(struct weft_mgt_map *map, const struct weft_target_info *asked)
{
	uint32_t target = le32_to_cpu(asked->target), flags = le32_to_cpu(asked->flags);
	struct weft_hash_node *node = weft_hash_find(&map->by_target, target);
	struct weft_mgt_entry *old;
	struct weft_record *records;

	if (flags && flags != WEFT_TARGET_DRAINING && flags != WEFT_TARGET_REMOVED)
		return -EOPNOTSUPP;
	if (!node || WEFT_TARGET_KIND(target) != WEFT_OST)
		return -ENODEV;
	old = container_of(node, struct weft_mgt_entry, by_target);
	if (flags_of(old) == flags)
		return 0;
	if (flags_of(old) & WEFT_TARGET_REMOVED)
		return -ENODEV;
	/* The caller found it empty at that version, and it has been closed ever since. */
	if (flags == WEFT_TARGET_REMOVED &&
	    (!flags_of(old) || le64_to_cpu(asked->version) != version_of(old)))
		return -ESTALE;
	if (flags == WEFT_TARGET_DRAINING && !has_other_open_ost(map, old))
		return -ENOSPC;
	records = weft_memdup(old->records, old->size);
	((struct weft_target_info *)(records + 1))->flags = asked->flags;
	replace(map, old, records, old->size);
	free(records);
	return 1;
}

int weft_mgt_map_set(struct weft_mgt_map *map, const void *records, size_t size)
{
	const char key = KEY_SETTINGS;

	if (weft_settings_fault(records, size))
		return -EINVAL;
	if (size == map->settings_size && !memcmp(records, map->settings, size))
		return 0;
	if (weft_settings_version(records) != weft_mgt_settings_version(map) + 1)
		return -ESTALE;
	if (put(map->db, &key, 1, records, size))
		weft_fatal(
			"stopping, since the settings in memory may no longer be the stored ones");
	keep_settings(map, records, size);
	return 0;
}

const struct weft_mgt_entry *weft_mgt_map_since(const struct weft_mgt_map *map, uint64_t version)
{
	const struct weft_mgt_entry *entry = TAILQ_LAST(&map->entries, weft_mgt_entries);
	const struct weft_mgt_entry *oldest = NULL;

	while (entry && version_of(entry) > version) {
		oldest = entry;
		entry = TAILQ_PREV(entry, weft_mgt_entries, link);
	}
	return oldest;
}
