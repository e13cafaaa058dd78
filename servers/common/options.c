// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/version.h>

#include "servers/common/log.h"
#include "servers/common/options.h"

int weft_usage_status = WEFT_EXIT_USAGE;

int weft_next_option(int argc, char **argv, const struct option *options, const char *usage)
{
	int option = getopt_long(argc, argv, ":h", options, NULL);

	if (option == '?' && !strcmp(argv[optind - 1], "--version")) {
		printf("%s %s\n", program_invocation_short_name, WEFT_VERSION);
		exit(EXIT_SUCCESS);
	}
	if (option == 'h') {
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	}
	if (option == ':')
		weft_log("%s needs a value (see --help)", argv[optind - 1]);
	else if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2))
		weft_log("unknown option -%c (see --help)", optopt);
	else if (option == '?')
		/* Without its value, which may have a password. */
		weft_log("unknown option %.*s (see --help)", (int)strcspn(argv[optind - 1], "="),
			 argv[optind - 1]);
	else
		return option < 0 ? 0 : option;
	exit(weft_usage_status);
}
