/* SPDX-License-Identifier: GPL-2.0-or-later */
/* LIST_OBJECTS. An object that exists throughout a listing is in it. */
#ifndef WEFT_OST_INVENTORY_H
#define WEFT_OST_INVENTORY_H

#include "lnetlike/user/wnet.h"
#include "servers/ost/disk.h"
#include "servers/ost/store.h"

/* With the OST's lock. */
void weft_inventory_request(const struct weft_store *store, struct weft_disk *disk,
			    struct wnet_incoming *incoming);

#endif
