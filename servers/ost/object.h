/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects that are in use, and a bounded number of idle ones whose files stay open. */
#ifndef WEFT_OST_OBJECT_H
#define WEFT_OST_OBJECT_H

#include "servers/common/hash.h"
#include "servers/ost/pace.h"
#include "servers/ost/sync.h"

struct weft_job;

/* All under the OST's lock. */
struct weft_object {
	struct weft_hash_node node;

	TAILQ_ENTRY(weft_object) idle_link;
	struct weft_object_id id;
	struct weft_object_file file; /* fd is negative unless open; created until that is synced */
	struct weft_sync sync; /* with an error, only DESTROY is served */

	TAILQ_HEAD(weft_object_jobs, weft_job) jobs; /* in the order of arrival, until answered */
	unsigned int nr_changes; /* among them */
	struct weft_job *opener;
	struct weft_paced large_reads;
	uint64_t reader; /* the session of the last large read */
	bool has_readers; /* more than one, since it was opened */

	/* seal.c. An object with any stays in use. */
	uint64_t *edges;
	unsigned int nr_edges;
	uint64_t edged_ms;

	TAILQ_ENTRY(weft_object) unsealed_link;
};

struct weft_objects {
	struct weft_disk *disk;
	struct weft_hash table;

	TAILQ_HEAD(weft_object_list, weft_object) idle; /* the coldest first */
	unsigned int nr_idle, max_idle;
};

void weft_objects_init(struct weft_objects *objects, struct weft_disk *disk, unsigned int max_idle);
void weft_objects_destroy(struct weft_objects *objects);

/* The caller adds a job to it. */
struct weft_object *weft_object_get(struct weft_objects *objects, const struct weft_object_id *id);
/* After a job was taken off it. */
void weft_object_put(struct weft_objects *objects, struct weft_object *object);

#endif
