// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/space.h"

#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/target.h"

#define PERIOD_MS 60000 /* a client writes back what it has dirtied well within this */
#define FRESH_MS 100
#define NEARLY_FULL (1 << 30) /* others could fill that much while a measurement is fresh */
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

static void measure(struct weft_ost_space *space)
{
	struct statvfs disk;

	if (fstatvfs(space->fd, &disk))
		return;
	space->available = (uint64_t)disk.f_bavail * disk.f_frsize;
	space->reserve = weft_disk_reserve((uint64_t)disk.f_blocks * disk.f_frsize);
	space->measured_ms = weft_now_ms();
}

static uint64_t spare(struct weft_ost_space *space)
{
	return less(space->available, space->reserve + promised(space) + space->ungranted);
}

/* Half of the reserve is for sums, the disk's own metadata, and grants' overshoot. */
static uint64_t room_for(struct weft_ost_space *space, bool granted)
{
	return granted ? less(space->available, space->reserve / 2) : spare(space);
}

uint64_t weft_space_grant(struct weft_ost_space *space, uint64_t wanted)
{
	uint64_t share, bytes;

	measure(space);
	share = spare(space) / SHARE;
	bytes = share < LEAST_GRANT ? 0 : MIN(share, wanted);
	space->promised[0] += bytes;
	return bytes;
}

bool weft_space_admit(struct weft_ost_space *space, uint64_t bytes, bool granted)
{
	if (less(room_for(space, granted), bytes) < NEARLY_FULL ||
	    weft_now_ms() > space->measured_ms + FRESH_MS)
		measure(space);
	if (room_for(space, granted) < bytes)
		return false;
	space->ungranted += granted ? 0 : bytes;
	return true;
}

void weft_space_spent(struct weft_ost_space *space, uint64_t bytes, bool granted)
{
	uint64_t old = MIN(space->promised[1], bytes);

	space->available = less(space->available, bytes);
	if (!granted) {
		space->ungranted -= bytes;
		return;
	}
	space->promised[1] -= old;
	space->promised[0] = less(space->promised[0], bytes - old);
}
