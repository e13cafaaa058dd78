// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/healer.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/marks.h"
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

/* It is out of sync until a catch-up has compared that object. */
static void drop_follower(struct weft_jobs *jobs, uint64_t link, const struct weft_object_id *id)
{
	struct weft_mark mark = { *id, cpu_to_le64(WEFT_WHOLE_OBJECT) };
	struct weft_errand errand = { .update = { .link = link, .diverges = true } };

	/* With the lock, the mark is there before any catch-up lists them. */
	weft_disk_lock(jobs->disk);
	weft_errand_send(jobs->mirror, &errand);
	weft_marks_set(jobs->marks, &mark, errand.update.generation);
	weft_disk_unlock(jobs->disk);
	weft_errand_wait(&errand);
}

static void scrub_followers(struct weft_job *job, const struct weft_object_id *id)
{
	struct weft_mirror *mirror = job->jobs->mirror;
	struct weft_mending mending = { .jobs = job->jobs,
					.buffer = weft_alloc(WEFT_DIGEST_CHUNK) };
	struct weft_follower_link links[WEFT_MAX_REPLICAS];
	unsigned int count = mirror->ops->list(mirror, links);
	char path[WEFT_OBJECT_PATH_SIZE];

	for (unsigned int i = 0; i < count; i++) {
		mending.link = links[i].id;
		if (links[i].is_in_sync && weft_mend_rot(&mending, id, job->offset, job->length))
			drop_follower(job->jobs, links[i].id, id);
	}
	weft_store_path(id, path);
	if (mending.bytes)
		weft_log("%s: object %s was damaged on a replica, which got %llu bytes again",
			 job->jobs->name, path, (unsigned long long)mending.bytes);
	if (mending.doubtful)
		weft_log(
			"%s: object %s differs on a replica, and has no checksum here to decide by",
			job->jobs->name, path);
	job->scrubbed.damaged = cpu_to_le64(le64_to_cpu(job->scrubbed.damaged) + mending.doubtful);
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
