// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "servers/common/base.h"
#include "servers/common/cluster.h"
#include "servers/common/log.h"
#include "servers/common/loop.h"
#include "servers/common/query.h"

#define POLL_MS 3000
#define FIRST_VIEW_MS 1000 /* the longest that silent OSTs hold up a start */
#define VIEW_GAP_MS 20 /* so that a thousand answers do not make a thousand views */

struct ost {
	struct weft_cluster *cluster;
	struct weft_ost_view view;
	struct weft_map_entry entry;
	struct wnet_peer *peer; /* NULL without an address */
	struct weft_space_fetch poll;
	struct weft_work polled;
	bool polling;
};

struct call {
	struct weft_work work;
	struct weft_cluster *cluster;
	struct wnet_request request;

	SLIST_ENTRY(call) link;
	void (*done)(void *context, int status);
	void *context;
	__u64 reply[WEFT_SMALL_REPLY / 8];
	__u64 body[];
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
	unsigned int nr_osts, nr_polling;

	SLIST_HEAD(calls, call) postponed;
	uint64_t next_poll_ms, next_view_ms;
	bool map_is_whole, view_is_stale;

	pthread_mutex_t lock; /* for the rest, which the loop reads without it */
	bool stopping;
	struct ost **osts; /* by index */
	unsigned int nr_indices;
};

static void call_answered(struct wnet_request *request)
{
	struct call *call = container_of(request, struct call, request);

	weft_loop_post(call->cluster->loop, &call->work);
}

static bool is_removed(const struct ost *ost)
{
	return ost->entry.flags & WEFT_TARGET_REMOVED;
}

/* A call starts as if a change of address had ended it. */
static void advance_call(struct weft_work *work)
{
	struct call *call = container_of(work, struct call, work);
	struct weft_cluster *cluster = call->cluster;
	struct ost *ost = cluster->osts[WEFT_TARGET_INDEX(call->request.service)];
	int status = is_removed(ost) ? 0 : call->request.status;

	if (status != -ESHUTDOWN && status != -WEFT_ENOTARGET) {
		call->done(call->context, status);
		free(call);
	} else if (!cluster->mgs) {
		call->done(call->context, -ESHUTDOWN);
		free(call);
	} else if (status == -ESHUTDOWN && ost->peer) {
		wnet_submit(ost->peer, &call->request);
	} else {
		SLIST_INSERT_HEAD(&cluster->postponed, call, link);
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

int weft_cluster_call(struct weft_cluster *cluster, unsigned int ost, enum weft_opcode opcode,
		      const void *records, size_t size, void (*done)(void *context, int status),
		      void *context)
{
	struct call *call = weft_alloc(sizeof(*call) + WEFT_CALLER_SIZE + size);
	struct weft_writer writer = weft_begin_request(call->body, WEFT_CALLER_SIZE);
	int error = 0;

	if (size)
		memcpy((char *)call->body + writer.used, records, size);
	call->work.run = advance_call;
	call->cluster = cluster;
	call->done = done;
	call->context = context;
	call->request = (struct wnet_request){
		.service = WEFT_TARGET(WEFT_OST, ost),
		.opcode = opcode,
		/* Clients wait for a fence, so it must not queue behind a million DESTROYs. */
		.flags = opcode == WEFT_OP_FENCE ? WNET_URGENT : 0,
		.body = call->body,
		.body_size = writer.used + size,
		.reply = call->reply,
		.reply_room = sizeof(call->reply),
		.done = call_answered,
		.status = -ESHUTDOWN,
	};

	pthread_mutex_lock(&cluster->lock);
	if (cluster->stopping)
		error = -ESHUTDOWN;
	else if (ost >= cluster->nr_indices || !cluster->osts[ost])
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
	struct ost *ost = container_of(request, struct ost, poll.request);

	weft_loop_post(ost->cluster->loop, &ost->polled);
}

static void poll_space(struct ost *ost)
{
	if (ost->polling || !ost->peer) {
		ost->cluster->view_is_stale |= !ost->view.down;
		ost->view.down = true;
		return;
	}
	ost->polling = true;
	ost->cluster->nr_polling++;
	weft_space_fetch_prepare(&ost->poll, ost->entry.target);
	ost->poll.request.flags = WNET_URGENT;
	ost->poll.request.done = poll_answered;
	wnet_submit(ost->peer, &ost->poll.request);
}

static void take_space(struct weft_work *work)
{
	struct ost *ost = container_of(work, struct ost, polled);
	const struct weft_space *space;
	int error = weft_space_fetch_result(&ost->poll, &space);

	ost->polling = false;
	ost->cluster->nr_polling--;
	if (error == -ESHUTDOWN) {
		poll_space(ost);
		return;
	}
	ost->cluster->view_is_stale = true;
	ost->view.down = error;
	if (error)
		return;
	ost->view.bytes = le64_to_cpu(space->bytes);
	ost->view.bytes_available = le64_to_cpu(space->bytes_available);
	ost->view.inodes_free = space->inodes ? le64_to_cpu(space->inodes_free) : UINT64_MAX;
}

static struct ost *add_ost(struct weft_cluster *cluster, unsigned int index)
{
	struct ost *ost = weft_alloc(sizeof(*ost));

	ost->cluster = cluster;
	ost->view.index = index;
	ost->polled.run = take_space;
	cluster->nr_osts++;
	pthread_mutex_lock(&cluster->lock);
	if (index >= cluster->nr_indices)
		cluster->osts = weft_realloc(cluster->osts, index + 1, sizeof(struct ost *));
	while (cluster->nr_indices <= index)
		cluster->osts[cluster->nr_indices++] = NULL;
	cluster->osts[index] = ost;
	pthread_mutex_unlock(&cluster->lock);
	return ost;
}

static void disconnect(struct ost *ost)
{
	if (ost && ost->peer) {
		wnet_peer_destroy(ost->peer);
		ost->peer = NULL;
	}
}

static void take_entry(struct weft_cluster *cluster, const struct weft_map_entry *entry)
{
	struct wnet_peer_config config = { .addrs = entry->addrs, .nr_addrs = entry->nr_addrs };
	unsigned int index = WEFT_TARGET_INDEX(entry->target);
	struct ost *ost = index < cluster->nr_indices ? cluster->osts[index] : NULL;
	bool stays = ost && !memcmp(ost->entry.addrs, entry->addrs, sizeof(entry->addrs));
	int error;

	ost = ost ?: add_ost(cluster, index);
	ost->entry = *entry;
	ost->view.closed = entry->flags & (WEFT_TARGET_DRAINING | WEFT_TARGET_REMOVED);
	if (stays && !is_removed(ost))
		return;
	disconnect(ost);
	if (is_removed(ost))
		return;
	error = entry->nr_addrs ? wnet_peer_create(cluster->node, &config, &ost->peer) :
				  -EDESTADDRREQ;
	if (error) {
		ost->peer = NULL;
		weft_log("cannot reach OST%u: %s", index, weft_query_strerror(error));
	}
	if (!ost->polling)
		poll_space(ost);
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
		if (WEFT_TARGET_KIND(entry.target) == WEFT_OST)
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

	view = weft_alloc(sizeof(*view) + cluster->nr_osts * sizeof(*view->osts));
	view->version = cluster->whole_version;
	memcpy(view->hash_key, cluster->hash_key, WEFT_HASH_KEY_SIZE);
	for (i = 0; i < cluster->nr_indices; i++)
		if (cluster->osts[i])
			view->osts[view->nr_osts++] = cluster->osts[i]->view;
	cluster->view_is_stale = false;
	cluster->changed(cluster->context, view);
}

static uint64_t turn(void *context)
{
	struct weft_cluster *cluster = context;
	uint64_t now = weft_now_ms();
	unsigned int i;

	if (!cluster->mgs)
		return WEFT_NEVER;
	if (now >= cluster->next_poll_ms) {
		cluster->next_poll_ms = now + POLL_MS;
		for (i = 0; i < cluster->nr_indices; i++)
			if (cluster->osts[i])
				poll_space(cluster->osts[i]);
		resume_calls(cluster);
		if (cluster->fetch_failed)
			fetch_map(cluster);
		cluster->fetch_failed = false;
	}
	if (!cluster->map_is_whole || !cluster->view_is_stale)
		return cluster->next_poll_ms;
	if (now < cluster->next_view_ms && cluster->nr_polling)
		return MIN(cluster->next_view_ms, cluster->next_poll_ms);
	give_view(cluster);
	cluster->next_view_ms = now + VIEW_GAP_MS;
	return cluster->next_poll_ms;
}

static void begin(struct weft_work *work)
{
	fetch_map(container_of(work, struct weft_cluster, begin));
}

static void end(struct weft_work *work)
{
	struct weft_cluster *cluster = container_of(work, struct weft_cluster, end);
	unsigned int i;

	wnet_peer_destroy(cluster->mgs);
	cluster->mgs = NULL;
	for (i = 0; i < cluster->nr_indices; i++)
		disconnect(cluster->osts[i]);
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

void weft_cluster_free(struct weft_cluster *cluster)
{
	unsigned int i;

	for (i = 0; i < cluster->nr_indices; i++)
		free(cluster->osts[i]);
	free(cluster->osts);
	pthread_mutex_destroy(&cluster->lock);
	free(cluster);
}
