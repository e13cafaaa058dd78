/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Large reads can bypass the page cache, which would cost each byte a new page and a copy. */
#ifndef WEFT_OST_DIRECT_H
#define WEFT_OST_DIRECT_H

#include "servers/ost/io.h"
#include "servers/ost/store.h"

#define WEFT_DIRECT_MIN (256 << 10)

bool weft_direct_suits(const struct weft_store *store, uint64_t offset, uint64_t length);
/* As weft_io_perform() of a READ of that object. It uses the cache if that has the first page. */
void weft_direct_read(const struct weft_store *store, const struct weft_object_id *id,
		      struct weft_io *io);

#endif
