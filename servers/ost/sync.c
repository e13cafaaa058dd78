// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/ost/sync.h"

static int sync_directory(struct weft_io *io)
{
	struct weft_sync *sync = container_of(io, struct weft_sync, io);
	int error;

	io->fd = weft_store_open_directory(sync->store, sync->directory);
	if (io->fd < 0)
		return io->fd;
	error = fsync(io->fd) ? -errno : 0;
	close(io->fd);
	return error;
}

static void synced(struct weft_io *io);

static void start(struct weft_sync *sync)
{
	struct weft_io *waiter;

	STAILQ_CONCAT(&sync->covered, &sync->waiting);
	sync->io = (struct weft_io){ .call = sync_directory, .done = synced };
	if (!sync->store) {
		STAILQ_FOREACH(waiter, &sync->covered, link) {
			sync->io.fd = waiter->fd;
			if (sync->io.kind != WEFT_IO_SYNC)
				sync->io.kind = waiter->kind;
		}
	}
	weft_disk_submit(sync->disk, &sync->io);
}

static void synced(struct weft_io *io)
{
	struct weft_sync *sync = container_of(io, struct weft_sync, io);
	struct weft_io_queue ended = STAILQ_HEAD_INITIALIZER(ended);
	struct weft_io *waiter;
	int error = io->error;

	STAILQ_CONCAT(&ended, &sync->covered);
	if (error && io->fd >= 0) {
		sync->error = error;
		STAILQ_CONCAT(&ended, &sync->waiting);
	}
	if (!STAILQ_EMPTY(&sync->waiting))
		start(sync);

	/* The last of these may free @sync. */
	while ((waiter = weft_io_dequeue(&ended))) {
		waiter->error = error;
		waiter->done(waiter);
	}
}

void weft_sync_init_file(struct weft_sync *sync, struct weft_disk *disk)
{
	*sync = (struct weft_sync){ .disk = disk };
	STAILQ_INIT(&sync->covered);
	STAILQ_INIT(&sync->waiting);
}

void weft_sync_init_directory(struct weft_sync *sync, struct weft_disk *disk,
			      const struct weft_store *store, unsigned int directory)
{
	weft_sync_init_file(sync, disk);
	sync->store = store;
	sync->directory = directory;
}

void weft_sync_join(struct weft_sync *sync, struct weft_io *waiter)
{
	if (sync->error) {
		waiter->error = sync->error;
		waiter->done(waiter);
		return;
	}
	STAILQ_INSERT_TAIL(&sync->waiting, waiter, link);
	if (STAILQ_EMPTY(&sync->covered) && !sync->expected)
		start(sync);
}
