/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* A load on a server's test service, and its tally. Either half of the transport can run one. */
#ifndef WEFT_SELFTEST_H
#define WEFT_SELFTEST_H

#include <weft/netlink.h>

/* As the attributes WNET_A_TEST_*. */
struct wnet_load {
	__u32 flags, size, depth, count, duration_ms, timeout_ms;
};

struct wnet_tally {
	__u64 started, requests;
	__u64 began_ns, elapsed_ns, fastest_ns, slowest_ns, total_ns;
	__u32 in_flight, rails;
	int error;
};

/* Returns whether one more request is to be sent, and counts it. */
static inline bool wnet_tally_start(struct wnet_tally *tally, const struct wnet_load *load)
{
	if (tally->error || tally->started >= load->count ||
	    tally->elapsed_ns >= load->duration_ms * 1000000ULL)
		return false;
	tally->started++;
	tally->in_flight++;
	return true;
}

/* The first error is the one that counts. */
static inline void wnet_tally_fail(struct wnet_tally *tally, int error)
{
	if (!tally->error)
		tally->error = error;
}

static inline void wnet_tally_end(struct wnet_tally *tally, __u64 sent_ns, __u64 now_ns)
{
	__u64 took = now_ns - sent_ns;

	if (!tally->requests++ || took < tally->fastest_ns)
		tally->fastest_ns = took;
	if (took > tally->slowest_ns)
		tally->slowest_ns = took;
	tally->total_ns += took;
	tally->elapsed_ns = now_ns - tally->began_ns;
	tally->in_flight--;
}

/* What goes before a load, so that connecting and registering memory are not measured. */
static inline struct wnet_load wnet_load_warm_up(struct wnet_load load)
{
	load.count = load.depth;
	return load;
}

#endif
