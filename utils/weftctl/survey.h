/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asking the MGS for the targets, and each target for its space. */
#ifndef WEFTCTL_SURVEY_H
#define WEFTCTL_SURVEY_H

#include "servers/common/query.h"
#include "utils/weftctl/defaults.h"

struct weftctl_replica {
	int error;
	uint32_t role; /* a primary's flags */
	struct weft_standing standing; /* a follower's, as the primary tells it */
};

struct weftctl_target {
	struct weft_map_entry entry;
	int error;
	struct weft_space space;
	struct weftctl_replica
		replicas[WEFT_MAX_REPLICAS]; /* of the entry's members; see roles.h */
};

struct weftctl_survey {
	struct weft_map map;
	struct weftctl_target *targets; /* by kind and index, without removed ones; to free */
	size_t nr_targets;
};

/* Fails if the MGS does not answer. The MGS and the targets each have @timeout_ms. */
int weftctl_survey(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		   struct weftctl_survey *survey);
/* Likewise, but it asks no target. */
int weftctl_survey_map(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		       struct weftctl_survey *survey);
/* NULL if the map has none of that number. */
const struct weftctl_target *weftctl_survey_find(const struct weftctl_survey *survey,
						 uint32_t target);

bool weftctl_target_is_full(const struct weftctl_target *target);
/* "full", "nearly full" or the like; NULL if it has a tenth of its room, or does not answer. */
const char *weftctl_target_shortage(const struct weftctl_target *target);

#endif
