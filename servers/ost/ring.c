// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Only the ring's thread enters the ring. The kernel ties a request to the
 * thread that submitted it: it interrupts that thread for the completion, and
 * cancels the request when that thread ends.
 */
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/ring.h"

#define DEPTH 256

struct weft_ring {
	void (*ended)(void *context, struct weft_io_queue *batch);
	void *context;
	pthread_t thread;
	int doorbell;

	/* The thread's own. */
	struct io_uring uring;
	unsigned int in_flight; /* with the doorbell's read, which has no weft_io */
	eventfd_t rung;

	pthread_mutex_t lock; /* for the rest */
	struct weft_io_queue waiting;
	bool asleep;
	bool stopping;
};

static void prepare(struct weft_ring *ring, struct weft_io *io)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
	size_t done = io ? io->transferred : 0;

	if (!io)
		io_uring_prep_read(sqe, ring->doorbell, &ring->rung, sizeof(ring->rung), 0);
	else if (io->kind == WEFT_IO_READ)
		io_uring_prep_read(sqe, io->fd, io->buffer + done, io->size - done,
				   io->offset + done);
	else if (io->kind == WEFT_IO_WRITE)
		io_uring_prep_write(sqe, io->fd, io->buffer + done, io->size - done,
				    io->offset + done);
	else
		io_uring_prep_fsync(sqe, io->fd,
				    io->kind == WEFT_IO_SYNC_DATA ? IORING_FSYNC_DATASYNC : 0);
	io_uring_sqe_set_data(sqe, io);
	ring->in_flight++;
}

static void take_waiting(struct weft_ring *ring)
{
	struct weft_io *io;

	pthread_mutex_lock(&ring->lock);
	while (ring->in_flight < DEPTH && (io = weft_io_dequeue(&ring->waiting)))
		prepare(ring, io);
	ring->asleep = true;
	pthread_mutex_unlock(&ring->lock);
}

static void reap(struct weft_ring *ring)
{
	struct weft_io_queue batch = STAILQ_HEAD_INITIALIZER(batch);
	struct io_uring_cqe *cqe;
	bool stopping;

	pthread_mutex_lock(&ring->lock);
	ring->asleep = false;
	stopping = ring->stopping;
	pthread_mutex_unlock(&ring->lock);

	while (!io_uring_peek_cqe(&ring->uring, &cqe)) {
		struct weft_io *io = io_uring_cqe_get_data(cqe);
		int result = cqe->res;

		io_uring_cqe_seen(&ring->uring, cqe);
		ring->in_flight--;
		if (io ? weft_io_advance(io, result) : !stopping)
			prepare(ring, io);
		else if (io)
			STAILQ_INSERT_TAIL(&batch, io, link);
	}
	if (!STAILQ_EMPTY(&batch))
		ring->ended(ring->context, &batch);
}

static void *run_ring(void *context)
{
	struct weft_ring *ring = context;

	prepare(ring, NULL);
	while (ring->in_flight) {
		int error;

		take_waiting(ring);
		error = io_uring_submit_and_wait(&ring->uring, 1);
		if (error < 0 && error != -EINTR && error != -EAGAIN && error != -EBUSY)
			weft_fatal("io_uring failed: %s", strerror(-error));
		reap(ring);
	}
	return NULL;
}

int weft_ring_start(const char *name, void (*ended)(void *context, struct weft_io_queue *batch),
		    void *context, struct weft_ring **result)
{
	struct weft_ring *ring = weft_alloc(sizeof(*ring));
	int error = io_uring_queue_init(DEPTH, &ring->uring, 0);

	/* Before Linux 5.12, requests run in workers that are not this process's threads. */
	if (!error && !(ring->uring.features & IORING_FEAT_NATIVE_WORKERS)) {
		io_uring_queue_exit(&ring->uring);
		error = -ENOSYS;
	}
	if (error) {
		free(ring);
		return error;
	}
	ring->ended = ended;
	ring->context = context;
	ring->doorbell = weft_doorbell();
	STAILQ_INIT(&ring->waiting);
	pthread_mutex_init(&ring->lock, NULL);
	ring->thread = weft_start_thread(name, run_ring, ring);
	*result = ring;
	return 0;
}

void weft_ring_submit(struct weft_ring *ring, struct weft_io *io)
{
	bool asleep;

	pthread_mutex_lock(&ring->lock);
	STAILQ_INSERT_TAIL(&ring->waiting, io, link);
	asleep = ring->asleep;
	ring->asleep = false;
	pthread_mutex_unlock(&ring->lock);
	if (asleep)
		eventfd_write(ring->doorbell, 1);
}

void weft_ring_stop(struct weft_ring *ring)
{
	pthread_mutex_lock(&ring->lock);
	ring->stopping = true;
	pthread_mutex_unlock(&ring->lock);
	eventfd_write(ring->doorbell, 1);
	pthread_join(ring->thread, NULL);
	io_uring_queue_exit(&ring->uring);
	close(ring->doorbell);
	pthread_mutex_destroy(&ring->lock);
	free(ring);
}
