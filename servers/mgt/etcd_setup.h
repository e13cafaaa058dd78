/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a map comes to be in etcd. For weftctl. These block, and log the cause of an error. */
#ifndef WEFT_MGT_ETCD_SETUP_H
#define WEFT_MGT_ETCD_SETUP_H

#include "servers/common/label.h"

/*
 * For a new directory. Makes the map at the label's place, and returns 0. If there is one
 * already, gives the label that filesystem's UUID, and returns 1.
 */
int weft_mgt_etcd_join(struct weft_label *label);
/*
 * Moves the map of a locked directory to @place. It can be run again, whenever it was stopped.
 * After it has ended, that only records another way to the same map.
 */
int weft_mgt_etcd_move(const char *directory, const struct weft_etcd_place *place);

#endif
