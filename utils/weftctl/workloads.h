/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What weftctl bench has its crowd do, in order. */
#ifndef WEFTCTL_WORKLOADS_H
#define WEFTCTL_WORKLOADS_H

#include "utils/weftctl/crowd.h"

/* How far one member has come. */
struct weftctl_part {
	uint64_t next_ino, end_ino;
	uint64_t own_dir;
	uint64_t made[2]; /* files in its own directory, and in the shared one */
	uint64_t done; /* of the current workload */
	uint64_t sent_ns;
};

struct weftctl_scene {
	struct weftctl_crowd crowd;
	struct weftctl_part *parts;
	uint64_t nr_files, nr_inputs;
	uint64_t parent, top, shared, first_input; /* inodes */
	uint64_t inputs_made;
	char top_name[32];
};

struct weftctl_workload {
	const char *name; /* NULL for one that only prepares or tidies */
	/* Begins request number part->done of member @who, or returns false after the last. */
	bool (*begin)(struct weftctl_scene *scene, size_t who);
	bool creates, keeps_leases, tidies;
};

/* The last has no begin(). */
extern const struct weftctl_workload weftctl_workloads[];

#endif
