// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <unistd.h>

#include "servers/ost/io.h"

bool weft_io_advance(struct weft_io *io, ssize_t result)
{
	if (result == -EINTR)
		return true;
	if (result <= 0) {
		io->error = !result && io->kind == WEFT_IO_WRITE ? -EIO : result;
		return false;
	}
	io->transferred += result;
	return io->transferred < io->size;
}

static ssize_t system_call(const struct weft_io *io)
{
	size_t done = io->transferred;

	switch (io->kind) {
	case WEFT_IO_READ:
		return pread(io->fd, io->buffer + done, io->size - done, io->offset + done);
	case WEFT_IO_WRITE:
		return pwrite(io->fd, io->buffer + done, io->size - done, io->offset + done);
	case WEFT_IO_SYNC_DATA:
		return fdatasync(io->fd);
	default:
		return fsync(io->fd);
	}
}

void weft_io_perform(struct weft_io *io)
{
	ssize_t result;

	if (io->kind == WEFT_IO_CALL) {
		io->error = io->call(io);
		return;
	}
	do {
		result = system_call(io);
	} while (weft_io_advance(io, result < 0 ? -errno : result));
}

struct weft_io *weft_io_dequeue(struct weft_io_queue *queue)
{
	struct weft_io *io = STAILQ_FIRST(queue);

	if (io)
		STAILQ_REMOVE_HEAD(queue, link);
	return io;
}
