/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster map in memory, and the rules for changing it. It knows nothing of storage. */
#ifndef WEFT_MGT_MAP_H
#define WEFT_MGT_MAP_H

#include <sys/queue.h>

#include "servers/common/hash.h"
#include "servers/common/target.h"

/* The parts of a map, by the first byte of their keys in RocksDB and in a backup. */
enum weft_mgt_part {
	WEFT_MGT_HEAD = 'h',
	WEFT_MGT_SETTINGS = 's',
	WEFT_MGT_TARGET = 't',
};

#define WEFT_MGT_KEY_MAX 5

struct weft_mgt_entry {
	struct weft_hash_node by_target, by_uuid;

	TAILQ_ENTRY(weft_mgt_entry) link;
	size_t size;
	__u64 records[]; /* as stored: a TARGET, then what route.h needs */
};

struct weft_mgt_map {
	struct weft_map head;
	struct weft_hash by_target, by_uuid;

	TAILQ_HEAD(weft_mgt_entries, weft_mgt_entry) entries; /* in the order of their versions */
	unsigned int first_free_ost; /* no index below it is free */
	unsigned int first_free_mdt; /* likewise */
	bool has_several_mdts;
	void *settings; /* records without a fault */
	size_t settings_size;
};

/* New settings, or a target's new entry. It is right only for the map that it was decided on. */
struct weft_mgt_change {
	enum weft_mgt_part part;
	void *records; /* to free; NULL if nothing is to change */
	size_t size;
};

static inline const struct weft_target_info *weft_mgt_info_in(const void *records)
{
	return (const void *)((const struct weft_record *)records + 1);
}

static inline const struct weft_target_info *weft_mgt_info(const struct weft_mgt_entry *entry)
{
	return weft_mgt_info_in(entry->records);
}

static inline uint64_t weft_mgt_settings_version(const struct weft_mgt_map *map)
{
	return weft_settings_version(map->settings);
}

/* Whether stored bytes are whole records, and start as that part must. */
bool weft_mgt_is_sound(enum weft_mgt_part part, const void *records, size_t size);
/* Of a sound part. Returns its size. */
size_t weft_mgt_part_key(enum weft_mgt_part part, const void *records, char key[WEFT_MGT_KEY_MAX]);
void weft_mgt_new_head(struct weft_map *head, const __u8 *fs_uuid);

void weft_mgt_map_init(struct weft_mgt_map *map);
void weft_mgt_map_destroy(struct weft_mgt_map *map);
/* Copies in a part that is stored. False if it is unsound, or is no newer than the last entry. */
bool weft_mgt_map_take(struct weft_mgt_map *map, enum weft_mgt_part part, const void *records,
		       size_t size);

/* These give NULL if there is none. */
const struct weft_mgt_entry *weft_mgt_map_find(const struct weft_mgt_map *map, uint32_t target);
/* By the UUID and the kind in @info. */
const struct weft_mgt_entry *weft_mgt_map_find_uuid(const struct weft_mgt_map *map,
						    const struct weft_target_info *info);
/* The oldest entry that changed after @version. */
const struct weft_mgt_entry *weft_mgt_map_since(const struct weft_mgt_map *map, uint64_t version);
/* The version of the newest entry, or zero. */
uint64_t weft_mgt_map_newest(const struct weft_mgt_map *map);

/* These three decide on a request. They return 0 or a status, and fill in a zeroed @change. */

/* Gives the TARGET that @records start with its index, version, epoch and flags. */
int weft_mgt_map_register(struct weft_mgt_map *map, void *records, size_t size,
			  struct weft_mgt_change *change);
/* Gives an OST the flags that are @asked. */
int weft_mgt_map_flag(const struct weft_mgt_map *map, const struct weft_target_info *asked,
		      struct weft_mgt_change *change);
/* -EINVAL, or -ESTALE unless the version of @records is the next. */
int weft_mgt_map_set(const struct weft_mgt_map *map, const void *records, size_t size,
		     struct weft_mgt_change *change);

#endif
