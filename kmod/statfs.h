/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the targets for their space. */
#ifndef WEFT_STATFS_H
#define WEFT_STATFS_H

#include <weft/ioctl.h>

#include "mount.h"

/* The MDTs, then the OSTs, to be freed with kvfree(). One that is away has an error. */
struct weft_ioc_target *weft_survey(struct weft_mount *mount, unsigned int *count);
int weft_statfs(struct dentry *dentry, struct kstatfs *stats);

#endif
