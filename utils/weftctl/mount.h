/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens inodes by their numbers, through a mount on this host. That takes root. */
#ifndef WEFTCTL_MOUNT_H
#define WEFTCTL_MOUNT_H

#include <sys/types.h>

#include "utils/weftctl/admin.h"

struct weftctl_mount {
	int fd;
	dev_t device;
	struct file_handle *handle; /* NULL until it is open */
};

/* Without a @path it finds a writable one. Returns 0 or an exit status, and logs the cause. */
int weftctl_mount_open(struct weftctl_mount *mount, const char *path,
		       const struct weftctl_admin *admin);
void weftctl_mount_close(struct weftctl_mount *mount);
/* As open(). From any thread. */
int weftctl_open_inode(const struct weftctl_mount *mount, uint64_t ino, int flags);

#endif
