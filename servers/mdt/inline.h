/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The data of small files, which lives beside their inodes. */
#ifndef WEFT_MDT_INLINE_H
#define WEFT_MDT_INLINE_H

#include "servers/mdt/change.h"

/* The room that mdt_inline_offer() would need. Zero if it would send nothing. */
size_t mdt_inline_news(const struct mdt_hold *hold);
/* Adds a DATA record, if the holder may cache the data, has not been sent it, and it fits. */
void mdt_inline_offer(struct mdt *mdt, struct mdt_hold *hold, struct weft_writer *writer);
int mdt_serve_read(struct mdt *mdt, struct mdt_request *request);
int mdt_change_store(struct mdt_change *change, const void *record);

#endif
