/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An io_uring, and the thread that owns it. */
#ifndef WEFT_OST_RING_H
#define WEFT_OST_RING_H

#include "servers/ost/io.h"

struct weft_ring;

/* ended() gets each batch that has ended, on the ring's thread. Fails without io_uring. */
int weft_ring_start(const char *name, void (*ended)(void *context, struct weft_io_queue *batch),
		    void *context, struct weft_ring **ring);
/* Anything but a CALL, from any thread. */
void weft_ring_submit(struct weft_ring *ring, struct weft_io *io);
/* Once nothing is in flight. */
void weft_ring_stop(struct weft_ring *ring);

#endif
