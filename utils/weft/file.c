// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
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
