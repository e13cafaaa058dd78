/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where an OST's I/O runs, and the lock of its state machine.
 *
 * The state machine has no thread of its own. Whichever thread brings a request
 * or ends an I/O moves it on, under the lock, and nothing blocks under the lock.
 * So a request that needs no disk is answered on the thread that received it.
 */
#ifndef WEFT_OST_DISK_H
#define WEFT_OST_DISK_H

#include "servers/ost/io.h"

struct weft_disk;

/* Without @ring, or where io_uring is forbidden, up to @threads threads do everything. */
struct weft_disk *weft_disk_start(const char *name, bool ring, unsigned int threads);
/* Waits until all I/O has ended, and whatever that led to. */
void weft_disk_stop(struct weft_disk *disk);

void weft_disk_lock(struct weft_disk *disk);
void weft_disk_unlock(struct weft_disk *disk);

/* These two need the lock. */
void weft_disk_submit(struct weft_disk *disk, struct weft_io *io);
/* For what is quicker than waking a thread: weft_disk_unlock() performs it. */
void weft_disk_run_here(struct weft_disk *disk, struct weft_io *io);

/* For what ends elsewhere. The first needs the lock. The second takes it, and calls done(). */
void weft_disk_expect(struct weft_disk *disk);
void weft_disk_arrive(struct weft_disk *disk, struct weft_io *io);

#endif
