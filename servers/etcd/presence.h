/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A key under a lease: it is there while its owner runs and reaches etcd. */
#ifndef WEFT_ETCD_PRESENCE_H
#define WEFT_ETCD_PRESENCE_H

#include <stdint.h>

#include "servers/etcd/gateway.h"

/* Zeroed, it has no value and keeps no key. */
struct weft_etcd_presence {
	void *value;
	size_t size;
	int64_t lease;
	bool is_stored;
	uint64_t due_ms;
};

void weft_etcd_presence_set(struct weft_etcd_presence *presence, const void *value, size_t size);
/* To be called every two seconds or more often. @is_seen: a read has just found the key. */
void weft_etcd_presence_keep(struct weft_etcd_presence *presence, struct weft_etcd *etcd,
			     const char *key, bool is_seen);
/* As the client's last call. */
void weft_etcd_presence_end(struct weft_etcd_presence *presence, struct weft_etcd *etcd);

#endif
