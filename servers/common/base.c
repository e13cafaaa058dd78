// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

static void *needed(void *memory)
{
	if (!memory)
		weft_fatal("out of memory");
	return memory;
}

void *weft_alloc(size_t size)
{
	return needed(calloc(1, size ?: 1));
}

void *weft_realloc(void *memory, size_t count, size_t size)
{
	return needed(reallocarray(memory, count ?: 1, size ?: 1));
}

void *weft_memdup(const void *bytes, size_t size)
{
	void *copy = needed(malloc(size ?: 1));

	return size ? memcpy(copy, bytes, size) : copy;
}

char *weft_path(const char *directory, const char *name)
{
	char *path = weft_alloc(strlen(directory) + strlen(name) + 2);

	sprintf(path, "%s/%s", directory, name);
	return path;
}

uint64_t weft_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

void weft_random(void *bytes, size_t size)
{
	arc4random_buf(bytes, size);
}
