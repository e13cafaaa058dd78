// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to an MGT. Opening RocksDB is slow, so one serves many inputs. */
#include <sanitizer/lsan_interface.h>
#include <weft/wire_admin.h>
#include <weft/wire_replica.h>

#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/servers/socketless.h"

#define REQUESTS_PER_START 2000

const uint16_t fuzz_goals[] = { WEFT_OP_STATFS,	    WEFT_OP_GET_MAP,	   WEFT_OP_REGISTER,
				WEFT_OP_DUMP,	    WEFT_OP_GET_SETTINGS,  WEFT_OP_PUT_SETTINGS,
				WEFT_OP_SET_TARGET, WEFT_OP_MOVE_REPLICAS, 0 };

static struct target mgt;
static struct wnet_client clients[2];
static struct exchange *waiting[REQUESTS_PER_START];
static unsigned int nr_waiting, nr_requests;
static uint64_t version; /* of the settings */

/* The C library keeps a note of RocksDB's thread-local destructors from each thread that has ended. */
const char *__lsan_default_suppressions(void)
{
	return "leak:__cxa_thread_atexit_impl";
}

static void stop(void)
{
	if (!mgt.state)
		return;
	target_stop(&mgt);
	while (nr_waiting)
		exchange_end(waiting[--nr_waiting]);
	target_open(&mgt);
	target_destroy(&mgt);
}

static void add_registration(struct exchange *exchange)
{
	struct wnet_addr addrs[2] = { clients[0].local, clients[1].local };
	struct weft_target_info *info;

	fuzz_record(&exchange->writer, WEFT_REC_MAP);
	fuzz_scribble(addrs, sizeof(addrs));
	info = weft_write(&exchange->writer, WEFT_REC_TARGET, sizeof(*info), addrs,
			  sizeof(*addrs) << fuzz_byte() % 2);
	if (!info)
		return;
	info->uuid[0] = fuzz_byte();
	info->target = cpu_to_le32(WEFT_TARGET(WEFT_OST, WEFT_ANY_INDEX));
	fuzz_scribble(info, sizeof(*info));
}

static void add_flags(struct exchange *exchange)
{
	struct weft_target_info *info =
		exchange_add(exchange, WEFT_REC_TARGET, sizeof(*info), NULL, 0);

	info->target = cpu_to_le32(WEFT_TARGET(WEFT_OST, fuzz_byte() % 4));
	info->flags = cpu_to_le32(fuzz_byte() % 4);
	info->version = cpu_to_le64(fuzz_byte());
}

/* Returns the version of OST9's entry, or zero. */
static __le64 register_replica(unsigned int number)
{
	struct exchange *exchange = exchange_new(clients, WEFT_OP_REGISTER, 0);
	struct weft_applicant *applicant;
	struct weft_target_info *info;
	const struct weft_target_info *found;
	__le64 entry_version;

	exchange_add(exchange, WEFT_REC_MAP, sizeof(struct weft_map), NULL, 0);
	info = exchange_add(exchange, WEFT_REC_TARGET, sizeof(*info), &clients->local,
			    sizeof(clients->local));
	info->uuid[15] = 1 + number;
	info->target = cpu_to_le32(WEFT_TARGET(WEFT_OST, 9));
	applicant = fuzz_record(&exchange->writer, WEFT_REC_APPLICANT);
	applicant->flags ^= cpu_to_le32(number ? WEFT_APPLICANT_JOINS : 0);
	exchange_wait(exchange_send(&mgt, exchange));
	found = weft_find(exchange->reply, exchange->reply_size, WEFT_REC_TARGET, sizeof(*found));
	entry_version = found ? found->version : 0;
	exchange_end(exchange);
	return entry_version;
}

static void add_motion(struct exchange *exchange)
{
	struct weft_motion *motion = fuzz_record(&exchange->writer, WEFT_REC_MOTION);

	if (fuzz_byte() % 2 == 0)
		register_replica(0);
	motion->version ^= register_replica(1 + fuzz_byte() % 3);
	motion->target ^= cpu_to_le32(WEFT_TARGET(WEFT_OST, 9));
	motion->verb ^= cpu_to_le32(1 + fuzz_byte() % WEFT_MOTION_REMOVE);
}

static struct exchange *new_settings(struct wnet_client *client)
{
	static uint64_t room[2048];
	struct weft_writer writer = weft_writer(room, sizeof(room));
	struct exchange *exchange;

	fuzz_settings(&writer, version + 1);
	exchange = exchange_new(client, WEFT_OP_PUT_SETTINGS, writer.used);
	memcpy(exchange->incoming.bulk, room, writer.used);
	return exchange;
}

static void send_request(void)
{
	unsigned int opcode = FUZZ_CHOICE(fuzz_goals);
	struct wnet_client *client = &FUZZ_CHOICE(clients);
	struct exchange *exchange =
		opcode == WEFT_OP_PUT_SETTINGS ?
			new_settings(client) :
			exchange_new(client, opcode, fuzz_number() % WNET_MAX_BODY);

	if (opcode == WEFT_OP_REGISTER)
		add_registration(exchange);
	else if (opcode == WEFT_OP_SET_TARGET)
		add_flags(exchange);
	else if (opcode == WEFT_OP_MOVE_REPLICAS)
		add_motion(exchange);
	else
		fuzz_record(&exchange->writer,
			    opcode == WEFT_OP_DUMP ? WEFT_REC_DUMP : WEFT_REC_MAP_QUERY);
	fuzz_records(&exchange->writer);
	fuzz_damage(&exchange->writer);
	exchange_send(&mgt, exchange);
	/* It serves in order, so the first is answered by now unless it waits for news. */
	exchange_end(exchange_send(&mgt, exchange_new(client, 0, 0)));
	if (!exchange_is_answered(exchange)) {
		waiting[nr_waiting++] = exchange;
		return;
	}
	if (opcode == WEFT_OP_PUT_SETTINGS && !exchange->status)
		version = weft_settings_version(exchange->incoming.bulk);
	if (!exchange_end(exchange))
		fuzz_reached(opcode);
}

void fuzz_run(void)
{
	clients[0].local = (struct wnet_addr){ .ip = { [10] = 0xff, 0xff, 127, 0, 0, 1 },
					       .port = cpu_to_le16(WNET_DEFAULT_PORT),
					       .net = WNET_TCP };
	clients[1].local = clients[0].local;
	clients[1].local.ip[12] = 192;
	clients[0].remote = clients[0].local;
	clients[1].remote = clients[1].local;
	while (fuzz_has_more()) {
		if (nr_requests % REQUESTS_PER_START == 0) {
			stop();
			version = 0;
			target_create(&mgt, &weft_mgt_ops, ".");
		}
		if (!nr_requests++)
			atexit(stop);
		send_request();
	}
}
