// SPDX-License-Identifier: GPL-2.0-or-later
/* A primary's requests to a follower. Opening RocksDB is slow, so an MDT serves many inputs. */
#include <sanitizer/lsan_interface.h>

#include "servers/mdt/mdt.h"
#include "servers/replica/following.h"
#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/servers/socketless.h"

#define INPUTS_PER_MDT 500

const uint16_t fuzz_goals[] = {
	WEFT_OP_LINK,
	WEFT_OP_BEAT,
	WEFT_OP_SET_BOOKMARK,
	WEFT_OP_LIST_MARKS,
	WEFT_OP_ADD_MARKS,
	WEFT_OP_CHANGE_OBJECT,
	WEFT_OP_DIGEST,
	WEFT_OP_FETCH,
	WEFT_OP_LIST_COPIES,
	WEFT_OP_WRITE_BATCH,
	0,
};

struct member {
	struct target target;
	struct weft_following following;
};

static struct member mdt, ost;
static struct wnet_client client;

const char *__lsan_default_suppressions(void)
{
	return "leak:__cxa_thread_atexit_impl";
}

static void start(struct member *member, const struct weft_target_ops *ops,
		  const struct weft_follower_ops *follower_ops)
{
	struct target *target = &member->target;

	target_format(target, ops, ".");
	member->following = (struct weft_following){ .ops = follower_ops,
						     .config = &target->config,
						     .directory = target->path };
	assert_status(weft_following_open(&member->following), 0);
}

static void stop(struct member *member)
{
	weft_following_close(&member->following);
	target_destroy(&member->target);
}

/* The MDT's own table would bring the transport with it. */
static int format_mdt(const char *path, const struct weft_label *label)
{
	(void)label;
	return mdt_format(path);
}

static void stop_mdt(void)
{
	stop(&mdt);
}

static void take_request(void *following, struct wnet_incoming *incoming)
{
	weft_following_request(following, incoming,
			       weft_find(incoming->body, incoming->body_size, WEFT_REC_LINK_HEAD,
					 sizeof(struct weft_link_head)));
}

static void fill_bulk(unsigned int opcode, struct weft_writer *bulk)
{
	if (opcode == WEFT_OP_WRITE_BATCH) {
		fuzz_entries(bulk);
		if (fuzz_byte() % 2)
			fuzz_record(bulk, WEFT_REC_ERASED_SPAN);
		fuzz_records(bulk);
		fuzz_damage(bulk);
	} else if (opcode == WEFT_OP_ADD_MARKS || opcode == WEFT_OP_CHANGE_OBJECT) {
		bulk->used = fuzz_bytes(bulk->buffer, bulk->size);
	}
}

static void add_usual(unsigned int opcode, struct exchange *exchange)
{
	struct weft_object_change *change;

	if (opcode == WEFT_OP_WRITE_BATCH) {
		fuzz_record(&exchange->writer, WEFT_REC_BATCH_PIECE);
	} else if (opcode == WEFT_OP_LIST_COPIES) {
		fuzz_record(&exchange->writer, WEFT_REC_OBJECT_CURSOR);
	} else if (opcode < WEFT_OP_CHANGE_OBJECT) {
		fuzz_record(&exchange->writer, WEFT_REC_BOOKMARK);
	} else {
		change = fuzz_record(&exchange->writer, WEFT_REC_OBJECT_CHANGE);
		change->opcode ^= cpu_to_le32(WEFT_OP_WRITE + fuzz_byte() % 8);
		change->length ^=
			cpu_to_le64(opcode == WEFT_OP_DIGEST ? WEFT_DIGEST_CHUNK :
							       exchange->incoming.bulk_size);
	}
}

static void send_request(struct weft_following *following, unsigned int opcode)
{
	static const struct weft_target_ops ops = { .request = take_request };
	struct exchange *exchange = exchange_new(&client, opcode, 256 << 10);
	struct weft_writer bulk = weft_writer(exchange->incoming.bulk, 16 << 10);
	struct weft_link_head *head =
		exchange_add(exchange, WEFT_REC_LINK_HEAD, sizeof(*head), NULL, 0);

	fill_bulk(opcode, &bulk);
	exchange->incoming.bulk_size = bulk.used;
	exchange->incoming.bulk_crc = exchange_crc(bulk.buffer, bulk.used);
	head->id = cpu_to_le64(following->link + (opcode == WEFT_OP_LINK));
	head->generation = cpu_to_le64(fuzz_number());
	head->number =
		cpu_to_le64(1 + (bulk.used ? following->nr_with_bulk : following->nr_without_bulk));
	add_usual(opcode, exchange);
	fuzz_records(&exchange->writer);
	exchange_send(&(struct target){ .ops = &ops, .state = following }, exchange);
	if (!exchange_end(exchange))
		fuzz_reached(opcode);
}

void fuzz_run(void)
{
	static const struct weft_target_ops mdt_ops = { .format = format_mdt };
	static unsigned int nr_inputs;
	struct member *member = fuzz_byte() % 2 ? &mdt : &ost;

	if (member == &ost) {
		start(&ost, &weft_ost_ops, &weft_ost_follower_ops);
	} else if (nr_inputs++ % INPUTS_PER_MDT == 0) {
		if (nr_inputs > 1)
			stop(&mdt);
		start(&mdt, &mdt_ops, &weft_mdt_follower_ops);
		/* Only now, so that it runs before RocksDB's own. */
		if (nr_inputs == 1)
			atexit(stop_mdt);
	}
	send_request(&member->following, WEFT_OP_LINK);
	while (fuzz_has_more())
		send_request(&member->following, WEFT_OP_LINK + fuzz_byte() % 10);
	if (member == &ost)
		stop(&ost);
}
