// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/space.h"

#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "servers/common/base.h"

#define PERIOD_MS 60000 /* a client writes back what it has dirtied well within this */
#define FRESH_MS 100
#define MAX_HEADROOM (64 << 20) /* for sums, the disk's own metadata, and grants' overshoot */
#define SHARE 4 /* of what is spare, at most, goes to one grant */
#define LEAST_GRANT (256 << 10)

static uint64_t less(uint64_t amount, uint64_t part)
{
	return amount - MIN(amount, part);
}

/* A seek past the largest size of a file fails. */
void weft_space_init(struct weft_ost_space *space, int fd)
{
	*space = (struct weft_ost_space){ .fd = fd };
	for (uint64_t bit = 1ULL << 62; bit; bit >>= 1)
		if (lseek(fd, space->max_object_size | bit, SEEK_SET) >= 0)
			space->max_object_size |= bit;
}

static uint64_t promised(struct weft_ost_space *space)
{
	uint64_t periods = (weft_now_ms() - space->period_ms) / PERIOD_MS;

	if (periods) {
		space->promised[1] = periods == 1 ? space->promised[0] : 0;
		space->promised[0] = 0;
		space->period_ms += periods * PERIOD_MS;
	}
	return space->promised[0] + space->promised[1];
}

static uint64_t spare(struct weft_ost_space *space, bool exactly)
{
	struct statvfs disk;

	if ((exactly || weft_now_ms() > space->measured_ms + FRESH_MS) &&
	    !fstatvfs(space->fd, &disk)) {
		space->available = (uint64_t)disk.f_bavail * disk.f_frsize;
		space->headroom = MIN((uint64_t)disk.f_blocks * disk.f_frsize / 64, MAX_HEADROOM);
		space->measured_ms = weft_now_ms();
	}
	return less(space->available, space->headroom + promised(space) + space->admitted);
}

uint64_t weft_space_grant(struct weft_ost_space *space, uint64_t wanted)
{
	uint64_t share = spare(space, true) / SHARE;
	uint64_t bytes = share < LEAST_GRANT ? 0 : MIN(share, wanted);

	space->promised[0] += bytes;
	return bytes;
}

bool weft_space_admit(struct weft_ost_space *space, uint64_t bytes)
{
	if (promised(space) && spare(space, false) < bytes && spare(space, true) < bytes)
		return false;
	space->admitted += bytes;
	return true;
}

void weft_space_spent(struct weft_ost_space *space, uint64_t bytes, bool granted)
{
	uint64_t old = MIN(space->promised[1], bytes);

	space->available = less(space->available, bytes);
	if (!granted) {
		space->admitted -= bytes;
		return;
	}
	space->promised[1] -= old;
	space->promised[0] = less(space->promised[0], bytes - old);
}
