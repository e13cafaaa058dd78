/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* Sessions with an MDT, and the leases and locks that they hold. */
#ifndef WEFT_WIRE_LEASE_H
#define WEFT_WIRE_LEASE_H

#include <weft/wire.h>

#define WEFT_MAX_LOCKS 8192 /* per session and file */

enum weft_session_verb {
	WEFT_SESSION_OPEN = 1,
	WEFT_SESSION_RENEW = 2,
	WEFT_SESSION_RECLAIMED = 3,
	WEFT_SESSION_CLOSE = 4,
};

#define WEFT_SESSION_KNOWS_SCOPES 0x1 /* and STARTS_INLINE; else it needs a full key */
#define WEFT_SESSION_KNOWS_MDTS 0x2 /* else it cannot open where there are several */

struct weft_session_call {
	__le32 verb;
	__le32 flags;
	__le64 first_seq; /* RECLAIMED: that of the start of the MDT which was told */
	/* tail, of OPEN: the client's host name */
};

#define WEFT_SESSION_MUST_RECLAIM 0x1

struct weft_session_info {
	__le64 first_seq; /* no grant since the MDT started has a lower number */
	__le32 lease_ms;
	__le32 flags;
};

#define WEFT_ALLOWANCE_INLINE 0x1 /* files may be born inline, and stay so when written */
#define WEFT_ALLOWANCE_QUOTA(type) (0x2 << (type)) /* some ids of this type have limits */
#define WEFT_ALLOWANCE_QUOTAS 0xe

/* How far a client may run ahead of the MDT's free space. */
struct weft_allowance {
	__le32 bytes; /* of unanswered changes; zero: only those that take no space are logged */
	__le32 flags;
};

enum weft_part {
	WEFT_IDENTITY,
	WEFT_CONTENT,
	WEFT_LOCKS, /* WRITE: the client keeps the file's locks, and the MDT has none */
	WEFT_PARTS,
};

#define WEFT_WIRE_PARTS 4

enum weft_mode {
	WEFT_NONE,
	WEFT_READ,
	WEFT_WRITE,
	WEFT_DIRECT,
};

#define WEFT_WANT_IDENTITY 0x1 /* its attributes must be current */
#define WEFT_WANT_MAY_DIRECT 0x2 /* DIRECT will do for the content */
#define WEFT_WANT_PREPARE 0x4 /* mark the file unsettled, and place [start, end) on OSTs */
#define WEFT_WANT_MAY_INLINE 0x8 /* no need to PREPARE a file that is inline */

struct weft_want {
	__le64 ino;
	__le64 start;
	__le64 end;
	__le32 flags;
	__u8 content; /* NONE, READ or WRITE */
	__u8 reserved[3];
};

/* It has refused the client a grant. */
struct weft_full_ost {
	__le32 index;
	__le32 reserved;
};

enum weft_recall_kind {
	WEFT_RECALL_PART = 1,
	/* Notices, which are not answered. */
	WEFT_NOTICE_UNLINKED = 2, /* only pins keep the inode: let go of it when unused */
	WEFT_NOTICE_UNLOCKED = 3, /* a lock that was refused is worth another try */
	WEFT_NOTICE_COLD = 4, /* the MDT holds too many leases: let go of it if unused */
};

#define WEFT_RECALL_IF_IDLE 0x1 /* a file that is open to write may keep what it has */

struct weft_recall {
	__le64 ino;
	__le64 seq;
	__u8 kind;
	__u8 part;
	__u8 keep; /* NONE or READ */
	__u8 flags;
	__u8 reserved[4];
};

enum weft_lock_type {
	WEFT_UNLOCK,
	WEFT_LOCK_SHARED,
	WEFT_LOCK_EXCLUSIVE,
};

#define WEFT_LOCK_FLOCK 0x1 /* apart from POSIX and OFD locks, which exclude each other */
#define WEFT_LOCK_WAIT 0x2 /* if refused, send WEFT_NOTICE_UNLOCKED later */

struct weft_lock {
	__le64 owner; /* within the session */
	__le64 start;
	__le64 last; /* inclusive */
	__le32 pid;
	__u8 type;
	__u8 flags;
	__le16 reserved;
};

#define WEFT_HOLDING_FORGET 0x1 /* all of the inode, and its pin */
#define WEFT_HOLDING_WRITING 0x2 /* a program has the file open to write */
#define WEFT_HOLDING_ATIME 0x4

/* What a client still holds: of one part in RETURN, of all in RECLAIM. */
struct weft_holding {
	__le64 ino;
	__le64 seq; /* the latest that the client has seen, for the part or for the inode */
	struct weft_time atime;
	__u8 mode[WEFT_WIRE_PARTS];
	__u8 part;
	__u8 flags;
	__le16 reserved;
	/* tail, where the MDT is to keep them from now on: struct weft_lock[] */
};

static_assert(sizeof(struct weft_session_call) == 16, "wire format");
static_assert(sizeof(struct weft_session_info) == 16, "wire format");
static_assert(sizeof(struct weft_allowance) == 8, "wire format");
static_assert(sizeof(struct weft_want) == 32, "wire format");
static_assert(sizeof(struct weft_recall) == 24, "wire format");
static_assert(sizeof(struct weft_lock) == 32, "wire format");
static_assert(sizeof(struct weft_holding) == 40, "wire format");

#endif
