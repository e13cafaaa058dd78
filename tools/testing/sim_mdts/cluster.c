// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/sim_mdts/cluster.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <cmocka.h>

#include "servers/common/base.h"
#include "servers/common/query.h"
#include "tools/testing/servers/memory_store.h"

#define DISK_BYTES (1ULL << 34)
#define LONGEST_DELAY_MS 1500
#define LONGEST_OUTAGE_MS 5000
#define LONGEST_STALL_MS 300 /* of a disk */

struct call {
	LIST_ENTRY(call) link;
	uint64_t id;
	struct line *line; /* of a client, or else */
	struct server *caller;
	struct server *callee;
	bool is_sent;
	uint16_t opcode;
	answer_fn answered;
	void *context;
	size_t size;
	uint64_t body[];
};

struct packet {
	TAILQ_ENTRY(packet) link;
	enum {
		REQUEST,
		REPLY,
		RECALLS
	} kind;
	struct server *server; /* that it goes to or comes from */
	struct line *line;
	uint64_t due, id;
	uint16_t opcode;
	int status;
	size_t size;
	uint64_t body[];
};

struct cluster cluster;
struct tally tally;

static TAILQ_HEAD(, packet) travelling = TAILQ_HEAD_INITIALIZER(travelling);
static LIST_HEAD(, call) calls;
static struct server *running;
static uint64_t last_id;

static bool mishap(unsigned int one_in)
{
	return !cluster.calm && !pick(one_in);
}

static void send_packet(struct packet head, const void *body)
{
	struct packet *packet = weft_alloc(sizeof(*packet) + head.size);

	*packet = head;
	packet->due = cluster.now + (mishap(200) ? pick(LONGEST_DELAY_MS) : pick(10));
	/* Long enough for a whole change to come between two facts of another. */
	if (head.opcode == WEFT_OP_ASK && mishap(3))
		packet->due += pick(LONGEST_DELAY_MS / 4);
	if (head.line && head.kind != REQUEST) {
		packet->due = MAX(packet->due, head.line->last_due);
		head.line->last_due = packet->due;
	}
	if (head.size)
		memcpy(packet->body, body, head.size);
	TAILQ_INSERT_TAIL(&travelling, packet, link);
}

static struct call *add_call(unsigned int index, enum weft_opcode opcode, size_t size,
			     void *context)
{
	struct call *call = weft_alloc(sizeof(*call) + size);

	check(index < cluster.nr_mdts);
	call->id = ++last_id;
	call->callee = &cluster.servers[index];
	call->opcode = opcode;
	call->size = size;
	call->context = context;
	LIST_INSERT_HEAD(&calls, call, link);
	return call;
}

void cluster_call(struct line *line, unsigned int index, enum weft_opcode opcode,
		  const struct weft_writer *body, answer_fn answered, void *context)
{
	struct call *call = add_call(index, opcode, body->used, context);

	call->line = line;
	call->answered = answered;
	memcpy(call->body, body->buffer, body->used);
}

static void call_mdt(void *context, unsigned int index, enum weft_opcode opcode,
		     const void *records, size_t size, struct mdt_peer_call *peer_call)
{
	struct call *call = add_call(index, opcode, WEFT_CALLER_SIZE + size, peer_call);

	call->caller = context;
	weft_begin_request(call->body, WEFT_CALLER_SIZE);
	memcpy((char *)call->body + WEFT_CALLER_SIZE, records, size);
	tally.promises += opcode == WEFT_OP_PROMISE;
	tally.fills += opcode == WEFT_OP_FILL;
	tally.inquiries += opcode == WEFT_OP_INQUIRE;
}

static void reply(void *handle, int status, const void *body, size_t size, size_t bulk_size)
{
	struct packet *request = handle;

	check(!bulk_size);
	if (status != -ESHUTDOWN)
		send_packet((struct packet){ .kind = REPLY,
					     .server = request->server,
					     .line = request->line,
					     .id = request->id,
					     .status = status,
					     .size = size },
			    body);
	free(request);
}

static void reject(void *handle, const char *why)
{
	(void)handle;
	fail_seed(cluster.now, why);
}

static void recall(void *link, const void *records, size_t size)
{
	send_packet(
		(struct packet){ .kind = RECALLS, .server = running, .line = link, .size = size },
		records);
}

static void keep_link(void *link)
{
	(void)link;
}

static void measure_disk(void *context, struct mdt_disk *disk)
{
	(void)context;
	*disk = (struct mdt_disk){ DISK_BYTES, DISK_BYTES, DISK_BYTES };
}

static uint64_t now_ms(void *context)
{
	(void)context;
	return cluster.now;
}

/* Now and then it is wrong about who is down. */
static struct weft_cluster_view *make_view(void)
{
	struct weft_cluster_view *view =
		weft_alloc(sizeof(*view) + NR_MDTS * sizeof(struct weft_mdt_view));

	memcpy(view->hash_key, (uint8_t[WEFT_HASH_KEY_SIZE])HASH_KEY, WEFT_HASH_KEY_SIZE);
	for (; view->nr_mdts < cluster.nr_mdts; view->nr_mdts++)
		weft_view_mdts(view)[view->nr_mdts] = (struct weft_mdt_view){
			.index = view->nr_mdts,
			.down = !cluster.servers[view->nr_mdts].mdt || mishap(50),
		};
	return view;
}

static void start(struct server *server, bool is_new)
{
	static const struct mdt_ops ops = {
		.reply = reply,
		.reject = reject,
		.recall = recall,
		.get_link = keep_link,
		.put_link = keep_link,
		.measure_disk = measure_disk,
		.now_ms = now_ms,
		.call_mdt = call_mdt,
	};
	static const char *const names[NR_MDTS] = { "0", "1", "2", "3" };
	unsigned int index = server - cluster.servers;
	struct mdt_config config = {
		.path = names[index],
		.name = names[index],
		.lease_ms = MDT_LEASE_MS,
		.max_holds = MDT_MAX_HOLDS,
		.cache_bytes = pick(2) << 20,
		.ops = &ops,
		.context = server,
		.index = index,
		.spreads_all = pick(2),
		.split_names = pick(2) * 3,
	};
	struct weft_cluster_view *view = make_view();

	running = server;
	check(!is_new || !mdt_format(config.path));
	check(!mdt_open(&config, view, &server->mdt));
	free(view);
}

/* What it has sent to other MDTs may still arrive. */
static void crash(struct server *server)
{
	struct mdt_store *store = memory_store(server - cluster.servers);
	size_t unsynced = memory_store_unsynced(store), kept = pick(unsynced + 1);
	struct packet *packet, *next_packet;
	struct call *call, *next_call;

	running = server;
	mdt_close(server->mdt);
	memory_store_crash(store, kept);
	tally.lost_writes += unsynced - kept;
	*server = (struct server){
		.life = server->life + 1,
		.start_at = cluster.now + (pick(8) ? pick(200) : pick(LONGEST_OUTAGE_MS)),
	};
	for (packet = TAILQ_FIRST(&travelling); packet; packet = next_packet) {
		next_packet = TAILQ_NEXT(packet, link);
		if (packet->server == server && (packet->line || packet->kind == REQUEST)) {
			TAILQ_REMOVE(&travelling, packet, link);
			free(packet);
		}
	}
	for (call = LIST_FIRST(&calls); call; call = next_call) {
		next_call = LIST_NEXT(call, link);
		call->is_sent &= call->callee != server;
		if (call->caller == server) {
			LIST_REMOVE(call, link);
			free(call);
		}
	}
}

static void send_calls(void)
{
	struct call *call;

	LIST_FOREACH(call, &calls, link) {
		if (!call->callee->mdt || (call->is_sent && !mishap(100)))
			continue;
		tally.duplicates += call->is_sent;
		call->is_sent = true;
		send_packet((struct packet){ .server = call->callee,
					     .line = call->line,
					     .id = call->id,
					     .opcode = call->opcode,
					     .size = call->size },
			    call->body);
	}
}

static void take_reply(const struct packet *packet)
{
	struct call *call;

	LIST_FOREACH(call, &calls, link)
		if (call->id == packet->id)
			break;
	if (!call)
		return;
	LIST_REMOVE(call, link);
	running = call->caller;
	if (call->caller)
		mdt_peer_answered(running->mdt, call->context, packet->status, packet->body,
				  packet->size);
	else
		call->answered(call->context, packet->status, packet->body, packet->size);
	free(call);
}

static void deliver(struct packet *packet)
{
	struct weft_reader reader = weft_reader(packet->body, packet->size);
	const struct weft_recall *record;

	if (packet->kind == REQUEST) {
		running = packet->server;
		mdt_submit(running->mdt, &(struct mdt_call){ .handle = packet,
							     .link = packet->line,
							     .opcode = packet->opcode,
							     .body = packet->body,
							     .body_size = packet->size });
		return;
	}
	if (packet->kind == REPLY)
		take_reply(packet);
	else
		while ((record = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*record))))
			packet->line->recalled(packet->line, record);
	free(packet);
}

/* The two halves of a sync are apart, so that requests and crashes fall between them. */
static void turn_disk(struct server *server)
{
	if (server->sync_mark) {
		mdt_synced(server->mdt, server->sync_mark);
		server->sync_mark = 0;
		return;
	}
	server->sync_mark = mdt_sync_wanted(server->mdt);
	if (server->sync_mark)
		mdt_sync(server->mdt);
}

static void run(struct server *server)
{
	running = server;
	if (mishap(300))
		server->stalled_until = cluster.now + pick(LONGEST_STALL_MS);
	if (cluster.now >= server->stalled_until && pick(3))
		turn_disk(server);
	if (cluster.now >= server->next_tick) {
		server->next_tick = cluster.now + MDT_TICK_MS;
		mdt_tick(server->mdt);
	}
	if (!pick(50)) {
		struct weft_cluster_view *view = make_view();

		mdt_set_view(server->mdt, view);
		free(view);
	}
	/* The next crash is likelier during recovery, and when it loses something. */
	if (mishap(cluster.now < server->start_at + 200 || mdt_sync_wanted(server->mdt) ? 150 :
											  4000)) {
		tally.crashes++;
		crash(server);
	}
}

void cluster_step(void)
{
	struct packet *packet, *next;

	cluster.now += 1 + pick(8);
	if (cluster.nr_mdts < NR_MDTS && !pick(300))
		start(&cluster.servers[cluster.nr_mdts++], true);
	send_calls();
	for (packet = TAILQ_FIRST(&travelling); packet; packet = next) {
		next = TAILQ_NEXT(packet, link);
		if (packet->due > cluster.now)
			continue;
		TAILQ_REMOVE(&travelling, packet, link);
		deliver(packet);
	}
	for (unsigned int i = 0; i < cluster.nr_mdts; i++) {
		if (cluster.servers[i].mdt)
			run(&cluster.servers[i]);
		else if (cluster.now >= cluster.servers[i].start_at)
			start(&cluster.servers[i], false);
	}
}

void cluster_begin(void)
{
	cluster = (struct cluster){ .now = 1, .nr_mdts = 1 };
	start(&cluster.servers[0], true);
}

void cluster_end(void)
{
	struct packet *packet;

	for (unsigned int i = 0; i < cluster.nr_mdts; i++) {
		crash(&cluster.servers[i]);
		memory_store_clear(memory_store(i));
	}
	while ((packet = TAILQ_FIRST(&travelling))) {
		TAILQ_REMOVE(&travelling, packet, link);
		free(packet);
	}
	check(LIST_EMPTY(&calls));
}
