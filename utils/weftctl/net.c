// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl net: the choice of a command, and what the commands share. */
#include <stdlib.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/net.h"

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
	static const struct weftctl_command commands[] = {
		{ "show", weftctl_net_show, "list this client's peers and rails" },
		{ "set", weftctl_net_set, "change timeouts, or disable and enable a rail" },
		{ "ping", weftctl_net_ping, "see whether a server answers" },
		{ "selftest", weftctl_net_selftest,
		  "measure latency and bandwidth to a server, without disks" },
		{},
	};
	static const char examples[] = "  weftctl net show\n"
				       "  weftctl net ping 192.0.2.1@rdma\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "net ", commands, examples }, argc, argv);
}
