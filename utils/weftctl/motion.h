/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands share that change a target's replicas. Errors are logged where they arise. */
#ifndef WEFTCTL_MOTION_H
#define WEFTCTL_MOTION_H

#include "utils/weftctl/admin.h"
#include "utils/weftctl/roles.h"

#define WEFTCTL_POLL_US 200000

/* Replaces *@survey, which starts zeroed, with one that has the roles. It logs nothing. */
int weftctl_look(const struct weftctl_admin *admin, struct weftctl_survey *survey);
/* The same, but it logs an error, and returns an exit status. */
int weftctl_must_look(const struct weftctl_admin *admin, struct weftctl_survey *survey);
/* NULL if the map lacks it, or it has no replicas. */
const struct weftctl_target *weftctl_find_replicated(const struct weftctl_survey *survey,
						     uint32_t target);
/* These two return a status, unlogged. -ESTALE: look again. */
int weftctl_move(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		 enum weft_motion_verb verb, uint32_t member);
int weftctl_hand_over(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		      uint32_t member);

#endif
