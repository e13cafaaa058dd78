// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/common/members.h"

#include <stdio.h>
#include <sys/param.h>

#include "servers/common/query.h"
#include "servers/common/target.h"

static void read_member(const struct weft_member *listed, struct weft_map_member *member)
{
	const struct weft_record *record = weft_record_of(listed);

	member->number = le32_to_cpu(listed->number);
	member->flags = le32_to_cpu(listed->flags);
	member->behind_since = le64_to_cpu(listed->behind_since);
	member->nr_addrs =
		MIN(weft_record_tail_size(record) / sizeof(*member->addrs), WNET_MAX_ADDRS);
	memcpy(member->uuid, listed->uuid, WEFT_UUID_SIZE);
	memcpy(member->domain, listed->domain, WEFT_DOMAIN_MAX);
	memcpy(member->addrs, weft_record_tail(record), member->nr_addrs * sizeof(*member->addrs));
}

void weft_members_read(const struct weft_replicas *replicas, struct weft_members *members)
{
	const struct weft_record *record = weft_record_of(replicas);
	struct weft_reader reader =
		weft_reader(weft_record_tail(record), weft_record_tail_size(record));
	const struct weft_member *listed;

	memset(members, 0, sizeof(*members));
	members->primary = le32_to_cpu(replicas->primary);
	members->flags = le32_to_cpu(replicas->flags);
	while (members->count < WEFT_MAX_REPLICAS &&
	       (listed = weft_read_type(&reader, WEFT_REC_MEMBER, sizeof(*listed))))
		read_member(listed, &members->of[members->count++]);
}

const struct weft_map_member *weft_members_find(const struct weft_members *members, uint32_t number)
{
	for (unsigned int i = 0; i < members->count; i++)
		if (members->of[i].number == number)
			return &members->of[i];
	return NULL;
}

const struct weft_map_member *weft_members_find_uuid(const struct weft_members *members,
						     const __u8 *uuid)
{
	for (unsigned int i = 0; i < members->count; i++)
		if (!memcmp(members->of[i].uuid, uuid, WEFT_UUID_SIZE))
			return &members->of[i];
	return NULL;
}

unsigned int weft_members_count(const struct weft_members *members, uint32_t flags)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < members->count; i++)
		count += (members->of[i].flags & flags) == flags;
	return count;
}

const char *weft_link_strerror(int error)
{
	switch (error) {
	case -ETIME:
		return "its disk has stopped answering";
	case -EBUSY:
		return "its disk has yet to finish earlier changes";
	case -EIO:
		return "an I/O error, here or there; see the logs of both";
	case -ENOSPC:
		return "its disk is full";
	case -EREMCHG:
		return "it must compare an object that was moved, or was changed only in part";
	case -ESTALE:
		return "it has restarted, or knows of a later primary";
	case -WNET_EHUNGUP:
		return "it has closed the connection";
	default:
		return weft_query_strerror(error);
	}
}

void weft_replica_name(uint32_t target, uint32_t member, char name[WEFT_REPLICA_NAME_SIZE])
{
	char text[WEFT_TARGET_NAME_SIZE];

	weft_target_name(target, text);
	snprintf(name, WEFT_REPLICA_NAME_SIZE, "%s.%u", text, member);
}
