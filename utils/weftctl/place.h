/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What --from names: a failure domain, or the address of a weftd. */
#ifndef WEFTCTL_PLACE_H
#define WEFTCTL_PLACE_H

#include "utils/weftctl/survey.h"

struct weftctl_place {
	const char *name; /* NULL: no replica is there */
	struct wnet_addr addr; /* zeros if it names none */
};

/* Returns an exit status, which is a failure unless some replica is there. */
int weftctl_place_find(struct weftctl_place *place, const struct weftctl_survey *survey);
bool weftctl_place_has(const struct weftctl_place *place, const struct weft_map_member *member);

#endif
