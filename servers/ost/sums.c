// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/sums.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/ost/io.h"

#define CHUNK (WNET_MAX_BULK / WEFT_BLOCK) /* blocks */
#define CACHE_LINE 64

static const struct weft_sum no_sums[CHUNK + 1];

static bool is_set(struct weft_sum sum)
{
	return sum.complement == ~sum.crc;
}

static struct weft_sum sum_of(const void *block)
{
	uint32_t crc = weft_crc_extend(0, block, WEFT_BLOCK);

	return (struct weft_sum){ cpu_to_le32(crc), cpu_to_le32(~crc) };
}

static int transfer(enum weft_io_kind kind, int fd, void *buffer, size_t size, uint64_t offset)
{
	struct weft_io io = {
		.kind = kind, .fd = fd, .buffer = buffer, .size = size, .offset = offset
	};

	weft_io_perform(&io);
	if (kind == WEFT_IO_READ)
		memset(io.buffer + io.transferred, 0, size - io.transferred);
	return io.error;
}

/* What lies past the end, which is at @end or later, reads as zeros. */
static int read_padded(int fd, void *buffer, size_t size, uint64_t offset, uint64_t end,
		       bool cached)
{
	struct iovec vector = { buffer, size };
	ssize_t count;

	if (!cached)
		return transfer(WEFT_IO_READ, fd, buffer, size, offset);
	count = preadv2(fd, &vector, 1, offset, RWF_NOWAIT);
	if (count < 0 || ((size_t)count < size && offset + count < end))
		return -EAGAIN;
	memset((char *)buffer + count, 0, size - count);
	return 0;
}

static int read_sums(const struct weft_object_file *file, uint64_t first, struct weft_sum *sums,
		     size_t count, bool cached)
{
	uint64_t end = file->nr_sums;

	if (first < end)
		return read_padded(file->sums, sums, count * sizeof(*sums), first * sizeof(*sums),
				   end * sizeof(*sums), cached);
	memset(sums, 0, count * sizeof(*sums));
	return 0;
}

static size_t head_of(const struct weft_transfer *transfer)
{
	return MIN(-transfer->offset % WEFT_BLOCK, transfer->size);
}

/* The processor does not read ahead into the next page, and what a disk has brought is cold. */
static void prefetch_block(const char *block)
{
	for (size_t i = 0; i < WEFT_BLOCK; i += CACHE_LINE)
		__builtin_prefetch(block + i);
}

static size_t compute(struct weft_transfer *transfer, struct weft_sum *sums)
{
	size_t done = head_of(transfer), count = 0;
	uint32_t crc = weft_crc_extend(0, transfer->data, done);

	for (; transfer->size - done >= WEFT_BLOCK; done += WEFT_BLOCK, count++) {
		if (transfer->size - done >= 2 * WEFT_BLOCK)
			prefetch_block(transfer->data + done + WEFT_BLOCK);
		sums[count] = sum_of(transfer->data + done);
		crc = weft_crc_join(crc, le32_to_cpu(sums[count].crc));
	}
	transfer->crc = weft_crc_extend(crc, transfer->data + done, transfer->size - done);
	return count;
}

struct weft_sum *weft_sums_compute(struct weft_transfer *transfer)
{
	struct weft_sum *sums = weft_realloc(NULL, transfer->size / WEFT_BLOCK, sizeof(*sums));

	compute(transfer, sums);
	return sums;
}

void weft_sums_store(const struct weft_store *store, const struct weft_object_id *id,
		     struct weft_object_file *file, uint64_t first_block,
		     const struct weft_sum *sums, size_t count)
{
	uint64_t known = file->nr_sums;

	if (!count || weft_store_create_sums(store, id, file))
		return;
	while (known < first_block + count &&
	       !atomic_compare_exchange_weak(&file->nr_sums, &known, first_block + count))
		;
	transfer(WEFT_IO_WRITE, file->sums, (void *)sums, count * sizeof(*sums),
		 first_block * sizeof(*sums));
}

void weft_sums_spoil(const struct weft_store *store, const struct weft_object_id *id,
		     struct weft_object_file *file, uint64_t block)
{
	char bytes[WEFT_BLOCK];
	struct weft_sum sum;

	transfer(WEFT_IO_READ, file->fd, bytes, WEFT_BLOCK, block * WEFT_BLOCK);
	sum = sum_of(bytes);
	weft_sums_store(store, id, file, block, &(struct weft_sum){ sum.complement, sum.crc }, 1);
	fdatasync(file->sums);
}

/* The first block from @block on that lies in data of a file with @size bytes for each. */
static uint64_t next_in(int fd, uint64_t block, size_t size)
{
	off_t found = fd < 0 ? -1 : lseek(fd, block * size, SEEK_DATA);

	return found >= 0 ? found / size : fd < 0 || errno == ENXIO ? UINT64_MAX : block;
}

/* Writes only where there are sums, so it needs no space. Returns how many, or an error. */
static int clear_chunk(struct weft_object_file *file, uint64_t first, size_t count, bool counted)
{
	struct weft_sum sums[CHUNK];
	int error = read_sums(file, first, sums, count, false), cleared = 0;

	for (size_t start = 0, end; !error && start < count; start = end + 1) {
		for (end = start; end < count && (sums[end].crc || sums[end].complement); end++)
			;
		if (end == start)
			continue;
		if (!counted && !cleared)
			file->nr_clearing++;
		cleared += end - start;
		error = transfer(WEFT_IO_WRITE, file->sums, (void *)no_sums,
				 (end - start) * sizeof(*sums), (first + start) * sizeof(*sums));
	}
	return error ?: cleared;
}

int weft_sums_remove(const struct weft_store *store, struct weft_object_file *file, uint64_t offset,
		     uint64_t length)
{
	uint64_t end = weft_blocks_up_to(offset + MIN(length, UINT64_MAX - offset));
	uint64_t block = offset / WEFT_BLOCK;
	bool cleared = false;

	end = length ? MIN(end, file->nr_sums) : 0;
	for (; block < end; block += CHUNK) {
		int count;

		if (end - block > CHUNK)
			block = next_in(file->sums, block, sizeof(struct weft_sum));
		if (block >= end)
			break;
		count = clear_chunk(file, block, MIN(end - block, CHUNK), cleared);
		if (count < 0)
			return count;
		cleared |= count;
	}
	/* A neighbour may have cleared the sum of a shared block, and not have synced yet. */
	if (!store->in_memory && file->nr_clearing && fdatasync(file->sums))
		return -errno;
	file->nr_clearing -= cleared;
	return 0;
}

/* The block as a whole, with the bytes that the read has found in their place. */
static int sum_edge(const struct weft_object_file *file, const struct weft_transfer *transfer,
		    uint64_t block, bool cached, struct weft_sum *sum)
{
	uint64_t start = block * WEFT_BLOCK, from = MAX(start, transfer->offset);
	uint64_t to = MIN(start + WEFT_BLOCK, transfer->offset + transfer->size);
	char bytes[WEFT_BLOCK];
	int error = read_padded(file->fd, bytes, WEFT_BLOCK, start, file->size, cached);

	if (from < to)
		memcpy(bytes + (from - start), transfer->data + (from - transfer->offset),
		       to - from);
	*sum = sum_of(bytes);
	return error;
}

/* The sums are read last: a write beside these bytes has removed its block's before it began. */
int weft_sums_verify(struct weft_object_file *file, struct weft_transfer *transfer, size_t asked,
		     bool cached)
{
	static const char hole[WEFT_BLOCK];
	uint64_t first = transfer->offset / WEFT_BLOCK;
	size_t count = weft_blocks_up_to(transfer->offset + asked) - first;
	size_t done = !!(transfer->offset % WEFT_BLOCK);
	struct weft_sum found[CHUNK + 1], stored[CHUNK + 1];
	int error = done ? sum_edge(file, transfer, first, cached, found) : 0;

	done += compute(transfer, found + done);
	if (!error && done < count) {
		error = sum_edge(file, transfer, first + done, cached, found + done);
		done++;
	}
	error = error ?: read_sums(file, first, stored, count, cached);
	for (size_t i = 0; !error && i < count; i++)
		if (is_set(stored[i]) && stored[i].crc != (i < done ? found[i] : sum_of(hole)).crc)
			error = -EBADMSG;
	return error;
}

bool weft_sums_has(struct weft_object_file *file, uint64_t block)
{
	struct weft_sum stored = {};

	return !read_sums(file, block, &stored, 1, false) && is_set(stored);
}

int weft_sums_check_edges(struct weft_object_file *file, uint64_t offset, uint64_t length)
{
	uint64_t edges[] = { offset, length <= UINT64_MAX - offset ? offset + length : 0 };
	int error = 0;

	for (size_t i = 0; !error && length && i < ARRAY_SIZE(edges); i++) {
		struct weft_transfer nothing = { "", edges[i], 0, 0 };

		if (edges[i] % WEFT_BLOCK && weft_sums_reach(file, edges[i]))
			error = weft_sums_verify(file, &nothing, 1, false);
	}
	return error;
}

void weft_sums_seal(const struct weft_store *store, const struct weft_object_id *id,
		    struct weft_object_file *file, const uint64_t *blocks, size_t count)
{
	char bytes[WEFT_BLOCK];
	struct weft_sum sum = {};

	for (size_t i = 0; i < count; i++) {
		if (blocks[i] * WEFT_BLOCK >= file->size ||
		    read_sums(file, blocks[i], &sum, 1, false) || is_set(sum) ||
		    transfer(WEFT_IO_READ, file->fd, bytes, WEFT_BLOCK, blocks[i] * WEFT_BLOCK))
			continue;
		sum = sum_of(bytes);
		weft_sums_store(store, id, file, blocks[i], &sum, 1);
	}
}

static void add(__le64 *bytes, size_t blocks)
{
	*bytes = cpu_to_le64(le64_to_cpu(*bytes) + blocks * WEFT_BLOCK);
}

static int scrub_chunk(const struct weft_store *store, const struct weft_object_id *id,
		       struct weft_object_file *file, uint64_t first, size_t count, bool seal,
		       struct weft_scrubbed *found)
{
	char *bytes = weft_realloc(NULL, count, WEFT_BLOCK);
	struct weft_sum sums[CHUNK];
	int error = read_sums(file, first, sums, count, false);

	if (!error &&
	    transfer(WEFT_IO_READ, file->fd, bytes, count * WEFT_BLOCK, first * WEFT_BLOCK)) {
		add(&found->damaged, count);
		count = 0;
	}
	for (size_t i = 0; !error && i < count; i++) {
		struct weft_sum sum = sum_of(bytes + i * WEFT_BLOCK);

		if (is_set(sums[i])) {
			add(sums[i].crc == sum.crc ? &found->good : &found->damaged, 1);
		} else if (next_in(file->fd, first + i, WEFT_BLOCK) == first + i) {
			add(&found->unchecked, 1);
			if (seal)
				weft_sums_store(store, id, file, first + i, &sum, 1);
		}
	}
	free(bytes);
	return error;
}

static uint64_t next_to_scrub(const struct weft_object_file *file, uint64_t block)
{
	uint64_t data = next_in(file->fd, block, WEFT_BLOCK);
	uint64_t sum = next_in(file->sums, block, sizeof(struct weft_sum));

	return MIN(data, sum);
}

int weft_sums_scrub(const struct weft_store *store, const struct weft_object_id *id,
		    struct weft_object_file *file, uint64_t offset, uint64_t length, bool seal,
		    struct weft_scrubbed *found)
{
	uint64_t last = MAX(weft_blocks_up_to(file->size), file->nr_sums);
	uint64_t end = MIN((offset + length) / WEFT_BLOCK, last), block = offset / WEFT_BLOCK;
	int error = 0;

	*found = (struct weft_scrubbed){ 0 };
	posix_fadvise(file->fd, offset, length, POSIX_FADV_DONTNEED);
	while (!error && (block = next_to_scrub(file, block)) < end) {
		size_t count = MIN(end - block, CHUNK);

		error = scrub_chunk(store, id, file, block, count, seal, found);
		block += count;
	}
	found->next = cpu_to_le64(block < last ? block * WEFT_BLOCK : WEFT_NO_DATA);
	return error;
}
