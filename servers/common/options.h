/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Command lines. */
#ifndef WEFT_COMMON_OPTIONS_H
#define WEFT_COMMON_OPTIONS_H

#include <getopt.h>

#define WEFT_EXIT_USAGE 2

extern int weft_usage_status; /* WEFT_EXIT_USAGE, unless a command has its own */

/* getopt_long(), but 0 after the last. Exits for 'h', --version and a bad option. */
int weft_next_option(int argc, char **argv, const struct option *options, const char *usage);

#endif
