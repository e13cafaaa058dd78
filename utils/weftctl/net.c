// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl net: the choice of a command, and what the commands share. */
#include <stdio.h>
#include <stdlib.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/net.h"

static const char usage[] = "Usage: weftctl net COMMAND [ARGUMENT]...\n\n"
			    "  show      list this client's peers and rails\n"
			    "  set       change timeouts, or disable and enable a rail\n"
			    "  ping      see whether a server answers\n"
			    "  selftest  measure latency and bandwidth to a server, without disks\n"
			    "\nEach command takes --help.\n";

int weftctl_parse_seconds(const char *option, uint32_t min_ms, uint32_t *ms)
{
	char *end;
	double value = strtod(optarg, &end) * 1000;

	if (*end || !(value >= min_ms && value <= WNET_MAX_TIMEOUT_MS))
		return weft_fail(-EINVAL, "%s '%s': give from %g to %d seconds", option, optarg,
				 min_ms / 1000.0, WNET_MAX_TIMEOUT_MS / 1000);
	*ms = value + 0.5;
	return 0;
}

void weftctl_print_json(json_t *top)
{
	json_dumpf(top, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	putchar('\n');
	json_decref(top);
}

const char *weftctl_net_strerror(int error, const struct wnet_addr *addr)
{
	if (addr->net == WNET_RDMA && error == -ECONNREFUSED)
		return "connection refused: no weftd listens on RDMA at that address; see its log, or use @tcp";
	if (addr->net == WNET_RDMA && error == -ETIMEDOUT)
		return "no answer in time; if @tcp answers, see `rdma link` on the server";
	return wnet_strerror(error);
}

int weftctl_net(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(int argc, char **argv);
	} commands[] = {
		{ "show", weftctl_net_show },
		{ "set", weftctl_net_set },
		{ "ping", weftctl_net_ping },
		{ "selftest", weftctl_net_selftest },
	};

	if (argc < 2) {
		fputs(usage, stderr);
		return WEFT_EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	return weft_fail(WEFT_EXIT_USAGE, "unknown command 'net %s' (see net --help)", argv[1]);
}
