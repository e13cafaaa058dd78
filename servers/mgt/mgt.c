// SPDX-License-Identifier: GPL-2.0-or-later
/* The MGT's requests. */
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/loop.h"
#include "servers/common/target.h"
#include "servers/dump/dump.h"
#include "servers/mgt/map.h"
#include "servers/mgt/route.h"

#define LONGEST_WAIT_MS 30000
#define MAP_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_map), 0)
#define TARGET_MAX_SIZE \
	WEFT_RECORD_SIZE(sizeof(struct weft_target_info), WNET_MAX_ADDRS * sizeof(struct wnet_addr))

struct waiter {
	STAILQ_ENTRY(waiter) link;
	struct wnet_incoming *incoming;
	uint64_t since, deadline_ms;
};

struct mgt {
	const char *path;
	struct weft_loop *loop;
	struct weft_mgt_map map;
	struct weft_dumps dumps;

	STAILQ_HEAD(waiters, waiter) for_map, for_settings; /* in the order of their deadlines */
};

static struct weft_route route_of(const struct wnet_incoming *incoming)
{
	struct weft_route route;

	wnet_client_addrs(incoming->client, &route.remote, &route.local);
	return route;
}

static struct weft_map *write_head(const struct mgt *mgt, struct weft_writer *writer)
{
	return memcpy(weft_write(writer, WEFT_REC_MAP, sizeof(struct weft_map), NULL, 0),
		      &mgt->map.head, sizeof(struct weft_map));
}

static bool write_target(struct weft_writer *writer, const struct weft_route *route,
			 const void *records, size_t size)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	unsigned int count = weft_route_addrs(route, records, size, addrs);
	struct weft_target_info *info;

	info = weft_write(writer, WEFT_REC_TARGET, sizeof(*info), addrs, count * sizeof(*addrs));
	if (info)
		memcpy(info, (const struct weft_record *)records + 1, sizeof(*info));
	return info;
}

static void send_map(const struct mgt *mgt, struct wnet_incoming *incoming, uint64_t since)
{
	const struct weft_mgt_entry *entry = weft_mgt_map_since(&mgt->map, since);
	struct weft_writer bulk = weft_writer(incoming->bulk, incoming->bulk_room);
	struct weft_route route = route_of(incoming);
	__u64 reply[MAP_SIZE / 8];
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	struct weft_map *head = write_head(mgt, &body);

	while (entry && write_target(&bulk, &route, entry->records, entry->size)) {
		since = le64_to_cpu(weft_mgt_info(entry)->version);
		entry = TAILQ_NEXT(entry, link);
	}
	if (entry) {
		head->version = cpu_to_le64(since);
		head->flags |= cpu_to_le32(WEFT_MAP_PARTIAL);
	}
	wnet_reply(incoming, 0, reply, body.used, bulk.used);
}

static void answer(const struct mgt *mgt, struct wnet_incoming *incoming, uint64_t since)
{
	if (incoming->opcode == WEFT_OP_GET_MAP) {
		send_map(mgt, incoming, since);
	} else if (incoming->bulk_room < mgt->map.settings_size) {
		wnet_reply(incoming, -EMSGSIZE, NULL, 0, 0);
	} else {
		memcpy(incoming->bulk, mgt->map.settings, mgt->map.settings_size);
		wnet_reply(incoming, 0, NULL, 0, mgt->map.settings_size);
	}
}

/* Answers those whose deadline is up to @time_ms, and returns the next deadline. */
static uint64_t answer_waiters(struct mgt *mgt, struct waiters *waiters, uint64_t time_ms)
{
	struct waiter *waiter;

	while ((waiter = STAILQ_FIRST(waiters)) && waiter->deadline_ms <= time_ms) {
		STAILQ_REMOVE_HEAD(waiters, link);
		answer(mgt, waiter->incoming, waiter->since);
		free(waiter);
	}
	return waiter ? waiter->deadline_ms : WEFT_NEVER;
}

/* The map or the settings. */
static int get(struct mgt *mgt, struct wnet_incoming *incoming)
{
	bool is_map = incoming->opcode == WEFT_OP_GET_MAP;
	struct waiters *waiters = is_map ? &mgt->for_map : &mgt->for_settings;
	const struct weft_map_query *query;
	struct waiter *waiter;
	uint64_t since;

	query = weft_find(incoming->body, incoming->body_size, WEFT_REC_MAP_QUERY, sizeof(*query));
	if (!query)
		return -EBADMSG;
	if (le32_to_cpu(query->flags) & ~WEFT_MAP_WAIT)
		return -EOPNOTSUPP;
	since = le64_to_cpu(query->since);
	if (!query->flags || (is_map ? since < le64_to_cpu(mgt->map.head.version) :
				       since != weft_mgt_settings_version(&mgt->map))) {
		answer(mgt, incoming, since);
		return 0;
	}
	waiter = weft_alloc(sizeof(*waiter));
	waiter->incoming = incoming;
	waiter->since = since;
	waiter->deadline_ms = weft_now_ms() + LONGEST_WAIT_MS;
	STAILQ_INSERT_TAIL(waiters, waiter, link);
	return 0;
}

static int put_settings(struct mgt *mgt, struct wnet_incoming *incoming)
{
	int error = weft_mgt_map_set(&mgt->map, incoming->bulk, incoming->bulk_size);

	if (error)
		return error;
	answer_waiters(mgt, &mgt->for_settings, WEFT_NEVER);
	wnet_reply(incoming, 0, NULL, 0, 0);
	return 0;
}

static int check_registration(const struct mgt *mgt, const struct weft_map *head,
			      const struct weft_target_info *info)
{
	static const __u8 no_uuid[WEFT_UUID_SIZE];
	size_t size;

	if (!head || !info)
		return -EBADMSG;
	if (head->flags || info->flags)
		return -EOPNOTSUPP;
	if (memcmp(head->uuid, no_uuid, WEFT_UUID_SIZE) &&
	    memcmp(head->uuid, mgt->map.head.uuid, WEFT_UUID_SIZE))
		return -EXDEV;
	size = weft_record_tail_size(weft_record_of(info));
	if (!memcmp(info->uuid, no_uuid, WEFT_UUID_SIZE) || !size ||
	    size % sizeof(struct wnet_addr) || size > WNET_MAX_ADDRS * sizeof(struct wnet_addr))
		return -EINVAL;
	return 0;
}

static int register_target(struct mgt *mgt, struct wnet_incoming *incoming)
{
	const struct weft_map *head =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_MAP, sizeof(*head));
	const struct weft_target_info *asked =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_TARGET, sizeof(*asked));
	__u64 records[(TARGET_MAX_SIZE + WEFT_ROUTE_MAX_SIZE) / 8];
	__u64 reply[(MAP_SIZE + TARGET_MAX_SIZE) / 8];
	struct weft_writer stored = weft_writer(records, sizeof(records));
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	struct weft_route route = route_of(incoming);
	int result = check_registration(mgt, head, asked);
	const struct weft_record *record;
	struct weft_target_info *info;

	if (result)
		return result;
	record = weft_record_of(asked);
	info = weft_write(&stored, WEFT_REC_TARGET, sizeof(*info), weft_record_tail(record),
			  weft_record_tail_size(record));
	memcpy(info->uuid, asked->uuid, WEFT_UUID_SIZE);
	info->target = asked->target;
	result = weft_route_note(&route, record, incoming, &stored) ?:
			 weft_mgt_map_register(&mgt->map, records, stored.used);
	if (result < 0)
		return result;
	if (result)
		answer_waiters(mgt, &mgt->for_map, WEFT_NEVER);
	write_head(mgt, &body);
	write_target(&body, &route, records, stored.used);
	wnet_reply(incoming, 0, reply, body.used, 0);
	return 0;
}

static int set_target(struct mgt *mgt, struct wnet_incoming *incoming)
{
	const struct weft_target_info *asked =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_TARGET, sizeof(*asked));
	int result = asked ? weft_mgt_map_flag(&mgt->map, asked) : -EBADMSG;
	__u64 reply[MAP_SIZE / 8];
	struct weft_writer body = weft_writer(reply, sizeof(reply));

	if (result < 0)
		return result;
	if (result)
		answer_waiters(mgt, &mgt->for_map, WEFT_NEVER);
	write_head(mgt, &body);
	wnet_reply(incoming, 0, reply, body.used, 0);
	return 0;
}

static int dump(struct mgt *mgt, struct wnet_incoming *incoming)
{
	__u64 reply[WEFT_RECORD_SIZE(sizeof(struct weft_dump), WEFT_DUMP_KEY_MAX) / 8];
	struct weft_writer bulk = weft_writer(incoming->bulk, incoming->bulk_room);
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	int error = weft_dumps_serve(&mgt->dumps, incoming->body, incoming->body_size,
				     weft_now_ms(), &body, &bulk);

	if (!error)
		wnet_reply(incoming, 0, reply, body.used, bulk.used);
	return error;
}

static void serve(void *context, struct wnet_incoming *incoming)
{
	struct mgt *mgt = context;
	int error = 0;

	if (!weft_request_caller(incoming))
		error = -EBADMSG;
	else if (incoming->opcode == WEFT_OP_GET_MAP || incoming->opcode == WEFT_OP_GET_SETTINGS)
		error = get(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_PUT_SETTINGS)
		error = put_settings(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_REGISTER)
		error = register_target(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_SET_TARGET)
		error = set_target(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_DUMP)
		error = dump(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_STATFS)
		weft_reply_space(incoming, mgt->path);
	else
		error = -EOPNOTSUPP;

	if (error == -EBADMSG)
		wnet_reject(incoming, "a request to the MGT lacks a record, or has one cut short");
	else if (error)
		wnet_reply(incoming, error, NULL, 0, 0);
}

static uint64_t turn(void *context)
{
	struct mgt *mgt = context;
	uint64_t map_due = answer_waiters(mgt, &mgt->for_map, weft_now_ms());
	uint64_t settings_due = answer_waiters(mgt, &mgt->for_settings, weft_now_ms());

	return MIN(map_due, settings_due);
}

/* An MGS that went on would bring back a key that was removed, and shut out all others. */
static int check_key(struct weft_mgt_map *map, const uint8_t *key)
{
	struct weft_keys *ring = weft_alloc(sizeof(*ring));
	int error = key ? weft_keys_open(ring, map->settings, map->settings_size, key) : 0;

	weft_keys_free(ring);
	if (!error)
		return 0;
	weft_mgt_map_close(map);
	return weft_fail(
		error,
		"this key is not one of the filesystem's full keys: install one of those (or, if all are lost, give --forget-keys)");
}

static int mgt_open(const struct weft_target_config *config, void **target)
{
	struct mgt *mgt = weft_alloc(sizeof(*mgt));
	struct weft_loop_config loop = { config->name, serve, turn, mgt };
	int error = weft_mgt_map_open(&mgt->map, config->path, config->label);

	error = error ?: check_key(&mgt->map, config->key);
	if (error) {
		free(mgt);
		return error;
	}
	mgt->path = config->path;
	mgt->dumps = (struct weft_dumps){ .db = mgt->map.db, .nr_families = 1 };
	STAILQ_INIT(&mgt->for_map);
	STAILQ_INIT(&mgt->for_settings);
	mgt->loop = weft_loop_start(&loop);
	*target = mgt;
	return 0;
}

static void mgt_request(void *target, struct wnet_incoming *incoming)
{
	weft_loop_post_request(((struct mgt *)target)->loop, incoming);
}

static void mgt_stop(void *target)
{
	struct mgt *mgt = target;

	weft_loop_stop(mgt->loop);
	answer_waiters(mgt, &mgt->for_map, WEFT_NEVER);
	answer_waiters(mgt, &mgt->for_settings, WEFT_NEVER);
	weft_dumps_expire(&mgt->dumps, WEFT_NEVER);
	weft_mgt_map_close(&mgt->map);
	free(mgt);
}

const struct weft_target_ops weft_mgt_ops = {
	.subdirectory = "mgt",
	.format = weft_mgt_map_format,
	.restore = weft_mgt_map_restore,
	.open = mgt_open,
	.request = mgt_request,
	.stop = mgt_stop,
};
