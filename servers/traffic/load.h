/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who has asked a server for how much. The caller locks. */
#ifndef WEFT_TRAFFIC_LOAD_H
#define WEFT_TRAFFIC_LOAD_H

#include <weft/wire_admin.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/hash.h"

struct weft_origin {
	uint8_t job[WEFT_JOB_MAX];
	uint8_t ip[16];
	uint32_t uid;
};

struct weft_amounts {
	uint64_t operations, bytes_read, bytes_written;
};

struct weft_load_entry {
	struct weft_hash_node node;

	TAILQ_ENTRY(weft_load_entry) link;
	struct weft_origin origin;
	struct weft_amounts amounts;
	uint64_t first_ms, last_ms;
};

/* It forgets the longest idle when it is full, and all that have been idle for an hour. */
struct weft_load_table {
	struct weft_hash hash;

	TAILQ_HEAD(weft_load_entries, weft_load_entry) entries; /* the latest first */
	size_t max_entries;
	uint8_t hash_key[16];
};

void weft_load_init(struct weft_load_table *table, size_t max_entries);
void weft_load_destroy(struct weft_load_table *table);
void weft_load_add(struct weft_load_table *table, const struct weft_origin *origin,
		   const struct weft_amounts *amounts, uint64_t now_ms);
void weft_load_expire(struct weft_load_table *table, uint64_t now_ms);
/* Writes as many LOAD records as fit. */
void weft_load_report(const struct weft_load_table *table, struct weft_writer *writer,
		      uint64_t now_ms);

/*
 * Calls @take for each origin's part of a request that is not yet checked, and not at all for
 * one that only keeps a mount going. Each change in a batch is an operation.
 */
void weft_load_measure(const struct wnet_incoming *incoming,
		       void (*take)(void *context, const struct weft_origin *origin,
				    const struct weft_amounts *amounts),
		       void *context);

#endif
