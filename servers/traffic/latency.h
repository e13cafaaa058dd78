/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long a target takes over each kind of request. Any thread counts, without a lock. */
#ifndef WEFT_TRAFFIC_LATENCY_H
#define WEFT_TRAFFIC_LATENCY_H

#include <stdatomic.h>
#include <stdint.h>
#include <weft/opcodes.h>

#define WEFT_LATENCY_BUCKETS 12

struct weft_latency {
	atomic_ullong counts[WEFT_LATENCY_BUCKETS + 1]; /* the last is for all that took longer */
	atomic_ullong sum_ns, errors;
};

struct weft_latencies {
	struct weft_latency of[WEFT_OPCODES];
	atomic_ullong bytes_read, bytes_written;
};

/* From 25 microseconds, by factors of four. */
static inline uint64_t weft_latency_bound_ns(unsigned int bucket)
{
	return 25000ULL << 2 * bucket;
}

static inline void weft_latency_count(struct weft_latency *latency, uint64_t time_ns, bool failed)
{
	unsigned int bucket = 0;

	while (bucket < WEFT_LATENCY_BUCKETS && time_ns > weft_latency_bound_ns(bucket))
		bucket++;
	latency->counts[bucket]++;
	latency->sum_ns += time_ns;
	if (failed)
		latency->errors++;
}

#endif
