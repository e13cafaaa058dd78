/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the RDMA driver share. */
#ifndef WNET_RDMA_H
#define WNET_RDMA_H

#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <weft/segment.h>

#include "server.h"

#define WNET_RDMA_WIDE_WINDOW 32 /* segments, for a busy connection */
#define WNET_RDMA_MAX_READS 16
#define WNET_RDMA_WORKS (WNET_RDMA_WIDE_WINDOW + WNET_RDMA_MAX_READS)
#define WNET_RDMA_SEND_DEPTH (2 * WNET_RDMA_WORKS)
#define WNET_RDMA_BUCKETS 256

struct wnet_rdma {
	struct wnet_node *node;
	struct rdma_event_channel *channel;
	struct wnet_watch watch;
	LIST_HEAD(, wnet_rdma_group) groups;
	LIST_HEAD(, rdma_listener) listeners;
	LIST_HEAD(, wnet_rdma_conn) conns; /* with those that are draining */
};

/* A buffer of the shared receive queue. */
struct wnet_rdma_slot {
	struct wnet_segment *segment;
	uint32_t lkey;
};

/* As many connections on one device as one receive queue can serve, and what they share. */
struct wnet_rdma_group {
	struct wnet_node *node;

	LIST_ENTRY(wnet_rdma_group) link;
	struct ibv_context *verbs;
	struct ibv_context **held; /* keeps librdmacm from closing the device */
	struct ibv_device_attr limits;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct wnet_watch completions, alerts;
	struct wnet_pool pool;
	bool is_dead;
	unsigned int dead_ticks;

	LIST_HEAD(, wnet_rdma_conn) by_queue[WNET_RDMA_BUCKETS];
	unsigned int nr_conns;

	/* Every credit that a connection grants is backed by one of these buffers. */
	struct ibv_srq *srq;
	struct ibv_cq *receives; /* has room for all of them, so no peer can overrun it */
	LIST_HEAD(, rdma_slab) slabs;
	unsigned int nr_slabs, nr_slots, nr_reserved, max_slots;
};

/* A READ, or a SEND and the WRITE before it, and what they hold until they complete. */
struct wnet_rdma_work {
	struct wnet_rdma_work *next_free;
	struct wnet_buffer *segment, *bulk;
	struct wnet_arrival *arrival;
};

struct wnet_rdma_conn {
	struct wnet_conn conn;

	LIST_ENTRY(wnet_rdma_conn) link, bucket;
	struct rdma_cm_id *id;
	struct wnet_rdma_group *group;
	struct ibv_cq *sends;
	bool is_armed; /* the next completion of a send wakes the thread */

	struct wnet_flow flow;
	unsigned int reserved; /* of the group's slots */
	unsigned int recent_segments; /* received in this tick */
	struct wnet_message *sending;

	STAILQ_HEAD(, wnet_arrival) unfetched;
	unsigned int nr_reads, read_bytes;
	struct wnet_rdma_work *free_works;
	unsigned int nr_free_works;
	struct wnet_rdma_work works[WNET_RDMA_WORKS];

	bool is_draining;
	unsigned int drain_ticks;
	atomic_bool last_receive_seen; /* any node's thread may read the device's alerts */
};

static inline struct wnet_rdma_conn *wnet_rdma_of(struct wnet_conn *conn)
{
	return wnet_container(conn, struct wnet_rdma_conn, conn);
}

/* rdma_group.c */

/* Makes the watch's descriptor non-blocking, and has the thread call @ready for it. */
int wnet_rdma_watch(struct wnet_node *node, struct wnet_watch *watch, int fd,
		    void (*ready)(struct wnet_watch *watch, uint32_t events));
/* The error for a verb that failed to make or register something. */
int wnet_rdma_error(void);
/* Whether a device has what a server needs, and the process may lock enough memory for it. */
int wnet_rdma_check_device(struct ibv_context *verbs);
/* Gives a connection its group and its queues. wnet_rdma_leave() follows even if it fails. */
int wnet_rdma_join(struct wnet_rdma_conn *rdma);
void wnet_rdma_leave(struct wnet_rdma_conn *rdma);
/* Asks for the buffers of the wide window, which may be refused. */
bool wnet_rdma_reserve_wide(struct wnet_rdma_conn *rdma);
/* Keeps no more than @count buffers set aside for a connection. */
void wnet_rdma_unreserve(struct wnet_rdma_conn *rdma, unsigned int count);
void wnet_rdma_repost(struct wnet_rdma_group *group, struct wnet_rdma_slot *slot);
/* Hands each segment that has arrived to its connection. Drops the lock. */
void wnet_rdma_receive(struct wnet_rdma_group *group);
/* Fails the connections on a device. */
void wnet_rdma_device_gone(struct wnet_rdma *driver, const struct ibv_context *verbs);
void wnet_rdma_groups_tick(struct wnet_rdma *driver);
void wnet_rdma_groups_free(struct wnet_rdma *driver);

/* rdma_io.c */

void wnet_rdma_io_init(struct wnet_rdma_conn *rdma);
/* Once the queue pair is gone. */
void wnet_rdma_io_free(struct wnet_rdma_conn *rdma);
/* These three drop the lock. */
void wnet_rdma_io_tick(struct wnet_rdma_conn *rdma);
void wnet_rdma_received(struct wnet_rdma_conn *rdma, const struct ibv_wc *wc);
void wnet_rdma_sends_ready(struct wnet_rdma_conn *rdma);

/* The operations of struct wnet_driver. */
void wnet_rdma_flush(struct wnet_conn *conn);
void wnet_rdma_fetch(struct wnet_conn *conn, struct wnet_arrival *arrival);
int wnet_rdma_expose(struct wnet_conn *conn, struct wnet_request *request,
		     struct wnet_frame *frame);
void wnet_rdma_conceal(struct wnet_request *request);

#endif
