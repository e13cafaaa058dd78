/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The metadata target as a state machine, without threads, sockets or clocks.
 *
 * One thread at a time may call these functions, except mdt_sync().
 */
#ifndef WEFT_MDT_H
#define WEFT_MDT_H

#include <weft/wire_mdt.h>
#include "servers/common/cluster.h"
#include "servers/common/target.h"

#define MDT_LEASE_MS 30000
#define MDT_MAX_HOLDS (1 << 20)
#define MDT_TICK_MS 100
#define MDT_SPLIT_NAMES (1 << 20)

struct mdt;
struct mdt_peer_call;

/* A request. Its memory stays valid until it is answered. */
struct mdt_call {
	void *handle; /* for reply() and reject() */
	void *link; /* the way back to its sender, or NULL if that is gone */
	struct wnet_addr from; /* with link */
	struct weft_scope scope; /* of its key */
	bool limited; /* an administrator caps the rate of its job or its client */
	bool is_own; /* the MDT has sent it to itself */
	uint16_t opcode;
	const void *body;
	size_t body_size;
	void *bulk;
	size_t bulk_size;
	size_t bulk_room;
};

struct mdt_disk {
	uint64_t bytes;
	uint64_t bytes_free;
	uint64_t bytes_available;
};

/* The world outside. None of these may call back. Statuses are negative errnos. */
struct mdt_ops {
	void (*reply)(void *handle, int status, const void *body, size_t size, size_t bulk_size);
	void (*reject)(void *handle, const char *why);
	void (*recall)(void *link, const void *records, size_t size);
	void (*get_link)(void *link);
	void (*put_link)(void *link);
	/* Ends with mdt_ost_answered(). Each OST has one call at a time. */
	void (*call_ost)(void *context, unsigned int ost, enum weft_opcode opcode,
			 const void *records, size_t size);
	void (*measure_disk)(void *context, struct mdt_disk *disk);
	uint64_t (*now_ms)(void *context);
	/* Ends with mdt_peer_answered(), by -ENXIO if the map has no such MDT. */
	void (*call_mdt)(void *context, unsigned int index, enum weft_opcode opcode,
			 const void *records, size_t size, struct mdt_peer_call *call);
	void (*crash)(void *context); /* at crash_at; it does not return */
};

struct mdt_config {
	const char *path;
	const char *name;
	uint32_t lease_ms;
	size_t max_holds; /* pins of all sessions; above it they are asked to let go */
	size_t cache_bytes; /* for names, and for inodes that nobody pins */
	size_t store_bytes; /* of memory, likewise */
	const struct mdt_ops *ops;
	void *context;
	unsigned int index;
	bool keeps_marks; /* for its replicas */
	bool spreads_all; /* every directory, and not only those near the root or heavy */
	uint64_t split_names; /* zero: MDT_SPLIT_NAMES */
	const char *crash_at; /* a fault point, or NULL */
};

/* These two log the cause of an error. */
int mdt_format(const char *path);
int mdt_open(const struct mdt_config *config, const struct weft_cluster_view *view,
	     struct mdt **mdt);
/* Answers every request with -ESHUTDOWN. */
void mdt_close(struct mdt *mdt);

void mdt_submit(struct mdt *mdt, const struct mdt_call *call);
void mdt_set_view(struct mdt *mdt, const struct weft_cluster_view *view);
/* Takes the memory. */
void mdt_set_settings(struct mdt *mdt, struct weft_settings *settings);
struct mdt_store *mdt_store_of(struct mdt *mdt);
struct weft_health mdt_health(const struct mdt *mdt);
void mdt_ost_answered(struct mdt *mdt, unsigned int ost, int status);
void mdt_peer_answered(struct mdt *mdt, struct mdt_peer_call *call, int status, const void *reply,
		       size_t size);
/* Every MDT_TICK_MS. */
void mdt_tick(struct mdt *mdt);

/*
 * Group commit, one sync at a time. mdt_sync_wanted() returns zero or a mark.
 * mdt_sync() blocks, and runs beside the other functions. mdt_synced() then
 * takes the mark, and sends the replies that waited for it.
 */
uint64_t mdt_sync_wanted(const struct mdt *mdt);
void mdt_sync(struct mdt *mdt);
void mdt_synced(struct mdt *mdt, uint64_t mark);

#endif
