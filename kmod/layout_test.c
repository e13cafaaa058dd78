// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks and the arithmetic of layouts. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/sizes.h>
#include <weft/layout.h>

#define SEED 0x6c61796f7574ULL
#define ROUNDS 300
#define MAX_COUNT 7 /* of stripes, in the random layouts */
#define UNIT ((u64)WEFT_STRIPE_UNIT)

struct builder {
	struct weft_writer writer;
	u64 end;
};

static struct builder new_layout(struct kunit *test)
{
	void *bytes = kunit_kzalloc(test, 2 * WEFT_MAX_LAYOUT, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	return (struct builder){ .writer = weft_writer(bytes, 2 * WEFT_MAX_LAYOUT) };
}

static void clear(struct builder *layout)
{
	layout->writer.used = 0;
	layout->end = 0;
}

static struct weft_component *add(struct builder *layout, u64 end, u32 size, unsigned int count,
				  bool placed)
{
	size_t tail_size = placed ? count * sizeof(struct weft_stripe) : 0;
	struct weft_component *component;

	component = weft_write(&layout->writer, WEFT_REC_COMPONENT, sizeof(*component), NULL,
			       tail_size);
	memset(component + 1, 0, tail_size);
	component->start = cpu_to_le64(layout->end);
	component->end = cpu_to_le64(end);
	component->stripe_size = cpu_to_le32(size);
	component->stripe_count = cpu_to_le16(count);
	component->pattern = WEFT_PATTERN_RAID0;
	component->flags = placed ? WEFT_COMPONENT_PLACED : 0;
	layout->end = end;
	return component;
}

static const char *fault_of(const struct builder *layout)
{
	return weft_layout_fault(layout->writer.buffer, layout->writer.used) ?: "none";
}

/* Also empties the layout, for the next case. */
static void expect_fault(struct kunit *test, struct builder *layout, const char *words)
{
	KUNIT_EXPECT_NOT_NULL_MSG(test, strstr(fault_of(layout), words), "wanted '%s', got '%s'",
				  words, fault_of(layout));
	clear(layout);
}

static void stripes_have_limits(struct kunit *test)
{
	static const struct {
		u32 size, count;
		bool placed;
		const char *fault;
	} cases[] = {
		{ SZ_64K, 1, true, "none" },
		{ SZ_2G, WEFT_MAX_STRIPES, true, "none" },
		{ 3 * SZ_64K, WEFT_ALL_OSTS, false, "none" },
		{ 0, 1, false, "stripe size" },
		{ SZ_4K, 1, false, "stripe size" },
		{ SZ_1M + 1, 1, false, "stripe size" },
		{ SZ_2G + SZ_64K, 1, false, "stripe size" },
		{ SZ_1M, 0, false, "stripe count" },
		{ SZ_1M, WEFT_MAX_STRIPES + 1, false, "stripe count" },
	};
	struct builder layout = new_layout(test);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		add(&layout, WEFT_EOF, cases[i].size, cases[i].count, cases[i].placed);
		expect_fault(test, &layout, cases[i].fault);
	}
	add(&layout, WEFT_EOF, SZ_1M, 2, true)->stripe_count = cpu_to_le16(3);
	expect_fault(test, &layout, "list of OSTs");
	add(&layout, WEFT_EOF, SZ_1M, 2, false)->flags = WEFT_COMPONENT_PLACED;
	expect_fault(test, &layout, "list of OSTs");
	add(&layout, WEFT_EOF, SZ_1M, WEFT_ALL_OSTS, false)->flags = WEFT_COMPONENT_PLACED;
	expect_fault(test, &layout, "list of OSTs");
	add(&layout, WEFT_EOF, SZ_1M, 1, false)->pattern++;
	expect_fault(test, &layout, "does not know");
	add(&layout, WEFT_EOF, SZ_1M, 1, false)->flags = 0x80;
	expect_fault(test, &layout, "does not know");
}

static void components_cover_the_file_once(struct kunit *test)
{
	static const struct {
		u64 first_end, second_start;
		const char *fault;
	} cases[] = {
		{ SZ_1M, SZ_1M, "none" },
		{ SZ_1M, SZ_2M, "must end after" },
		{ SZ_2M, SZ_1M, "must end after" },
		{ 0, 0, "must end after" },
		{ WEFT_EOF, WEFT_EOF, "must end after" },
		{ SZ_4K, SZ_4K, "multiple of 64 KiB" },
		{ BIT_ULL(63), BIT_ULL(63), "below 8 EiB" },
	};
	struct builder layout = new_layout(test);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		add(&layout, cases[i].first_end, SZ_1M, 1, false);
		layout.end = cases[i].second_start;
		add(&layout, WEFT_EOF, SZ_1M, 1, false);
		expect_fault(test, &layout, cases[i].fault);
	}
	expect_fault(test, &layout, "end of the file");
	add(&layout, SZ_1M, SZ_1M, 1, false);
	expect_fault(test, &layout, "end of the file");
}

static void add_many(struct builder *layout, int components, unsigned int stripes)
{
	while (components--)
		add(layout, components ? layout->end + SZ_1M : WEFT_EOF, SZ_1M, stripes, true);
}

static void layouts_have_limits(struct kunit *test)
{
	struct builder layout = new_layout(test);

	add_many(&layout, WEFT_MAX_COMPONENTS, 1);
	expect_fault(test, &layout, "none");
	add_many(&layout, WEFT_MAX_COMPONENTS + 1, 1);
	expect_fault(test, &layout, "at most 16");
	add_many(&layout, 4, WEFT_MAX_STRIPES);
	expect_fault(test, &layout, "larger than");
	add_many(&layout, 2, 1);
	layout.writer.used -= 8;
	expect_fault(test, &layout, "malformed");
	weft_write(&layout.writer, WEFT_REC_COMPONENT, 8, NULL, 0);
	add_many(&layout, 1, 1);
	expect_fault(test, &layout, "malformed");
}

static void lookups_find_the_borders(struct kunit *test)
{
	struct builder layout = new_layout(test);
	const struct weft_component *first = add(&layout, SZ_8M, SZ_1M, 1, true);
	const struct weft_component *second = add(&layout, SZ_1G, SZ_1M, 4, false);
	const struct weft_component *third = add(&layout, WEFT_EOF, SZ_1M, 4, true);
	const void *bytes = layout.writer.buffer;
	size_t size = layout.writer.used;

	KUNIT_EXPECT_PTR_EQ(test, weft_component_at(bytes, size, 0), first);
	KUNIT_EXPECT_PTR_EQ(test, weft_component_at(bytes, size, SZ_8M - 1), first);
	KUNIT_EXPECT_PTR_EQ(test, weft_component_at(bytes, size, SZ_8M), second);
	KUNIT_EXPECT_PTR_EQ(test, weft_component_at(bytes, size, S64_MAX), third);
	KUNIT_EXPECT_TRUE(test, weft_layout_is_placed(bytes, size, 0, SZ_8M));
	KUNIT_EXPECT_FALSE(test, weft_layout_is_placed(bytes, size, 0, SZ_8M + 1));
	KUNIT_EXPECT_FALSE(test, weft_layout_is_placed(bytes, size, SZ_1G - 1, SZ_2G));
	KUNIT_EXPECT_TRUE(test, weft_layout_is_placed(bytes, size, SZ_1G, WEFT_EOF));
}

static void merge_keeps_objects_of_the_same_generation(struct kunit *test)
{
	const __le16 exists = cpu_to_le16(WEFT_STRIPE_EXISTS);
	struct builder ours = new_layout(test), theirs = new_layout(test);
	struct weft_stripe *to = (void *)weft_stripes(add(&ours, WEFT_EOF, SZ_1M, 3, true));
	struct weft_component *other = add(&theirs, WEFT_EOF, SZ_1M, 3, true);
	struct weft_stripe *from = (void *)weft_stripes(other);
	int generation;

	to[0].flags = exists;
	from[1].flags = cpu_to_le16(0xffff);
	for (generation = 1; generation >= 0; generation--) {
		other->generation = cpu_to_le32(generation);
		weft_layout_merge(ours.writer.buffer, ours.writer.used, theirs.writer.buffer,
				  theirs.writer.used);
		KUNIT_EXPECT_EQ(test, le16_to_cpu(to[0].flags), WEFT_STRIPE_EXISTS);
		KUNIT_EXPECT_EQ(test, le16_to_cpu(to[1].flags),
				generation ? 0 : WEFT_STRIPE_EXISTS);
		KUNIT_EXPECT_EQ(test, le16_to_cpu(to[2].flags), 0);
	}
}

static u32 below(struct rnd_state *random, u32 limit)
{
	return prandom_u32_state(random) % limit;
}

/* The model deals the component's bytes out to its stripes like cards, with no division. */
static void check_dealing(struct kunit *test, const struct weft_component *component,
			  struct rnd_state *random)
{
	unsigned int count = le16_to_cpu(component->stripe_count), stripe = 0, i;
	u64 offset = le64_to_cpu(component->start), end = le64_to_cpu(component->end);
	u64 dealt[MAX_COUNT] = {};

	while (offset < end) {
		u64 piece = min_t(u64, le32_to_cpu(component->stripe_size), end - offset);
		u64 choices[] = { 0, 1, piece - 1, below(random, piece) };
		u64 skip = choices[below(random, ARRAY_SIZE(choices))];
		struct weft_place place = weft_place_of(component, offset + skip);

		KUNIT_ASSERT_EQ(test, place.stripe, stripe);
		KUNIT_ASSERT_EQ(test, place.offset, dealt[stripe] + skip);
		KUNIT_ASSERT_EQ(test, place.length, piece - skip);
		KUNIT_ASSERT_EQ(test, weft_file_offset(component, stripe, place.offset),
				offset + skip);
		for (i = 0; i < count; i++)
			KUNIT_ASSERT_EQ(test, weft_object_size(component, i, offset + skip),
					dealt[i] + (i == stripe ? skip : 0));
		dealt[stripe] += piece;
		offset += piece;
		if (++stripe == count)
			stripe = 0;
	}
	for (i = 0; i < count; i++) {
		KUNIT_ASSERT_EQ(test, weft_object_size(component, i, 0), 0);
		KUNIT_ASSERT_EQ(test, weft_object_size(component, i, S64_MAX), dealt[i]);
		KUNIT_ASSERT_EQ(test, weft_file_offset(component, i, dealt[i]), WEFT_EOF);
	}
}

static void arithmetic_agrees_with_dealing(struct kunit *test)
{
	struct builder layout = new_layout(test);
	struct rnd_state random;
	int round;

	prandom_seed_state(&random, SEED);
	for (round = 0; round < ROUNDS; round++) {
		u32 size = (1 + below(&random, 5)) * UNIT;
		unsigned int count = 1 + below(&random, MAX_COUNT);
		u64 length = (1 + below(&random, 60)) * UNIT;

		clear(&layout);
		layout.end = below(&random, 50) * UNIT << (round % 3 * 20);
		check_dealing(test, add(&layout, layout.end + length, size, count, true), &random);
	}
}

static void huge_offsets_do_not_overflow(struct kunit *test)
{
	struct builder layout = new_layout(test);
	struct rnd_state random;
	int round;

	prandom_seed_state(&random, SEED);
	for (round = 0; round < ROUNDS; round++) {
		unsigned int count = round % 2 ? WEFT_MAX_STRIPES : 1 + below(&random, 100), i;
		u32 size = round % 3 ? (1 + below(&random, SZ_32K)) * UNIT : SZ_2G;
		u64 offset = (S64_MAX - 1 - below(&random, U32_MAX)) >> below(&random, 24);
		const struct weft_component *component;
		struct weft_place place;
		u64 sum = 0;

		clear(&layout);
		layout.end = SZ_1G;
		component = add(&layout, WEFT_EOF, size, count, false);
		place = weft_place_of(component, offset);
		KUNIT_ASSERT_LT(test, place.stripe, count);
		KUNIT_ASSERT_EQ(test, weft_file_offset(component, place.stripe, place.offset),
				offset);
		KUNIT_ASSERT_EQ(test, weft_file_offset(component, place.stripe, U64_MAX), WEFT_EOF);
		for (i = 0; i < count; i++)
			sum += weft_object_size(component, i, offset);
		KUNIT_ASSERT_EQ(test, sum, offset - SZ_1G);
	}
}

/* Whatever passes the check must be safe for every other function. */
static void damage_is_refused_or_harmless(struct kunit *test)
{
	struct builder layout = new_layout(test);
	unsigned int accepted = 0, round;
	struct rnd_state random;

	prandom_seed_state(&random, SEED);
	add_many(&layout, 3, 3);
	for (round = 0; round < 10 * ROUNDS; round++) {
		size_t size = layout.writer.used;
		u8 *copy = kmemdup(layout.writer.buffer, size, GFP_KERNEL);
		u64 offset = below(&random, SZ_4M);

		KUNIT_ASSERT_NOT_NULL(test, copy);
		copy[below(&random, size)] ^= BIT(below(&random, 8));
		if (!weft_layout_fault(copy, size)) {
			const struct weft_component *found = weft_component_at(copy, size, offset);

			KUNIT_EXPECT_LE(test, le64_to_cpu(found->start), offset);
			KUNIT_EXPECT_LT(test, weft_place_of(found, offset).stripe,
					weft_stripes_listed(found));
			weft_layout_merge(copy, size, layout.writer.buffer, size);
			accepted++;
		}
		kfree(copy);
	}
	KUNIT_EXPECT_GT(test, accepted, 0);
	KUNIT_EXPECT_LT(test, accepted, round);
}

static struct kunit_case weft_layout_cases[] = {
	KUNIT_CASE(stripes_have_limits),
	KUNIT_CASE(components_cover_the_file_once),
	KUNIT_CASE(layouts_have_limits),
	KUNIT_CASE(lookups_find_the_borders),
	KUNIT_CASE(merge_keeps_objects_of_the_same_generation),
	KUNIT_CASE(arithmetic_agrees_with_dealing),
	KUNIT_CASE(huge_offsets_do_not_overflow),
	KUNIT_CASE(damage_is_refused_or_harmless),
	{}
};

static struct kunit_suite weft_layout_suite = {
	.name = "weft_layout",
	.test_cases = weft_layout_cases,
};

kunit_test_suite(weft_layout_suite);
