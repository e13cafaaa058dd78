/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Blocks that were written in part. Neighbours often write the rest soon, so such an edge gets its
 * sum from a job of its own, once its object has gone quiet. All under the OST's lock.
 */
#ifndef WEFT_OST_SEAL_H
#define WEFT_OST_SEAL_H

#include "servers/ost/job.h"

/* Notes the block, if @offset lies inside one. */
void weft_seal_later(struct weft_jobs *jobs, struct weft_object *object, uint64_t offset);
/* Starts the jobs that are due. */
void weft_seal_due(struct weft_jobs *jobs);

#endif
