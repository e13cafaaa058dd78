/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The checksums of an object's blocks, in a file beside it.
 *
 * A sum is stored only after its block is durable, and is durably removed before the block changes.
 * So a crash can leave a block unchecked, but never with a wrong sum, and needs no recovery.
 *
 * These functions block, return negative errnos, and may run side by side on different bytes.
 */
#ifndef WEFT_OST_SUMS_H
#define WEFT_OST_SUMS_H

#include "servers/ost/crc.h"
#include "servers/ost/store.h"

/* Blocks are padded with zeros past the object's end. */
struct weft_sum {
	__le32 crc;
	__le32 complement; /* anything else: the block is unchecked */
};

/* Bytes on their way to or from an object. */
struct weft_transfer {
	const char *data;
	uint64_t offset;
	size_t size;
	uint32_t crc; /* of them all: a result */
};

static inline uint64_t weft_blocks_up_to(uint64_t offset)
{
	return offset / WEFT_BLOCK + !!(offset % WEFT_BLOCK);
}

/* Whether a block from this offset on may have a sum. It does not block. */
static inline bool weft_sums_reach(const struct weft_object_file *file, uint64_t offset)
{
	return offset / WEFT_BLOCK < file->nr_sums;
}

bool weft_sums_has(struct weft_object_file *file, uint64_t block);
/* Returns the sums of its whole blocks, to free. */
struct weft_sum *weft_sums_compute(struct weft_transfer *transfer);
/* Stores them. If that fails, the blocks stay unchecked. */
void weft_sums_store(const struct weft_store *store, const struct weft_object_id *id,
		     struct weft_object_file *file, uint64_t first_block,
		     const struct weft_sum *sums, size_t count);
/* Gives a block a sum that it does not match, since it is a copy of one that was damaged. */
void weft_sums_spoil(const struct weft_store *store, const struct weft_object_id *id,
		     struct weft_object_file *file, uint64_t block);
/* Before a change of these bytes: -EBADMSG if what it would leave of a block is damaged. */
int weft_sums_check_edges(struct weft_object_file *file, uint64_t offset, uint64_t length);
/* And then. */
int weft_sums_remove(const struct weft_store *store, struct weft_object_file *file, uint64_t offset,
		     uint64_t length);

/*
 * Checks what a read of @asked bytes has found: -EBADMSG if it is damaged, or cut short.
 * With @cached, -EAGAIN if that would wait for the disk.
 */
int weft_sums_verify(struct weft_object_file *file, struct weft_transfer *transfer, size_t asked,
		     bool cached);
/* Gives these blocks the sums of what they hold. */
void weft_sums_seal(const struct weft_store *store, const struct weft_object_id *id,
		    struct weft_object_file *file, const uint64_t *blocks, size_t count);
/* Reads a range from the disk itself, and counts what it finds. */
int weft_sums_scrub(const struct weft_store *store, const struct weft_object_id *id,
		    struct weft_object_file *file, uint64_t offset, uint64_t length, bool seal,
		    struct weft_scrubbed *found);

#endif
