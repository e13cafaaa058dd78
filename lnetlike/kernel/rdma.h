/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the RDMA driver share. */
#ifndef WNET_RDMA_H
#define WNET_RDMA_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <weft/segment.h>

#include "rail.h"

#define WNET_RDMA_RING 32 /* segments in each direction */
#define WNET_RDMA_BULK_CREDITS 64
#define WNET_RDMA_MAX_REGIONS (WNET_RDMA_BULK_CREDITS + WNET_URGENT_CREDITS)

struct wnet_rdma_slot {
	struct ib_cqe cqe;
	struct wnet_segment *segment;
	u64 dma;
	/* Of a segment that has arrived. */
	u32 size;
	bool invalidates;
	u32 rkey;
};

/* Slots are posted and complete in turn. The counts run on, and wrap. */
struct wnet_rdma_ring {
	struct wnet_rdma_slot slots[WNET_RDMA_RING];
	unsigned int posted, completed;
};

struct wnet_rdma {
	struct wnet_rail *rail;
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	unsigned long events; /* a bit for each event of rdma_cm that the work has yet to see */
	int error; /* the first that a callback saw */

	spinlock_t lock; /* taken in softirqs; for these and the rings' counts */
	struct wnet_flow flow;
	bool sender_waits;
	struct list_head regions, idle_regions;
	struct wnet_rdma_ring sends, receives;

	struct ib_cqe registering, invalidating;
	struct completion invalidated;
	const struct wnet_rdma_slot *arriving; /* the segment that the work is reading */
};

/* From any context. */
void wnet_rdma_fail(struct wnet_rdma *rdma, int error);
/* Whether a work request succeeded. If not, the connection fails. */
bool wnet_rdma_succeeded(struct ib_cq *cq, const struct ib_wc *wc);

void wnet_regions_init(struct wnet_rdma *rdma);
/* Once the queue pair is gone. */
void wnet_regions_free(struct wnet_rdma *rdma);
int wnet_region_expose(struct wnet_rail *rail, struct wnet_request *request,
		       struct wnet_frame *frame);
int wnet_region_conceal(struct wnet_rail *rail, struct wnet_request *request);

#endif
