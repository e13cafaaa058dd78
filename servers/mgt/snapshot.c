// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/mgt/snapshot.h"

static void release(struct weft_mgt_snapshot *snapshot)
{
	free(snapshot->entries.buffer);
	*snapshot = (struct weft_mgt_snapshot){};
}

void weft_mgt_snapshots_expire(struct weft_mgt_snapshots *snapshots, uint64_t now_ms)
{
	for (int i = 0; i < WEFT_MAX_SNAPSHOTS; i++)
		if (now_ms - snapshots->of[i].used_ms > WEFT_SNAPSHOT_LAPSE_MS)
			release(&snapshots->of[i]);
}

static void add(struct weft_writer *entries, enum weft_mgt_part part, const void *records,
		size_t size)
{
	char key[WEFT_MGT_KEY_MAX];
	struct weft_pair pair = { 0, key, records, weft_mgt_part_key(part, records, key), size };

	while (!weft_pair_add(entries, &pair)) {
		entries->size = 2 * entries->size + size;
		entries->buffer = weft_realloc(entries->buffer, entries->size, 1);
	}
}

static int compare_targets(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

static void take(struct weft_mgt_snapshot *snapshot, const struct weft_mgt_map *map)
{
	uint32_t *targets = weft_alloc(map->by_target.count * sizeof(*targets));
	__u64 head[WEFT_RECORD_SIZE(sizeof(map->head), 0) / 8];
	struct weft_writer writer = weft_writer(head, sizeof(head));
	const struct weft_mgt_entry *entry;
	size_t count = 0;

	while (!snapshot->id)
		weft_random(&snapshot->id, sizeof(snapshot->id));
	memcpy(weft_write(&writer, WEFT_REC_MAP, sizeof(map->head), NULL, 0), &map->head,
	       sizeof(map->head));
	add(&snapshot->entries, WEFT_MGT_HEAD, head, sizeof(head));
	if (weft_mgt_settings_version(map))
		add(&snapshot->entries, WEFT_MGT_SETTINGS, map->settings, map->settings_size);
	TAILQ_FOREACH(entry, &map->entries, link)
		targets[count++] = le32_to_cpu(weft_mgt_info(entry)->target);
	qsort(targets, count, sizeof(*targets), compare_targets);
	for (size_t i = 0; i < count; i++) {
		entry = weft_mgt_map_find(map, targets[i]);
		add(&snapshot->entries, WEFT_MGT_TARGET, entry->records, entry->size);
	}
	free(targets);
}

static bool is_before(const struct weft_pair *pair, const struct weft_record *place)
{
	size_t size = weft_record_tail_size(place);
	int order = memcmp(pair->key, weft_record_tail(place), MIN(pair->key_size, size));

	return order ? order < 0 : pair->key_size < size;
}

static int fill(const struct weft_mgt_snapshot *snapshot, const struct weft_dump *from,
		struct weft_writer *reply, struct weft_writer *bulk)
{
	struct weft_reader reader = weft_reader(snapshot->entries.buffer, snapshot->entries.used);
	struct weft_dump *next;
	struct weft_pair pair;
	bool has_more;

	do {
		has_more = weft_pair_next(&reader, &pair) > 0;
	} while (has_more &&
		 (is_before(&pair, weft_record_of(from)) || weft_pair_add(bulk, &pair)));
	if (has_more && !bulk->used)
		return -EMSGSIZE;
	next = weft_write(reply, WEFT_REC_DUMP, sizeof(*next), pair.key,
			  has_more ? pair.key_size : 0);
	next->snapshot = cpu_to_le64(snapshot->id);
	next->family = cpu_to_le32(!has_more);
	next->flags = cpu_to_le32(has_more ? 0 : WEFT_DUMP_END);
	return 0;
}

int weft_mgt_dump(struct weft_mgt_snapshots *snapshots, const struct weft_mgt_map *map,
		  const struct weft_dump *from, struct weft_writer *reply, struct weft_writer *bulk)
{
	struct weft_mgt_snapshot *snapshot = snapshots->of, *end = snapshot + WEFT_MAX_SNAPSHOTS;
	uint64_t now_ms = weft_now_ms();

	if (le32_to_cpu(from->flags) & ~(WEFT_DUMP_KEYS_ONLY | WEFT_DUMP_CLOSE))
		return -EOPNOTSUPP;
	if (from->family)
		return -EINVAL;
	weft_mgt_snapshots_expire(snapshots, now_ms);
	while (snapshot < end && snapshot->id != le64_to_cpu(from->snapshot))
		snapshot++;
	if (snapshot == end)
		return from->snapshot ? -ESTALE : -EBUSY;
	if (le32_to_cpu(from->flags) & WEFT_DUMP_CLOSE) {
		release(snapshot);
		return 0;
	}
	if (!snapshot->id)
		take(snapshot, map);
	snapshot->used_ms = now_ms;
	return fill(snapshot, from, reply, bulk);
}
