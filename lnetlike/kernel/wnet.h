/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel half of the transport, as its callers see it.
 *
 * A peer is a client's link to one server. It connects on its first request,
 * reconnects by itself, and sends again whatever has not been answered.
 * Callbacks run in the transport's own work items, in a NOFS scope and in the
 * order in which one connection's messages arrived. They may take spinlocks,
 * allocate and submit, and must not wait for the network. Every function here is
 * for process context.
 */
#ifndef WNET_KERNEL_H
#define WNET_KERNEL_H

#include <linux/bvec.h>
#include <linux/list.h>
#include <weft/net.h>

struct net;
struct wnet_bounce;
struct wnet_peer;
struct wnet_rail;

struct wnet_peer_ops {
	/* The server has proved that it holds the key: once at first, and after each loss. */
	void (*connected)(void *context);
	/*
	 * An attempt to connect failed, or the link was lost; the peer tries on.
	 * Beside the network's own errors: -EKEYREJECTED for another key,
	 * -ENOENT for another realm, -EPROTONOSUPPORT for no common version,
	 * -EPROTO for bytes that are not this protocol, -ENODEV for no RDMA device,
	 * -EMEDIUMTYPE for one that is unfit.
	 * Of several rails it speaks only when all are down and each has failed.
	 */
	void (*failed)(void *context, int error);
	/* A request from the server, without bulk. Returns its status; -EBADMSG disconnects. */
	int (*request)(void *context, u16 opcode, const void *body, size_t size);
};

/* Copied by wnet_peer_create(). Any of the callbacks may be NULL. */
struct wnet_peer_config {
	struct net *net;
	const char *realm;
	const char *role; /* a word for `weftctl net show`, or NULL */
	const u8 *key;
	const struct wnet_addr *addrs;
	unsigned int nr_addrs;
	bool alternatives; /* the addresses may be different servers: use one at a time */
	bool no_bulk_checksum;
	u64 features;
	const struct wnet_peer_ops *ops;
	void *context;
};

#define WNET_URGENT 0x1 /* uses the reserved credits, and goes ahead of the others */
#define WNET_BULK_OUT 0x2
#define WNET_BULK_IN 0x4

/* The caller owns all the memory, and leaves it alone from wnet_submit() until done(). */
struct wnet_request {
	u32 service;
	u16 opcode;
	u16 flags;
	const void *body; /* from kmalloc, as is reply */
	u32 body_size;
	void *reply;
	u32 reply_room;
	/* Any offsets, and any lengths but zero; an entry may span the pages of a folio. */
	const struct bio_vec *bulk;
	u32 nr_bulk; /* at most WNET_MAX_BULK / PAGE_SIZE + 1 */
	u32 bulk_size; /* to send, or the most to receive */
	/* Called once, never from inside wnet_submit(). It may free or submit the request. */
	void (*done)(struct wnet_request *request);

	/* Results. */
	/*
	 * The server's, from -MAX_ERRNO to 0, or -ECANCELED or -ESHUTDOWN; or
	 * -EMSGSIZE if the request is past the limits, or its reply past the room.
	 */
	int status;
	u32 reply_size;
	u32 bulk_received;

	/* The transport's own. Zero before the first submission. */
	struct list_head link;
	struct hlist_node by_id;
	struct wnet_rail *rail;
	struct wnet_bounce *bounce;
	void *exposure; /* the driver's handle on the bulk */
	u64 id;
	int verdict; /* the status to end with, in place of being sent again */
	u8 state;
	u32 last_crc; /* of the bulk, as it was last sent */
	u8 attempts;
	bool sending;
};

/* Returns an ERR_PTR() on failure. */
struct wnet_peer *wnet_peer_create(const struct wnet_peer_config *config);
/* Disconnects for good. Requests, now and later, end with -ESHUTDOWN. Does not wait. */
void wnet_peer_shutdown(struct wnet_peer *peer);
/* Shuts down, waits for every callback, and frees. */
void wnet_peer_destroy(struct wnet_peer *peer);
/* For the connections that are made from now on. */
int wnet_peer_set_key(struct wnet_peer *peer, const u8 *key);
/* The features that both ends have. */
u64 wnet_peer_features(struct wnet_peer *peer);

/* Neither sleeps nor allocates. */
void wnet_submit(struct wnet_peer *peer, struct wnet_request *request);
/*
 * For a caller that is about to wait: sends from this task if the link is idle, which saves
 * a context switch. May sleep, though never for the network. done() may run before it returns.
 */
void wnet_submit_now(struct wnet_peer *peer, struct wnet_request *request);
/*
 * Makes done() run soon, with -ECANCELED unless the reply wins, at the price of
 * a reconnection if need be. Does nothing to a request that has ended, and does not sleep.
 */
void wnet_cancel(struct wnet_peer *peer, struct wnet_request *request);

/* Numeric addresses only. Returns 0 or -EINVAL. */
int wnet_addr_parse(const char *text, size_t length, struct wnet_addr *addr);
void wnet_addr_format(const struct wnet_addr *addr, char text[WNET_ADDR_TEXT_SIZE]);

#endif
