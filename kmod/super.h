/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A superblock's life. */
#ifndef WEFT_SUPER_H
#define WEFT_SUPER_H

#include <linux/fs_context.h>

#include "mount.h"

/* @subdirectory is a path from the filesystem's root, and may be empty. */
int weft_super_fill(struct super_block *sb, struct fs_context *fc,
		    const struct weft_options *options, const char *subdirectory);
void weft_super_kill(struct super_block *sb);

#endif
