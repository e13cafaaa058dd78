/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rest of the filesystem, as a server sees it. */
#ifndef WEFT_COMMON_CLUSTER_H
#define WEFT_COMMON_CLUSTER_H

#include <stdint.h>
#include <weft/wire_mgt.h>

struct weft_cluster;

struct weft_ost_view {
	uint16_t index;
	bool down; /* its last STATFS failed or is overdue */
	/* From its last STATFS, every few seconds. All zero until the first is answered. */
	uint64_t bytes;
	uint64_t bytes_available;
	uint64_t inodes_free; /* UINT64_MAX if its disk counts none */
	bool closed; /* to new components: it is being drained, or was removed */
};

struct weft_mdt_view {
	uint16_t index;
	bool down; /* these four as for an OST, but only where there are several */
	uint64_t bytes;
	uint64_t bytes_available;
	uint64_t rate; /* requests a second */
};

/* A snapshot in one block of memory. Targets never leave it. */
struct weft_cluster_view {
	uint64_t version; /* of the map: it has every change up to this */
	uint8_t hash_key[WEFT_HASH_KEY_SIZE]; /* never changes */
	unsigned int nr_osts, nr_mdts;
	struct weft_ost_view osts[]; /* in the order of their indices; the MDTs follow likewise */
};

static inline struct weft_mdt_view *weft_view_mdts(const struct weft_cluster_view *view)
{
	return (struct weft_mdt_view *)(view->osts + view->nr_osts);
}

/*
 * Sends an OST or an MDT a CALLER and a copy of @records, up to WEFT_CALL_MAX bytes, again and again
 * until it answers. From any thread. done() gets the reply, on another thread and never
 * from inside this call, and must not block. When weftd stops, calls end with -ESHUTDOWN
 * before the target's stop(). Returns 0, or with no call of done() -ESHUTDOWN from then
 * on, or -ENXIO for a target that was in no view. An OST that was removed is owed nothing, so
 * calls to it succeed.
 */
#define WEFT_CALL_MAX (WNET_MAX_BODY - 64)
typedef void (*weft_answer_fn)(void *context, int status, const void *reply, size_t size);
int weft_cluster_call(struct weft_cluster *cluster, uint32_t target, enum weft_opcode opcode,
		      const void *records, size_t size, weft_answer_fn done, void *context);

/* For weftd itself. */

struct wnet_node;

/*
 * Follows the map of the filesystem @fs_uuid. changed() gets each view, to free, on the
 * cluster's thread. The first comes once the OSTs have had a moment to tell their space.
 */
struct weft_cluster *
weft_cluster_start(struct wnet_node *node, const struct wnet_addr *mgs, unsigned int nr_mgs,
		   const __u8 *fs_uuid,
		   void (*changed)(void *context, struct weft_cluster_view *view), void *context);
/* Ends the calls and the callbacks. */
void weft_cluster_stop(struct weft_cluster *cluster);
void weft_cluster_free(struct weft_cluster *cluster);

#endif
