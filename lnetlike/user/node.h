/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node's thread, and the table of operations of a driver.
 *
 * One lock covers a node and all that hangs from it. Every function of the
 * library's inner headers is called with it held. It is dropped only around
 * callbacks, system calls that move data, and checksums of bulk.
 */
#ifndef WNET_NODE_H
#define WNET_NODE_H

#include <pthread.h>
#include <weft/frame.h>

#include "pool.h"
#include "wnet.h"

#define WNET_TICK_MS 500
#define WNET_TICKS(seconds) ((seconds)*1000 / WNET_TICK_MS)

#define wnet_container(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct wnet_arrival;

struct wnet_driver {
	int (*listen)(struct wnet_node *node, struct wnet_addr *addr);
	/* Begins to connect. wnet_conn_established() or wnet_conn_fail() follows. */
	int (*connect)(struct wnet_node *node, const struct wnet_addr *addr,
		       struct wnet_conn **conn);
	/* Sends what wnet_conn_take() gives, as far as it can without waiting. */
	void (*flush)(struct wnet_conn *conn);
	/* Afterwards neither the network nor the driver touches a caller's memory. */
	void (*close)(struct wnet_conn *conn);
	void (*tick)(struct wnet_node *node);
	void (*stop_listening)(struct wnet_node *node);
	void (*destroy)(struct wnet_node *node); /* may be NULL */

	/* The rest is NULL in a driver whose bulk follows its frame in the stream. */

	/* Opens a request's bulk to the server, and describes it in @frame. */
	int (*expose)(struct wnet_conn *conn, struct wnet_request *request,
		      struct wnet_frame *frame);
	void (*conceal)(struct wnet_request *request);
	/* Reads the bulk of a request from the client, and calls wnet_server_fetched(). */
	void (*fetch)(struct wnet_conn *conn, struct wnet_arrival *arrival);
};

extern const struct wnet_driver wnet_tcp_driver, wnet_rdma_driver;

struct wnet_watch {
	int fd;
	void (*ready)(struct wnet_watch *watch, uint32_t events);
};

TAILQ_HEAD(wnet_request_list, wnet_request);

#define WNET_CLIENT_BUCKETS 1024

struct wnet_node {
	struct wnet_node_config config;
	char realm[WNET_REALM_MAX];
	struct wnet_key *keys;
	unsigned int nr_keys;

	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed; /* something that another thread waits for has ended */
	int epoll;
	struct wnet_watch bell, ticker, alarm;
	bool has_chores;
	bool stopping, stopped, exiting;
	unsigned int log_budget; /* messages left in this tick */

	TAILQ_HEAD(, wnet_conn) conns;
	TAILQ_HEAD(, wnet_conn) failed; /* yet to be closed */
	unsigned int nr_conns; /* that are not yet freed */
	unsigned int nr_strangers; /* accepted, and not yet authenticated */

	TAILQ_HEAD(, wnet_conn) unflushed; /* for which a thread's batch had no room */

	LIST_HEAD(, wnet_client) clients[WNET_CLIENT_BUCKETS];
	LIST_HEAD(, wnet_peer) pending_peers; /* that have yet to connect a rail, or to close */
	struct wnet_request_list ended; /* whose done() is due */

	struct wnet_pool pool;
	size_t bulk_bytes; /* held for requests that are being served */

	LIST_HEAD(, tcp_listener) tcp_listeners;
	struct wnet_rdma *rdma;
	char scratch[32 << 10]; /* the thread's, to receive into */
};

static inline void wnet_node_lock(struct wnet_node *node)
{
	pthread_mutex_lock(&node->lock);
}

static inline void wnet_node_unlock(struct wnet_node *node)
{
	pthread_mutex_unlock(&node->lock);
}

static inline void wnet_node_wait(struct wnet_node *node)
{
	pthread_cond_wait(&node->changed, &node->lock);
}

static inline void wnet_node_put_bulk(struct wnet_node *node, struct wnet_buffer *buffer)
{
	node->bulk_bytes -= buffer->size;
	wnet_pool_put(buffer);
}

const struct wnet_driver *wnet_driver_of(const struct wnet_addr *addr);
int wnet_node_watch(struct wnet_node *node, int operation, struct wnet_watch *watch,
		    uint32_t events);
/* Has the thread close failed connections, attend to the peers and end requests. */
void wnet_node_wake(struct wnet_node *node);
/* The same, at a time of wnet_now_ms(). */
void wnet_node_wake_at(struct wnet_node *node, uint64_t time_ms);
/* On the node's thread. Drops the lock. */
void wnet_node_log(struct wnet_node *node, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
uint64_t wnet_now_ns(void);
uint64_t wnet_now_ms(void);

#endif
