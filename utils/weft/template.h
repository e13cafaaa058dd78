/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds a layout from setstripe's flags. Failures are printed, and give -1. */
#ifndef WEFT_TEMPLATE_H
#define WEFT_TEMPLATE_H

#include <weft/layout.h>

struct weft_template {
	__u64 bytes[WEFT_MAX_LAYOUT / sizeof(__u64)];
	struct weft_writer writer;

	/* The component that the flags are describing. */
	bool described, has_end, has_count;
	__u64 start, end;
	__u32 stripe_size;
	unsigned int stripe_count, first_ost, nr_osts;
	__u16 osts[WEFT_MAX_STRIPES];
};

void weft_template_init(struct weft_template *template);
/* @flag is one of c, S, i, o and E. */
int weft_template_add(struct weft_template *template, int flag, const char *value);
/* Afterwards, the first writer.used bytes are a valid layout. */
int weft_template_finish(struct weft_template *template);

#endif
