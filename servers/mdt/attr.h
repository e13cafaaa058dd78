/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The changes to an inode's attributes. Each gets its record's fixed part. */
#ifndef WEFT_MDT_ATTR_H
#define WEFT_MDT_ATTR_H

#include "servers/mdt/change.h"

int mdt_change_setattr(struct mdt_change *change, const void *record);
int mdt_change_set_xattr(struct mdt_change *change, const void *record);
int mdt_change_set_project(struct mdt_change *change, const void *record);

#endif
