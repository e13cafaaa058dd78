// SPDX-License-Identifier: GPL-2.0-or-later
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "servers/common/base.h"
#include "utils/weftctl/survey.h"

struct probe {
	struct weft_space_fetch fetch;
	struct wnet_peer *peer;
	sem_t *answers;
};

/* An MGS hangs up while it has lost etcd, which may soon be back. */
static int call_mgs(struct wnet_peer *mgs, struct wnet_request *request, unsigned int timeout_ms)
{
	uint64_t end_ms = weft_now_ms() + timeout_ms, now_ms;
	int error = wnet_call(mgs, request, timeout_ms);

	while (error == -WNET_EHUNGUP && (now_ms = weft_now_ms()) < end_ms) {
		error = wnet_call(mgs, request, end_ms - now_ms);
		if (error == -ETIMEDOUT)
			return -WNET_EHUNGUP;
	}
	return error;
}

static int fetch_map(struct wnet_peer *mgs, unsigned int timeout_ms, struct weftctl_survey *survey)
{
	struct weft_map_fetch *fetch = weft_alloc(sizeof(*fetch));
	struct weft_map_entry entry;
	const struct weft_map *map;
	size_t room = 0;
	int error;

	do {
		weft_map_fetch_prepare(fetch, le64_to_cpu(survey->map.version), 0);
		error = call_mgs(mgs, &fetch->request, timeout_ms) ?:
				weft_map_fetch_result(fetch, &map);
		if (error)
			break;
		survey->map = *map;
		while (weft_map_fetch_next(fetch, &entry)) {
			if (survey->nr_targets == room) {
				room = 2 * room + 8;
				survey->targets = weft_realloc(survey->targets, room,
							       sizeof(*survey->targets));
			}
			/* For now, error is the place in the order of versions. */
			survey->targets[survey->nr_targets] =
				(struct weftctl_target){ entry, survey->nr_targets, {} };
			survey->nr_targets++;
		}
	} while (le32_to_cpu(survey->map.flags) & WEFT_MAP_PARTIAL);
	free(fetch);
	return error;
}

static int compare_targets(const void *a, const void *b)
{
	const struct weftctl_target *first = a, *second = b;

	if (first->entry.target != second->entry.target)
		return first->entry.target < second->entry.target ? -1 : 1;
	return second->error - first->error;
}

/* One that moved between two parts of the map came twice. */
static void sort_targets(struct weftctl_survey *survey)
{
	struct weftctl_target *targets = survey->targets;
	size_t count = 0, i;

	if (targets)
		qsort(targets, survey->nr_targets, sizeof(*targets), compare_targets);
	for (i = 0; i < survey->nr_targets; i++)
		if (!count || targets[i].entry.target != targets[count - 1].entry.target)
			targets[count++] = targets[i];
	survey->nr_targets = count;
}

static void drop_removed(struct weftctl_survey *survey)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->nr_targets; i++)
		if (!(survey->targets[i].entry.flags & WEFT_TARGET_REMOVED))
			survey->targets[count++] = survey->targets[i];
	survey->nr_targets = count;
}

static void answered(struct wnet_request *request)
{
	sem_post(container_of(request, struct probe, fetch.request)->answers);
}

static int start_probe(struct wnet_node *node, const struct weft_map_entry *entry,
		       struct probe *probe)
{
	struct wnet_peer_config config = {
		.addrs = entry->addrs,
		.nr_addrs = entry->nr_addrs,
		.alternatives = true,
		.fail_fast = true,
	};
	int error = entry->nr_addrs ? wnet_peer_create(node, &config, &probe->peer) : -EDESTADDRREQ;

	if (error)
		return error;
	weft_space_fetch_prepare(&probe->fetch, entry->target);
	probe->fetch.request.done = answered;
	wnet_submit(probe->peer, &probe->fetch.request);
	return 0;
}

static int end_probe(struct probe *probe, struct weft_space *result)
{
	const struct weft_space *space;
	int error;

	wnet_peer_destroy(probe->peer);
	error = weft_space_fetch_result(&probe->fetch, &space);
	if (!error)
		*result = *space;
	return error == -ESHUTDOWN ? -ETIMEDOUT : error;
}

static void probe_all(struct wnet_node *node, unsigned int timeout_ms,
		      struct weftctl_survey *survey)
{
	struct probe *probes = weft_alloc(survey->nr_targets * sizeof(*probes));
	uint64_t deadline = weft_now_ms() + timeout_ms;
	struct timespec until = { deadline / 1000, deadline % 1000 * 1000000 };
	struct weftctl_target *targets = survey->targets;
	size_t pending = 0, i;
	sem_t answers;

	sem_init(&answers, 0, 0);
	for (i = 0; i < survey->nr_targets; i++) {
		probes[i].answers = &answers;
		targets[i].error = start_probe(node, &targets[i].entry, &probes[i]);
		pending += !targets[i].error;
	}
	while (pending && !sem_clockwait(&answers, CLOCK_MONOTONIC, &until))
		pending--;
	for (i = 0; i < survey->nr_targets; i++)
		if (!targets[i].error)
			targets[i].error = end_probe(&probes[i], &targets[i].space);
	sem_destroy(&answers);
	free(probes);
}

static void refuse(void *context, struct wnet_incoming *incoming)
{
	(void)context;
	wnet_reply(incoming, -EOPNOTSUPP, NULL, 0, 0);
}

int weftctl_survey(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		   struct weftctl_survey *survey)
{
	struct wnet_node_config node_config = {
		.realm = fs->name,
		.key = fs->key,
		.features = WEFT_FEATURES,
		.request = refuse,
	};
	struct wnet_peer_config config = {
		.addrs = fs->mgs,
		.nr_addrs = fs->nr_mgs,
		.alternatives = true,
		.fail_fast = true,
	};
	struct wnet_node *node;
	struct wnet_peer *mgs;
	int error;

	*survey = (struct weftctl_survey){};
	weft_raise_file_limit();
	error = wnet_node_create(&node_config, &node);
	if (error)
		return error;
	error = wnet_peer_create(node, &config, &mgs);
	if (!error) {
		error = fetch_map(mgs, timeout_ms, survey);
		wnet_peer_destroy(mgs);
	}
	if (error) {
		survey->nr_targets = 0;
	} else {
		sort_targets(survey);
		drop_removed(survey);
		probe_all(node, timeout_ms, survey);
	}
	wnet_node_stop(node);
	wnet_node_destroy(node);
	return error;
}

/* Some disks count no inodes. */
bool weftctl_target_is_full(const struct weftctl_target *target)
{
	const struct weft_space *space = &target->space;

	return !target->error && (le64_to_cpu(space->bytes_available) < WNET_MAX_BULK ||
				  (space->inodes && !space->inodes_free));
}

const char *weftctl_target_shortage(const struct weftctl_target *target)
{
	const struct weft_space *space = &target->space;

	if (target->error)
		return NULL;
	if (weftctl_target_is_full(target))
		return "full";
	if (le64_to_cpu(space->bytes_available) < le64_to_cpu(space->bytes) / 10)
		return "nearly full";
	return le64_to_cpu(space->inodes_free) < le64_to_cpu(space->inodes) / 10 ?
		       "short of inodes" :
		       NULL;
}
