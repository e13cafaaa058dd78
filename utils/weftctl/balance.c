// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/balance.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"

static double fill_of(const struct weftctl_scale *ost)
{
	return (ost->used + ost->change) / ost->size;
}

void weftctl_balance_measure(struct weftctl_balance *balance)
{
	double size = 0, used = 0;

	balance->emptiest = balance->nr_osts ? fill_of(balance->osts) : 0;
	balance->fullest = balance->emptiest;
	for (size_t i = 0; i < balance->nr_osts; i++) {
		size += balance->osts[i].size;
		used += balance->osts[i].used;
		balance->emptiest = MIN(balance->emptiest, fill_of(&balance->osts[i]));
		balance->fullest = MAX(balance->fullest, fill_of(&balance->osts[i]));
	}
	balance->mean = size ? used / size : 0;
}

static int compare_index(const void *key, const void *element)
{
	return *(const int *)key - (int)((const struct weftctl_scale *)element)->index;
}

static struct weftctl_scale *find(const struct weftctl_balance *balance, int index)
{
	return balance->nr_osts ? bsearch(&index, balance->osts, balance->nr_osts,
					  sizeof(*balance->osts), compare_index) :
				  NULL;
}

bool weftctl_balance_is_source(const struct weftctl_balance *balance, unsigned int ost)
{
	const struct weftctl_scale *scale = find(balance, ost);

	return scale && fill_of(scale) > balance->mean &&
	       fill_of(scale) > balance->emptiest + balance->tolerance;
}

/* Returns false if the file has to stay: it is on an OST that was asked for, or takes no part. */
static bool lift(struct weftctl_balance *balance, struct weft_reader layout, uint64_t size,
		 double density)
{
	const struct weft_component *component;

	while ((component = weft_next_component(&layout))) {
		if (le16_to_cpu(component->first_ost) != WEFT_ANY_OST)
			return false;
		for (size_t i = 0; i < weft_stripes_placed(component); i++) {
			struct weftctl_scale *ost = find(balance, weft_stripe_ost(component, i));

			if (!ost)
				return false;
			ost->change -= density * weft_object_size(component, i, size);
		}
	}
	return true;
}

/* One that has its share already comes last, unless the file is on it now. */
static double rank_of(const struct weftctl_balance *balance, const struct weftctl_scale *ost)
{
	return fill_of(ost) + (fill_of(ost) >= balance->mean && ost->change >= 0);
}

static int by_rank(const void *a, const void *b, void *balance)
{
	double first = rank_of(balance, *(struct weftctl_scale *const *)a);
	double second = rank_of(balance, *(struct weftctl_scale *const *)b);

	return (first > second) - (first < second);
}

/* The first stripe is the longest, and goes on the emptiest. Returns false if OSTs are lacking. */
static bool put_down(struct weftctl_balance *balance, struct weft_component *component,
		     uint64_t size, double density)
{
	struct weftctl_scale **sorted = weft_realloc(NULL, balance->nr_osts, sizeof(*sorted));
	struct weft_reader pools = balance->pools;
	const struct weft_pool *pool = weft_find_pool(&pools, component->pool);
	struct weft_stripe *stripes = (struct weft_stripe *)weft_stripes(component);
	size_t count = 0, wanted = weft_stripes_listed(component);

	/* As on the MDT, a pool that has gone or is empty is all OSTs. */
	if (!pool || !weft_pool_size(pool)) {
		pool = NULL;
		component->pool = 0;
	}
	for (size_t i = 0; i < balance->nr_osts; i++)
		if (weft_pool_has(pool, balance->osts[i].index))
			sorted[count++] = &balance->osts[i];
	qsort_r(sorted, count, sizeof(*sorted), by_rank, balance);
	for (size_t i = 0; i < wanted && wanted <= count; i++) {
		stripes[i] = (struct weft_stripe){ .ost = cpu_to_le16(sorted[i]->index) };
		sorted[i]->change += density * weft_object_size(component, i, size);
	}
	free(sorted);
	return wanted <= count;
}

/* The sum of used^2 / size is least when all are equally full. */
static bool is_improvement(const struct weftctl_balance *balance, uint64_t bytes)
{
	double gain = 0;

	for (const struct weftctl_scale *ost = balance->osts;
	     ost < balance->osts + balance->nr_osts; ost++)
		gain -= ost->change * (2 * ost->used + ost->change) / ost->size;
	/* More than rounding gives, when a file would stay where it is. */
	return gain > bytes * 1e-9;
}

bool weftctl_balance_plan(struct weftctl_balance *balance, struct weft_reader layout, uint64_t size,
			  uint64_t bytes, struct weft_writer *template)
{
	double density = size ? (double)MIN(bytes, size) / size : 0;
	bool moves = density && lift(balance, layout, size, density);
	const struct weft_component *from;

	while (moves && (from = weft_next_component(&layout))) {
		size_t listed = le64_to_cpu(from->start) < size ? weft_stripes_placed(from) : 0;
		struct weft_component *to = weft_component_imitate(template, from, listed);

		moves = !listed || put_down(balance, to, size, density);
	}
	moves = moves && is_improvement(balance, MIN(bytes, size));
	for (size_t i = 0; i < balance->nr_osts; i++) {
		balance->osts[i].used += moves ? balance->osts[i].change : 0;
		balance->osts[i].change = 0;
	}
	weftctl_balance_measure(balance);
	return moves;
}
