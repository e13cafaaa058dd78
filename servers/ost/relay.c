// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/relay.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/ost/job.h"

struct relay {
	struct weft_io *waiter;
	size_t unfinished;
	struct relayed {
		struct weft_job job;
		struct relay *relay;
	} parts[];
};

static void part_ended(struct weft_job *job)
{
	struct relay *relay = container_of(job, struct relayed, job)->relay;
	struct weft_io *waiter = relay->waiter;

	waiter->error = waiter->error ?: job->status;
	if (--relay->unfinished)
		return;
	free(relay);
	waiter->done(waiter);
}

void weft_relay_write(struct weft_jobs *jobs, enum weft_own_file file,
		      const struct weft_piece *pieces, size_t count, struct weft_io *waiter)
{
	struct relay *relay = weft_alloc(sizeof(*relay) + count * sizeof(*relay->parts));
	struct weft_object_id id = weft_own_file_id(file);

	relay->waiter = waiter;
	relay->unfinished = count;
	for (size_t i = 0; i < count; i++) {
		relay->parts[i].relay = relay;
		relay->parts[i].job = (struct weft_job){ .opcode = WEFT_OP_WRITE,
							 .offset = pieces[i].offset,
							 .length = pieces[i].size,
							 .data = pieces[i].bytes,
							 .ended = part_ended };
		weft_job_start(jobs, &relay->parts[i].job, &id);
	}
}
