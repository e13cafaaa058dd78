/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* Objects. */
#ifndef WEFT_WIRE_OST_H
#define WEFT_WIRE_OST_H

#include <weft/wire.h>

struct weft_object_id {
	__le64 ino;
	__le32 generation; /* the component's */
	__le16 component; /* its id */
	__le16 stripe;
};

/* The layout records this object: never create it, and its absence is EIO. */
#define WEFT_EXTENT_EXISTS 0x1
#define WEFT_EXTENT_EARLY 0x2 /* a WRITE: send VISIBLE before it is durable */
#define WEFT_EXTENT_TOLD 0x4 /* with EARLY, when sent again: a program counts on it */
#define WEFT_EXTENT_SEAL 0x8 /* a SCRUB: give checksums to the blocks that lack them */
#define WEFT_EXTENT_GRANTED 0x10 /* a WRITE that may use the space of grants */
#define WEFT_EXTENT_UNBACKED 0x20 /* a STAT: found is its offset, if the range may lack blocks */

#define WEFT_EARLY_SLOTS 62 /* an EARLY write has a slot below this */

struct weft_extent {
	struct weft_object_id object;
	__le64 offset;
	__le64 length;
	__le32 flags;
	__le32 uid; /* the file's owners, whom the space is charged to */
	__le32 gid;
	__le32 project;
};

#define WEFT_OBJECT_EXISTS 0x1
#define WEFT_NO_DATA (~0ULL)

/* An absent object is an empty one without WEFT_OBJECT_EXISTS. */
struct weft_object_info {
	__le64 size;
	__le64 blocks; /* of 512 bytes */
	__le64 found; /* a seek's offset, or WEFT_NO_DATA; all past the end is a hole */
	struct weft_time mtime;
	__le32 flags;
	__le32 reserved;
};

struct weft_fence {
	__le64 session;
};

/* Whatever comes to this OST later will see the WRITE that has this slot and number. */
struct weft_visible {
	__le64 seq;
	__le32 target;
	__le16 slot;
	__le16 reserved;
};

#define WEFT_GRANT_SECONDS 10 /* in which to spend one; the OST keeps the space for longer */

/* Space that a client may fill in its cache. */
struct weft_grant {
	__le64 bytes; /* wanted; in a reply, added */
	__le64 max_object_size; /* in a reply */
};

#define WEFT_MAX_SCRUB (16 << 20) /* bytes in one request */

/* Of the blocks that hold data. */
struct weft_scrubbed {
	__le64 next; /* the offset to go on from, or WEFT_NO_DATA */
	__le64 good, unchecked, damaged; /* bytes */
};

/* Zeros start a listing. A reply's says where to go on. */
struct weft_object_cursor {
	__le64 position;
	__le32 directory;
	__le32 ended; /* in a reply */
};

static_assert(sizeof(struct weft_grant) == 16, "wire format");
static_assert(sizeof(struct weft_scrubbed) == 32, "wire format");
static_assert(sizeof(struct weft_object_cursor) == 16, "wire format");
static_assert(sizeof(struct weft_visible) == 16, "wire format");
static_assert(sizeof(struct weft_extent) == 48, "wire format");
static_assert(sizeof(struct weft_object_info) == 48, "wire format");

#endif
