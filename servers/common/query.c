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

bool weft_map_fetch_next(struct weft_map_fetch *fetch, struct weft_map_entry *entry)
{
	const struct weft_target_info *info;
	const struct weft_record *record;

	info = weft_read_type(&fetch->targets, WEFT_REC_TARGET, sizeof(*info));
	if (!info)
		return false;
	record = weft_record_of(info);
	memset(entry, 0, sizeof(*entry));
	entry->target = le32_to_cpu(info->target);
	entry->flags = le32_to_cpu(info->flags);
	entry->version = le64_to_cpu(info->version);
	entry->nr_addrs =
		MIN(weft_record_tail_size(record) / sizeof(*entry->addrs), WNET_MAX_ADDRS);
	memcpy(entry->uuid, info->uuid, sizeof(entry->uuid));
	memcpy(entry->addrs, weft_record_tail(record), entry->nr_addrs * sizeof(*entry->addrs));
	return true;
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
