// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/log.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/holding.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/outbox.h"

#define MAX_HOST_NAME 255
/* Ranges double, so that short mounts keep the numbers small and long ones seldom ask. */
#define FIRST_RANGE (1 << 14)
#define LARGEST_RANGE (1 << 22)

static struct mdt_session *add_session(struct mdt *mdt, uint64_t id, struct mdt_bytes host)
{
	struct mdt_session *session = weft_alloc(sizeof(*session));

	host.size = MIN(host.size, MAX_HOST_NAME);
	session->host = mdt_bytes_copy(host);
	session->heard = mdt->now;
	session->unused_ino = le64_to_cpu(mdt->super.next_ino);
	TAILQ_INIT(&session->holds);
	weft_hash_add(&mdt->sessions, &session->node, id);
	LIST_INSERT_HEAD(&mdt->all_sessions, session, link);
	return session;
}

static void free_session(struct mdt *mdt, struct mdt_session *session)
{
	mdt_outbox_set_link(mdt, session, NULL);
	weft_hash_remove(&mdt->sessions, &session->node);
	LIST_REMOVE(session, link);
	free(session->host.data);
	free(session);
}

static void store_session(struct mdt *mdt, struct mdt_session *session)
{
	mdt_store_put_record(mdt->store, MDT_KEY(SESSION, mdt_session_id(session), 0),
			     MDT_STORED_SESSION, &session->stored, sizeof(session->stored),
			     session->host);
}

/* The count of inodes rides along, which spares each create the superblock's key. */
void mdt_session_store_slot(struct mdt *mdt, struct mdt_session *session, struct mdt_slot *slot)
{
	slot->stored = true;
	slot->last.inodes = cpu_to_le64(mdt->nr_inodes);
	mdt->nr_inodes_stored = mdt->nr_inodes;
	mdt_store_put_record(
		mdt->store, MDT_KEY(SLOT, mdt_session_id(session), slot - session->slots),
		MDT_STORED_SLOT, &slot->last, sizeof(slot->last), (struct mdt_bytes){ 0 });
}

static bool load_session(struct mdt *mdt, struct mdt_key key, struct mdt_bytes value)
{
	const struct mdt_stored_session *stored =
		weft_find(value.data, value.size, MDT_STORED_SESSION, sizeof(*stored));
	struct mdt_session *session;

	if (!stored)
		return false;
	session = add_session(mdt, key.major, mdt_tail(stored));
	session->stored = *stored;
	session->must_reclaim = true;
	session->reclaim_deadline = mdt->now + le32_to_cpu(stored->lease_ms);
	mdt->nr_reclaiming++;
	return true;
}

static bool load_slot(struct mdt *mdt, struct mdt_key key, struct mdt_bytes value)
{
	const struct mdt_stored_slot *stored =
		weft_find(value.data, value.size, MDT_STORED_SLOT, sizeof(*stored));
	struct mdt_session *session = mdt_session_find(mdt, key.major);

	if (!stored || !session || key.minor >= WEFT_MAX_SLOTS)
		return false;
	session->slots[key.minor] = (struct mdt_slot){
		.last = *stored,
		.highest_seen = le64_to_cpu(stored->seq),
		.stored = true,
	};
	if (le64_to_cpu(stored->result.seq) > le64_to_cpu(mdt->super.inodes_seq)) {
		mdt->super.inodes_seq = stored->result.seq;
		mdt->nr_inodes = le64_to_cpu(stored->inodes);
	}
	return true;
}

static int load_each(struct mdt *mdt, enum mdt_key_kind kind,
		     bool (*load)(struct mdt *mdt, struct mdt_key key, struct mdt_bytes value))
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, kind);
	struct mdt_bytes value;
	struct mdt_key key;
	int error = 0;

	while (!error && mdt_scan_next(scan, &key, &value))
		if (!load(mdt, key, value))
			error = mdt_store_damaged(mdt->store, key);
	return mdt_scan_end(scan) ?: error;
}

static void end_grace_if_due(struct mdt *mdt)
{
	if (!mdt->grace || mdt->nr_reclaiming)
		return;
	mdt->grace = false;
	mdt_orphans_reap(mdt);
	mdt_wake_all(mdt);
}

int mdt_sessions_load(struct mdt *mdt)
{
	int error = load_each(mdt, MDT_KEY_SESSION, load_session) ?:
			    load_each(mdt, MDT_KEY_SLOT, load_slot);

	if (error)
		return error;
	if (mdt->nr_reclaiming)
		weft_log("%s: waiting for %zu mounts to reclaim their leases", mdt->config.name,
			 mdt->nr_reclaiming);
	mdt->grace = true;
	end_grace_if_due(mdt);
	return 0;
}

void mdt_sessions_free(struct mdt *mdt)
{
	while (!LIST_EMPTY(&mdt->all_sessions))
		free_session(mdt, LIST_FIRST(&mdt->all_sessions));
}

static void end_reclaim(struct mdt *mdt, struct mdt_session *session)
{
	if (!session->must_reclaim)
		return;
	session->must_reclaim = false;
	if (!--mdt->nr_reclaiming)
		weft_log("%s: recovery is over", mdt->config.name);
	end_grace_if_due(mdt);
	/* Thousands may be waiting for the grace to end, and must not be tried for each. */
	if (session->waits_to_reclaim)
		mdt_wake_session(mdt, mdt_session_id(session));
}

static void end_session(struct mdt *mdt, struct mdt_session *session, bool fence)
{
	uint64_t id = mdt_session_id(session);

	if (fence)
		mdt_osts_fence(mdt, id);
	mdt_holds_drop_all(mdt, session);
	end_reclaim(mdt, session);
	for (unsigned int i = 0; i < WEFT_MAX_SLOTS; i++)
		if (session->slots[i].stored)
			mdt_store_delete(mdt->store, MDT_KEY(SLOT, id, i));
	mdt_store_delete(mdt->store, MDT_KEY(SESSION, id, 0));
	mdt->super_dirty = true; /* a slot may have had the latest count of inodes */
	free_session(mdt, session);
	mdt_commit(mdt);
	mdt->barrier = mdt->written;
	mdt_wake_all(mdt);
}

void mdt_session_evict(struct mdt *mdt, struct mdt_session *session, const char *why)
{
	weft_log("%s: evicted session %016" PRIx64 " of %.*s: %s", mdt->config.name,
		 mdt_session_id(session), (int)session->host.size,
		 session->host.size ? (char *)session->host.data : "", why);
	mdt->nr_evictions++;
	end_session(mdt, session, true);
}

static const char *reason_to_evict(struct mdt *mdt, const struct mdt_session *session)
{
	uint64_t lease_ms = le32_to_cpu(session->stored.lease_ms);

	if (session->must_reclaim)
		return mdt->now >= session->reclaim_deadline ?
			       "it did not reclaim its leases after the restart" :
			       NULL;
	if (session->nr_recalls && mdt_session_is_silent(mdt, session))
		return "it is silent, and another needs one of its leases";
	if (mdt->now - session->heard >= MDT_ABANDON_LEASES * lease_ms)
		return "it has long been silent";
	return NULL;
}

void mdt_sessions_check(struct mdt *mdt, uint64_t stalled_ms)
{
	struct mdt_session *session, *next;

	for (session = LIST_FIRST(&mdt->all_sessions); session; session = next) {
		const char *why;

		next = LIST_NEXT(session, link);
		session->heard = MIN(session->heard + stalled_ms, mdt->now);
		session->reclaim_deadline += stalled_ms;
		why = reason_to_evict(mdt, session);
		if (why)
			mdt_session_evict(mdt, session, why);
	}
}

void mdt_sessions_warn_of_old(const struct mdt *mdt)
{
	const struct mdt_session *session;

	LIST_FOREACH(session, &mdt->all_sessions, link)
		if (!session->knows_mdts && !session->must_reclaim)
			weft_log("%s: the mount on %.*s is too old for several MDTs: upgrade it",
				 mdt->config.name, (int)session->host.size,
				 session->host.size ? (char *)session->host.data : "");
}

static int open_session(struct mdt *mdt, struct mdt_request *request, struct mdt_bytes host)
{
	uint64_t id = le64_to_cpu(request->caller->session);
	struct mdt_session *session;

	if (!id)
		return -EINVAL;
	if (mdt_session_is_being_fenced(mdt, id))
		return -WEFT_EEVICTED;
	if (mdt->sessions.count >= MDT_MAX_SESSIONS)
		return -EUSERS;
	session = add_session(mdt, id, host);
	session->stored.lease_ms = cpu_to_le32(mdt->config.lease_ms);
	store_session(mdt, session);
	mdt_commit(mdt);
	session->opened = mdt->written;
	request->session = session;
	return 0;
}

int mdt_serve_session(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_session_call *call =
		mdt_request_find(request, WEFT_REC_SESSION, sizeof(*call));
	struct mdt_session *session = request->session;
	struct weft_session_info *info;
	uint32_t verb;

	if (!call)
		return MDT_MALFORMED;
	verb = le32_to_cpu(call->verb);
	if (verb < WEFT_SESSION_OPEN || verb > WEFT_SESSION_CLOSE)
		return -EOPNOTSUPP;
	if (request->call.scope.root && !(le32_to_cpu(call->flags) & WEFT_SESSION_KNOWS_SCOPES))
		return -EPROTONOSUPPORT;
	if (!session && verb == WEFT_SESSION_OPEN && mdt->several &&
	    !(le32_to_cpu(call->flags) & WEFT_SESSION_KNOWS_MDTS))
		return -EPROTONOSUPPORT;
	if (!session && verb != WEFT_SESSION_CLOSE) {
		int error = verb == WEFT_SESSION_OPEN ? open_session(mdt, request, mdt_tail(call)) :
							-WEFT_EEVICTED;

		if (error)
			return error;
		session = request->session;
	}

	info = mdt_reply_add(request, WEFT_REC_SESSION_INFO, sizeof(*info));
	info->first_seq = cpu_to_le64(mdt->first_seq);
	info->lease_ms = session ? session->stored.lease_ms : cpu_to_le32(mdt->config.lease_ms);
	if (verb == WEFT_SESSION_CLOSE) {
		/* One that leaves a file prepared may have given up on writes still under way. */
		if (session)
			end_session(mdt, session, mdt_holds_any_prepared(session));
		return 0;
	}
	if (request->call.link && request->call.link != session->client) {
		session->addr = request->call.from;
		mdt_outbox_set_link(mdt, session, request->call.link);
		mdt_holds_repeat_recalls(mdt, session);
	}
	if (verb == WEFT_SESSION_RECLAIMED && le64_to_cpu(call->first_seq) == mdt->first_seq)
		end_reclaim(mdt, session);
	info->flags = cpu_to_le32(session->must_reclaim ? WEFT_SESSION_MUST_RECLAIM : 0);
	mdt_reply_allowance(request, mdt_allowance(mdt, session));
	mdt_reply_scope(request);
	session->knows_scopes = le32_to_cpu(call->flags) & WEFT_SESSION_KNOWS_SCOPES;
	session->knows_mdts = le32_to_cpu(call->flags) & WEFT_SESSION_KNOWS_MDTS;
	/* RENEW tells only that the session exists, so it waits for no other write. */
	mdt->needs = session->opened;
	return 0;
}

int mdt_serve_get_inos(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_ino_range *ranges = request->session->stored.ranges;
	uint64_t first = le64_to_cpu(mdt->super.next_ino);
	uint64_t count = MIN(MAX(2 * le64_to_cpu(ranges[0].count), FIRST_RANGE), LARGEST_RANGE);

	if (first >> WEFT_INO_MDT_SHIFT != (first + count) >> WEFT_INO_MDT_SHIFT)
		return -ENOSPC;
	mdt->super.next_ino = cpu_to_le64(first + count);
	mdt->super_dirty = true;
	memmove(ranges + 1, ranges, (MDT_SESSION_RANGES - 1) * sizeof(*ranges));
	ranges[0] = (struct weft_ino_range){ cpu_to_le64(first), cpu_to_le64(count) };
	store_session(mdt, request->session);
	memcpy(mdt_reply_add(request, WEFT_REC_INO_RANGE, sizeof(*ranges)), ranges,
	       sizeof(*ranges));
	return 0;
}

bool mdt_session_was_given(const struct mdt_session *session, uint64_t ino)
{
	for (unsigned int i = 0; i < MDT_SESSION_RANGES; i++) {
		const struct weft_ino_range *range = &session->stored.ranges[i];

		if (ino - le64_to_cpu(range->first) < le64_to_cpu(range->count))
			return true;
	}
	return false;
}

int mdt_session_check_ino(struct mdt *mdt, struct mdt_session *session, uint64_t ino)
{
	if (!mdt_session_was_given(session, ino))
		return -EINVAL;
	return ino >= session->unused_ino ? 0 : mdt_ino_check_unused(mdt, ino);
}
