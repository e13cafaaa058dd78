/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An MDT's catch-up of a follower: first the keys that either has marked, and then all, if need be. */
#ifndef WEFT_MDT_RESYNC_H
#define WEFT_MDT_RESYNC_H

#include "servers/common/mirror.h"
#include "servers/mdt/store.h"

/* What is read and sent between these two takes its place in the order of the writes. */
struct mdt_resync_source {
	struct mdt_store *store;
	void (*freeze)(struct mdt_resync_source *source);
	void (*thaw)(struct mdt_resync_source *source);
};

int mdt_catch_up(struct mdt_resync_source *source, struct weft_catch_up *catch_up);

#endif
