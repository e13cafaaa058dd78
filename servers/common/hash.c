// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/hash.h"

#define MIN_BITS 3
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

static size_t nr_buckets(const struct weft_hash *table)
{
	return table->buckets ? (size_t)1 << table->bits : 0;
}

static size_t bucket_of(const struct weft_hash *table, uint64_t key)
{
	return key * GOLDEN_RATIO >> (64 - table->bits);
}

static void link_node(struct weft_hash *table, struct weft_hash_node *node)
{
	struct weft_hash_node **bucket = &table->buckets[bucket_of(table, node->key)];

	node->next = *bucket;
	*bucket = node;
}

static void resize(struct weft_hash *table, unsigned int bits)
{
	struct weft_hash_node **old = table->buckets, *node;
	size_t count = nr_buckets(table), i;

	table->buckets = weft_alloc(sizeof(*old) << bits);
	table->bits = bits;
	for (i = 0; i < count; i++) {
		while ((node = old[i])) {
			old[i] = node->next;
			link_node(table, node);
		}
	}
	free(old);
}

void weft_hash_add(struct weft_hash *table, struct weft_hash_node *node, uint64_t key)
{
	if (table->count >= nr_buckets(table))
		resize(table, table->buckets ? table->bits + 1 : MIN_BITS);
	node->key = key;
	link_node(table, node);
	table->count++;
}

void weft_hash_remove(struct weft_hash *table, struct weft_hash_node *node)
{
	struct weft_hash_node **link = &table->buckets[bucket_of(table, node->key)];

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	if (--table->count < nr_buckets(table) / 8 && table->bits > MIN_BITS)
		resize(table, table->bits - 1);
}

static struct weft_hash_node *first_match(struct weft_hash_node *node, uint64_t key)
{
	while (node && node->key != key)
		node = node->next;
	return node;
}

struct weft_hash_node *weft_hash_find(const struct weft_hash *table, uint64_t key)
{
	return table->count ? first_match(table->buckets[bucket_of(table, key)], key) : NULL;
}

struct weft_hash_node *weft_hash_find_next(const struct weft_hash_node *node)
{
	return first_match(node->next, node->key);
}

struct weft_hash_node *weft_hash_walk(const struct weft_hash *table,
				      const struct weft_hash_node *node)
{
	size_t i;

	if (node && node->next)
		return node->next;
	for (i = node ? bucket_of(table, node->key) + 1 : 0; i < nr_buckets(table); i++)
		if (table->buckets[i])
			return table->buckets[i];
	return NULL;
}

void weft_hash_clear(struct weft_hash *table, void (*release)(struct weft_hash_node *node))
{
	struct weft_hash old = *table;
	struct weft_hash_node *node;
	size_t i;

	*table = (struct weft_hash){};
	for (i = 0; release && i < nr_buckets(&old); i++) {
		while ((node = old.buckets[i])) {
			old.buckets[i] = node->next;
			release(node);
		}
	}
	free(old.buckets);
}
