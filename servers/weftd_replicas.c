// SPDX-License-Identifier: GPL-2.0-or-later
/* Following the map for weftd's own targets, any of which may be given a replica at any time. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/replica/replica.h"
#include "servers/weftd.h"

#define RETRY_MS 1000

struct weftd_watch {
	struct weftd *weftd;
	/* The replicas use it too. It always waits for news, and so soon notices a dead MGS. */
	struct wnet_peer *mgs;
	struct weft_loop *loop;
	struct weft_work begun, fetched, ended;
	sem_t quiet;

	/* The loop's own. */
	struct weft_map_fetch fetch;
	uint64_t version, fetch_at_ms;
	bool is_fetching, is_ending;
};

static int serve(void *context, struct weft_mirror *mirror)
{
	struct weftd_target *target = context;

	target->config.mirror = mirror;
	return weftd_open_target(target->weftd, target);
}

static void stop_serving(void *context)
{
	struct weftd_target *target = context;

	weftd_close_target(target->weftd, target);
}

/* From now on the map decides who serves, so no older weftd may take the directory. */
static int start_replica(struct weftd *weftd, struct weftd_target *target,
			 const struct weft_map_entry *entry)
{
	struct weftd_directory *directory = target->directory;
	bool is_mdt = WEFT_TARGET_KIND(entry->target) == WEFT_MDT;
	struct weft_replica_config config = {
		.directory = directory->path,
		.target = &target->config,
		.follower_ops = is_mdt ? &weft_mdt_follower_ops : &weft_ost_follower_ops,
		.node = weftd->node,
		.mgs = weftd->watch->mgs,
		.serve = serve,
		.stop_serving = stop_serving,
		.context = target,
	};
	struct weft_replica *replica;
	int error = 0;

	if (!directory->label.is_replica) {
		directory->label.is_replica = true;
		error = weft_label_update(directory->path, &directory->label);
		directory->label.is_replica = !error;
	}
	if (error)
		return error;
	weftd_close_target(weftd, target);
	error = weft_replica_start(&config, entry, &replica);
	if (error)
		return error;
	pthread_mutex_lock(&weftd->lock);
	target->replica = replica;
	weftd_tell_settings(weftd, target);
	pthread_mutex_unlock(&weftd->lock);
	return 0;
}

static bool lists(const struct weft_map_entry *entry, const struct weftd_target *target)
{
	return weft_members_find_uuid(&entry->members, target->directory->label.uuid);
}

int weftd_start_target(struct weftd *weftd, struct weftd_target *target)
{
	if (lists(&target->entry, target))
		return start_replica(weftd, target, &target->entry);
	return weftd_open_target(weftd, target);
}

/* No other member is in sync yet, so after a failure it can go on alone. */
static void convert(struct weftd *weftd, struct weftd_target *target,
		    const struct weft_map_entry *entry)
{
	if (!start_replica(weftd, target, entry))
		return;
	weft_log("%s cannot have replicas until weftd restarts", target->name);
	if (!target->state)
		weftd_open_target(weftd, target);
}

static void take_entry(struct weftd *weftd, const struct weft_map_entry *entry)
{
	for (struct weftd_target *target = weftd->targets;
	     target < weftd->targets + weftd->nr_targets; target++) {
		if (target->config.target != entry->target || target->removed)
			continue;
		pthread_mutex_lock(&weftd->lock);
		if (entry->version > target->entry.version)
			target->entry = *entry;
		pthread_mutex_unlock(&weftd->lock);
		if (target->replica)
			weft_replica_set_entry(target->replica, entry);
		else if (lists(entry, target))
			convert(weftd, target, entry);
	}
}

static void answered(struct wnet_request *request)
{
	struct weftd_watch *watch = container_of(request, struct weftd_watch, fetch.request);

	weft_loop_post(watch->loop, &watch->fetched);
}

static void take_map(struct weft_work *work)
{
	struct weftd_watch *watch = container_of(work, struct weftd_watch, fetched);
	const __u8 *fs_uuid = watch->weftd->directories->label.fs_uuid;
	struct weft_map_entry entry;
	const struct weft_map *map;

	watch->is_fetching = false;
	watch->fetch_at_ms = weft_now_ms() + RETRY_MS;
	if (watch->is_ending || weft_map_fetch_result(&watch->fetch, &map) ||
	    memcmp(map->uuid, fs_uuid, WEFT_UUID_SIZE))
		return;
	while (weft_map_fetch_next(&watch->fetch, &entry))
		take_entry(watch->weftd, &entry);
	watch->version = le64_to_cpu(map->version);
	watch->fetch_at_ms = 0;
}

static uint64_t turn(void *context)
{
	struct weftd_watch *watch = context;

	if (watch->is_ending && !watch->is_fetching)
		sem_post(&watch->quiet);
	if (watch->is_ending || watch->is_fetching)
		return WEFT_NEVER;
	if (weft_now_ms() < watch->fetch_at_ms)
		return watch->fetch_at_ms;
	weft_map_fetch_prepare(&watch->fetch, watch->version, WEFT_MAP_WAIT);
	watch->fetch.request.done = answered;
	watch->is_fetching = true;
	wnet_submit(watch->mgs, &watch->fetch.request);
	return WEFT_NEVER;
}

static void begin(struct weft_work *work)
{
	container_of(work, struct weftd_watch, begun)->fetch_at_ms = 0;
}

static void end(struct weft_work *work)
{
	struct weftd_watch *watch = container_of(work, struct weftd_watch, ended);

	watch->is_ending = true;
	if (watch->is_fetching)
		wnet_cancel(watch->mgs, &watch->fetch.request);
}

int weftd_watch_create(struct weftd *weftd)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct wnet_peer_config peer = { .addrs = addrs, .alternatives = true };
	int result = weftd_mgs_addrs(weftd, weftd->targets, addrs);
	struct weft_loop_config loop = { .name = "watch", .turn = turn };
	struct weftd_watch *watch;

	if (result < 0)
		return result;
	watch = weft_alloc(sizeof(*watch));
	peer.nr_addrs = result;
	result = wnet_peer_create(weftd->node, &peer, &watch->mgs);
	if (result) {
		free(watch);
		return weft_fail(result, "cannot reach the MGS: %s", wnet_strerror(result));
	}
	watch->weftd = weftd;
	watch->begun.run = begin;
	watch->fetched.run = take_map;
	watch->ended.run = end;
	watch->fetch_at_ms = WEFT_NEVER;
	sem_init(&watch->quiet, 0, 0);
	loop.context = watch;
	watch->loop = weft_loop_start(&loop);
	weftd->watch = watch;
	return 0;
}

void weftd_watch_begin(struct weftd *weftd)
{
	weft_loop_post(weftd->watch->loop, &weftd->watch->begun);
}

void weftd_watch_stop(struct weftd *weftd)
{
	struct weftd_watch *watch = weftd->watch;

	if (!watch)
		return;
	weft_loop_post(watch->loop, &watch->ended);
	while (sem_wait(&watch->quiet))
		;
	weft_loop_stop(watch->loop);
	for (struct weftd_target *target = weftd->targets;
	     target < weftd->targets + weftd->nr_targets; target++) {
		struct weft_replica *replica = target->replica;

		pthread_mutex_lock(&weftd->lock);
		target->replica = NULL;
		pthread_mutex_unlock(&weftd->lock);
		if (replica)
			weft_replica_stop(replica);
	}
	wnet_peer_destroy(watch->mgs);
	sem_destroy(&watch->quiet);
	free(watch);
}
