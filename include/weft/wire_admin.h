/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What administrators' tools ask of servers. */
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
#define WEFT_DUMP_KNOWS_MDTS 0x8 /* else one of several MDTs refuses to take a snapshot */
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

/*
 * Keeps an MDT from deciding changes that go across, and waits for those that it has decided.
 * Snapshots that are taken while all MDTs are paused agree with each other.
 */
struct weft_pause {
	__le64 token; /* from the reply, to end it. ESTALE: it has not lasted */
	__le32 ms; /* at most; zero ends it */
	__le32 reserved;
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
	WEFT_REPAIR_DROP_INODE = 10, /* one that cannot be read, or an empty shard */
	WEFT_REPAIR_DROP_OBJECT = 11, /* it becomes a hole */
	WEFT_REPAIR_DROP_NAMES = 12, /* those that cannot be read, whose cookie is the amount */
	WEFT_REPAIR_SHARD = 13, /* makes one that is missing; the tail is the home's stored inode */
};

struct weft_repair {
	__le64 ino;
	__le64 dir;
	__le64 amount; /* signed; for PUT_NAME of a far inode, its type */
	__le32 verb;
	__le16 component; /* its id */
	__le16 stripe;
	/* tail: the name */
};

struct weft_server_info {
	__le64 id; /* random, for each run of a weftd */
	__le64 time_ms; /* since 1970 */
	__le64 settings; /* the version that is in force */
	__le64 max_files, max_locked_bytes; /* its resource limits */
	__le32 flags;
	__le32 reserved;
	/* tail: its version, as text */
};

#define WEFT_SERVER_USES_RDMA 0x1

/* Totals for one job and user at one client. Those that were active last come first. */
struct weft_load {
	__u8 job[WEFT_JOB_MAX];
	__u8 ip[16];
	__le32 uid;
	__le32 age_ms; /* since the first of it, or the highest number */
	__le64 operations, bytes_read, bytes_written;
};

#define WEFT_CHANGELOG_SET 0x1 /* the limit; zero turns it off, and empties it */
#define WEFT_CHANGELOG_MIN (64 << 10)

struct weft_changelog {
	__le64 first; /* the lowest index wanted; in a reply, the lowest that is kept */
	__le64 next; /* in a reply: that of the next event */
	__le64 bytes, max_bytes;
	__le32 flags;
	__le32 reserved;
};

enum weft_event_kind {
	WEFT_EVENT_CREATE = 1,
	WEFT_EVENT_MKDIR = 2,
	WEFT_EVENT_LINK = 3,
	WEFT_EVENT_UNLINK = 4,
	WEFT_EVENT_RMDIR = 5,
	WEFT_EVENT_RENAME = 6,
	WEFT_EVENT_EXCHANGE = 7,
	WEFT_EVENT_SETATTR = 8,
	WEFT_EVENT_XATTR = 9,
	WEFT_EVENT_LAYOUT = 10,
	WEFT_EVENT_DATA = 11,
	WEFT_EVENT_REPAIR = 12,
};

enum weft_event_text {
	WEFT_EVENT_NAME,
	WEFT_EVENT_OLD_NAME,
	WEFT_EVENT_JOB,
	WEFT_EVENT_HOST,
	WEFT_EVENT_TEXTS,
};

#define WEFT_EVENT_NO_USER 0xffffffff

struct weft_event {
	__le64 index;
	__le64 time_ns; /* since 1970, by the MDT's clock */
	__le64 ino, dir, old_dir;
	__le32 uid;
	__le32 kind;
	__u8 sizes[WEFT_EVENT_TEXTS];
	__le32 reserved;
	/* tail: the texts */
};

static_assert(sizeof(struct weft_server_info) == 48, "wire format");
static_assert(sizeof(struct weft_load) == 80, "wire format");
static_assert(sizeof(struct weft_changelog) == 40, "wire format");
static_assert(sizeof(struct weft_event) == 56, "wire format");
static_assert(sizeof(struct weft_selection) == 16, "wire format");
static_assert(sizeof(struct weft_client) == 56, "wire format");
static_assert(sizeof(struct weft_holder) == 24, "wire format");
static_assert(sizeof(struct weft_dump) == 16, "wire format");
static_assert(sizeof(struct weft_entry) == 8, "wire format");
static_assert(sizeof(struct weft_repair) == 32, "wire format");

#endif
