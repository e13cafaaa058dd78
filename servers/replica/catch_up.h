/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The thread that brings one follower back, and its pace. */
#ifndef WEFT_REPLICA_CATCH_UP_H
#define WEFT_REPLICA_CATCH_UP_H

#include "servers/common/mirror.h"

/* From the filesystem's settings, for any thread. */
struct weft_replica_policy {
	atomic_uint_least64_t rate;
	atomic_uint min_copies;
};

struct weft_catcher {
	struct weft_catch_up catch_up;
	const struct weft_replica_policy *policy;
	struct weft_loop *loop;
	atomic_bool is_cancelled;

	/* The loop's. */
	pthread_t thread;
	struct weft_work ended;
	bool has_ended;
	int status;

	/* The thread's. */
	uint64_t began_ns, step_ns, paid_bytes, seen_requests;
	int64_t owed_ns;
};

/* Fill in the first three fields. has_ended turns true in a piece of the loop's work. */
void weft_catcher_start(struct weft_catcher *catcher);

#endif
