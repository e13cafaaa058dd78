/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a reader is in the changelog of each MDT, and the file in which it keeps that. */
#ifndef WEFTCTL_POSITION_H
#define WEFTCTL_POSITION_H

#include "utils/weftctl/admin.h"

/* Places in a log that have no index yet. */
#define WEFTCTL_AT_END UINT64_MAX
#define WEFTCTL_AT_START (UINT64_MAX - 1)
#define WEFTCTL_NOWHERE (UINT64_MAX - 2)

struct weftctl_cursor {
	unsigned int mdt;
	uint64_t index; /* of its next event */
};

struct weftctl_position {
	struct weftctl_cursor *places; /* to free */
	size_t count;
};

uint64_t weftctl_position_get(const struct weftctl_position *position, unsigned int mdt,
			      uint64_t otherwise);
void weftctl_position_set(struct weftctl_position *position, unsigned int mdt, uint64_t index);
/* Takes [MDT:]INDEX or MDT:start, or several with commas between. */
bool weftctl_position_parse(struct weftctl_position *position, const char *text);

/* These return 0 or an exit status. A file that is absent leaves @position as it is. */
int weftctl_position_load(const struct weftctl_admin *admin, const char *path,
			  struct weftctl_position *position);
int weftctl_position_save(const struct weftctl_admin *admin, const char *path,
			  const struct weftctl_position *position);

#endif
