/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How an event of the changelog is printed. */
#ifndef WEFTCTL_EVENT_H
#define WEFTCTL_EVENT_H

#include "utils/weftctl/locator.h"

/* Whether its texts lie within its record. */
bool weftctl_event_is_whole(const struct weft_event *event);
/* @mdt is negative if the filesystem has only one. */
void weftctl_event_print(const struct weft_event *event, int mdt, struct weftctl_locator *locator,
			 bool json);

#endif
