/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* The cluster map. */
#ifndef WEFT_WIRE_MGT_H
#define WEFT_WIRE_MGT_H

#include <weft/wire.h>

#define WEFT_UUID_SIZE 16
#define WEFT_HASH_KEY_SIZE 16
#define WEFT_ANY_INDEX 0xffff

#define WEFT_MAP_WAIT 0x1 /* answer when the map is newer than since, or after a while */

/* The reply lists the targets that changed after since, in the order of their versions. */
struct weft_map_query {
	__le64 since;
	__le32 flags;
	__le32 reserved;
};

#define WEFT_MAP_PARTIAL 0x1 /* the bulk was full: ask again from this version */

struct weft_map {
	__le64 version;
	__le64 required_features; /* a client that lacks one must not mount */
	__u8 uuid[WEFT_UUID_SIZE]; /* zero in a target's first REGISTER */
	__u8 hash_key[WEFT_HASH_KEY_SIZE]; /* for the SipHash-2-4 of names */
	__le32 flags;
	__le32 reserved;
};

/* An OST has one of these at most. */
#define WEFT_TARGET_DRAINING 0x1 /* no component is placed on it */
#define WEFT_TARGET_REMOVED 0x2 /* for good: no layout has it, and its index is not used again */

struct weft_target_info {
	__u8 uuid[WEFT_UUID_SIZE];
	__le64 version; /* of the map, when this entry last changed */
	__le32 target; /* WEFT_TARGET(); REGISTER may ask for WEFT_ANY_INDEX */
	__le32 epoch; /* rises when another replica becomes the primary */
	__le32 flags;
	__le32 reserved;
	/* tail: struct wnet_addr[], the primary's */
};

static_assert(sizeof(struct weft_map_query) == 16, "wire format");
static_assert(sizeof(struct weft_map) == 56, "wire format");
static_assert(sizeof(struct weft_target_info) == 40, "wire format");

#endif
