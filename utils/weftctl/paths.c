// SPDX-License-Identifier: GPL-2.0-or-later
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "servers/common/label.h"
#include "servers/common/log.h"
#include "utils/weftctl/paths.h"

char *weftctl_parent_of(const char *path)
{
	char *copy = weft_memdup(path, strlen(path) + 1), *parent = dirname(copy);

	parent = weft_memdup(parent, strlen(parent) + 1);
	free(copy);
	return parent;
}

int weftctl_make_directory(const char *path)
{
	struct stat status;
	char *parent;
	int error;

	if (!stat(path, &status))
		return S_ISDIR(status.st_mode) ? 0 :
						 weft_fail(-ENOTDIR, "%s is not a directory", path);
	if (errno != ENOENT || !*path)
		return weft_fail(-errno, "cannot use '%s': %m", path);
	parent = weftctl_parent_of(path);
	error = weftctl_make_directory(parent);
	if (!error) {
		error = mkdir(path, 0755) && errno != EEXIST ? -errno : weft_sync_directory(parent);
		if (error)
			weft_log("cannot make %s: %s", path, strerror(-error));
	}
	free(parent);
	return error;
}
