// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/ost/session.h"

/* Nobody tells an OST of an unmount. No connection holds a delayed request for this long. */
#define FORGET_AFTER_MS (3600 * 1000)

static struct weft_ost_session *session_of(struct weft_hash_node *node)
{
	return node ? container_of(node, struct weft_ost_session, node) : NULL;
}

static void release(struct weft_hash_node *node)
{
	free(session_of(node)->slots);
	free(session_of(node));
}

static void forget_idle(struct weft_ost_sessions *sessions, uint64_t now)
{
	struct weft_ost_session *session = TAILQ_FIRST(&sessions->by_use), *next;

	for (; session && now - session->used_ms > FORGET_AFTER_MS; session = next) {
		next = TAILQ_NEXT(session, link);
		if (session->nr_requests)
			continue;
		TAILQ_REMOVE(&sessions->by_use, session, link);
		weft_hash_remove(&sessions->table, &session->node);
		release(&session->node);
	}
}

struct weft_ost_session *weft_ost_session_use(struct weft_ost_sessions *sessions, uint64_t number)
{
	struct weft_ost_session *session = session_of(weft_hash_find(&sessions->table, number));
	uint64_t now = weft_now_ms();

	if (session) {
		TAILQ_REMOVE(&sessions->by_use, session, link);
	} else {
		forget_idle(sessions, now);
		session = weft_alloc(sizeof(*session));
		weft_hash_add(&sessions->table, &session->node, number);
	}
	session->used_ms = now;
	TAILQ_INSERT_TAIL(&sessions->by_use, session, link);
	return session;
}

bool weft_ost_session_is_busy(const struct weft_ost_sessions *sessions, uint64_t number)
{
	struct weft_ost_session *session = session_of(weft_hash_find(&sessions->table, number));

	return session && session->nr_requests;
}

struct weft_ost_slot *weft_ost_session_slot(struct weft_ost_session *session, unsigned int slot)
{
	if (!session->slots)
		session->slots = weft_alloc(WEFT_MAX_SLOTS * sizeof(*session->slots));
	return &session->slots[slot];
}

void weft_ost_sessions_init(struct weft_ost_sessions *sessions)
{
	*sessions = (struct weft_ost_sessions){};
	TAILQ_INIT(&sessions->by_use);
}

void weft_ost_sessions_destroy(struct weft_ost_sessions *sessions)
{
	weft_hash_clear(&sessions->table, release);
}
