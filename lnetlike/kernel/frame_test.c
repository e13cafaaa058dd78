// SPDX-License-Identifier: GPL-2.0-or-later
/* What needs no server: credits, the checks of frames, and addresses. */
#include <kunit/test.h>
#include <weft/credits.h>
#include <weft/segment.h>

#include "lnetlike/test_script.h"
#include "wnet.h"

static const struct wnet_challenge offer = {
	.version = cpu_to_le16(WNET_VERSION),
	.credits = { cpu_to_le16(16), cpu_to_le16(3), cpu_to_le16(5) },
	.window = cpu_to_le32(3 * WNET_MAX_BULK),
};

static unsigned int take_all(struct wnet_credits *credits, enum wnet_class kind, u32 size)
{
	unsigned int count;

	for (count = 0; count < 100 && wnet_credits_allow(credits, kind, size); count++)
		wnet_credits_take(credits, kind, size);
	return count;
}

static void classes_are_independent(struct kunit *test)
{
	struct wnet_credits credits;

	wnet_credits_init(&credits, &offer);
	KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_BULK, WNET_MAX_BULK), 3);
	KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_SMALL, 0), 3);
	KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_URGENT, WNET_MAX_BULK), 16);
	wnet_credits_give(&credits, WNET_CLASS_URGENT, WNET_MAX_BULK);
	KUNIT_EXPECT_FALSE(test, wnet_credits_allow(&credits, WNET_CLASS_BULK, 1));
	wnet_credits_give(&credits, WNET_CLASS_BULK, WNET_MAX_BULK);
	KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_BULK, 1), 3);
	KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_SMALL, 0), 0);
}

static void requests_are_classed(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, wnet_class_of(0, 5), WNET_CLASS_SMALL);
	KUNIT_EXPECT_EQ(test, wnet_class_of(WNET_BULK_IN, 0), WNET_CLASS_SMALL);
	KUNIT_EXPECT_EQ(test, wnet_class_of(WNET_BULK_IN, 1), WNET_CLASS_BULK);
	KUNIT_EXPECT_EQ(test, wnet_class_of(WNET_BULK_OUT | WNET_URGENT, 1), WNET_CLASS_URGENT);
}

static void the_window_follows_advice_within_bounds(struct kunit *test)
{
	static const u32 cases[][2] = { { 0, 1 }, { 2 * WNET_MAX_BULK, 2 }, { U32_MAX, 3 } };
	struct wnet_credits credits;

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		wnet_credits_init(&credits, &offer);
		wnet_credits_resize(&credits, cases[i][0]);
		KUNIT_EXPECT_EQ(test, take_all(&credits, WNET_CLASS_BULK, WNET_MAX_BULK),
				cases[i][1]);
	}
}

/* Both ends are stepped at random, as a lossless link would let them. */
static void a_receiver_is_never_unready_or_stuck(struct kunit *test)
{
	struct wnet_flow ends[2];
	u32 in_flight[2][WNET_MAX_SEGMENTS + 1], count[2] = {}, backlog[2] = {};
	bool busy = true;

	wnet_flow_init(&ends[0]);
	wnet_flow_init(&ends[1]);
	for (u32 step = 0; busy; step++) {
		u32 dice = script_random(7, step), side = dice >> 8 & 1;
		struct wnet_flow *end = &ends[side];

		if (step < 20000 && dice % 61 == 0)
			backlog[side] += dice >> 12 & 31;
		if (step < 20000 && dice % 97 == 0)
			end->window = dice >> 20 & 1 ? WNET_MAX_SEGMENTS : WNET_MIN_SEGMENTS;
		if (dice >> 9 & 1 && count[side]) {
			KUNIT_ASSERT_TRUE(test, wnet_flow_receive(end, in_flight[side][0]));
			memmove(in_flight[side], in_flight[side] + 1, --count[side] * sizeof(u32));
		} else if (wnet_flow_may_send(end) && (backlog[side] || wnet_flow_owes(end))) {
			KUNIT_ASSERT_LT(test, count[!side], WNET_MAX_SEGMENTS);
			in_flight[!side][count[!side]++] = wnet_flow_send(end);
			backlog[side] -= !!backlog[side];
		}
		busy = step < 20000 || backlog[0] || backlog[1] || count[0] || count[1];
		KUNIT_ASSERT_LT(test, step, 100000);
	}
}

static void segments_beyond_the_credits_are_refused(struct kunit *test)
{
	struct wnet_flow flow;

	wnet_flow_init(&flow);
	for (int i = 0; i < WNET_MIN_SEGMENTS; i++)
		KUNIT_EXPECT_TRUE(test, wnet_flow_receive(&flow, 0));
	KUNIT_EXPECT_FALSE(test, wnet_flow_receive(&flow, 0));
	wnet_flow_init(&flow);
	KUNIT_EXPECT_FALSE(test, wnet_flow_receive(&flow, U16_MAX));
}

static struct kunit_case credit_cases[] = {
	KUNIT_CASE(classes_are_independent),
	KUNIT_CASE(requests_are_classed),
	KUNIT_CASE(the_window_follows_advice_within_bounds),
	KUNIT_CASE(a_receiver_is_never_unready_or_stuck),
	KUNIT_CASE(segments_beyond_the_credits_are_refused),
	{},
};

static bool is_sound(u8 type, u8 flags, u32 body_size, u32 bulk_size, u32 status)
{
	return !wnet_frame_fault(&(struct wnet_frame){
		.type = type,
		.flags = flags,
		.body_size = cpu_to_le32(body_size),
		.bulk_size = cpu_to_le32(bulk_size),
		.status = cpu_to_le32(status),
	});
}

static void sizes_stop_at_their_limits(struct kunit *test)
{
	static const u32 limits[][4] = {
		{ WNET_REQUEST, WNET_BULK_OUT, WNET_MAX_BODY, WNET_MAX_BULK },
		{ WNET_REQUEST, WNET_BULK_IN | WNET_URGENT, WNET_MAX_BODY, WNET_MAX_BULK },
		{ WNET_REQUEST, 0, WNET_MAX_BODY, 0 },
		{ WNET_REPLY, 0, WNET_MAX_BODY, WNET_MAX_BULK },
		{ WNET_NOTICE, 0, WNET_MAX_BODY, 0 },
		{ WNET_CHALLENGE, 0, WNET_MAX_GREETING, 0 },
		{ WNET_ACK, 0, 0, 0 },
		{ WNET_PONG, 0, 0, 0 },
	};

	for (int i = 0; i < ARRAY_SIZE(limits); i++) {
		const u32 *limit = limits[i];

		KUNIT_EXPECT_TRUE(test, is_sound(limit[0], limit[1], limit[2], limit[3], 0));
		KUNIT_EXPECT_FALSE(test, is_sound(limit[0], limit[1], limit[2] + 1, limit[3], 0));
		KUNIT_EXPECT_FALSE(test, is_sound(limit[0], limit[1], limit[2], limit[3] + 1, 0));
		KUNIT_EXPECT_FALSE(test, is_sound(limit[0], limit[1] | 0x80, 0, 0, 0));
	}
}

static void nonsense_is_refused(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, is_sound(0, 0, 0, 0, 0));
	KUNIT_EXPECT_FALSE(test, is_sound(WNET_PONG + 1, 0, 0, 0, 0));
	KUNIT_EXPECT_FALSE(test, is_sound(WNET_REQUEST, WNET_FRAME_BULK, 0, 1, 0));
	KUNIT_EXPECT_FALSE(test, is_sound(WNET_REPLY, WNET_BULK_IN, 0, 1, 0));
	KUNIT_EXPECT_TRUE(test, is_sound(WNET_REPLY, 0, 0, 0, MAX_ERRNO));
	KUNIT_EXPECT_FALSE(test, is_sound(WNET_REPLY, 0, 0, 0, MAX_ERRNO + 1));
	KUNIT_EXPECT_EQ(test, wnet_refusal_error(&(struct wnet_frame){}), -EPROTO);
}

static void a_challenge_stays_within_the_offer(struct kunit *test)
{
	const struct wnet_hello hello = {
		.min_version = cpu_to_le16(WNET_VERSION),
		.max_version = cpu_to_le16(WNET_VERSION),
		.features = cpu_to_le64(1),
	};
	struct wnet_challenge bad[] = { offer, offer, offer, offer, offer, offer };

	bad[0].version = cpu_to_le16(WNET_VERSION + 1);
	bad[1].features = cpu_to_le64(3);
	bad[2].options = cpu_to_le32(WNET_OPTION_NO_BULK_CRC);
	bad[3].credits[WNET_CLASS_URGENT] = cpu_to_le16(WNET_URGENT_CREDITS - 1);
	bad[4].credits[WNET_CLASS_SMALL] = 0;
	bad[5].window = cpu_to_le32(WNET_MAX_BULK - 1);
	KUNIT_EXPECT_TRUE(test, wnet_challenge_fits(&offer, &hello));
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_FALSE_MSG(test, wnet_challenge_fits(&bad[i], &hello), "case %d", i);
}

static struct kunit_case frame_cases[] = {
	KUNIT_CASE(sizes_stop_at_their_limits),
	KUNIT_CASE(nonsense_is_refused),
	KUNIT_CASE(a_challenge_stays_within_the_offer),
	{},
};

/* Without its NUL, so that KASAN sees a parser that reads on. */
static const char *reformat(struct kunit *test, const char *text)
{
	char *result = kunit_kzalloc(test, WNET_ADDR_TEXT_SIZE, GFP_KERNEL);
	size_t length = strlen(text);
	char *bare = kmemdup(text, length, GFP_KERNEL);
	struct wnet_addr addr;

	KUNIT_ASSERT_TRUE(test, result && bare);
	if (!wnet_addr_parse(bare, length, &addr))
		wnet_addr_format(&addr, result);
	kfree(bare);
	return result;
}

static void addresses_are_read(struct kunit *test)
{
	KUNIT_EXPECT_STREQ(test, reformat(test, "192.0.2.1"), "192.0.2.1:7988@tcp");
	KUNIT_EXPECT_STREQ(test, reformat(test, "192.0.2.1:65535@RDMA"), "192.0.2.1:65535@rdma");
	KUNIT_EXPECT_STREQ(test, reformat(test, "192.0.2.1@tcp"), "192.0.2.1:7988@tcp");
	KUNIT_EXPECT_STREQ(test, reformat(test, "[2001:DB8:0::1]:1"), "[2001:db8::1]:1@tcp");
	KUNIT_EXPECT_STREQ(test, reformat(test, "[::ffff:192.0.2.1]@rdma"), "192.0.2.1:7988@rdma");
}

static void bad_addresses_are_refused(struct kunit *test)
{
	static const char *const cases[] = {
		"",
		"host",
		"1.2.3",
		"1.2.3.4.5",
		"1.2.3.256",
		"1.2.3.4:",
		"1.2.3.4:0",
		"1.2.3.4:65536",
		"1.2.3.4:4294967297",
		"1.2.3.4@",
		"1.2.3.4@tcp0",
		"1.2.3.4 ",
		"1.2.3.4@tcp:1",
		"::1",
		"[",
		"[]",
		"[::1",
		"[::1]x",
		"[::1%eth0]",
		"[1.2.3.4]",
	};

	for (int i = 0; i < ARRAY_SIZE(cases); i++)
		KUNIT_EXPECT_STREQ_MSG(test, reformat(test, cases[i]), "", "from %s", cases[i]);
}

static struct kunit_case addr_cases[] = {
	KUNIT_CASE(addresses_are_read),
	KUNIT_CASE(bad_addresses_are_refused),
	{},
};

static struct kunit_suite credit_suite = { .name = "wnet_credits", .test_cases = credit_cases };
static struct kunit_suite frame_suite = { .name = "wnet_frames", .test_cases = frame_cases };
static struct kunit_suite addr_suite = { .name = "wnet_addresses", .test_cases = addr_cases };

kunit_test_suites(&credit_suite, &frame_suite, &addr_suite);

MODULE_DESCRIPTION("Unit tests of Weft's transport");
MODULE_LICENSE("GPL");
