/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A command's flags. */
#ifndef WEFT_FLAGS_H
#define WEFT_FLAGS_H

#include <getopt.h>

#define WEFT_FLAG_HELP 0x100
#define WEFT_FLAG_LACKING 0x101 /* one of lfs, which would otherwise pass for another */

struct weft_syntax {
	const char *usage;
	const char *letters;
	char help_letter; /* 'h', unless that means something else */
	const struct option *words, *shared_words; /* the second may be NULL */
	int (*scan)(int argc, char *const *argv, const char *letters, const struct option *words,
		    int *index); /* getopt_long, if NULL */
};

/* Returns 0 after the last. Exits for --help, --version and a flag that it refuses. */
int weft_next_flag(int argc, char **argv, const struct weft_syntax *syntax);
/* Names the fault, and returns the exit status for it. */
int weft_misused(const char *command, const char *fault);
int weft_print_version(void);

#endif
