/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A snapshot of each MDT, such that a change which involves several is in all or in none. */
#ifndef WEFTCTL_SNAPSHOTS_H
#define WEFTCTL_SNAPSHOTS_H

#include "utils/weftctl/walk.h"

struct weftctl_snapshots {
	struct weftctl_admin *admin;
	__le64 *ids; /* for each of admin->mdts */
	uint64_t renewed_ms;
};

/* These log the cause of an error. The snapshots are to be released in any case. */
int weftctl_snapshots_take(struct weftctl_snapshots *snapshots, struct weftctl_admin *admin);
/* As weftctl_walk_entries(), for admin->mdts[@which]. */
int weftctl_snapshots_walk(struct weftctl_snapshots *snapshots, size_t which, const char *first,
			   uint32_t flags, weftctl_entries_fn visit, void *context);
void weftctl_snapshots_release(struct weftctl_snapshots *snapshots);

#endif
