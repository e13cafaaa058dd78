/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pools of the filesystem that @fd is on. Failures are printed, and give -1. */
#ifndef WEFT_POOLS_H
#define WEFT_POOLS_H

#include <weft/layout.h>

/* @name may start with the filesystem's and a dot. */
int weft_pool_id(int fd, const char *name, __le32 *id);
/* Gives "" for id zero, and for a pool that is gone. */
int weft_pool_name(int fd, __le32 id, char name[WEFT_POOL_NAME_MAX + 1]);

#endif
