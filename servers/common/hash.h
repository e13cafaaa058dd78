/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A chained hash table that grows and shrinks, with nodes inside its entries. Zeroed is empty. */
#ifndef WEFT_COMMON_HASH_H
#define WEFT_COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>

struct weft_hash_node {
	struct weft_hash_node *next;
	uint64_t key; /* need not be well mixed, nor unique */
};

struct weft_hash {
	struct weft_hash_node **buckets;
	unsigned int bits;
	size_t count;
};

void weft_hash_add(struct weft_hash *table, struct weft_hash_node *node, uint64_t key);
void weft_hash_remove(struct weft_hash *table, struct weft_hash_node *node);
/* A node with this key, and then the others with the same; NULL after the last. */
struct weft_hash_node *weft_hash_find(const struct weft_hash *table, uint64_t key);
struct weft_hash_node *weft_hash_find_next(const struct weft_hash_node *node);
/* The node after @node in no particular order, or the first for NULL. The table must not change. */
struct weft_hash_node *weft_hash_walk(const struct weft_hash *table,
				      const struct weft_hash_node *node);
/* Empties the table, and hands each node to @release unless that is NULL. */
void weft_hash_clear(struct weft_hash *table, void (*release)(struct weft_hash_node *node));

#endif
