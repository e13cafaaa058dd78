/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What all targets speak. Documentation/protocol.rst gives the rules. */
#ifndef WEFT_WIRE_H
#define WEFT_WIRE_H

#include <weft/net.h>
#include <weft/record.h>

#define WEFT_FEATURE_MDTS 0x1 /* required by a map that has more than one */
/* The optional parts of the protocol that this version speaks. */
#define WEFT_FEATURES WEFT_FEATURE_MDTS
#define WEFT_MAX_SLOTS 64 /* per session and target */
#define WEFT_MAX_INDEX 0xfffe

/* A status is zero or one of Linux's generic error numbers. */
#define WEFT_EEVICTED EIDRM /* the session has ended, or is fenced */
#define WEFT_EREMOVED EIDRM /* to a REGISTER: that target has left the filesystem */
#define WEFT_ENOTARGET ENXIO /* this server does not serve that target, or not yet */

enum weft_target_kind {
	WEFT_MGT = 1,
	WEFT_MDT = 2,
	WEFT_OST = 3,
};

/* The transport's service number. */
#define WEFT_TARGET(kind, index) ((__u32)(kind) << 16 | (index))
#define WEFT_TARGET_KIND(target) ((target) >> 16)
#define WEFT_TARGET_INDEX(target) (0xffff & (target))

/* Request -> reply, by their records. Every request also starts with CALLER. */
enum weft_opcode {
	WEFT_OP_STATFS = 0x01, /* perhaps MAP_QUERY -> SPACE; from an MDT, BUSY and any SCOPE */
	WEFT_OP_GET_SERVER = 0x02, /* -> SERVER; any target, of the weftd that serves it */
	WEFT_OP_GET_LOAD = 0x03, /* -> bulk: LOAD...; likewise */

	WEFT_OP_GET_MAP = 0x10, /* MAP_QUERY -> MAP; bulk: TARGET..., some with REPLICAS */
	WEFT_OP_REGISTER = 0x11, /* MAP, TARGET, APPLICANT, INTERFACE... -> as MOVE_REPLICAS */
	WEFT_OP_GET_SETTINGS =
		0x12, /* MAP_QUERY -> bulk: SETTINGS, POOL..., LIMIT..., KEY_RING... */
	WEFT_OP_PUT_SETTINGS = 0x13, /* bulk: the same, of the next version; else ESTALE */
	WEFT_OP_SET_TARGET = 0x14, /* TARGET -> MAP; gives an OST other flags */
	WEFT_OP_MOVE_REPLICAS = 0x15, /* MOTION -> MAP, TARGET, REPLICAS; these with ESTALE too */

	WEFT_OP_SESSION = 0x20, /* SESSION -> SESSION_INFO, ALLOWANCE, perhaps SCOPE */
	WEFT_OP_RECLAIM = 0x21, /* bulk: HOLDING... */
	WEFT_OP_RETURN = 0x22, /* body, then bulk: HOLDING... */
	WEFT_OP_GET_INOS = 0x23, /* -> INO_RANGE */
	WEFT_OP_LOOKUP = 0x24, /* LOOKUP -> RESULT, STATE; bulk: DATA */
	WEFT_OP_LEASE = 0x25, /* WANT, and perhaps FULL_OST -> STATE */
	WEFT_OP_READDIR = 0x26, /* LISTING -> RESULT, STATE, LISTING; bulk: entries */
	WEFT_OP_READLINK = 0x27, /* INODE -> INODE, whose tail is the path */
	WEFT_OP_GET_XATTRS = 0x28, /* INODE -> STATE; bulk: XATTR... */
	WEFT_OP_GET_LAYOUT = 0x29, /* INODE -> LAYOUT_INFO */
	WEFT_OP_BATCH = 0x2a, /* body, then bulk: changes -> RESULT, STATE... */
	WEFT_OP_TEST_LOCK = 0x2b, /* SET_LOCK -> RESULT, and SET_LOCK if one is in the way */
	WEFT_OP_LOG = 0x2c, /* bulk: changes -> RESULT, ALLOWANCE */
	WEFT_OP_QUOTA_GRANT = 0x2d, /* GROWTH..., QUOTA_GRANT... -> QUOTA_GRANT... */
	WEFT_OP_GET_QUOTA = 0x2e, /* QUOTA -> QUOTA */
	WEFT_OP_LIST_POOLS = 0x2f, /* -> bulk: POOL... */

	WEFT_OP_LIST_CLIENTS = 0x30, /* SELECTION -> bulk: CLIENT..., none after the last */
	WEFT_OP_LIST_HOLDERS =
		0x31, /* SELECTION -> SELECTION if some are left out; bulk: HOLDER... */
	WEFT_OP_EVICT = 0x32, /* SELECTION */
	WEFT_OP_DUMP = 0x33, /* DUMP -> DUMP; bulk: ENTRY...; an MGT has it too */
	WEFT_OP_SET_QUOTA = 0x34, /* QUOTA -> ALLOWANCE */
	WEFT_OP_CHANGELOG = 0x35, /* CHANGELOG -> CHANGELOG; bulk: EVENT... */
	WEFT_OP_BEGIN_MIGRATION = 0x36, /* SET_LAYOUT -> LAYOUT_INFO, with the objects to fill */
	WEFT_OP_GET_STRIPING = 0x37, /* INODE -> STRIPING, and SPLIT if the directory is */
	WEFT_OP_PAUSE = 0x38, /* PAUSE -> PAUSE */

	WEFT_OP_READ = 0x40, /* EXTENT -> bulk: data, short at the end; an MDT has inline data */
	WEFT_OP_WRITE = 0x41, /* EXTENT; bulk: data */
	WEFT_OP_STAT = 0x42, /* EXTENT -> OBJECT_INFO */
	WEFT_OP_CUT = 0x43, /* EXTENT -> OBJECT_INFO; shortens to offset, never lengthens */
	WEFT_OP_PUNCH = 0x44, /* EXTENT -> OBJECT_INFO; keeps the size */
	WEFT_OP_ALLOCATE = 0x45, /* EXTENT -> OBJECT_INFO; creates, and keeps the size */
	WEFT_OP_SEEK_DATA = 0x46, /* EXTENT -> OBJECT_INFO */
	WEFT_OP_SEEK_HOLE = 0x47, /* EXTENT -> OBJECT_INFO */
	WEFT_OP_DESTROY = 0x48, /* EXTENT... */
	WEFT_OP_FENCE = 0x49, /* FENCE... */
	WEFT_OP_BEGIN_EARLY = 0x4a, /* the session may send EARLY writes from now on */
	WEFT_OP_END_EARLY = 0x4b, /* it has no more, and none that it must send again */
	WEFT_OP_HURRY = 0x4c, /* somebody waits for those to be durable */
	WEFT_OP_SCRUB = 0x4d, /* EXTENT -> SCRUBBED */
	WEFT_OP_LIST_OBJECTS = 0x4e, /* OBJECT_CURSOR -> OBJECT_CURSOR; bulk: object ids */
	WEFT_OP_MOVE = 0x4f, /* EXTENT, NEW_NAME; gives an object that nobody uses another id */
	WEFT_OP_GRANT = 0x50, /* GRANT -> GRANT */

	/* From one MDT to another. */
	WEFT_OP_ASK = 0x51, /* QUESTION -> FACT, perhaps DIRECTORY */
	WEFT_OP_CLIMB = 0x52, /* CLIMB -> CLIMB */
	WEFT_OP_PROMISE = 0x53, /* PROMISE, steps -> PROMISE, perhaps COPY */
	WEFT_OP_FILL = 0x54, /* PROMISE, DIRENT... */
	WEFT_OP_RESOLVE = 0x55, /* PROMISE */
	WEFT_OP_INQUIRE = 0x56, /* PROMISE; ENOENT: it will never be called on */
	WEFT_OP_COPY = 0x57, /* COPY; or to a home INODE, which asks it to send those again */
	WEFT_OP_GET_USAGE = 0x58, /* USAGE... -> USAGE... */

	WEFT_OP_RECALL = 0x60, /* RECALL...; from an MDT to a client, without CALLER */
	WEFT_OP_VISIBLE = 0x61, /* VISIBLE; from an OST to a client, likewise */

	/* To any replica of a target. */
	WEFT_OP_GET_ROLE = 0x70, /* -> ROLE, and from a primary STANDING... */
	WEFT_OP_HAND_OVER = 0x71, /* MOTION; the primary stops serving, and then makes it */
	/* From a primary to a follower. Each has a LINK_HEAD. */
	WEFT_OP_LINK = 0x72, /* -> BOOKMARK */
	WEFT_OP_BEAT = 0x73,
	WEFT_OP_SET_BOOKMARK = 0x74, /* BOOKMARK */
	WEFT_OP_LIST_MARKS = 0x75, /* BOOKMARK -> BOOKMARK; bulk: marks, none after the last */
	WEFT_OP_ADD_MARKS = 0x76, /* bulk: marks */
	WEFT_OP_CHANGE_OBJECT = 0x77, /* OBJECT_CHANGE; bulk: a WRITE's data */
	WEFT_OP_DIGEST = 0x78, /* OBJECT_CHANGE, for its range -> DIGESTS */
	WEFT_OP_FETCH = 0x79, /* OBJECT_CHANGE, likewise -> bulk: data */
	WEFT_OP_LIST_COPIES = 0x7a, /* as LIST_OBJECTS */
	WEFT_OP_WRITE_BATCH = 0x7b, /* BATCH_PIECE; bulk: its records */
};

enum weft_record_type {
	WEFT_REC_CALLER = 0x01,
	WEFT_REC_SPACE = 0x02,
	WEFT_REC_COMPONENT = 0x03,
	WEFT_REC_STARTS_INLINE = 0x04, /* empty, in a template */
	WEFT_REC_CAPABILITY = 0x05,
	WEFT_REC_SCOPE = 0x06,
	WEFT_REC_SERVER = 0x07,
	WEFT_REC_LOAD = 0x08,

	WEFT_REC_MAP_QUERY = 0x10,
	WEFT_REC_MAP = 0x11,
	WEFT_REC_TARGET = 0x12,
	WEFT_REC_INTERFACE = 0x13,
	WEFT_REC_SETTINGS = 0x14,
	WEFT_REC_POOL = 0x15,
	WEFT_REC_LIMIT = 0x16,
	WEFT_REC_KEY_RING = 0x17,
	WEFT_REC_KEY = 0x18,
	WEFT_REC_APPLICANT = 0x19,
	WEFT_REC_REPLICAS = 0x1a,
	WEFT_REC_MEMBER = 0x1b,
	WEFT_REC_MOTION = 0x1c,
	WEFT_REC_REPLICATION = 0x1d,

	WEFT_REC_SESSION = 0x20,
	WEFT_REC_SESSION_INFO = 0x21,
	WEFT_REC_HOLDING = 0x22,
	WEFT_REC_RECALL = 0x23,
	WEFT_REC_INO_RANGE = 0x24,
	WEFT_REC_STATE = 0x25,
	WEFT_REC_RESULT = 0x26,
	WEFT_REC_LOOKUP = 0x27,
	WEFT_REC_WANT = 0x28,
	WEFT_REC_LISTING = 0x29,
	WEFT_REC_DIRENT = 0x2a,
	WEFT_REC_INODE = 0x2b,
	WEFT_REC_XATTR = 0x2c,
	WEFT_REC_LAYOUT_INFO = 0x2d,
	WEFT_REC_ALLOWANCE = 0x2e,
	WEFT_REC_DATA = 0x2f,

	WEFT_REC_SELECTION = 0x30,
	WEFT_REC_CLIENT = 0x31,
	WEFT_REC_HOLDER = 0x32,
	WEFT_REC_DUMP = 0x33,
	WEFT_REC_ENTRY = 0x34,
	WEFT_REC_FULL_OST = 0x35,
	WEFT_REC_QUOTA = 0x36,
	WEFT_REC_QUOTA_GRANT = 0x37,
	WEFT_REC_GROWTH = 0x38,
	WEFT_REC_CHANGELOG = 0x39,
	WEFT_REC_EVENT = 0x3a,
	WEFT_REC_STRIPING = 0x3b,
	WEFT_REC_SPLIT = 0x3c,
	WEFT_REC_PAUSE = 0x3d,
	WEFT_REC_BUSY = 0x3e,

	WEFT_REC_EXTENT = 0x40,
	WEFT_REC_OBJECT_INFO = 0x41,
	WEFT_REC_FENCE = 0x42,
	WEFT_REC_VISIBLE = 0x43,
	WEFT_REC_SCRUBBED = 0x44,
	WEFT_REC_OBJECT_CURSOR = 0x45,
	WEFT_REC_NEW_NAME = 0x46,
	WEFT_REC_GRANT = 0x47,

	WEFT_REC_QUESTION = 0x50,
	WEFT_REC_FACT = 0x51,
	WEFT_REC_DIRECTORY = 0x52,
	WEFT_REC_CLIMB = 0x53,
	WEFT_REC_PROMISE = 0x54,
	WEFT_REC_STEP = 0x55,
	WEFT_REC_COPY = 0x56,
	WEFT_REC_USAGE = 0x57,

	WEFT_REC_ROLE = 0x80,
	WEFT_REC_STANDING = 0x81,
	WEFT_REC_LINK_HEAD = 0x82,
	WEFT_REC_BOOKMARK = 0x83,
	WEFT_REC_OBJECT_CHANGE = 0x84,
	WEFT_REC_DIGESTS = 0x85,
	WEFT_REC_BATCH_PIECE = 0x86,
	WEFT_REC_ERASURE = 0x87, /* as an ENTRY, without a value */
	WEFT_REC_ERASED_SPAN = 0x88,

	/* Changes. An MDT refuses one that it does not know, where it would skip another record. */
	WEFT_REC_FIRST_CHANGE = 0x100,
	WEFT_REC_CREATE = 0x100,
	WEFT_REC_LINK = 0x101,
	WEFT_REC_UNLINK = 0x102,
	WEFT_REC_RENAME = 0x103,
	WEFT_REC_SETATTR = 0x104,
	WEFT_REC_SET_XATTR = 0x105,
	WEFT_REC_SET_LAYOUT = 0x106,
	WEFT_REC_COMMIT = 0x107,
	WEFT_REC_SET_LOCK = 0x108,
	WEFT_REC_STORE = 0x109,
	WEFT_REC_REPAIR = 0x10a,
	WEFT_REC_SET_PROJECT = 0x10b,
	WEFT_REC_END_MIGRATION = 0x10c,
	WEFT_REC_SET_STRIPING = 0x10d,
	WEFT_REC_LAST_CHANGE = 0x1ff,

	/* Types from here up are private to a target's own storage. */
	WEFT_REC_FIRST_STORED = 0x8000,
};

static inline bool weft_record_is_change(const struct weft_record *record)
{
	return le16_to_cpu(record->type) >= WEFT_REC_FIRST_CHANGE &&
	       le16_to_cpu(record->type) <= WEFT_REC_LAST_CHANGE;
}

struct weft_time {
	__le64 seconds; /* signed */
	__le32 nanoseconds;
	__le32 reserved;
};

#define WEFT_JOB_MAX 32

/* In a LOG, another one stands before the changes of each further user or job. */
struct weft_caller {
	__le64 session; /* zero from a tool or another server */
	__le64 seq; /* of a change: greater than the last on its slot; else zero */
	__le16 slot;
	__le16 reserved;
	__le32 epoch; /* the target's, from the map */
	__le32 uid;
	__le32 reserved2;
	/* tail: the job's name, which may be empty. It ends at a NUL, or after WEFT_JOB_MAX bytes */
};

#define WEFT_ROOT_INO 1

#define WEFT_SCOPE_READ_ONLY 0x1
#define WEFT_SCOPE_ROOT_SQUASH 0x2
#define WEFT_NOBODY 65534 /* the user and the group that root is squashed to */

/* How far a key reaches. */
struct weft_scope {
	__le64 root; /* the directory; zero for a full key, which may also administer */
	__le32 flags;
	__le32 reserved;
};

/* The MDT's word that this inode lies in the client's scope, and what it may do with the data. */
struct weft_capability {
	__le64 ino;
	__le64 mac;
};

struct weft_space {
	__le64 bytes;
	__le64 bytes_free;
	__le64 bytes_available;
	__le64 inodes;
	__le64 inodes_free;
};

static_assert(sizeof(struct weft_time) == 16, "wire format");
static_assert(sizeof(struct weft_caller) == 32, "wire format");
static_assert(sizeof(struct weft_scope) == 16, "wire format");
static_assert(sizeof(struct weft_space) == 40, "wire format");

#endif
