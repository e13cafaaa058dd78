// SPDX-License-Identifier: GPL-2.0-or-later
/* Checksums at rest. */
#include <fcntl.h>
#include <unistd.h>

#include "tools/testing/servers/ost_client.h"
#include "tools/testing/servers/ost_faults.h"

#define BLOCK (4 * KIB)

static int open_object(const char *name)
{
	char *path = weft_path(ost.path, name);
	int fd = open(path, O_RDWR);

	assert_true(fd >= 0);
	free(path);
	return fd;
}

/* Stopping seals every edge. */
static void damage(uint64_t offset, bool cut)
{
	int fd = open_object("objects/00/1.0.0.0");

	target_stop(&ost);
	assert_int_equal(cut ? ftruncate(fd, offset) + 1 : pwrite(fd, "?", 1, offset), 1);
	close(fd);
	target_open(&ost);
}

static void expect_scrub(unsigned int flags, uint64_t good, uint64_t unchecked, uint64_t damaged)
{
	struct exchange *scrub = SEND(SCRUB, .ino = 1, .length = WEFT_MAX_SCRUB, .flags = flags);
	const struct weft_scrubbed *found = exchange_find(scrub, WEFT_REC_SCRUBBED, sizeof(*found));

	assert_int_equal(le64_to_cpu(found->good), good * BLOCK);
	assert_int_equal(le64_to_cpu(found->unchecked), unchecked * BLOCK);
	assert_int_equal(le64_to_cpu(found->damaged), damaged * BLOCK);
	assert_true(le64_to_cpu(found->next) == WEFT_NO_DATA);
	exchange_end(scrub);
}

void a_flipped_byte_is_eio_in_its_block_alone(void **state)
{
	(void)state;
	for (uint64_t block = 0; block < 4; block++) {
		MUST(DESTROY, .ino = 1);
		MUST(WRITE, .ino = 1, .offset = 9, .length = 3 * BLOCK, .fill = 'a',
		     .summed = true);
		damage(block * BLOCK + 5, false);
		for (uint64_t other = 0; other < 4; other++)
			assert_status(
				CALL(READ, .ino = 1, .offset = other * BLOCK + 7, .length = 1),
				other == block ? -EIO : 0);
		assert_status(CALL(READ, .ino = 1, .length = MIB), -EIO);
		expect_scrub(0, 3, 0, 1);
	}
	MUST(WRITE, .ino = 1, .length = 4 * BLOCK, .fill = 'b', .summed = true);
	expect_bytes(1, 0, 4 * BLOCK, 'b');
}

void an_object_that_was_cut_short_is_eio(void **state)
{
	(void)state;
	MUST(WRITE, .ino = 1, .length = 4 * BLOCK, .fill = 'a', .summed = true);
	damage(BLOCK, true);
	expect_bytes(1, 0, BLOCK, 'a');
	assert_status(CALL(READ, .ino = 1, .length = MIB), -EIO);
	assert_status(CALL(READ, .ino = 1, .offset = 3 * BLOCK, .length = 1), -EIO);
	expect_scrub(0, 1, 0, 3);
}

void a_write_beside_damage_does_not_hide_it(void **state)
{
	(void)state;
	MUST(WRITE, .ino = 1, .length = 2 * BLOCK, .fill = 'a', .summed = true);
	damage(5, false);
	assert_status(CALL(WRITE, .ino = 1, .offset = 99, .length = 1, .summed = true), -EIO);
	assert_status(CALL(CUT, .ino = 1, .offset = 99), -EIO);
	assert_status(CALL(READ, .ino = 1, .length = 9), -EIO);
	MUST(CUT, .ino = 1);
	expect_scrub(0, 0, 0, 0);
}

void data_without_a_checksum_is_unchecked_until_sealed(void **state)
{
	(void)state;
	MUST(WRITE, .ino = 1, .length = 4 * BLOCK, .fill = 'a', .summed = true);
	MUST(WRITE, .ino = 1, .offset = BLOCK, .length = BLOCK + 1, .fill = 'b');
	expect_scrub(WEFT_EXTENT_SEAL, 2, 2, 0);
	expect_scrub(0, 4, 0, 0);
}

void garbled_bulk_changes_nothing_and_may_come_again(void **state)
{
	struct ask ask = { WEFT_OP_WRITE,  .ino = 1,	.length = 5000,
			   .summed = true, .fill = 'a', .seq = 5 };
	struct exchange *write = ost_build(ask);

	(void)state;
	((char *)write->incoming.bulk)[4999]++;
	assert_status(exchange_end(exchange_send(&ost, write)), REJECTED);
	assert_int_equal(SIZE(1), 0);
	assert_status(exchange_end(exchange_send(&ost, ost_build(ask))), 0);
	expect_bytes(1, 0, 5000, 'a');
}

/* At each sync that a power cut could precede, the block has no sum. */
void a_sum_is_absent_while_its_block_changes(void **state)
{
	struct exchange *write;
	uint64_t sum = 1;
	int sums, data;
	char byte;

	(void)state;
	MUST(WRITE, .ino = 1, .length = BLOCK, .fill = 'a', .summed = true);
	sums = open_object("objects/00/1.0.0.0.sum");
	data = open_object("objects/00/1.0.0.0");
	faults.files.begun = 0;
	faults.files.held = true;
	write = SEND(WRITE, .ino = 1, .length = BLOCK, .fill = 'b', .summed = true);
	wait_for_count(&faults.files.begun, 1);
	assert_int_equal(pread(sums, &sum, 8, 0) + pread(data, &byte, 1, 0), 9);
	assert_int_equal(sum, 0);
	assert_int_equal(byte, 'a');
	faults.files.held = false;
	assert_status(exchange_end(write), 0);
	expect_scrub(0, 1, 0, 0);
	close(sums);
	close(data);
}
