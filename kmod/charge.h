/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of its owners' quotas a write or an allocation takes. Hold no use. */
#ifndef WEFT_CHARGE_H
#define WEFT_CHARGE_H

#include "quota.h"

/* Claims the blocks that the range may lack. @may_shorten lowers *@size to what is allowed. */
int weft_charge_begin(struct weft_inode *wi, struct weft_claim *claim, loff_t pos, size_t *size,
		      bool may_shorten);
/* @size bytes were written, up to @end. */
void weft_charge_end(struct weft_inode *wi, struct weft_claim *claim, loff_t end, size_t size);

#endif
