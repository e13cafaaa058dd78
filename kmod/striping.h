/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What programs ask and say about the MDTs of directories. */
#ifndef WEFT_STRIPING_H
#define WEFT_STRIPING_H

#include <weft/ioctl.h>

#include "inode.h"

int weft_striping_get(struct file *file, struct weft_ioc_shards __user *argument);
int weft_striping_set(struct file *file, const struct weft_striping __user *argument, u32 flags);

/* A wish lasts until its file is released. */
int weft_striping_wish(struct file *file, const struct weft_striping __user *argument);
void weft_striping_drop_wish(struct file *file);
/* The calling thread's, for a mkdir in @dir. Its count is zero if there is none. */
struct weft_striping weft_striping_wished(struct weft_inode *dir);

#endif
