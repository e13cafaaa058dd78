/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A connection: frames in and out, whichever driver carries them and whichever end this is. */
#ifndef WNET_CONN_H
#define WNET_CONN_H

#include <sys/types.h>
#include <weft/credits.h>

#include "node.h"

/* A frame on its way out. */
struct wnet_message {
	TAILQ_ENTRY(wnet_message) link;
	void *bulk;
	struct wnet_buffer *buffer; /* that holds the bulk of a reply */
	int file; /* or this does, unless it is negative */
	off_t file_offset;
	struct wnet_request *request; /* that lends its bulk */
	struct wnet_frame answered; /* the request that a reply is for */
	size_t head_size; /* of the frame and the body, which lie together */
	size_t bulk_size; /* that goes with it */
	size_t sent; /* the driver's */
	struct wnet_frame frame;
	char body[];
};

TAILQ_HEAD(wnet_message_list, wnet_message);

/* What differs between the two ends. All run on the node's thread, and may drop the lock. */
struct wnet_role {
	/* A whole frame of the handshake has come. */
	void (*greet)(struct wnet_conn *conn);
	/* A later header has come: set rx.body and rx.bulk, or fail the connection. */
	void (*begin)(struct wnet_conn *conn);
	/* So has the rest, with the right checksums. */
	void (*end)(struct wnet_conn *conn);
	/* Must not drop the lock. */
	void (*tick)(struct wnet_conn *conn);
	void (*closed)(struct wnet_conn *conn);
};

/* The two bodies that the proofs cover, and the latest one received. */
struct wnet_greetings {
	uint32_t hello_size, challenge_size;
	union {
		struct wnet_hello hello;
		char hello_bytes[WNET_MAX_GREETING];
	};
	union {
		struct wnet_challenge challenge;
		char challenge_bytes[WNET_MAX_GREETING];
	};
	char latest[WNET_MAX_GREETING];
};

enum wnet_rx_stage {
	WNET_RX_HEADER,
	WNET_RX_BODY,
	WNET_RX_BULK,
};

/* A driver's own structure begins with this, and comes from calloc(). */
struct wnet_conn {
	struct wnet_node *node;
	const struct wnet_driver *driver;
	const struct wnet_role *role;
	struct wnet_pool *pool;

	TAILQ_ENTRY(wnet_conn) link; /* in the node's conns, then in failed */
	unsigned int refs;
	struct wnet_addr remote, local;
	int error; /* once set, nothing more is received or queued */
	char why[128]; /* for the log, if the error deserves it */

	uint8_t expected; /* the type of the next greeting, or zero once authenticated */
	bool bulk_crc;
	struct wnet_greetings greetings;
	struct wnet_key key; /* that it has proved, or is to */
	struct wnet_credits credits;
	unsigned int age, silence, since_sent; /* in ticks */

	/* The node's thread's alone. */
	struct {
		enum wnet_rx_stage stage;
		char *to;
		size_t left;
		struct wnet_frame frame;
		void *body, *bulk;
		struct wnet_arrival *arrival;
		struct wnet_request *request;
	} rx;

	struct wnet_message_list queue;
	bool flushing; /* a thread is in the driver's flush() */
	bool flush_again;
	bool keepalive_queued;
	bool is_unflushed; /* it is on that list of the node */

	TAILQ_ENTRY(wnet_conn) unflushed_link;

	/* At a server. */
	struct wnet_client *client;

	LIST_ENTRY(wnet_conn) sibling;
	uint64_t notices_sent, notices_acked;

	/* At a client. */
	struct wnet_rail *rail;
};

uint32_t wnet_crc(const void *data, size_t size);

/* These two need no lock. The message is zero but for its type and its copy of @body. */
struct wnet_message *wnet_message_new(uint8_t type, const void *body, uint32_t size);
void wnet_frame_seal(struct wnet_frame *frame);
void wnet_message_free(struct wnet_node *node, struct wnet_message *message);

void wnet_conn_init(struct wnet_conn *conn, struct wnet_node *node,
		    const struct wnet_driver *driver);
void wnet_conn_put(struct wnet_conn *conn);
/* From any thread. The node's thread closes the connection soon. */
void wnet_conn_fail(struct wnet_conn *conn, int error, const char *why);
/* The other end has closed. */
void wnet_conn_ended(struct wnet_conn *conn, int error);

/* Seals and queues @message; NULL stands for a lack of memory. wnet_batch_end() sends it. */
void wnet_conn_send(struct wnet_conn *conn, struct wnet_message *message);
/* A PING or a PONG, unless one is waiting already. */
void wnet_conn_keepalive(struct wnet_conn *conn, uint8_t type);
/* Has wnet_batch_end() call the driver's flush(). */
void wnet_conn_flush_soon(struct wnet_conn *conn);
void wnet_conn_flush(struct wnet_conn *conn);
/* Without the lock: sends what this thread has queued, even inside a batch. */
void wnet_batch_flush(void);
/* For the driver: the next message, which it frees when it is done with it. */
struct wnet_message *wnet_conn_take(struct wnet_conn *conn);

/* The driver has put @size bytes at rx.to. Drops the lock. */
void wnet_conn_received(struct wnet_conn *conn, size_t size);
/* The same for any number of bytes that lie elsewhere. */
void wnet_conn_feed(struct wnet_conn *conn, const char *data, size_t size);
/* Whether the bulk of @frame has a checksum that is the callee's to compare. */
bool wnet_conn_leaves_check(const struct wnet_conn *conn, const struct wnet_frame *frame);
/* Fails the connection unless @bulk is what @frame says. Drops the lock. */
bool wnet_conn_check_bulk(struct wnet_conn *conn, const struct wnet_frame *frame, const void *bulk);

void wnet_conns_tick(struct wnet_node *node);
void wnet_conns_attend(struct wnet_node *node);

#endif
