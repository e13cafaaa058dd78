/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that watches one key. It tells only when to read, so it needs none of etcd's history. */
#ifndef WEFT_ETCD_WATCH_H
#define WEFT_ETCD_WATCH_H

#include "servers/common/label.h"

struct weft_etcd_watch;

/*
 * ring() runs on that thread after each change, and after each gap in which one may have been
 * missed. Returns NULL after logging why.
 */
struct weft_etcd_watch *weft_etcd_watch_start(const struct weft_etcd_place *place, const char *key,
					      void (*ring)(void *context), void *context);
void weft_etcd_watch_stop(struct weft_etcd_watch *watch);

#endif
