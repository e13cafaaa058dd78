/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file's holes and its reserved space. */
#ifndef WEFT_SPACE_H
#define WEFT_SPACE_H

#include <linux/fs.h>

long weft_fallocate(struct file *file, int mode, loff_t offset, loff_t length);
loff_t weft_llseek(struct file *file, loff_t offset, int whence);

#endif
