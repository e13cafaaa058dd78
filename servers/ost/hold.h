/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A turn in an object's order, for a thread that blocks. Without the OST's lock, one at a time. */
#ifndef WEFT_OST_HOLD_H
#define WEFT_OST_HOLD_H

#include <semaphore.h>
#include <weft/wire_replica.h>

#include "servers/ost/job.h"

struct weft_hold {
	struct weft_job job;
	sem_t decided;
	struct weft_object_file *file; /* NULL if the object is absent */
};

/*
 * Waits until the earlier changes of the range have ended, and keeps later ones waiting. With
 * @alters, reads too. A length of zero is the whole object. After an error nothing is held.
 */
int weft_hold(struct weft_hold *hold, struct weft_jobs *jobs, const struct weft_object_id *id,
	      uint64_t offset, uint64_t length, bool alters);
void weft_hold_release(struct weft_hold *hold);

/* The first offset from @offset on that has data, or WEFT_NO_DATA. */
uint64_t weft_hold_next_data(const struct weft_hold *hold, uint64_t offset);
/* Fills @buffer, with zeros past the end. Returns how much the object had, or an error. */
ssize_t weft_hold_read(const struct weft_hold *hold, char *buffer, size_t size, uint64_t offset);
/* Of the chunk at @offset, which @buffer has room for. One that cannot be read equals no other. */
__le64 weft_hold_digest(const struct weft_hold *hold, char *buffer, uint64_t offset);

#endif
