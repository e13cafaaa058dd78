/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What weftctl bench has its crowd do, in order. */
#ifndef WEFTCTL_WORKLOADS_H
#define WEFTCTL_WORKLOADS_H

#include "utils/weftctl/task.h"

/* How far one mount has come. */
struct weftctl_part {
	struct weftctl_task task;
	struct weftctl_directory own_dir;
	uint64_t made[2]; /* files in its own directory, and in the shared one */
	uint64_t done; /* of the current workload */
};

struct weftctl_scene {
	struct weftctl_crowd crowd;
	struct weftctl_part *parts;
	uint64_t nr_files, nr_inputs;
	struct weftctl_directory parent, top, shared;
	uint64_t first_input, inputs_made;
	char top_name[32];
};

struct weftctl_workload {
	const char *name; /* NULL for one that only prepares or tidies */
	/* Sets out task number part->done of mount @who, or returns false after the last. */
	bool (*begin)(struct weftctl_scene *scene, size_t who);
	bool keeps_leases, tidies;
};

/* The last has no begin(). */
extern const struct weftctl_workload weftctl_workloads[];

#endif
