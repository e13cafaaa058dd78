// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/load.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

static int by_origin(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct weft_load, age_ms));
}

static void sort(struct weftctl_loads *loads)
{
	if (loads->count)
		qsort(loads->items, loads->count, sizeof(*loads->items), by_origin);
}

static __le64 plus(__le64 amount, __le64 other, int sign)
{
	return cpu_to_le64(le64_to_cpu(amount) + sign * le64_to_cpu(other));
}

static void add(struct weft_load *sum, const struct weft_load *load, int sign)
{
	sum->operations = plus(sum->operations, load->operations, sign);
	sum->bytes_read = plus(sum->bytes_read, load->bytes_read, sign);
	sum->bytes_written = plus(sum->bytes_written, load->bytes_written, sign);
}

/* A server starts a count afresh when it restarts, or has had to forget it. */
static bool continues(const struct weft_load *load, const struct weft_load *old)
{
	return le32_to_cpu(load->age_ms) >= le32_to_cpu(old->age_ms) &&
	       le64_to_cpu(load->operations) >= le64_to_cpu(old->operations) &&
	       le64_to_cpu(load->bytes_read) >= le64_to_cpu(old->bytes_read) &&
	       le64_to_cpu(load->bytes_written) >= le64_to_cpu(old->bytes_written);
}

/* An old count that did not fit in the last answer tells nothing until the next. */
static void add_growth(struct weftctl_loads *growth, struct weft_load load,
		       const struct weftctl_sample *last)
{
	const struct weft_load *old = NULL;

	if (last->loads.count)
		old = bsearch(&load, last->loads.items, last->loads.count, sizeof(load), by_origin);
	if (old && continues(&load, old))
		add(&load, old, -1);
	else if (le32_to_cpu(load.age_ms) > weft_now_ms() - last->asked_ms + 1)
		return;
	if (load.operations)
		*weftctl_append(&growth->items, &growth->count) = load;
}

int weftctl_load_sample(struct weftctl_admin *admin, const struct weftctl_server *server,
			struct weftctl_sample *sample, bool totals, struct weftctl_loads *growth)
{
	struct weftctl_sample fresh = { .asked_ms = weft_now_ms() };
	const struct weft_load *load;
	struct weft_reader reader;
	int error;

	weftctl_begin(admin, server->target->entry.target, WEFT_OP_GET_LOAD, 0, 0, NULL, 0);
	error = weftctl_try(admin);
	reader = weftctl_bulk(admin);
	while (!error && (load = weft_read_type(&reader, WEFT_REC_LOAD, sizeof(*load)))) {
		*weftctl_append(&fresh.loads.items, &fresh.loads.count) = *load;
		if (totals)
			*weftctl_append(&growth->items, &growth->count) = *load;
		else if (sample->asked_ms)
			add_growth(growth, *load, sample);
	}
	sort(&fresh.loads);
	free(sample->loads.items);
	*sample = fresh;
	if (!error)
		return 0;
	sample->asked_ms = 0;
	return weft_fail(error, "%s is left out: %s", server->name, weftctl_strerror(error));
}

void weftctl_load_group(struct weftctl_loads *loads, unsigned int by)
{
	size_t count = 0;

	for (size_t i = 0; i < loads->count; i++) {
		struct weft_load *load = &loads->items[i];

		if (!(by & WEFTCTL_BY_JOB))
			memset(load->job, 0, sizeof(load->job));
		if (!(by & WEFTCTL_BY_USER))
			load->uid = 0;
		if (!(by & WEFTCTL_BY_CLIENT))
			memset(load->ip, 0, sizeof(load->ip));
	}
	sort(loads);
	for (size_t i = 0; i < loads->count; i++)
		if (count && !by_origin(&loads->items[count - 1], &loads->items[i]))
			add(&loads->items[count - 1], &loads->items[i], 1);
		else
			loads->items[count++] = loads->items[i];
	loads->count = count;
}
