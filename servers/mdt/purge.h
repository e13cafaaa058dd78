/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deletes, a few at a time, the names that a split has left behind on the home. */
#ifndef WEFT_MDT_PURGE_H
#define WEFT_MDT_PURGE_H

#include "servers/mdt/machine.h"

/* Those with this cookie or a higher one. Nobody reads them again. */
void mdt_purge_begin(struct mdt *mdt, uint64_t dir, uint64_t cookie);
void mdt_purge_tick(struct mdt *mdt);
/* Deletes up to @count keys, and moves @cookie past them. Returns whether none is left. */
bool mdt_purge(struct mdt *mdt, uint64_t dir, uint64_t *cookie, size_t count);

#endif
