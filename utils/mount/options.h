/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The list after -o, sorted by who acts on each option. */
#ifndef WEFT_MOUNT_OPTIONS_H
#define WEFT_MOUNT_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct weft_option {
	char *name;
	char *value; /* NULL for a flag */
};

struct weft_options {
	unsigned long flags; /* MS_* */
	char *key_file;
	bool has_key; /* key= is among the filesystem's own */
	struct weft_option *own; /* for the kernel, which alone knows them */
	size_t nr_own;
};

/* Prints the cause of a failure, and returns -1. Either way the options must be freed. */
int weft_options_parse(struct weft_options *options, const char *text);
void weft_options_free(struct weft_options *options);

#endif
