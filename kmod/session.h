/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session with each MDT in use: renewed, reclaimed after a restart, replaced if evicted. */
#ifndef WEFT_SESSION_H
#define WEFT_SESSION_H

#include "mount.h"

/* Makes mount->first, which is not open yet. Whatever it returns, weft_sessions_free() follows. */
int weft_sessions_init(struct weft_mount *mount);
/* Gives up after a few seconds on the MDTs that are away. */
void weft_sessions_close(struct weft_mount *mount);
void weft_sessions_free(struct weft_mount *mount);

/* The session with that MDT, which is opened if this is its first use; or an error pointer. */
struct weft_session *weft_session_join(struct weft_mount *mount, u16 index);
/* Ends its work items, after the last callback of the transport. */
void weft_session_stop(struct weft_session *session);
/* These two do not sleep. */
void weft_session_renew_now(struct weft_session *session);
void weft_session_lost(struct weft_session *session, u64 id);
/* An inode number that nobody has used. */
int weft_session_take_ino(struct weft_session *session, u64 *ino);

#endif
