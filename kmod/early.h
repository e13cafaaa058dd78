/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writes whose program goes on once they are visible. They stay in flight until they are durable.
 *
 * An OST that has crashed serves nothing else until each session that has begun with it has sent
 * those again and ended. So a session ends whenever it pauses, or stays away from that OST.
 */
#ifndef WEFT_EARLY_H
#define WEFT_EARLY_H

#include "target.h"

void weft_early_init(struct weft_mount *mount);

/* Under the target's lock, for a call with visible(): when it gets its slot, and when it is sent. */
void weft_early_decide(struct weft_call *call);
void weft_early_label(struct weft_call *call);
/* Returns whether to send it again, as an ordinary write. */
bool weft_early_answered(struct weft_call *call);

/* These take the locks themselves. The first is a VISIBLE request, in the transport's callback. */
int weft_early_receive(struct weft_mount *mount, const void *body, size_t size);
/* Has the OSTs sync now. Does not sleep. */
void weft_early_hurry(struct weft_mount *mount);
/* Ends with every OST, unless that takes longer than @timeout. No write may be in flight. */
void weft_early_stop(struct weft_mount *mount, long timeout);

#endif
