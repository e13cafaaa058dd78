// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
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

pthread_t weft_start_thread(const char *name, void *(*run)(void *context), void *context)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, run, context);

	if (error)
		weft_fatal("cannot start a thread: %s", strerror(error));
	pthread_setname_np(thread, name);
	return thread;
}

int weft_doorbell(void)
{
	int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0)
		weft_fatal("cannot make an eventfd: %m");
	return fd;
}

void weft_raise_file_limit(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

uint64_t weft_now_ms(void)
{
	return weft_clock_ns(CLOCK_MONOTONIC) / 1000000;
}

void weft_random(void *bytes, size_t size)
{
	arc4random_buf(bytes, size);
}

uint64_t weft_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}
