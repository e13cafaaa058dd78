/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sessions that an OST refuses for good. */
#ifndef WEFT_OST_FENCE_H
#define WEFT_OST_FENCE_H

#include "servers/ost/disk.h"
#include "servers/ost/relay.h"
#include "servers/ost/session.h"

/* Under the OST's lock. */
struct weft_fences {
	const char *name;
	struct weft_disk *disk;
	const struct weft_ost_sessions *sessions;
	struct weft_jobs *relay; /* NULL without replicas */
	struct weft_hash table;
	int fd;
	uint64_t end; /* of what is durable in the file */
	struct weft_io io;
	struct wnet_incoming *storing; /* the request that io is for */
	struct wnet_incoming *to_store, *draining;
};

/* These two log the cause of an error. */
int weft_fences_format(const char *path);
int weft_fences_open(struct weft_fences *fences, const char *path, const char *name,
		     struct weft_disk *disk, const struct weft_ost_sessions *sessions);
void weft_fences_close(struct weft_fences *fences);

static inline bool weft_is_fenced(const struct weft_fences *fences, uint64_t session)
{
	return weft_hash_find(&fences->table, session);
}

/* Serves a FENCE, whose records were checked. */
void weft_fences_request(struct weft_fences *fences, struct wnet_incoming *incoming);
/* When a session's last request has ended. */
void weft_fences_answer_drained(struct weft_fences *fences);

#endif
