// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/param.h>

#include "servers/common/query.h"

struct weft_writer weft_begin_request(void *body, size_t size)
{
	struct weft_writer writer = weft_writer(body, size);

	weft_write(&writer, WEFT_REC_CALLER, sizeof(struct weft_caller), NULL, 0);
	return writer;
}

void weft_map_fetch_prepare(struct weft_map_fetch *fetch, uint64_t since, uint32_t flags)
{
	struct weft_writer writer = weft_begin_request(fetch->body, sizeof(fetch->body));
	struct weft_map_query *query;

	query = weft_write(&writer, WEFT_REC_MAP_QUERY, sizeof(*query), NULL, 0);
	query->since = cpu_to_le64(since);
	query->flags = cpu_to_le32(flags);
	fetch->request = (struct wnet_request){
		.service = WEFT_TARGET(WEFT_MGT, 0),
		.opcode = WEFT_OP_GET_MAP,
		.flags = WNET_BULK_IN,
		.body = fetch->body,
		.body_size = writer.used,
		.reply = fetch->reply,
		.reply_room = sizeof(fetch->reply),
		.bulk = fetch->bulk,
		.bulk_size = sizeof(fetch->bulk),
	};
}

int weft_map_fetch_result(struct weft_map_fetch *fetch, const struct weft_map **map)
{
	if (fetch->request.status)
		return fetch->request.status;
	*map = weft_find(fetch->reply, fetch->request.reply_size, WEFT_REC_MAP, sizeof(**map));
	fetch->targets = weft_reader(fetch->bulk, fetch->request.bulk_received);
	return *map && weft_records_are_whole(fetch->bulk, fetch->targets.left) ? 0 : -EPROTO;
}

bool weft_map_entry_read(struct weft_reader *reader, struct weft_map_entry *entry)
{
	const struct weft_replicas *replicas;
	const struct weft_target_info *info;
	const struct weft_record *record;
	struct weft_reader after;

	info = weft_read_type(reader, WEFT_REC_TARGET, sizeof(*info));
	if (!info)
		return false;
	record = weft_record_of(info);
	memset(entry, 0, sizeof(*entry));
	entry->target = le32_to_cpu(info->target);
	entry->flags = le32_to_cpu(info->flags);
	entry->epoch = le32_to_cpu(info->epoch);
	entry->version = le64_to_cpu(info->version);
	entry->nr_addrs =
		MIN(weft_record_tail_size(record) / sizeof(*entry->addrs), WNET_MAX_ADDRS);
	memcpy(entry->uuid, info->uuid, sizeof(entry->uuid));
	memcpy(entry->addrs, weft_record_tail(record), entry->nr_addrs * sizeof(*entry->addrs));
	after = *reader;
	record = weft_read(&after);
	replicas = record ? weft_record_fixed(record, WEFT_REC_REPLICAS, sizeof(*replicas)) : NULL;
	if (replicas)
		weft_members_read(replicas, &entry->members);
	return true;
}

bool weft_map_fetch_next(struct weft_map_fetch *fetch, struct weft_map_entry *entry)
{
	return weft_map_entry_read(&fetch->targets, entry);
}

void weft_motion_prepare(struct weft_motion_call *call, const struct weft_map_entry *entry,
			 enum weft_motion_verb verb, uint32_t member)
{
	struct weft_writer writer = weft_begin_request(call->body, sizeof(call->body));
	struct weft_motion *motion = weft_write(&writer, WEFT_REC_MOTION, sizeof(*motion), NULL, 0);

	motion->version = cpu_to_le64(entry->version);
	motion->target = cpu_to_le32(entry->target);
	motion->verb = cpu_to_le32(verb);
	motion->member = cpu_to_le32(member);
	call->request = (struct wnet_request){
		.service = WEFT_TARGET(WEFT_MGT, 0),
		.opcode = WEFT_OP_MOVE_REPLICAS,
		.body = call->body,
		.body_size = writer.used,
		.reply = call->reply,
		.reply_room = sizeof(call->reply),
	};
}

bool weft_motion_result(const struct weft_motion_call *call, struct weft_map_entry *entry)
{
	struct weft_reader reader = weft_reader(call->reply, call->request.reply_size);

	return weft_map_entry_read(&reader, entry);
}

void weft_space_fetch_prepare(struct weft_space_fetch *fetch, uint32_t target)
{
	fetch->request = (struct wnet_request){
		.service = target,
		.opcode = WEFT_OP_STATFS,
		.body = fetch->body,
		.body_size = weft_begin_request(fetch->body, sizeof(fetch->body)).used,
		.reply = fetch->reply,
		.reply_room = sizeof(fetch->reply),
	};
}

int weft_space_fetch_result(const struct weft_space_fetch *fetch, const struct weft_space **space)
{
	if (fetch->request.status)
		return fetch->request.status;
	*space =
		weft_find(fetch->reply, fetch->request.reply_size, WEFT_REC_SPACE, sizeof(**space));
	return *space ? 0 : -EPROTO;
}

const char *weft_query_strerror(int error)
{
	if (error == -WEFT_ENOTARGET)
		return "the weftd there does not serve that target";
	if (error == -EDESTADDRREQ)
		return "it listens only on loopback addresses of another host";
	if (error == -WNET_EHUNGUP)
		return "it hangs up without an answer, as an MGS does while it has lost etcd";
	return wnet_strerror(error);
}
