// SPDX-License-Identifier: GPL-2.0-or-later
/* Early writes, and the recovery that makes them safe. */
#include <unistd.h>

#include "tools/testing/servers/ost_client.h"
#include "tools/testing/servers/ost_faults.h"

#define EARLY WEFT_EXTENT_EARLY
#define TOLD (WEFT_EXTENT_EARLY | WEFT_EXTENT_TOLD)
#define OTHER 77

static void crash(void)
{
	char *mark = weft_path(ost.path, "clean");

	target_stop(&ost);
	unlink(mark);
	free(mark);
	target_open(&ost);
}

void an_early_write_is_told_but_seen_only_when_durable(void **state)
{
	struct exchange *write, *read;

	(void)state;
	assert_status(CALL(WRITE, .ino = 1, .length = 9, .flags = EARLY, .seq = 1), -ESTALE);
	MUST(BEGIN_EARLY, .slot = 63, .seq = 2);
	client.nr_sent = 0;
	faults.files.held = true;
	write = SEND(WRITE, .ino = 1, .length = 9, .fill = 'a', .flags = EARLY, .seq = 3);
	wait_for_count(&client.nr_sent, 1);
	read = SEND(READ, .ino = 1, .length = 9, .session = OTHER);
	assert_false(exchange_is_answered(write));
	assert_false(exchange_is_answered(read));
	faults.files.held = false;
	assert_status(exchange_end(write), 0);
	expect_read(read, 9, 'a');
}

void recovery_repeats_what_was_lost_and_nothing_else(void **state)
{
	(void)state;
	MUST(BEGIN_EARLY, .slot = 63, .seq = 1);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'a', .flags = EARLY, .seq = 2);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'b', .session = OTHER);
	crash();
	crash();
	assert_status(CALL(READ, .ino = 1, .length = 9, .session = OTHER), -WEFT_ENOTARGET);
	assert_status(CALL(WRITE, .ino = 2, .length = 9, .flags = EARLY, .slot = 2, .seq = 4),
		      -WEFT_ENOTARGET);
	MUST(WRITE, .ino = 1, .length = 9, .fill = 'a', .flags = TOLD, .seq = 2);
	MUST(WRITE, .ino = 2, .length = 9, .fill = 'c', .flags = TOLD, .slot = 1, .seq = 3);
	MUST(END_EARLY, .slot = 63, .seq = 5);
	expect_bytes(1, 0, 9, 'b');
	expect_bytes(2, 0, 9, 'c');
	crash();
	expect_bytes(1, 0, 9, 'b');
}

void recovery_does_not_wait_for_the_absent(void **state)
{
	(void)state;
	MUST(BEGIN_EARLY, .slot = 63, .seq = 1);
	MUST(BEGIN_EARLY, .session = OTHER);
	MUST(BEGIN_EARLY, .session = OTHER + 1);
	crash();
	assert_status(exchange_end(ost_fence(OTHER)), 0);
	assert_status(CALL(BEGIN_EARLY, .session = OTHER + 1), -WEFT_ENOTARGET);
	assert_status(CALL(STAT, .ino = 1), -WEFT_ENOTARGET);
	MUST(END_EARLY, .slot = 63, .seq = 2);
	MUST(BEGIN_EARLY, .slot = 63, .seq = 3);

	ost.config.lease_seconds = 1;
	crash();
	while (CALL(STAT, .ino = 1) == -WEFT_ENOTARGET)
		usleep(50000);
	assert_status(CALL(WRITE, .ino = 1, .length = 9, .flags = TOLD, .seq = 4), -ESTALE);
	assert_int_equal(SIZE(1), 0);
}
