// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/traffic/limits.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"

#define SECOND_NS 1000000000ULL
#define BURST_NS (SECOND_NS / 10) /* of its rate that one which has been idle may take at once */

struct weft_delay {
	TAILQ_ENTRY(weft_delay) link;
	struct wnet_incoming *incoming;
	uint64_t due_ns;
};

void weft_limits_init(struct weft_limits *limits)
{
	limits->nr_rules = 0;
	TAILQ_INIT(&limits->delayed);
}

void weft_limits_set(struct weft_limits *limits, const struct weft_settings *settings)
{
	struct weft_reader reader =
		weft_reader(settings ? settings->records : NULL, settings ? settings->size : 0);
	const struct weft_limit *limit;
	struct weft_delay *delay;

	limits->nr_rules = 0;
	while (limits->nr_rules < WEFT_MAX_LIMITS && (limit = weft_next_limit(&reader)))
		limits->rules[limits->nr_rules++] = (struct weft_limit_rule){ .limit = *limit };
	TAILQ_FOREACH(delay, &limits->delayed, link)
		delay->due_ns = 0;
}

static bool applies(const struct weft_limit *limit, const struct weft_origin *origin)
{
	if (le32_to_cpu(limit->kind) == WEFT_LIMIT_JOB)
		return !memcmp(limit->subject, origin->job, sizeof(origin->job));
	return le32_to_cpu(limit->kind) == WEFT_LIMIT_CLIENT &&
	       !memcmp(limit->subject, origin->ip, sizeof(origin->ip));
}

/* A request goes when those before it are paid for, so that one of any size can. */
static uint64_t pay(uint64_t *paid_ns, __le64 rate, uint64_t amount, uint64_t now_ns)
{
	uint64_t start = MAX(*paid_ns + BURST_NS, now_ns) - BURST_NS;

	if (!rate || !amount)
		return now_ns;
	*paid_ns = start + amount * SECOND_NS / le64_to_cpu(rate);
	return MAX(start, now_ns);
}

uint64_t weft_limits_charge(struct weft_limits *limits, const struct weft_origin *origin,
			    const struct weft_amounts *amounts, uint64_t now_ns)
{
	uint64_t due_ns = 0;

	for (unsigned int i = 0; i < limits->nr_rules; i++) {
		struct weft_limit_rule *rule = &limits->rules[i];
		uint64_t for_operations, for_bytes;

		if (!applies(&rule->limit, origin))
			continue;
		for_operations = pay(&rule->operations_ns, rule->limit.operations,
				     amounts->operations, now_ns);
		for_bytes = pay(&rule->bytes_ns, rule->limit.bytes,
				amounts->bytes_read + amounts->bytes_written, now_ns);
		due_ns = MAX(due_ns, MAX(for_operations, for_bytes));
	}
	return due_ns;
}

bool weft_limits_delay(struct weft_limits *limits, struct wnet_incoming *incoming, uint64_t due_ns)
{
	struct weft_delay *before = TAILQ_LAST(&limits->delayed, weft_delays);
	struct weft_delay *delay = weft_alloc(sizeof(*delay));

	delay->incoming = incoming;
	delay->due_ns = due_ns;
	while (before && before->due_ns > due_ns)
		before = TAILQ_PREV(before, weft_delays, link);
	if (before)
		TAILQ_INSERT_AFTER(&limits->delayed, before, delay, link);
	else
		TAILQ_INSERT_HEAD(&limits->delayed, delay, link);
	return !before;
}

struct wnet_incoming *weft_limits_next(struct weft_limits *limits, uint64_t now_ns,
				       uint64_t *next_ns)
{
	struct weft_delay *delay = TAILQ_FIRST(&limits->delayed);
	struct wnet_incoming *incoming;

	*next_ns = delay ? delay->due_ns : WEFT_NEVER;
	if (*next_ns > now_ns)
		return NULL;
	incoming = delay->incoming;
	TAILQ_REMOVE(&limits->delayed, delay, link);
	free(delay);
	return incoming;
}
