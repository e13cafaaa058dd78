/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets a file go on growing on other OSTs when one of its own is full. */
#ifndef WEFT_SPILL_H
#define WEFT_SPILL_H

#include "inode.h"
#include "target.h"

/* Whether weft_spill() has not been tried for this OST lately. From now on it has. */
bool weft_spill_is_due(struct weft_inode *wi, const struct weft_target *ost);
/* With no use held. The next one that writes gets a new layout, if any OST has room. */
int weft_spill(struct weft_inode *wi, const struct weft_target *ost);

#endif
