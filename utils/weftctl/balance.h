/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which files go where, so that OSTs become equally full. It does no I/O. */
#ifndef WEFTCTL_BALANCE_H
#define WEFTCTL_BALANCE_H

#include <stdint.h>
#include <weft/layout.h>

struct weftctl_scale {
	unsigned int index;
	double size, used; /* as they will be after the moves that are planned */
	double change; /* by the move that is being weighed */
};

struct weftctl_balance {
	struct weftctl_scale *osts; /* those that take part, in the order of their indexes */
	size_t nr_osts;
	struct weft_reader pools;
	double tolerance; /* between the fullest and the emptiest, as a part of their sizes */

	double mean, emptiest, fullest;
};

/* After the OSTs are filled in. */
void weftctl_balance_measure(struct weftctl_balance *balance);
bool weftctl_balance_is_source(const struct weftctl_balance *balance, unsigned int ost);
/*
 * If another choice of OSTs for a file of @size, of which @bytes are no holes, makes them more
 * even: writes it, counts it as made, and returns true. @template has room for @layout.
 */
bool weftctl_balance_plan(struct weftctl_balance *balance, struct weft_reader layout, uint64_t size,
			  uint64_t bytes, struct weft_writer *template);

#endif
