// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures the way to a server, without its disks. */
#include <stdlib.h>
#include <weft/selftest.h>

#include "node.h"

struct probe {
	struct wnet_request request;
	struct run *run;
	uint64_t sent_ns;
};

struct run {
	struct wnet_peer *peer;
	pthread_mutex_t lock; /* for these two */
	struct wnet_load load;
	struct wnet_tally tally;
	pthread_cond_t idle;
	struct probe probes[WNET_MAX_TEST_DEPTH];
};

static void failed(void *context, int error)
{
	struct run *run = context;

	pthread_mutex_lock(&run->lock);
	wnet_tally_fail(&run->tally, error);
	pthread_mutex_unlock(&run->lock);
}

/* Needs the lock, and a batch, so that the sending happens outside it. */
static void send_if_due(struct probe *probe)
{
	struct run *run = probe->run;

	if (!wnet_tally_start(&run->tally, &run->load))
		return;
	probe->sent_ns = wnet_now_ns();
	wnet_submit(run->peer, &probe->request);
}

static void answered(struct wnet_request *request)
{
	struct probe *probe = wnet_container(request, struct probe, request);
	struct run *run = probe->run;

	pthread_mutex_lock(&run->lock);
	wnet_tally_fail(&run->tally, request->status);
	if ((request->flags & WNET_BULK_IN) && request->bulk_received < request->bulk_size)
		wnet_tally_fail(&run->tally, -EPROTO);
	wnet_tally_end(&run->tally, probe->sent_ns, wnet_now_ns());
	send_if_due(probe);
	if (!run->tally.in_flight)
		pthread_cond_signal(&run->idle);
	pthread_mutex_unlock(&run->lock);
}

static int apply(struct run *run, struct wnet_load load)
{
	int error;

	wnet_batch_begin();
	pthread_mutex_lock(&run->lock);
	run->load = load;
	run->tally = (struct wnet_tally){ .began_ns = wnet_now_ns(), .error = run->tally.error };
	for (uint32_t i = 0; i < load.depth; i++)
		send_if_due(&run->probes[i]);
	pthread_mutex_unlock(&run->lock);
	wnet_batch_end();

	pthread_mutex_lock(&run->lock);
	while (run->tally.in_flight && !run->tally.error) {
		uint64_t end = wnet_now_ms() + load.timeout_ms, seen = run->tally.requests;
		const struct timespec deadline = { end / 1000, end % 1000 * 1000000 };

		if (pthread_cond_clockwait(&run->idle, &run->lock, CLOCK_MONOTONIC, &deadline) &&
		    run->tally.requests == seen)
			wnet_tally_fail(&run->tally, -ETIMEDOUT);
	}
	error = run->tally.error;
	pthread_mutex_unlock(&run->lock);
	return error;
}

static int measure(struct wnet_node *node, struct wnet_peer_config config, struct run *run,
		   const struct wnet_load *load)
{
	int error;

	config.no_bulk_checksum = !(load->flags & WNET_TEST_CHECKSUM);
	config.fail_fast = true;
	config.failed = failed;
	config.context = run;
	error = wnet_peer_create(node, &config, &run->peer);
	if (error)
		return error;
	error = apply(run, wnet_load_warm_up(*load));
	if (!error)
		error = apply(run, *load);
	run->tally.rails = wnet_peer_rails_up(run->peer);
	wnet_peer_destroy(run->peer);
	return error;
}

int wnet_selftest(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		  const struct wnet_load *load, struct wnet_tally *tally)
{
	const struct wnet_peer_config config = { .addrs = addrs, .nr_addrs = nr_addrs };
	struct run *run = calloc(1, sizeof(*run));
	/* Only zeros travel, so all requests share them. */
	void *zeros = malloc(WNET_MAX_BULK);
	int error = run && zeros ? 0 : -ENOMEM;

	if (!load->depth || load->depth > WNET_MAX_TEST_DEPTH || load->size > WNET_MAX_BULK)
		error = -EINVAL;
	if (!error) {
		explicit_bzero(zeros, load->size);
		pthread_mutex_init(&run->lock, NULL);
		pthread_cond_init(&run->idle, NULL);
		for (uint32_t i = 0; i < load->depth; i++) {
			run->probes[i].run = run;
			run->probes[i].request = (struct wnet_request){
				.service = WNET_SERVICE_TEST,
				.flags =
					load->flags & WNET_TEST_READ ? WNET_BULK_IN : WNET_BULK_OUT,
				.bulk = zeros,
				.bulk_size = load->size,
				.done = answered,
			};
		}
		error = measure(node, config, run, load);
		*tally = run->tally;
		pthread_cond_destroy(&run->idle);
		pthread_mutex_destroy(&run->lock);
	}
	free(zeros);
	free(run);
	return error;
}
