// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <libmount.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/weft/file.h"

int weft_file_open(const char *path, const char *name, int flags)
{
	struct statfs filesystem;
	struct stat status;
	int fd;

	if (stat(path, &status))
		return weft_complain("%s: %m", name);
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return weft_complain("%s: not a regular file or a directory", name);
	fd = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return weft_complain("%s: %m", name);

	if (fstatfs(fd, &filesystem))
		weft_complain("%s: %m", name);
	else if (filesystem.f_type != WEFT_SUPER_MAGIC)
		weft_complain("%s: not on a Weft filesystem", name);
	else
		return fd;
	close(fd);
	return -1;
}

int weft_layout_read(int fd, const char *name, struct weft_layout *layout)
{
	struct weft_ioc_layout request = { .buffer = (uintptr_t)layout->bytes,
					   .size = sizeof(layout->bytes) };
	const char *fault = fd < 0 || ioctl(fd, WEFT_IOC_GET_LAYOUT, &request) ?
				    strerror(errno) :
				    weft_layout_fault(layout->bytes, request.size);

	layout->size = request.size;
	layout->origin = request.origin;
	return fault ? weft_complain("%s: cannot read the layout: %s", name, fault) : 0;
}

char *weft_mount_point(const char *path)
{
	char *real = realpath(path, NULL), *point = real ? mnt_get_mountpoint(real) : NULL;

	free(real);
	return point ?: weft_must(strdup(path));
}

void weft_print_line(const char *path)
{
	char *escaped = weft_escape(path);

	puts(escaped);
	free(escaped);
}

static int by_name(const FTSENT **first, const FTSENT **second)
{
	return strcmp((*first)->fts_name, (*second)->fts_name);
}

/* What is neither a file nor a directory is visited only if it was asked for by name. */
int weft_walk(char *path, int depth, int (*visit)(const FTSENT *entry, void *context),
	      void *context)
{
	char *paths[2] = { path, NULL };
	FTS *tree = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV, by_name);
	FTSENT *entry;
	int error = 0;

	if (!tree)
		return weft_complain("%s: %m", path);
	while ((entry = fts_read(tree))) {
		int kind = entry->fts_info, result = 0;

		if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
			result = weft_complain("%s: %s", entry->fts_path,
					       strerror(entry->fts_errno));
		else if (kind == FTS_D || kind == FTS_F || (kind != FTS_DP && !entry->fts_level))
			result = visit(entry, context);
		if (kind == FTS_D && (result < 0 || entry->fts_level == depth))
			fts_set(tree, entry, FTS_SKIP);
		error |= result;
	}
	if (errno)
		error = weft_complain("%s: %m", path);
	fts_close(tree);
	return error;
}
