/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How many large reads of one object are at the disk together. More than keep it busy only
 * make others wait behind them. A disk may also merge them and end them all at once, and then
 * stands idle until the client has taken them in and asked for more.
 */
#ifndef WEFT_OST_PACE_H
#define WEFT_OST_PACE_H

#include "servers/ost/disk.h"

#define WEFT_PACE_MIN_DEPTH 2
#define WEFT_PACE_MAX_DEPTH 32
#define WEFT_PACE_SLOW_MS 100

/* These are under the OST's lock. One for each disk, and one for each object. */
struct weft_pace {
	struct weft_disk *disk;
	unsigned int depth;
};

struct weft_paced {
	struct weft_io_queue waiting;
	unsigned int nr_submitted;
};

void weft_pace_submit(struct weft_pace *pace, struct weft_paced *reads, struct weft_io *io);
/* For each one that was submitted, with the time that the disk took over it. */
void weft_pace_ended(struct weft_pace *pace, struct weft_paced *reads, uint64_t disk_ms);

#endif
