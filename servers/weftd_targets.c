// SPDX-License-Identifier: GPL-2.0-or-later
/* The targets in weftd's directories, and the way of a request to its own. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/kinds.h"
#include "servers/common/log.h"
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

	target->directory = directory;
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
	else if (kind == WEFT_MDT)
		weftd->mdt = target;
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
	return 0;
}

/* Indices of the MGT only tell its MGSs apart, in one MGS's list of them. */
static bool serves(const struct weftd_target *target, uint32_t service)
{
	return target->config.target ==
	       (WEFT_TARGET_KIND(service) == WEFT_MGT ? WEFT_TARGET(WEFT_MGT, 0) : service);
}

void weftd_deliver(struct weftd *weftd, struct wnet_incoming *incoming)
{
	struct weftd_target *target;

	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++) {
		if (target->state && serves(target, incoming->service)) {
			incoming->tally = &target->latencies;
			target->ops->request(target->state, incoming);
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

int weftd_open_target(struct weftd *weftd, struct weftd_target *target)
{
	struct rlimit files;
	void *state;
	int error;

	/* The rest is for connections, and for files that are in use. */
	getrlimit(RLIMIT_NOFILE, &files);
	target->config.descriptors = files.rlim_cur / 4 / weftd->nr_targets;
	error = target->ops->open(&target->config, &state);
	if (error)
		return error;

	pthread_mutex_lock(&weftd->lock);
	target->state = state;
	if (weftd->settings && target->ops->settings_changed)
		target->ops->settings_changed(state, weftd->settings);
	if (target == weftd->mdt && weftd->view) {
		target->ops->view_changed(state, weftd->view);
		weftd->view = NULL;
	}
	deliver_early(weftd);
	pthread_mutex_unlock(&weftd->lock);
	return 0;
}

static void view_changed(void *context, struct weft_cluster_view *view)
{
	struct weftd *weftd = context;

	pthread_mutex_lock(&weftd->lock);
	if (weftd->mdt->state && !weftd->mdt->ops->view_changed) {
		free(view);
	} else if (weftd->mdt->state) {
		weftd->mdt->ops->view_changed(weftd->mdt->state, view);
	} else {
		free(weftd->view);
		weftd->view = view;
		eventfd_write(weftd->doorbell, 1);
	}
	pthread_mutex_unlock(&weftd->lock);
}

int weftd_open_mdt(struct weftd *weftd)
{
	struct weftd_target *mdt = weftd->mdt;
	struct wnet_addr mgs[WNET_MAX_ADDRS];
	struct weft_cluster_view *first;
	int error, count = weftd_mgs_addrs(weftd, mdt, mgs);

	if (count < 0)
		return count;
	weftd->cluster = weft_cluster_start(weftd->node, mgs, count, mdt->directory->label.fs_uuid,
					    view_changed, weftd);
	error = weftd_wait(weftd, -1);
	if (error)
		return error;
	pthread_mutex_lock(&weftd->lock);
	first = weftd->view;
	weftd->view = NULL;
	pthread_mutex_unlock(&weftd->lock);

	mdt->config.cluster = weftd->cluster;
	mdt->config.view = first;
	error = weftd_open_target(weftd, mdt);
	free(first);
	return error;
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

	weftd_metrics_stop(weftd);
	weftd_policy_stop(weftd);
	if (weftd->cluster)
		weft_cluster_stop(weftd->cluster);
	if (weftd->node)
		wnet_node_stop(weftd->node);
	weftd_all_open(weftd);
	for (target = weftd->targets; target < weftd->targets + weftd->nr_targets; target++) {
		if (target->state)
			target->ops->stop(target->state);
		free(target->path);
	}
	if (weftd->cluster)
		weft_cluster_free(weftd->cluster);
	if (weftd->node)
		wnet_node_destroy(weftd->node);
	for (i = 0; i < weftd->nr_directories; i++)
		close(weftd->directories[i].lock);
	weftd_traffic_destroy(weftd);
	free(weftd->settings);
	free(weftd->view);
	free(weftd->targets);
	free(weftd->directories);
}
