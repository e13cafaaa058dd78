// SPDX-License-Identifier: GPL-2.0-or-later
/* The user half against itself. WNET_TEST_ADDRESS, such as 192.0.2.1:0@rdma, picks the driver. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "lnetlike/user/conn.h"
#include "tools/testing/net/script.h"

#define PATIENCE_MS 120000
#define MAX_CALLS 600

struct call {
	struct wnet_request request;
	unsigned int finish; /* its place among the ends, from 1 */
};

static struct link {
	struct wnet_addr addrs[2];
	struct wnet_node *node;
	struct wnet_peer *peer;
	struct call calls[MAX_CALLS];
	unsigned int nr_calls, finished;
	sem_t ended, noticed;
	atomic_uint connections, notices, notices_in_order;
} t;

static void on_connected(void *context)
{
	(*(atomic_uint *)context)++;
}

static void on_notice(void *context, struct wnet_incoming *incoming)
{
	(void)context;
	if (incoming->body_size == 4 && le32_to_cpu(*(__le32 *)incoming->body) == t.notices)
		t.notices_in_order++;
	t.notices++;
	wnet_reply(incoming, 0, NULL, 0, 0);
	sem_post(&t.noticed);
}

static struct wnet_node *new_node(const char *realm, const char *key)
{
	const struct wnet_node_config config = {
		.realm = realm,
		.key = (const uint8_t *)key,
		.request = on_notice,
	};
	struct wnet_node *node;

	assert_int_equal(wnet_node_create(&config, &node), 0);
	return node;
}

static struct wnet_peer *new_peer(struct wnet_node *node, struct wnet_peer_config config)
{
	struct wnet_peer *peer;

	config.addrs = t.addrs;
	config.connected = on_connected;
	if (!config.nr_addrs)
		config.nr_addrs = 1;
	if (!config.context)
		config.context = &t.connections;
	assert_int_equal(wnet_peer_create(node, &config, &peer), 0);
	return peer;
}

static void replace_peer(struct wnet_peer_config config)
{
	wnet_peer_destroy(t.peer);
	t.peer = new_peer(t.node, config);
}

static int set_up(void **state)
{
	const char *text = getenv("WNET_TEST_ADDRESS"), *why;

	(void)state;
	memset(&t, 0, sizeof(t));
	sem_init(&t.ended, 0, 0);
	sem_init(&t.noticed, 0, 0);
	assert_int_equal(wnet_addr_resolve(text ? text : "127.0.0.1:0", t.addrs, 1, &why), 1);
	t.addrs[1] = t.addrs[0];
	assert_int_equal(script_start(t.addrs, 2), 0);
	t.node = new_node(SCRIPT_REALM, SCRIPT_KEY);
	t.peer = new_peer(t.node, (struct wnet_peer_config){ 0 });
	return 0;
}

static void forget_calls(void)
{
	while (t.nr_calls) {
		struct wnet_request *request = &t.calls[--t.nr_calls].request;

		free((void *)request->body);
		free(request->reply);
		free(request->bulk);
	}
}

static int tear_down(void **state)
{
	(void)state;
	wnet_peer_destroy(t.peer);
	wnet_node_destroy(t.node);
	script_stop();
	forget_calls();
	return 0;
}

static void on_done(struct wnet_request *request)
{
	wnet_container(request, struct call, request)->finish = ++t.finished;
	sem_post(&t.ended);
}

static uint8_t *new_bytes(uint32_t size, uint32_t seed)
{
	uint8_t *bytes = malloc(size);

	for (uint32_t i = 0; i < size; i++)
		bytes[i] = script_byte(seed, i);
	return bytes;
}

/* Every buffer has just its size, so that the sanitizer sees an overrun. */
static struct call *prepare(uint16_t opcode, uint32_t seed, uint32_t body_size, uint16_t flags,
			    uint32_t bulk_size)
{
	struct call *call = &t.calls[t.nr_calls++];

	*call = (struct call){ .request = {
				       .service = seed,
				       .opcode = opcode,
				       .flags = flags,
				       .body = new_bytes(body_size, ~seed),
				       .body_size = body_size,
				       .reply = malloc(body_size),
				       .reply_room = body_size,
				       .bulk = new_bytes(bulk_size,
							 flags & WNET_BULK_OUT ? seed : ~seed),
				       .bulk_size = bulk_size,
				       .done = on_done,
			       } };
	return call;
}

static struct call *start(uint16_t opcode, uint32_t seed, uint32_t body_size, uint16_t flags,
			  uint32_t bulk_size)
{
	struct call *call = prepare(opcode, seed, body_size, flags, bulk_size);

	wnet_submit(t.peer, &call->request);
	return call;
}

static bool wait_for(sem_t *semaphore, unsigned int milliseconds)
{
	uint64_t end = wnet_now_ms() + milliseconds;

	return !sem_clockwait(semaphore, CLOCK_MONOTONIC,
			      &(struct timespec){ end / 1000, end % 1000 * 1000000 });
}

static void await(unsigned int count)
{
	while (count--)
		assert_true(wait_for(&t.ended, PATIENCE_MS));
}

static void check_echo(const struct call *call)
{
	const struct wnet_request *request = &call->request;
	uint32_t size = request->flags & WNET_BULK_IN ? request->bulk_size : 0;
	uint8_t *expected;

	if (request->opcode == SCRIPT_HALF)
		size /= 2;
	assert_int_equal(request->status, 0);
	assert_int_equal(request->reply_size, request->body_size);
	assert_int_equal(memcmp(request->reply, request->body, request->body_size), 0);
	assert_int_equal(request->bulk_received, size);
	expected = new_bytes(size, request->service);
	assert_int_equal(memcmp(request->bulk, expected, size), 0);
	free(expected);
}

static void check_all(void)
{
	for (unsigned int i = 0; i < t.nr_calls; i++)
		check_echo(&t.calls[i]);
	forget_calls();
}

static int simple_call(struct wnet_peer *peer, uint16_t opcode, uint32_t argument)
{
	struct wnet_request request = { .service = argument,
					.opcode = opcode,
					.flags = WNET_URGENT };

	return wnet_call(peer, &request, PATIENCE_MS);
}

static struct script_counts counts(void)
{
	struct script_counts counts = { 0 };
	struct wnet_request request = {
		.opcode = SCRIPT_COUNT,
		.flags = WNET_URGENT,
		.reply = &counts,
		.reply_room = sizeof(counts),
	};

	assert_int_equal(wnet_call(t.peer, &request, PATIENCE_MS), 0);
	return counts;
}

static void await_parked(uint32_t count)
{
	uint64_t end = wnet_now_ms() + PATIENCE_MS;

	while (le32_to_cpu(counts().parked) < count && wnet_now_ms() < end)
		usleep(1000);
	assert_int_equal(le32_to_cpu(counts().parked), count);
}

static void exchange_all_sizes(void)
{
	static const uint32_t bodies[] = { 0, 1, 4047, 4048, 4049, WNET_MAX_BODY };
	static const uint32_t bulks[] = { 0, 1, 4096, 4097, 70001, WNET_MAX_BULK };

	for (size_t i = 0; i < sizeof(bodies) / sizeof(bodies[0]); i++) {
		start(SCRIPT_ECHO, i, bodies[i], 0, 0);
		start(SCRIPT_ECHO, i, bodies[i], WNET_BULK_OUT, bulks[i]);
		start(SCRIPT_ECHO, i, bodies[i], WNET_BULK_IN, bulks[i]);
		start(SCRIPT_HALF, i, bodies[i], WNET_BULK_IN | WNET_URGENT, bulks[i]);
	}
	await(t.nr_calls);
	check_all();
	assert_int_equal(t.connections, 1);
}

static void empty_to_largest_messages_arrive(void **state)
{
	(void)state;
	exchange_all_sizes();
}

static void bulk_arrives_without_checksums(void **state)
{
	(void)state;
	replace_peer((struct wnet_peer_config){ .no_bulk_checksum = true });
	exchange_all_sizes();
}

static void errors_and_limits_are_reported(void **state)
{
	struct call *cramped = prepare(SCRIPT_ECHO, 1, 100, 0, 0);

	(void)state;
	assert_int_equal(simple_call(t.peer, SCRIPT_FAIL, ESTALE), -ESTALE);
	start(SCRIPT_ECHO, 1, WNET_MAX_BODY + 1, 0, 0);
	start(SCRIPT_ECHO, 1, 0, WNET_BULK_OUT, WNET_MAX_BULK + 1);
	start(SCRIPT_ECHO, 1, 0, WNET_BULK_OUT | WNET_BULK_IN, 1);
	cramped->request.reply_room--;
	wnet_submit(t.peer, &cramped->request);
	await(4);
	for (int i = 0; i < 4; i++)
		assert_int_equal(t.calls[i].request.status, -EMSGSIZE);
	assert_int_equal(simple_call(t.peer, SCRIPT_ECHO, 0), 0);
}

static void replies_may_come_in_any_order(void **state)
{
	(void)state;
	for (int i = 0; i < 20; i++)
		start(SCRIPT_PARK, i, 10 + i, WNET_BULK_IN, 1000 + i);
	await_parked(20);
	assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
	await(20);
	for (int i = 0; i < 20; i++)
		assert_int_equal(t.calls[i].finish, 20 - i);
	check_all();
}

static void exhaust(uint16_t flags, uint32_t bulk_size, uint32_t credits, uint16_t other_flags)
{
	struct call *other;

	for (uint32_t i = 0; i < credits + 5; i++)
		start(SCRIPT_PARK, i, 8, flags, bulk_size);
	await_parked(credits);
	other = start(SCRIPT_ECHO, 1, 8, other_flags, other_flags ? 100 : 0);
	await(1);
	check_echo(other);
	assert_int_equal(le32_to_cpu(counts().parked), credits);

	assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
	await(credits);
	await_parked(5);
	assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
	await(5);
	check_all();
	assert_int_equal(t.connections, 1);
}

static void exhausted_credits_hold_up_only_their_class(void **state)
{
	(void)state;
	exhaust(0, 0, 512, WNET_BULK_OUT);
	exhaust(WNET_BULK_OUT, 10, 256, 0);
}

static void the_window_bounds_bulk(void **state)
{
	void *room = malloc(WNET_MAX_BULK);

	(void)state;
	for (int i = 0; i < 70; i++) {
		t.calls[i].request = (struct wnet_request){
			.opcode = SCRIPT_PARK,
			.flags = WNET_BULK_IN,
			.bulk = room,
			.bulk_size = WNET_MAX_BULK,
			.done = on_done,
		};
		wnet_submit(t.peer, &t.calls[i].request);
	}
	await_parked(64);
	replace_peer((struct wnet_peer_config){ 0 });
	assert_int_equal(t.finished, 70);
	for (int i = 0; i < 70; i++)
		assert_int_equal(t.calls[i].request.status, -ESHUTDOWN);
	free(room);
}

static void a_cut_in_mid_bulk_is_healed(void **state)
{
	(void)state;
	start(SCRIPT_CUT, 1, 100, WNET_BULK_IN, 200000);
	await(1);
	check_all();
	assert_int_equal(t.connections, 2);

	wnet_batch_begin();
	start(SCRIPT_CUT, 2, 100, WNET_BULK_OUT, 5000);
	for (int i = 0; i < 4; i++)
		start(SCRIPT_ECHO, i, 100, WNET_BULK_OUT, WNET_MAX_BULK);
	wnet_batch_end();
	await(5);
	check_all();
	assert_int_equal(t.connections, 3);
	assert_int_equal(le32_to_cpu(counts().faults), 2);
}

/* A new peer starts without the backoff that a run of faults has earned. */
static void start_afresh(void)
{
	replace_peer((struct wnet_peer_config){ 0 });
	assert_int_equal(simple_call(t.peer, SCRIPT_ECHO, 0), 0);
	t.connections = 0;
}

static unsigned int nr_seeds(void)
{
	return t.addrs[0].net == WNET_TCP ? 200 : 24;
}

static void damaged_replies_are_sent_again(void **state)
{
	(void)state;
	for (uint32_t seed = 1; seed <= nr_seeds(); seed++) {
		start_afresh();
		start(SCRIPT_GARBLE, seed, 40, WNET_BULK_IN, 3000);
		await(1);
		check_all();
		assert_int_equal(t.connections, 1);
	}
}

static void forged_replies_overrun_nothing(void **state)
{
	unsigned int refused = 0;

	(void)state;
	for (uint32_t seed = 1; seed <= nr_seeds(); seed++) {
		struct call *call;

		start_afresh();
		call = start(SCRIPT_FORGE, seed, 40, WNET_BULK_IN, 3000);
		await(1);
		if (!call->request.status)
			check_echo(call);
		refused += t.connections || call->request.status == -EMSGSIZE;
		forget_calls();
	}
	assert_in_range(refused, nr_seeds() / 3, nr_seeds());
}

static void a_malformed_client_harms_no_other(void **state)
{
	atomic_uint connections = 0;
	struct wnet_peer *bystander =
		new_peer(t.node, (struct wnet_peer_config){ .context = &connections });

	(void)state;
	for (uint32_t seed = 1; seed <= nr_seeds(); seed++) {
		bool forged = seed % 3, garbled;
		struct call *call;

		start_afresh();
		wnet_batch_begin();
		call = start(SCRIPT_ECHO, seed, 40, seed % 2 ? WNET_BULK_IN : WNET_BULK_OUT, 3000);
		garbled = script_garble(call->request.conn, seed, forged);
		wnet_batch_end();
		/* The node's thread, woken by something else, has sent it whole. */
		if (!garbled) {
			await(1);
			check_echo(call);
			forget_calls();
			seed--;
			continue;
		}
		/* A forged size may leave the server waiting for more. */
		if (!wait_for(&t.ended, forged ? 200 : PATIENCE_MS)) {
			wnet_cancel(t.peer, &call->request);
			await(1);
		}
		if (!forged) {
			check_echo(call);
			assert_int_equal(t.connections, 1);
		}
		forget_calls();
		assert_int_equal(simple_call(bystander, SCRIPT_ECHO, 0), 0);
	}
	assert_int_equal(connections, 1);
	wnet_peer_destroy(bystander);
}

static void a_client_without_credit_is_dropped(void **state)
{
	struct wnet_conn *conn;

	(void)state;
	start_afresh();
	conn = start(SCRIPT_PARK, 0, 0, 0, 0)->request.conn;
	wnet_node_lock(t.node);
	conn->credits.limit[WNET_CLASS_SMALL]++;
	wnet_node_unlock(t.node);
	for (int i = 0; i < 512; i++)
		start(SCRIPT_PARK, i, 0, 0, 0);
	await_parked(2 * 512);
	assert_int_equal(t.connections, 1);
}

static void notices_arrive_in_order(void **state)
{
	const unsigned int count = 5 * WNET_MAX_NOTICES;

	(void)state;
	assert_int_equal(simple_call(t.peer, SCRIPT_NOTIFY, count), 0);
	for (unsigned int i = 0; i < count; i++)
		assert_true(wait_for(&t.noticed, PATIENCE_MS));
	assert_int_equal(t.notices_in_order, count);
}

static void cancelling_spares_the_others(void **state)
{
	struct wnet_request late = { .opcode = SCRIPT_PARK };
	struct call *kept = start(SCRIPT_PARK, 1, 8, WNET_BULK_IN, 5000);
	struct call *dropped = start(SCRIPT_PARK, 2, 8, WNET_BULK_IN, 5000);

	(void)state;
	await_parked(2);
	wnet_cancel(t.peer, &dropped->request);
	await(1);
	assert_int_equal(dropped->request.status, -ECANCELED);
	await_parked(3);
	assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
	await(1);
	check_echo(kept);
	wnet_cancel(t.peer, &kept->request);
	assert_int_equal(wnet_call(t.peer, &late, 50), -ETIMEDOUT);
	assert_int_equal(t.finished, 2);
}

static int try_as(const char *realm, const char *key)
{
	struct wnet_node *node = new_node(realm, key);
	struct wnet_peer *peer = new_peer(node, (struct wnet_peer_config){ .fail_fast = true });
	int status = simple_call(peer, SCRIPT_ECHO, 0);

	wnet_peer_destroy(peer);
	wnet_node_destroy(node);
	return status;
}

static void refusals_name_their_cause(void **state)
{
	(void)state;
	assert_int_equal(try_as(SCRIPT_REALM, "a key that only the tests use..!"), -EKEYREJECTED);
	assert_int_equal(try_as("scrip", SCRIPT_KEY), -ENOENT);
	assert_int_equal(t.connections, 0);
	assert_int_equal(try_as(SCRIPT_REALM, SCRIPT_KEY), 0);
	script_stop();
	assert_int_equal(try_as(SCRIPT_REALM, SCRIPT_KEY), -ECONNREFUSED);
	assert_int_equal(script_start(t.addrs, 0), 0);
}

static void requests_outlive_a_restart(void **state)
{
	(void)state;
	start(SCRIPT_PARK, 1, 8, WNET_BULK_OUT, 5000);
	await_parked(1);
	script_stop();
	assert_int_equal(script_start(t.addrs, 1), 0);
	await_parked(1);
	assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
	await(1);
	check_all();
	assert_int_equal(t.connections, 2);
}

static void an_alternative_is_tried(void **state)
{
	(void)state;
	script_stop();
	assert_int_equal(script_start(&t.addrs[1], 1), 0);
	replace_peer((struct wnet_peer_config){
		.nr_addrs = 2, .alternatives = true, .fail_fast = true });
	assert_int_equal(simple_call(t.peer, SCRIPT_ECHO, 0), 0);
}

/* Parks bulk until some is on each rail. */
static void occupy_both_rails(void)
{
	do {
		usleep(t.nr_calls * 1000);
		start(SCRIPT_PARK, t.nr_calls, 8, WNET_BULK_IN, 5000);
		await_parked(t.nr_calls);
	} while (t.calls[t.nr_calls - 1].request.conn == t.calls[0].request.conn);
}

static void rails_share_bulk_and_stand_in(void **state)
{
	(void)state;
	replace_peer((struct wnet_peer_config){ .nr_addrs = 2 });
	for (uint32_t round = 1; round <= 2; round++) {
		unsigned int gone = le32_to_cpu(counts().clients_gone), count;

		occupy_both_rails();
		count = t.nr_calls;
		assert_int_equal(simple_call(t.peer, SCRIPT_CUT, round), 0);
		while (count) {
			assert_int_equal(simple_call(t.peer, SCRIPT_RELEASE, 0), 0);
			while (count && wait_for(&t.ended, 10))
				count--;
		}
		check_all();
		assert_int_equal(le32_to_cpu(counts().clients_gone), gone);
	}
	assert_int_equal(t.connections, 1);
}

static void the_test_service_sends_only_zeros(void **state)
{
	static const char zeros[5000];
	struct call *call;

	(void)state;
	for (int round = 0; round < 2; round++) {
		start(SCRIPT_ECHO, round ? WNET_SERVICE_TEST : 1, 0, WNET_BULK_OUT, 5000);
		await(1);
		call = start(SCRIPT_ECHO, WNET_SERVICE_TEST, 0, WNET_BULK_IN, 5000);
		await(1);
		assert_int_equal(call->request.bulk_received, 5000);
		assert_memory_equal(call->request.bulk, zeros, 5000);
	}
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(empty_to_largest_messages_arrive),
		TEST(bulk_arrives_without_checksums),
		TEST(errors_and_limits_are_reported),
		TEST(replies_may_come_in_any_order),
		TEST(exhausted_credits_hold_up_only_their_class),
		TEST(the_window_bounds_bulk),
		TEST(a_cut_in_mid_bulk_is_healed),
		TEST(damaged_replies_are_sent_again),
		TEST(forged_replies_overrun_nothing),
		TEST(a_malformed_client_harms_no_other),
		TEST(a_client_without_credit_is_dropped),
		TEST(notices_arrive_in_order),
		TEST(cancelling_spares_the_others),
		TEST(refusals_name_their_cause),
		TEST(requests_outlive_a_restart),
		TEST(an_alternative_is_tried),
		TEST(rails_share_bulk_and_stand_in),
		TEST(the_test_service_sends_only_zeros),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
