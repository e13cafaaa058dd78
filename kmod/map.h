/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the cluster map. */
#ifndef WEFT_MAP_H
#define WEFT_MAP_H

#include "mount.h"

void weft_map_init(struct weft_mount *mount);
/* Reads the whole map, and from then on watches it until the cluster stops. */
int weft_map_start(struct weft_mount *mount);

#endif
