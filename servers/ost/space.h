/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The space that an OST has promised to clients' caches. Under the OST's lock.
 *
 * Nobody gives a grant back. It counts until its data has come, or until that must have happened.
 */
#ifndef WEFT_OST_SPACE_H
#define WEFT_OST_SPACE_H

#include <stdbool.h>
#include <stdint.h>

struct weft_ost_space {
	int fd;
	uint64_t max_object_size;
	uint64_t promised[2]; /* in this period, and in the one before */
	uint64_t period_ms;
	uint64_t ungranted; /* for requests in hand that have no grant */
	uint64_t available, reserve, measured_ms;
};

/* @fd is any regular file on the disk, whose position it moves. */
void weft_space_init(struct weft_ost_space *space, int fd);
/* Returns how much of it there is room for. */
uint64_t weft_space_grant(struct weft_ost_space *space, uint64_t wanted);
/* Returns false if new blocks for a request would break a promise, or eat into the reserve. */
bool weft_space_admit(struct weft_ost_space *space, uint64_t bytes, bool granted);
/* At the end of one that was admitted. */
void weft_space_spent(struct weft_ost_space *space, uint64_t bytes, bool granted);

#endif
