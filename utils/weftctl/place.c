// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/place.h"

#include <stdlib.h>

#include "servers/common/address.h"
#include "servers/common/log.h"

static bool is_own(const __u8 *ip)
{
	__u64 room[WEFT_MAX_INTERFACES * WEFT_RECORD_SIZE(sizeof(struct weft_interface), 0) / 8];
	struct weft_writer writer = weft_writer(room, sizeof(room));
	const struct weft_interface *own;
	struct weft_reader reader;

	weft_write_interfaces(&writer);
	reader = weft_reader(room, writer.used);
	while ((own = weft_read_type(&reader, WEFT_REC_INTERFACE, sizeof(*own))))
		if (!memcmp(own->ip, ip, WEFT_IP_SIZE))
			return true;
	return false;
}

/* An MGS that is asked over loopback gives its own host's targets that address. */
static bool is_at(const struct wnet_addr *told, const struct wnet_addr *named)
{
	return told->port == named->port && (!memcmp(told->ip, named->ip, WEFT_IP_SIZE) ||
					     (weft_ip_is_loopback(told->ip) && is_own(named->ip)));
}

bool weftctl_place_has(const struct weftctl_place *place, const struct weft_map_member *member)
{
	for (unsigned int i = 0; i < member->nr_addrs; i++)
		if (is_at(&member->addrs[i], &place->addr))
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
