// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/direct.h"

#include <sys/mman.h>
#include <unistd.h>

#include "servers/ost/crc.h"

bool weft_direct_suits(const struct weft_store *store, uint64_t offset, uint64_t length)
{
	return !store->in_memory && length >= WEFT_DIRECT_MIN && !((offset | length) % WEFT_BLOCK);
}

/* A read with RWF_NOWAIT would tell too, but starts readahead. */
static bool is_cached(int fd, uint64_t offset)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, offset & -sysconf(_SC_PAGESIZE));
	unsigned char resident = 0;

	if (page == MAP_FAILED)
		return false;
	mincore(page, 1, &resident);
	munmap(page, 1);
	return resident & 1;
}

/* Opening costs far less than the transfer, so no descriptor is kept. */
void weft_direct_read(const struct weft_store *store, const struct weft_object_id *id,
		      struct weft_io *io)
{
	int cached = io->fd;
	int direct = is_cached(cached, io->offset) ? -1 : weft_store_open_direct(store, id);

	if (direct >= 0) {
		io->fd = direct;
		weft_io_perform(io);
		io->fd = cached;
		close(direct);
		if (io->error != -EINVAL)
			return;
		io->error = 0;
	}
	/* Also where the disk has no O_DIRECT, or wants a coarser alignment. */
	weft_io_perform(io);
}
