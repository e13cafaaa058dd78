/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Requests to the OST under test, and the tests that use them. */
#ifndef TESTING_OST_CLIENT_H
#define TESTING_OST_CLIENT_H

#include <weft/wire_ost.h>

#include "tools/testing/servers/socketless.h"

#define KIB 1024ULL
#define MIB (KIB * KIB)
#define SESSION 0x1234567890abcdefULL

extern struct target ost;
extern struct wnet_client client;

/* What is left zero is SESSION, and the next number on the next slot. */
struct ask {
	unsigned int opcode;
	uint64_t ino, offset, length;
	unsigned int flags;
	bool summed; /* a WRITE comes with its checksum */
	char fill; /* a WRITE's every byte */
	uint64_t session, seq;
	unsigned int slot; /* with seq */
};

struct exchange *ost_build(struct ask ask);
struct exchange *ost_fence(uint64_t session);
struct weft_object_info ost_info(struct ask ask);

#define SEND(op, ...) \
	exchange_send(&ost, ost_build((struct ask){ .opcode = WEFT_OP_##op, __VA_ARGS__ }))
#define CALL(op, ...) exchange_end(SEND(op, __VA_ARGS__))
#define MUST(op, ...) assert_status(CALL(op, __VA_ARGS__), 0)
#define INFO(op, ...) ost_info((struct ask){ .opcode = WEFT_OP_##op, __VA_ARGS__ })
#define SIZE(number) le64_to_cpu(INFO(STAT, .ino = (number)).size)

/* Ends a READ, which must have brought @size times @fill. */
void expect_read(struct exchange *read, size_t size, char fill);
void expect_bytes(uint64_t ino, uint64_t offset, size_t size, char fill);

/* ost_durable.c: on a disk. */
void nothing_is_told_before_it_is_durable(void **state);
void names_are_durable(void **state);
void writes_share_a_sync(void **state);
void repeats_wait_for_the_original(void **state);
void a_fence_drains(void **state);
void a_failed_sync_is_never_forgotten(void **state);
void a_failed_directory_sync_is_never_forgotten(void **state);
void a_fence_that_failed_is_stored_again(void **state);
void a_crash_is_followed_by_a_sync(void **state);
void uncached_data_is_read(void **state);
void a_stream_is_cached_only_for_several_readers(void **state);

/* ost_early.c: on a disk. */
void an_early_write_is_told_but_seen_only_when_durable(void **state);
void recovery_repeats_what_was_lost_and_nothing_else(void **state);
void recovery_does_not_wait_for_the_absent(void **state);

/* ost_pace.c: on a disk. */
void a_slow_disk_gets_few_reads_of_a_stream_at_once(void **state);
void the_depth_of_reads_follows_the_disk(void **state);

/* ost_sums.c */
void a_flipped_byte_is_eio_in_its_block_alone(void **state);
void an_object_that_was_cut_short_is_eio(void **state);
void a_write_beside_damage_does_not_hide_it(void **state);
void data_without_a_checksum_is_unchecked_until_sealed(void **state);
void garbled_bulk_changes_nothing_and_may_come_again(void **state);
void a_sum_is_absent_while_its_block_changes(void **state);

/* ost_random.c */
void it_agrees_with_a_model(void **state);
void mutated_requests_do_no_harm(void **state);

/* ost_space.c: on 32 MiB of tmpfs, but for the last. */
void a_full_disk_is_a_clean_error(void **state);
void promised_space_is_kept_for_its_holder(void **state);
void a_grant_cannot_take_the_last_of_a_disk_that_others_filled(void **state);
void written_and_preallocated_blocks_are_told_from_holes(void **state);

#endif
