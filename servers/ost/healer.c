// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/healer.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/mend.h"

struct weft_healer {
	struct weft_jobs *jobs;
	struct weft_loop *loop;
};

struct patient {
	struct weft_work work;
	struct weft_job *job;
	const struct weft_object_id *id;
	void (*done)(struct weft_job *job, bool was_damaged);
};

static bool met_damage(const struct weft_job *job)
{
	if (job->opcode == WEFT_OP_SCRUB)
		return job->scrubbed.damaged;
	return job->cause == -EUCLEAN ||
	       (job->opcode == WEFT_OP_READ && (job->cause == -EBADMSG || job->cause == -EIO));
}

static void scrub_followers(const struct weft_job *job, const struct weft_object_id *id)
{
	struct weft_mirror *mirror = job->jobs->mirror;
	struct weft_mending mending = { .jobs = job->jobs,
					.buffer = weft_alloc(WEFT_DIGEST_CHUNK) };
	struct weft_follower_link links[WEFT_MAX_REPLICAS];
	unsigned int count = mirror->ops->list(mirror, links);
	char path[WEFT_OBJECT_PATH_SIZE];

	for (unsigned int i = 0; i < count; i++) {
		mending.link = links[i].id;
		if (links[i].is_in_sync)
			weft_mend_follower(&mending, id, job->offset, job->length);
	}
	weft_store_path(id, path);
	if (mending.bytes)
		weft_log("%s: object %s was damaged on a replica, which got %llu bytes again",
			 job->jobs->name, path, (unsigned long long)mending.bytes);
	free(mending.buffer);
}

static void treat(struct weft_work *work)
{
	struct patient *patient = container_of(work, struct patient, work);
	struct weft_job *job = patient->job;
	struct weft_jobs *jobs = job->jobs;
	bool was_damaged = met_damage(job);

	/* A change minds only the blocks that it leaves a part of. */
	if (weft_opcode_is_change(job->opcode)) {
		weft_mend_damage(jobs, patient->id, job->offset, 1);
		weft_mend_damage(jobs, patient->id, job->offset + job->length, 1);
	} else if (was_damaged) {
		weft_mend_damage(jobs, patient->id, job->offset, job->length);
	}
	if (job->opcode == WEFT_OP_SCRUB)
		scrub_followers(job, patient->id);
	weft_disk_lock(jobs->disk);
	patient->done(job, was_damaged);
	weft_disk_unlock(jobs->disk);
	free(patient);
}

bool weft_healer_take(struct weft_healer *healer, struct weft_job *job,
		      const struct weft_object_id *id,
		      void (*done)(struct weft_job *job, bool was_damaged))
{
	struct patient *patient;

	/* An object that is absent here may be lost, and its copies the last ones. */
	if (!met_damage(job) && (job->opcode != WEFT_OP_SCRUB || job->status || !job->has_found))
		return false;
	patient = weft_alloc(sizeof(*patient));
	*patient = (struct patient){ { .run = treat }, job, id, done };
	weft_loop_post(healer->loop, &patient->work);
	return true;
}

struct weft_healer *weft_healer_start(struct weft_jobs *jobs)
{
	struct weft_healer *healer = weft_alloc(sizeof(*healer));

	healer->jobs = jobs;
	healer->loop = weft_loop_start(&(struct weft_loop_config){ .name = "healer" });
	return healer;
}

void weft_healer_stop(struct weft_healer *healer)
{
	weft_loop_stop(healer->loop);
	free(healer);
}
