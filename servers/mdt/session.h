/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sessions: their start, their reclaim after a restart, and their end. */
#ifndef WEFT_MDT_SESSION_H
#define WEFT_MDT_SESSION_H

#include "servers/mdt/request.h"

#define MDT_MAX_SESSIONS (1 << 17)
#define MDT_ABANDON_LEASES 20 /* lease times of silence that end a session in nobody's way */

struct mdt_slot {
	struct mdt_stored_slot last; /* the last change that has a result */
	uint64_t highest_seen;
	uint64_t needs; /* what that result waited for */
	struct mdt_request *across; /* whose change is under way on other MDTs */
	bool is_awaited; /* by a repetition of that */
	bool stored;
};

struct mdt_session {
	struct weft_hash_node node; /* its key is the session's number */

	LIST_ENTRY(mdt_session) link;
	struct mdt_stored_session stored;
	struct mdt_bytes host;
	struct wnet_addr addr;
	uint64_t opened; /* the write that made it */
	uint64_t heard;
	struct weft_scope scope; /* of its latest request */
	bool knows_scopes, knows_mdts; /* as of its latest SESSION */
	uint64_t limited_until;
	bool must_reclaim;
	bool waits_to_reclaim; /* one of its requests does */
	uint64_t reclaim_deadline;
	uint64_t unused_ino; /* it has created no inode with this number or a higher one */
	struct mdt_slot slots[WEFT_MAX_SLOTS];

	/* lease.c */
	TAILQ_HEAD(, mdt_hold) holds; /* the coldest first */
	size_t nr_holds, nr_recalls;

	/* outbox.c */
	void *client; /* the link for recalls, or NULL */
	size_t nr_queued;
	struct weft_writer recalls; /* those to send at the end of this event */

	LIST_ENTRY(mdt_session) recall_link;
};

static inline uint64_t mdt_session_id(const struct mdt_session *session)
{
	return session->node.key;
}

static inline struct mdt_session *mdt_session_find(struct mdt *mdt, uint64_t id)
{
	struct weft_hash_node *node = weft_hash_find(&mdt->sessions, id);

	return node ? container_of(node, struct mdt_session, node) : NULL;
}

/* For a request that must follow the session's reclaim. Returns 0 or MDT_WAIT. */
static inline int mdt_session_await_reclaim(struct mdt_session *session)
{
	session->waits_to_reclaim = session->must_reclaim;
	return session->must_reclaim ? MDT_WAIT : 0;
}

/* Whether it has stopped trusting its leases. */
static inline bool mdt_session_is_silent(const struct mdt *mdt, const struct mdt_session *session)
{
	return mdt->now - session->heard >= le32_to_cpu(session->stored.lease_ms);
}

int mdt_sessions_load(struct mdt *mdt);
/* As a second MDT joins. */
void mdt_sessions_warn_of_old(const struct mdt *mdt);
void mdt_sessions_free(struct mdt *mdt);
/* @stalled_ms: for how long the MDT itself could hear nobody. */
void mdt_sessions_check(struct mdt *mdt, uint64_t stalled_ms);
/* Commits, so not in the middle of a change. */
void mdt_session_evict(struct mdt *mdt, struct mdt_session *session, const char *why);

bool mdt_session_was_given(const struct mdt_session *session, uint64_t ino);
/* Returns 0 if the session may create an inode with this number. */
int mdt_session_check_ino(struct mdt *mdt, struct mdt_session *session, uint64_t ino);
void mdt_session_store_slot(struct mdt *mdt, struct mdt_session *session, struct mdt_slot *slot);

int mdt_serve_session(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_get_inos(struct mdt *mdt, struct mdt_request *request);

#endif
