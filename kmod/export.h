/* SPDX-License-Identifier: GPL-2.0-or-later */
/* File handles. One is an inode's number, which is never used again, so it outlives any restart. */
#ifndef WEFT_EXPORT_H
#define WEFT_EXPORT_H

#include <linux/exportfs.h>

extern const struct export_operations weft_export_ops;

#endif
