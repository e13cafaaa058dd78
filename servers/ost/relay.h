/* SPDX-License-Identifier: GPL-2.0-or-later */
/* With replicas, an OST writes its ledger and its fences as it does objects, so they get there. */
#ifndef WEFT_OST_RELAY_H
#define WEFT_OST_RELAY_H

#include "servers/ost/io.h"
#include "servers/ost/store.h"

struct weft_jobs;

struct weft_piece {
	void *bytes;
	size_t size;
	uint64_t offset;
};

/* With the OST's lock. done() comes later, with error set. Only the bytes must last until then. */
void weft_relay_write(struct weft_jobs *jobs, enum weft_own_file file,
		      const struct weft_piece *pieces, size_t count, struct weft_io *waiter);

#endif
