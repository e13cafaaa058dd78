// SPDX-License-Identifier: GPL-2.0-or-later
/* The record codec. Buffers have exact sizes, so KASAN sees any step past their ends. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <weft/record.h>

#define SEED 0x7265636f7264ULL
#define ROUNDS 200
#define MAX_RECORDS 8
#define MAX_TAIL 40
#define ROOM (MAX_RECORDS * WEFT_RECORD_SIZE(32, MAX_TAIL))

struct sample {
	unsigned int count;
	struct {
		unsigned int type;
		size_t fixed_size, tail_size, end;
		u8 tail[MAX_TAIL];
	} records[MAX_RECORDS];
	size_t size;
	u64 bytes[ROOM / sizeof(u64)];
};

static void make_sample(struct sample *sample, struct rnd_state *random)
{
	struct weft_writer writer = weft_writer(sample->bytes, ROOM);
	unsigned int i;

	sample->count = 1 + prandom_u32_state(random) % MAX_RECORDS;
	for (i = 0; i < sample->count; i++) {
		typeof(&sample->records[i]) record = &sample->records[i];

		record->type = prandom_u32_state(random) & 0xffff;
		record->fixed_size = prandom_u32_state(random) % 5 * 8;
		record->tail_size = prandom_u32_state(random) % (MAX_TAIL + 1);
		prandom_bytes_state(random, record->tail, MAX_TAIL);
		weft_write(&writer, record->type, record->fixed_size, record->tail,
			   record->tail_size);
		record->end = writer.used;
	}
	sample->size = writer.used;
}

static void check_samples(struct kunit *test,
			  void (*check)(struct kunit *, struct sample *, struct rnd_state *))
{
	struct sample *sample = kunit_kzalloc(test, sizeof(*sample), GFP_KERNEL);
	struct rnd_state random;
	int round;

	KUNIT_ASSERT_NOT_NULL(test, sample);
	prandom_seed_state(&random, SEED);
	for (round = 0; round < ROUNDS; round++) {
		make_sample(sample, &random);
		check(test, sample, &random);
	}
}

static void encoding_is_little_endian_and_padded(struct kunit *test)
{
	static const u8 expected[24] = { 0x34, 0x12, 8, 0, 3, 0, 0, 0, [16] = 'a', 'b', 'c' };
	u64 bytes[3];
	struct weft_writer writer = weft_writer(bytes, sizeof(bytes));

	memset(bytes, 0xff, sizeof(bytes));
	KUNIT_EXPECT_PTR_EQ(test, weft_write(&writer, 0x1234, 8, "abc", 3), (void *)&bytes[1]);
	KUNIT_EXPECT_EQ(test, writer.used, sizeof(expected));
	KUNIT_EXPECT_EQ(test, memcmp(bytes, expected, sizeof(expected)), 0);
}

static void full_writer_changes_nothing(struct kunit *test)
{
	u64 bytes[4] = { [2] = 7, [3] = 7 };
	struct weft_writer writer = weft_writer(bytes, 24);

	KUNIT_ASSERT_NOT_NULL(test, weft_write(&writer, 1, 8, NULL, 0));
	KUNIT_EXPECT_NULL(test, weft_write(&writer, 2, 0, "x", 1));
	KUNIT_EXPECT_NULL(test, weft_write(&writer, 2, 8, NULL, 0));
	KUNIT_EXPECT_EQ(test, writer.used, 16);
	KUNIT_EXPECT_EQ(test, bytes[2], 7);
	KUNIT_EXPECT_NOT_NULL(test, weft_write(&writer, 2, 0, NULL, 0));
	KUNIT_EXPECT_EQ(test, bytes[3], 7);
}

static void unknown_types_and_fields_are_skipped(struct kunit *test)
{
	u64 bytes[16];
	struct weft_writer writer = weft_writer(bytes, sizeof(bytes));
	const void *grown;

	weft_write(&writer, 999, 8, "later", 5);
	grown = weft_write(&writer, 5, 24, "tail", 4);
	KUNIT_EXPECT_PTR_EQ(test, weft_find(bytes, writer.used, 5, 16), grown);
	KUNIT_EXPECT_PTR_EQ(test, weft_find(bytes, writer.used, 5, 24), grown);
	KUNIT_EXPECT_EQ(test, memcmp(weft_record_tail(weft_record_of(grown)), "tail", 4), 0);
	KUNIT_EXPECT_NULL(test, weft_find(bytes, writer.used, 5, 32));
	KUNIT_EXPECT_NULL(test, weft_find(bytes, writer.used, 6, 0));
	KUNIT_EXPECT_NULL(test, weft_record_fixed(weft_record_of(grown), 999, 8));
}

static void impossible_sizes_are_refused(struct kunit *test)
{
	static const u32 sizes[][2] = {
		{ 4, 0 }, { 32, 0 }, { 0xfff8, 0 }, { 0, 25 }, { 8, 17 }, { 8, U32_MAX },
	};
	struct weft_record records[4] = {};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct weft_reader reader = weft_reader(records, sizeof(records));

		records[0].fixed_size = cpu_to_le16(sizes[i][0]);
		records[0].tail_size = cpu_to_le32(sizes[i][1]);
		KUNIT_EXPECT_NULL_MSG(test, weft_read(&reader), "case %zu", i);
		KUNIT_EXPECT_EQ(test, reader.left, sizeof(records));
	}
}

static void check_round_trip(struct kunit *test, struct sample *sample, struct rnd_state *random)
{
	struct weft_reader reader = weft_reader(sample->bytes, sample->size);
	unsigned int i;

	for (i = 0; i < sample->count; i++) {
		const struct weft_record *record = weft_read(&reader);
		typeof(&sample->records[i]) wrote = &sample->records[i];

		KUNIT_ASSERT_NOT_NULL(test, record);
		KUNIT_ASSERT_NOT_NULL(test,
				      weft_record_fixed(record, wrote->type, wrote->fixed_size));
		KUNIT_ASSERT_EQ(test, weft_record_tail_size(record), wrote->tail_size);
		KUNIT_ASSERT_EQ(test,
				memcmp(weft_record_tail(record), wrote->tail, wrote->tail_size), 0);
	}
	KUNIT_ASSERT_NULL(test, weft_read(&reader));
	KUNIT_ASSERT_EQ(test, reader.left, 0);
}

static void records_read_back_as_written(struct kunit *test)
{
	check_samples(test, check_round_trip);
}

static void check_cuts(struct kunit *test, struct sample *sample, struct rnd_state *random)
{
	unsigned int next = 0;
	size_t size;

	for (size = 1; size <= sample->size; size++) {
		bool at_border = size == sample->records[next].end;

		KUNIT_ASSERT_EQ_MSG(test, weft_records_are_whole(sample->bytes, size), at_border,
				    "cut at %zu of %zu", size, sample->size);
		next += at_border;
	}
}

static void a_cut_is_whole_only_between_records(struct kunit *test)
{
	check_samples(test, check_cuts);
}

static void check_damage(struct kunit *test, struct sample *sample, struct rnd_state *random)
{
	u8 *copy = kunit_kmalloc(test, sample->size, GFP_KERNEL);
	struct weft_reader reader = weft_reader(copy, sample->size);
	unsigned int victim = prandom_u32_state(random) % sample->count;
	size_t header = victim ? sample->records[victim - 1].end : 0;
	const struct weft_record *record;

	KUNIT_ASSERT_NOT_NULL(test, copy);
	memcpy(copy, sample->bytes, sample->size);
	copy[header + prandom_u32_state(random) % sizeof(*record)] = prandom_u32_state(random);
	while ((record = weft_read(&reader))) {
		const u8 *end =
			(const u8 *)weft_record_tail(record) + weft_record_tail_size(record);

		KUNIT_ASSERT_TRUE(test, IS_ALIGNED((unsigned long)record, 8));
		KUNIT_ASSERT_TRUE(test, end <= copy + sample->size);
		KUNIT_ASSERT_LT(test, reader.left, sample->size);
	}
	kunit_kfree(test, copy);
}

static void damaged_records_stay_inside_the_buffer(struct kunit *test)
{
	check_samples(test, check_damage);
}

static struct kunit_case weft_record_cases[] = { KUNIT_CASE(encoding_is_little_endian_and_padded),
						 KUNIT_CASE(full_writer_changes_nothing),
						 KUNIT_CASE(unknown_types_and_fields_are_skipped),
						 KUNIT_CASE(impossible_sizes_are_refused),
						 KUNIT_CASE(records_read_back_as_written),
						 KUNIT_CASE(a_cut_is_whole_only_between_records),
						 KUNIT_CASE(damaged_records_stay_inside_the_buffer),
						 {} };

static struct kunit_suite weft_record_suite = {
	.name = "weft_record",
	.test_cases = weft_record_cases,
};

kunit_test_suite(weft_record_suite);
