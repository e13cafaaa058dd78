// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "servers/common/base.h"
#include "tools/testing/servers/memory_store.h"
#include "tools/testing/sim/sim.h"

#define DISK_BYTES (1ULL << 34)
#define LONGEST_DELAY_MS 800

struct world world;
struct tally tally;

static struct packets travelling = TAILQ_HEAD_INITIALIZER(travelling);
static SLIST_HEAD(, connection) connections;
static struct packet *direct_reply;
static uint64_t start_at, next_tick, sync_mark, ost_answers_at;

static bool mishap(unsigned int one_in)
{
	return !world.calm && !pick(one_in);
}

static struct packet *new_packet(struct connection *connection, uint64_t id, const void *body,
				 size_t size)
{
	struct packet *packet = weft_alloc(sizeof(*packet) + size);

	packet->connection = connection;
	packet->due = world.now + (mishap(30) ? pick(LONGEST_DELAY_MS) : pick(10));
	packet->id = id;
	packet->size = size;
	if (size)
		memcpy(packet->body, body, size);
	return packet;
}

static void send_down(struct packet *packet)
{
	if (!packet->connection)
		direct_reply = packet;
	else if (packet->connection->closed)
		free(packet);
	else
		TAILQ_INSERT_TAIL(&packet->connection->arriving, packet, link);
}

static void reply(void *handle, int status, const void *body, size_t size, size_t bulk_size)
{
	struct packet *request = handle;
	struct packet *packet = new_packet(request->connection, request->id, body, size);

	(void)bulk_size;
	packet->status = status;
	free(request);
	send_down(packet);
}

static void reject(void *handle, const char *why)
{
	(void)handle;
	fail_seed(world.now, why);
}

static void recall(void *link, const void *records, size_t size)
{
	send_down(new_packet(link, 0, records, size));
}

static void keep_link(void *link)
{
	(void)link;
}

static void call_ost(void *context, unsigned int ost, enum weft_opcode opcode, const void *records,
		     size_t size)
{
	(void)context;
	(void)opcode;
	check(!ost && !ost_answers_at && weft_records_are_whole(records, size));
	ost_answers_at = world.now + pick(300);
}

static void measure_disk(void *context, struct mdt_disk *disk)
{
	(void)context;
	*disk = (struct mdt_disk){ DISK_BYTES, DISK_BYTES, DISK_BYTES };
}

static uint64_t now_ms(void *context)
{
	(void)context;
	return world.now;
}

static void start_mdt(void)
{
	static const struct mdt_ops ops = {
		.reply = reply,
		.reject = reject,
		.recall = recall,
		.get_link = keep_link,
		.put_link = keep_link,
		.call_ost = call_ost,
		.measure_disk = measure_disk,
		.now_ms = now_ms,
	};
	struct mdt_config config = {
		.path = "",
		.name = "MDT0",
		.lease_ms = LEASE_MS,
		.max_holds = 200,
		.cache_bytes = pick(2) << 20,
		.ops = &ops,
	};
	struct weft_cluster_view *view = weft_alloc(sizeof(*view) + sizeof(*view->osts));

	view->hash_key[0] = 1;
	view->nr_osts = 1;
	view->osts[0] = (struct weft_ost_view){ .bytes = DISK_BYTES,
						.bytes_available = DISK_BYTES,
						.inodes_free = UINT64_MAX };
	check(!mdt_open(&config, view, &world.mdt));
	free(view);
}

static void drop_all(struct packets *packets)
{
	struct packet *packet;

	while ((packet = TAILQ_FIRST(packets))) {
		TAILQ_REMOVE(packets, packet, link);
		free(packet);
	}
}

/* What it has sent may still arrive. */
static void disconnect(struct client *client)
{
	if (!client->connection)
		return;
	client->connection->closed = true;
	drop_all(&client->connection->arriving);
	client->connection = NULL;
}

static void crash_mdt(void)
{
	size_t unsynced = memory_store_unsynced(memory_store(0)), kept = pick(unsynced + 1);

	for (int i = 0; i < NR_CLIENTS; i++)
		disconnect(&world.clients[i]);
	drop_all(&travelling);
	mdt_close(world.mdt);
	world.mdt = NULL;
	memory_store_crash(memory_store(0), kept);
	tally.lost_writes += unsynced - kept;
	sync_mark = 0;
	ost_answers_at = 0;
	start_at = world.now + (pick(8) ? pick(200) : pick(2 * LEASE_MS));
}

static struct packet *new_request(struct connection *connection, const struct call *call)
{
	struct packet *packet = new_packet(connection, call->id, call->body, call->writer.used);

	packet->opcode = call->opcode;
	return packet;
}

void world_send(struct client *client, const struct call *call)
{
	for (int copies = client->connection ? 1 + mishap(10) : 0; copies; copies--) {
		struct packet *packet = new_request(client->connection, call);

		TAILQ_INSERT_TAIL(&travelling, packet, link);
		tally.duplicates += copies > 1;
	}
}

static void submit(struct packet *packet)
{
	struct mdt_call call = {
		.handle = packet,
		.link = packet->connection && !packet->connection->closed ? packet->connection :
									    NULL,
		.opcode = packet->opcode,
		.body = packet->body,
		.body_size = packet->size,
	};

	mdt_submit(world.mdt, &call);
}

/* The two halves of a sync are apart, so that requests and crashes fall between them. */
static void turn_disk(void)
{
	if (sync_mark) {
		mdt_synced(world.mdt, sync_mark);
		sync_mark = 0;
		return;
	}
	sync_mark = mdt_sync_wanted(world.mdt);
	if (sync_mark)
		mdt_sync(world.mdt);
}

struct packet *world_ask(const struct call *call)
{
	direct_reply = NULL;
	submit(new_request(NULL, call));
	for (int steps = 0; !direct_reply; steps++) {
		check(steps < 10000);
		turn_disk();
		if (steps > 4)
			world_step();
	}
	return direct_reply;
}

static void run_mdt(void)
{
	struct packet *packet, *next;

	for (packet = TAILQ_FIRST(&travelling); packet; packet = next) {
		next = TAILQ_NEXT(packet, link);
		if (packet->due > world.now)
			continue;
		TAILQ_REMOVE(&travelling, packet, link);
		submit(packet);
	}
	if (!pick(3))
		turn_disk();
	if (ost_answers_at && ost_answers_at <= world.now) {
		ost_answers_at = 0;
		mdt_ost_answered(world.mdt, 0, mishap(10) ? -EIO : 0);
	}
	if (world.now >= next_tick) {
		next_tick = world.now + MDT_TICK_MS;
		mdt_tick(world.mdt);
	}
	/* Recovery is the likelier time for the next crash. */
	if (mishap(world.now < start_at + 200 ? 300 : 3000)) {
		tally.crashes++;
		crash_mdt();
	}
}

static void upset(struct client *client)
{
	if (mishap(600))
		disconnect(client);
	if (!mishap(15000))
		return;
	client->silent_until = world.now + pick(2 * LEASE_MS);
	client->frozen = pick(2);
	disconnect(client);
	if (!pick(4))
		client_reset(client);
}

static void run_client(struct client *client)
{
	bool silent = world.now < client->silent_until;
	struct packet *packet;

	if (silent && client->frozen)
		return;
	if (!client->connection && !silent && world.mdt && !pick(10)) {
		client->connection = weft_alloc(sizeof(*client->connection));
		client->connection->client = client;
		TAILQ_INIT(&client->connection->arriving);
		SLIST_INSERT_HEAD(&connections, client->connection, link);
		client_connected(client);
	}
	while (client->connection && (packet = TAILQ_FIRST(&client->connection->arriving)) &&
	       packet->due <= world.now) {
		TAILQ_REMOVE(&client->connection->arriving, packet, link);
		client_receive(client, packet);
		free(packet);
	}
	client_act(client);
}

static void check_leases(int inode, enum weft_part part)
{
	unsigned int holders[WEFT_DIRECT + 1] = { 0 };

	for (int i = 0; i < NR_CLIENTS; i++)
		if (client_trusts(&world.clients[i]))
			holders[world.clients[i].leases[inode][part].mode]++;
	check(holders[WEFT_WRITE] + !!holders[WEFT_READ] + !!holders[WEFT_DIRECT] <= 1);
}

void world_step(void)
{
	world.now += 1 + pick(8);
	if (!world.mdt && world.now >= start_at)
		start_mdt();
	if (world.mdt)
		run_mdt();
	for (int i = 0; i < NR_CLIENTS; i++) {
		upset(&world.clients[i]);
		run_client(&world.clients[i]);
	}
	for (int inode = 0; inode < NR_INODES; inode++)
		for (int part = 0; part < WEFT_PARTS; part++)
			check_leases(inode, part);
}

void world_begin(void)
{
	world = (struct world){ .now = 1 };
	next_tick = 0;
	check(!mdt_format(""));
	start_mdt();
}

void world_end(void)
{
	struct connection *connection;

	crash_mdt();
	memory_store_clear(memory_store(0));
	while ((connection = SLIST_FIRST(&connections))) {
		SLIST_REMOVE_HEAD(&connections, link);
		free(connection);
	}
}
