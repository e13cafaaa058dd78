// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mgt/replicas.h"

#include <stdlib.h>
#include <time.h>

#include "servers/common/base.h"
#include "servers/common/members.h"

struct member {
	struct weft_member fixed;
	const void *records; /* of its registration */
	size_t size;
};

/* An entry taken apart. It points into the entry, and into a request. */
struct set {
	struct weft_target_info info;
	struct weft_replicas head;
	unsigned int count;
	struct member members[WEFT_MAX_REPLICAS];
};

static const struct weft_applicant *applicant_in(const void *records, size_t size)
{
	return weft_find(records, size, WEFT_REC_APPLICANT, sizeof(struct weft_applicant));
}

static struct weft_reader tail_of(const void *fixed)
{
	const struct weft_record *record = weft_record_of(fixed);

	return weft_reader(weft_record_tail(record), weft_record_tail_size(record));
}

static bool has_flag(const struct member *member, uint32_t flag)
{
	return le32_to_cpu(member->fixed.flags) & flag;
}

static struct member *find(struct set *set, __le32 number)
{
	for (unsigned int i = 0; i < set->count; i++)
		if (set->members[i].fixed.number == number)
			return &set->members[i];
	return NULL;
}

static struct member *find_uuid(struct set *set, const __u8 *uuid)
{
	for (unsigned int i = 0; i < set->count; i++)
		if (!memcmp(set->members[i].fixed.uuid, uuid, WEFT_UUID_SIZE))
			return &set->members[i];
	return NULL;
}

/* Returns false if it has no REPLICAS, or a damaged one. */
static bool take_apart(const struct weft_mgt_entry *entry, struct set *set)
{
	const struct weft_replicas *head = weft_mgt_replicas_in(entry->records, entry->size);
	const struct weft_member *stored;
	struct weft_reader reader;

	*set = (struct set){ .info = *weft_mgt_info(entry) };
	if (!head)
		return false;
	set->head = *head;
	reader = tail_of(head);
	while ((stored = weft_read_type(&reader, WEFT_REC_MEMBER, sizeof(*stored)))) {
		struct weft_reader own = tail_of(stored);

		if (set->count == WEFT_MAX_REPLICAS ||
		    !weft_mgt_is_sound(WEFT_MGT_TARGET, own.next, own.left))
			return false;
		set->members[set->count++] = (struct member){ *stored, own.next, own.left };
	}
	return find(set, head->primary);
}

/* Returns a writer for the @more bytes that follow. With none, it has no replicas. */
static struct weft_writer start_entry(const struct weft_mgt_map *map, struct set *set,
				      const struct member *primary, size_t more,
				      struct weft_mgt_change *change)
{
	size_t size = primary->size + more;
	struct weft_writer entry = { weft_alloc(size), primary->size, size };

	set->info.version = cpu_to_le64(le64_to_cpu(map->head.version) + 1);
	memcpy(entry.buffer, primary->records, primary->size);
	memcpy(entry.buffer + sizeof(struct weft_record), &set->info, sizeof(set->info));
	*change = (struct weft_mgt_change){ WEFT_MGT_TARGET, entry.buffer, size };
	return entry;
}

static void put_together(const struct weft_mgt_map *map, struct set *set,
			 struct weft_mgt_change *change)
{
	const struct member *primary = find(set, set->head.primary), *member;
	struct weft_writer entry, tail;
	struct weft_replicas *head;
	size_t tail_size = 0;

	for (member = set->members; member < set->members + set->count; member++)
		tail_size += WEFT_RECORD_SIZE(sizeof(member->fixed), member->size);
	entry = start_entry(map, set, primary, WEFT_RECORD_SIZE(sizeof(*head), tail_size), change);
	head = weft_write(&entry, WEFT_REC_REPLICAS, sizeof(*head), NULL, tail_size);
	*head = set->head;
	tail = weft_writer(head + 1, tail_size);
	for (member = set->members; member < set->members + set->count; member++)
		memcpy(weft_write(&tail, WEFT_REC_MEMBER, sizeof(member->fixed), member->records,
				  member->size),
		       &member->fixed, sizeof(member->fixed));
}

static void take_registration(struct member *member, const void *records, size_t size)
{
	member->records = records;
	member->size = size;
	memcpy(member->fixed.domain, applicant_in(records, size)->domain, WEFT_DOMAIN_MAX);
}

static void add(struct set *set, const void *records, size_t size, uint32_t flags)
{
	struct member *member = &set->members[set->count++];

	member->fixed = (struct weft_member){
		.behind_since = cpu_to_le64(flags & WEFT_MEMBER_IN_SYNC ? 0 : time(NULL)),
		.number = set->head.next_number,
		.flags = cpu_to_le32(flags),
	};
	set->head.next_number = cpu_to_le32(le32_to_cpu(set->head.next_number) + 1);
	memcpy(member->fixed.uuid, weft_mgt_info_in(records)->uuid, WEFT_UUID_SIZE);
	take_registration(member, records, size);
}

bool weft_mgt_is_of_replica(const struct weft_mgt_map *map, const void *records, size_t size,
			    uint32_t applicant_flags)
{
	const struct weft_mgt_entry *entry = weft_mgt_map_find_uuid(map, weft_mgt_info_in(records));
	const struct weft_replicas *head =
		entry ? weft_mgt_replicas_in(entry->records, entry->size) : NULL;

	if (!entry || applicant_flags & WEFT_APPLICANT_IS_MEMBER)
		return applicant_flags;
	/*
	 * The first member says that it is one before it claims an epoch. A directory with its UUID
	 * that does not is a replacement or was restored, and starts again without replicas.
	 */
	return head && (applicant_flags || !applicant_in(records, size) ||
			!(le32_to_cpu(head->flags) & WEFT_REPLICAS_STARTED));
}

bool weft_mgt_would_displace(const struct weft_mgt_map *map, const void *records)
{
	const struct weft_target_info *asked = weft_mgt_info_in(records);
	const struct weft_mgt_entry *entry = weft_mgt_map_find_uuid(map, asked);
	struct set set;

	if (!entry || le32_to_cpu(weft_mgt_info(entry)->flags) & WEFT_TARGET_REMOVED ||
	    !take_apart(entry, &set))
		return false;
	/* Only in a restored map is the primary out of sync. Its MDTs may be restored with it. */
	return has_flag(find(&set, set.head.primary), WEFT_MEMBER_IN_SYNC) &&
	       (set.count > 1 || !find_uuid(&set, asked->uuid));
}

int weft_mgt_replica_register(const struct weft_mgt_map *map, const void *records, size_t size,
			      uint32_t applicant_flags, struct weft_mgt_change *change)
{
	const struct weft_target_info *asked = weft_mgt_info_in(records);
	const struct weft_mgt_entry *entry =
		weft_mgt_map_find_uuid(map, asked) ?:
			weft_mgt_map_find(map, le32_to_cpu(asked->target));
	struct member *member;
	struct set set;

	if (!entry || WEFT_TARGET_KIND(le32_to_cpu(asked->target)) == WEFT_MGT)
		return -ENODEV;
	if (le32_to_cpu(weft_mgt_info(entry)->flags) & WEFT_TARGET_REMOVED)
		return -WEFT_EREMOVED;
	if (!applicant_in(records, size) || !applicant_in(entry->records, entry->size))
		return -ENOPKG;
	if (!take_apart(entry, &set)) {
		if (weft_mgt_replicas_in(entry->records, entry->size))
			return -EUCLEAN;
		/* The map is older than the replicas, and this one may have fallen behind. */
		if (!memcmp(weft_mgt_info(entry)->uuid, asked->uuid, WEFT_UUID_SIZE))
			return -WEFT_EUNLISTED;
		add(&set, entry->records, entry->size, WEFT_MEMBER_IN_SYNC);
	}

	member = find_uuid(&set, asked->uuid);
	if (member && member->size == size && !memcmp(member->records, records, size))
		return 0;
	if (!member && !(applicant_flags & WEFT_APPLICANT_JOINS))
		return -WEFT_EREMOVED;
	if (!member && set.count == WEFT_MAX_REPLICAS)
		return -EUSERS;
	if (member)
		take_registration(member, records, size);
	else
		add(&set, records, size, WEFT_MEMBER_NEW);
	put_together(map, &set, change);
	return 0;
}

static void drop(struct weft_member *member, time_t since)
{
	if (le32_to_cpu(member->flags) & WEFT_MEMBER_IN_SYNC)
		member->behind_since = cpu_to_le64(since);
	member->flags &= ~cpu_to_le32(WEFT_MEMBER_IN_SYNC);
}

static void admit(struct weft_member *member)
{
	member->flags = cpu_to_le32(WEFT_MEMBER_IN_SYNC);
	member->behind_since = 0;
}

/*
 * The others may each have changes that were never acknowledged, so they must catch up. An heir
 * that did not ask for this drops them itself: if it is dead, they can still claim.
 */
static void promote(struct set *set, struct member *heir, bool is_handed_over)
{
	for (unsigned int i = 0; !is_handed_over && i < set->count; i++)
		drop(&set->members[i].fixed, time(NULL));
	admit(&heir->fixed);
	is_handed_over |= !(le32_to_cpu(set->head.flags) & WEFT_REPLICAS_STARTED);
	set->head.primary = heir->fixed.number;
	set->head.flags = cpu_to_le32(WEFT_REPLICAS_STARTED |
				      (is_handed_over ? WEFT_REPLICAS_HANDED_OVER : 0));
	set->info.epoch = cpu_to_le32(le32_to_cpu(set->info.epoch) + 1);
}

static int carry_out(struct set *set, struct member *member, enum weft_motion_verb verb)
{
	if (verb == WEFT_MOTION_CLAIM || verb == WEFT_MOTION_HAND_OVER ||
	    verb == WEFT_MOTION_FORCE) {
		if (verb == WEFT_MOTION_FORCE ? has_flag(member, WEFT_MEMBER_NEW) :
						!has_flag(member, WEFT_MEMBER_IN_SYNC))
			return -ENODATA;
		promote(set, member, verb == WEFT_MOTION_HAND_OVER);
	} else if (verb < WEFT_MOTION_DROP || verb > WEFT_MOTION_REMOVE) {
		return -EOPNOTSUPP;
	} else if (verb == WEFT_MOTION_REMOVE && set->count == 1) {
		set->count = 0;
	} else if (member->fixed.number == set->head.primary) {
		return -EBUSY;
	} else if (verb == WEFT_MOTION_DROP) {
		drop(&member->fixed, time(NULL));
	} else if (verb == WEFT_MOTION_ADMIT) {
		admit(&member->fixed);
	} else {
		set->count--;
		memmove(member, member + 1, (set->members + set->count - member) * sizeof(*member));
	}
	return 0;
}

/* Even one that changes nothing takes a version, which ends the doubt about any before it. */
int weft_mgt_replicas_move(const struct weft_mgt_map *map, const struct weft_motion *motion,
			   struct weft_mgt_change *change)
{
	const struct weft_mgt_entry *entry = weft_mgt_map_find(map, le32_to_cpu(motion->target));
	struct member *member;
	struct set set;
	int error;

	if (entry && weft_mgt_info(entry)->version != motion->version)
		return -ESTALE;
	member = entry && take_apart(entry, &set) ? find(&set, motion->member) : NULL;
	error = member ? carry_out(&set, member, le32_to_cpu(motion->verb)) : -ENODEV;
	if (!error && set.count)
		put_together(map, &set, change);
	else if (!error)
		start_entry(map, &set, member, 0, change);
	return error;
}

bool weft_mgt_replicas_write(struct weft_writer *writer, const struct weft_route *route,
			     const struct weft_mgt_entry *entry)
{
	__u64 room[WEFT_REPLICAS_MAX_SIZE / 8];
	struct weft_writer tail = weft_writer(room, sizeof(room));
	struct weft_replicas *head;
	struct set set;

	if (!take_apart(entry, &set))
		return true;
	for (const struct member *member = set.members; member < set.members + set.count;
	     member++) {
		struct wnet_addr addrs[WNET_MAX_ADDRS];
		unsigned int count = weft_route_addrs(route, member->records, member->size, addrs);

		memcpy(weft_write(&tail, WEFT_REC_MEMBER, sizeof(member->fixed), addrs,
				  count * sizeof(*addrs)),
		       &member->fixed, sizeof(member->fixed));
	}
	head = weft_write(writer, WEFT_REC_REPLICAS, sizeof(*head), room, tail.used);
	if (head)
		*head = set.head;
	return head;
}

void weft_mgt_replicas_doubt(void *records, size_t size, uint64_t age_seconds)
{
	const struct weft_replicas *head = weft_mgt_replicas_in(records, size);
	struct weft_reader reader = head ? tail_of(head) : weft_reader(NULL, 0);
	const struct weft_member *member;

	while ((member = weft_read_type(&reader, WEFT_REC_MEMBER, sizeof(*member))))
		drop((struct weft_member *)member, time(NULL) - age_seconds);
}
