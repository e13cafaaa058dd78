/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An OST's catch-up of a follower: first what either has marked, and then all, if need be. */
#ifndef WEFT_OST_RESYNC_H
#define WEFT_OST_RESYNC_H

#include "servers/common/mirror.h"
#include "servers/ost/job.h"

int weft_ost_catch_up(struct weft_jobs *jobs, struct weft_catch_up *catch_up);

#endif
