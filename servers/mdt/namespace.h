/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The changes that give and take names. Each gets its record's fixed part. */
#ifndef WEFT_MDT_NAMESPACE_H
#define WEFT_MDT_NAMESPACE_H

#include "servers/mdt/change.h"

int mdt_change_create(struct mdt_change *change, const void *record);
int mdt_change_link(struct mdt_change *change, const void *record);
int mdt_change_unlink(struct mdt_change *change, const void *record);
int mdt_change_rename(struct mdt_change *change, const void *record);

#endif
