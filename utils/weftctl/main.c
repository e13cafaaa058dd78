// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl sets up and inspects filesystems. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/command.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "keygen", weftctl_keygen, "make a filesystem's key" },
	{ "format", weftctl_format, "make a directory a target" },
	{ "status", weftctl_status, "list the targets, and whether they answer" },
	{ "net", weftctl_net, "inspect, test and tune the network" },
	{ "clients", weftctl_clients, "list the mounts" },
	{ "locks", weftctl_locks, "list locks, and leases that are waited for" },
	{ "evict", weftctl_evict, "end the sessions of a dead node" },
	{ "check", weftctl_check, "cross-check names, inodes and objects" },
	{ "scrub", weftctl_scrub, "compare file data with its checksums" },
	{ "backup", weftctl_backup, "save the MGT and the MDT to a file" },
	{ "restore", weftctl_restore, "make a directory of such a file" },
};

static void print_usage(FILE *stream)
{
	size_t i;

	fputs("Usage: weftctl COMMAND [ARGUMENT]...\n\n", stream);
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nEach command takes --help.\n", stream);
}

static int run(int argc, char **argv)
{
	size_t i;

	if (!argc) {
		print_usage(stderr);
		return WEFT_EXIT_USAGE;
	}
	if (!strcmp(*argv, "--help") || !strcmp(*argv, "-h") || !strcmp(*argv, "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(*argv, commands[i].name))
			return commands[i].run(argc, argv);
	return weft_fail(WEFT_EXIT_USAGE, "unknown command '%s' (see --help)", *argv);
}

int main(int argc, char **argv)
{
	int status = run(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout))
		return weft_fail(EXIT_FAILURE, "cannot write the output: %m");
	return status;
}
