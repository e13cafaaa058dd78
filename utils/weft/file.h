/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding and opening what the ioctls apply to. Failures are printed under @name, and give -1. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <fts.h>
#include <weft/layout.h>
#include <weft/wire_mdt.h>

/* Opens a regular file or a directory on Weft: never a device, nor another filesystem's file. */
int weft_file_open(const char *path, const char *name, int flags);

struct weft_layout {
	__u64 bytes[WEFT_MAX_LAYOUT / sizeof(__u64)];
	size_t size;
	enum weft_layout_origin origin;
};

int weft_layout_read(int fd, const char *name, struct weft_layout *layout);
/* A copy to free, which is @path if that cannot be resolved. */
char *weft_mount_point(const char *path);
/* Escaped, on standard output. */
void weft_print_line(const char *path);
/* Calls @visit for @path and all below it to @depth, or any if that is negative, on one mount. */
int weft_walk(char *path, int depth, int (*visit)(const struct _ftsent *entry, void *context),
	      void *context);

#endif
