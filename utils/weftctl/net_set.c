// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl net set. */
#include <stdlib.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/net.h"

static const char usage[] =
	"Usage: weftctl net set OPTION...\n"
	"Changes this client's transport. Needs CAP_NET_ADMIN.\n\n"
	"  --connect-timeout S  seconds for a connection and its handshake. At first 10\n"
	"  --rail-timeout S     for the answer to a ping, while another rail is up. At first 2\n"
	"  --link-timeout S     for the answer to a ping on a peer's last rail. At first 15\n"
	"  --disable HOST       stop using the rails to this address of a server\n"
	"  --enable HOST        use them again\n"
	"\nExample: weftctl net set --disable 203.0.113.1\n";

struct arguments {
	uint32_t timeouts[3]; /* in the order of their attributes; zero if not given */
	const char *host;
	struct wnet_addr addr;
	bool disable;
};

static int parse_options(struct arguments *arguments, int argc, char **argv)
{
	static const struct option options[] = {
		{ "connect-timeout", required_argument, NULL, 'c' },
		{ "rail-timeout", required_argument, NULL, 'r' },
		{ "link-timeout", required_argument, NULL, 'l' },
		{ "disable", required_argument, NULL, 'd' },
		{ "enable", required_argument, NULL, 'e' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	uint32_t *ms = arguments->timeouts;
	int option, error = 0;

	while (error >= 0 && (option = weft_next_option(argc, argv, options, usage))) {
		if (option == 'c') {
			error = weftctl_parse_seconds("--connect-timeout", WNET_MIN_TIMEOUT_MS, ms);
		} else if (option == 'r') {
			error = weftctl_parse_seconds("--rail-timeout", WNET_MIN_TIMEOUT_MS,
						      ms + 1);
		} else if (option == 'l') {
			error = weftctl_parse_seconds("--link-timeout", WNET_MIN_TIMEOUT_MS,
						      ms + 2);
		} else if (arguments->host) {
			error = weft_fail(-EINVAL, "give one --disable or --enable at a time");
		} else {
			arguments->host = optarg;
			arguments->disable = option == 'd';
			error = weft_addrs_resolve(arguments->disable ? "--disable" : "--enable",
						   optarg, &arguments->addr, 1);
		}
	}
	if (error < 0)
		return error;
	if (optind < argc)
		return weft_fail(-EINVAL, "set takes only options, not '%s'", argv[optind]);
	if (!arguments->host && !ms[0] && !ms[1] && !ms[2])
		return weft_fail(-EINVAL, "nothing to set (see --help)");
	return 0;
}

static int set_rail(const struct arguments *arguments)
{
	struct nl_msg *request = weftctl_netlink_request(WNET_CMD_SET_RAIL, false);
	int error;

	nla_put(request, WNET_A_ADDRESSES, sizeof(arguments->addr), &arguments->addr);
	nla_put_u8(request, WNET_A_DISABLED, arguments->disable);
	error = weftctl_netlink_call(request, NULL, NULL);
	if (error == -ENXIO)
		weft_log("no rail leads to %s (see weftctl net show)", arguments->host);
	else if (error == -EBUSY)
		weft_log("cannot disable %s: a server would be left without a working rail",
			 arguments->host);
	return error;
}

static int set_timeouts(const struct arguments *arguments)
{
	struct nl_msg *request = weftctl_netlink_request(WNET_CMD_SET_TIMEOUTS, false);

	for (size_t i = 0; i < ARRAY_SIZE(arguments->timeouts); i++)
		if (arguments->timeouts[i])
			nla_put_u32(request, WNET_A_CONNECT_TIMEOUT + i, arguments->timeouts[i]);
	return weftctl_netlink_call(request, NULL, NULL);
}

int weftctl_net_set(int argc, char **argv)
{
	struct arguments arguments = {};

	if (parse_options(&arguments, argc, argv))
		return WEFT_EXIT_USAGE;
	/* First what may be refused, so that a failure changes nothing. */
	if (arguments.host && set_rail(&arguments))
		return EXIT_FAILURE;
	return set_timeouts(&arguments) ? EXIT_FAILURE : EXIT_SUCCESS;
}
