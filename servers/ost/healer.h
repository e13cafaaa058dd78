/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The primary's thread that repairs the damage which requests meet, and scrubs the followers. */
#ifndef WEFT_OST_HEALER_H
#define WEFT_OST_HEALER_H

#include "servers/ost/job.h"

struct weft_healer;

struct weft_healer *weft_healer_start(struct weft_jobs *jobs);
/* Ends what it has taken. */
void weft_healer_stop(struct weft_healer *healer);

/*
 * With the OST's lock, for a job that has ended. Returns whether it takes it. Then done() comes
 * later, with the lock, and tells whether the job is worth another try.
 */
bool weft_healer_take(struct weft_healer *healer, struct weft_job *job,
		      const struct weft_object_id *id,
		      void (*done)(struct weft_job *job, bool was_damaged));

#endif
