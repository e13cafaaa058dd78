// SPDX-License-Identifier: GPL-2.0-or-later
/* The targets in weftd's directories, and the way of a request to its own. */
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/kinds.h"
#include "servers/common/log.h"
#include "servers/replica/replica.h"
#include "servers/weftd.h"

static int check_distinct(const struct weftd *weftd, const struct weftd_directory *directory)
{
	const struct weft_label *label = &directory->label;
	const struct weftd_directory *other;

	for (other = weftd->directories; other < directory; other++) {
		if (strcmp(other->label.fs, label->fs))
			return weft_fail(
				-EXDEV,
				"%s is of filesystem %s, but %s is of %s: each filesystem needs its own weftd",
				directory->path, label->fs, other->path, other->label.fs);
		if (!memcmp(other->label.uuid, label->uuid, WEFT_UUID_SIZE))
			return weft_fail(-EEXIST, "%s is the same target as %s, or a copy of it",
					 directory->path, other->path);
		if (other->label.kinds & label->kinds && label->index != WEFT_ANY_INDEX &&
		    other->label.index == label->index)
			return weft_fail(-EEXIST, "%s and %s have the same kind and index, %u",
					 other->path, directory->path, label->index);
	}
	return 0;
}

static void add_target(struct weftd *weftd, struct weftd_directory *directory,
		       enum weft_target_kind kind)
{
	struct weftd_target *target = &weftd->targets[weftd->nr_targets++];

	target->weftd = weftd;
	target->directory = directory;
	target->doorbell = kind == WEFT_MDT ? weft_doorbell() : -1;
	target->ops = weft_ops_of(kind);
	target->path = weft_path(directory->path, target->ops->subdirectory);
	target->config = (struct weft_target_config){
		.path = target->path,
		.name = target->name,
		.label = &directory->label,
		.key = weftd->forgets_keys ? NULL : weftd->key,
		.lease_seconds = weftd->lease_seconds,
		.cache_bytes = weftd->cache_bytes,
		.target = WEFT_TARGET(kind, directory->label.index),
	};
	weft_target_name(target->config.target, target->name);
	if (kind == WEFT_MGT)
		weftd->mgt = target;
}

static int add_directory(struct weftd *weftd, const char *path)
{
	struct weftd_directory *directory = &weftd->directories[weftd->nr_directories];
	int error;

	if (access(path, F_OK))
		return weft_fail(-errno, "cannot open %s: %m", path);
	directory->path = path;
	/* Before the lock, which would only say of a directory named twice that it is in use. */
	error = weft_label_read(path, &directory->label) ?: check_distinct(weftd, directory);
	if (error)
		return error;
	directory->lock = weft_label_lock(path);
	if (directory->lock < 0)
		return directory->lock;
	weftd->nr_directories++;
	/* Until now, weftctl could have moved the map away. */
	return weft_label_read(path, &directory->label);
}

/* The rest is for connections, and for files that are in use. */
static void share_descriptors(struct weftd *weftd)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	for (unsigned int i = 0; i < weftd->nr_targets; i++)
		weftd->targets[i].config.descriptors = files.rlim_cur / 4 / weftd->nr_targets;
}

int weftd_find_targets(struct weftd *weftd, char **paths, unsigned int count)
{
	unsigned int i, kind;

	weftd->early_end = &weftd->early;
	weftd->directories = weft_alloc(count * sizeof(*weftd->directories));
	weftd->targets = weft_alloc(count * WEFT_OST * sizeof(*weftd->targets));
	for (i = 0; i < count; i++) {
		int error = add_directory(weftd, paths[i]);

		if (error)
			return error;
	}
	for (kind = WEFT_MGT; kind <= WEFT_OST; kind++)
		for (i = 0; i < count; i++)
			if (weft_label_has(&weftd->directories[i].label, kind))
				add_target(weftd, &weftd->directories[i], kind);
	share_descriptors(weftd);
	return 0;
}

/* Indices of the MGT only tell its MGSs apart, in one MGS's list of them. */
static bool serves(const struct weftd_target *target, uint32_t service)
{
	return target->config.target ==
	       (WEFT_TARGET_KIND(service) == WEFT_MGT ? WEFT_TARGET(WEFT_MGT, 0) : service);
}

/* A lease that holds when a request comes makes its answer current, however late that is. */
static void give(struct weftd_target *target, struct wnet_incoming *incoming)
{
	struct weft_mirror *mirror = target->config.mirror;

	if (!weft_mirror_may_serve(mirror)) {
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
		return;
	}
	if (mirror && incoming->opcode != WEFT_OP_STATFS && incoming->opcode != WEFT_OP_SESSION)
		mirror->nr_requests++;
	incoming->tally = &target->latencies;
	target->ops->request(target->state, incoming);
}

void weftd_deliver(struct weftd *weftd, struct wnet_incoming *incoming)
{
	struct weftd_target *target;

	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++) {
		if (!serves(target, incoming->service))
			continue;
		if (target->replica && weft_opcode_is_for_replica(incoming->opcode)) {
			weft_replica_request(target->replica, incoming);
			return;
		}
		if (target->state) {
			give(target, incoming);
			return;
		}
	}
	if (weftd->ready || (!weftd->mgt && WEFT_TARGET_KIND(incoming->service) == WEFT_MGT)) {
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
		return;
	}
	incoming->next = NULL;
	*weftd->early_end = incoming;
	weftd->early_end = &incoming->next;
}

static void deliver_early(struct weftd *weftd)
{
	struct wnet_incoming *incoming = weftd->early, *next;

	weftd->early = NULL;
	weftd->early_end = &weftd->early;
	for (; incoming; incoming = next) {
		next = incoming->next;
		weftd_deliver(weftd, incoming);
	}
}

void weftd_client_gone(void *context, struct wnet_client *client)
{
	struct weftd *weftd = context;
	struct weftd_target *target;

	pthread_mutex_lock(&weftd->lock);
	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++)
		if (target->state && target->ops->client_gone)
			target->ops->client_gone(target->state, client);
	pthread_mutex_unlock(&weftd->lock);
}

void weftd_tell_settings(struct weftd *weftd, struct weftd_target *target)
{
	if (weftd->settings && target->state && target->ops->settings_changed)
		target->ops->settings_changed(target->state, weftd->settings);
	if (weftd->settings && target->replica)
		weft_replica_set_settings(target->replica, weftd->settings);
}

static void view_changed(void *context, struct weft_cluster_view *view)
{
	struct weftd_target *target = context;

	pthread_mutex_lock(&target->weftd->lock);
	if (target->state) {
		target->ops->view_changed(target->state, view);
	} else {
		free(target->view);
		target->view = view;
		eventfd_write(target->doorbell, 1);
	}
	pthread_mutex_unlock(&target->weftd->lock);
}

static struct weft_cluster_view *take_view(struct weftd *weftd, struct weftd_target *target)
{
	struct weft_cluster_view *view;

	pthread_mutex_lock(&weftd->lock);
	view = target->view;
	target->view = NULL;
	pthread_mutex_unlock(&weftd->lock);
	return view;
}

static int join_cluster(struct weftd *weftd, struct weftd_target *target,
			struct weft_cluster_view **first)
{
	struct wnet_addr mgs[WNET_MAX_ADDRS];
	int error = 0, count = weftd_mgs_addrs(weftd, target, mgs);

	if (count < 0)
		return count;
	target->config.cluster = weft_cluster_start(
		weftd->node, mgs, count, target->directory->label.fs_uuid, view_changed, target);
	while (!error && !(*first = take_view(weftd, target)))
		error = weftd_wait_for(weftd, target->doorbell, -1);
	return error;
}

int weftd_open_target(struct weftd *weftd, struct weftd_target *target)
{
	struct weft_cluster_view *first = NULL;
	int error = target->ops->view_changed ? join_cluster(weftd, target, &first) : 0;
	void *state;

	target->config.view = first;
	error = error ?: target->ops->open(&target->config, &state);
	free(first);
	if (error)
		return error;

	pthread_mutex_lock(&weftd->lock);
	target->state = state;
	weftd_tell_settings(weftd, target);
	if (target->view)
		target->ops->view_changed(state, target->view);
	target->view = NULL;
	deliver_early(weftd);
	pthread_mutex_unlock(&weftd->lock);
	return 0;
}

void weftd_close_target(struct weftd *weftd, struct weftd_target *target)
{
	struct weft_cluster *cluster = target->config.cluster;
	void *state = target->state;

	pthread_mutex_lock(&weftd->lock);
	target->state = NULL;
	pthread_mutex_unlock(&weftd->lock);
	if (cluster)
		weft_cluster_stop(cluster);
	if (state)
		target->ops->stop(state);
	if (cluster)
		weft_cluster_free(cluster);
	target->config.cluster = NULL;
	free(take_view(weftd, target));
}

void weftd_all_open(struct weftd *weftd)
{
	pthread_mutex_lock(&weftd->lock);
	weftd->ready = true;
	deliver_early(weftd);
	pthread_mutex_unlock(&weftd->lock);
}

void weftd_close_targets(struct weftd *weftd)
{
	struct weftd_target *target;
	unsigned int i;

	/* After an error too, this ends the wait of a replica's thread. It stays blocked. */
	kill(getpid(), SIGTERM);
	weftd_metrics_stop(weftd);
	weftd_watch_stop(weftd);
	weftd_policy_stop(weftd);
	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++)
		if (target->config.cluster)
			weftd_close_target(weftd, target);
	if (weftd->node)
		wnet_node_stop(weftd->node);
	weftd_all_open(weftd);
	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++) {
		weftd_close_target(weftd, target);
		if (target->doorbell >= 0)
			close(target->doorbell);
		free(target->path);
	}
	if (weftd->node)
		wnet_node_destroy(weftd->node);
	for (i = 0; i < weftd->nr_directories; i++)
		close(weftd->directories[i].lock);
	weftd_traffic_destroy(weftd);
	free(weftd->settings);
	free(weftd->targets);
	free(weftd->directories);
}
