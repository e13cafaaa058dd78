/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the changelogs of all MDTs as one, in the order of their times. */
#ifndef WEFTCTL_LOGS_H
#define WEFTCTL_LOGS_H

#include "utils/weftctl/locator.h"
#include "utils/weftctl/position.h"

struct weftctl_reading {
	struct weftctl_admin admin;
	struct weftctl_locator locator; /* not open: the pattern for that of each log */
	const char *position_path;
	bool follows;
	struct weftctl_position from;
	uint64_t others_from; /* for the MDTs that it leaves out */
};

/* These return 0 or an exit status. The first sends *@log, and replaces it with the answer. */
int weftctl_log_ask(struct weftctl_admin *admin, uint32_t mdt, struct weft_changelog *log);
int weftctl_logs_print(struct weftctl_reading *reading);

#endif
