/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The user half of the transport, as its callers see it.
 *
 * A node has one thread for all its connections. Callbacks run on that thread
 * and must not block; every function may be called from any thread. Errors are
 * negative errnos, with the meanings that kernel/wnet.h gives.
 */
#ifndef WNET_USER_H
#define WNET_USER_H

#include <stdint.h>
#include <sys/queue.h>
#include <weft/net.h>

#define WNET_EMEMLOCK EMLINK /* RDMA needs to lock more memory than the process may */
#define WNET_EUNFIT EMEDIUMTYPE /* the RDMA device lacks something that Weft needs */
#define WNET_EHUNGUP ENOLINK /* one of several alternatives closed after the handshake */

struct wnet_conn;
struct wnet_load;
struct wnet_node;
struct wnet_tally;
struct wnet_client; /* a peer that has connected to this node, over one rail or several */
struct wnet_peer; /* this node's link to a server: it reconnects, and sends again */

/* What holding a key means. The transport knows only that zeros mark a node's own keys. */
struct wnet_rights {
	uint64_t words[2];
};

struct wnet_key {
	uint8_t secret[WNET_KEY_SIZE];
	struct wnet_rights rights;
};

/* A request that has arrived whole and passed its checksums. It is valid until it is answered. */
struct wnet_incoming {
	struct wnet_client *client; /* NULL for a request from a server */
	void *peer_context; /* of the peer, for one from a server */
	uint32_t service;
	uint16_t opcode;
	const void *body; /* aligned to 8 bytes */
	uint32_t body_size;
	void *bulk; /* aligned to a page: what was sent, or room for the reply's */
	uint32_t bulk_size; /* sent */
	uint32_t bulk_room; /* the most that the reply may carry */
	bool urgent; /* sent with WNET_URGENT */
	bool check_bulk; /* see checks_bulk() */
	uint32_t bulk_crc; /* the sender's CRC32C, with check_bulk */
	struct wnet_rights rights; /* of the key that the client proved */

	/* The callee's own, zero at first. */
	struct wnet_incoming *next;
	void *tally;
	uint64_t came_ns;
	bool limited;
};

struct wnet_node_config {
	const char *realm;
	const uint8_t *key; /* for peers, and for clients, whose rights are then zeros */
	/* Until wnet_node_set_keys(), a client with another key is dropped, and not refused. */
	bool awaits_keys;
	uint64_t features;
	void (*request)(void *context, struct wnet_incoming *incoming);
	/* Its last connection has closed. Its unanswered requests must still be answered. */
	void (*client_gone)(void *context, struct wnet_client *client);
	/*
	 * Optional, and may not call the transport. True if request() will itself compare such a
	 * request's bulk with its checksum, where it has one, and call wnet_reject() if they differ.
	 */
	bool (*checks_bulk)(uint32_t service, uint16_t opcode);
	/* Optional. Runs on the thread that replies, before the reply leaves. */
	void (*answered)(const struct wnet_incoming *incoming, int status, uint32_t bulk_size);
	void (*log)(void *context, const char *message); /* refusals and protocol errors */
	void *context;
};

int wnet_node_create(const struct wnet_node_config *config, struct wnet_node **node);
/*
 * Replaces the keys that clients may prove, and closes the connections of any other. Peers prove
 * the first whose rights are zeros, and the next such key each time that they are refused.
 */
int wnet_node_set_keys(struct wnet_node *node, const struct wnet_key *keys, unsigned int count);
/*
 * An address of zeros is every address. Port zero picks one, and stores it in @addr.
 * The process ignores SIGPIPE from then on, since sendfile() has no other way to.
 */
int wnet_node_listen(struct wnet_node *node, struct wnet_addr *addr);
/*
 * Listens on RDMA at the address and port of @addr, whatever its net, on every device that has
 * that address. Returns -ENODEV if there is none; see wnet_strerror() for the rest.
 */
int wnet_node_listen_rdma(struct wnet_node *node, const struct wnet_addr *addr);
/*
 * Closes all connections, with client_gone(), shuts the peers down and ends the callbacks.
 * Replies are still taken, and dropped. Waits, so not from a callback.
 */
void wnet_node_stop(struct wnet_node *node);
/* Once every request is answered, every peer destroyed and every client put. */
void wnet_node_destroy(struct wnet_node *node);

/* Copies @body, sends the first @bulk_size bytes of incoming->bulk, and frees @incoming. */
void wnet_reply(struct wnet_incoming *incoming, int status, const void *body, uint32_t body_size,
		uint32_t bulk_size);
/* As wnet_reply() of success without a body, for a callee that knows the bulk's CRC32C. */
void wnet_reply_summed(struct wnet_incoming *incoming, uint32_t bulk_size, uint32_t crc);
/* Whether wnet_reply_file() may be used: on TCP, when the client wants no bulk checksum. */
bool wnet_can_reply_file(const struct wnet_incoming *incoming);
/*
 * As wnet_reply() without a body, but the bulk goes from the page cache of @fd, uncopied. The
 * range should be cached, or the node's thread may wait for the disk. The caller may close @fd
 * at once. If the file turns out shorter, the connection closes and the client asks again.
 */
void wnet_reply_file(struct wnet_incoming *incoming, int status, int fd, uint64_t offset,
		     uint32_t size);
/* What this thread sends between these two leaves together, in few packets. They nest. */
void wnet_batch_begin(void);
void wnet_batch_end(void);
/*
 * Frees a request and closes its connection: because it is malformed, or without @why, and so
 * without a message, to make a peer with alternatives send it to the next.
 */
void wnet_reject(struct wnet_incoming *incoming, const char *why);

void wnet_client_get(struct wnet_client *client);
void wnet_client_put(struct wnet_client *client);
bool wnet_client_is_gone(struct wnet_client *client);
/* Its own address, and the one of this node that it reached. */
void wnet_client_addrs(struct wnet_client *client, struct wnet_addr *remote,
		       struct wnet_addr *local);
/*
 * Sends a request without bulk, whose answer only returns the credit. Copies @body.
 * Whatever is lost with a connection is followed by client_gone(), or is sent again.
 */
int wnet_client_send(struct wnet_client *client, uint16_t opcode, const void *body, uint32_t size);

#define WNET_URGENT 0x1
#define WNET_BULK_OUT 0x2
#define WNET_BULK_IN 0x4

/* The caller owns all the memory, and leaves it alone from wnet_submit() until done(). */
struct wnet_request {
	uint32_t service;
	uint16_t opcode;
	uint16_t flags;
	const void *body;
	uint32_t body_size;
	void *reply;
	uint32_t reply_room;
	void *bulk;
	uint32_t bulk_size; /* to send, or the most to receive */
	const uint32_t *known_crc; /* the CRC32C of the bulk to send, or NULL */
	/* Called once, never from inside wnet_submit(). It may free or submit the request. */
	void (*done)(struct wnet_request *request);

	/* Results. */
	int status; /* -EMSGSIZE if the request is past the limits, or its reply past the room */
	uint32_t reply_size;
	uint32_t bulk_received;

	/* The transport's own. Zero before the first submission. */
	TAILQ_ENTRY(wnet_request) link;
	struct wnet_conn *conn; /* that it is in flight on */
	void *exposure; /* the driver's handle on the bulk */
	uint64_t id;
	uint32_t bulk_crc;
	int verdict; /* the status to end with, in place of being sent again */
	bool queued;
	bool sending;
};

struct wnet_peer_config {
	const struct wnet_addr *addrs;
	unsigned int nr_addrs;
	bool alternatives; /* the addresses may be different servers: use one at a time */
	bool no_bulk_checksum;
	bool fail_fast; /* once every address has failed, end the requests with that error */
	void (*connected)(void *context);
	void (*failed)(void *context, int error);
	void *context;
};

/* Connects on the first request. */
int wnet_peer_create(struct wnet_node *node, const struct wnet_peer_config *config,
		     struct wnet_peer **peer);
/* Ends its requests with -ESHUTDOWN and waits for that, so not from a callback. */
void wnet_peer_destroy(struct wnet_peer *peer);
unsigned int wnet_peer_rails_up(struct wnet_peer *peer);
void wnet_submit(struct wnet_peer *peer, struct wnet_request *request);
/* Makes done() run soon, with -ECANCELED unless the reply wins. It may cost a reconnection. */
void wnet_cancel(struct wnet_peer *peer, struct wnet_request *request);
/* Submits and waits. Returns the status, or -ETIMEDOUT once the request is taken back. */
int wnet_call(struct wnet_peer *peer, struct wnet_request *request, unsigned int timeout_ms);
/* Runs @load over a new peer, and waits for it. <weft/selftest.h> has the two structures. */
int wnet_selftest(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		  const struct wnet_load *load, struct wnet_tally *tally);

/*
 * Parses HOST[:PORT][@NET], or several with commas between them, and resolves names.
 * Returns how many addresses it stored, or -EINVAL with the cause in *@why.
 */
int wnet_addr_resolve(const char *text, struct wnet_addr *addrs, unsigned int room,
		      const char **why);
void wnet_addr_format(const struct wnet_addr *addr, char text[WNET_ADDR_TEXT_SIZE]);

/* Reads a key's 64 hexadecimal digits. Returns 0, or an errno with the cause in *@why. */
int wnet_key_read(const char *path, uint8_t key[WNET_KEY_SIZE], const char **why);
/* An error of the transport as a phrase for users, such as "the server has another key". */
const char *wnet_strerror(int error);

#endif
