// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The OST without sockets: on a disk with io_uring, on tmpfs with all CPUs and with
 * one, and on the disk without io_uring. Arguments: a pattern of names, and
 * a directory on the disk in place of /var/tmp.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tools/testing/servers/ost_client.h"
#include "tools/testing/servers/ost_faults.h"

#define EXISTS WEFT_EXTENT_EXISTS

static const char *parent;

static int set_up(void **state)
{
	(void)state;
	client.takes_files = false;
	target_create(&ost, &weft_ost_ops, parent);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	faults.files.held = false;
	faults.directories.held = false;
	target_destroy(&ost);
	return 0;
}

static void restart(void)
{
	target_stop(&ost);
	target_open(&ost);
}

static void reads_are_short_at_the_end(void **state)
{
	(void)state;
	MUST(WRITE, .ino = 1, .offset = MIB, .length = MIB, .fill = 'a');
	restart();
	assert_int_equal(SIZE(1), 2 * MIB);
	expect_bytes(1, 0, MIB, 0);
	expect_bytes(1, MIB, MIB, 'a');
	expect_read(SEND(READ, .ino = 1, .offset = 2 * MIB - 7, .length = MIB), 7, 'a');
	expect_read(SEND(READ, .ino = 1, .offset = 2 * MIB, .length = 9), 0, 0);
	expect_read(SEND(READ, .ino = 1, .offset = ~0ULL, .length = 9), 0, 0);
}

static void absent_objects_are_empty_unless_they_must_exist(void **state)
{
	unsigned int opcode;

	(void)state;
	expect_read(SEND(READ, .ino = 1, .length = 9), 0, 0);
	assert_int_equal(INFO(CUT, .ino = 1).flags, 0);
	assert_int_equal(INFO(PUNCH, .ino = 1, .length = 9).flags, 0);
	assert_int_equal(INFO(SEEK_DATA, .ino = 1).found, WEFT_NO_DATA);
	assert_int_equal(le64_to_cpu(INFO(SEEK_HOLE, .ino = 1, .offset = 5).found), 5);
	for (opcode = WEFT_OP_READ; opcode <= WEFT_OP_SEEK_HOLE; opcode++) {
		struct ask ask = { .opcode = opcode, .ino = 1, .length = 9, .flags = EXISTS };

		assert_status(exchange_end(exchange_send(&ost, ost_build(ask))), -EIO);
	}
	assert_int_equal(INFO(STAT, .ino = 1).flags, 0);
	assert_int_equal(le32_to_cpu(INFO(ALLOCATE, .ino = 1).flags), WEFT_OBJECT_EXISTS);
	MUST(WRITE, .ino = 1, .length = 9, .flags = EXISTS);
}

static struct exchange *send_to_variant(unsigned int opcode, size_t byte)
{
	struct exchange *exchange =
		ost_build((struct ask){ opcode, .length = 1, .fill = 1 + byte });

	((char *)(exchange->caller + 1))[sizeof(struct weft_record) + byte] = 0x80;
	return exchange_send(&ost, exchange);
}

static void every_byte_of_an_id_counts(void **state)
{
	size_t byte;

	(void)state;
	for (byte = 0; byte < sizeof(struct weft_object_id); byte++)
		assert_status(exchange_end(send_to_variant(WEFT_OP_WRITE, byte)), 0);
	for (byte = 0; byte < sizeof(struct weft_object_id); byte++)
		expect_read(send_to_variant(WEFT_OP_READ, byte), 1, 1 + byte);
}

static void cut_punch_allocate_and_seek(void **state)
{
	struct weft_object_info info;

	(void)state;
	MUST(WRITE, .ino = 1, .length = MIB, .fill = 'a');
	assert_int_equal(le64_to_cpu(INFO(CUT, .ino = 1, .offset = 2 * MIB).size), MIB);
	info = INFO(PUNCH, .ino = 1, .offset = 256 * KIB, .length = 256 * KIB + 1);
	assert_int_equal(le64_to_cpu(info.size), MIB);
	assert_in_range(le64_to_cpu(info.blocks), 768 * 2, 800 * 2);
	expect_bytes(1, 256 * KIB, 256 * KIB + 1, 0);
	expect_bytes(1, 512 * KIB + 1, 9, 'a');
	assert_int_equal(le64_to_cpu(INFO(SEEK_DATA, .ino = 1, .offset = 3).found), 3);
	assert_int_equal(le64_to_cpu(INFO(SEEK_HOLE, .ino = 1, .offset = 600 * KIB).found), MIB);
	assert_int_equal(le64_to_cpu(INFO(SEEK_HOLE, .ino = 1, .offset = MIB + 1).found), MIB + 1);
	assert_int_equal(INFO(SEEK_DATA, .ino = 1, .offset = MIB).found, WEFT_NO_DATA);
	assert_int_equal(le64_to_cpu(INFO(SEEK_HOLE, .ino = 1).found), 256 * KIB);
	assert_int_equal(le64_to_cpu(INFO(SEEK_DATA, .ino = 1, .offset = 300 * KIB).found),
			 512 * KIB);

	assert_int_equal(le64_to_cpu(INFO(PUNCH, .ino = 1, .offset = 9, .length = ~0ULL).size),
			 MIB);
	expect_bytes(1, 9, MIB - 9, 0);
	assert_int_equal(le64_to_cpu(INFO(CUT, .ino = 1, .offset = 5).size), 5);
	MUST(WRITE, .ino = 1, .offset = 20, .length = 1);
	expect_bytes(1, 5, 15, 0);

	info = INFO(ALLOCATE, .ino = 2, .length = MIB);
	assert_int_equal(info.size, 0);
	assert_true(le64_to_cpu(info.blocks) >= 2048);
	assert_true(le64_to_cpu(INFO(CUT, .ino = 2).blocks) < 2048);
}

static void objects_reach_past_a_terabyte(void **state)
{
	const uint64_t far = (1ULL << 41) + 3;

	(void)state;
	MUST(WRITE, .ino = 1, .offset = far, .length = 9, .fill = 'a');
	assert_int_equal(SIZE(1), far + 9);
	expect_bytes(1, far, 9, 'a');
	assert_int_equal(le64_to_cpu(INFO(SEEK_DATA, .ino = 1).found), far - 3);
	assert_status(CALL(WRITE, .ino = 1, .offset = INT64_MAX, .length = 1), -EFBIG);
	assert_status(CALL(ALLOCATE, .ino = 1, .offset = 1, .length = ~0ULL), -EFBIG);
	assert_int_equal(le64_to_cpu(INFO(CUT, .ino = 1, .offset = ~0ULL).size), far + 9);
}

static void writers_in_one_page_all_survive(void **state)
{
	struct exchange *writes[120];
	size_t i;

	(void)state;
	for (i = 0; i < ARRAY_SIZE(writes); i++)
		writes[i] = SEND(WRITE, .ino = 1, .offset = i * 7 % 120 * 33, .length = 33,
				 .fill = 1 + i, .session = 1 + i);
	for (i = 0; i < ARRAY_SIZE(writes); i++)
		assert_status(exchange_end(writes[i]), 0);
	for (i = 0; i < ARRAY_SIZE(writes); i++)
		expect_bytes(1, i * 7 % 120 * 33, 33, 1 + i);
}

static uint64_t mtime_of(uint64_t ino)
{
	struct weft_time time = INFO(STAT, .ino = ino).mtime;

	return le64_to_cpu(time.seconds) * 1000000000 + le32_to_cpu(time.nanoseconds);
}

static void each_write_raises_the_mtime(void **state)
{
	uint64_t last = 0;
	int i;

	(void)state;
	for (i = 0; i < 100; i++) {
		if (i % 10 == 9)
			MUST(PUNCH, .ino = 1, .length = 1);
		else
			MUST(WRITE, .ino = 1, .length = 1);
		assert_true(mtime_of(1) > last);
		last = mtime_of(1);
	}
	restart();
	assert_int_equal(mtime_of(1), last);
}

static void a_change_takes_effect_once(void **state)
{
	(void)state;
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'a', .seq = 5, .slot = 63);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'b', .seq = 1, .slot = 0);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'a', .seq = 5, .slot = 63);
	assert_status(CALL(WRITE, .ino = 1, .length = 9, .seq = 4, .slot = 63), -EALREADY);
	expect_bytes(1, 0, 9, 'b');

	assert_int_equal(le64_to_cpu(INFO(CUT, .ino = 1, .offset = 3, .seq = 2).size), 3);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'c', .seq = 2, .session = 2);
	assert_int_equal(le64_to_cpu(INFO(CUT, .ino = 1, .offset = 3, .seq = 2).size), 3);
	expect_bytes(1, 0, 9, 'c');

	assert_status(CALL(WRITE, .ino = 2, .length = 1, .flags = EXISTS, .seq = 3), -EIO);
	MUST(WRITE, .ino = 2, .length = 1, .session = 2);
	assert_status(CALL(WRITE, .ino = 2, .length = 1, .flags = EXISTS, .seq = 3), -EIO);

	/* What a client sends again after a restart was never answered. */
	restart();
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'd', .seq = 3);
	expect_bytes(1, 0, 9, 'd');
}

static void append_to_fences(const void *bytes, size_t size)
{
	char *path = weft_path(ost.path, "fences");
	int fd = open(path, O_WRONLY | O_APPEND);

	assert_int_equal(write(fd, bytes, size), size);
	close(fd);
	free(path);
}

static void fences_outlive_restarts(void **state)
{
	struct exchange *fences[300];
	char torn[21] = { [16] = 9 };
	size_t i;

	(void)state;
	for (i = 0; i < ARRAY_SIZE(fences); i++)
		fences[i] = ost_fence(100 + i);
	for (i = 0; i < ARRAY_SIZE(fences); i++)
		assert_status(exchange_end(fences[i]), 0);
	target_stop(&ost);
	append_to_fences(torn, sizeof(torn));
	target_open(&ost);
	assert_status(exchange_end(ost_fence(99)), 0);
	restart();
	for (i = 99; i < 400; i++)
		assert_status(CALL(WRITE, .ino = 1, .length = 1, .session = i), -WEFT_EEVICTED);
	assert_status(CALL(READ, .ino = 1, .session = 99), -WEFT_EEVICTED);
	assert_int_equal(INFO(STAT, .ino = 1, .session = 400).flags, 0);

	target_stop(&ost);
	append_to_fences("this is no fence", 16);
	assert_status(weft_ost_ops.open(&ost.config, &ost.state), -EUCLEAN);
}

static unsigned int count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	unsigned int count = 0;

	/* cppcheck-suppress readdirCalled */
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void many_objects_keep_few_descriptors_and_go_in_one_request(void **state)
{
	struct exchange *destroy = exchange_new(&client, WEFT_OP_DESTROY, 0);
	unsigned int before = count_descriptors(), i;

	(void)state;
	for (i = 0; i < 100; i++)
		MUST(WRITE, .ino = i * 37, .length = 1, .fill = i);
	assert_int_equal(count_descriptors(), before + ost.config.descriptors);
	for (i = 1; i < 500; i++) {
		struct weft_extent *extent;

		extent = exchange_add(destroy, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);
		extent->object.ino = cpu_to_le64((i % 400 + (i == 400)) * 37);
	}
	assert_status(exchange_end(exchange_send(&ost, destroy)), 0);
	assert_int_equal(count_descriptors(), before);
	for (i = 0; i < 100; i++)
		assert_int_equal(SIZE(i * 37), !i);
}

static int send_and_end(struct exchange *exchange)
{
	return exchange_end(exchange_send(&ost, exchange));
}

static void bad_requests_are_refused(void **state)
{
	const struct ask write = { .opcode = WEFT_OP_WRITE, .ino = 1, .length = 9 };
	struct exchange *exchange;

	(void)state;
	assert_status(CALL(LOOKUP, .ino = 1), -EOPNOTSUPP);
	assert_status(CALL(WRITE, .ino = 1, .flags = 0x8000), -EOPNOTSUPP);
	assert_status(CALL(WRITE, .ino = 1, .seq = 1, .slot = WEFT_MAX_SLOTS), -EINVAL);
	assert_status(exchange_end(ost_fence(0)), -EINVAL);
	assert_status(send_and_end(exchange_new(&client, WEFT_OP_READ, 0)), REJECTED);
	assert_status(CALL(FENCE, .ino = 1), REJECTED);

	exchange = ost_build(write);
	exchange->incoming.bulk_size--;
	assert_status(send_and_end(exchange), -EINVAL);
	exchange = ost_build((struct ask){ .opcode = WEFT_OP_READ, .length = 9 });
	exchange->incoming.bulk_room--;
	assert_status(send_and_end(exchange), -EINVAL);
	exchange = ost_build(write);
	exchange->caller->seq = 0;
	assert_status(send_and_end(exchange), -EINVAL);
	exchange = ost_build(write);
	exchange->writer.used -= 8;
	assert_status(send_and_end(exchange), REJECTED);
	assert_int_equal(INFO(STAT, .ino = 1).flags, 0);

	/* A record of a later version is no fault. */
	exchange = ost_build(write);
	exchange_add(exchange, 0x77, 8, "tail", 4);
	assert_status(send_and_end(exchange), 0);
}

static void memory_needs_no_sync_and_no_copy(void **state)
{
	struct exchange *exchange;

	(void)state;
	faults.files.begun = 0;
	faults.directories.begun = 0;
	client.takes_files = true;
	MUST(WRITE, .ino = 1, .length = MIB - 1, .fill = 'a');
	exchange = SEND(READ, .ino = 1, .length = MIB);
	assert_true(exchange_is_answered(exchange) && exchange->from_file);
	expect_read(exchange, MIB - 1, 'a');
	MUST(DESTROY, .ino = 1);
	assert_int_equal(faults.files.begun + faults.directories.begun, 0);
}

static void one_cpu_writes_with_no_other_thread(void **state)
{
	struct exchange *write = SEND(WRITE, .ino = 1, .length = MIB);

	(void)state;
	assert_true(exchange_is_answered(write));
	assert_status(exchange_end(write), 0);
}

static void cached_reads_need_no_other_thread(void **state)
{
	struct exchange *read;

	(void)state;
	MUST(WRITE, .ino = 1, .length = 64 * KIB, .fill = 'a');
	restart();
	read = SEND(READ, .ino = 1, .length = 64 * KIB);
	assert_true(exchange_is_answered(read));
	expect_read(read, 64 * KIB, 'a');
}

static void the_ring_was_used(void **state)
{
	(void)state;
	assert_true(atomic_exchange(&faults.ring_completions, 0) > 1000);
}

static void the_ring_was_not_used(void **state)
{
	(void)state;
	assert_int_equal(faults.ring_completions, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

enum place {
	RING = 0x1,
	NO_RING = 0x2,
	ALL_CPUS = 0x4,
	ONE_CPU = 0x8,
	ON_A_DISK = RING | NO_RING,
	IN_MEMORY = ALL_CPUS | ONE_CPU,
	ANYWHERE = ON_A_DISK | IN_MEMORY,
};

static const struct {
	struct CMUnitTest test;
	enum place places;
} tests[] = {
	{ TEST(reads_are_short_at_the_end), ANYWHERE },
	{ TEST(absent_objects_are_empty_unless_they_must_exist), ANYWHERE },
	{ TEST(every_byte_of_an_id_counts), ANYWHERE },
	{ TEST(cut_punch_allocate_and_seek), ANYWHERE },
	{ TEST(objects_reach_past_a_terabyte), ANYWHERE },
	{ TEST(writers_in_one_page_all_survive), ANYWHERE },
	{ TEST(each_write_raises_the_mtime), ANYWHERE },
	{ TEST(a_change_takes_effect_once), ANYWHERE },
	{ TEST(fences_outlive_restarts), ANYWHERE },
	{ TEST(many_objects_keep_few_descriptors_and_go_in_one_request), ANYWHERE },
	{ TEST(bad_requests_are_refused), ANYWHERE },
	{ TEST(cached_reads_need_no_other_thread), ANYWHERE },
	{ TEST(it_agrees_with_a_model), ANYWHERE },
	{ TEST(mutated_requests_do_no_harm), ANYWHERE },
	{ TEST(nothing_is_told_before_it_is_durable), ON_A_DISK },
	{ TEST(names_are_durable), ON_A_DISK },
	{ TEST(writes_share_a_sync), ON_A_DISK },
	{ TEST(repeats_wait_for_the_original), ON_A_DISK },
	{ TEST(a_fence_drains), ON_A_DISK },
	{ TEST(a_failed_sync_is_never_forgotten), ON_A_DISK },
	{ TEST(a_failed_directory_sync_is_never_forgotten), ON_A_DISK },
	{ TEST(a_fence_that_failed_is_stored_again), ON_A_DISK },
	{ TEST(a_crash_is_followed_by_a_sync), ON_A_DISK },
	{ TEST(uncached_data_is_read), ON_A_DISK },
	{ TEST(a_stream_is_cached_only_for_several_readers), ON_A_DISK },
	{ TEST(a_slow_disk_gets_few_reads_of_a_stream_at_once), ON_A_DISK },
	{ TEST(the_depth_of_reads_follows_the_disk), ON_A_DISK },
	{ TEST(an_early_write_is_told_but_seen_only_when_durable), ON_A_DISK },
	{ TEST(recovery_repeats_what_was_lost_and_nothing_else), ON_A_DISK },
	{ TEST(recovery_does_not_wait_for_the_absent), ON_A_DISK },
	{ TEST(a_flipped_byte_is_eio_in_its_block_alone), ANYWHERE },
	{ TEST(an_object_that_was_cut_short_is_eio), ANYWHERE },
	{ TEST(a_write_beside_damage_does_not_hide_it), ANYWHERE },
	{ TEST(data_without_a_checksum_is_unchecked_until_sealed), ANYWHERE },
	{ TEST(garbled_bulk_changes_nothing_and_may_come_again), ANYWHERE },
	{ TEST(a_sum_is_absent_while_its_block_changes), ON_A_DISK },
	{ TEST(a_full_disk_is_a_clean_error), IN_MEMORY },
	{ TEST(promised_space_is_kept_for_its_holder), IN_MEMORY },
	{ TEST(a_grant_cannot_take_the_last_of_a_disk_that_others_filled), IN_MEMORY },
	{ TEST(written_and_preallocated_blocks_are_told_from_holes), ON_A_DISK },
	{ TEST(memory_needs_no_sync_and_no_copy), IN_MEMORY },
	{ TEST(one_cpu_writes_with_no_other_thread), ONE_CPU },
	{ TEST(the_ring_was_used), RING },
	{ TEST(the_ring_was_not_used), NO_RING },
};

static int run_in(enum place place, const char *name, const char *directory)
{
	struct CMUnitTest chosen[ARRAY_SIZE(tests)];
	size_t count = 0, i;

	for (i = 0; i < ARRAY_SIZE(tests); i++)
		if (tests[i].places & place)
			chosen[count++] = tests[i].test;
	parent = directory;
	return _cmocka_run_group_tests(name, chosen, count, NULL, NULL);
}

int main(int argc, char **argv)
{
	const char *disk = argc > 2 ? argv[2] : "/var/tmp";
	char tmpfs[] = "/tmp/weft-test.XXXXXX";
	cpu_set_t cpus = {};
	int failed;

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	mount_private_tmpfs(mkdtemp(tmpfs), "size=32m");
	failed = run_in(RING, "ring", disk);
	forbid_io_uring();
	failed += run_in(NO_RING, "no_ring", disk);
	failed += run_in(ALL_CPUS, "memory", tmpfs);
	CPU_SET(sched_getcpu(), &cpus);
	failed += !!sched_setaffinity(0, sizeof(cpus), &cpus);
	failed += run_in(ONE_CPU, "one_cpu", tmpfs);
	umount(tmpfs);
	rmdir(tmpfs);
	return !!failed;
}
