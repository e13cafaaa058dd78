// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <sys/stat.h>

#include "servers/mdt/filter.h"
#include "tools/testing/servers/mdt_client.h"

#define A (&world.a)
#define B (&world.b)
#define assert_status(actual, expected) assert_int_equal((int)(actual), (int)(expected))
#define TEST(name) static void name(void **state __attribute__((unused)))

static uint64_t add_create(struct message *message, uint64_t dir, const char *name, mode_t type)
{
	struct weft_create *create = message_add(message, WEFT_REC_CREATE, sizeof(*create), name);

	create->dir = cpu_to_le64(dir);
	create->ino = cpu_to_le64(message->client->next_ino);
	create->mode = cpu_to_le32(type | 0700);
	create->flags = cpu_to_le32(WEFT_CREATE_INLINE);
	create->name_size = cpu_to_le16(strlen(name));
	return message->client->next_ino++;
}

static struct weft_store *add_store(struct message *message, uint64_t ino, size_t offset,
				    size_t size, const char *bytes)
{
	struct weft_store *store = message_add(message, WEFT_REC_STORE, sizeof(*store), bytes);

	store->ino = cpu_to_le64(ino);
	store->offset = cpu_to_le32(offset);
	store->size = cpu_to_le32(size);
	return store;
}

static struct weft_link *add_unlink(struct message *message, uint64_t dir, const char *name,
				    uint64_t ino)
{
	struct weft_link *link = message_add(message, WEFT_REC_UNLINK, sizeof(*link), name);

	link->dir = cpu_to_le64(dir);
	link->ino = cpu_to_le64(ino);
	return link;
}

static uint64_t make(struct client *client, uint64_t dir, const char *name, mode_t type)
{
	struct message *message = message_new(client, WEFT_OP_BATCH);
	uint64_t ino = add_create(message, dir, name, type);

	assert_status(message_run(message), 0);
	return ino;
}

static struct message *lookup(struct client *client, uint64_t dir, const char *name)
{
	struct message *message = message_new(client, WEFT_OP_LOOKUP);
	struct weft_lookup *call = message_add(message, WEFT_REC_LOOKUP, sizeof(*call), name);

	call->dir = cpu_to_le64(dir);
	return message;
}

static struct message *lease(struct client *client, uint64_t ino, enum weft_mode mode,
			     uint32_t flags)
{
	struct message *message = message_new(client, WEFT_OP_LEASE);
	struct weft_want *want = message_add(message, WEFT_REC_WANT, sizeof(*want), "");

	want->ino = cpu_to_le64(ino);
	want->end = cpu_to_le64(1);
	want->content = mode;
	want->flags = cpu_to_le32(flags);
	return message;
}

static struct message *listing(struct client *client, uint64_t dir, uint32_t flags)
{
	struct message *message = message_new(client, WEFT_OP_READDIR);
	struct weft_listing *call = message_add(message, WEFT_REC_LISTING, sizeof(*call), "");

	call->dir = cpu_to_le64(dir);
	call->flags = cpu_to_le32(flags);
	return message;
}

static struct message *read_data(struct client *client, uint64_t ino)
{
	struct message *message = message_new(client, WEFT_OP_READ);
	struct weft_extent *extent = message_add(message, WEFT_REC_EXTENT, sizeof(*extent), "");

	extent->object.ino = cpu_to_le64(ino);
	extent->length = cpu_to_le64(WEFT_INLINE_MAX);
	return message;
}

static const struct weft_state *state_of(const struct message *message)
{
	return message_find(message, WEFT_REC_STATE, sizeof(struct weft_state));
}

static unsigned int count_in_bulk(const struct message *message, unsigned int type)
{
	struct weft_reader reader = weft_reader(message->bulk, message->bulk_size);
	unsigned int count = 0;

	while (weft_read_type(&reader, type, 0))
		count++;
	return count;
}

/* Reclaims nothing. */
static void recover(struct client *client)
{
	struct message *renew = session_call(client, WEFT_SESSION_RENEW);
	struct message *done = session_call(client, WEFT_SESSION_RECLAIMED);
	struct weft_session_call *call = (void *)weft_find(done->body_room, done->body.used,
							   WEFT_REC_SESSION, sizeof(*call));
	const struct weft_session_info *info;

	assert_status(message_run(renew), 0);
	info = message_find(renew, WEFT_REC_SESSION_INFO, sizeof(*info));
	assert_true(le32_to_cpu(info->flags) & WEFT_SESSION_MUST_RECLAIM);
	call->first_seq = info->first_seq;
	assert_status(message_run(done), 0);
}

TEST(a_reply_waits_for_the_sync_of_what_it_did_or_saw)
{
	struct message *create = message_new(A, WEFT_OP_BATCH), *look;

	add_create(create, WEFT_ROOT_INO, "f", S_IFREG);
	message_send(create);
	look = message_send(lookup(A, WEFT_ROOT_INO, "f"));
	assert_status(create->status, UNANSWERED);
	assert_status(look->status, UNANSWERED);
	world_sync();
	assert_status(message_error(create), 0);
	assert_status(message_error(look), 0);
}

TEST(a_resent_change_takes_effect_once_across_a_restart)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);
	struct message *log = message_new(A, WEFT_OP_LOG);

	add_create(log, dir, "f", S_IFREG);
	assert_status(message_run(log), 0);
	assert_status(message_run(log), 0);
	world_restart();
	assert_status(message_run(log), UNANSWERED);
	recover(A);
	assert_status(log->status, UNANSWERED);
	recover(B);
	assert_status(message_error(log), 0);
	assert_status(message_run(lookup(B, dir, "f")), 0);
}

TEST(a_first_look_recalls_the_directory_and_sees_the_log)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR), ino;
	struct message *look = lookup(B, dir, "f"), *log = message_new(A, WEFT_OP_LOG);

	assert_status(message_run(look), UNANSWERED);
	assert_int_equal(A->nr_recalls, 1);
	ino = add_create(log, dir, "f", S_IFREG);
	assert_status(message_run(log), 0);
	while (A->nr_recalls)
		answer_recalls(A);
	assert_status(message_error(look), 0);
	assert_int_equal(le64_to_cpu(state_of(look)->attr.ino), ino);
}

TEST(a_log_without_its_leases_ends_the_session)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);
	struct message *log = message_new(B, WEFT_OP_LOG);

	add_create(log, dir, "f", S_IFREG);
	assert_status(message_run(log), -WEFT_EEVICTED);
	assert_status(message_run(lookup(B, dir, "f")), -WEFT_EEVICTED);
	assert_status(message_run(lookup(A, dir, "f")), -ENOENT);
}

TEST(a_directory_under_a_log_is_not_removed_by_surprise)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);

	for (int expected = 0; expected < 2; expected++) {
		struct message *rmdir = message_new(A, WEFT_OP_BATCH);

		add_unlink(rmdir, WEFT_ROOT_INO, "d", dir + !expected)->flags =
			cpu_to_le32(WEFT_UNLINK_DIR);
		assert_status(message_run(rmdir), expected ? 0 : -ESTALE);
	}
}

TEST(a_silent_client_is_evicted_only_when_it_is_in_the_way)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);
	struct message *look = lookup(B, dir, "f");

	world_pass_time(2 * LEASE_MS, B);
	assert_status(message_run(session_call(A, WEFT_SESSION_RENEW)), 0);
	assert_status(message_run(look), UNANSWERED);
	world_pass_time(LEASE_MS - 1000, B);
	assert_status(look->status, UNANSWERED);
	world_pass_time(2000, B);
	assert_status(message_error(look), -ENOENT);
	assert_status(message_run(session_call(A, WEFT_SESSION_RENEW)), -WEFT_EEVICTED);
}

TEST(a_directory_that_two_change_is_leased_to_neither)
{
	struct message *create = message_new(B, WEFT_OP_BATCH);
	char name[16];

	make(A, WEFT_ROOT_INO, "first", S_IFREG);
	add_create(create, WEFT_ROOT_INO, "second", S_IFREG);
	assert_status(message_run(create), UNANSWERED);
	answer_recalls(A);
	assert_status(message_error(create), 0);
	for (int i = 0; i < 20; i++) {
		snprintf(name, sizeof(name), "%d", i);
		make(i % 2 ? A : B, WEFT_ROOT_INO, name, S_IFREG);
	}
	assert_int_equal(A->nr_recalls + B->nr_recalls, 0);
}

TEST(inline_data_is_edited_in_order_and_kept)
{
	uint64_t ino = make(A, WEFT_ROOT_INO, "f", S_IFREG);
	struct message *log = message_new(A, WEFT_OP_LOG), *read = read_data(A, ino);

	add_store(log, ino, 0, 6, "abcdef");
	add_store(log, ino, 0, 3, "");
	add_store(log, ino, 5, 100, "xy");
	add_store(log, ino, 1, 100, "B");
	assert_status(message_run(log), 0);
	world_restart();
	assert_status(message_run(read), 0);
	assert_int_equal(read->bulk_size, 7);
	assert_memory_equal(read->bulk, "aBc\0\0xy", 7);
}

TEST(data_leaves_only_a_prepared_file)
{
	uint64_t ino = make(A, WEFT_ROOT_INO, "f", S_IFREG);

	for (int prepared = 0; prepared < 2; prepared++) {
		struct message *leave = message_new(A, WEFT_OP_BATCH);

		add_store(leave, ino, 0, 0, "")->flags = cpu_to_le32(WEFT_STORE_LEAVE);
		assert_status(message_run(leave), prepared ? 0 : -EINVAL);
		assert_status(message_run(read_data(A, ino)), prepared ? -ESTALE : 0);
		assert_status(message_run(lease(A, ino, WEFT_WRITE, WEFT_WANT_PREPARE)), 0);
	}
}

TEST(a_listing_brings_data_once)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);
	struct message *log = message_new(A, WEFT_OP_LOG);
	struct message *list = listing(B, dir, WEFT_LISTING_STATES | WEFT_LISTING_DATA);

	add_store(log, add_create(log, dir, "f", S_IFREG), 0, 4, "data");
	add_create(log, dir, "empty", S_IFREG);
	assert_status(message_run(log), 0);
	message_run(list);
	while (A->nr_recalls)
		answer_recalls(A);
	assert_status(message_error(list), 0);
	assert_int_equal(count_in_bulk(list, WEFT_REC_STATE), 2);
	assert_int_equal(count_in_bulk(list, WEFT_REC_DATA), 1);
	assert_status(message_run(list), 0);
	assert_int_equal(count_in_bulk(list, WEFT_REC_DIRENT), 2);
	assert_int_equal(count_in_bulk(list, WEFT_REC_DATA), 0);
}

/* B's listing, once it waits for nothing but A's leases on a file. */
static struct message *list_what_a_holds(void)
{
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR);
	struct message *log = message_new(A, WEFT_OP_LOG);
	struct message *list = listing(B, dir, WEFT_LISTING_STATES);

	add_create(log, dir, "f", S_IFREG);
	assert_status(message_run(log), 0);
	assert_status(message_run(list), UNANSWERED);
	answer_recalls(A);
	assert_status(list->status, UNANSWERED);
	return list;
}

static void let_both_live(uint64_t seconds)
{
	while (seconds--) {
		assert_status(message_run(session_call(B, WEFT_SESSION_RENEW)), 0);
		world_pass_time(1000, A);
	}
}

TEST(a_listing_waits_for_a_slow_holder)
{
	struct message *list = list_what_a_holds();

	let_both_live(10);
	answer_recalls(A);
	assert_status(message_error(list), 0);
	assert_int_equal(count_in_bulk(list, WEFT_REC_STATE), 1);
}

TEST(a_listing_goes_on_without_a_quiet_holder)
{
	struct message *list = list_what_a_holds();

	world_pass_time(2000, B);
	assert_status(message_error(list), 0);
	assert_int_equal(count_in_bulk(list, WEFT_REC_DIRENT), 1);
	assert_int_equal(count_in_bulk(list, WEFT_REC_STATE), 0);
}

TEST(a_listing_goes_on_without_a_holder_that_never_answers)
{
	struct message *list = list_what_a_holds();

	let_both_live(15);
	assert_status(message_error(list), 0);
	assert_int_equal(count_in_bulk(list, WEFT_REC_DIRENT), 1);
	assert_int_equal(count_in_bulk(list, WEFT_REC_STATE), 0);
}

static struct weft_allowance allowance_with(uint64_t free_bytes)
{
	struct message *renew = session_call(A, WEFT_SESSION_RENEW);

	world.free_bytes = free_bytes;
	world_pass_time(1000, A);
	assert_status(message_run(renew), 0);
	return *(struct weft_allowance *)message_find(renew, WEFT_REC_ALLOWANCE,
						      sizeof(struct weft_allowance));
}

TEST(a_filling_disk_refuses_data_then_names_but_never_removals)
{
	uint64_t ino = make(A, WEFT_ROOT_INO, "f", S_IFREG);
	struct message *create = message_new(A, WEFT_OP_BATCH), *log = message_new(A, WEFT_OP_LOG);

	assert_true(allowance_with(8ULL << 30).flags);
	assert_false(allowance_with(1 << 30).flags);
	assert_true(allowance_with(1 << 30).bytes);
	assert_false(allowance_with(1 << 20).bytes);
	add_create(create, WEFT_ROOT_INO, "g", S_IFREG);
	assert_status(message_run(create), -ENOSPC);
	add_unlink(log, WEFT_ROOT_INO, "f", ino);
	assert_status(message_run(log), 0);
}

static struct message *any_request(struct client *client, uint64_t dir, uint64_t file)
{
	struct message *message;
	char name[] = { 'a' + random() % 8, 0 };

	switch (random() % 8) {
	case 0:
		return lookup(client, dir, name);
	case 1:
		return lease(client, file, random() % 3, random() % 16);
	case 2:
		return listing(client, dir, random() % 8 * 2);
	case 3:
		return read_data(client, file);
	}
	message = message_new(client, WEFT_OP_BATCH);
	for (int count = 1 + random() % 2; count; count--) {
		if (random() % 3 == 0)
			add_store(message, file, random() % 100, 200, "bytes");
		else if (random() % 2)
			add_create(message, dir, name, random() % 4 ? S_IFREG : S_IFDIR);
		else
			add_unlink(message, dir, name, 0);
	}
	return message;
}

TEST(a_huge_directory_keeps_the_names_that_left_the_cache)
{
	enum {
		FILES = 20000,
		BATCH = 40
	};
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR), first = A->next_ino;
	struct message *message;
	char name[16];

	/* One message, filled again and again, names one file many times. */
	make(A, dir, "f", S_IFREG);
	message = message_new(A, WEFT_OP_LOG);
	for (int n = 0; n < FILES; n++) {
		struct weft_link *link;

		snprintf(name, sizeof(name), "%d", n);
		link = message_add(message, WEFT_REC_LINK, sizeof(*link), name);
		link->dir = cpu_to_le64(dir);
		link->ino = cpu_to_le64(first);
		if (n % BATCH < BATCH - 1)
			continue;
		message_send(message);
		world_sync();
		assert_status(message_error(message), 0);
		message_reuse(message);
	}
	for (int n = 0; n < FILES + 200; n += 97) {
		snprintf(name, sizeof(name), "%d", n);
		assert_status(message_run(lookup(A, dir, name)), n < FILES ? 0 : -ENOENT);
	}
}

TEST(a_filter_forgets_nothing_and_seldom_errs)
{
	size_t budget = 1 << 20, wrong = 0;
	struct mdt_filter *filter = NULL;

	for (int pass = 0; pass < 2; pass++) {
		srandom(1);
		for (int n = 0; n < 200000; n++) {
			uint64_t cookie = (uint64_t)random() << 31 | random();

			if (!pass)
				mdt_filter_add(&filter, cookie, &budget);
			assert_true(mdt_filter_may_have(filter, cookie));
		}
	}
	for (int n = 0; n < 10000; n++)
		wrong += mdt_filter_may_have(filter, (uint64_t)random() << 31 | random());
	assert_in_range(wrong, 1, 500);
	mdt_filter_clear(&filter, &budget);
	assert_int_equal(budget, 1 << 20);
}

TEST(damaged_requests_are_refused_or_harmless)
{
	const size_t spared = WEFT_RECORD_SIZE(sizeof(struct weft_caller), 0);
	uint64_t dir = make(A, WEFT_ROOT_INO, "d", S_IFDIR), file = make(A, dir, "file", S_IFREG);
	unsigned int served = 0, rejected = 0;

	srandom(1);
	for (int i = 0; i < 1500; i++) {
		struct message *message = any_request(random() % 2 ? A : B, dir, file);
		char *bytes = message->body.buffer;

		for (int flips = random() % 3; flips; flips--)
			bytes[spared + random() % (message->body.used - spared)] ^= 1
										    << random() % 8;
		message_run(message);
		while (A->nr_recalls || B->nr_recalls)
			answer_recalls(A->nr_recalls ? A : B);
		assert_int_not_equal(message->status, UNANSWERED);
		served += !message_error(message);
		rejected += message->status == REJECTED;
	}
	assert_true(served > 200 && rejected > 50);
	world_restart();
	recover(A);
	recover(B);
	assert_status(message_run(lookup(B, dir, "file")), 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, world_create, world_destroy)

int main(void)
{
	static const struct CMUnitTest tests[] = {
		CASE(a_reply_waits_for_the_sync_of_what_it_did_or_saw),
		CASE(a_resent_change_takes_effect_once_across_a_restart),
		CASE(a_first_look_recalls_the_directory_and_sees_the_log),
		CASE(a_log_without_its_leases_ends_the_session),
		CASE(a_directory_under_a_log_is_not_removed_by_surprise),
		CASE(a_silent_client_is_evicted_only_when_it_is_in_the_way),
		CASE(a_directory_that_two_change_is_leased_to_neither),
		CASE(inline_data_is_edited_in_order_and_kept),
		CASE(data_leaves_only_a_prepared_file),
		CASE(a_listing_brings_data_once),
		CASE(a_listing_waits_for_a_slow_holder),
		CASE(a_listing_goes_on_without_a_quiet_holder),
		CASE(a_listing_goes_on_without_a_holder_that_never_answers),
		CASE(a_filling_disk_refuses_data_then_names_but_never_removals),
		CASE(a_huge_directory_keeps_the_names_that_left_the_cache),
		cmocka_unit_test(a_filter_forgets_nothing_and_seldom_errs),
		CASE(damaged_requests_are_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
