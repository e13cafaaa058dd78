/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mount's session with the MDT: renewed, reclaimed after a restart, replaced if evicted. */
#ifndef WEFT_SESSION_H
#define WEFT_SESSION_H

#include "mount.h"

void weft_session_init(struct weft_mount *mount);
int weft_session_open(struct weft_mount *mount);
/* Gives up after a few seconds, if the MDT is away. */
void weft_session_close(struct weft_mount *mount);
/* These two do not sleep. */
void weft_session_renew_now(struct weft_mount *mount);
void weft_session_lost(struct weft_mount *mount, u64 id);
/* An inode number that nobody has used. */
int weft_session_take_ino(struct weft_mount *mount, u64 *ino);

#endif
