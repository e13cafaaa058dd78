// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/version.h>

#include "servers/common/log.h"
#include "servers/common/options.h"

static void print_usage(const struct weftctl_menu *menu, FILE *stream)
{
	fprintf(stream, "Usage: weftctl %sCOMMAND [ARGUMENT]...\n\n", menu->prefix);
	for (const struct weftctl_command *command = menu->commands; command->name; command++)
		fprintf(stream, "  %-9s %s\n", command->name, command->summary);
	fprintf(stream, "\nEach command takes --help.\n\nExamples:\n%s", menu->examples);
}

int weftctl_dispatch(const struct weftctl_menu *menu, int argc, char **argv)
{
	if (argc < 2) {
		print_usage(menu, stderr);
		return WEFT_EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(menu, stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("weftctl " WEFT_VERSION);
		return EXIT_SUCCESS;
	}
	for (const struct weftctl_command *command = menu->commands; command->name; command++)
		if (!strcmp(argv[1], command->name))
			return command->run(argc - 1, argv + 1);
	return weft_fail(WEFT_EXIT_USAGE, "unknown command '%s%s' (see %s--help)", menu->prefix,
			 argv[1], menu->prefix);
}

int weftctl_refuse_words(int argc, char **argv)
{
	if (optind == argc)
		return 0;
	return weft_fail(weft_usage_status, "%s takes only options, not '%s'", *argv, argv[optind]);
}
