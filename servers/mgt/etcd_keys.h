/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A map as keys in etcd, which Documentation/etcd.rst describes, and reading it from there.
 *
 * Every change rewrites the head, so its revision stands for the whole map. An entry's key has
 * its version, so what is new is one range, which can be read in pages while others write.
 */
#ifndef WEFT_MGT_ETCD_KEYS_H
#define WEFT_MGT_ETCD_KEYS_H

#include "servers/etcd/gateway.h"
#include "servers/etcd/kv.h"
#include "servers/mgt/map.h"

#define WEFT_MGT_REC_STATE WEFT_REC_FIRST_STORED
#define WEFT_MGT_ETCD_REPLICAS 0x1ULL /* an MGS that knows none would drop them from an entry */
#define WEFT_MGT_ETCD_FEATURES WEFT_MGT_ETCD_REPLICAS
#define WEFT_MGT_ARRIVING 0x1 /* a move has not ended, so this is no map yet */

/* It follows the MAP record in the head. */
struct weft_mgt_state {
	__le64 required_features; /* an MGS that lacks one must neither serve nor write */
	__le64 birth; /* random, from the format or the move that made these keys */
	__le64 settings_version;
	__le32 nr_targets;
	__le32 flags;
};

static_assert(sizeof(struct weft_mgt_state) == 32, "stored format");

/* As stored, so that a change keeps the records and fields that it does not know. */
struct weft_mgt_head {
	int64_t revision; /* zero if there is none */
	void *records;
	size_t size;
	struct weft_map *map; /* these two are in the records */
	struct weft_mgt_state *state;
};

struct weft_mgt_key {
	char text[384];
};

/* @name is such as "head", or is empty for the start of all the filesystem's keys. */
const char *weft_mgt_key_of(const struct weft_label *label, const char *name,
			    struct weft_mgt_key *key);
json_t *weft_mgt_span(const struct weft_label *label, const char *name);
json_t *weft_mgt_spans(const struct weft_label *label, const char *start);
json_t *weft_mgt_entry_span(const struct weft_label *label, uint64_t version);

/* Takes over @records. Returns why they are no head that this program can use, or NULL. */
const char *weft_mgt_head_adopt(struct weft_mgt_head *head, void *records, size_t size);
/* Of what a get of the head found. Likewise, but that there is none is no fault. */
const char *weft_mgt_head_read(struct weft_mgt_head *head, const json_t *found);

/* How far a map in memory has followed the keys. Zeroed, it goes with an empty map. */
struct weft_mgt_copy {
	struct weft_mgt_head head; /* of the last page; to free */
	bool has_more;
};

#define WEFT_MGT_PAGE_GETS 3

/* A transaction that gets the next page of what @map lacks. Further gets may be added. */
json_t *weft_mgt_page_request(const struct weft_label *label, const struct weft_mgt_copy *copy,
			      const struct weft_mgt_map *map);
/* Returns NULL, or a fault, after which the map and the copy are empty again. */
const char *weft_mgt_page_take(const struct weft_label *label, struct weft_mgt_copy *copy,
			       struct weft_mgt_map *map, const json_t *reply);
void weft_mgt_copy_clear(struct weft_mgt_copy *copy, struct weft_mgt_map *map);

#endif
