// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/servers/mdt_client.h"

#include <ftw.h>
#include <stdio.h>

#define DISK_BYTES (1ULL << 34)

struct world world;

static void reply(void *handle, int status, const void *body, size_t size, size_t bulk_size)
{
	struct message *message = handle;

	assert_int_equal(message->status, UNANSWERED);
	assert_true(weft_records_are_whole(body, size));
	message->status = status;
	message->reply_size = size;
	message->bulk_size = bulk_size;
	if (size)
		memcpy(message->reply, body, size);
}

static void reject(void *handle, const char *why)
{
	assert_non_null(why);
	((struct message *)handle)->status = REJECTED;
}

static void recall(void *link, const void *records, size_t size)
{
	struct weft_reader reader = weft_reader(records, size);
	const struct weft_recall *record;
	struct client *client = link;

	while ((record = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*record))))
		if (record->kind == WEFT_RECALL_PART && client->nr_recalls < 64)
			client->recalls[client->nr_recalls++] = *record;
}

static void keep_link(void *link)
{
	assert_non_null(link);
}

static void call_ost(void *context, unsigned int ost, enum weft_opcode opcode, const void *records,
		     size_t size)
{
	(void)context;
	assert_int_equal(ost, 0);
	assert_true(opcode == WEFT_OP_FENCE || opcode == WEFT_OP_DESTROY);
	assert_true(weft_records_are_whole(records, size));
}

static void measure_disk(void *context, struct mdt_disk *disk)
{
	(void)context;
	*disk = (struct mdt_disk){ DISK_BYTES, world.free_bytes, world.free_bytes };
}

static uint64_t now_ms(void *context)
{
	(void)context;
	return world.now;
}

static void open_mdt(void)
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
	/* With next to no cache, most of what is asked for comes from the store. */
	struct mdt_config config = {
		.path = world.path,
		.name = "MDT0",
		.lease_ms = LEASE_MS,
		.max_holds = MDT_MAX_HOLDS,
		.cache_bytes = 1024,
		.ops = &ops,
	};
	struct weft_cluster_view *view = calloc(1, sizeof(*view) + sizeof(*view->osts));

	assert_non_null(view);
	view->hash_key[0] = 1;
	view->nr_osts = 1;
	view->osts[0] = (struct weft_ost_view){ .bytes = DISK_BYTES,
						.bytes_available = DISK_BYTES,
						.inodes_free = UINT64_MAX };
	assert_int_equal(mdt_open(&config, view, &world.mdt), 0);
	free(view);
}

static void join(struct client *client, uint64_t session)
{
	const struct weft_ino_range *range;
	struct message *message;
	struct weft_want *root;

	client->session = session;
	assert_int_equal(message_run(session_call(client, WEFT_SESSION_OPEN)), 0);
	message = message_new(client, WEFT_OP_LEASE);
	root = message_add(message, WEFT_REC_WANT, sizeof(*root), "");
	root->ino = cpu_to_le64(WEFT_ROOT_INO);
	assert_int_equal(message_run(message), 0);
	message = message_new(client, WEFT_OP_GET_INOS);
	assert_int_equal(message_run(message), 0);
	range = message_find(message, WEFT_REC_INO_RANGE, sizeof(*range));
	client->next_ino = le64_to_cpu(range->first);
}

int world_create(void **state)
{
	(void)state;
	world = (struct world){ .now = 1,
				.free_bytes = DISK_BYTES,
				.path = "/tmp/weft-mdt.XXXXXX" };
	assert_non_null(mkdtemp(world.path));
	assert_int_equal(mdt_format(world.path), 0);
	open_mdt();
	join(&world.a, 0xa);
	join(&world.b, 0xb);
	return 0;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *walk)
{
	(void)info;
	(void)type;
	(void)walk;
	return remove(path);
}

int world_destroy(void **state)
{
	(void)state;
	mdt_close(world.mdt);
	while (world.messages) {
		struct message *message = world.messages;

		world.messages = message->older;
		free(message->sent);
		free(message);
	}
	return nftw(world.path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

void world_restart(void)
{
	mdt_close(world.mdt);
	open_mdt();
}

void world_sync(void)
{
	uint64_t mark;

	while ((mark = mdt_sync_wanted(world.mdt))) {
		mdt_sync(world.mdt);
		mdt_synced(world.mdt, mark);
	}
}

void world_pass_time(uint64_t ms, struct client *alive)
{
	for (uint64_t passed = 0; passed < ms; passed += MDT_TICK_MS) {
		world.now += MDT_TICK_MS;
		if (alive && passed % 1000 == 0)
			message_send(session_call(alive, WEFT_SESSION_RENEW));
		mdt_tick(world.mdt);
	}
	world_sync();
}

void message_reuse(struct message *message)
{
	struct client *client = message->client;
	struct weft_caller *caller;

	message->body = weft_writer(message->body_room, sizeof(message->body_room));
	caller = message_add(message, WEFT_REC_CALLER, sizeof(*caller), "");
	caller->session = cpu_to_le64(client->session);
	if (message->opcode == WEFT_OP_BATCH || message->opcode == WEFT_OP_LOG) {
		caller->seq = cpu_to_le64(++client->last_seq);
		caller->slot = cpu_to_le16(client->last_seq % WEFT_MAX_SLOTS);
	}
}

struct message *message_new(struct client *client, enum weft_opcode opcode)
{
	struct message *message = calloc(1, sizeof(*message));

	assert_non_null(message);
	message->client = client;
	message->opcode = opcode;
	message->older = world.messages;
	world.messages = message;
	message_reuse(message);
	return message;
}

void *message_add(struct message *message, unsigned int type, size_t size, const char *tail)
{
	void *fixed = weft_write(&message->body, type, size, tail, strlen(tail));

	assert_non_null(fixed);
	return fixed;
}

struct message *message_send(struct message *message)
{
	struct mdt_call call = {
		.handle = message,
		.link = message->client,
		.opcode = message->opcode,
		.body_size = message->body.used,
		.bulk = message->bulk,
		.bulk_room = sizeof(message->bulk),
	};

	free(message->sent);
	message->sent = malloc(call.body_size);
	assert_non_null(message->sent);
	call.body = memcpy(message->sent, message->body_room, call.body_size);
	message->status = UNANSWERED;
	mdt_submit(world.mdt, &call);
	return message;
}

int message_error(const struct message *message)
{
	const struct weft_result *result =
		weft_find(message->reply, message->reply_size, WEFT_REC_RESULT, sizeof(*result));

	return message->status ?: result ? -(int)le32_to_cpu(result->error) : 0;
}

int message_run(struct message *message)
{
	message_send(message);
	world_sync();
	return message_error(message);
}

const void *message_find(const struct message *message, unsigned int type, size_t size)
{
	const void *record = weft_find(message->reply, message->reply_size, type, size);

	assert_non_null(record);
	return record;
}

struct message *session_call(struct client *client, enum weft_session_verb verb)
{
	struct message *message = message_new(client, WEFT_OP_SESSION);
	struct weft_session_call *call = message_add(message, WEFT_REC_SESSION, sizeof(*call), "");

	call->verb = cpu_to_le32(verb);
	return message;
}

void answer_recalls(struct client *client)
{
	struct message *message = message_new(client, WEFT_OP_RETURN);

	while (client->nr_recalls) {
		const struct weft_recall *asked = &client->recalls[--client->nr_recalls];
		struct weft_holding *holding =
			message_add(message, WEFT_REC_HOLDING, sizeof(*holding), "");

		holding->ino = asked->ino;
		holding->seq = asked->seq;
		holding->part = asked->part;
		holding->mode[asked->part] = asked->keep;
	}
	message_run(message);
}
