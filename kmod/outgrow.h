/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves a file's data from the MDT to objects. The MDT's copy counts until the objects' is durable. */
#ifndef WEFT_OUTGROW_H
#define WEFT_OUTGROW_H

#include "lease.h"

/* Needs a use that writes objects. If it fails, the file is as it was. */
int weft_outgrow(struct weft_inode *wi, const struct weft_use *use);

#endif
