// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <unistd.h>

#include "node.h"

#define SMALLEST 4096U
#define IDLE_TICKS WNET_TICKS(60)

static_assert(SMALLEST << 2 * (WNET_POOL_SIZES - 1) == WNET_MAX_BULK, "the largest buffer");

static unsigned int size_index(uint32_t size)
{
	unsigned int index = 0;

	while (SMALLEST << 2 * index < size)
		index++;
	return index;
}

void wnet_pool_init(struct wnet_pool *pool)
{
	memset(pool, 0, sizeof(*pool));
	for (int i = 0; i < WNET_POOL_SIZES; i++)
		TAILQ_INIT(&pool->idle[i]);
}

static void trim(struct wnet_pool *pool, unsigned int age)
{
	for (int i = 0; i < WNET_POOL_SIZES; i++) {
		struct wnet_buffer *buffer = TAILQ_LAST(&pool->idle[i], wnet_buffer_list);

		while (buffer && pool->ticks - buffer->idle_since >= age) {
			struct wnet_buffer *warmer = TAILQ_PREV(buffer, wnet_buffer_list, link);

			TAILQ_REMOVE(&pool->idle[i], buffer, link);
			if (pool->withdraw)
				pool->withdraw(buffer);
			free(buffer->data);
			free(buffer);
			buffer = warmer;
		}
	}
}

void wnet_pool_destroy(struct wnet_pool *pool)
{
	trim(pool, 0);
}

void wnet_pool_tick(struct wnet_pool *pool)
{
	pool->ticks++;
	trim(pool, IDLE_TICKS);
}

struct wnet_buffer *wnet_pool_get(struct wnet_pool *pool, uint32_t size)
{
	unsigned int index = size_index(size);
	struct wnet_buffer *buffer = TAILQ_FIRST(&pool->idle[index]);

	if (buffer) {
		TAILQ_REMOVE(&pool->idle[index], buffer, link);
		pool->nr_lent++;
		return buffer;
	}
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return NULL;
	buffer->pool = pool;
	buffer->size = SMALLEST << 2 * index;
	if (!posix_memalign(&buffer->data, sysconf(_SC_PAGESIZE), buffer->size)) {
		if (!pool->enrol || pool->enrol(buffer)) {
			pool->nr_lent++;
			return buffer;
		}
		free(buffer->data);
	}
	free(buffer);
	return NULL;
}

void wnet_pool_put(struct wnet_buffer *buffer)
{
	struct wnet_buffer_list *idle = &buffer->pool->idle[size_index(buffer->size)];

	buffer->pool->nr_lent--;
	buffer->idle_since = buffer->pool->ticks;
	TAILQ_INSERT_HEAD(idle, buffer, link);
}
