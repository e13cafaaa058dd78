// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/filter.h"

#include <stdlib.h>

#include "servers/common/base.h"

#define FIRST_WORDS 8192
#define GROWTH 4
#define COOKIES_PER_WORD 5 /* each part is then wrong about once in a hundred times */
#define BITS_PER_COOKIE 5

struct mdt_filter {
	struct mdt_filter *older;
	size_t count, nr_words;
	uint64_t words[];
};

/* A cookie is a keyed hash: its low bits choose the bits, and its high ones the word. */
static uint64_t mask_of(uint64_t cookie)
{
	uint64_t mask = 0;

	for (int i = 0; i < BITS_PER_COOKIE; i++, cookie >>= 6)
		mask |= 1ULL << cookie % 64;
	return mask;
}

static size_t word_of(const struct mdt_filter *filter, uint64_t cookie)
{
	return (cookie >> 6 * BITS_PER_COOKIE) & (filter->nr_words - 1);
}

void mdt_filter_add(struct mdt_filter **filter, uint64_t cookie, size_t *budget)
{
	struct mdt_filter *part = *filter;

	if (!part || part->count >= COOKIES_PER_WORD * part->nr_words) {
		size_t nr_words = part ? GROWTH * part->nr_words : FIRST_WORDS;
		bool fits = nr_words * sizeof(uint64_t) <= *budget;

		if (fits || !part) {
			nr_words = fits ? nr_words : 1;
			*budget -= fits * nr_words * sizeof(uint64_t);
			part = weft_alloc(sizeof(*part) + nr_words * sizeof(uint64_t));
			*part = (struct mdt_filter){ .older = *filter, .nr_words = nr_words };
			*filter = part;
		}
	}
	part->words[word_of(part, cookie)] |= mask_of(cookie);
	part->count++;
}

bool mdt_filter_may_have(const struct mdt_filter *filter, uint64_t cookie)
{
	uint64_t mask = mask_of(cookie);
	bool found = false;

	/* No early end, so that the parts' cache misses overlap. */
	for (; filter; filter = filter->older)
		found |= (filter->words[word_of(filter, cookie)] & mask) == mask;
	return found;
}

void mdt_filter_clear(struct mdt_filter **filter, size_t *budget)
{
	struct mdt_filter *part;

	while ((part = *filter)) {
		*filter = part->older;
		if (part->nr_words > 1)
			*budget += part->nr_words * sizeof(uint64_t);
		free(part);
	}
}
