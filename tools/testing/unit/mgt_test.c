// SPDX-License-Identifier: GPL-2.0-or-later
/* The MGT without sockets. */
#include <arpa/inet.h>
#include <stdio.h>

#include "servers/common/address.h"
#include "tools/testing/servers/socketless.h"

#define OST(index) WEFT_TARGET(WEFT_OST, index)
#define ANY_OST OST(WEFT_ANY_INDEX)

static struct target mgt;
static struct wnet_client here, there;

/* An IPv4 or IPv6 address, on the default port. */
static struct wnet_addr addr(const char *text)
{
	struct wnet_addr result = { .port = cpu_to_le16(WNET_DEFAULT_PORT), .net = WNET_TCP };
	char mapped[64];

	snprintf(mapped, sizeof(mapped), "%s%s", strchr(text, ':') ? "" : "::ffff:", text);
	assert_int_equal(inet_pton(AF_INET6, mapped, result.ip), 1);
	return result;
}

static struct wnet_client route(const char *from, const char *to)
{
	return (struct wnet_client){ .remote = addr(from), .local = addr(to) };
}

static int set_up(void **state)
{
	(void)state;
	here = route("127.0.0.1", "127.0.0.1");
	there = route("192.0.2.9", "192.0.2.1");
	target_create(&mgt, &weft_mgt_ops, "/tmp");
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	target_destroy(&mgt);
	return 0;
}

static struct exchange *build_register(struct wnet_client *from, uint32_t uuid, uint32_t target,
				       const char *listen)
{
	struct exchange *exchange = exchange_new(from, WEFT_OP_REGISTER, 0);
	struct wnet_addr address = addr(listen);
	struct weft_target_info *info;

	exchange_add(exchange, WEFT_REC_MAP, sizeof(struct weft_map), NULL, 0);
	info = exchange_add(exchange, WEFT_REC_TARGET, sizeof(*info), &address, sizeof(address));
	memcpy(info->uuid, &uuid, sizeof(uuid));
	info->target = cpu_to_le32(target);
	return exchange;
}

/* Returns the target's number, or the status. */
static int finish_register(struct exchange *exchange)
{
	const struct weft_target_info *info;
	int result = exchange_wait(exchange_send(&mgt, exchange));

	if (!result) {
		info = exchange_find(exchange, WEFT_REC_TARGET, sizeof(*info));
		result = le32_to_cpu(info->target);
	}
	exchange_end(exchange);
	return result;
}

static int enrol(uint32_t uuid, uint32_t target, const char *listen)
{
	return finish_register(build_register(&here, uuid, target, listen));
}

static struct exchange *build_query(struct wnet_client *from, uint64_t since, uint32_t flags,
				    size_t room)
{
	struct exchange *exchange = exchange_new(from, WEFT_OP_GET_MAP, room);
	struct weft_map_query *query;

	query = exchange_add(exchange, WEFT_REC_MAP_QUERY, sizeof(*query), NULL, 0);
	query->since = cpu_to_le64(since);
	query->flags = cpu_to_le32(flags);
	return exchange;
}

static struct exchange *ask(uint64_t since, uint32_t flags, size_t room)
{
	return exchange_send(&mgt, build_query(&here, since, flags, room));
}

/* Ends a GET_MAP, whose targets must be OSTs with these indices, such as "0 2 ". */
static struct weft_map expect_map(struct exchange *exchange, const char *indices)
{
	struct weft_map map =
		*(const struct weft_map *)exchange_find(exchange, WEFT_REC_MAP, sizeof(map));
	struct weft_reader reader = weft_reader(exchange->incoming.bulk, exchange->bulk_size);
	const struct weft_target_info *info;
	char text[256] = "", *end = text;

	while ((info = weft_read_type(&reader, WEFT_REC_TARGET, sizeof(*info))))
		end += sprintf(end, "%u ", le32_to_cpu(info->target) - OST(0));
	assert_string_equal(text, indices);
	exchange_end(exchange);
	return map;
}

static void indices_are_given_once(void **state)
{
	(void)state;
	assert_status(enrol(1, OST(1), "::"), OST(1));
	assert_status(enrol(2, ANY_OST, "::"), OST(0));
	assert_status(enrol(3, ANY_OST, "::"), OST(2));
	assert_status(enrol(2, ANY_OST, "::"), OST(0));
	assert_status(enrol(4, OST(2), "::"), -EEXIST);
	assert_status(enrol(3, OST(7), "::"), -EINVAL);
	assert_status(enrol(4, OST(WEFT_MAX_INDEX), "::"), OST(WEFT_MAX_INDEX));
	assert_int_equal(le64_to_cpu(expect_map(ask(0, 0, 4096), "1 0 2 65534 ").version), 5);

	/* One directory holds both of these. */
	assert_status(enrol(5, WEFT_TARGET(WEFT_MGT, 0), "::"), WEFT_TARGET(WEFT_MGT, 0));
	assert_status(enrol(5, WEFT_TARGET(WEFT_MDT, 0), "::"), WEFT_TARGET(WEFT_MDT, 0));
	assert_status(enrol(6, WEFT_TARGET(WEFT_MDT, 0), "::"), -EEXIST);
	assert_status(enrol(6, WEFT_TARGET(WEFT_MGT, 1), "::"), -EOPNOTSUPP);
}

static void the_map_outlives_a_restart(void **state)
{
	static const __u8 zeros[WEFT_HASH_KEY_SIZE];
	struct weft_map before, after;

	(void)state;
	enrol(1, ANY_OST, "::");
	enrol(2, ANY_OST, "::");
	enrol(1, OST(0), "192.0.2.1");
	before = expect_map(ask(0, 0, 4096), "1 0 ");
	assert_memory_equal(before.uuid, mgt.label.fs_uuid, WEFT_UUID_SIZE);
	assert_memory_not_equal(before.hash_key, zeros, sizeof(zeros));
	target_stop(&mgt);
	target_open(&mgt);
	assert_status(enrol(2, OST(1), "::"), OST(1));
	after = expect_map(ask(0, 0, 4096), "1 0 ");
	assert_memory_equal(&before, &after, sizeof(before));
	expect_map(ask(3, 0, 4096), "0 ");
	assert_status(enrol(3, ANY_OST, "::"), OST(2));

	target_stop(&mgt);
	mgt.label.fs_uuid[0] ^= 1;
	assert_status(weft_mgt_ops.open(&mgt.config, &mgt.state), -EXDEV);
}

static int set_flags(uint32_t target, uint32_t flags, uint64_t version)
{
	struct exchange *exchange = exchange_new(&here, WEFT_OP_SET_TARGET, 0);
	struct weft_target_info *info =
		exchange_add(exchange, WEFT_REC_TARGET, sizeof(*info), NULL, 0);

	info->target = cpu_to_le32(target);
	info->flags = cpu_to_le32(flags);
	info->version = cpu_to_le64(version);
	exchange_wait(exchange_send(&mgt, exchange));
	return exchange_end(exchange);
}

static void an_ost_is_removed_only_if_it_stayed_closed(void **state)
{
	(void)state;
	enrol(1, OST(0), "::");
	enrol(2, OST(1), "::");
	assert_status(set_flags(OST(0), WEFT_TARGET_REMOVED, 2), -ESTALE);
	assert_status(set_flags(OST(0), WEFT_TARGET_DRAINING, 0), 0);
	assert_status(set_flags(OST(1), WEFT_TARGET_DRAINING, 0), -ENOSPC);
	assert_status(set_flags(OST(2), WEFT_TARGET_DRAINING, 0), -ENODEV);
	assert_status(set_flags(OST(0), WEFT_TARGET_DRAINING | WEFT_TARGET_REMOVED, 4),
		      -EOPNOTSUPP);
	assert_status(set_flags(OST(0), 0, 0), 0);
	assert_status(set_flags(OST(0), WEFT_TARGET_DRAINING, 0), 0);
	assert_status(set_flags(OST(0), WEFT_TARGET_REMOVED, 4), -ESTALE);
	for (int resent = 0; resent < 2; resent++)
		assert_status(set_flags(OST(0), WEFT_TARGET_REMOVED, 6), 0);
	assert_status(set_flags(OST(0), 0, 7), -ENODEV);
	assert_status(enrol(1, OST(0), "::"), -WEFT_EREMOVED);
	assert_status(enrol(3, OST(0), "::"), -EEXIST);
}

static void a_wait_ends_with_a_change(void **state)
{
	struct exchange *wait;

	(void)state;
	enrol(1, ANY_OST, "::");
	expect_map(ask(1, WEFT_MAP_WAIT, 4096), "0 ");
	wait = ask(2, WEFT_MAP_WAIT, 4096);
	enrol(1, ANY_OST, "::");
	expect_map(ask(2, 0, 4096), "");
	assert_false(exchange_is_answered(wait));
	enrol(2, ANY_OST, "::");
	assert_int_equal(le64_to_cpu(expect_map(wait, "1 ").version), 3);

	wait = ask(3, WEFT_MAP_WAIT, 4096);
	target_stop(&mgt);
	expect_map(wait, "");
}

static void a_large_map_comes_in_parts(void **state)
{
	const size_t room = 2 * WEFT_RECORD_SIZE(sizeof(struct weft_target_info), 24) + 8;
	struct weft_map map;
	unsigned int i;

	(void)state;
	for (i = 1; i <= 5; i++)
		enrol(i, ANY_OST, "::");
	map = expect_map(ask(0, 0, room), "0 1 ");
	assert_int_equal(le32_to_cpu(map.flags), WEFT_MAP_PARTIAL);
	enrol(1, ANY_OST, "192.0.2.1");
	map = expect_map(ask(le64_to_cpu(map.version), 0, room), "2 3 ");
	assert_int_equal(le32_to_cpu(map.flags), WEFT_MAP_PARTIAL);
	map = expect_map(ask(le64_to_cpu(map.version), 0, room), "4 0 ");
	assert_int_equal(map.flags, 0);
	assert_int_equal(le64_to_cpu(map.version), 7);
}

/* Which address of the only target a client at @from learns from the MGS at @to. */
static void expect_address(const char *from, const char *to, const char *expected)
{
	struct wnet_client client = route(from, to);
	struct exchange *exchange = exchange_send(&mgt, build_query(&client, 0, 0, 4096));
	const struct weft_record *record = exchange->incoming.bulk;
	struct wnet_addr address = addr(expected ?: "::");

	assert_status(exchange_wait(exchange), 0);
	assert_int_equal(weft_record_size(record), exchange->bulk_size);
	assert_int_equal(weft_record_tail_size(record), expected ? sizeof(address) : 0);
	assert_memory_equal(weft_record_tail(record), &address, weft_record_tail_size(record));
	exchange_end(exchange);
}

static void enrol_with_interfaces(struct wnet_client *from, const char *listen)
{
	static const char *const ips[] = { "172.17.0.1", "192.0.2.9", "203.0.113.9",
					   "2001:db8::9" };
	static const __u8 bits[] = { 112, 120, 121, 64 };
	struct exchange *exchange = build_register(from, 1, ANY_OST, listen);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(ips); i++) {
		struct wnet_addr address = addr(ips[i]);
		struct weft_interface *interface;

		interface = exchange_add(exchange, WEFT_REC_INTERFACE, sizeof(*interface), NULL, 0);
		memcpy(interface->ip, address.ip, WEFT_IP_SIZE);
		interface->prefix_bits = bits[i];
	}
	assert_status(finish_register(exchange), OST(0));
}

static void a_target_beside_the_mgs_is_where_the_mgs_was_found(void **state)
{
	(void)state;
	enrol_with_interfaces(&here, "::");
	expect_address("127.0.0.1", "127.0.0.1", "127.0.0.1");
	expect_address("198.51.100.7", "192.0.2.9", "192.0.2.9");
	expect_address("2001:db8::7", "2001:db8::9", "2001:db8::9");

	enrol(1, ANY_OST, "0.0.0.0");
	expect_address("192.0.2.7", "192.0.2.9", "192.0.2.9");
	expect_address("2001:db8::7", "2001:db8::9", NULL);

	enrol(1, ANY_OST, "127.0.0.1");
	expect_address("192.0.2.9", "192.0.2.9", "127.0.0.1");
	expect_address("192.0.2.7", "192.0.2.9", NULL);
}

static void a_target_elsewhere_is_on_the_clients_network(void **state)
{
	(void)state;
	enrol_with_interfaces(&there, "::");
	expect_address("127.0.0.1", "127.0.0.1", "192.0.2.9");
	expect_address("198.51.100.7", "192.0.2.1", "192.0.2.9");
	expect_address("203.0.113.7", "203.0.113.1", "203.0.113.9");
	expect_address("203.0.113.130", "203.0.113.129", "192.0.2.9");
	expect_address("2001:db8::7", "2001:db8::1", "2001:db8::9");
	expect_address("172.17.0.2", "172.17.0.1", "192.0.2.9");

	enrol_with_interfaces(&there, "0.0.0.0");
	expect_address("2001:db8::7", "2001:db8::1", "192.0.2.9");
	enrol_with_interfaces(&there, "198.51.100.9");
	expect_address("203.0.113.7", "203.0.113.1", "198.51.100.9");
	assert_status(finish_register(build_register(&there, 1, ANY_OST, "::1")), -EDESTADDRREQ);
}

static void bad_requests_are_refused(void **state)
{
	struct exchange *exchange = build_register(&here, 1, ANY_OST, "::");
	struct weft_map *map = (void *)((struct weft_record *)(exchange->caller + 1) + 1);

	(void)state;
	memcpy(map->uuid, mgt.label.fs_uuid, WEFT_UUID_SIZE);
	map->uuid[15] ^= 1;
	assert_status(finish_register(exchange), -EXDEV);
	assert_status(enrol(0, ANY_OST, "::"), -EINVAL);
	assert_status(enrol(1, WEFT_TARGET(9, 0), "::"), -EOPNOTSUPP);
	assert_status(exchange_end(ask(0, 2, 4096)), -EOPNOTSUPP);
	assert_status(finish_register(exchange_new(&here, WEFT_OP_REGISTER, 0)), REJECTED);
	assert_status(finish_register(exchange_new(&here, WEFT_OP_GET_MAP, 0)), REJECTED);
	assert_status(finish_register(exchange_new(&here, WEFT_OP_READ, 0)), -EOPNOTSUPP);
	expect_map(ask(0, 0, 4096), "");
}

static void mutated_requests_do_no_harm(void **state)
{
	struct exchange *sent[2000];
	unsigned int served = 0, refused = 0, rejected = 0;
	uint64_t seed;

	(void)state;
	for (seed = 0; seed < ARRAY_SIZE(sent); seed++) {
		uint64_t random = seed;

		if (seed % 2)
			sent[seed] = build_query(&there, seed % 50, seed % 3 == 0, seed % 700);
		else
			sent[seed] = build_register(seed % 4 ? &here : &there, seed, ANY_OST, "::");
		exchange_add(sent[seed], WEFT_REC_INTERFACE, sizeof(struct weft_interface), NULL,
			     0);
		exchange_mutate(sent[seed], &random);
		exchange_send(&mgt, sent[seed]);
	}
	target_stop(&mgt);
	for (seed = 0; seed < ARRAY_SIZE(sent); seed++) {
		int status = exchange_end(sent[seed]);

		served += !status;
		refused += status < 0;
		rejected += status == REJECTED;
	}
	assert_true(served > 200 && refused > 200 && rejected > 200);
	target_open(&mgt);
	assert_true(enrol(1 << 30, ANY_OST, "::") > (int)OST(0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(indices_are_given_once),
		TEST(the_map_outlives_a_restart),
		TEST(an_ost_is_removed_only_if_it_stayed_closed),
		TEST(a_wait_ends_with_a_change),
		TEST(a_large_map_comes_in_parts),
		TEST(a_target_beside_the_mgs_is_where_the_mgs_was_found),
		TEST(a_target_elsewhere_is_on_the_clients_network),
		TEST(bad_requests_are_refused),
		TEST(mutated_requests_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
