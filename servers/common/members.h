/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A target's replicas, as the map lists them. */
#ifndef WEFT_COMMON_MEMBERS_H
#define WEFT_COMMON_MEMBERS_H

#include <stdint.h>
#include <weft/wire_replica.h>

#define WEFT_REPLICA_NAME_SIZE 32
#define WEFT_MEMBER_MAX_SIZE \
	WEFT_RECORD_SIZE(sizeof(struct weft_member), sizeof(struct wnet_addr[WNET_MAX_ADDRS]))
#define WEFT_MEMBERS_MAX_SIZE (WEFT_MAX_REPLICAS * WEFT_MEMBER_MAX_SIZE)
#define WEFT_REPLICAS_MAX_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_replicas), WEFT_MEMBERS_MAX_SIZE)

struct weft_map_member {
	uint32_t number, flags;
	int64_t behind_since;
	__u8 uuid[WEFT_UUID_SIZE];
	char domain[WEFT_DOMAIN_MAX + 1];
	unsigned int nr_addrs;
	struct wnet_addr addrs[WNET_MAX_ADDRS];
};

struct weft_members {
	unsigned int count; /* zero if the target was never given a replica */
	uint32_t primary, flags;
	struct weft_map_member of[WEFT_MAX_REPLICAS];
};

static inline bool weft_member_is_in_sync(const struct weft_map_member *member)
{
	return member && member->flags & WEFT_MEMBER_IN_SYNC;
}

void weft_members_read(const struct weft_replicas *replicas, struct weft_members *members);
/* These two give NULL if there is none. */
const struct weft_map_member *weft_members_find(const struct weft_members *members,
						uint32_t number);
const struct weft_map_member *weft_members_find_uuid(const struct weft_members *members,
						     const __u8 *uuid);
/* How many have all of these flags. */
unsigned int weft_members_count(const struct weft_members *members, uint32_t flags);
/* Why a primary's link to a follower ended, as a phrase for users. */
const char *weft_link_strerror(int error);
/* "OST3.1" */
void weft_replica_name(uint32_t target, uint32_t member, char name[WEFT_REPLICA_NAME_SIZE]);

#endif
