// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "servers/mgt/etcd_keys.h"

#define PAGE_ENTRIES 1000

enum {
	GET_HEAD,
	GET_SETTINGS,
	GET_ENTRIES
};

static const char garbled[] = "its answer is malformed";
static const char damaged[] = "the filesystem's map there is damaged";

/* Neither a prefix nor a name has a colon, so no filesystem's keys lie among another's. */
const char *weft_mgt_key_of(const struct weft_label *label, const char *name,
			    struct weft_mgt_key *key)
{
	snprintf(key->text, sizeof(key->text), "%s/%s:%s", label->etcd.prefix, label->fs, name);
	return key->text;
}

json_t *weft_mgt_span(const struct weft_label *label, const char *name)
{
	return weft_etcd_key(weft_mgt_key_of(label, name, &(struct weft_mgt_key){}));
}

json_t *weft_mgt_spans(const struct weft_label *label, const char *start)
{
	return weft_etcd_prefix(weft_mgt_key_of(label, start, &(struct weft_mgt_key){}));
}

static const char *entry_key(const struct weft_label *label, uint64_t version,
			     struct weft_mgt_key *key)
{
	char name[32];

	snprintf(name, sizeof(name), "entries/%016" PRIx64, version);
	return weft_mgt_key_of(label, name, key);
}

json_t *weft_mgt_entry_span(const struct weft_label *label, uint64_t version)
{
	return weft_etcd_key(entry_key(label, version, &(struct weft_mgt_key){}));
}

const char *weft_mgt_head_adopt(struct weft_mgt_head *head, void *records, size_t size)
{
	head->records = records;
	head->size = size;
	if (!records)
		return garbled;
	if (!weft_mgt_is_sound(WEFT_MGT_HEAD, records, size))
		return damaged;
	head->map = (void *)((struct weft_record *)records + 1);
	head->state = (void *)weft_find(records, size, WEFT_MGT_REC_STATE, sizeof(*head->state));
	if (!head->state)
		return damaged;
	if (le64_to_cpu(head->state->required_features) & ~WEFT_MGT_ETCD_FEATURES)
		return "the filesystem's map there has a newer format than this program knows";
	return NULL;
}

static const json_t *first_pair(const json_t *found)
{
	return json_array_get(json_object_get(found, "kvs"), 0);
}

const char *weft_mgt_head_read(struct weft_mgt_head *head, const json_t *found)
{
	const json_t *pair = first_pair(found);
	void *records;
	size_t size;

	*head = (struct weft_mgt_head){};
	if (!pair)
		return found ? NULL : garbled;
	head->revision = weft_etcd_read_number(pair, "mod_revision");
	if (head->revision <= 0 || head->revision == INT64_MAX)
		return garbled;
	records = weft_etcd_read_bytes(pair, "value", &size);
	return weft_mgt_head_adopt(head, records, size);
}

json_t *weft_mgt_page_request(const struct weft_label *label, const struct weft_mgt_copy *copy,
			      const struct weft_mgt_map *map)
{
	json_t *txn = weft_etcd_txn(), *entries = weft_mgt_spans(label, "entries/");
	struct weft_mgt_key first = {};

	entry_key(label, weft_mgt_map_newest(map) + 1, &first);
	weft_etcd_with(entries, "key", weft_etcd_bytes(first.text, strlen(first.text)));
	weft_etcd_get(txn, weft_mgt_span(label, "head"));
	weft_etcd_get(txn, weft_etcd_with(weft_mgt_span(label, "settings"), "min_mod_revision",
					  weft_etcd_number(copy->head.revision + 1)));
	weft_etcd_get(txn, weft_etcd_with(entries, "limit", weft_etcd_number(PAGE_ENTRIES)));
	return txn;
}

static const char *take_values(struct weft_mgt_map *map, enum weft_mgt_part part,
			       const json_t *found)
{
	const json_t *pairs = json_object_get(found, "kvs");
	const char *fault = found ? NULL : garbled;

	for (size_t i = 0; !fault && i < json_array_size(pairs); i++) {
		size_t size;
		void *records = weft_etcd_read_bytes(json_array_get(pairs, i), "value", &size);

		if (!records || !weft_mgt_map_take(map, part, records, size))
			fault = records ? damaged : garbled;
		free(records);
	}
	return fault;
}

static const char *check_head(const struct weft_label *label, const struct weft_mgt_head *head,
			      const struct weft_mgt_head *last)
{
	if (!head->revision)
		return "it has no map of this filesystem";
	if (memcmp(head->map->uuid, label->fs_uuid, WEFT_UUID_SIZE))
		return "it has the map of another filesystem of the same name";
	if (last->revision &&
	    (head->revision < last->revision || head->state->birth != last->state->birth))
		return "the filesystem's map there has been replaced";
	return NULL;
}

/* So that a key that was lost, or written by something else, does not go unnoticed. */
static bool is_whole(const struct weft_mgt_map *map, const struct weft_mgt_head *head)
{
	return (TAILQ_EMPTY(&map->entries) ||
		weft_mgt_map_newest(map) == le64_to_cpu(head->map->version)) &&
	       map->by_target.count == le32_to_cpu(head->state->nr_targets) &&
	       weft_mgt_settings_version(map) == le64_to_cpu(head->state->settings_version);
}

static const char *take_page(struct weft_mgt_copy *copy, struct weft_mgt_map *map,
			     const json_t *reply)
{
	const json_t *entries = weft_etcd_found(reply, GET_ENTRIES);
	const char *fault =
		take_values(map, WEFT_MGT_SETTINGS, weft_etcd_found(reply, GET_SETTINGS));

	fault = fault ?: take_values(map, WEFT_MGT_TARGET, entries);
	if (fault)
		return fault;
	weft_mgt_map_take(map, WEFT_MGT_HEAD, copy->head.records, copy->head.size);
	copy->has_more = json_is_true(json_object_get(entries, "more"));
	if (copy->has_more)
		return first_pair(entries) ? NULL : garbled;
	return is_whole(map, &copy->head) ? NULL : damaged;
}

const char *weft_mgt_page_take(const struct weft_label *label, struct weft_mgt_copy *copy,
			       struct weft_mgt_map *map, const json_t *reply)
{
	struct weft_mgt_head last = copy->head;
	const char *fault = weft_mgt_head_read(&copy->head, weft_etcd_found(reply, GET_HEAD));

	fault = fault ?: check_head(label, &copy->head, &last) ?: take_page(copy, map, reply);
	free(last.records);
	if (fault)
		weft_mgt_copy_clear(copy, map);
	return fault;
}

void weft_mgt_copy_clear(struct weft_mgt_copy *copy, struct weft_mgt_map *map)
{
	free(copy->head.records);
	*copy = (struct weft_mgt_copy){};
	weft_mgt_map_destroy(map);
	weft_mgt_map_init(map);
}
