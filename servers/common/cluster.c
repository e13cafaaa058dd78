// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <weft/wire_peer.h>

#include "servers/common/base.h"
#include "servers/common/cluster.h"
#include "servers/common/log.h"
#include "servers/common/loop.h"
#include "servers/common/query.h"

#define POLL_MS 3000
#define MDT_RETRY_MS 100 /* for an MDT that is not open yet, since clients wait */
#define FIRST_VIEW_MS 1000 /* the longest that silent OSTs hold up a start */
#define VIEW_GAP_MS 20 /* so that a thousand answers do not make a thousand views */

/* An OST or an MDT. */
struct member {
	struct weft_cluster *cluster;
	struct weft_ost_view view;
	struct weft_map_entry entry;
	struct wnet_peer *peer; /* NULL without an address */
	struct weft_space_fetch poll;
	struct weft_work polled;
	bool polling;
	uint64_t requests, polled_ms, rate; /* of an MDT */
};

/* By index. */
struct members {
	struct member **at;
	unsigned int nr_indices, count;
};

struct call {
	struct weft_work work;
	struct weft_cluster *cluster;
	struct wnet_request request;

	SLIST_ENTRY(call) link;
	weft_answer_fn done;
	void *context;
	__u64 body[]; /* and then room for the reply */
};

struct weft_cluster {
	struct wnet_node *node;
	struct weft_loop *loop;
	void (*changed)(void *context, struct weft_cluster_view *view);
	void *context;

	/* The loop's own. */
	struct wnet_peer *mgs; /* NULL once stopped */
	struct weft_map_fetch fetch;
	struct weft_work begin, fetched, end;
	bool fetch_failed;
	__u8 fs_uuid[WEFT_UUID_SIZE];
	__u8 hash_key[WEFT_HASH_KEY_SIZE];
	uint64_t version, whole_version;
	unsigned int nr_polling; /* of the OSTs */

	SLIST_HEAD(calls, call) postponed;
	uint64_t next_poll_ms, next_view_ms, next_retry_ms;
	bool map_is_whole, view_is_stale;

	pthread_mutex_t lock; /* for the rest, which the loop reads without it */
	bool stopping;
	struct members osts, mdts;
};

static bool is_mdt(uint32_t target)
{
	return WEFT_TARGET_KIND(target) == WEFT_MDT;
}

static struct member *find(struct weft_cluster *cluster, uint32_t target)
{
	const struct members *members = is_mdt(target) ? &cluster->mdts : &cluster->osts;
	unsigned int index = WEFT_TARGET_INDEX(target);

	return index < members->nr_indices ? members->at[index] : NULL;
}

static void retry_soon(struct weft_cluster *cluster, uint32_t target)
{
	if (is_mdt(target))
		cluster->next_retry_ms = MIN(cluster->next_retry_ms, weft_now_ms() + MDT_RETRY_MS);
}

static void call_answered(struct wnet_request *request)
{
	struct call *call = container_of(request, struct call, request);

	weft_loop_post(call->cluster->loop, &call->work);
}

static bool is_removed(const struct member *member)
{
	return member->entry.flags & WEFT_TARGET_REMOVED;
}

/* A call starts as if a change of address had ended it. */
static void advance_call(struct weft_work *work)
{
	struct call *call = container_of(work, struct call, work);
	struct weft_cluster *cluster = call->cluster;
	struct member *member = find(cluster, call->request.service);
	int status = is_removed(member) ? 0 : call->request.status;

	if (status != -ESHUTDOWN && status != -WEFT_ENOTARGET) {
		call->done(call->context, status, call->request.reply,
			   status || is_removed(member) ? 0 : call->request.reply_size);
		free(call);
	} else if (!cluster->mgs) {
		call->done(call->context, -ESHUTDOWN, NULL, 0);
		free(call);
	} else if (status == -ESHUTDOWN && member->peer) {
		wnet_submit(member->peer, &call->request);
	} else {
		SLIST_INSERT_HEAD(&cluster->postponed, call, link);
		retry_soon(cluster, call->request.service);
	}
}

static void resume_calls(struct weft_cluster *cluster)
{
	struct call *call = SLIST_FIRST(&cluster->postponed), *next;

	SLIST_INIT(&cluster->postponed);
	for (; call; call = next) {
		next = SLIST_NEXT(call, link);
		call->request.status = -ESHUTDOWN;
		advance_call(&call->work);
	}
}

/*
 * Clients wait for a fence, so it must not queue behind a million DESTROYs. Of an MDT's calls
 * only two can wait, and what they wait for must not queue behind them.
 */
static bool is_urgent(enum weft_opcode opcode)
{
	return opcode != WEFT_OP_DESTROY && opcode != WEFT_OP_ASK && opcode != WEFT_OP_PROMISE;
}

int weft_cluster_call(struct weft_cluster *cluster, uint32_t target, enum weft_opcode opcode,
		      const void *records, size_t size, weft_answer_fn done, void *context)
{
	size_t room = WEFT_SMALL_REPLY + (opcode == WEFT_OP_GET_USAGE ? size : 0);
	struct call *call = weft_alloc(sizeof(*call) + WEFT_CALLER_SIZE + size + room);
	struct weft_writer writer = weft_begin_request(call->body, WEFT_CALLER_SIZE);
	int error = 0;

	if (size)
		memcpy((char *)call->body + writer.used, records, size);
	call->work.run = advance_call;
	call->cluster = cluster;
	call->done = done;
	call->context = context;
	call->request = (struct wnet_request){
		.service = target,
		.opcode = opcode,
		.flags = is_urgent(opcode) ? WNET_URGENT : 0,
		.body = call->body,
		.body_size = writer.used + size,
		.reply = (char *)call->body + writer.used + size,
		.reply_room = MIN(room, WNET_MAX_BODY),
		.done = call_answered,
		.status = -ESHUTDOWN,
	};

	pthread_mutex_lock(&cluster->lock);
	if (cluster->stopping)
		error = -ESHUTDOWN;
	else if (!find(cluster, target))
		error = -ENXIO;
	else
		weft_loop_post(cluster->loop, &call->work);
	pthread_mutex_unlock(&cluster->lock);
	if (error)
		free(call);
	return error;
}

static void poll_answered(struct wnet_request *request)
{
	struct member *member = container_of(request, struct member, poll.request);

	weft_loop_post(member->cluster->loop, &member->polled);
}

static void poll_space(struct member *member)
{
	if (is_mdt(member->entry.target) && member->cluster->mdts.count < 2)
		return;
	if (member->polling || !member->peer) {
		member->cluster->view_is_stale |= !member->view.down;
		member->view.down = true;
		return;
	}
	member->polling = true;
	member->cluster->nr_polling += !is_mdt(member->entry.target);
	weft_space_fetch_prepare(&member->poll, member->entry.target);
	member->poll.request.flags = WNET_URGENT;
	member->poll.request.done = poll_answered;
	wnet_submit(member->peer, &member->poll.request);
}

static void take_rate(struct member *mdt)
{
	const struct weft_busy *busy = weft_find(mdt->poll.reply, mdt->poll.request.reply_size,
						 WEFT_REC_BUSY, sizeof(*busy));
	uint64_t now = weft_now_ms(), requests = busy ? le64_to_cpu(busy->requests) : 0;

	if (now - mdt->polled_ms < POLL_MS / 2)
		return;
	mdt->rate = mdt->polled_ms && requests > mdt->requests ?
			    (requests - mdt->requests) * 1000 / (now - mdt->polled_ms) :
			    0;
	mdt->requests = requests;
	mdt->polled_ms = now;
}

static void take_space(struct weft_work *work)
{
	struct member *member = container_of(work, struct member, polled);
	const struct weft_space *space;
	int error = weft_space_fetch_result(&member->poll, &space);

	member->polling = false;
	member->cluster->nr_polling -= !is_mdt(member->entry.target);
	if (error == -ESHUTDOWN) {
		poll_space(member);
		return;
	}
	member->cluster->view_is_stale = true;
	member->view.down = error;
	if (error) {
		retry_soon(member->cluster, member->entry.target);
		return;
	}
	take_rate(member);
	member->view.bytes = le64_to_cpu(space->bytes);
	member->view.bytes_available = le64_to_cpu(space->bytes_available);
	member->view.inodes_free = space->inodes ? le64_to_cpu(space->inodes_free) : UINT64_MAX;
}

static struct member *add_member(struct weft_cluster *cluster, uint32_t target)
{
	struct members *members = is_mdt(target) ? &cluster->mdts : &cluster->osts;
	unsigned int index = WEFT_TARGET_INDEX(target);
	struct member *member = weft_alloc(sizeof(*member));

	member->cluster = cluster;
	member->view.index = index;
	member->polled.run = take_space;
	pthread_mutex_lock(&cluster->lock);
	members->count++;
	if (index >= members->nr_indices)
		members->at = weft_realloc(members->at, index + 1, sizeof(struct member *));
	while (members->nr_indices <= index)
		members->at[members->nr_indices++] = NULL;
	members->at[index] = member;
	pthread_mutex_unlock(&cluster->lock);
	return member;
}

static void disconnect(struct member *member)
{
	if (member->peer) {
		wnet_peer_destroy(member->peer);
		member->peer = NULL;
	}
}

static void for_each(const struct members *members, void (*visit)(struct member *member))
{
	for (unsigned int i = 0; i < members->nr_indices; i++)
		if (members->at[i])
			visit(members->at[i]);
}

static void take_entry(struct weft_cluster *cluster, const struct weft_map_entry *entry)
{
	struct wnet_peer_config config = { .addrs = entry->addrs, .nr_addrs = entry->nr_addrs };
	struct member *member = find(cluster, entry->target);
	bool stays = member && !memcmp(member->entry.addrs, entry->addrs, sizeof(entry->addrs));
	int error;

	member = member ?: add_member(cluster, entry->target);
	member->entry = *entry;
	member->view.closed = entry->flags & (WEFT_TARGET_DRAINING | WEFT_TARGET_REMOVED);
	if (stays && !is_removed(member))
		return;
	disconnect(member);
	if (is_removed(member))
		return;
	error = entry->nr_addrs ? wnet_peer_create(cluster->node, &config, &member->peer) :
				  -EDESTADDRREQ;
	if (error) {
		member->peer = NULL;
		weft_log("cannot reach %s%u: %s", is_mdt(entry->target) ? "MDT" : "OST",
			 member->view.index, weft_query_strerror(error));
	}
	if (!member->polling)
		poll_space(member);
}

static void map_answered(struct wnet_request *request)
{
	struct weft_cluster *cluster = container_of(request, struct weft_cluster, fetch.request);

	weft_loop_post(cluster->loop, &cluster->fetched);
}

static void fetch_map(struct weft_cluster *cluster)
{
	weft_map_fetch_prepare(&cluster->fetch, cluster->version,
			       cluster->map_is_whole ? WEFT_MAP_WAIT : 0);
	cluster->fetch.request.done = map_answered;
	wnet_submit(cluster->mgs, &cluster->fetch.request);
}

static void take_map(struct weft_work *work)
{
	struct weft_cluster *cluster = container_of(work, struct weft_cluster, fetched);
	struct weft_map_entry entry;
	const struct weft_map *map;
	int error = weft_map_fetch_result(&cluster->fetch, &map);

	if (!cluster->mgs)
		return;
	if (error || memcmp(map->uuid, cluster->fs_uuid, WEFT_UUID_SIZE)) {
		weft_log("cannot get the map from the MGS: %s",
			 error ? weft_query_strerror(error) : "it has another filesystem's");
		cluster->fetch_failed = true;
		return;
	}
	while (weft_map_fetch_next(&cluster->fetch, &entry))
		if (WEFT_TARGET_KIND(entry.target) == WEFT_OST || is_mdt(entry.target))
			take_entry(cluster, &entry);
	memcpy(cluster->hash_key, map->hash_key, WEFT_HASH_KEY_SIZE);
	cluster->version = le64_to_cpu(map->version);
	if (!(le32_to_cpu(map->flags) & WEFT_MAP_PARTIAL)) {
		if (!cluster->map_is_whole)
			cluster->next_view_ms = weft_now_ms() + FIRST_VIEW_MS;
		cluster->map_is_whole = true;
		cluster->whole_version = cluster->version;
		cluster->view_is_stale = true;
	}
	resume_calls(cluster);
	fetch_map(cluster);
}

static void give_view(struct weft_cluster *cluster)
{
	struct weft_cluster_view *view;
	unsigned int i;

	view = weft_alloc(sizeof(*view) + cluster->osts.count * sizeof(*view->osts) +
			  cluster->mdts.count * sizeof(struct weft_mdt_view));
	view->version = cluster->whole_version;
	memcpy(view->hash_key, cluster->hash_key, WEFT_HASH_KEY_SIZE);
	for (i = 0; i < cluster->osts.nr_indices; i++)
		if (cluster->osts.at[i])
			view->osts[view->nr_osts++] = cluster->osts.at[i]->view;
	for (i = 0; i < cluster->mdts.nr_indices; i++) {
		const struct member *mdt = cluster->mdts.at[i];

		if (mdt)
			weft_view_mdts(view)[view->nr_mdts++] =
				(struct weft_mdt_view){ i, mdt->view.down, mdt->view.bytes,
							mdt->view.bytes_available, mdt->rate };
	}
	cluster->view_is_stale = false;
	cluster->changed(cluster->context, view);
}

static void poll_if_down(struct member *member)
{
	if (member->view.down && !member->polling)
		poll_space(member);
}

static uint64_t turn(void *context)
{
	struct weft_cluster *cluster = context;
	uint64_t now = weft_now_ms(), due;

	if (!cluster->mgs)
		return WEFT_NEVER;
	if (now >= cluster->next_poll_ms) {
		cluster->next_poll_ms = now + POLL_MS;
		for_each(&cluster->osts, poll_space);
		for_each(&cluster->mdts, poll_space);
		resume_calls(cluster);
		if (cluster->fetch_failed)
			fetch_map(cluster);
		cluster->fetch_failed = false;
	}
	if (now >= cluster->next_retry_ms) {
		cluster->next_retry_ms = WEFT_NEVER;
		for_each(&cluster->mdts, poll_if_down);
		resume_calls(cluster);
	}
	due = MIN(cluster->next_poll_ms, cluster->next_retry_ms);
	if (!cluster->map_is_whole || !cluster->view_is_stale)
		return due;
	if (now < cluster->next_view_ms && cluster->nr_polling)
		return MIN(cluster->next_view_ms, due);
	give_view(cluster);
	cluster->next_view_ms = now + VIEW_GAP_MS;
	return due;
}

static void begin(struct weft_work *work)
{
	fetch_map(container_of(work, struct weft_cluster, begin));
}

static void end(struct weft_work *work)
{
	struct weft_cluster *cluster = container_of(work, struct weft_cluster, end);

	wnet_peer_destroy(cluster->mgs);
	cluster->mgs = NULL;
	for_each(&cluster->osts, disconnect);
	for_each(&cluster->mdts, disconnect);
	resume_calls(cluster);
}

struct weft_cluster *
weft_cluster_start(struct wnet_node *node, const struct wnet_addr *mgs, unsigned int nr_mgs,
		   const __u8 *fs_uuid,
		   void (*changed)(void *context, struct weft_cluster_view *view), void *context)
{
	struct wnet_peer_config peer = { .addrs = mgs, .nr_addrs = nr_mgs, .alternatives = true };
	struct weft_cluster *cluster = weft_alloc(sizeof(*cluster));
	struct weft_loop_config loop = { .name = "cluster", .turn = turn, .context = cluster };
	int error = wnet_peer_create(node, &peer, &cluster->mgs);

	if (error)
		weft_fatal("cannot reach the MGS: %s", wnet_strerror(error));
	cluster->node = node;
	cluster->changed = changed;
	cluster->context = context;
	cluster->begin.run = begin;
	cluster->fetched.run = take_map;
	cluster->end.run = end;
	memcpy(cluster->fs_uuid, fs_uuid, WEFT_UUID_SIZE);
	pthread_mutex_init(&cluster->lock, NULL);
	cluster->loop = weft_loop_start(&loop);
	weft_loop_post(cluster->loop, &cluster->begin);
	return cluster;
}

void weft_cluster_stop(struct weft_cluster *cluster)
{
	pthread_mutex_lock(&cluster->lock);
	cluster->stopping = true;
	pthread_mutex_unlock(&cluster->lock);
	weft_loop_post(cluster->loop, &cluster->end);
	weft_loop_stop(cluster->loop);
}

static void free_members(const struct members *members)
{
	for (unsigned int i = 0; i < members->nr_indices; i++)
		free(members->at[i]);
	free(members->at);
}

void weft_cluster_free(struct weft_cluster *cluster)
{
	free_members(&cluster->osts);
	free_members(&cluster->mdts);
	pthread_mutex_destroy(&cluster->lock);
	free(cluster);
}
