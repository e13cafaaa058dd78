/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A target's database as ENTRY records: out of a running one, and into a new one. */
#ifndef WEFT_DUMP_H
#define WEFT_DUMP_H

#include <rocksdb/c.h>
#include <weft/wire_admin.h>

#define WEFT_MAX_SNAPSHOTS 8
#define WEFT_SNAPSHOT_LAPSE_MS 120000

struct weft_snapshot {
	const rocksdb_snapshot_t *snapshot; /* NULL: this one is unused */
	uint64_t id, used_ms;
};

/* For one thread. */
struct weft_dumps {
	rocksdb_t *db;
	rocksdb_column_family_handle_t *const *families; /* NULL: it has only the default */
	unsigned int nr_families;
	struct weft_snapshot snapshots[WEFT_MAX_SNAPSHOTS];
};

struct weft_pair {
	unsigned int family;
	const char *key, *value; /* the value is aligned as the ENTRY is; NULL in an ERASURE */
	size_t key_size, value_size;
};

/* Returns a status, or -EBADMSG for a malformed request. */
int weft_dumps_serve(struct weft_dumps *dumps, const void *body, size_t size, uint64_t now_ms,
		     struct weft_writer *reply, struct weft_writer *bulk);
/* Lets go of those that have long been unused at this time. */
void weft_dumps_expire(struct weft_dumps *dumps, uint64_t now_ms);

static inline size_t weft_pair_size(const struct weft_pair *pair)
{
	return WEFT_RECORD_SIZE(sizeof(struct weft_entry),
				WEFT_ALIGN(pair->key_size) + pair->value_size);
}

/* Returns false unless it is a sound ENTRY or ERASURE. */
bool weft_pair_read(const struct weft_record *record, struct weft_pair *pair);
/* Returns false if there is no room. */
bool weft_pair_add(struct weft_writer *writer, const struct weft_pair *pair);
/* Returns 1, 0 after the last, or -EPROTO. */
int weft_pair_next(struct weft_reader *reader, struct weft_pair *pair);

#endif
