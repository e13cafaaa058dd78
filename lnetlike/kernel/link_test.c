// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel half against the scripted server, over whichever driver the
 * addresses name. tools/testing/guest/net_link_test.py starts the server.
 */
#include <kunit/test.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/completion.h>
#include <net/net_namespace.h>
#include <weft/frame.h>

#include "lnetlike/test_script.h"
#include "peer.h"

#define PATIENCE (120 * HZ)
#define GUARD 0x5a
#define SEEDS 24

static char *servers[2];
module_param_array(servers, charp, NULL, 0);
MODULE_PARM_DESC(servers, "Two addresses of one scripted server");

/* How a call's bulk lies in memory. */
enum shape {
	PAGES,
	ONE_FOLIO,
	UNALIGNED,
	WITH_GAPS,
	IN_SLAB,
	NR_SHAPES
};

struct call {
	struct wnet_request request;
	struct list_head link;
	struct bio_vec vecs[WNET_MAX_BULK / PAGE_SIZE + 1];
	u8 *memory; /* which the vectors point into; the rest is guard bytes */
	size_t room;
	enum shape shape;
	unsigned int finish; /* its place among the ends, from 1 */
};

static struct {
	struct kunit *test;
	struct wnet_addr addrs[2];
	struct wnet_peer *peer;
	struct list_head calls;
	struct completion ended, failed, noticed;
	atomic_t finished;
	unsigned int connections, notices;
	u8 *flipped; /* when the link is next lost */
	int error;
} t;

static void on_connected(void *context)
{
	t.connections++;
}

static void on_failed(void *context, int error)
{
	if (t.flipped)
		*t.flipped ^= 1;
	t.flipped = NULL;
	t.error = error;
	complete(&t.failed);
}

static int on_notice(void *context, u16 opcode, const void *body, size_t size)
{
	if (opcode == SCRIPT_NOTIFY && size == 4 && le32_to_cpup(body) == t.notices)
		t.notices++;
	complete(&t.noticed);
	return 0;
}

static void use_peer(struct wnet_peer_config config)
{
	static const struct wnet_peer_ops ops = { on_connected, on_failed, on_notice };
	struct wnet_peer *peer;

	if (t.peer)
		wnet_peer_destroy(t.peer);
	t.peer = NULL;
	t.connections = 0;
	init_completion(&t.failed);
	config.net = &init_net;
	config.realm = config.realm ?: SCRIPT_REALM;
	config.key = config.key ?: (const u8 *)SCRIPT_KEY;
	config.addrs = t.addrs;
	config.nr_addrs = config.nr_addrs ?: 1;
	config.ops = &ops;
	peer = wnet_peer_create(&config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(t.test, peer);
	t.peer = peer;
}

static u8 *bytes_of(const struct bio_vec *vec)
{
	return page_address(vec->bv_page) + vec->bv_offset;
}

static void lay_out(struct call *call)
{
	struct wnet_request *request = &call->request;
	u32 left = request->bulk_size, offset = 0;
	u8 *at = call->memory + (call->shape >= UNALIGNED ? 1001 : 0);

	while (left) {
		u32 size = call->shape == ONE_FOLIO ? left : PAGE_SIZE - offset_in_page(at);
		struct bio_vec *vec = &call->vecs[request->nr_bulk++];

		if (call->shape == WITH_GAPS)
			size = 5000;
		*vec = (struct bio_vec){ virt_to_page(at), min(size, left), offset_in_page(at) };
		for (u32 i = 0; i < vec->bv_len && (request->flags & WNET_BULK_OUT); i++)
			at[i] = script_byte(request->service, offset + i);
		at += vec->bv_len + (call->shape == WITH_GAPS ? 3 : 0);
		offset += vec->bv_len;
		left -= vec->bv_len;
	}
}

static void on_done(struct wnet_request *request)
{
	container_of(request, struct call, request)->finish = atomic_inc_return(&t.finished);
	complete(&t.ended);
}

static struct call *prepare(u16 opcode, u32 seed, u32 body_size, u16 flags, u32 bulk_size,
			    enum shape shape)
{
	struct call *call = kzalloc(sizeof(*call), GFP_KERNEL);
	u8 *body = kmalloc(body_size, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(t.test, call && body);
	list_add_tail(&call->link, &t.calls);
	call->shape = shape;
	call->room = bulk_size + 2000;
	/* Larger allocations are compound pages. */
	call->memory =
		kmalloc(shape == IN_SLAB ? call->room : max(call->room, 4 * PAGE_SIZE), GFP_KERNEL);
	call->request = (struct wnet_request){
		.service = seed,
		.opcode = opcode,
		.flags = flags,
		.body = body,
		.body_size = body_size,
		.reply = kmalloc(body_size, GFP_KERNEL),
		.reply_room = body_size,
		.bulk = call->vecs,
		.bulk_size = bulk_size,
		.done = on_done,
	};
	KUNIT_ASSERT_TRUE(t.test, call->memory && call->request.reply);
	memset(call->memory, GUARD, call->room);
	for (u32 i = 0; i < body_size; i++)
		body[i] = script_byte(~seed, i);
	lay_out(call);
	return call;
}

static struct call *start(u16 opcode, u32 seed, u32 body_size, u16 flags, u32 bulk_size)
{
	struct call *call = prepare(opcode, seed, body_size, flags, bulk_size, seed % NR_SHAPES);

	if (seed & 1)
		wnet_submit_now(t.peer, &call->request);
	else
		wnet_submit(t.peer, &call->request);
	return call;
}

static void forget(struct call *call)
{
	list_del(&call->link);
	kfree(call->request.body);
	kfree(call->request.reply);
	kfree(call->memory);
	kfree(call);
}

static void await(struct completion *event, unsigned int count)
{
	while (count--)
		KUNIT_ASSERT_TRUE(t.test, wait_for_completion_timeout(event, PATIENCE));
}

/* Also makes sure that no byte outside the vectors has changed, and frees the call. */
static void check_echo(struct call *call)
{
	struct wnet_request *request = &call->request;
	u32 size = request->flags & WNET_BULK_IN ? request->bulk_size : 0, offset = 0, wrong = 0;

	if (request->opcode == SCRIPT_HALF)
		size /= 2;
	KUNIT_ASSERT_EQ(t.test, request->status, 0);
	KUNIT_ASSERT_EQ(t.test, request->reply_size, request->body_size);
	KUNIT_EXPECT_EQ(t.test, memcmp(request->reply, request->body, request->body_size), 0);
	KUNIT_EXPECT_EQ(t.test, request->bulk_received, size);
	for (struct bio_vec *vec = call->vecs; vec < call->vecs + request->nr_bulk; vec++) {
		u8 *bytes = bytes_of(vec);

		for (u32 i = 0; i < vec->bv_len && offset < size; i++)
			wrong += bytes[i] != script_byte(request->service, offset++);
		memset(bytes, GUARD, vec->bv_len);
	}
	KUNIT_EXPECT_EQ(t.test, wrong, 0);
	KUNIT_EXPECT_NULL(t.test, memchr_inv(call->memory, GUARD, call->room));
	forget(call);
}

static void check_all(void)
{
	while (!list_empty(&t.calls))
		check_echo(list_first_entry(&t.calls, struct call, link));
}

struct order {
	struct wnet_request request;
	struct completion done;
	struct script_counts counts;
};

static void order_done(struct wnet_request *request)
{
	complete(&container_of(request, struct order, request)->done);
}

static struct order *command(u16 opcode, u32 argument)
{
	struct order *order = kunit_kzalloc(t.test, sizeof(*order), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(t.test, order);
	init_completion(&order->done);
	order->request.service = argument;
	order->request.opcode = opcode;
	order->request.flags = WNET_URGENT;
	order->request.reply = &order->counts;
	order->request.reply_room = sizeof(order->counts);
	order->request.done = order_done;
	wnet_submit_now(t.peer, &order->request);
	KUNIT_ASSERT_TRUE(t.test, wait_for_completion_timeout(&order->done, PATIENCE));
	return order;
}

static void await_parked(u32 count)
{
	unsigned long end = jiffies + PATIENCE;
	u32 parked;

	while ((parked = le32_to_cpu(command(SCRIPT_COUNT, 0)->counts.parked)) < count &&
	       time_before(jiffies, end))
		msleep(20);
	KUNIT_ASSERT_EQ(t.test, parked, count);
}

static int set_up(struct kunit *test)
{
	memset(&t, 0, sizeof(t));
	t.test = test;
	INIT_LIST_HEAD(&t.calls);
	init_completion(&t.ended);
	init_completion(&t.noticed);
	for (int i = 0; i < ARRAY_SIZE(servers); i++)
		if (!servers[i] || wnet_addr_parse(servers[i], strlen(servers[i]), &t.addrs[i]))
			return -EINVAL;
	use_peer((struct wnet_peer_config){ .features = 0x3 });
	command(SCRIPT_RELEASE, 0);
	return 0;
}

static void tear_down(struct kunit *test)
{
	if (t.peer)
		wnet_peer_destroy(t.peer);
	while (!list_empty(&t.calls))
		forget(list_first_entry(&t.calls, struct call, link));
}

static void exchange(u32 seed, u32 body_size, u32 bulk_size)
{
	start(SCRIPT_ECHO, seed, body_size, 0, 0);
	start(SCRIPT_ECHO, seed, body_size, WNET_BULK_OUT, bulk_size);
	start(SCRIPT_ECHO, seed, body_size, WNET_BULK_IN, bulk_size);
	start(SCRIPT_HALF, seed, body_size, WNET_BULK_IN | WNET_URGENT, bulk_size);
	await(&t.ended, 4);
	check_all();
}

static void empty_to_largest_messages_arrive(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, wnet_peer_features(t.peer), 0x3 & SCRIPT_FEATURES);
	for (enum shape shape = 0; shape < NR_SHAPES; shape++) {
		exchange(shape, 0, 0);
		exchange(shape, 1, 1);
		exchange(shape, 4040 + shape, 5001);
		exchange(shape, WNET_MAX_BODY, WNET_MAX_BULK);
	}
	KUNIT_EXPECT_EQ(test, t.connections, 1);
	use_peer((struct wnet_peer_config){ .no_bulk_checksum = true });
	exchange(UNALIGNED, 100, 100000);
	KUNIT_EXPECT_EQ(test, t.connections, 1);
}

static void errors_and_limits_are_reported(struct kunit *test)
{
	struct call *calls[] = {
		prepare(SCRIPT_ECHO, 0, WNET_MAX_BODY + 1, 0, 0, PAGES),
		prepare(SCRIPT_ECHO, 0, 0, WNET_BULK_IN, 100, PAGES),
		prepare(SCRIPT_ECHO, 0, 100, 0, 0, PAGES),
	};

	KUNIT_EXPECT_EQ(test, command(SCRIPT_FAIL, ESTALE)->request.status, -ESTALE);
	calls[1]->request.bulk_size++;
	calls[2]->request.reply_room--;
	for (int i = 0; i < ARRAY_SIZE(calls); i++) {
		wnet_submit(t.peer, &calls[i]->request);
		await(&t.ended, 1);
		KUNIT_EXPECT_EQ(test, calls[i]->request.status, -EMSGSIZE);
	}
	wnet_peer_shutdown(t.peer);
	KUNIT_EXPECT_EQ(test, command(SCRIPT_ECHO, 0)->request.status, -ESHUTDOWN);
}

static void replies_may_come_in_any_order(struct kunit *test)
{
	unsigned int place = 20;
	struct call *call;

	for (int i = 0; i < 20; i++)
		start(SCRIPT_PARK, i, 10 + i, WNET_BULK_IN, 1000 + i);
	await_parked(20);
	command(SCRIPT_RELEASE, 0);
	await(&t.ended, 20);
	list_for_each_entry(call, &t.calls, link)
		KUNIT_EXPECT_EQ(test, call->finish, place--);
	check_all();
}

static void exhaust(u16 flags, u32 credits, u16 other_flags)
{
	struct call *other;

	for (u32 i = 0; i < credits + 5; i++)
		start(SCRIPT_PARK, i, 8, flags, flags ? 10 : 0);
	await_parked(credits);
	other = start(SCRIPT_ECHO, 0, 8, other_flags, other_flags ? 10 : 0);
	await(&t.ended, 1);
	check_echo(other);
	await_parked(credits);
	command(SCRIPT_RELEASE, 0);
	await_parked(5);
	command(SCRIPT_RELEASE, 0);
	await(&t.ended, credits + 5);
	check_all();
}

static void exhausted_credits_hold_up_only_their_class(struct kunit *test)
{
	exhaust(0, 512, WNET_BULK_OUT);
	exhaust(WNET_BULK_OUT, t.addrs[0].net == WNET_RDMA ? 64 : 256, 0);
	KUNIT_EXPECT_EQ(test, t.connections, 1);
}

static void a_cut_in_mid_bulk_is_healed(struct kunit *test)
{
	start(SCRIPT_CUT, 1, 100, WNET_BULK_IN, 200000);
	await(&t.ended, 1);
	KUNIT_EXPECT_EQ(test, t.connections, 2);
	start(SCRIPT_CUT, 2, 100, WNET_BULK_OUT, 5000);
	start(SCRIPT_ECHO, PAGES, 100, WNET_BULK_OUT, WNET_MAX_BULK);
	start(SCRIPT_ECHO, ONE_FOLIO, 100, WNET_BULK_IN, WNET_MAX_BULK);
	await(&t.ended, 3);
	check_all();
	KUNIT_EXPECT_EQ(test, t.connections, 3);
}

static void a_malformed_server_overruns_nothing(struct kunit *test)
{
	for (u32 seed = 1; seed <= SEEDS; seed++) {
		struct call *call;

		use_peer((struct wnet_peer_config){});
		call = start(SCRIPT_GARBLE, seed, 40, WNET_BULK_IN, 3000);
		await(&t.ended, 1);
		check_echo(call);
		KUNIT_EXPECT_EQ(test, t.connections, 2);

		call = start(SCRIPT_FORGE, seed, 40, WNET_BULK_IN, 3000);
		await(&t.ended, 1);
		if (call->request.status)
			forget(call);
		check_all();
	}
}

static void notices_arrive_in_order(struct kunit *test)
{
	command(SCRIPT_NOTIFY, 5 * WNET_MAX_NOTICES);
	await(&t.noticed, 5 * WNET_MAX_NOTICES);
	KUNIT_EXPECT_EQ(test, t.notices, 5 * WNET_MAX_NOTICES);
}

/* The server answers the abandoned request too, and must not reach its pages. */
static void cancelling_spares_the_others(struct kunit *test)
{
	struct call *kept = start(SCRIPT_PARK, 1, 8, WNET_BULK_IN, 5000);
	struct call *dropped = start(SCRIPT_PARK, 2, 8, WNET_BULK_IN, 5000);

	await_parked(2);
	wnet_cancel(t.peer, &dropped->request);
	await(&t.ended, 1);
	KUNIT_EXPECT_EQ(test, dropped->request.status, -ECANCELED);
	await_parked(3);
	command(SCRIPT_RELEASE, 0);
	await(&t.ended, 1);
	wnet_cancel(t.peer, &kept->request);
	check_echo(kept);
	KUNIT_EXPECT_NULL(test, memchr_inv(dropped->memory, GUARD, dropped->room));
	KUNIT_EXPECT_EQ(test, t.error, 0);
}

static void every_request_ends_once_whenever_it_is_stopped(struct kunit *test)
{
	for (u32 round = 0; round < 12; round++) {
		struct call *call, *next;

		use_peer((struct wnet_peer_config){ .nr_addrs = 1 + round % 2 });
		for (u32 i = 0; i < 16; i++) {
			call = start(SCRIPT_ECHO, i, 50, i & 2 ? WNET_BULK_IN : WNET_BULK_OUT,
				     60000);
			if (script_random(round, i) % 8 == 0)
				wnet_cancel(t.peer, &call->request);
		}
		await(&t.ended, round);
		use_peer((struct wnet_peer_config){});
		KUNIT_ASSERT_EQ(test, atomic_read(&t.finished), 16 * (round + 1));
		await(&t.ended, 16 - round);
		list_for_each_entry_safe(call, next, &t.calls, link)
			if (call->request.status == -ECANCELED ||
			    call->request.status == -ESHUTDOWN)
				forget(call);
		check_all();
	}
}

static int scribble(void *memory)
{
	for (u32 value = 0; !kthread_should_stop(); value++) {
		WRITE_ONCE(*(u32 *)memory, value);
		cond_resched();
	}
	return 0;
}

static void pages_that_keep_changing_still_go_through(struct kunit *test)
{
	for (int i = 0; i < 16; i++) {
		u16 flags = i % 2 ? WNET_BULK_IN : WNET_BULK_OUT;
		struct call *call = prepare(0, WNET_SERVICE_TEST, 0, flags, 100000, PAGES);
		struct task_struct *task = kthread_run(scribble, call->memory, "scribble");
		int late;

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
		wnet_submit(t.peer, &call->request);
		late = !wait_for_completion_timeout(&t.ended, PATIENCE);
		kthread_stop(task);
		KUNIT_ASSERT_EQ(test, late, 0);
		KUNIT_EXPECT_EQ(test, call->request.status, 0);
	}
	/* After the first that has lost connections, the others are copied at once. */
	KUNIT_EXPECT_LE(test, t.connections, 3);
}

static void one_change_in_flight_gets_later_bulk_copied(struct kunit *test)
{
	struct call *call = prepare(SCRIPT_CUT, 77, 100, WNET_BULK_OUT, 5000, PAGES);

	t.flipped = call->memory;
	*t.flipped ^= 1;
	wnet_submit(t.peer, &call->request);
	await(&t.ended, 1);
	KUNIT_EXPECT_EQ(test, t.peer->rails[0].counters.copies, 0);
	start(SCRIPT_ECHO, PAGES, 100, WNET_BULK_OUT, 5000);
	await(&t.ended, 1);
	check_all();
	KUNIT_EXPECT_EQ(test, t.peer->rails[0].counters.copies, 1);
}

static int first_failure(struct wnet_peer_config config)
{
	use_peer(config);
	start(SCRIPT_ECHO, 0, 0, 0, 0);
	await(&t.failed, 1);
	return t.error;
}

static void refusals_name_their_cause(struct kunit *test)
{
	struct wnet_peer_config config = { .key = "a key that only the tests use..!" };

	KUNIT_EXPECT_EQ(test, first_failure(config), -EKEYREJECTED);
	config = (struct wnet_peer_config){ .realm = "scrip", .nr_addrs = 2 };
	KUNIT_EXPECT_EQ(test, first_failure(config), -ENOENT);
	t.addrs[0].port = cpu_to_le16(9);
	config = (struct wnet_peer_config){ .nr_addrs = 2, .alternatives = true };
	KUNIT_EXPECT_EQ(test, first_failure(config), -ECONNREFUSED);
	KUNIT_EXPECT_EQ(test, command(SCRIPT_ECHO, 0)->request.status, 0);
}

static void rails_share_bulk_and_stand_in(struct kunit *test)
{
	use_peer((struct wnet_peer_config){ .nr_addrs = 2 });
	for (u32 round = 1; round <= 2; round++) {
		struct call *first = start(SCRIPT_PARK, 0, 8, WNET_BULK_IN, 5000), *last;
		unsigned int count = 1;

		do {
			await_parked(count);
			msleep(100 * count);
			last = start(SCRIPT_PARK, count++, 8, WNET_BULK_IN, 5000);
			KUNIT_ASSERT_LT(test, count, 30);
		} while (last->request.rail == first->request.rail);
		KUNIT_EXPECT_EQ(test, command(SCRIPT_CUT, 100 + round)->request.status, 0);
		while (count) {
			command(SCRIPT_RELEASE, 0);
			while (count && wait_for_completion_timeout(&t.ended, HZ / 10))
				count--;
		}
		check_all();
	}
	KUNIT_EXPECT_EQ(test, t.connections, 1);
	KUNIT_EXPECT_EQ(test, t.error, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(empty_to_largest_messages_arrive),
	KUNIT_CASE(errors_and_limits_are_reported),
	KUNIT_CASE(replies_may_come_in_any_order),
	KUNIT_CASE(exhausted_credits_hold_up_only_their_class),
	KUNIT_CASE(a_cut_in_mid_bulk_is_healed),
	KUNIT_CASE(a_malformed_server_overruns_nothing),
	KUNIT_CASE(notices_arrive_in_order),
	KUNIT_CASE(cancelling_spares_the_others),
	KUNIT_CASE(every_request_ends_once_whenever_it_is_stopped),
	KUNIT_CASE(pages_that_keep_changing_still_go_through),
	KUNIT_CASE(one_change_in_flight_gets_later_bulk_copied),
	KUNIT_CASE(refusals_name_their_cause),
	KUNIT_CASE(rails_share_bulk_and_stand_in),
	{},
};

static struct kunit_suite suite = {
	.name = "wnet_link",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};

kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of Weft's transport against a scripted server");
MODULE_LICENSE("GPL");
