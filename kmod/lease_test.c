// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>
#include <linux/module.h>
#include <linux/prandom.h>

#include "lease_state.h"

static void grants_only_raise(struct kunit *test)
{
	struct weft_lease lease = {};

	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 1, WEFT_NONE));
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 1, WEFT_DIRECT + 1));
	KUNIT_EXPECT_TRUE(test, weft_lease_grant(&lease, 2, WEFT_READ));
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 3, WEFT_DIRECT));
	KUNIT_EXPECT_TRUE(test, weft_lease_grant(&lease, 4, WEFT_WRITE));
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 5, WEFT_READ));
	KUNIT_EXPECT_EQ(test, (int)lease.mode, WEFT_WRITE);
	KUNIT_EXPECT_EQ(test, lease.since, 2);
}

static void overtaken_grant_is_void(struct kunit *test)
{
	struct weft_lease lease = {};

	weft_lease_recall(&lease, 6, WEFT_NONE);
	weft_lease_answer(&lease, 6);
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 5, WEFT_WRITE));
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 6, WEFT_WRITE));
	KUNIT_EXPECT_EQ(test, (int)lease.mode, WEFT_NONE);
	KUNIT_EXPECT_TRUE(test, weft_lease_grant(&lease, 7, WEFT_WRITE));
}

static void grant_during_a_recall_is_given_back(struct kunit *test)
{
	struct weft_lease lease = {};

	weft_lease_recall(&lease, 1, WEFT_READ);
	KUNIT_EXPECT_FALSE(test, weft_lease_grant(&lease, 2, WEFT_WRITE));
	weft_lease_answer(&lease, 0);
	KUNIT_EXPECT_EQ(test, (int)lease.mode, WEFT_NONE);
	KUNIT_EXPECT_EQ(test, lease.seq, 2);
}

static void strictest_recall_wins(struct kunit *test)
{
	struct weft_lease lease = {};

	weft_lease_grant(&lease, 1, WEFT_WRITE);
	weft_lease_recall(&lease, 2, WEFT_READ);
	KUNIT_EXPECT_EQ(test, (int)weft_lease_kept(&lease), WEFT_READ);
	weft_lease_recall(&lease, 3, WEFT_NONE);
	weft_lease_recall(&lease, 4, WEFT_READ);
	KUNIT_EXPECT_EQ(test, (int)weft_lease_kept(&lease), WEFT_NONE);
}

static void direct_caches_nothing(struct kunit *test)
{
	struct weft_lease lease = {};

	weft_lease_grant(&lease, 1, WEFT_DIRECT);
	KUNIT_EXPECT_FALSE(test, weft_lease_covers(&lease, 1));
	weft_lease_recall(&lease, 2, WEFT_READ);
	KUNIT_EXPECT_EQ(test, (int)weft_lease_kept(&lease), WEFT_NONE);
}

static void a_gap_ends_the_cover(struct kunit *test)
{
	struct weft_lease lease = {};

	weft_lease_grant(&lease, 1, WEFT_WRITE);
	weft_lease_recall(&lease, 3, WEFT_READ);
	weft_lease_answer(&lease, 3);
	KUNIT_EXPECT_TRUE(test, weft_lease_covers(&lease, 2));
	weft_lease_recall(&lease, 4, WEFT_NONE);
	weft_lease_answer(&lease, 4);
	weft_lease_grant(&lease, 5, WEFT_READ);
	KUNIT_EXPECT_FALSE(test, weft_lease_covers(&lease, 2));
	KUNIT_EXPECT_TRUE(test, weft_lease_covers(&lease, 5));
	lease.changing = 1;
	KUNIT_EXPECT_FALSE(test, weft_lease_covers(&lease, 5));
}

/* An MDT whose grants arrive late and in any order, and which recalls at random. */
static void client_never_holds_more_than_the_mdt_thinks(struct kunit *test)
{
	struct {
		u64 seq;
		u8 mode;
	} in_flight[8] = {};
	struct weft_lease lease = {};
	struct rnd_state random;
	u8 granted = WEFT_NONE;
	int step, held = 0;
	u64 seq = 0;

	prandom_seed_state(&random, 1);
	for (step = 0; step < 20000; step++) {
		u32 dice = prandom_u32_state(&random);
		unsigned int slot = dice / 8 % ARRAY_SIZE(in_flight);

		if (dice % 8 < 3) {
			granted = max_t(u8, granted, dice & BIT(20) ? WEFT_READ : WEFT_WRITE);
			in_flight[slot].seq = ++seq;
			in_flight[slot].mode = granted;
		} else if (dice % 8 < 7) {
			weft_lease_grant(&lease, in_flight[slot].seq, in_flight[slot].mode);
		} else {
			weft_lease_recall(&lease, ++seq, dice & BIT(20) ? WEFT_READ : WEFT_NONE);
			weft_lease_answer(&lease, seq);
			granted = lease.mode;
		}
		KUNIT_ASSERT_LE_MSG(test, lease.mode, granted, "at step %d", step);
		held += lease.mode != WEFT_NONE;
	}
	KUNIT_EXPECT_GT(test, held, 2000);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(grants_only_raise),
	KUNIT_CASE(overtaken_grant_is_void),
	KUNIT_CASE(grant_during_a_recall_is_given_back),
	KUNIT_CASE(strictest_recall_wins),
	KUNIT_CASE(direct_caches_nothing),
	KUNIT_CASE(a_gap_ends_the_cover),
	KUNIT_CASE(client_never_holds_more_than_the_mdt_thinks),
	{},
};

static struct kunit_suite lease_suite = { .name = "weft_lease", .test_cases = cases };
kunit_test_suite(lease_suite);

MODULE_DESCRIPTION("Tests of the Weft client");
MODULE_LICENSE("GPL");
