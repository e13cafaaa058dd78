/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system calls that mount and remount. */
#ifndef WEFT_MOUNT_KERNEL_H
#define WEFT_MOUNT_KERNEL_H

#include <stdint.h>

#include "utils/mount/options.h"
#include "utils/mount/source.h"

struct weft_mount {
	struct weft_source source;
	const char *target;
	struct weft_options options;
	uint8_t key[WNET_KEY_SIZE]; /* unless options.has_key */
	bool sloppy; /* go on without the options that the kernel refuses */
};

/* These print the cause of a failure, and return one of mount(8)'s exit codes. */
int weft_kernel_mount(const struct weft_mount *mount);
int weft_kernel_remount(const struct weft_mount *mount);

#endif
