/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For whom a request is made: a user, and the job that the process's environment names. */
#ifndef WEFT_ACTOR_H
#define WEFT_ACTOR_H

#include <linux/spinlock.h>
#include <weft/wire.h>

#define WEFT_JOB_VARIABLE "SLURM_JOB_ID"
#define WEFT_JOB_VARIABLE_MAX 63
#define WEFT_KNOWN_JOBS 256

struct weft_actor {
	u32 uid;
	char job[WEFT_JOB_MAX]; /* padded with NULs */
};

/* The job of one program that a process has run. */
struct weft_known_job {
	spinlock_t lock; /* the rest */
	u64 start_time, exec_id;
	pid_t pid;
	char job[WEFT_JOB_MAX];
};

struct weft_jobs {
	const char *variable;
	struct weft_known_job known[WEFT_KNOWN_JOBS];
};

void weft_jobs_init(struct weft_jobs *jobs, const char *variable);
/* Does not sleep. */
void weft_actor_of_current(struct weft_jobs *jobs, struct weft_actor *actor);

/* Fills in a CALLER whose tail has WEFT_JOB_MAX bytes. */
static inline void weft_actor_name(struct weft_caller *caller, const struct weft_actor *actor)
{
	caller->uid = cpu_to_le32(actor->uid);
	memcpy((void *)weft_record_tail(weft_record_of(caller)), actor->job, WEFT_JOB_MAX);
}

/* Returns NULL if there is no room. */
static inline struct weft_caller *weft_actor_write(struct weft_writer *writer,
						   const struct weft_actor *actor)
{
	struct weft_caller *caller =
		weft_write(writer, WEFT_REC_CALLER, sizeof(*caller), actor->job, WEFT_JOB_MAX);

	if (caller)
		caller->uid = cpu_to_le32(actor->uid);
	return caller;
}

#endif
