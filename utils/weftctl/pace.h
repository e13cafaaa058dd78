/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds background work to --rate. */
#ifndef WEFTCTL_PACE_H
#define WEFTCTL_PACE_H

#include <stdint.h>
#include <weft/types.h>

#define WEFTCTL_DEFAULT_RATE (100 << 20)
#define WEFTCTL_RATE_USAGE \
	"  --rate SIZE  bytes in a second, such as 1G, or 0 for no limit. Default: 100M\n"

struct weftctl_pace {
	__u64 rate; /* zero: no limit */
	double due_ms;
};

/* Returns 0 or an exit status. */
int weftctl_pace_parse(struct weftctl_pace *pace, const char *text);
/* Books the time that @bytes may take, and returns when that begins. */
uint64_t weftctl_pace_book(struct weftctl_pace *pace, uint64_t bytes);
void weftctl_sleep_until(uint64_t time_ms);

#endif
