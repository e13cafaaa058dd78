// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/mgt/map.h"

#define FIRST_EPOCH 1

bool weft_mgt_is_sound(enum weft_mgt_part part, const void *records, size_t size)
{
	const struct weft_target_info *info;
	const struct weft_map *head;

	if (part == WEFT_MGT_SETTINGS)
		return !weft_settings_fault(records, size);
	if (!size || !weft_records_are_whole(records, size))
		return false;
	head = weft_record_fixed(records, WEFT_REC_MAP, sizeof(*head));
	info = weft_record_fixed(records, WEFT_REC_TARGET, sizeof(*info));
	/* A version must have a next one. */
	if (part == WEFT_MGT_HEAD)
		return head && (int64_t)le64_to_cpu(head->version) > 0;
	return info && (int64_t)le64_to_cpu(info->version) >= 0;
}

size_t weft_mgt_part_key(enum weft_mgt_part part, const void *records, char key[WEFT_MGT_KEY_MAX])
{
	uint32_t target;

	key[0] = part;
	if (part != WEFT_MGT_TARGET)
		return 1;
	target = htobe32(le32_to_cpu(weft_mgt_info_in(records)->target));
	memcpy(key + 1, &target, sizeof(target));
	return 1 + sizeof(target);
}

void weft_mgt_new_head(struct weft_map *head, const __u8 *fs_uuid)
{
	*head = (struct weft_map){ .version = cpu_to_le64(1) };
	memcpy(head->uuid, fs_uuid, WEFT_UUID_SIZE);
	weft_random(head->hash_key, sizeof(head->hash_key));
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

const struct weft_mgt_entry *weft_mgt_map_find_uuid(const struct weft_mgt_map *map,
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

static struct weft_mgt_entry *find(const struct weft_mgt_map *map, uint32_t target)
{
	struct weft_hash_node *node = weft_hash_find(&map->by_target, target);

	return node ? container_of(node, struct weft_mgt_entry, by_target) : NULL;
}

const struct weft_mgt_entry *weft_mgt_map_find(const struct weft_mgt_map *map, uint32_t target)
{
	return find(map, target);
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

uint64_t weft_mgt_map_newest(const struct weft_mgt_map *map)
{
	const struct weft_mgt_entry *entry = TAILQ_LAST(&map->entries, weft_mgt_entries);

	return entry ? version_of(entry) : 0;
}

static bool take_entry(struct weft_mgt_map *map, const void *records, size_t size)
{
	const struct weft_target_info *info = weft_mgt_info_in(records);
	struct weft_mgt_entry *entry = find(map, le32_to_cpu(info->target));

	if (le64_to_cpu(info->version) <= weft_mgt_map_newest(map))
		return false;
	if (entry) {
		weft_hash_remove(&map->by_target, &entry->by_target);
		weft_hash_remove(&map->by_uuid, &entry->by_uuid);
		TAILQ_REMOVE(&map->entries, entry, link);
		free(entry);
	}
	entry = weft_alloc(sizeof(*entry) + size);
	entry->size = size;
	memcpy(entry->records, records, size);
	weft_hash_add(&map->by_target, &entry->by_target, le32_to_cpu(info->target));
	weft_hash_add(&map->by_uuid, &entry->by_uuid, uuid_key(info));
	TAILQ_INSERT_TAIL(&map->entries, entry, link);
	map->has_several_mdts |= WEFT_TARGET_KIND(le32_to_cpu(info->target)) == WEFT_MDT &&
				 WEFT_TARGET_INDEX(le32_to_cpu(info->target));
	return true;
}

static void keep_settings(struct weft_mgt_map *map, const void *records, size_t size)
{
	free(map->settings);
	map->settings = weft_memdup(records, size);
	map->settings_size = size;
}

bool weft_mgt_map_take(struct weft_mgt_map *map, enum weft_mgt_part part, const void *records,
		       size_t size)
{
	if (!weft_mgt_is_sound(part, records, size))
		return false;
	if (part == WEFT_MGT_HEAD)
		memcpy(&map->head, (const struct weft_record *)records + 1, sizeof(map->head));
	else if (part == WEFT_MGT_SETTINGS)
		keep_settings(map, records, size);
	else if (!take_entry(map, records, size))
		return false;
	if (map->has_several_mdts)
		map->head.required_features |= cpu_to_le64(WEFT_FEATURE_MDTS);
	if (weft_mgt_map_newest(map) > le64_to_cpu(map->head.version))
		map->head.version = cpu_to_le64(weft_mgt_map_newest(map));
	return true;
}

void weft_mgt_map_init(struct weft_mgt_map *map)
{
	__u64 records[WEFT_RECORD_SIZE(sizeof(struct weft_settings_head), 0) / 8];
	struct weft_writer writer = weft_writer(records, sizeof(records));

	*map = (struct weft_mgt_map){};
	TAILQ_INIT(&map->entries);
	weft_write(&writer, WEFT_REC_SETTINGS, sizeof(struct weft_settings_head), NULL, 0);
	keep_settings(map, records, writer.used);
}

static void release(struct weft_hash_node *node)
{
	free(container_of(node, struct weft_mgt_entry, by_target));
}

void weft_mgt_map_destroy(struct weft_mgt_map *map)
{
	weft_hash_clear(&map->by_uuid, NULL);
	weft_hash_clear(&map->by_target, release);
	free(map->settings);
}

/* Returns the number that @asked stands for, or a status. */
static int choose_target(struct weft_mgt_map *map, const struct weft_mgt_entry *old, uint32_t asked)
{
	unsigned int kind = WEFT_TARGET_KIND(asked), index = WEFT_TARGET_INDEX(asked);

	if (kind < WEFT_MGT || kind > WEFT_OST ||
	    (kind == WEFT_MGT && index && index != WEFT_ANY_INDEX))
		return -EOPNOTSUPP;
	if (old) {
		uint32_t known = le32_to_cpu(weft_mgt_info(old)->target);

		return asked == known || index == WEFT_ANY_INDEX ? (int)known : -EINVAL;
	}
	if (kind == WEFT_MGT) {
		index = 0;
	} else if (index == WEFT_ANY_INDEX) {
		unsigned int *first_free =
			kind == WEFT_OST ? &map->first_free_ost : &map->first_free_mdt;

		while (weft_hash_find(&map->by_target, WEFT_TARGET(kind, *first_free)))
			++*first_free;
		index = *first_free;
		if (index > WEFT_MAX_INDEX)
			return -ENOSPC;
	}
	if (weft_hash_find(&map->by_target, WEFT_TARGET(kind, index)))
		return -EEXIST;
	return WEFT_TARGET(kind, index);
}

/* Returns the TARGET in a copy of @records, which has the next version. */
static struct weft_target_info *propose(const struct weft_mgt_map *map, const void *records,
					size_t size, struct weft_mgt_change *change)
{
	struct weft_record *copy = weft_memdup(records, size);
	struct weft_target_info *info = (void *)(copy + 1);

	info->version = cpu_to_le64(le64_to_cpu(map->head.version) + 1);
	*change = (struct weft_mgt_change){ WEFT_MGT_TARGET, copy, size };
	return info;
}

static uint32_t flags_of(const struct weft_mgt_entry *entry)
{
	return le32_to_cpu(weft_mgt_info(entry)->flags);
}

int weft_mgt_map_register(struct weft_mgt_map *map, void *records, size_t size,
			  struct weft_mgt_change *change)
{
	struct weft_target_info *info = (void *)((struct weft_record *)records + 1);
	const struct weft_mgt_entry *old = weft_mgt_map_find_uuid(map, info);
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
	propose(map, records, size, change);
	return 0;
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

int weft_mgt_map_flag(const struct weft_mgt_map *map, const struct weft_target_info *asked,
		      struct weft_mgt_change *change)
{
	uint32_t target = le32_to_cpu(asked->target), flags = le32_to_cpu(asked->flags);
	const struct weft_mgt_entry *old = find(map, target);

	if (flags && flags != WEFT_TARGET_DRAINING && flags != WEFT_TARGET_REMOVED)
		return -EOPNOTSUPP;
	if (!old || WEFT_TARGET_KIND(target) != WEFT_OST)
		return -ENODEV;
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
	propose(map, old->records, old->size, change)->flags = asked->flags;
	return 0;
}

int weft_mgt_map_set(const struct weft_mgt_map *map, const void *records, size_t size,
		     struct weft_mgt_change *change)
{
	if (weft_settings_fault(records, size))
		return -EINVAL;
	if (size == map->settings_size && !memcmp(records, map->settings, size))
		return 0;
	if (weft_settings_version(records) != weft_mgt_settings_version(map) + 1)
		return -ESTALE;
	*change = (struct weft_mgt_change){ WEFT_MGT_SETTINGS, weft_memdup(records, size), size };
	return 0;
}
