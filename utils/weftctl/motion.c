// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/motion.h"

#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/weftctl/probe.h"

#define ROLE_MS 2000

int weftctl_look(const struct weftctl_admin *admin, struct weftctl_survey *survey)
{
	int error;

	free(survey->targets);
	error = weftctl_survey_map(&admin->fs, WEFTCTL_SURVEY_MS, survey);
	if (!error)
		weftctl_roles_ask(&admin->fs, ROLE_MS, survey);
	return error;
}

int weftctl_must_look(const struct weftctl_admin *admin, struct weftctl_survey *survey)
{
	int error = weftctl_look(admin, survey);

	return error ? weft_fail(EXIT_FAILURE, "MGT: %s", weft_query_strerror(error)) : 0;
}

const struct weftctl_target *weftctl_find_replicated(const struct weftctl_survey *survey,
						     uint32_t target)
{
	const struct weftctl_target *found = weftctl_survey_find(survey, target);
	char name[WEFT_TARGET_NAME_SIZE];

	if (found && weftctl_primary_of(found))
		return found;
	weft_target_name(target, name);
	weft_log(found ? "%s has no replicas; see weftctl format --replica-of" :
			 "the filesystem has no %s; see weftctl status",
		 name);
	return NULL;
}

int weftctl_move(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		 enum weft_motion_verb verb, uint32_t member)
{
	struct weft_motion_call motion;

	weft_motion_prepare(&motion, entry, verb, member);
	return weftctl_probe_call(admin->node, admin->fs.mgs, admin->fs.nr_mgs, &motion.request,
				  admin->timeout_ms);
}

int weftctl_hand_over(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		      uint32_t member)
{
	struct weft_motion_call motion;

	weft_motion_prepare(&motion, entry, WEFT_MOTION_HAND_OVER, member);
	motion.request.service = entry->target;
	motion.request.opcode = WEFT_OP_HAND_OVER;
	return weftctl_probe_call(admin->node, entry->addrs, entry->nr_addrs, &motion.request,
				  admin->timeout_ms);
}
