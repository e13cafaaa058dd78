// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/members.h"
#include "servers/mgt/requests.h"

#define LONGEST_WAIT_MS 30000
#define THE_MGT WEFT_TARGET(WEFT_MGT, 0)
#define MAP_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_map), 0)

static struct weft_route route_of(const struct weft_mgt *mgt, const struct wnet_incoming *incoming)
{
	struct weft_route route = { .home = &mgt->home };

	wnet_client_addrs(incoming->client, &route.remote, &route.local);
	return route;
}

static struct weft_map *write_head(const struct weft_mgt *mgt, struct weft_writer *writer)
{
	return memcpy(weft_write(writer, WEFT_REC_MAP, sizeof(struct weft_map), NULL, 0),
		      &mgt->map.head, sizeof(struct weft_map));
}

/* @info, with the addresses in @records. */
static bool write_target(struct weft_writer *writer, const struct weft_route *route,
			 const struct weft_target_info *info, const void *records, size_t size)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	unsigned int count = weft_route_addrs(route, records, size, addrs);
	void *fixed =
		weft_write(writer, WEFT_REC_TARGET, sizeof(*info), addrs, count * sizeof(*addrs));

	if (fixed)
		memcpy(fixed, info, sizeof(*info));
	return fixed;
}

/* Where several MGSs serve the MGT, it is at the one that answers. */
static bool write_entry(const struct weft_mgt *mgt, struct weft_writer *writer,
			const struct weft_route *route, const struct weft_mgt_entry *entry)
{
	const struct weft_target_info *info = weft_mgt_info(entry);
	size_t used = writer->used;

	if (mgt->own.size && le32_to_cpu(info->target) == THE_MGT)
		return write_target(writer, route, info, mgt->own.records, mgt->own.size);
	if (write_target(writer, route, info, entry->records, entry->size) &&
	    weft_mgt_replicas_write(writer, route, entry))
		return true;
	writer->used = used;
	return false;
}

static void reply_with_entry(const struct weft_mgt *mgt, struct wnet_incoming *incoming, int status,
			     const struct weft_mgt_entry *entry)
{
	__u64 reply[(MAP_SIZE + WEFT_MGT_TARGET_MAX + WEFT_REPLICAS_MAX_SIZE) / 8];
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	struct weft_route route = route_of(mgt, incoming);

	write_head(mgt, &body);
	write_entry(mgt, &body, &route, entry);
	wnet_reply(incoming, status, reply, body.used, 0);
}

/* The other MGSs, as further indices of the MGT. Returns whether all of them fit. */
static bool write_others(const struct weft_mgt *mgt, struct weft_writer *writer,
			 const struct weft_route *route)
{
	const struct weft_mgt_entry *entry = weft_mgt_map_find(&mgt->map, THE_MGT);

	for (unsigned int i = 0; entry && i < mgt->store->nr_others; i++) {
		const struct weft_mgt_other *other = &mgt->store->others[i];
		struct weft_target_info info = *weft_mgt_info(entry);

		info.target = cpu_to_le32(WEFT_TARGET(WEFT_MGT, i + 1));
		if (!write_target(writer, route, &info, other->records, other->size))
			return false;
	}
	return true;
}

static const struct weft_map_query *query_of(const struct wnet_incoming *incoming)
{
	if (incoming->opcode != WEFT_OP_GET_MAP && incoming->opcode != WEFT_OP_GET_SETTINGS)
		return NULL;
	return weft_find(incoming->body, incoming->body_size, WEFT_REC_MAP_QUERY,
			 sizeof(struct weft_map_query));
}

bool weft_mgt_may_wait(const struct wnet_incoming *incoming)
{
	const struct weft_map_query *query = query_of(incoming);

	return query && le32_to_cpu(query->flags) & WEFT_MAP_WAIT;
}

static void send_map(const struct weft_mgt *mgt, struct wnet_incoming *incoming)
{
	uint64_t since = le64_to_cpu(query_of(incoming)->since);
	const struct weft_mgt_entry *entry = weft_mgt_map_since(&mgt->map, since);
	struct weft_writer bulk = weft_writer(incoming->bulk, incoming->bulk_room);
	struct weft_route route = route_of(mgt, incoming);
	__u64 reply[MAP_SIZE / 8];
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	struct weft_map *head = write_head(mgt, &body);
	bool has_entries = entry;

	while (entry && write_entry(mgt, &bulk, &route, entry)) {
		since = le64_to_cpu(weft_mgt_info(entry)->version);
		entry = TAILQ_NEXT(entry, link);
	}
	/* The others come again in a part of their own, if they do not fit in the last. */
	if (entry ||
	    (!weft_mgt_may_wait(incoming) && !write_others(mgt, &bulk, &route) && has_entries)) {
		head->version = cpu_to_le64(since);
		head->flags |= cpu_to_le32(WEFT_MAP_PARTIAL);
	}
	wnet_reply(incoming, 0, reply, body.used, bulk.used);
}

static void answer(const struct weft_mgt *mgt, struct wnet_incoming *incoming)
{
	if (incoming->opcode == WEFT_OP_GET_MAP) {
		send_map(mgt, incoming);
	} else if (incoming->bulk_room < mgt->map.settings_size) {
		wnet_reply(incoming, -EMSGSIZE, NULL, 0, 0);
	} else {
		memcpy(incoming->bulk, mgt->map.settings, mgt->map.settings_size);
		wnet_reply(incoming, 0, NULL, 0, mgt->map.settings_size);
	}
}

/* Answers those whose wait has ended by @time_ms, and returns when the next does. */
static uint64_t answer_waiters(struct weft_mgt *mgt, struct weft_mgt_line *line, uint64_t time_ms)
{
	const struct weft_mgt_request *first;

	while ((first = TAILQ_FIRST(line)) && first->came_ms + LONGEST_WAIT_MS <= time_ms)
		answer(mgt, weft_mgt_line_remove(line, TAILQ_FIRST(line)));
	return first ? first->came_ms + LONGEST_WAIT_MS : WEFT_NEVER;
}

uint64_t weft_mgt_end_waits(struct weft_mgt *mgt, uint64_t time_ms)
{
	uint64_t map_due = answer_waiters(mgt, &mgt->for_map, time_ms);
	uint64_t settings_due = answer_waiters(mgt, &mgt->for_settings, time_ms);

	return MIN(map_due, settings_due);
}

void weft_mgt_take_news(struct weft_mgt *mgt)
{
	const struct weft_mgt_entry *first = weft_mgt_map_find(&mgt->map, THE_MGT);

	mgt->home.is_first = !mgt->home.is_shared || !first ||
			     !memcmp(weft_mgt_info(first)->uuid, mgt->home.uuid, WEFT_UUID_SIZE);
	if (mgt->told_map != le64_to_cpu(mgt->map.head.version))
		answer_waiters(mgt, &mgt->for_map, WEFT_NEVER);
	if (mgt->told_settings != weft_mgt_settings_version(&mgt->map))
		answer_waiters(mgt, &mgt->for_settings, WEFT_NEVER);
	mgt->told_map = le64_to_cpu(mgt->map.head.version);
	mgt->told_settings = weft_mgt_settings_version(&mgt->map);
}

/* The map or the settings. */
static int get(struct weft_mgt *mgt, struct wnet_incoming *incoming)
{
	const struct weft_map_query *query = query_of(incoming);
	bool is_map = incoming->opcode == WEFT_OP_GET_MAP;
	uint64_t since;

	if (!query)
		return -EBADMSG;
	if (le32_to_cpu(query->flags) & ~WEFT_MAP_WAIT)
		return -EOPNOTSUPP;
	since = le64_to_cpu(query->since);
	if (!query->flags || (is_map ? since < le64_to_cpu(mgt->map.head.version) :
				       since != weft_mgt_settings_version(&mgt->map)))
		answer(mgt, incoming);
	else
		weft_mgt_line_add(is_map ? &mgt->for_map : &mgt->for_settings, incoming);
	return 0;
}

/* Stores a change, if there is one, and only then lets it be seen. */
static int commit(struct weft_mgt *mgt, struct weft_mgt_request *request,
		  struct weft_mgt_change *change)
{
	int error = -EOVERFLOW; /* a damaged map may have no next version */

	if (!change->records)
		return 0;
	while (!request->ticket)
		weft_random(&request->ticket, sizeof(request->ticket));
	if (weft_mgt_is_sound(change->part, change->records, change->size))
		error = mgt->store->ops->write(mgt->store, &mgt->map, change, request->ticket);
	if (!error) {
		weft_mgt_map_take(&mgt->map, change->part, change->records, change->size);
		weft_mgt_take_news(mgt);
	}
	free(change->records);
	return error == -ESTALE ? WEFT_MGT_OVERTAKEN : error == -EAGAIN ? WEFT_MGT_IN_DOUBT : error;
}

/* Its write was in doubt, and took effect. To decide again could undo what others did since. */
static bool is_done(const struct weft_mgt *mgt, const struct weft_mgt_request *request)
{
	return request->ticket && request->ticket == mgt->store->ticket;
}

static int put_settings(struct weft_mgt *mgt, struct weft_mgt_request *request)
{
	struct wnet_incoming *incoming = request->incoming;
	struct weft_mgt_change change = {};
	int result = 0;

	if (!is_done(mgt, request))
		result =
			weft_mgt_map_set(&mgt->map, incoming->bulk, incoming->bulk_size, &change) ?:
				commit(mgt, request, &change);
	if (!result)
		wnet_reply(incoming, 0, NULL, 0, 0);
	return result;
}

static const struct weft_target_info *target_in(const struct wnet_incoming *incoming)
{
	return weft_find(incoming->body, incoming->body_size, WEFT_REC_TARGET,
			 sizeof(struct weft_target_info));
}

static const struct weft_applicant *applicant_in(const struct wnet_incoming *incoming)
{
	return weft_find(incoming->body, incoming->body_size, WEFT_REC_APPLICANT,
			 sizeof(struct weft_applicant));
}

static int check_registration(const struct weft_mgt *mgt, const struct weft_map *head,
			      const struct weft_target_info *info)
{
	static const __u8 no_uuid[WEFT_UUID_SIZE];
	size_t size;

	if (!head || !info)
		return -EBADMSG;
	if (head->flags || info->flags)
		return -EOPNOTSUPP;
	if (memcmp(head->uuid, no_uuid, WEFT_UUID_SIZE) &&
	    memcmp(head->uuid, mgt->config->label->fs_uuid, WEFT_UUID_SIZE))
		return -EXDEV;
	size = weft_record_tail_size(weft_record_of(info));
	if (!memcmp(info->uuid, no_uuid, WEFT_UUID_SIZE) || !size ||
	    size % sizeof(struct wnet_addr) || size > WNET_MAX_ADDRS * sizeof(struct wnet_addr))
		return -EINVAL;
	return 0;
}

/* Makes an entry of a REGISTER. It needs no map. */
static int draft_entry(const struct weft_mgt *mgt, const struct wnet_incoming *incoming,
		       struct weft_mgt_draft *draft)
{
	const struct weft_map *head =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_MAP, sizeof(*head));
	struct weft_writer writer = weft_writer(draft->records, sizeof(draft->records));
	const struct weft_applicant *applicant = applicant_in(incoming);
	const struct weft_target_info *asked = target_in(incoming);
	struct weft_route route = route_of(mgt, incoming);
	int error = check_registration(mgt, head, asked);
	const struct weft_record *record;
	struct weft_target_info *info;

	if (error)
		return error;
	record = weft_record_of(asked);
	info = weft_write(&writer, WEFT_REC_TARGET, sizeof(*info), weft_record_tail(record),
			  weft_record_tail_size(record));
	memcpy(info->uuid, asked->uuid, WEFT_UUID_SIZE);
	info->target = asked->target;
	if (applicant)
		memcpy(weft_write(&writer, WEFT_REC_APPLICANT, sizeof(*applicant), NULL, 0),
		       applicant->domain, strnlen(applicant->domain, WEFT_DOMAIN_MAX));
	error = weft_route_note(&route, record, incoming, &writer);
	draft->size = writer.used;
	return error;
}

bool weft_mgt_is_own(const struct weft_mgt *mgt, const struct wnet_incoming *incoming)
{
	const struct weft_target_info *info =
		incoming->opcode == WEFT_OP_REGISTER ? target_in(incoming) : NULL;

	return info && le32_to_cpu(info->target) == THE_MGT &&
	       !memcmp(info->uuid, mgt->home.uuid, WEFT_UUID_SIZE);
}

void weft_mgt_learn_own(struct weft_mgt *mgt, const struct wnet_incoming *incoming)
{
	struct weft_mgt_draft draft;

	if (draft_entry(mgt, incoming, &draft))
		return;
	mgt->own = draft;
	mgt->store->ops->announce(mgt->store, draft.records, draft.size);
}

/* A shared MGT has one entry, which is that of the first MGS to register. */
static const struct weft_mgt_entry *entry_of_another_mgs(const struct weft_mgt *mgt,
							 const struct weft_target_info *info)
{
	if (!mgt->store->is_shared || le32_to_cpu(info->target) != THE_MGT ||
	    weft_mgt_map_find_uuid(&mgt->map, info))
		return NULL;
	return weft_mgt_map_find(&mgt->map, THE_MGT);
}

static int decide_registration(struct weft_mgt *mgt, const struct weft_applicant *applicant,
			       struct weft_mgt_draft *draft, struct weft_mgt_change *change)
{
	uint32_t flags = applicant ? le32_to_cpu(applicant->flags) : 0;

	if (flags & ~(WEFT_APPLICANT_JOINS | WEFT_APPLICANT_IS_MEMBER))
		return -EOPNOTSUPP;
	if (weft_mgt_is_of_replica(&mgt->map, draft->records, draft->size, flags))
		return weft_mgt_replica_register(&mgt->map, draft->records, draft->size, flags,
						 change);
	if (weft_mgt_would_displace(&mgt->map, draft->records))
		return -ENOTEMPTY;
	return weft_mgt_map_register(&mgt->map, draft->records, draft->size, change);
}

static int register_target(struct weft_mgt *mgt, struct weft_mgt_request *request)
{
	const struct weft_target_info *info;
	const struct weft_mgt_entry *entry;
	struct weft_mgt_change change = {};
	struct weft_mgt_draft draft;
	int result = draft_entry(mgt, request->incoming, &draft);

	if (result)
		return result;
	/* The MDT beside the MGT may register later than another. */
	if (weft_label_has(mgt->config->label, WEFT_MDT))
		mgt->map.first_free_mdt = MAX(mgt->map.first_free_mdt, 1);
	info = weft_mgt_info_in(draft.records);
	entry = entry_of_another_mgs(mgt, info);
	if (!entry && is_done(mgt, request))
		entry = weft_mgt_map_find_uuid(&mgt->map, info);
	if (!entry) {
		result = decide_registration(mgt, applicant_in(request->incoming), &draft, &change);
		result = result ?: commit(mgt, request, &change);
		if (result)
			return result;
		entry = weft_mgt_map_find_uuid(&mgt->map, info) ?:
				weft_mgt_map_find(&mgt->map, le32_to_cpu(info->target));
	}
	reply_with_entry(mgt, request->incoming, 0, entry);
	return 0;
}

static int move_replicas(struct weft_mgt *mgt, struct weft_mgt_request *request)
{
	struct wnet_incoming *incoming = request->incoming;
	const struct weft_motion *motion =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_MOTION, sizeof(*motion));
	struct weft_mgt_change change = {};
	int result = motion ? 0 : -EBADMSG;

	if (motion && !is_done(mgt, request))
		result = weft_mgt_replicas_move(&mgt->map, motion, &change) ?:
				 commit(mgt, request, &change);
	if (result && result != -ESTALE)
		return result;
	reply_with_entry(mgt, incoming, result,
			 weft_mgt_map_find(&mgt->map, le32_to_cpu(motion->target)));
	return 0;
}

static int set_target(struct weft_mgt *mgt, struct weft_mgt_request *request)
{
	const struct weft_target_info *asked = target_in(request->incoming);
	__u64 reply[MAP_SIZE / 8];
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	struct weft_mgt_change change = {};
	int result = asked ? 0 : -EBADMSG;

	if (asked && !is_done(mgt, request))
		result = weft_mgt_map_flag(&mgt->map, asked, &change) ?:
									commit(mgt, request, &change);
	if (result)
		return result;
	write_head(mgt, &body);
	wnet_reply(request->incoming, 0, reply, body.used, 0);
	return 0;
}

static int dump(struct weft_mgt *mgt, struct wnet_incoming *incoming)
{
	__u64 reply[WEFT_RECORD_SIZE(sizeof(struct weft_dump), WEFT_DUMP_KEY_MAX) / 8];
	struct weft_writer bulk = weft_writer(incoming->bulk, incoming->bulk_room);
	struct weft_writer body = weft_writer(reply, sizeof(reply));
	const struct weft_dump *from =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_DUMP, sizeof(*from));
	int error = from ? weft_mgt_dump(&mgt->snapshots, &mgt->map, from, &body, &bulk) : -EBADMSG;

	if (!error)
		wnet_reply(incoming, 0, reply, body.used, bulk.used);
	return error;
}

enum weft_mgt_outcome weft_mgt_serve(struct weft_mgt *mgt, struct weft_mgt_request *request)
{
	struct wnet_incoming *incoming = request->incoming;
	int result = 0;

	if (!weft_request_caller(incoming))
		result = -EBADMSG;
	else if (incoming->opcode == WEFT_OP_GET_MAP || incoming->opcode == WEFT_OP_GET_SETTINGS)
		result = get(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_PUT_SETTINGS)
		result = put_settings(mgt, request);
	else if (incoming->opcode == WEFT_OP_REGISTER)
		result = register_target(mgt, request);
	else if (incoming->opcode == WEFT_OP_SET_TARGET)
		result = set_target(mgt, request);
	else if (incoming->opcode == WEFT_OP_MOVE_REPLICAS)
		result = move_replicas(mgt, request);
	else if (incoming->opcode == WEFT_OP_DUMP)
		result = dump(mgt, incoming);
	else if (incoming->opcode == WEFT_OP_STATFS)
		weft_reply_space(incoming, mgt->config->path);
	else
		result = -EOPNOTSUPP;

	if (result == -EBADMSG)
		wnet_reject(incoming, "a request to the MGT lacks a record, or has one cut short");
	else if (result < 0)
		wnet_reply(incoming, result, NULL, 0, 0);
	return result < 0 ? WEFT_MGT_SERVED : result;
}

void weft_mgt_line_add(struct weft_mgt_line *line, struct wnet_incoming *incoming)
{
	struct weft_mgt_request *request = weft_alloc(sizeof(*request));

	request->incoming = incoming;
	request->came_ms = weft_now_ms();
	TAILQ_INSERT_TAIL(line, request, link);
}

struct wnet_incoming *weft_mgt_line_remove(struct weft_mgt_line *line,
					   struct weft_mgt_request *request)
{
	struct wnet_incoming *incoming = request->incoming;

	TAILQ_REMOVE(line, request, link);
	free(request);
	return incoming;
}
