/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The changes with which `weftctl check` mends damage. They recall leases as any other does. */
#ifndef WEFT_MDT_REPAIR_H
#define WEFT_MDT_REPAIR_H

#include "servers/mdt/change.h"

int mdt_change_repair(struct mdt_change *change, const void *record);

#endif
