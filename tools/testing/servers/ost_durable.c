// SPDX-License-Identifier: GPL-2.0-or-later
/* A reply means durable. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/testing/servers/ost_client.h"
#include "tools/testing/servers/ost_faults.h"

/* Returns with the write in the page cache and its sync held back. */
#define HELD_WRITE(...) hold((struct ask){ .opcode = WEFT_OP_WRITE, __VA_ARGS__ })

static struct exchange *hold(struct ask ask)
{
	struct exchange *write;

	faults.files.begun = 0;
	faults.files.held = true;
	write = exchange_send(&ost, ost_build(ask));
	wait_for_count(&faults.files.begun, 1);
	assert_false(exchange_is_answered(write));
	return write;
}

void nothing_is_told_before_it_is_durable(void **state)
{
	struct exchange *write, *read, *status;

	(void)state;
	MUST(WRITE, .ino = 1, .length = 200, .fill = 'a');
	write = HELD_WRITE(.ino = 1, .offset = 100, .length = 200, .fill = 'b');
	read = SEND(READ, .ino = 1, .offset = 299, .length = 10);
	status = SEND(STAT, .ino = 1);

	/* Other bytes of the object wait for nothing. */
	expect_bytes(1, 0, 100, 'a');
	assert_false(exchange_is_answered(write));
	assert_false(exchange_is_answered(read));
	assert_false(exchange_is_answered(status));
	faults.files.held = false;
	assert_status(exchange_end(write), 0);
	expect_read(read, 1, 'b');
	assert_status(exchange_end(status), 0);
}

static void expect_directory_sync(struct ask ask)
{
	struct exchange *exchange;

	faults.directories.begun = 0;
	faults.directories.held = true;
	exchange = exchange_send(&ost, ost_build(ask));
	wait_for_count(&faults.directories.begun, 1);
	assert_false(exchange_is_answered(exchange));
	faults.directories.held = false;
	assert_status(exchange_end(exchange), 0);
}

void names_are_durable(void **state)
{
	(void)state;
	expect_directory_sync((struct ask){ .opcode = WEFT_OP_ALLOCATE, .ino = 2 });
	expect_directory_sync((struct ask){ .opcode = WEFT_OP_DESTROY, .ino = 2 });
	expect_directory_sync((struct ask){ .opcode = WEFT_OP_WRITE, .ino = 1, .length = 1 });

	faults.files.ended = 0;
	MUST(WRITE, .ino = 1, .length = 10);
	MUST(PUNCH, .ino = 1, .length = 5);
	MUST(ALLOCATE, .ino = 1, .length = 5);
	MUST(CUT, .ino = 1, .offset = 5);
	MUST(READ, .ino = 1, .length = 5);
	MUST(STAT, .ino = 1);
	assert_int_equal(faults.files.ended, 4);
	assert_int_equal(faults.directories.begun, 1);
}

void writes_share_a_sync(void **state)
{
	struct exchange *writes[48];
	size_t i;

	(void)state;
	MUST(WRITE, .ino = 1, .length = 1);
	faults.joins = 0;
	writes[0] = HELD_WRITE(.ino = 1, .length = 1);
	for (i = 1; i < ARRAY_SIZE(writes); i++)
		writes[i] = SEND(WRITE, .ino = 1, .offset = i * 100, .length = 100);
	wait_for_count(&faults.joins, ARRAY_SIZE(writes));
	faults.files.held = false;
	for (i = 0; i < ARRAY_SIZE(writes); i++)
		assert_status(exchange_end(writes[i]), 0);
	/* The first had begun before the others wrote, so it cannot do for them. */
	assert_int_equal(faults.files.begun, 2);
}

void repeats_wait_for_the_original(void **state)
{
	struct exchange *first = HELD_WRITE(.ino = 1, .length = 9, .fill = 'a', .seq = 1);
	struct exchange *again = SEND(WRITE, .ino = 1, .length = 9, .fill = 'x', .seq = 1);
	struct exchange *next = SEND(WRITE, .ino = 2, .length = 9, .fill = 'b', .seq = 2);

	(void)state;
	assert_int_equal(SIZE(2), 0);
	assert_false(exchange_is_answered(again));
	faults.files.held = false;
	assert_status(exchange_end(first), 0);
	assert_status(exchange_end(again), 0);
	assert_status(exchange_end(next), 0);
	expect_bytes(1, 0, 9, 'a');
	expect_bytes(2, 0, 9, 'b');
}

void a_fence_drains(void **state)
{
	struct exchange *write, *fence, *again;

	(void)state;
	faults.directories.begun = 0;
	faults.directories.held = true;
	write = SEND(WRITE, .ino = 1, .length = 9, .fill = 'a', .session = 7);
	wait_for_count(&faults.directories.begun, 1);
	fence = ost_fence(7);
	again = ost_fence(7);
	assert_status(CALL(WRITE, .ino = 2, .length = 9, .session = 7), -WEFT_EEVICTED);

	/* By the end of a later fence, this one is stored. */
	assert_status(exchange_end(ost_fence(8)), 0);
	assert_false(exchange_is_answered(fence));
	assert_false(exchange_is_answered(again));
	faults.directories.held = false;
	assert_status(exchange_end(fence), 0);
	assert_status(exchange_end(again), 0);
	assert_status(exchange_end(write), 0);
	expect_bytes(1, 0, 9, 'a');
}

void a_failed_sync_is_never_forgotten(void **state)
{
	struct exchange *first, *second;
	unsigned int ino;

	(void)state;
	MUST(WRITE, .ino = 1, .length = 9, .session = 5);
	faults.joins = 0;
	first = HELD_WRITE(.ino = 1, .length = 9, .seq = 1);
	second = SEND(WRITE, .ino = 1, .offset = 9, .length = 9, .session = 5);
	wait_for_count(&faults.joins, 2);
	faults.files.error = EIO;
	faults.files.held = false;
	assert_status(exchange_end(first), -EIO);
	assert_status(exchange_end(second), -EIO);
	assert_status(CALL(WRITE, .ino = 1, .length = 9, .seq = 1), -EIO);

	/* Not even when its descriptor would have left the cache. */
	for (ino = 2; ino < 4 + ost.config.descriptors; ino++)
		MUST(WRITE, .ino = ino, .length = 9);
	assert_status(CALL(WRITE, .ino = 1, .length = 9), -EIO);
	assert_status(CALL(READ, .ino = 1, .length = 9), -EIO);
	MUST(DESTROY, .ino = 1);
	MUST(WRITE, .ino = 1, .length = 9);

	faults.files.error = ENOSPC;
	assert_status(CALL(WRITE, .ino = 1, .length = 9), -ENOSPC);
}

void a_failed_directory_sync_is_never_forgotten(void **state)
{
	(void)state;
	faults.directories.error = EIO;
	assert_status(CALL(WRITE, .ino = 1, .length = 9), -EIO);
	assert_status(CALL(WRITE, .ino = 1, .length = 9), -EIO);
	assert_status(CALL(WRITE, .ino = 2, .length = 9), -EIO);
	assert_status(CALL(DESTROY, .ino = 2), -EIO);
	MUST(WRITE, .ino = 1000, .length = 9);
}

void a_fence_that_failed_is_stored_again(void **state)
{
	(void)state;
	faults.files.error = EIO;
	assert_status(exchange_end(ost_fence(7)), -EIO);
	faults.files.ended = 0;
	assert_status(exchange_end(ost_fence(7)), 0);
	assert_status(exchange_end(ost_fence(7)), 0);
	assert_int_equal(faults.files.ended, 1);
}

void a_crash_is_followed_by_a_sync(void **state)
{
	char *mark = weft_path(ost.path, "clean");

	(void)state;
	assert_int_not_equal(access(mark, F_OK), 0);
	faults.whole_disk_syncs = 0;
	target_stop(&ost);
	target_open(&ost);
	assert_int_equal(faults.whole_disk_syncs, 0);
	target_stop(&ost);
	assert_int_equal(unlink(mark), 0);
	target_open(&ost);
	assert_int_equal(faults.whole_disk_syncs, 1);
	free(mark);
}

void uncached_data_is_read(void **state)
{
	char *path = weft_path(ost.path, "objects/00/1.0.0.0");
	struct exchange *reads[300]; /* more than the ring holds */
	size_t i;
	int fd;

	(void)state;
	for (i = 0; i < 5; i++)
		MUST(WRITE, .ino = 1, .offset = i * MIB, .length = MIB, .fill = 'a' + i);
	fd = open(path, O_RDONLY);
	assert_int_equal(posix_fadvise(fd, 8 * KIB, 0, POSIX_FADV_DONTNEED), 0);
	for (i = 0; i < ARRAY_SIZE(reads); i++)
		reads[i] = SEND(READ, .ino = 1, .offset = i * 16 * KIB, .length = 16 * KIB);
	for (i = 0; i < ARRAY_SIZE(reads); i++)
		expect_read(reads[i], 16 * KIB, 'a' + i / 64);
	close(fd);
	free(path);
}

static size_t cached_pages(int fd)
{
	void *mapping = mmap(NULL, MIB, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char pages[MIB / 4096];
	size_t count = 0;

	assert_int_equal(mincore(mapping, MIB, pages), 0);
	for (size_t i = 0; i < sizeof(pages); i++)
		count += pages[i] & 1;
	munmap(mapping, MIB);
	return count;
}

void a_stream_is_cached_only_for_several_readers(void **state)
{
	char *path = weft_path(ost.path, "objects/00/1.0.0.0");
	int fd;

	(void)state;
	MUST(WRITE, .ino = 1, .length = MIB, .fill = 'a', .summed = true);
	fd = open(path, O_RDONLY);
	assert_int_equal(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	expect_bytes(1, 0, MIB, 'a');
	assert_int_equal(cached_pages(fd), 0);
	expect_read(SEND(READ, .ino = 1, .length = MIB, .session = 7), MIB, 'a');
	assert_int_equal(cached_pages(fd), MIB / 4096);
	close(fd);
	free(path);
}
