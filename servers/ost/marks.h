/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The regions in which this OST may differ from its replicas. Under the OST's lock. */
#ifndef WEFT_OST_MARKS_H
#define WEFT_OST_MARKS_H

#include <weft/wire_replica.h>

#include "servers/ost/disk.h"

#define WEFT_MARKS_FILE "marks"
#define WEFT_MAX_MARKS (1 << 19) /* further changes mark all objects */

struct weft_marks;

/* Logs the cause of an error. */
int weft_marks_open(const char *directory, struct weft_disk *disk, struct weft_marks **marks);
/* After the disk has stopped. */
void weft_marks_close(struct weft_marks *marks);

/* Returns whether the mark is durable. If not, it is on its way: wait, and call this again. */
bool weft_marks_set(struct weft_marks *marks, const struct weft_mark *mark, uint64_t generation);
/* done() is called with error set. */
void weft_marks_wait(struct weft_marks *marks, struct weft_io *waiter);
void weft_marks_forget(struct weft_marks *marks, uint64_t generation);
/* Copies those from *@position on, and moves that. Returns how many: none after the last. */
size_t weft_marks_list(const struct weft_marks *marks, uint32_t *position, struct weft_mark *list,
		       size_t room);

#endif
