// SPDX-License-Identifier: GPL-2.0-or-later
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

int weftctl_replace_file(const char *path, int (*fill)(void *context, FILE *file), void *context)
{
	char *draft = NULL, *parent = weftctl_parent_of(path);
	int fd = asprintf(&draft, "%s.XXXXXX", path) < 0 ? -1 : mkstemp(draft);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	int error = file ? fill(context, file) : weft_fail(-EIO, "cannot write in %s: %m", parent);

	if (!error &&
	    (fflush(file) || fsync(fd) || rename(draft, path) || weft_sync_directory(parent)))
		error = weft_fail(-EIO, "cannot write %s: %m", path);
	if (file)
		fclose(file);
	if (error && fd >= 0)
		unlink(draft);
	free(draft);
	free(parent);
	return error;
}
