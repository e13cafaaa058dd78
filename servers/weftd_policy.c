// SPDX-License-Identifier: GPL-2.0-or-later
/* Following the filesystem's settings, and letting in the requests that a limit has put off. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/loop.h"
#include "servers/common/query.h"
#include "servers/weftd.h"

#define RETRY_MS 5000
#define TELLING_REFUSALS 10 /* a few are usual while keys change */

struct weftd_policy {
	struct weftd *weftd;
	struct weft_loop *loop;
	struct weft_work begun, fetched, woken, ended;
	bool is_woken; /* weftd's lock */
	unsigned int refusals; /* in a row; the transport's thread */

	/* The loop's own. */
	struct wnet_peer *mgs; /* NULL once stopped */
	struct wnet_request request;
	uint64_t version, fetch_at_ms;
	struct wnet_key full_keys[WEFT_MAX_KEYS];
	unsigned int nr_full_keys;
	__u64 body[(WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(sizeof(struct weft_map_query), 0)) / 8];
	__u64 reply[WEFT_SMALL_REPLY / 8];
	__u64 bulk[WEFT_MAX_SETTINGS / 8];
};

static void answered(struct wnet_request *request)
{
	struct weftd_policy *policy = container_of(request, struct weftd_policy, request);

	weft_loop_post(policy->loop, &policy->fetched);
}

static void fetch(struct weftd_policy *policy)
{
	struct weft_writer writer = weft_begin_request(policy->body, sizeof(policy->body));
	struct weft_map_query *query =
		weft_write(&writer, WEFT_REC_MAP_QUERY, sizeof(*query), NULL, 0);

	query->since = cpu_to_le64(policy->version);
	query->flags = cpu_to_le32(policy->weftd->settings ? WEFT_MAP_WAIT : 0);
	policy->request = (struct wnet_request){
		.service = WEFT_TARGET(WEFT_MGT, 0),
		.opcode = WEFT_OP_GET_SETTINGS,
		.flags = WNET_BULK_IN,
		.body = policy->body,
		.body_size = writer.used,
		.reply = policy->reply,
		.reply_room = sizeof(policy->reply),
		.bulk = policy->bulk,
		.bulk_size = sizeof(policy->bulk),
		.done = answered,
	};
	policy->fetch_at_ms = WEFT_NEVER;
	wnet_submit(policy->mgs, &policy->request);
}

static void begin(struct weft_work *work)
{
	fetch(container_of(work, struct weftd_policy, begun));
}

static int open_ring(const struct weftd_policy *policy, const struct weft_settings *settings,
		     struct weft_keys *ring)
{
	int error = -EKEYREVOKED;

	for (unsigned int i = 0; error && i < policy->nr_full_keys; i++)
		error = weft_keys_open(ring, settings->records, settings->size,
				       policy->full_keys[i].secret);
	return error;
}

static unsigned int list_keys(struct weftd_policy *policy, const struct weft_keys *ring,
			      struct wnet_key *keys)
{
	struct weft_reader reader = weft_reader(ring->records, ring->size);
	unsigned int count = 0, nr_full = 0;
	const struct weft_key *key;

	for (; count < WEFT_MAX_KEYS && (key = weft_next_key(&reader)); count++) {
		memcpy(keys[count].secret, key->secret, WNET_KEY_SIZE);
		if (key->scope.root)
			memcpy(&keys[count].rights, &key->scope, sizeof(key->scope));
		else
			policy->full_keys[nr_full++] = keys[count];
	}
	if (!nr_full)
		return 0;
	policy->nr_full_keys = nr_full;
	return count;
}

/* Without a ring that it can open it keeps its full keys, one of which the MGS has accepted. */
static void adopt_keys(struct weftd_policy *policy, struct weft_settings *settings)
{
	struct weft_keys *ring = weft_alloc(sizeof(*ring));
	struct wnet_key keys[WEFT_MAX_KEYS] = { 0 };
	unsigned int count;

	if (open_ring(policy, settings, ring))
		weft_log(
			"the filesystem's list of keys is not for this weftd's key; weftctl key add starts a new one");
	count = list_keys(policy, ring, keys);
	memcpy(settings->mac_key, ring->mac_key, sizeof(settings->mac_key));
	if (wnet_node_set_keys(policy->weftd->node, count ? keys : policy->full_keys,
			       count ?: policy->nr_full_keys))
		weft_fatal("out of memory");
	explicit_bzero(keys, sizeof(keys));
	weft_keys_free(ring);
}

static void apply(struct weftd_policy *policy, size_t size)
{
	struct weft_settings *settings = weft_alloc(sizeof(*settings) + size);
	struct weftd *weftd = policy->weftd;

	settings->size = size;
	memcpy(settings->records, policy->bulk, size);
	/* No request under a new key may reach a target before the settings do. */
	pthread_mutex_lock(&weftd->lock);
	adopt_keys(policy, settings);
	if (!weftd->settings)
		eventfd_write(weftd->doorbell, 1);
	free(weftd->settings);
	weftd->settings = settings;
	weft_limits_set(&weftd->limits, settings);
	for (struct weftd_target *target = weftd->targets;
	     target < weftd->targets + weftd->nr_targets; target++)
		weftd_tell_settings(weftd, target);
	pthread_mutex_unlock(&weftd->lock);
}

static void take_answer(struct weft_work *work)
{
	struct weftd_policy *policy = container_of(work, struct weftd_policy, fetched);
	const struct weft_settings *old = policy->weftd->settings;
	size_t size = policy->request.bulk_received;
	int status = policy->request.status;
	const char *fault =
		status ? weft_query_strerror(status) : weft_settings_fault(policy->bulk, size);

	if (!policy->mgs)
		return;
	policy->fetch_at_ms = fault ? weft_now_ms() + RETRY_MS : 0;
	/* An MGS from before there were settings has none. */
	if (status == -EOPNOTSUPP) {
		if (!old)
			apply(policy, 0);
	} else if (fault) {
		weft_log("cannot get the settings from the MGS: %s", fault);
	} else if (!old || old->size != size || memcmp(old->records, policy->bulk, size)) {
		/* After a restore of the MGT, a version may come again with other contents. */
		apply(policy, size);
		policy->version = weft_settings_version(policy->bulk);
	}
}

/* Returns when the next is due, in nanoseconds. */
static uint64_t let_in(struct weftd *weftd)
{
	struct wnet_incoming *incoming;
	uint64_t next_ns;

	while ((incoming =
			weft_limits_next(&weftd->limits, weft_clock_ns(CLOCK_MONOTONIC), &next_ns)))
		weftd_deliver(weftd, incoming);
	return next_ns;
}

static uint64_t turn(void *context)
{
	struct weftd_policy *policy = context;
	struct weftd *weftd = policy->weftd;
	uint64_t next_ns;

	if (!policy->mgs)
		return WEFT_NEVER;
	if (weft_now_ms() >= policy->fetch_at_ms)
		fetch(policy);
	pthread_mutex_lock(&weftd->lock);
	next_ns = let_in(weftd);
	pthread_mutex_unlock(&weftd->lock);
	return MIN(policy->fetch_at_ms, next_ns == WEFT_NEVER ? WEFT_NEVER : next_ns / 1000000 + 1);
}

static void take_wake(struct weft_work *work)
{
	struct weftd_policy *policy = container_of(work, struct weftd_policy, woken);

	pthread_mutex_lock(&policy->weftd->lock);
	policy->is_woken = false;
	pthread_mutex_unlock(&policy->weftd->lock);
}

void weftd_policy_wake(struct weftd *weftd)
{
	if (!weftd->policy->is_woken)
		weft_loop_post(weftd->policy->loop, &weftd->policy->woken);
	weftd->policy->is_woken = true;
}

/* Nothing is put off after this, so nobody wakes the loop. */
static void end(struct weft_work *work)
{
	struct weftd_policy *policy = container_of(work, struct weftd_policy, ended);
	struct weftd *weftd = policy->weftd;

	wnet_peer_destroy(policy->mgs);
	policy->mgs = NULL;
	pthread_mutex_lock(&weftd->lock);
	weft_limits_set(&weftd->limits, NULL);
	let_in(weftd);
	pthread_mutex_unlock(&weftd->lock);
}

static void connected(void *context)
{
	((struct weftd_policy *)context)->refusals = 0;
}

static void failed(void *context, int error)
{
	struct weftd_policy *policy = context;

	if (error == -EKEYREJECTED && ++policy->refusals == TELLING_REFUSALS)
		weft_log(
			"the MGS refuses this weftd's keys, so its settings are stale: install a full key, and restart it");
}

static int wait_for_settings(struct weftd *weftd)
{
	bool known = false;
	int error = 0;

	while (!error && !known) {
		error = weftd_wait(weftd, -1);
		pthread_mutex_lock(&weftd->lock);
		known = weftd->settings;
		pthread_mutex_unlock(&weftd->lock);
	}
	return error;
}

int weftd_policy_start(struct weftd *weftd)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct wnet_peer_config peer = {
		.addrs = addrs, .alternatives = true, .connected = connected, .failed = failed
	};
	struct weft_loop_config loop = { .name = "policy", .turn = turn };
	int result = weftd_mgs_addrs(weftd, weftd->targets, addrs);
	struct weftd_policy *policy;

	if (result < 0)
		return result;
	policy = weft_alloc(sizeof(*policy));
	peer.nr_addrs = result;
	peer.context = policy;
	result = wnet_peer_create(weftd->node, &peer, &policy->mgs);
	if (result) {
		free(policy);
		return weft_fail(result, "cannot reach the MGS: %s", wnet_strerror(result));
	}
	policy->weftd = weftd;
	policy->begun.run = begin;
	policy->fetched.run = take_answer;
	policy->woken.run = take_wake;
	policy->ended.run = end;
	policy->fetch_at_ms = WEFT_NEVER;
	memcpy(policy->full_keys->secret, weftd->key, WNET_KEY_SIZE);
	policy->nr_full_keys = 1;
	loop.context = policy;
	policy->loop = weft_loop_start(&loop);
	weftd->policy = policy;
	weft_loop_post(policy->loop, &policy->begun);
	return wait_for_settings(weftd);
}

void weftd_policy_stop(struct weftd *weftd)
{
	if (!weftd->policy)
		return;
	weft_loop_post(weftd->policy->loop, &weftd->policy->ended);
	weft_loop_stop(weftd->policy->loop);
	explicit_bzero(weftd->policy->full_keys, sizeof(weftd->policy->full_keys));
	free(weftd->policy);
}
