/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds a layout from setstripe's flags. Failures are printed, and give -1. */
#ifndef WEFT_TEMPLATE_H
#define WEFT_TEMPLATE_H

#include <getopt.h>

#include "utils/weft/file.h"

#define WEFT_TEMPLATE_LETTERS "c:E:i:L:o:p:S:"

extern const struct option weft_template_words[];

struct weft_template {
	__u64 bytes[WEFT_MAX_LAYOUT / sizeof(__u64)];
	struct weft_writer writer;
	const char *pools[WEFT_MAX_COMPONENTS]; /* each component's, or NULL */
	unsigned int nr_components;

	/* The component that the flags are describing. */
	bool described, has_end, has_count, in_mdt;
	const char *pool;
	__u64 start, end;
	__u32 stripe_size;
	unsigned int stripe_count, first_ost, nr_osts;
	__u16 osts[WEFT_MAX_STRIPES];
};

void weft_template_init(struct weft_template *template);
/* @flag is one of WEFT_TEMPLATE_LETTERS. */
int weft_template_add(struct weft_template *template, int flag, const char *value);
/* Afterwards, the first writer.used bytes are a valid layout. */
int weft_template_finish(struct weft_template *template);
/* The same striping as a file has, on OSTs that the MDT is to choose. */
void weft_template_imitate(struct weft_template *template, const struct weft_layout *layout);
/* @command is WEFT_IOC_SET_LAYOUT or WEFT_IOC_MIGRATE. */
int weft_template_send(struct weft_template *template, int fd, const char *path,
		       unsigned long command);

#endif
