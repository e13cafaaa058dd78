/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file's content: who may cache or write it, its layout, and its size. */
#ifndef WEFT_MDT_CONTENT_H
#define WEFT_MDT_CONTENT_H

#include "servers/mdt/change.h"

/* Lets the holder write the objects of [start, end). There must be an OST. */
void mdt_prepare(struct mdt *mdt, struct mdt_hold *hold, uint64_t start, uint64_t end);

int mdt_serve_lease(struct mdt *mdt, struct mdt_request *request);
int mdt_change_set_layout(struct mdt_change *change, const void *record);
int mdt_change_commit(struct mdt_change *change, const void *record);

#endif
