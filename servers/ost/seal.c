// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/seal.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"

#define QUIET_MS 500
#define MAX_EDGES 4096 /* of one object */
#define MAX_UNSEALED 64 /* objects, which keep their files open */

static void sealed(struct weft_job *job)
{
	free(job->data);
	free(job);
}

static void seal(struct weft_jobs *jobs, struct weft_object *object)
{
	struct weft_job *job = weft_alloc(sizeof(*job));
	uint64_t first = UINT64_MAX, last = 0;

	for (unsigned int i = 0; i < object->nr_edges; i++) {
		first = MIN(first, object->edges[i]);
		last = MAX(last, object->edges[i]);
	}
	job->opcode = WEFT_OP_SEAL;
	job->offset = first * WEFT_BLOCK;
	job->length = (last - first + 1) * WEFT_BLOCK;
	job->data = object->edges;
	job->nr_blocks = object->nr_edges;
	job->ended = sealed;
	TAILQ_REMOVE(&jobs->unsealed, object, unsealed_link);
	jobs->nr_unsealed--;
	object->edges = NULL;
	object->nr_edges = 0;
	weft_job_start_on(jobs, job, object);
}

void weft_seal_later(struct weft_jobs *jobs, struct weft_object *object, uint64_t offset)
{
	if (!(offset % WEFT_BLOCK))
		return;
	if (object->nr_edges)
		TAILQ_REMOVE(&jobs->unsealed, object, unsealed_link);
	else
		jobs->nr_unsealed++;
	if (!(object->nr_edges & (object->nr_edges - 1)))
		object->edges = weft_realloc(object->edges, 2 * object->nr_edges, sizeof(uint64_t));
	object->edges[object->nr_edges++] = offset / WEFT_BLOCK;
	object->edged_ms = weft_now_ms();
	if (object->nr_edges < MAX_EDGES)
		TAILQ_INSERT_TAIL(&jobs->unsealed, object, unsealed_link);
	else
		TAILQ_INSERT_HEAD(&jobs->unsealed, object, unsealed_link);
}

void weft_seal_due(struct weft_jobs *jobs)
{
	struct weft_object *object;

	while ((object = TAILQ_FIRST(&jobs->unsealed)) &&
	       (jobs->stopping || jobs->nr_unsealed > MAX_UNSEALED ||
		object->nr_edges >= MAX_EDGES || weft_now_ms() >= object->edged_ms + QUIET_MS))
		seal(jobs, object);
}
