// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <cmocka.h>

#include "utils/weftctl/balance.h"

#define MIB (1ULL << 20)
#define MAX_OSTS 12
#define NR_FILES 600
#define TEST(name) static void name(void **state __attribute__((unused)))

struct file {
	__u64 layout[32];
	size_t layout_size;
	uint64_t size;
};

static struct weftctl_scale osts[MAX_OSTS];
static struct weftctl_balance balance;

static void begin(unsigned int count)
{
	balance = (struct weftctl_balance){ osts, count, .tolerance = 0.02 };
	for (unsigned int i = 0; i < count; i++)
		osts[i] = (struct weftctl_scale){ .index = 2 * i, .size = 4096.0 * MIB };
}

static struct weft_component *component_of(struct file *file)
{
	return (void *)(file->layout + 1);
}

static void count_bytes(struct file *file, double *used)
{
	for (size_t i = 0; i < weft_stripes_listed(component_of(file)); i++)
		used[weft_stripe_ost(component_of(file), i) / 2] +=
			weft_object_size(component_of(file), i, file->size);
}

/* Its stripes are on @count of the first @among OSTs, from @first on. */
static struct file make_file(uint64_t size, unsigned int first, unsigned int count,
			     unsigned int among)
{
	struct file file = { .size = size };
	struct weft_writer writer = weft_writer(file.layout, sizeof(file.layout));
	const struct weft_component model = { .end = cpu_to_le64(WEFT_EOF),
					      .stripe_size = cpu_to_le32(MIB),
					      .stripe_count = cpu_to_le16(count),
					      .pattern = WEFT_PATTERN_RAID0 };
	struct weft_component *component = weft_component_imitate(&writer, &model, count);
	struct weft_stripe *stripes = (struct weft_stripe *)weft_stripes(component);

	component->flags = WEFT_COMPONENT_PLACED;
	for (unsigned int i = 0; i < count; i++) {
		stripes[i].ost = cpu_to_le16(2 * ((first + i) % among));
		osts[(first + i) % among].used += weft_object_size(component, i, size);
	}
	file.layout_size = writer.used;
	weftctl_balance_measure(&balance);
	return file;
}

static bool move(struct file *file)
{
	struct file moved = *file;
	struct weft_writer template = weft_writer(moved.layout, sizeof(moved.layout));

	if (!weftctl_balance_plan(&balance, weft_reader(file->layout, file->layout_size),
				  file->size, file->size, &template))
		return false;
	assert_null(weft_layout_fault(moved.layout, template.used));
	assert_int_equal(template.used, file->layout_size);
	*file = moved;
	component_of(file)->flags = WEFT_COMPONENT_PLACED;
	return true;
}

static bool is_on_a_source(struct file *file)
{
	for (size_t i = 0; i < weft_stripes_listed(component_of(file)); i++)
		if (weftctl_balance_is_source(&balance, weft_stripe_ost(component_of(file), i)))
			return true;
	return false;
}

TEST(new_osts_of_any_size_get_their_share)
{
	static struct file files[NR_FILES];

	for (unsigned int seed = 0; seed < 200; seed++) {
		unsigned int old, count;
		double used[MAX_OSTS] = { 0 };

		srandom(seed);
		old = 3 + random() % 5;
		count = old + 1 + random() % 4;
		begin(count);
		for (unsigned int i = old; i < count; i++)
			osts[i].size *= (1 + random() % 4) / 2.0;
		for (size_t i = 0; i < NR_FILES; i++)
			files[i] =
				make_file(random() % (24 * MIB), random(), 1 + random() % 3, old);
		for (size_t i = 0; i < NR_FILES; i++) {
			unsigned int seen = 0;

			if (is_on_a_source(&files[i]))
				move(&files[i]);
			count_bytes(&files[i], used);
			for (size_t j = 0; j < weft_stripes_listed(component_of(&files[i])); j++) {
				assert_false(seen &
					     1 << weft_stripe_ost(component_of(&files[i]), j));
				seen |= 1 << weft_stripe_ost(component_of(&files[i]), j);
			}
		}
		for (unsigned int i = 0; i < count; i++)
			assert_int_equal(used[i], osts[i].used);
		if (balance.fullest - balance.emptiest > balance.tolerance)
			fail_msg("seed %u: from %f to %f", seed, balance.emptiest, balance.fullest);
	}
}

TEST(a_move_that_gains_nothing_is_not_made)
{
	struct file only, wide;

	begin(2);
	only = make_file(1024 * MIB, 0, 1, 2);
	assert_false(move(&only));
	wide = make_file(1024 * MIB, 0, 2, 2);
	assert_false(move(&wide));
	assert_int_equal(osts[0].used, 1536 * MIB);
}

TEST(what_a_user_chose_is_kept)
{
	__u64 records[16];
	struct weft_writer pools = weft_writer(records, sizeof(records));
	const __le16 members[] = { cpu_to_le16(0), cpu_to_le16(4) };
	struct weft_pool *pool =
		weft_write(&pools, WEFT_REC_POOL, sizeof(*pool), members, sizeof(members));
	struct file pinned, pooled;

	begin(3);
	pool->id = cpu_to_le32(7);
	balance.pools = weft_reader(records, pools.used);
	make_file(MIB, 2, 1, 3);
	pinned = make_file(1024 * MIB, 0, 1, 3);
	pooled = make_file(512 * MIB, 0, 1, 3);
	component_of(&pinned)->first_ost = 0;
	component_of(&pooled)->pool = pool->id;
	assert_false(move(&pinned));
	assert_true(move(&pooled));
	assert_int_equal(weft_stripe_ost(component_of(&pooled), 0), 4);
	assert_int_equal(component_of(&pooled)->pool, pool->id);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_osts_of_any_size_get_their_share),
		cmocka_unit_test(a_move_that_gains_nothing_is_not_made),
		cmocka_unit_test(what_a_user_chose_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
