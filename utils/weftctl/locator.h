/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the inodes of the changelog's events are now: by a mount, or by the MDT's names. */
#ifndef WEFTCTL_LOCATOR_H
#define WEFTCTL_LOCATOR_H

#include "utils/weftctl/findings.h"
#include "utils/weftctl/mount.h"

struct weftctl_locator {
	const char *path; /* of the mount, or NULL */
	struct weftctl_mount mount;

	bool scans;
	struct weftctl_findings sought; /* in the order of their inodes */
};

/* These two return 0 or an exit status. */
int weftctl_locator_open(struct weftctl_locator *locator, const struct weftctl_admin *admin);
/* Before these events are located. It may make requests. */
int weftctl_locator_prepare(struct weftctl_locator *locator, struct weftctl_admin *admin,
			    struct weft_reader events);
void weftctl_locator_close(struct weftctl_locator *locator);

/* The path of inode @ino, or of @name in it unless that is empty; to free. NULL if unknown. */
char *weftctl_locate(struct weftctl_locator *locator, uint64_t ino, const char *name);

#endif
