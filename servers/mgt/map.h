/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster map, in RocksDB and in memory. Owned by the MGT's thread. */
#ifndef WEFT_MGT_MAP_H
#define WEFT_MGT_MAP_H

#include <rocksdb/c.h>
#include <sys/queue.h>

#include "servers/common/hash.h"
#include "servers/common/target.h"

struct weft_mgt_entry {
	struct weft_hash_node by_target, by_uuid;

	TAILQ_ENTRY(weft_mgt_entry) link;
	size_t size;
	__u64 records[]; /* as stored: a TARGET, then what route.h needs */
};

struct weft_mgt_map {
	rocksdb_t *db;
	struct weft_map head;
	struct weft_hash by_target, by_uuid;

	TAILQ_HEAD(weft_mgt_entries, weft_mgt_entry) entries; /* in the order of their versions */
	unsigned int first_free_ost; /* no index below it is free */
	void *settings; /* records without a fault */
	size_t settings_size;
};

static inline const struct weft_target_info *weft_mgt_info(const struct weft_mgt_entry *entry)
{
	return (const void *)((const struct weft_record *)entry->records + 1);
}

static inline uint64_t weft_mgt_settings_version(const struct weft_mgt_map *map)
{
	return weft_settings_version(map->settings);
}

/* These two log the cause of an error. */
int weft_mgt_map_format(const char *path, const struct weft_label *label);
int weft_mgt_map_restore(const char *path, struct weft_source *source);
int weft_mgt_map_open(struct weft_mgt_map *map, const char *path, const struct weft_label *label);
void weft_mgt_map_close(struct weft_mgt_map *map);

/*
 * Stores @records durably, after filling in the index, version, epoch and flags of the TARGET
 * that they start with. Returns 1 if that changed the map, 0 if not, or a status.
 */
int weft_mgt_map_register(struct weft_mgt_map *map, void *records, size_t size);
/* Durably gives an OST the flags that are @asked. Returns likewise. */
int weft_mgt_map_flag(struct weft_mgt_map *map, const struct weft_target_info *asked);
/* Stores a copy of @records durably. Returns 0, -EINVAL, or -ESTALE unless their version is next. */
int weft_mgt_map_set(struct weft_mgt_map *map, const void *records, size_t size);
/* The oldest entry that changed after @version, or NULL. */
const struct weft_mgt_entry *weft_mgt_map_since(const struct weft_mgt_map *map, uint64_t version);

#endif
