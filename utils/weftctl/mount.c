// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/mount.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

#define HANDLE_SIZE (sizeof(struct file_handle) + MAX_HANDLE_SZ)

static bool is_mount_of(int fd, const char *fs)
{
	struct weft_ioc_targets targets = { 0 };
	struct statfs kind;

	return !fstatfs(fd, &kind) && kind.f_type == WEFT_SUPER_MAGIC &&
	       !ioctl(fd, WEFT_IOC_GET_TARGETS, &targets) && !strcmp(targets.fs_name, fs);
}

/* A handle of Weft's begins with the halves of the inode's number. */
int weftctl_open_inode(const struct weftctl_mount *mount, uint64_t ino, int flags)
{
	struct file_handle *handle = weft_memdup(mount->handle, HANDLE_SIZE);
	const uint32_t halves[] = { ino, ino >> 32 };
	int fd;

	memcpy(handle->f_handle, halves, sizeof(halves));
	fd = open_by_handle_at(mount->fd, handle, flags | O_CLOEXEC);
	free(handle);
	return fd;
}

static int open_at(struct weftctl_mount *mount, const char *path, const char *fs)
{
	struct stat top;
	int id, fd = -1;

	mount->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (mount->fd < 0)
		return weft_fail(EXIT_FAILURE, "cannot open %s: %m", path);
	mount->handle = weft_alloc(HANDLE_SIZE);
	mount->handle->handle_bytes = MAX_HANDLE_SZ;
	if (!is_mount_of(mount->fd, fs))
		return weft_fail(EXIT_FAILURE, "%s is not a mount of filesystem %s", path, fs);
	if (!fstat(mount->fd, &top) &&
	    !name_to_handle_at(mount->fd, "", mount->handle, &id, AT_EMPTY_PATH))
		fd = weftctl_open_inode(mount, top.st_ino, O_PATH);
	if (fd < 0)
		return weft_fail(EXIT_FAILURE, "cannot find inodes in %s: %m%s", path,
				 errno == EPERM ? "; that takes root" : "");
	mount->device = top.st_dev;
	close(fd);
	return 0;
}

int weftctl_mount_open(struct weftctl_mount *mount, const char *path,
		       const struct weftctl_admin *admin)
{
	char *found = path ? NULL : weftctl_find_writable_mount(admin->fs.name);
	int status;

	if (!path && !found)
		return weft_fail(
			EXIT_FAILURE,
			"data moves through a mount: mount all of filesystem %s on this host, or give --mount",
			admin->fs.name);
	status = open_at(mount, path ?: found, admin->fs.name);
	free(found);
	return status;
}

void weftctl_mount_close(struct weftctl_mount *mount)
{
	if (mount->handle)
		close(mount->fd);
	free(mount->handle);
}
