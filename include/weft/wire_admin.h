/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What administrators' tools ask of an MDT or an MGT. */
#ifndef WEFT_WIRE_ADMIN_H
#define WEFT_WIRE_ADMIN_H

#include <weft/wire_lease.h>

struct weft_selection {
	__le64 session; /* to evict, or to list the clients after */
	__le64 ino; /* whose holders to list; zero: all that have locks, or are waited for */
};

#define WEFT_CLIENT_RECLAIMING 0x1
#define WEFT_CLIENT_SILENT 0x2

struct weft_client {
	__le64 session;
	__le64 silent_ms;
	__le64 inodes; /* that it pins */
	__le32 recalls; /* that it has not answered */
	__le32 flags;
	struct wnet_addr addr; /* zeros until it has been heard */
	/* tail: its host's name */
};

#define WEFT_HOLDER_WAITING 0x1 /* for a lock */

struct weft_holder {
	__le64 session;
	__le64 ino;
	__u8 mode[WEFT_WIRE_PARTS];
	__u8 recalled; /* a bit for each part */
	__u8 flags;
	__le16 reserved;
	/* tail: struct weft_lock[] */
};

#define WEFT_DUMP_KEYS_ONLY 0x1 /* of the second family */
#define WEFT_DUMP_END 0x2 /* in a reply */
#define WEFT_DUMP_CLOSE 0x4 /* only let go of the snapshot */
#define WEFT_DUMP_KEY_MAX 64

/* A place in a snapshot of a target's database. A reply's says where to go on. */
struct weft_dump {
	__le64 snapshot; /* zero takes one. ESTALE: it has lapsed */
	__le32 family;
	__le32 flags;
	/* tail: the lowest key wanted */
};

struct weft_entry {
	__le32 family;
	__le32 key_size;
	/* tail: the key, padding to 8 bytes, and the value */
};

/* Counts change by an amount, so that a repair is right whatever clients have done meanwhile. */
enum weft_repair_verb {
	WEFT_REPAIR_LINKS = 1,
	WEFT_REPAIR_ENTRIES = 2,
	WEFT_REPAIR_INODES = 3, /* the target's count */
	WEFT_REPAIR_PARENT = 4, /* becomes dir */
	WEFT_REPAIR_PUT_NAME = 5, /* these two leave all link counts as they are */
	WEFT_REPAIR_DROP_NAME = 6,
	WEFT_REPAIR_XATTRS = 7, /* these two make an inode and what is stored beside it agree */
	WEFT_REPAIR_DATA = 8,
	WEFT_REPAIR_ORPHAN = 9, /* one without links goes with its last pin */
	WEFT_REPAIR_DROP_INODE = 10, /* one that cannot be read */
	WEFT_REPAIR_DROP_OBJECT = 11, /* it becomes a hole */
	WEFT_REPAIR_DROP_NAMES = 12, /* those that cannot be read, whose cookie is the amount */
};

struct weft_repair {
	__le64 ino;
	__le64 dir;
	__le64 amount; /* signed */
	__le32 verb;
	__le16 component; /* its id */
	__le16 stripe;
	/* tail: the name */
};

static_assert(sizeof(struct weft_selection) == 16, "wire format");
static_assert(sizeof(struct weft_client) == 56, "wire format");
static_assert(sizeof(struct weft_holder) == 24, "wire format");
static_assert(sizeof(struct weft_dump) == 16, "wire format");
static_assert(sizeof(struct weft_entry) == 8, "wire format");
static_assert(sizeof(struct weft_repair) == 32, "wire format");

#endif
