/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opening what the ioctls apply to. Failures are printed under @name, and give -1. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

/* Opens a regular file or a directory on Weft: never a device, nor another filesystem's file. */
int weft_file_open(const char *path, const char *name, int flags);

#endif
