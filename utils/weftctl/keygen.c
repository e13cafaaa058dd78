// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/label.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/paths.h"

static const char usage[] = "Usage: weftctl keygen PATH\n"
			    "Writes a new key that only its owner can read. Programs look for it\n"
			    "in /etc/weft/NAME.key, where NAME is the filesystem's.\n"
			    "\nExample: weftctl keygen /etc/weft/scratch.key\n";

static int write_key(const char *path, const char *parent)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), error;
	unsigned char key[WNET_KEY_SIZE];
	char text[2 * WNET_KEY_SIZE + 1];
	size_t i;

	if (fd < 0 && errno == EEXIST)
		return weft_fail(-EEXIST, "%s already exists, and is left as it is", path);
	if (fd < 0)
		return weft_fail(-errno, "cannot create %s: %m", path);
	weft_random(key, sizeof(key));
	for (i = 0; i < sizeof(key); i++)
		sprintf(text + 2 * i, "%02x", key[i]);
	error = dprintf(fd, "%s\n", text) < 0 || fsync(fd) ? -errno : weft_sync_directory(parent);
	close(fd);
	if (!error)
		return 0;
	unlink(path);
	return weft_fail(error, "cannot write %s: %s", path, strerror(-error));
}

int weftctl_keygen(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	char *parent;
	int error;

	weft_next_option(argc, argv, options, usage);
	if (argc - optind != 1)
		return weft_fail(WEFT_EXIT_USAGE, "keygen takes one path (see --help)");
	parent = weftctl_parent_of(argv[optind]);
	error = weftctl_make_directory(parent) ?: write_key(argv[optind], parent);
	free(parent);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
