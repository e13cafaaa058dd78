/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the census that matches objects with layouts. */
#ifndef WEFTCTL_CENSUS_OBJECTS_H
#define WEFTCTL_CENSUS_OBJECTS_H

#include "utils/weftctl/census.h"

struct weftctl_objects {
	struct weftctl_admin *admin;
	struct weftctl_findings *findings;
	struct weftctl_object *listed, *unlisted;
	size_t nr_listed, nr_unlisted;
};

/* Before the snapshots: a layout is durable before its objects, so each then has its owner. */
int weftctl_objects_list(struct weftctl_objects *objects);
void weftctl_objects_claim(struct weftctl_objects *objects, uint32_t ost,
			   const struct weft_object_id *id, bool must_exist);
void weftctl_objects_claim_layout(struct weftctl_objects *objects, uint64_t ino, const void *layout,
				  size_t size);
/* Asks again about each suspect, which may have come or gone meanwhile. */
int weftctl_objects_judge(struct weftctl_objects *objects);

#endif
