/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an OST remembers of each mount: the last change on each slot. Under the OST's lock. */
#ifndef WEFT_OST_SESSION_H
#define WEFT_OST_SESSION_H

#include <sys/queue.h>
#include <weft/wire_ost.h>

#include "servers/common/hash.h"

struct wnet_incoming;

struct weft_ost_slot {
	uint64_t seq;
	bool busy;
	int status;
	struct weft_object_info info;
	struct wnet_incoming *waiting; /* repeats and successors that came while it was busy */
};

struct weft_ost_session {
	struct weft_hash_node node; /* the key is its number */

	TAILQ_ENTRY(weft_ost_session) link;
	uint64_t used_ms;
	unsigned int nr_requests;
	struct weft_ost_slot *slots; /* from its first change on */
};

struct weft_ost_sessions {
	struct weft_hash table;

	TAILQ_HEAD(weft_ost_session_list, weft_ost_session) by_use; /* the latest last */
};

void weft_ost_sessions_init(struct weft_ost_sessions *sessions);
void weft_ost_sessions_destroy(struct weft_ost_sessions *sessions);

/* Finds or adds it. It stays at least as long as it has requests. */
struct weft_ost_session *weft_ost_session_use(struct weft_ost_sessions *sessions, uint64_t number);
bool weft_ost_session_is_busy(const struct weft_ost_sessions *sessions, uint64_t number);
struct weft_ost_slot *weft_ost_session_slot(struct weft_ost_session *session, unsigned int slot);

#endif
