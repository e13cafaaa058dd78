// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/servers/seeds.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <cmocka.h>

static uint64_t seed, state;

bool run_seeds(void (*simulate)(void))
{
	const char *chosen = getenv("WEFT_SEED");

	seed = chosen ? strtoull(chosen, NULL, 10) : getenv("WEFT_FULL") ? 1000 : 20;
	do {
		state = seed;
		simulate();
	} while (!chosen && --seed);
	return !chosen;
}

unsigned int pick(unsigned int count)
{
	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (state >> 33) % count;
}

void fail_seed(uint64_t now_ms, const char *condition)
{
	fail_msg("WEFT_SEED=%" PRIu64 ", at %" PRIu64 " ms: %s", seed, now_ms, condition);
	abort();
}
