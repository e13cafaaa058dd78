/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One piece of work for the disk. */
#ifndef WEFT_OST_IO_H
#define WEFT_OST_IO_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

enum weft_io_kind {
	WEFT_IO_CALL, /* anything else that may block */
	WEFT_IO_READ,
	WEFT_IO_WRITE,
	WEFT_IO_SYNC_DATA,
	WEFT_IO_SYNC,
};

struct weft_io {
	enum weft_io_kind kind;
	int fd;
	char *buffer;
	size_t size;
	uint64_t offset;
	bool in_thread; /* and not in the ring */
	int (*call)(struct weft_io *io); /* without the lock; returns the error */
	void (*done)(struct weft_io *io); /* with the lock. If it is NULL, call() may free @io */

	/* Results. A transfer goes on until it is whole, fails, or meets the file's end. */
	size_t transferred;
	int error;

	STAILQ_ENTRY(weft_io) link;
};

STAILQ_HEAD(weft_io_queue, weft_io);

/* Takes in a system call's count or negative errno. Returns whether to make another. */
bool weft_io_advance(struct weft_io *io, ssize_t result);
/* Does all of it with blocking system calls. */
void weft_io_perform(struct weft_io *io);
struct weft_io *weft_io_dequeue(struct weft_io_queue *queue);

#endif
