// SPDX-License-Identifier: GPL-2.0-or-later
/* Full disks: grants, and the reserve that an MDT on the same disk lives on. */
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "servers/ost/store.h"
#include "tools/testing/servers/ost_client.h"

#define RESERVE (2 * MIB)
#define STEP (64 * KIB)

static uint64_t bytes_available(void)
{
	struct exchange *exchange = exchange_send(&ost, exchange_new(&client, WEFT_OP_STATFS, 0));
	const struct weft_space *space = exchange_find(exchange, WEFT_REC_SPACE, sizeof(*space));
	uint64_t bytes = le64_to_cpu(space->bytes_available);

	assert_int_equal(le64_to_cpu(space->bytes), 32 * MIB);
	exchange_end(exchange);
	return bytes;
}

static uint64_t bytes_left_on_disk(void)
{
	struct statvfs disk;

	assert_int_equal(statvfs(ost.config.path, &disk), 0);
	return disk.f_bavail * disk.f_frsize;
}

static uint64_t grant(uint64_t wanted)
{
	struct exchange *exchange = exchange_new(&client, WEFT_OP_GRANT, 0);
	struct weft_grant *record =
		exchange_add(exchange, WEFT_REC_GRANT, sizeof(*record), NULL, 0);
	const struct weft_grant *given;
	uint64_t bytes;

	record->bytes = cpu_to_le64(wanted);
	given = exchange_find(exchange_send(&ost, exchange), WEFT_REC_GRANT, sizeof(*given));
	bytes = le64_to_cpu(given->bytes);
	exchange_end(exchange);
	return bytes;
}

/* Returns how much it took. */
static uint64_t fill(uint64_t ino, uint64_t start, unsigned int flags)
{
	uint64_t offset = start;
	int status;

	while (!(status = CALL(WRITE, .ino = ino, .offset = offset, .length = STEP, .flags = flags,
			       .fill = 'a')))
		offset += STEP;
	assert_status(status, -ENOSPC);
	return offset - start;
}

static int open_scratch_file(void)
{
	int fd = open(ost.config.path, O_TMPFILE | O_RDWR, 0600);

	assert_true(fd >= 0);
	return fd;
}

void a_full_disk_is_a_clean_error(void **state)
{
	uint64_t before;

	(void)state;
	MUST(ALLOCATE, .ino = 4, .length = MIB);
	before = bytes_available();
	assert_int_equal(fill(1, 100 * MIB, 0), before / STEP * STEP);
	assert_in_range(bytes_left_on_disk(), RESERVE, RESERVE + STEP);
	assert_status(CALL(WRITE, .ino = 2, .length = MIB), -ENOSPC);
	assert_status(CALL(ALLOCATE, .ino = 3, .length = MIB), -ENOSPC);
	assert_status(exchange_end(ost_fence(7)), 0);
	MUST(WRITE, .ino = 4, .length = MIB, .fill = 'b');
	MUST(WRITE, .ino = 1, .offset = 100 * MIB, .length = MIB, .fill = 'b');
	expect_bytes(1, 120 * MIB, MIB, 'a');
	MUST(DESTROY, .ino = 1);
	MUST(WRITE, .ino = 2, .length = MIB, .fill = 'c');
	expect_bytes(2, 0, MIB, 'c');
}

void promised_space_is_kept_for_its_holder(void **state)
{
	(void)state;
	assert_int_equal(grant(4 * MIB), 4 * MIB);
	fill(1, 0, 0);
	assert_int_equal(grant(4 * MIB), 0);
	for (uint64_t offset = 0; offset < 4 * MIB; offset += MIB)
		MUST(WRITE, .ino = 2, .offset = offset, .length = MIB,
		     .flags = WEFT_EXTENT_GRANTED);
	assert_int_equal(fill(3, 0, 0), 0);
	assert_in_range(bytes_left_on_disk(), RESERVE, RESERVE + STEP);
}

void a_grant_cannot_take_the_last_of_a_disk_that_others_filled(void **state)
{
	int fd = open_scratch_file();

	(void)state;
	assert_int_equal(grant(4 * MIB), 4 * MIB);
	assert_int_equal(fallocate(fd, 0, 0, bytes_left_on_disk() - 3 * MIB), 0);
	assert_int_equal(fill(1, 0, WEFT_EXTENT_GRANTED), 2 * MIB);
	assert_int_equal(bytes_left_on_disk(), RESERVE / 2);
	close(fd);
}

void written_and_preallocated_blocks_are_told_from_holes(void **state)
{
	int fd = open_scratch_file();

	(void)state;
	assert_int_equal(fallocate(fd, FALLOC_FL_KEEP_SIZE, 8 * MIB, 4 * MIB), 0);
	assert_int_equal(pwrite(fd, "new", 3, 9 * MIB), 3);
	assert_int_equal(pwrite(fd, "new", 3, 2 * MIB), 3);
	assert_true(weft_store_has_blocks(fd, 8 * MIB, 12 * MIB));
	assert_true(weft_store_has_blocks(fd, 2 * MIB + 1, 2 * MIB + 9));
	assert_false(weft_store_has_blocks(fd, 0, MIB));
	assert_false(weft_store_has_blocks(fd, 2 * MIB, 9 * MIB));
	assert_false(weft_store_has_blocks(fd, 11 * MIB, 13 * MIB));
	close(fd);
}
