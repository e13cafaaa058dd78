// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/pace.h"

#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/common/number.h"

#define LEAST_COST (64 << 10) /* of a piece of work, since a seek takes time too */
#define MOST_SAVED_MS 100.0

int weftctl_pace_parse(struct weftctl_pace *pace, const char *text)
{
	if (weft_parse_size(text, INT64_MAX, &pace->rate) &&
	    (!pace->rate || pace->rate >= LEAST_COST))
		return 0;
	return weft_fail(WEFT_EXIT_USAGE, "--rate '%s': give 64K or more, such as 100M, or 0",
			 text);
}

uint64_t weftctl_pace_book(struct weftctl_pace *pace, uint64_t bytes)
{
	double start = MAX(pace->due_ms, weft_now_ms() - MOST_SAVED_MS);

	if (!pace->rate)
		return 0;
	pace->due_ms = start + 1000.0 * MAX(bytes, LEAST_COST) / pace->rate;
	return start;
}

void weftctl_sleep_until(uint64_t time_ms)
{
	uint64_t now = weft_now_ms(), left = time_ms - MIN(now, time_ms);

	/* usleep() takes 32 bits. */
	for (; left; left -= MIN(left, 1000))
		usleep(MIN(left, 1000) * 1000);
}
