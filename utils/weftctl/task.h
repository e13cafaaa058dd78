/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One operation of a simulated mount, and the requests that take it to the right MDTs. */
#ifndef WEFTCTL_TASK_H
#define WEFTCTL_TASK_H

#include "utils/weftctl/crowd.h"
#include "utils/weftctl/shards.h"

enum weftctl_task_kind {
	WEFTCTL_OPEN,
	WEFTCTL_CLOSE,
	WEFTCTL_CREATE,
	WEFTCTL_LOOK_UP,
	WEFTCTL_REMOVE,
	WEFTCTL_LEASE,
};

struct weftctl_task {
	enum weftctl_task_kind kind;
	size_t which; /* MDT, for a session */
	struct weftctl_directory *dir;
	char name[48];
	uint32_t flags; /* of its record */
	uint64_t ino; /* of a lease, or of a directory to remove */
	enum weft_mode content; /* of a lease */

	/* Of a new inode. */
	uint32_t mode;
	const char *text;
	uint64_t *number; /* where to put it, or NULL */

	bool needs_shards;
	uint64_t start_ns;
};

/* These are for mount @who of the crowd, which has one task at a time. */
void weftctl_task_send(struct weftctl_crowd *crowd, size_t who, struct weftctl_task *task);
/* Returns whether the task is done. If not, it is to be sent again, unless the crowd has failed. */
bool weftctl_task_take_answer(struct weftctl_member *member, struct weftctl_task *task);

#endif
