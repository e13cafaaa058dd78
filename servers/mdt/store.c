// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/store.h"

#include <endian.h>
#include <inttypes.h>
#include <pthread.h>
#include <rocksdb/c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/mdt/marks.h"

#define KEY_ROOM 24
/* Scans that step over this many deleted keys have paid for a compaction. */
#define SKIPS_PER_COMPACTION (2 << 20)
#define MAX_WRITE_BUFFER (32 << 20)
#define WRITE_BUFFERS 4 /* of each family */

/*
 * manual_wal_flush: a write stays in memory, and the sync makes one system call for a group.
 * memtable_insert_with_hint: a key is mostly near the last one of its kind.
 * max_bytes_for_level_base: near the size of level 0, since each compaction of that rewrites it.
 * sst_partitioner_factory: tables of inodes, which are made in order, then move down uncopied.
 * bytes_per_sync: or the log's next sync would wait behind the whole of a new table.
 * allow_fallocate: on tmpfs, preallocating each log would take its full size in memory.
 */
static const char tuning[] =
	"manual_wal_flush=true;wal_recovery_mode=kPointInTimeRecovery;allow_fallocate=false;"
	"allow_concurrent_memtable_write=false;enable_write_thread_adaptive_yield=false;"
	"bytes_per_sync=1048576;strict_bytes_per_sync=true;"
	"max_open_files=512;keep_log_file_num=4;max_log_file_size=4194304;"
	"stats_dump_period_sec=0;stats_persist_period_sec=0;max_total_wal_size=268435456;"
	"create_missing_column_families=true;"
	"memtable_prefix_bloom_size_ratio=0.02;memtable_whole_key_filtering=true;"
	"memtable_insert_with_hint_prefix_extractor=rocksdb.FixedPrefix.1;"
	"max_bytes_for_level_base=33554432;target_file_size_base=16777216;"
	"sst_partitioner_factory={id=SstPartitionerFixedPrefixFactory;length=1};"
	"level_compaction_dynamic_level_bytes=true;compression=kLZ4Compression";

/* Filters and indexes grow with the files, so they are in the block cache, in small pieces. */
#define MEMORY_TUNING                                                                    \
	"write_buffer_size=%zu;max_write_buffer_number=%d;"                              \
	"block_based_table_factory={block_cache=%zu;filter_policy=bloomfilter:10:false;" \
	"cache_index_and_filter_blocks=true;index_type=kTwoLevelIndexSearch;"            \
	"partition_filters=true;pin_l0_filter_and_index_blocks_in_cache=true}"

/* In blob files, data is not rewritten by every compaction. */
static const char data_tuning[] = "enable_blob_files=true;min_blob_size=1024;"
				  "enable_blob_garbage_collection=true;blob_file_size=67108864;"
				  "blob_garbage_collection_force_threshold=0.5;"
				  "memtable_prefix_bloom_size_ratio=0";

enum {
	METADATA,
	DATA,
	MARKS, /* only with replicas, and no part of a dump */
	FAMILIES
};

struct key_bytes {
	char bytes[KEY_ROOM];
	size_t size;
};

struct mdt_store {
	char *path;
	rocksdb_t *db;
	rocksdb_column_family_handle_t *families[FAMILIES];
	size_t write_buffer;
	uint64_t buffered[MARKS]; /* as mdt_store_new_flushes() last saw */
	struct weft_dumps dumps;
	struct mdt_marks *marks;
	struct mdt_store_tap *tap;
	rocksdb_writebatch_t *batch;
	rocksdb_readoptions_t *read_options;
	rocksdb_writeoptions_t *write_options;
	uint64_t skipped;
	uint64_t skipped_at_compaction;

	bool compacting; /* the thread is yet to be joined, and owns the two keys */
	pthread_t compactor;
	struct key_bytes compact_from, compact_to;
};

struct mdt_scan {
	struct mdt_store *store;
	rocksdb_readoptions_t *options;
	rocksdb_iterator_t *iterator;
	rocksdb_perfcontext_t *counters;
	struct key_bytes first, end;
	bool started;
	int error;
	void *value;
	size_t value_room;
};

static size_t key_size(enum mdt_key_kind kind)
{
	return kind == MDT_KEY_DESTROY || kind == MDT_KEY_NAME || kind == MDT_KEY_SLOT ? 17 : 9;
}

static struct key_bytes encode(struct mdt_key key)
{
	uint64_t numbers[] = { htobe64(key.major), htobe64(key.minor) };
	struct key_bytes encoded = { .bytes = { key.kind }, .size = key_size(key.kind) };

	memcpy(encoded.bytes + 1, numbers, encoded.size - 1);
	return encoded;
}

bool mdt_key_decode(const char *bytes, size_t size, struct mdt_key *key)
{
	uint64_t numbers[2] = { 0 };

	*key = (struct mdt_key){ .kind = bytes[0] };
	if (size != key_size(key->kind))
		return false;
	memcpy(numbers, bytes + 1, size - 1);
	key->major = be64toh(numbers[0]);
	key->minor = be64toh(numbers[1]);
	return true;
}

static int report(const char *path, const char *action, char *error)
{
	weft_log("%s: cannot %s the metadata: %s", path, action, error);
	rocksdb_free(error);
	return -EIO;
}

/* If this fails, so will the opening, which says why. */
static bool has_marks(const rocksdb_options_t *options, const char *path)
{
	char *error = NULL;
	size_t count;
	char **names = rocksdb_list_column_families(options, path, &count, &error);

	rocksdb_list_column_families_destroy(names, count);
	rocksdb_free(error);
	return count > MARKS;
}

static rocksdb_options_t *options_for_marks(const struct mdt_store *store)
{
	rocksdb_block_based_table_options_t *tables = rocksdb_block_based_options_create();
	rocksdb_options_t *options = rocksdb_options_create();

	rocksdb_block_based_options_set_no_block_cache(tables, true);
	rocksdb_options_set_block_based_table_factory(options, tables);
	rocksdb_block_based_options_destroy(tables);
	rocksdb_options_set_write_buffer_size(options, store->write_buffer / 4);
	rocksdb_options_set_compression(options, rocksdb_no_compression);
	return options;
}

/* A quarter of @memory is left for compactions, the marks and the allocator. */
static void open_db(struct mdt_store *store, const char *path, bool create, size_t memory,
		    char **error)
{
	static const char *const names[FAMILIES] = { "default", "data", MDT_MARKS_FAMILY };
	rocksdb_options_t *base = rocksdb_options_create();
	rocksdb_options_t *options[FAMILIES] = { rocksdb_options_create(), rocksdb_options_create(),
						 options_for_marks(store) };
	size_t block_cache = memory / 4 * 3 - MARKS * WRITE_BUFFERS * store->write_buffer;
	int count = !create && has_marks(base, path) ? FAMILIES : MARKS;
	char all[sizeof(tuning) + sizeof(MEMORY_TUNING) + 64];

	snprintf(all, sizeof(all), "%s;" MEMORY_TUNING, tuning, store->write_buffer, WRITE_BUFFERS,
		 block_cache);
	rocksdb_get_options_from_string(base, all, options[METADATA], error);
	rocksdb_options_set_create_if_missing(options[METADATA], create);
	rocksdb_options_set_error_if_exists(options[METADATA], create);
	rocksdb_options_add_compact_on_deletion_collector_factory(options[METADATA], 16384, 8192);
	rocksdb_get_options_from_string(options[METADATA], data_tuning, options[DATA], error);
	if (!*error)
		store->db = rocksdb_open_column_families(options[METADATA], path, count, names,
							 (const rocksdb_options_t *const *)options,
							 store->families, error);
	for (int i = 0; i < FAMILIES; i++)
		rocksdb_options_destroy(options[i]);
	rocksdb_options_destroy(base);
}

int mdt_store_open(const char *path, bool create, size_t memory, struct mdt_store **result)
{
	struct mdt_store *store = weft_alloc(sizeof(*store));
	char *error = NULL;

	memory = MAX(memory, WEFT_MDT_MIN_CACHE);
	store->write_buffer = MIN(memory / 2 / (MARKS * WRITE_BUFFERS), MAX_WRITE_BUFFER);
	open_db(store, path, create, memory, &error);
	if (error) {
		free(store);
		return report(path, create ? "create" : "open", error);
	}
	store->path = weft_memdup(path, strlen(path) + 1);
	store->dumps = (struct weft_dumps){ .db = store->db,
					    .families = store->families,
					    .nr_families = MARKS };
	store->batch = rocksdb_writebatch_create();
	store->read_options = rocksdb_readoptions_create();
	store->write_options = rocksdb_writeoptions_create();
	*result = store;
	return 0;
}

int mdt_store_keep_marks(struct mdt_store *store)
{
	if (!store->families[MARKS]) {
		rocksdb_options_t *options = options_for_marks(store);
		rocksdb_column_family_handle_t *family;
		char *error = NULL;

		family = rocksdb_create_column_family(store->db, options, MDT_MARKS_FAMILY, &error);
		rocksdb_options_destroy(options);
		if (error)
			return report(store->path, "add marks to", error);
		store->families[MARKS] = family;
	}
	if (!store->marks)
		store->marks = mdt_marks_open(store->path, store->db, store->families[MARKS]);
	return store->marks ? 0 : -EIO;
}

struct mdt_marks *mdt_store_marks(struct mdt_store *store)
{
	return store->marks;
}

void mdt_store_set_tap(struct mdt_store *store, struct mdt_store_tap *tap)
{
	store->tap = tap;
}

/* Without @value it is a deletion. */
static void gather(struct mdt_store *store, struct mdt_key key, const void *value, size_t size)
{
	struct key_bytes encoded = encode(key);
	struct weft_pair pair = { key.kind == MDT_KEY_BYTES ? DATA : METADATA, encoded.bytes, value,
				  encoded.size, size };
	rocksdb_column_family_handle_t *family = store->families[pair.family];

	if (value)
		rocksdb_writebatch_put_cf(store->batch, family, pair.key, pair.key_size, value,
					  size);
	else
		rocksdb_writebatch_delete_cf(store->batch, family, pair.key, pair.key_size);
	if (store->marks)
		mdt_marks_add(store->marks, &pair);
	if (store->tap)
		store->tap->change(store->tap, &pair);
}

void mdt_store_close(struct mdt_store *store)
{
	weft_dumps_expire(&store->dumps, WEFT_NEVER);
	if (store->compacting) {
		rocksdb_disable_manual_compaction(store->db);
		pthread_join(store->compactor, NULL);
	}
	if (store->marks)
		mdt_marks_close(store->marks);
	for (int i = 0; i < FAMILIES && store->families[i]; i++)
		rocksdb_column_family_handle_destroy(store->families[i]);
	rocksdb_close(store->db);
	rocksdb_writebatch_destroy(store->batch);
	rocksdb_readoptions_destroy(store->read_options);
	rocksdb_writeoptions_destroy(store->write_options);
	free(store->path);
	free(store);
}

void mdt_store_put(struct mdt_store *store, struct mdt_key key, const void *value, size_t size)
{
	gather(store, key, size ? value : "", size);
}

void mdt_store_put_record(struct mdt_store *store, struct mdt_key key, unsigned int type,
			  const void *fixed, size_t fixed_size, struct mdt_bytes tail)
{
	uint64_t buffer[WNET_MAX_BODY / 8];
	struct weft_writer writer = weft_writer(buffer, sizeof(buffer));
	void *copy = weft_write(&writer, type, fixed_size, tail.data, tail.size);

	assert(copy);
	memcpy(copy, fixed, fixed_size);
	mdt_store_put(store, key, buffer, writer.used);
}

void mdt_store_delete(struct mdt_store *store, struct mdt_key key)
{
	gather(store, key, NULL, 0);
}

size_t mdt_store_write(struct mdt_store *store)
{
	uint64_t generation;
	char *error = NULL;
	size_t size;

	if (!rocksdb_writebatch_count(store->batch))
		return 0;
	generation = store->tap ? store->tap->begin_write(store->tap) : 0;
	if (store->marks)
		mdt_marks_store(store->marks, store->batch, generation);
	rocksdb_writebatch_data(store->batch, &size);
	rocksdb_write(store->db, store->write_options, store->batch, &error);
	if (error)
		weft_fatal("%s: cannot write the metadata: %s", store->path, error);
	if (store->tap)
		store->tap->end_write(store->tap);
	rocksdb_writebatch_clear(store->batch);
	return size;
}

void mdt_store_sync(struct mdt_store *store)
{
	char *error = NULL;

	rocksdb_flush_wal(store->db, true, &error);
	if (error)
		weft_fatal("%s: cannot sync the metadata: %s", store->path, error);
}

static uint64_t buffered_bytes(struct mdt_store *store, unsigned int family)
{
	uint64_t bytes = 0;

	rocksdb_property_int_cf(store->db, store->families[family],
				"rocksdb.cur-size-active-mem-table", &bytes);
	return bytes;
}

unsigned int mdt_store_new_flushes(struct mdt_store *store)
{
	unsigned int families = 0;

	for (unsigned int i = 0; i < MARKS; i++) {
		uint64_t bytes = buffered_bytes(store, i);

		families |= (bytes < store->buffered[i]) << i;
		store->buffered[i] = bytes;
	}
	return families;
}

void mdt_store_flush(struct mdt_store *store, unsigned int families)
{
	rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
	char *error = NULL;

	rocksdb_flushoptions_set_wait(options, false);
	for (unsigned int i = 0; i < MARKS && !error; i++)
		if (families & 1 << i && buffered_bytes(store, i) > store->write_buffer / 8)
			rocksdb_flush_cf(store->db, options, store->families[i], &error);
	if (error)
		weft_fatal("%s: cannot flush the metadata: %s", store->path, error);
	rocksdb_flushoptions_destroy(options);
}

int mdt_store_damaged(struct mdt_store *store, struct mdt_key key)
{
	return weft_fail(-EIO, "%s: the metadata under key %c %" PRIu64 " %" PRIu64 " is damaged",
			 store->path, key.kind, key.major, key.minor);
}

int mdt_store_get(struct mdt_store *store, struct mdt_key key, struct mdt_bytes *value)
{
	struct key_bytes encoded = encode(key);
	char *error = NULL;

	value->size = 0;
	value->data = rocksdb_get(store->db, store->read_options, encoded.bytes, encoded.size,
				  &value->size, &error);
	if (error)
		return report(store->path, "read", error);
	if (!value->data)
		return -ENOENT;
	if (weft_records_are_whole(value->data, value->size))
		return 0;
	free(value->data);
	*value = (struct mdt_bytes){ 0 };
	return mdt_store_damaged(store, key);
}

int mdt_store_read(struct mdt_store *store, uint64_t ino, size_t offset, void *buffer, size_t size)
{
	struct key_bytes encoded = encode(MDT_KEY(BYTES, ino, 0));
	rocksdb_pinnableslice_t *value;
	char *error = NULL;
	const char *bytes;
	size_t stored;

	value = rocksdb_get_pinned_cf(store->db, store->read_options, store->families[DATA],
				      encoded.bytes, encoded.size, &error);
	if (error)
		return report(store->path, "read", error);
	if (!value)
		return mdt_store_damaged(store, MDT_KEY(BYTES, ino, 0));
	bytes = rocksdb_pinnableslice_value(value, &stored);
	size = offset < stored ? MIN(size, stored - offset) : 0;
	if (size)
		memcpy(buffer, bytes + offset, size);
	rocksdb_pinnableslice_destroy(value);
	return size;
}

struct mdt_scan *mdt_scan_begin(struct mdt_store *store, struct mdt_key first, struct mdt_key last)
{
	struct mdt_scan *scan = weft_alloc(sizeof(*scan));

	scan->store = store;
	scan->first = encode(first);
	scan->end = encode(last);
	scan->end.size++; /* with a zero byte, the first key after it */
	scan->options = rocksdb_readoptions_create();
	rocksdb_readoptions_set_iterate_upper_bound(scan->options, scan->end.bytes, scan->end.size);
	rocksdb_set_perf_level(rocksdb_enable_count);
	scan->counters = rocksdb_perfcontext_create();
	rocksdb_perfcontext_reset(scan->counters);
	scan->iterator = rocksdb_create_iterator(store->db, scan->options);
	return scan;
}

struct mdt_scan *mdt_scan_kind(struct mdt_store *store, enum mdt_key_kind kind)
{
	return mdt_scan_begin(store, (struct mdt_key){ kind, 0, 0 },
			      (struct mdt_key){ kind, UINT64_MAX, UINT64_MAX });
}

bool mdt_scan_next(struct mdt_scan *scan, struct mdt_key *key, struct mdt_bytes *value)
{
	const char *bytes;
	size_t size;

	if (scan->started)
		rocksdb_iter_next(scan->iterator);
	else
		rocksdb_iter_seek(scan->iterator, scan->first.bytes, scan->first.size);
	scan->started = true;
	if (!rocksdb_iter_valid(scan->iterator))
		return false;

	bytes = rocksdb_iter_value(scan->iterator, &size);
	if (size >= scan->value_room) {
		scan->value_room = 2 * size + 1;
		scan->value = weft_realloc(scan->value, scan->value_room, 1);
	}
	*value = (struct mdt_bytes){ memcpy(scan->value, bytes, size), size };
	bytes = rocksdb_iter_key(scan->iterator, &size);
	if (!mdt_key_decode(bytes, size, key) || !weft_records_are_whole(value->data, value->size))
		scan->error = mdt_store_damaged(scan->store, *key);
	return !scan->error;
}

static void *compact(void *context)
{
	struct mdt_store *store = context;

	rocksdb_compact_range(store->db, store->compact_from.bytes, store->compact_from.size,
			      store->compact_to.bytes, store->compact_to.size);
	return NULL;
}

/* RocksDB drops deleted keys only as writes push it to, however often they are read over. */
static void count_skips(struct mdt_scan *scan)
{
	uint64_t skips =
		rocksdb_perfcontext_metric(scan->counters, rocksdb_internal_delete_skipped_count);
	struct mdt_store *store = scan->store;

	store->skipped += skips;
	if (skips < 256 || store->skipped - store->skipped_at_compaction < SKIPS_PER_COMPACTION)
		return;
	if (store->compacting && pthread_tryjoin_np(store->compactor, NULL))
		return;
	store->skipped_at_compaction = store->skipped;
	store->compact_from = scan->first;
	store->compact_from.size = 9; /* all of this directory */
	store->compact_to = scan->end;
	store->compacting = !pthread_create(&store->compactor, NULL, compact, store);
}

int mdt_scan_end(struct mdt_scan *scan)
{
	int status = scan->error;
	char *error = NULL;

	rocksdb_iter_get_error(scan->iterator, &error);
	if (error)
		status = report(scan->store->path, "read", error);
	rocksdb_iter_destroy(scan->iterator);
	count_skips(scan);
	rocksdb_perfcontext_destroy(scan->counters);
	rocksdb_set_perf_level(rocksdb_disable);
	rocksdb_readoptions_destroy(scan->options);
	free(scan->value);
	free(scan);
	return status;
}

uint64_t mdt_store_skipped(const struct mdt_store *store)
{
	return store->skipped;
}

bool mdt_store_has_data(struct mdt_store *store, uint64_t ino)
{
	struct key_bytes encoded = encode(MDT_KEY(BYTES, ino, 0));
	char *error = NULL, *value;
	size_t size;

	value = rocksdb_get_cf(store->db, store->read_options, store->families[DATA], encoded.bytes,
			       encoded.size, &size, &error);
	size = value || error;
	free(value);
	free(error);
	return size;
}

struct weft_dumps *mdt_store_dumps(struct mdt_store *store)
{
	return &store->dumps;
}
