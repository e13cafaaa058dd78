/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cross-checks snapshots of the MDTs with each other, and with the OSTs' objects. */
#ifndef WEFTCTL_CENSUS_H
#define WEFTCTL_CENSUS_H

#include "utils/weftctl/findings.h"

/* A repair can be trusted only if no earlier stage has found anything. */
enum weftctl_stage {
	WEFTCTL_SIZES, /* of directories, on which the MDT relies to find their names */
	WEFTCTL_NAMES,
	WEFTCTL_HOMES, /* for inodes without a name */
	WEFTCTL_COUNTS,
	WEFTCTL_STRAYS, /* objects */
	WEFTCTL_LOSSES, /* whose repair turns lost data into a hole */
	WEFTCTL_STAGES,
};

struct weftctl_totals {
	uint64_t inodes, names, objects;
};

/* Clients may go on meanwhile. Logs the cause of an error. */
int weftctl_take_census(struct weftctl_admin *admin, struct weftctl_findings *findings,
			struct weftctl_totals *totals);

#endif
