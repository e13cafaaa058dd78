// SPDX-License-Identifier: GPL-2.0-or-later
/* How many large reads of an object are at the disk together. */
#include "servers/ost/pace.h"
#include "tools/testing/servers/ost_client.h"
#include "tools/testing/servers/ost_faults.h"

void a_slow_disk_gets_few_reads_of_a_stream_at_once(void **state)
{
	struct exchange *reads[6], *write;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++)
		MUST(WRITE, .ino = 1, .offset = i * MIB, .length = MIB, .fill = 'a' + i);
	faults.most_large_reads = 0;
	faults.large_read_ms = WEFT_PACE_SLOW_MS + 1;
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++)
		reads[i] = SEND(READ, .ino = 1, .offset = i * MIB, .length = MIB);
	/* A read that waits for the disk keeps its place before later writes. */
	write = SEND(WRITE, .ino = 1, .offset = 5 * MIB, .length = MIB, .fill = 'z');
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++)
		expect_read(reads[i], MIB, 'a' + i);
	faults.large_read_ms = 0;
	assert_status(exchange_end(write), 0);
	assert_in_range(faults.most_large_reads, 1, WEFT_PACE_MIN_DEPTH);
	expect_bytes(1, 5 * MIB, MIB, 'z');
}

static int do_nothing(struct weft_io *io)
{
	(void)io;
	return 0;
}

static unsigned int depth_after(struct weft_pace *pace, struct weft_paced *reads,
				unsigned int count, uint64_t disk_ms)
{
	while (count--)
		weft_pace_ended(pace, reads, disk_ms);
	return reads->nr_submitted;
}

void the_depth_of_reads_follows_the_disk(void **state)
{
	struct weft_pace pace = { weft_disk_start("test", false, 1), WEFT_PACE_MIN_DEPTH };
	struct weft_paced reads = { .waiting = STAILQ_HEAD_INITIALIZER(reads.waiting) };
	struct weft_io ios[200];

	(void)state;
	weft_disk_lock(pace.disk);
	for (size_t i = 0; i < ARRAY_SIZE(ios); i++) {
		ios[i] = (struct weft_io){ .call = do_nothing };
		weft_pace_submit(&pace, &reads, &ios[i]);
	}
	assert_int_equal(reads.nr_submitted, 2);
	assert_int_equal(depth_after(&pace, &reads, 2, 1), 4);
	assert_int_equal(depth_after(&pace, &reads, 50, WEFT_PACE_SLOW_MS - 1), 32);
	assert_int_equal(depth_after(&pace, &reads, 10, WEFT_PACE_SLOW_MS), 22);
	assert_int_equal(depth_after(&pace, &reads, 50, WEFT_PACE_SLOW_MS), 2);
	assert_int_equal(depth_after(&pace, &reads, ARRAY_SIZE(ios) - 112, 1), 0);
	assert_true(STAILQ_EMPTY(&reads.waiting));
	weft_disk_unlock(pace.disk);
	weft_disk_stop(pace.disk);
}
