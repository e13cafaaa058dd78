/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life of a rail's connection, and the table of operations of a driver. */
#ifndef WNET_RAIL_H
#define WNET_RAIL_H

#include "peer.h"

/* All but send() and expose(), which run under send_mutex, are called by the rail's work. */
struct wnet_driver {
	/* Begins to connect, and sets rail->connection. close() follows even if it fails. */
	int (*connect)(struct wnet_rail *rail, const struct wnet_addr *addr);
	/*
	 * After wnet_rail_wake(): calls wnet_rail_established() once, and from then on
	 * hands over what has arrived. An error ends the connection.
	 */
	int (*poll)(struct wnet_rail *rail);
	/* Sends the output while wnet_output_refill() has some, as far as it can without waiting. */
	int (*send)(struct wnet_rail *rail);
	/* Afterwards neither the network nor the driver touches the rail or any request. */
	void (*close)(struct wnet_rail *rail);

	/* The rest is zero in a driver whose bulk follows its frame in the stream. */

	/* Opens a request's bulk to the server, and describes it in @frame. */
	int (*expose)(struct wnet_rail *rail, struct wnet_request *request,
		      struct wnet_frame *frame);
	int (*conceal)(struct wnet_rail *rail, struct wnet_request *request);
	unsigned int max_credits[WNET_NR_CLASSES];
};

extern const struct wnet_driver wnet_tcp_driver, wnet_rdma_driver;

/* In milliseconds. */
struct wnet_timeouts {
	unsigned int connect;
	unsigned int rail; /* for the answer to a ping, while another rail is up */
	unsigned int link; /* likewise, for the last rail */
};

extern struct wnet_timeouts wnet_timeouts;

int wnet_rail_init(struct wnet_rail *rail, struct wnet_peer *peer);
/* After the peer's shutdown. */
void wnet_rail_quiesce(struct wnet_rail *rail);
void wnet_rail_free(struct wnet_rail *rail);
/* The requests of a disabled rail move to the others. */
void wnet_rail_set_disabled(struct wnet_rail *rail, bool disabled);

/* These two may be called from any context. */
static inline void wnet_rail_wake(struct wnet_rail *rail)
{
	queue_work(wnet_workqueue, &rail->work);
}

static inline void wnet_rail_wake_sender(struct wnet_rail *rail)
{
	queue_work(wnet_workqueue, &rail->send_work);
}

void wnet_rail_send_soon(struct wnet_rail *rail);
/* Sends now, or soon if another task is at it. */
void wnet_rail_try_send(struct wnet_rail *rail);

/* These two need peer->lock. */
void wnet_rail_fail_locked(struct wnet_rail *rail, int error);
void wnet_rail_tick(struct wnet_rail *rail);

/* The rest is for the rail's work. */
void wnet_rail_established(struct wnet_rail *rail);
/* The server is authenticated, and knows this peer as @link_id. */
int wnet_rail_welcomed(struct wnet_rail *rail, u64 link_id);
/* Logs why the connection cannot go on, and returns @error. */
int wnet_rail_blame(struct wnet_rail *rail, int error, const char *why);

#endif
