/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page-aligned buffers for bulk, kept so that a request costs no mapping and no page fault. */
#ifndef WNET_POOL_H
#define WNET_POOL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define WNET_POOL_SIZES 5 /* 4 KiB, and each four times the last */

struct wnet_buffer {
	TAILQ_ENTRY(wnet_buffer) link;
	struct wnet_pool *pool;
	void *data;
	uint32_t size;
	uint32_t zeros; /* so many bytes at the start are known to be zero */
	unsigned int idle_since;
	void *registration;
};

struct wnet_pool {
	TAILQ_HEAD(wnet_buffer_list, wnet_buffer) idle[WNET_POOL_SIZES]; /* the warmest first */
	unsigned int ticks, nr_lent;
	/* For memory that a device must know. Both may be NULL. */
	bool (*enrol)(struct wnet_buffer *buffer);
	void (*withdraw)(struct wnet_buffer *buffer);
};

void wnet_pool_init(struct wnet_pool *pool);
void wnet_pool_destroy(struct wnet_pool *pool);
/* Gives back to the system what has long been idle. */
void wnet_pool_tick(struct wnet_pool *pool);
struct wnet_buffer *wnet_pool_get(struct wnet_pool *pool, uint32_t size);
void wnet_pool_put(struct wnet_buffer *buffer);

#endif
