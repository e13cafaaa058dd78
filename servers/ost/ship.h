/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What replicas add to a change: its marks, and on the primary its way to the followers. */
#ifndef WEFT_OST_SHIP_H
#define WEFT_OST_SHIP_H

#include "servers/ost/job.h"

/* All with the OST's lock. They do nothing for other jobs, or without replicas. */

void weft_ship_begin(struct weft_job *job);
/* Returns whether the change may be made. If not, wait for the marks, and ask again. */
bool weft_ship_is_marked(struct weft_job *job);
/* Once the change is made here, or has failed. Only the first call counts. */
void weft_ship_send(struct weft_job *job);
/* Sends it if need be. Returns whether then() will be called, when the followers have it. */
bool weft_ship_waits(struct weft_job *job, void (*then)(struct weft_job *job));
/* After that, once it is durable here. Only then may its marks go. */
void weft_ship_end(struct weft_job *job);

#endif
