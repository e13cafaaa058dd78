/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A primary MDT's writes, on their way to its followers in the order in which it made them. */
#ifndef WEFT_MDT_SHIPPER_H
#define WEFT_MDT_SHIPPER_H

#include "servers/common/mirror.h"
#include "servers/mdt/store.h"

struct mdt_shipper;

struct mdt_shipper *mdt_shipper_start(struct mdt_store *store, struct weft_mirror *mirror);
/* After the primary is deposed, and before the store is closed. */
void mdt_shipper_stop(struct mdt_shipper *shipper);

/* Around the primary's own sync, from any thread. The first sends all that has been written. */
uint64_t mdt_shipper_flush(struct mdt_shipper *shipper);
/* After it. Returns once the followers have that. False: the primary is deposed, and they may never. */
bool mdt_shipper_wait(struct mdt_shipper *shipper, uint64_t ticket);

#endif
