// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures the way to a server, on the path that files take and without its disks. */
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "peer.h"
#include "selftest.h"

struct probe {
	struct wnet_request request;
	struct run *run;
	u64 sent_ns;
};

struct run {
	struct wnet_peer *peer;
	struct completion idle;
	spinlock_t lock; /* for these two */
	struct wnet_load load;
	struct wnet_tally tally;
	/* Only zeros travel, so all requests share the pages. */
	struct bio_vec pages[WNET_MAX_BULK / PAGE_SIZE];
	unsigned int nr_pages;
	struct probe probes[];
};

static void abandon(void *context, int error)
{
	struct run *run = context;

	spin_lock(&run->lock);
	wnet_tally_fail(&run->tally, error);
	spin_unlock(&run->lock);
	wnet_peer_shutdown(run->peer);
}

/* Needs the lock. */
static void send_if_due(struct probe *probe)
{
	struct run *run = probe->run;

	if (!wnet_tally_start(&run->tally, &run->load))
		return;
	probe->sent_ns = ktime_get_ns();
	wnet_submit(run->peer, &probe->request);
}

static void answered(struct wnet_request *request)
{
	struct probe *probe = container_of(request, struct probe, request);
	bool is_short =
		request->flags & WNET_BULK_IN && request->bulk_received < request->bulk_size;
	struct run *run = probe->run;

	spin_lock(&run->lock);
	wnet_tally_fail(&run->tally, request->status ?: is_short ? -EPROTO : 0);
	wnet_tally_end(&run->tally, probe->sent_ns, ktime_get_ns());
	send_if_due(probe);
	if (!run->tally.in_flight)
		complete(&run->idle);
	spin_unlock(&run->lock);
}

static int apply(struct run *run, struct wnet_load load)
{
	unsigned long patience = msecs_to_jiffies(load.timeout_ms);
	u64 seen = 0;
	long left;

	spin_lock(&run->lock);
	run->load = load;
	run->tally = (struct wnet_tally){ .began_ns = ktime_get_ns(), .error = run->tally.error };
	for (u32 i = 0; i < load.depth; i++)
		send_if_due(&run->probes[i]);
	if (!run->tally.in_flight)
		complete(&run->idle);
	spin_unlock(&run->lock);

	while ((left = wait_for_completion_killable_timeout(&run->idle, patience)) <= 0) {
		u64 answers = READ_ONCE(run->tally.requests);

		if (left || answers == seen) {
			abandon(run, left ? -EINTR : -ETIMEDOUT);
			wait_for_completion(&run->idle);
			break;
		}
		seen = answers;
	}
	return READ_ONCE(run->tally.error);
}

static int prepare(struct run *run, const struct wnet_load *load)
{
	init_completion(&run->idle);
	spin_lock_init(&run->lock);
	while (run->nr_pages < DIV_ROUND_UP(load->size, PAGE_SIZE)) {
		struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);

		if (!page)
			return -ENOMEM;
		run->pages[run->nr_pages++] =
			(struct bio_vec){ .bv_page = page, .bv_len = PAGE_SIZE };
	}
	for (u32 i = 0; i < load->depth; i++) {
		run->probes[i].run = run;
		run->probes[i].request = (struct wnet_request){
			.service = WNET_SERVICE_TEST,
			.flags = load->flags & WNET_TEST_READ ? WNET_BULK_IN : WNET_BULK_OUT,
			.bulk = run->pages,
			.nr_bulk = run->nr_pages,
			.bulk_size = load->size,
			.done = answered,
		};
	}
	return 0;
}

int wnet_selftest(struct wnet_peer_config config, const struct wnet_load *load,
		  struct wnet_tally *tally)
{
	struct run *run = kvzalloc(struct_size(run, probes, load->depth), GFP_KERNEL);
	static const struct wnet_peer_ops ops = { .failed = abandon };
	int error;

	if (!run)
		return -ENOMEM;
	config.role = "selftest";
	config.no_bulk_checksum = !(load->flags & WNET_TEST_CHECKSUM);
	config.ops = &ops;
	config.context = run;
	error = prepare(run, load);
	if (!error) {
		run->peer = wnet_peer_create(&config);
		error = PTR_ERR_OR_ZERO(run->peer);
	}
	if (!error) {
		error = apply(run, wnet_load_warm_up(*load)) ?: apply(run, *load);
		run->tally.rails = READ_ONCE(run->peer->nr_up);
		wnet_peer_destroy(run->peer);
		*tally = run->tally;
	}
	while (run->nr_pages)
		put_page(run->pages[--run->nr_pages].bv_page);
	kvfree(run);
	return error;
}
