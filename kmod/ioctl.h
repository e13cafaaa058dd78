/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests of include/weft/ioctl.h. */
#ifndef WEFT_KMOD_IOCTL_H
#define WEFT_KMOD_IOCTL_H

#include <linux/fs.h>

long weft_ioctl(struct file *file, unsigned int command, unsigned long argument);

#endif
