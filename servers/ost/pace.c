// SPDX-License-Identifier: GPL-2.0-or-later
#include <stddef.h>

#include "servers/ost/pace.h"

static void submit_due(struct weft_pace *pace, struct weft_paced *reads)
{
	struct weft_io *io;

	while (reads->nr_submitted < pace->depth && (io = weft_io_dequeue(&reads->waiting))) {
		reads->nr_submitted++;
		weft_disk_submit(pace->disk, io);
	}
}

void weft_pace_submit(struct weft_pace *pace, struct weft_paced *reads, struct weft_io *io)
{
	STAILQ_INSERT_TAIL(&reads->waiting, io, link);
	submit_due(pace, reads);
}

void weft_pace_ended(struct weft_pace *pace, struct weft_paced *reads, uint64_t disk_ms)
{
	if (disk_ms >= WEFT_PACE_SLOW_MS)
		pace->depth -= pace->depth > WEFT_PACE_MIN_DEPTH;
	else if (!STAILQ_EMPTY(&reads->waiting))
		pace->depth += pace->depth < WEFT_PACE_MAX_DEPTH;
	reads->nr_submitted--;
	submit_due(pace, reads);
}
