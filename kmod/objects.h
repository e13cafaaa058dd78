/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends one request to each object that holds part of a byte range, all at once. */
#ifndef WEFT_OBJECTS_H
#define WEFT_OBJECTS_H

#include "lease.h"

/* The answers, added up and in the file's own offsets. */
struct weft_objects_sum {
	u64 size;
	u64 blocks;
	u64 found; /* the first that a seek found, or WEFT_EOF */
	struct timespec64 mtime;
};

/* STAT, CUT, PUNCH, ALLOCATE or a seek, under @use. A CUT drops everything from @start. */
int weft_objects_run(struct weft_inode *wi, const struct weft_use *use, u16 opcode, u64 start,
		     u64 end, struct weft_objects_sum *sum);
/* Returns 1 if the whole range has blocks, written or only allocated; else 0 or an error. */
int weft_objects_back(struct weft_inode *wi, const struct weft_use *use, u64 start, u64 end);

#endif
