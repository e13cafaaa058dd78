// SPDX-License-Identifier: GPL-2.0-or-later
/* A request that its caller waits for. */
#include <semaphore.h>

#include "conn.h"

struct call {
	struct wnet_request request;
	sem_t done;
};

static void call_done(struct wnet_request *request)
{
	sem_post(&wnet_container(request, struct call, request)->done);
}

int wnet_call(struct wnet_peer *peer, struct wnet_request *request, unsigned int timeout_ms)
{
	uint64_t end = wnet_now_ms() + timeout_ms;
	const struct timespec deadline = { end / 1000, end % 1000 * 1000000 };
	struct call call = { .request = *request };
	int late;

	sem_init(&call.done, 0, 0);
	call.request.done = call_done;
	wnet_submit(peer, &call.request);
	wnet_batch_flush();
	do {
		late = sem_clockwait(&call.done, CLOCK_MONOTONIC, &deadline);
	} while (late && errno == EINTR);
	if (late) {
		wnet_cancel(peer, &call.request);
		while (sem_wait(&call.done))
			continue;
		if (call.request.status == -ECANCELED)
			call.request.status = -ETIMEDOUT;
	}
	sem_destroy(&call.done);
	request->status = call.request.status;
	request->reply_size = call.request.reply_size;
	request->bulk_received = call.request.bulk_received;
	return request->status;
}
