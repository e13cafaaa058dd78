/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chance for the simulations. A run depends on nothing but its seed. */
#ifndef TESTING_SEEDS_H
#define TESTING_SEEDS_H

#include <stdbool.h>
#include <stdint.h>

/* WEFT_SEED picks one, and WEFT_FULL asks for many. Returns false if it ran only that one. */
bool run_seeds(void (*simulate)(void));
/* A number below @count. */
unsigned int pick(unsigned int count);
__attribute__((noreturn)) void fail_seed(uint64_t now_ms, const char *condition);

#endif
