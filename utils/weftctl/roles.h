/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the replicas of a filesystem's targets stand, and what is wrong with that. */
#ifndef WEFTCTL_ROLES_H
#define WEFTCTL_ROLES_H

#include <jansson.h>

#include "utils/weftctl/survey.h"

#define WEFTCTL_TIME_TEXT 32

/* Asks every member, and fills in each target's replicas. */
void weftctl_roles_ask(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		       struct weftctl_survey *survey);

/* Of a target with replicas. The first two are NULL if the map names none. */
const struct weft_map_member *weftctl_primary_member(const struct weftctl_target *target);
const struct weftctl_replica *weftctl_primary_of(const struct weftctl_target *target);
bool weftctl_is_served(const struct weftctl_target *target);
/* How many are in sync, and answer. */
unsigned int weftctl_copies_of(const struct weftctl_target *target);

static inline bool weftctl_is_degraded(const struct weftctl_target *target)
{
	return weftctl_copies_of(target) < target->entry.members.count;
}

/* Returns @text. */
const char *weftctl_behind_since(const struct weft_map_member *member,
				 char text[WEFTCTL_TIME_TEXT]);

/* Appends an object for each of the target's replicas. */
void weftctl_roles_rows(const struct weftctl_target *target, json_t *rows);
void weftctl_roles_print(json_t *rows, bool json);
/* Appends objects with a "message", a "fix", and whether it is a "failure". */
void weftctl_roles_findings(const struct weftctl_target *target, json_t *findings);

#endif
