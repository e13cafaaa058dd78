/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GET_MAP and STATFS, as a server or a tool asks them. */
#ifndef WEFT_COMMON_QUERY_H
#define WEFT_COMMON_QUERY_H

#include <weft/wire_mgt.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/members.h"

#define WEFT_CALLER_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_caller), 0)
#define WEFT_SMALL_REPLY 1024 /* with room for records to come */
#define WEFT_ENTRY_REPLY (WEFT_SMALL_REPLY + WEFT_REPLICAS_MAX_SIZE)

/* A writer over @body that has put down a CALLER without a session. */
struct weft_writer weft_begin_request(void *body, size_t size);

struct weft_map_fetch {
	struct wnet_request request;
	__u64 body[(WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(sizeof(struct weft_map_query), 0)) / 8];
	__u64 reply[WEFT_SMALL_REPLY / 8];
	__u64 bulk[(64 << 10) / 8];
	struct weft_reader targets;
};

struct weft_map_entry {
	uint32_t target, flags, epoch;
	uint64_t version;
	__u8 uuid[WEFT_UUID_SIZE];
	unsigned int nr_addrs;
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct weft_members members;
};

/* Reads the next TARGET, and what goes with it. Returns false if there is none. */
bool weft_map_entry_read(struct weft_reader *reader, struct weft_map_entry *entry);

/* Fills in all of the request but done(). */
void weft_map_fetch_prepare(struct weft_map_fetch *fetch, uint64_t since, uint32_t flags);
/* Returns its status, or -EPROTO. Then weft_map_fetch_next() gives the targets. */
int weft_map_fetch_result(struct weft_map_fetch *fetch, const struct weft_map **map);
bool weft_map_fetch_next(struct weft_map_fetch *fetch, struct weft_map_entry *entry);

struct weft_motion_call {
	struct wnet_request request;
	__u64 body[(WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(sizeof(struct weft_motion), 0)) / 8];
	__u64 reply[WEFT_ENTRY_REPLY / 8];
};

/* A MOVE_REPLICAS that holds only while the entry is still @entry. */
void weft_motion_prepare(struct weft_motion_call *call, const struct weft_map_entry *entry,
			 enum weft_motion_verb verb, uint32_t member);
/* Returns whether the reply has the target's entry, as it does after success and after ESTALE. */
bool weft_motion_result(const struct weft_motion_call *call, struct weft_map_entry *entry);

struct weft_space_fetch {
	struct wnet_request request;
	__u64 body[WEFT_CALLER_SIZE / 8];
	__u64 reply[WEFT_SMALL_REPLY / 8];
};

void weft_space_fetch_prepare(struct weft_space_fetch *fetch, uint32_t target);
int weft_space_fetch_result(const struct weft_space_fetch *fetch, const struct weft_space **space);

/* Why the MGS or a target gave no answer, as a phrase for users. */
const char *weft_query_strerror(int error);

#endif
