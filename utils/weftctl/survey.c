// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "utils/weftctl/probe.h"
#include "utils/weftctl/survey.h"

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
				(struct weftctl_target){ .entry = entry,
							 .error = survey->nr_targets };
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
			survey->targets[count++] =
				(struct weftctl_target){ .entry = survey->targets[i].entry };
	survey->nr_targets = count;
}

static void ask_for_space(struct wnet_node *node, unsigned int timeout_ms,
			  struct weftctl_survey *survey)
{
	struct weftctl_probe *probes = weft_alloc(survey->nr_targets * sizeof(*probes));
	struct weftctl_target *targets = survey->targets;
	const struct weft_space *space;

	for (size_t i = 0; i < survey->nr_targets; i++) {
		probes[i].addrs = targets[i].entry.addrs;
		probes[i].nr_addrs = targets[i].entry.nr_addrs;
		weft_space_fetch_prepare(&probes[i].fetch, targets[i].entry.target);
	}
	weftctl_probe_all(node, probes, survey->nr_targets, timeout_ms);
	for (size_t i = 0; i < survey->nr_targets; i++) {
		targets[i].error = weft_space_fetch_result(&probes[i].fetch, &space);
		if (!targets[i].error)
			targets[i].space = *space;
	}
	free(probes);
}

static int run(const struct weftctl_filesystem *fs, unsigned int timeout_ms, bool asks_targets,
	       struct weftctl_survey *survey)
{
	struct wnet_node *node;
	struct wnet_peer *mgs;
	int error;

	*survey = (struct weftctl_survey){};
	error = weftctl_probe_node(fs, &node);
	if (error)
		return error;
	error = weftctl_probe_peer(node, fs->mgs, fs->nr_mgs, &mgs);
	if (!error) {
		error = fetch_map(mgs, timeout_ms, survey);
		wnet_peer_destroy(mgs);
	}
	if (error)
		survey->nr_targets = 0;
	sort_targets(survey);
	drop_removed(survey);
	if (asks_targets)
		ask_for_space(node, timeout_ms, survey);
	wnet_node_stop(node);
	wnet_node_destroy(node);
	return error;
}

int weftctl_survey(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		   struct weftctl_survey *survey)
{
	return run(fs, timeout_ms, true, survey);
}

int weftctl_survey_map(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		       struct weftctl_survey *survey)
{
	return run(fs, timeout_ms, false, survey);
}

static int compare_number(const void *key, const void *element)
{
	uint32_t sought = *(const uint32_t *)key;
	uint32_t target = ((const struct weftctl_target *)element)->entry.target;

	return (sought > target) - (sought < target);
}

const struct weftctl_target *weftctl_survey_find(const struct weftctl_survey *survey,
						 uint32_t target)
{
	if (!survey->nr_targets)
		return NULL;
	return bsearch(&target, survey->targets, survey->nr_targets, sizeof(*survey->targets),
		       compare_number);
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
