// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/catch_up.h"

#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"

#define SECOND 1000000000LL
#define HEAD_START_NS (2 * SECOND) /* so that the few marks of a failover are done at once */
#define REST_PER_WORK 4
#define LONGEST_REST_NS SECOND /* on a busy disk, a step is mostly a wait behind clients */
#define NAP_NS (SECOND / 100)

static int64_t price_of_step(struct weft_catcher *catcher, int64_t took_ns)
{
	uint64_t bytes = catcher->catch_up.bytes - catcher->paid_bytes;
	uint64_t requests = catcher->catch_up.mirror->nr_requests, rate = catcher->policy->rate;
	bool has_clients = requests != catcher->seen_requests;

	catcher->paid_bytes += bytes;
	catcher->seen_requests = requests;
	if (rate)
		return (double)bytes * SECOND / rate - took_ns;
	if (!has_clients || catcher->step_ns < catcher->began_ns + HEAD_START_NS)
		return 0;
	return MIN(REST_PER_WORK * took_ns, LONGEST_REST_NS);
}

static int rest(struct weft_catch_up *catch_up)
{
	struct weft_catcher *catcher = container_of(catch_up, struct weft_catcher, catch_up);
	uint64_t rate = catcher->policy->rate;

	catcher->owed_ns +=
		price_of_step(catcher, weft_clock_ns(CLOCK_MONOTONIC) - catcher->step_ns);
	catcher->owed_ns = MAX(catcher->owed_ns, -NAP_NS);
	for (; catcher->owed_ns >= NAP_NS && !catcher->is_cancelled; catcher->owed_ns -= NAP_NS) {
		/* While writes wait for this copy, there is nobody to spare. */
		if (catch_up->mirror->is_short || rate != catcher->policy->rate)
			catcher->owed_ns = NAP_NS;
		else
			usleep(NAP_NS / 1000);
	}
	catcher->step_ns = weft_clock_ns(CLOCK_MONOTONIC);
	return catcher->is_cancelled ? -ECANCELED : 0;
}

static void *run(void *context)
{
	struct weft_catcher *catcher = context;
	struct weft_mirrored *target = catcher->catch_up.mirror->target;

	catcher->began_ns = weft_clock_ns(CLOCK_MONOTONIC);
	catcher->step_ns = catcher->began_ns;
	catcher->status = target->catch_up(target, &catcher->catch_up);
	weft_loop_post(catcher->loop, &catcher->ended);
	return NULL;
}

static void join(struct weft_work *work)
{
	struct weft_catcher *catcher = container_of(work, struct weft_catcher, ended);

	pthread_join(catcher->thread, NULL);
	catcher->has_ended = true;
}

void weft_catcher_start(struct weft_catcher *catcher)
{
	catcher->catch_up.rest = rest;
	catcher->ended.run = join;
	catcher->thread = weft_start_thread("catch-up", run, catcher);
}
