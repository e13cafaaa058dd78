/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Goes through all files once, and migrates those that a command picks. It keeps no state. */
#ifndef WEFTCTL_MOVER_H
#define WEFTCTL_MOVER_H

#include <pthread.h>
#include <sys/stat.h>

#include "utils/weftctl/findings.h"
#include "utils/weftctl/mount.h"
#include "utils/weftctl/pace.h"

#define WEFTCTL_MOVER_USAGE                                    \
	WEFTCTL_RATE_USAGE                                     \
	"  --jobs N     files that move at once. Default: 4\n" \
	"  --mount DIR  the mount that moves them. Default: one on this host\n"

struct weftctl_mover {
	struct weftctl_admin admin;
	const char *mount_path;
	__u64 jobs;

	/* Whether a file is worth opening for having a stripe there. */
	bool (*is_source)(struct weftctl_mover *mover, unsigned int ost);
	/* Writes its new layout, or returns false to leave it. Called with the lock. */
	bool (*plan)(struct weftctl_mover *mover, struct weft_reader layout,
		     const struct stat *status, struct weft_writer *template);

	struct weftctl_mount mount;
	uint64_t *batch; /* inodes, in order */
	size_t batch_size;

	pthread_mutex_t lock; /* for the rest */
	size_t batch_taken;
	struct weftctl_pace pace;
	uint64_t files, bytes;
	struct weftctl_findings failures;
};

void weftctl_mover_init(struct weftctl_mover *mover);
/* As weftctl_admin_option(), but it keeps R, J and M too. @own has up to four. */
int weftctl_mover_option(struct weftctl_mover *mover, int argc, char **argv,
			 const struct option *own, const char *usage);
/* Returns 0 or an exit status, and logs the cause. Files that fail to move are no error. */
int weftctl_mover_run(struct weftctl_mover *mover);
/* Prints the failures and the totals. JSON also gets the fields of @more, which is freed. */
void weftctl_mover_report(struct weftctl_mover *mover, json_t *more);
void weftctl_mover_destroy(struct weftctl_mover *mover);

/* Whether a stripe that may have an object is on a source. */
bool weftctl_mover_concerns(struct weftctl_mover *mover, struct weft_reader layout);

#endif
