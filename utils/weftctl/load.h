/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the servers have been asked for, and by whom. */
#ifndef WEFTCTL_LOAD_H
#define WEFTCTL_LOAD_H

#include "utils/weftctl/servers.h"

#define WEFTCTL_BY_JOB 0x1
#define WEFTCTL_BY_USER 0x2
#define WEFTCTL_BY_CLIENT 0x4

struct weftctl_loads {
	struct weft_load *items; /* to free */
	size_t count;
};

/* One server's totals at one time. */
struct weftctl_sample {
	struct weftctl_loads loads;
	uint64_t asked_ms; /* zero if there is no sample */
};

/*
 * Renews @sample, and adds to @growth what the server has done since. If there was no sample, that
 * is nothing, or with @totals all that it remembers. Logs the cause of an error.
 */
int weftctl_load_sample(struct weftctl_admin *admin, const struct weftctl_server *server,
			struct weftctl_sample *sample, bool totals, struct weftctl_loads *growth);
/* Adds up those that differ only in what @by leaves out. */
void weftctl_load_group(struct weftctl_loads *loads, unsigned int by);

#endif
