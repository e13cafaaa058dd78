// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/motion.h"

#include <stdlib.h>

#include "servers/common/log.h"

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

const struct weftctl_target *weftctl_find_replicated(const struct weftctl_survey *survey,
						     uint32_t target)
{
	const struct weftctl_target *found = NULL;
	char name[WEFT_TARGET_NAME_SIZE];

	for (size_t i = 0; i < survey->nr_targets; i++)
		if (survey->targets[i].entry.target == target)
			found = &survey->targets[i];
	if (found && weftctl_primary_of(found))
		return found;
	weft_target_name(target, name);
	weft_log(found ? "%s has no replicas; see weftctl format --replica-of" :
			 "the filesystem has no %s; see weftctl status",
		 name);
	return NULL;
}

static int call(struct weftctl_admin *admin, struct wnet_request *request,
		const struct wnet_addr *addrs, unsigned int nr_addrs)
{
	struct wnet_peer_config config = {
		.addrs = addrs, .nr_addrs = nr_addrs, .alternatives = true, .fail_fast = true
	};
	struct wnet_peer *peer;
	int error = nr_addrs ? wnet_peer_create(admin->node, &config, &peer) : -EDESTADDRREQ;

	if (error)
		return error;
	error = wnet_call(peer, request, admin->timeout_ms);
	wnet_peer_destroy(peer);
	return error;
}

int weftctl_move(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		 enum weft_motion_verb verb, uint32_t member)
{
	struct weft_motion_call motion;

	weft_motion_prepare(&motion, entry, verb, member);
	return call(admin, &motion.request, admin->fs.mgs, admin->fs.nr_mgs);
}

int weftctl_hand_over(struct weftctl_admin *admin, const struct weft_map_entry *entry,
		      uint32_t member)
{
	struct weft_motion_call motion;

	weft_motion_prepare(&motion, entry, WEFT_MOTION_HAND_OVER, member);
	motion.request.service = entry->target;
	motion.request.opcode = WEFT_OP_HAND_OVER;
	return call(admin, &motion.request, entry->addrs, entry->nr_addrs);
}
