// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/mdt.h"

#include <sodium.h>
#include <stdlib.h>
#include "servers/common/log.h"
#include "servers/mdt/access.h"
#include "servers/mdt/across.h"
#include "servers/mdt/admin.h"
#include "servers/mdt/batch.h"
#include "servers/mdt/canvass.h"
#include "servers/mdt/changelog.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/content.h"
#include "servers/mdt/copies.h"
#include "servers/mdt/decision.h"
#include "servers/mdt/facts.h"
#include "servers/mdt/holding.h"
#include "servers/mdt/inline.h"
#include "servers/mdt/listing.h"
#include "servers/mdt/locks.h"
#include "servers/mdt/migration.h"
#include "servers/mdt/names.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/outbox.h"
#include "servers/mdt/promise.h"
#include "servers/mdt/purge.h"
#include "servers/mdt/query.h"
#include "servers/mdt/quota.h"
#include "servers/mdt/spread.h"

#define CHECK_INTERVAL_MS 500
#define PEER_PATIENCE_MS 2000
#define LIMITED_MS 10000 /* for how long a request that met a limit marks its session */
#define STALL_MS 2000 /* between ticks: the fault was here, not with the clients */

/* What a request needs before it is served. */
enum prerequisite {
	NOTHING,
	A_SESSION,
	GRACE_OVER, /* and a session */
	A_PEER, /* it comes from an MDT, so there are several */
	PEER_AND_GRACE_OVER,
};

struct operation {
	int (*serve)(struct mdt *mdt, struct mdt_request *request);
	enum prerequisite needs;
};

static const struct operation operations[] = {
	[WEFT_OP_STATFS] = { mdt_serve_statfs, NOTHING },
	[WEFT_OP_SESSION] = { mdt_serve_session, NOTHING },
	[WEFT_OP_LIST_CLIENTS] = { mdt_serve_list_clients, NOTHING },
	[WEFT_OP_LIST_HOLDERS] = { mdt_serve_list_holders, NOTHING },
	[WEFT_OP_EVICT] = { mdt_serve_evict, NOTHING },
	[WEFT_OP_DUMP] = { mdt_serve_dump, NOTHING },
	[WEFT_OP_CHANGELOG] = { mdt_serve_changelog, NOTHING },
	[WEFT_OP_LIST_POOLS] = { mdt_serve_list_pools, NOTHING },
	[WEFT_OP_GET_QUOTA] = { mdt_serve_get_quota, NOTHING },
	[WEFT_OP_SET_QUOTA] = { mdt_serve_set_quota, NOTHING },
	[WEFT_OP_QUOTA_GRANT] = { mdt_serve_quota_grant, A_SESSION },
	[WEFT_OP_RECLAIM] = { mdt_serve_reclaim, A_SESSION },
	[WEFT_OP_RETURN] = { mdt_serve_return, A_SESSION },
	[WEFT_OP_GET_INOS] = { mdt_serve_get_inos, A_SESSION },
	[WEFT_OP_BATCH] = { mdt_serve_batch, A_SESSION },
	[WEFT_OP_READ] = { mdt_serve_read, A_SESSION },
	[WEFT_OP_LOG] = { mdt_serve_batch, GRACE_OVER },
	[WEFT_OP_LOOKUP] = { mdt_serve_lookup, GRACE_OVER },
	[WEFT_OP_LEASE] = { mdt_serve_lease, GRACE_OVER },
	[WEFT_OP_READDIR] = { mdt_serve_readdir, GRACE_OVER },
	[WEFT_OP_READLINK] = { mdt_serve_readlink, GRACE_OVER },
	[WEFT_OP_GET_XATTRS] = { mdt_serve_get_xattrs, GRACE_OVER },
	[WEFT_OP_GET_LAYOUT] = { mdt_serve_get_layout, NOTHING },
	[WEFT_OP_TEST_LOCK] = { mdt_serve_test_lock, GRACE_OVER },
	[WEFT_OP_BEGIN_MIGRATION] = { mdt_serve_begin_migration, GRACE_OVER },
	[WEFT_OP_GET_STRIPING] = { mdt_serve_get_striping, NOTHING },
	[WEFT_OP_PAUSE] = { mdt_serve_pause, NOTHING },
	[WEFT_OP_ASK] = { mdt_serve_ask, PEER_AND_GRACE_OVER },
	[WEFT_OP_CLIMB] = { mdt_serve_climb, A_PEER },
	[WEFT_OP_PROMISE] = { mdt_serve_promise, PEER_AND_GRACE_OVER },
	[WEFT_OP_FILL] = { mdt_serve_fill, A_PEER },
	[WEFT_OP_RESOLVE] = { mdt_serve_resolve, A_PEER },
	[WEFT_OP_INQUIRE] = { mdt_serve_inquire, A_PEER },
	[WEFT_OP_COPY] = { mdt_serve_copy, A_PEER },
	[WEFT_OP_GET_USAGE] = { mdt_serve_get_usage, A_PEER },
};

/*
 * One that has yet to hear of a second MDT is asked again. A call that waits holds a credit, and
 * its coordinator holds promises, so it must not wait for long.
 */
static int serve_peer(struct mdt *mdt, struct mdt_request *request,
		      const struct operation *operation)
{
	int status = MDT_WAIT;

	if (!mdt->several || request->caller->session)
		return mdt->several ? -EINVAL : -WEFT_ENOTARGET;
	if (!mdt->grace || operation->needs != PEER_AND_GRACE_OVER)
		status = operation->serve(mdt, request);
	request->patience = request->patience ?: mdt->now + PEER_PATIENCE_MS;
	return status == MDT_WAIT && mdt->now >= request->patience ? -EAGAIN : status;
}

static int serve(struct mdt *mdt, struct mdt_request *request)
{
	unsigned int opcode = request->call.opcode;

	if (opcode >= ARRAY_SIZE(operations) || !operations[opcode].serve)
		return -EOPNOTSUPP;
	if (operations[opcode].needs >= A_PEER)
		return serve_peer(mdt, request, &operations[opcode]);
	request->session = mdt_session_find(mdt, le64_to_cpu(request->caller->session));
	if (!request->session && operations[opcode].needs != NOTHING)
		return -WEFT_EEVICTED;
	if (mdt->grace && operations[opcode].needs == GRACE_OVER)
		return MDT_WAIT;
	if (request->session) {
		request->session->scope = request->call.scope;
		if (request->call.limited)
			request->session->limited_until = mdt->now + LIMITED_MS;
	}
	return (request->call.scope.root ? mdt_access_check_request(mdt, request) : 0) ?:
		       operations[opcode].serve(mdt, request);
}

static void free_request(struct mdt *mdt, struct mdt_request *request)
{
	mdt_canvass_free(request->canvass);
	mdt_request_free(mdt, request);
}

static void answer_own(struct mdt *mdt, struct mdt_request *request, int status)
{
	struct mdt_bytes reply = { request->reply.buffer, request->reply.used };
	struct mdt_peer_call *call = request->call.handle;

	free_request(mdt, request);
	mdt_peer_call_end(mdt, call, status == MDT_MALFORMED ? -EPROTO : status, reply);
	mdt_commit(mdt);
}

static void try_request(struct mdt *mdt, struct mdt_request *request)
{
	__le64 changelog_bytes = mdt->changelog.max_bytes;
	uint64_t needs;
	int status;

	mdt->needs = mdt->barrier;
	status = serve(mdt, request);
	/* An MDT that joins later gets the size too. */
	if (!status && request->call.opcode == WEFT_OP_CHANGELOG &&
	    changelog_bytes != mdt->changelog.max_bytes)
		mdt_copies_refresh(mdt, mdt->root);
	needs = mdt->needs;
	mdt_commit(mdt);
	/* The orphans that the last RECLAIMED frees are not that client's business. */
	if (request->call.opcode == WEFT_OP_SESSION)
		mdt->needs = needs;
	if (status == MDT_WAIT) {
		mdt_request_wait(mdt, request);
		return;
	}
	/* Before the reply, with which the request's memory goes. */
	if (request->across)
		mdt_batch_end_across(mdt, request);
	if (request->call.is_own) {
		answer_own(mdt, request, status);
		return;
	}
	if (status == MDT_MALFORMED)
		mdt->config.ops->reject(request->call.handle, "a record is missing or too short");
	else
		mdt_outbox_reply(mdt, request, status);
	free_request(mdt, request);
}

static void begin_event(struct mdt *mdt)
{
	mdt->now = mdt->config.ops->now_ms(mdt->config.context);
}

static void end_event(struct mdt *mdt)
{
	struct mdt_request *request;

	mdt_commit(mdt);
	while ((request = mdt_request_next(mdt)))
		try_request(mdt, request);
	mdt_outbox_flush(mdt);
	mdt_inodes_trim(mdt);
	mdt_names_trim(mdt, mdt->config.cache_bytes / 4);
}

void mdt_submit(struct mdt *mdt, const struct mdt_call *call)
{
	struct weft_reader reader = weft_reader(call->body, call->body_size);
	const struct weft_record *first = weft_read(&reader);
	const struct weft_caller *caller =
		first ? weft_record_fixed(first, WEFT_REC_CALLER, sizeof(*caller)) : NULL;
	struct mdt_session *session;

	if (!caller || !weft_records_are_whole(reader.next, reader.left) ||
	    !weft_records_are_whole(call->bulk, call->bulk_size)) {
		mdt->config.ops->reject(call->handle, "its records are cut short, or lack CALLER");
		return;
	}
	begin_event(mdt);
	session = mdt_session_find(mdt, le64_to_cpu(caller->session));
	if (session)
		session->heard = mdt->now;
	mdt_request_queue(mdt, call, caller);
	end_event(mdt);
}

void mdt_set_view(struct mdt *mdt, const struct weft_cluster_view *view)
{
	unsigned int nr_peers = mdt->nr_peers;
	bool was_alone = !mdt->several;

	begin_event(mdt);
	mdt_osts_update(mdt, view);
	mdt_peers_update(mdt, view);
	if (mdt->nr_peers > nr_peers)
		mdt_copies_refresh(mdt, mdt->root);
	if (was_alone && mdt->several) {
		mdt_begin_spreading(mdt, mdt->root);
		mdt_sessions_warn_of_old(mdt);
	}
	end_event(mdt);
}

void mdt_set_settings(struct mdt *mdt, struct weft_settings *settings)
{
	free(mdt->settings);
	mdt->settings = settings;
}

struct mdt_store *mdt_store_of(struct mdt *mdt)
{
	return mdt->store;
}

struct weft_health mdt_health(const struct mdt *mdt)
{
	return (struct weft_health){ mdt->sessions.count, mdt->nr_evictions, mdt->grace };
}

void mdt_ost_answered(struct mdt *mdt, unsigned int ost, int status)
{
	begin_event(mdt);
	if (mdt_ost_call_ended(mdt, mdt_ost_find(mdt, ost), status))
		mdt_wake_all(mdt);
	end_event(mdt);
}

void mdt_peer_answered(struct mdt *mdt, struct mdt_peer_call *call, int status, const void *reply,
		       size_t size)
{
	begin_event(mdt);
	mdt_peer_call_end(mdt, call, status, (struct mdt_bytes){ (void *)reply, size });
	end_event(mdt);
}

void mdt_tick(struct mdt *mdt)
{
	uint64_t gap;

	begin_event(mdt);
	gap = mdt->now - mdt->last_tick;
	mdt->last_tick = mdt->now;
	if (mdt->now >= mdt->next_session_check) {
		mdt->next_session_check = mdt->now + CHECK_INTERVAL_MS;
		mdt_sessions_check(mdt, gap > STALL_MS ? gap : 0);
		mdt_locks_check_waiters(mdt);
		mdt_migrations_check(mdt);
		weft_dumps_expire(mdt_store_dumps(mdt->store), mdt->now);
		mdt_measure_disk(mdt);
	}
	mdt_wake_impatient(mdt);
	mdt_holds_limit(mdt);
	mdt_osts_call(mdt);
	mdt_peer_calls_retry(mdt);
	mdt_across_tick(mdt);
	mdt_decisions_tick(mdt);
	mdt_promises_tick(mdt);
	mdt_copies_tick(mdt);
	mdt_purge_tick(mdt);
	end_event(mdt);
}

uint64_t mdt_sync_wanted(const struct mdt *mdt)
{
	return mdt->written > mdt->durable ? mdt->written : 0;
}

void mdt_sync(struct mdt *mdt)
{
	mdt_store_sync(mdt->store);
}

void mdt_synced(struct mdt *mdt, uint64_t mark)
{
	mdt->durable = mark;
	mdt_peer_calls_flush(mdt);
	mdt_outbox_flush(mdt);
	mdt_inodes_trim(mdt);
}

int mdt_format(const char *path)
{
	struct mdt_store *store;
	int error = mdt_store_open(path, true, 0, &store);

	if (error)
		return error;
	mdt_super_format(store);
	mdt_root_format(store);
	mdt_store_write(store);
	mdt_store_sync(store);
	mdt_store_close(store);
	return 0;
}

static int load(struct mdt *mdt, const struct weft_cluster_view *view)
{
	int error = mdt_super_load(mdt, view->hash_key);

	if (error)
		return error;
	error = mdt_piece_get(mdt, WEFT_ROOT_INO, &mdt->root);
	if (error)
		return mdt_store_damaged(mdt->store, MDT_KEY(INODE, WEFT_ROOT_INO, 0));
	mdt_inode_use(mdt, mdt->root);
	mdt_osts_update(mdt, view);
	mdt_peers_update(mdt, view);
	mdt_measure_disk(mdt);
	error = mdt_quotas_load(mdt) ?: mdt_changelog_load(mdt) ?: mdt_migrations_load(mdt);
	/* What is promised must not be taken for an orphan. */
	error = error ?: mdt_osts_load(mdt) ?: mdt_promises_load(mdt) ?: mdt_sessions_load(mdt);
	if (error)
		return error;
	mdt_commit(mdt);
	mdt->first_write = mdt->written;
	mdt_copies_refresh(mdt, mdt->root);
	return mdt_decisions_load(mdt) ?: mdt_copies_load(mdt);
}

int mdt_open(const struct mdt_config *config, const struct weft_cluster_view *view,
	     struct mdt **result)
{
	struct mdt_store *store;
	struct mdt *mdt;
	int error;

	if (sodium_init() < 0)
		return weft_fail(-EIO, "%s: libsodium cannot start", config->name);
	error = mdt_store_open(config->path, false, config->store_bytes, &store);
	if (error)
		return error;
	mdt = weft_alloc(sizeof(*mdt));
	mdt->config = *config;
	mdt->store = store;
	mdt->settings = weft_alloc(sizeof(*mdt->settings));
	mdt->filter_budget = config->cache_bytes / 4;
	TAILQ_INIT(&mdt->idle_inodes);
	STAILQ_INIT(&mdt->dirty_inodes);
	TAILQ_INIT(&mdt->cached_buckets);
	TAILQ_INIT(&mdt->waiting);
	TAILQ_INIT(&mdt->ready);
	STAILQ_INIT(&mdt->outbox);
	TAILQ_INIT(&mdt->fences);
	TAILQ_INIT(&mdt->held_calls);
	TAILQ_INIT(&mdt->sent_calls);
	TAILQ_INIT(&mdt->failed_calls);
	TAILQ_INIT(&mdt->name_reservations);
	TAILQ_INIT(&mdt->all_promises);
	TAILQ_INIT(&mdt->all_across);
	begin_event(mdt);
	mdt->last_tick = mdt->now;

	error = config->keeps_marks ? mdt_store_keep_marks(store) : 0;
	error = error ?: load(mdt, view);
	if (error) {
		mdt_close(mdt);
		return error;
	}
	/* This start's numbers are reserved before any is given out. */
	end_event(mdt);
	mdt_sync(mdt);
	mdt_synced(mdt, mdt->written);
	*result = mdt;
	return 0;
}

void mdt_close(struct mdt *mdt)
{
	struct mdt_request *request;

	mdt->is_closing = true;
	mdt_wake_all(mdt);
	while ((request = mdt_request_next(mdt))) {
		struct mdt_call call = request->call;

		if (request->across)
			mdt_batch_end_across(mdt, request);
		free_request(mdt, request);
		if (!call.is_own)
			mdt->config.ops->reply(call.handle, -ESHUTDOWN, NULL, 0, 0);
	}
	mdt_across_free_all(mdt);
	mdt_decisions_free(mdt);
	mdt_promises_free(mdt);
	mdt_copies_free(mdt);
	mdt_peers_free(mdt);
	mdt_outbox_free(mdt);
	mdt_sessions_free(mdt);
	weft_hash_clear(&mdt->sessions, NULL);
	mdt_holds_free(mdt);
	mdt_names_trim(mdt, 0);
	weft_hash_clear(&mdt->buckets, NULL);
	free(mdt->dirty_buckets);
	mdt_inodes_free(mdt);
	mdt_osts_free(mdt);
	mdt_migrations_free(mdt);
	mdt_quotas_free(mdt);
	free(mdt->events.buffer);
	free(mdt->settings);
	mdt_store_close(mdt->store);
	free(mdt);
}
