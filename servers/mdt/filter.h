/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A Bloom filter of cookies that grows. NULL is an empty one. */
#ifndef WEFT_MDT_FILTER_H
#define WEFT_MDT_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mdt_filter;

/* Takes memory from *@budget. When that is spent, it only grows less exact. */
void mdt_filter_add(struct mdt_filter **filter, uint64_t cookie, size_t *budget);
bool mdt_filter_may_have(const struct mdt_filter *filter, uint64_t cookie);
void mdt_filter_clear(struct mdt_filter **filter, size_t *budget);

#endif
