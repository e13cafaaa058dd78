/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * flock, POSIX and OFD locks. The VFS's lists have this client's. The MDT has
 * them too, unless the client holds the file's locks part.
 */
#ifndef WEFT_LOCK_H
#define WEFT_LOCK_H

#include "returns.h"

int weft_posix_lock(struct file *file, int command, struct file_lock *lock);
int weft_flock(struct file *file, int command, struct file_lock *lock);

/* A HOLDING with all of the file's locks, or NULL. Needs local_locks_mutex. */
struct weft_return *weft_locks_upload(struct weft_inode *wi);
/* The session that had them was evicted. */
void weft_locks_lost(struct weft_inode *wi);

#endif
