// SPDX-License-Identifier: GPL-2.0-or-later
/* weft: the users' command for layouts, space and quotas. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/flags.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "setstripe", weft_setstripe,
	  "create a file with a layout, or set a directory's default" },
	{ "getstripe", weft_getstripe, "show layouts" },
	{ "mkdir", weft_setdirstripe, "create a directory on a chosen MDT, or split over several" },
	{ "setdirstripe", weft_setdirstripe, "split a directory, or set its subdirectories' MDTs" },
	{ "getdirstripe", weft_getdirstripe, "show the MDTs of directories" },
	{ "migrate", weft_migrate, "move the data of a file, even one in use, to a new layout" },
	{ "find", weft_find_files, "list files by name, type, size, age, owner, OST or pool" },
	{ "df", weft_df, "show the space and inodes of each target" },
	{ "pool_list", weft_pool_list, "show the pools, or the OSTs of one" },
	{ "quota", weft_quota, "show the usage and limits of a user, group or project" },
	{ "setquota", weft_setquota, "set those limits" },
	{ "project", weft_project, "show or set the projects of files" },
	{},
};

static void print_usage(FILE *out)
{
	const struct command *command;

	fputs("usage: weft COMMAND [--help] [ARGUMENT]...\n\n", out);
	for (command = commands; command->name; command++)
		fprintf(out, "  %-12s %s\n", command->name, command->summary);
	fputs("\nExample: weft setstripe -c -1 checkpoint.h5\n", out);
}

static int run(int argc, char **argv)
{
	const struct command *command;

	if (!argc) {
		print_usage(stderr);
		return WEFT_EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version"))
		return weft_print_version();
	for (command = commands; command->name; command++)
		if (!strcmp(argv[0], command->name))
			return command->run(argc, argv);
	weft_complain("unknown command '%s'; see weft --help", argv[0]);
	return WEFT_EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = run(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout)) {
		weft_complain("cannot write the output: %m");
		return EXIT_FAILURE;
	}
	return status;
}
