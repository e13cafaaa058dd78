/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A BATCH of one change. */
#ifndef WEFT_CHANGE_H
#define WEFT_CHANGE_H

#include "op.h"

#define WEFT_CHANGES_IDENTITY BIT(WEFT_IDENTITY)
#define WEFT_CHANGES_CONTENT BIT(WEFT_CONTENT)

struct weft_change {
	struct weft_op *op;
	void *fixed; /* zeroed */
	void *tail; /* to be filled in */
};

/* Puts the record in the body, or in the bulk if it is large. Returns 0 or -ENOMEM. */
int weft_change_create(struct weft_change *change, struct weft_mount *mount, u16 type,
		       size_t fixed_size, size_t tail_size);

static inline struct weft_time weft_now(struct inode *inode)
{
	return weft_time_to_wire(current_time(inode));
}

#endif
