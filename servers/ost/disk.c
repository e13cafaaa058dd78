// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/disk.h"
#include "servers/ost/ring.h"

struct weft_disk {
	const char *name;
	struct weft_ring *ring;
	unsigned int max_threads;
	pthread_cond_t work, quiet;

	pthread_mutex_t lock; /* for the rest, and for all of the OST */
	struct weft_io_queue here, for_threads;
	unsigned int unfinished;
	unsigned int nr_threads;
	unsigned int nr_idle; /* of the threads that sleep, those not yet promised work */
	unsigned int nr_promised; /* the others */
	unsigned int signals_due;
	bool stopping;
	pthread_t threads[];
};

static void end_io(struct weft_disk *disk, struct weft_io *io)
{
	if (io)
		io->done(io);
	if (!--disk->unfinished && disk->stopping)
		pthread_cond_signal(&disk->quiet);
}

/* Signalling after the unlock saves the woken thread a second sleep, on the lock. */
static void unlock_and_wake(struct weft_disk *disk)
{
	unsigned int signals = disk->signals_due;

	disk->signals_due = 0;
	pthread_mutex_unlock(&disk->lock);
	while (signals--)
		pthread_cond_signal(&disk->work);
}

static void perform(struct weft_disk *disk, struct weft_io *io)
{
	bool has_done = io->done;

	unlock_and_wake(disk);
	if (has_done)
		weft_io_perform(io);
	else
		io->call(io);
	weft_disk_lock(disk);
	end_io(disk, has_done ? io : NULL);
}

void weft_disk_lock(struct weft_disk *disk)
{
	pthread_mutex_lock(&disk->lock);
}

void weft_disk_unlock(struct weft_disk *disk)
{
	struct weft_io *io;

	while ((io = weft_io_dequeue(&disk->here)))
		perform(disk, io);
	unlock_and_wake(disk);
}

static void *run_thread(void *context)
{
	struct weft_disk *disk = context;

	weft_disk_lock(disk);
	while (disk->unfinished || !disk->stopping) {
		struct weft_io *io =
			weft_io_dequeue(&disk->here) ?: weft_io_dequeue(&disk->for_threads);

		if (io) {
			perform(disk, io);
			continue;
		}
		disk->nr_idle++;
		pthread_cond_wait(&disk->work, &disk->lock);
		if (disk->nr_promised)
			disk->nr_promised--;
		else
			disk->nr_idle--;
	}
	unlock_and_wake(disk);
	return NULL;
}

static void ring_ended(void *context, struct weft_io_queue *batch)
{
	struct weft_disk *disk = context;
	struct weft_io *io;

	wnet_batch_begin();
	weft_disk_lock(disk);
	while ((io = weft_io_dequeue(batch)))
		end_io(disk, io);
	weft_disk_unlock(disk);
	wnet_batch_end();
}

void weft_disk_submit(struct weft_disk *disk, struct weft_io *io)
{
	disk->unfinished++;
	if (disk->ring && io->kind != WEFT_IO_CALL && !io->in_thread) {
		weft_ring_submit(disk->ring, io);
		return;
	}
	STAILQ_INSERT_TAIL(&disk->for_threads, io, link);
	if (disk->nr_idle) {
		disk->nr_idle--;
		disk->nr_promised++;
		disk->signals_due++;
	} else if (disk->nr_threads < disk->max_threads) {
		disk->threads[disk->nr_threads++] = weft_start_thread(disk->name, run_thread, disk);
	}
}

void weft_disk_run_here(struct weft_disk *disk, struct weft_io *io)
{
	disk->unfinished++;
	STAILQ_INSERT_TAIL(&disk->here, io, link);
}

void weft_disk_expect(struct weft_disk *disk)
{
	disk->unfinished++;
}

void weft_disk_arrive(struct weft_disk *disk, struct weft_io *io)
{
	weft_disk_lock(disk);
	end_io(disk, io);
	weft_disk_unlock(disk);
}

struct weft_disk *weft_disk_start(const char *name, bool ring, unsigned int threads)
{
	struct weft_disk *disk = weft_alloc(sizeof(*disk) + threads * sizeof(pthread_t));
	int error;

	disk->name = name;
	disk->max_threads = threads;
	STAILQ_INIT(&disk->here);
	STAILQ_INIT(&disk->for_threads);
	pthread_mutex_init(&disk->lock, NULL);
	pthread_cond_init(&disk->work, NULL);
	pthread_cond_init(&disk->quiet, NULL);
	error = ring ? weft_ring_start(name, ring_ended, disk, &disk->ring) : 0;
	if (error)
		weft_log("%s: no io_uring (%s), so threads do the disk I/O", name,
			 strerror(-error));
	return disk;
}

void weft_disk_stop(struct weft_disk *disk)
{
	unsigned int i;

	weft_disk_lock(disk);
	disk->stopping = true;
	while (disk->unfinished)
		pthread_cond_wait(&disk->quiet, &disk->lock);
	pthread_cond_broadcast(&disk->work);
	weft_disk_unlock(disk);

	if (disk->ring)
		weft_ring_stop(disk->ring);
	for (i = 0; i < disk->nr_threads; i++)
		pthread_join(disk->threads[i], NULL);
	pthread_cond_destroy(&disk->quiet);
	pthread_cond_destroy(&disk->work);
	pthread_mutex_destroy(&disk->lock);
	free(disk);
}
