/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Group commit: all who come while a file is being synced share its next sync. */
#ifndef WEFT_OST_SYNC_H
#define WEFT_OST_SYNC_H

#include "servers/ost/disk.h"
#include "servers/ost/store.h"

/* Under the OST's lock. Those who wait are weft_io, whose done() is called with error set. */
struct weft_sync {
	struct weft_io io;
	struct weft_disk *disk;
	const struct weft_store *store; /* for a directory, which is open only while it is synced */
	unsigned int directory;
	struct weft_io_queue covered, waiting;
	unsigned int expected; /* how many are about to join, and are worth waiting for */
	/* The kernel reports a lost page once, so after one failure no sync proves anything. */
	int error;
};

void weft_sync_init_file(struct weft_sync *sync, struct weft_disk *disk);
void weft_sync_init_directory(struct weft_sync *sync, struct weft_disk *disk,
			      const struct weft_store *store, unsigned int directory);
/* For a file, @waiter is a SYNC or SYNC_DATA with the descriptor. done() may come at once. */
void weft_sync_join(struct weft_sync *sync, struct weft_io *waiter);

#endif
