/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which MDT holds a name: its directory's own, or a shard if the directory is split. */
#ifndef WEFT_SHARDS_H
#define WEFT_SHARDS_H

#include "op.h"

/* A directory splits once, so this never changes. */
struct weft_shards {
	unsigned int count;
	u16 mdts[];
};

/* The open session with the MDT that is thought to hold @cookie, or an error pointer. */
struct weft_session *weft_shards_holder(struct weft_inode *dir, u64 cookie);
/* Whether @mdt is known to hold @cookie of a split directory. */
bool weft_shards_lie_on(const struct weft_inode *dir, u64 cookie, u16 mdt);
/* After EREMOTE from @asked. Returns 0 if weft_shards_holder() now knows better, or an error. */
int weft_shards_redirect(struct weft_inode *dir, u64 cookie, const struct weft_session *asked);
/* Asks the directory's MDT. Sets dir->shards if it is split, and gives its default. */
int weft_shards_fetch(struct weft_inode *dir, struct weft_striping *inherited);

#endif
