/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts off the requests of jobs and clients whose rate is capped. The caller locks. */
#ifndef WEFT_TRAFFIC_LIMITS_H
#define WEFT_TRAFFIC_LIMITS_H

#include "servers/common/settings.h"
#include "servers/traffic/load.h"

struct weft_limit_rule {
	struct weft_limit limit;
	uint64_t operations_ns, bytes_ns; /* until when all that it has let in is paid for */
};

struct weft_limits {
	struct weft_limit_rule rules[WEFT_MAX_LIMITS];
	unsigned int nr_rules;

	TAILQ_HEAD(weft_delays, weft_delay) delayed; /* the first due first */
};

void weft_limits_init(struct weft_limits *limits);
/* Forgives all debts, and makes all that waits due. @settings may be NULL. */
void weft_limits_set(struct weft_limits *limits, const struct weft_settings *settings);
/* Returns zero if no limit applies, or else the time from which this may be served. */
uint64_t weft_limits_charge(struct weft_limits *limits, const struct weft_origin *origin,
			    const struct weft_amounts *amounts, uint64_t now_ns);

/* Returns whether it is now the first that is due. */
bool weft_limits_delay(struct weft_limits *limits, struct wnet_incoming *incoming, uint64_t due_ns);
/* A request that is due; or NULL, and in *@next_ns when one will be, or WEFT_NEVER. */
struct wnet_incoming *weft_limits_next(struct weft_limits *limits, uint64_t now_ns,
				       uint64_t *next_ns);

#endif
