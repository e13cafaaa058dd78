/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A peer and its rails.
 *
 * A request waits in its peer for a credit, is then ready on one rail, and is
 * sent once its frame is built. A rail's work connects, receives and tears
 * down; anyone who holds its send_mutex sends.
 *
 * Lock order: wnet_peers_mutex, send_mutex, the socket's lock, hmac_mutex, peer->lock.
 */
#ifndef WNET_PEER_H
#define WNET_PEER_H

#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/uio.h>
#include <linux/workqueue.h>
#include <weft/credits.h>

#include "wnet.h"

#define WNET_TICK_MS 500
#define WNET_OUTPUT_SIZE (WNET_MAX_BODY + 1024)

enum wnet_request_state {
	WNET_REQUEST_IDLE,
	WNET_REQUEST_WAITING,
	WNET_REQUEST_READY,
	WNET_REQUEST_SENT,
};

enum wnet_rail_state {
	WNET_RAIL_DOWN,
	WNET_RAIL_CONNECTING,
	WNET_RAIL_GREETING,
	WNET_RAIL_UP,
};

enum wnet_input_stage {
	WNET_INPUT_HEADER,
	WNET_INPUT_BODY,
	WNET_INPUT_BULK,
};

/* The frame that is arriving. */
struct wnet_input {
	enum wnet_input_stage stage;
	struct iov_iter to; /* where the next bytes belong; never empty */
	struct kvec piece;
	struct wnet_frame frame;
	struct wnet_request *request;
	struct bvec_iter unchecked;
	u32 bulk_crc;
	void *body; /* WNET_MAX_BODY bytes, for all but replies */
};

/* Frames back to back, and then perhaps the bulk of the last. */
struct wnet_output {
	bool open;
	char *frames; /* WNET_OUTPUT_SIZE bytes */
	size_t size, sent;
	struct wnet_request *lender;
	struct iov_iter bulk;
};

/* Each has one writer at a time. */
struct wnet_counters {
	u64 requests, resends, errors;
	u64 copies; /* requests that were sent with private pages */
	u64 bytes_sent, bytes_received; /* frames and bulk */
	u64 rdma_read_bytes, rdma_write_bytes; /* what the server read and wrote */
};

struct wnet_rail {
	struct wnet_peer *peer;
	struct work_struct work, send_work;
	struct delayed_work retry;

	/* peer->lock */
	enum wnet_rail_state state;
	unsigned int addr; /* an index */
	unsigned int nr_left; /* alternatives in a row, none of which has served for long */
	bool disabled;
	int error; /* ends the connection */
	int last_error;
	char device[32];
	struct wnet_credits credits;
	struct list_head ready[WNET_NR_CLASSES];
	struct list_head sent;
	DECLARE_HASHTABLE(by_id, 6);
	bool ping_due;
	unsigned int nr_unacked; /* notices */
	__le64 ack_id;
	unsigned int age, pinged, since_sent; /* in ticks */
	unsigned int silence; /* in ticks; the work clears it without the lock */

	/* The work's, and constant while the output is open. */
	const struct wnet_driver *driver;
	void *connection; /* the driver's */
	bool bulk_crc;

	/* The work's. */
	struct wnet_input input;
	unsigned long retry_at;
	unsigned int backoff_ms;
	u8 expected; /* the type of the next greeting */
	struct wnet_hello hello;
	u32 challenge_size;
	union {
		struct wnet_challenge challenge;
		u8 challenge_bytes[WNET_MAX_GREETING];
	};

	struct mutex send_mutex; /* for the output */
	struct wnet_output output;

	struct wnet_counters counters;
};

struct wnet_peer {
	struct list_head link; /* wnet_peers_mutex */
	unsigned int number;
	struct wnet_peer_config config; /* but for its names, key and addresses */
	char realm[WNET_REALM_MAX + 1];
	char role[16];
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct mutex hmac_mutex;
	struct crypto_shash *hmac;
	u8 identity[16];
	struct work_struct ending;
	struct delayed_work tick;
	u64 copy_until; /* no lock: bulk goes through private pages until these jiffies */

	spinlock_t lock; /* for the rest */
	bool wanted; /* it has had a request */
	bool shut;
	u64 features;
	u64 link_id; /* the server's, while a rail is up */
	u64 last_id;
	unsigned long failed_rails; /* since one was last up */
	unsigned int nr_up;
	struct wnet_rail *home; /* carries all but bulk, so that it stays in order */
	struct list_head waiting[WNET_NR_CLASSES];
	struct list_head ended; /* whose done() is due */

	unsigned int nr_rails;
	struct wnet_rail rails[];
};

#define wnet_for_each_rail(rail, peer) \
	for ((rail) = (peer)->rails; (rail) < (peer)->rails + (peer)->nr_rails; (rail)++)

/* A program that changes one buffer in flight will change the next, and each costs a connection. */
static inline void wnet_peer_suspect_pages(struct wnet_peer *peer)
{
	WRITE_ONCE(peer->copy_until, get_jiffies_64() + 60 * HZ);
}

extern struct workqueue_struct *wnet_workqueue;
extern struct list_head wnet_peers;
extern struct mutex wnet_peers_mutex;

static inline u32 wnet_bulk_size(const struct wnet_request *request)
{
	return request->flags & WNET_FRAME_BULK ? request->bulk_size : 0;
}

static inline enum wnet_class wnet_request_class(const struct wnet_request *request)
{
	return wnet_class_of(request->flags, request->bulk_size);
}

/* These need peer->lock. */

/* Gives waiting requests to rails that have credits. All but @sender are told to send. */
void wnet_peer_dispatch(struct wnet_peer *peer, struct wnet_rail *sender);
/* Takes a request off its rail, and returns its credit. */
void wnet_peer_release(struct wnet_request *request);
/* Takes back all that a closed rail had. */
void wnet_peer_take_back(struct wnet_rail *rail);

#endif
