// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl move-mgt: takes an embedded map to etcd. */
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/mgt/etcd_setup.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/etcd.h"

static const char usage[] =
	"Usage: weftctl move-mgt --etcd URL,... [OPTION]... DIR\n"
	"Moves the map of the MGT in DIR, whose weftd is stopped, to etcd. If it is interrupted,\n"
	"run it again. For an MGT that is in etcd, it replaces the URLs and the other options.\n"
	"\n" WEFTCTL_ETCD_USAGE
	"\nExample: weftctl move-mgt --etcd http://192.0.2.1,http://192.0.2.2 /srv/meta\n";

int weftctl_move_mgt(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	struct weftctl_etcd_options given = {};
	struct weft_etcd_place place;
	int lock, error;

	weftctl_etcd_option(&given, argc, argv, options, usage);
	if (!given.urls || argc - optind != 1)
		return weft_fail(WEFT_EXIT_USAGE,
				 "move-mgt takes --etcd and one directory (see --help)");
	if (weftctl_etcd_place(&given, &place))
		return WEFT_EXIT_USAGE;
	lock = weft_label_lock(argv[optind]);
	if (lock < 0)
		return EXIT_FAILURE;
	error = weft_mgt_etcd_move(argv[optind], &place);
	close(lock);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
