// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/place.h"

#include <stdlib.h>

#include "servers/common/log.h"

bool weftctl_place_has(const struct weftctl_place *place, const struct weft_map_member *member)
{
	for (unsigned int i = 0; i < member->nr_addrs; i++)
		if (!memcmp(member->addrs[i].ip, place->addr.ip, sizeof(place->addr.ip)) &&
		    member->addrs[i].port == place->addr.port)
			return true;
	return place->name && !strcmp(member->domain, place->name);
}

static bool has_any(const struct weftctl_place *place, const struct weftctl_survey *survey)
{
	for (size_t i = 0; i < survey->nr_targets; i++)
		for (unsigned int j = 0; j < survey->targets[i].entry.members.count; j++)
			if (weftctl_place_has(place, &survey->targets[i].entry.members.of[j]))
				return true;
	return false;
}

int weftctl_place_find(struct weftctl_place *place, const struct weftctl_survey *survey)
{
	const char *why;

	if (has_any(place, survey) ||
	    (wnet_addr_resolve(place->name, &place->addr, 1, &why) >= 0 && has_any(place, survey)))
		return 0;
	return weft_fail(EXIT_FAILURE,
			 "--from '%s': no replica has that domain or address; see weftctl status",
			 place->name);
}
