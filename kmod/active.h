/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes back and settles files in the background, and ends DIRECT when it has gone quiet. */
#ifndef WEFT_ACTIVE_H
#define WEFT_ACTIVE_H

#include "inode.h"

void weft_active_init(struct weft_session *session);
/* Keeps the file until it has nothing left to send. Needs its lock, and a reference. */
void weft_activate(struct weft_inode *wi);
/* Makes the logs and every file's data, size and times durable. */
int weft_active_sync(struct weft_mount *mount);
/* Writes back the files below a directory, as weft_writeback_flush() does. */
int weft_active_flush_below(struct dentry *dir);
/* Lets go of all files. Nothing may activate one any more. */
void weft_active_stop(struct weft_session *session);

#endif
