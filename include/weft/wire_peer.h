/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What one MDT asks of another. */
#ifndef WEFT_WIRE_PEER_H
#define WEFT_WIRE_PEER_H

#include <weft/wire_mdt.h>
#include <weft/wire_quota.h>

/* In the reply to STATFS, where there are several MDTs. */
struct weft_busy {
	__le64 requests; /* since it started */
};

#define WEFT_DIRECTORY_HAS_ACL 0x1 /* in a copy, which has no xattrs */
#define WEFT_DIRECTORY_CHANGED 0x2 /* a name on this MDT has, since @mtime_set */

/* What a directory has only where there are several MDTs. It is stored beside the inode. */
struct weft_directory {
	__le64 version; /* of a copy: the home's sequence number when it was sent */
	__le64 weight; /* about how many inodes have been made below it on this MDT */
	__le64 mtime_set; /* the home's sequence number at the last SETATTR of the mtime */
	struct weft_striping striping; /* its default */
	__le32 flags;
	__le32 reserved;
	/* tail, if it is split: as that of SPLIT */
};

#define WEFT_QUESTION_SUM 0x1 /* the figures of a shard, after the changes that are under way */

/* Of a name, or without one of an inode. The answer is no promise. */
struct weft_question {
	__le64 ino;
	struct weft_scope scope; /* of the client that it is asked for */
	__le32 flags;
	__le32 reserved;
	/* tail: the name */
};

#define WEFT_FACT_HELD 0x1 /* this MDT holds the name; else the DIRECTORY tells which does */

struct weft_fact {
	struct weft_attr attr;
	__le64 ino; /* that has the name, or zero */
	__le32 type; /* of that inode, as in its mode */
	__le16 rights; /* R_OK, W_OK and X_OK, for the scope */
	__le16 flags;
};

/* Follows parents. The reply has the root, or the first on another MDT. EINVAL: it met @avoid. */
struct weft_climb {
	__le64 ino;
	__le64 avoid;
};

#define WEFT_PROMISE_KEEP 0x1 /* in RESOLVE; without it, the steps are dropped */

struct weft_promise {
	__le64 number; /* the coordinator's */
	__le64 token; /* the other MDT's, which tells it from a late copy of the request */
	__le64 ino; /* of a BIRTH */
	__le16 coordinator;
	__le16 mdt; /* that gives it */
	__le32 flags;
};

#define WEFT_MAX_STEPS 5 /* in one promise */

/* EAGAIN refuses a step that was planned on facts which have changed, and ESTALE a dead inode. */
enum weft_step_kind {
	WEFT_STEP_NAME = 1, /* in directory @ino, the name goes from @from to @to, of type @type */
	WEFT_STEP_LINK = 2, /* its link count changes by @count, and its parent to a nonzero @to */
	WEFT_STEP_REMOVE = 3, /* an empty directory or shard, of @count shards or none */
	WEFT_STEP_TREE = 4, /* on MDT0: no other directory changes its parent meanwhile */
	WEFT_STEP_BIRTH = 5, /* a shard of @ino, or for zero a new directory in @to */
	WEFT_STEP_FREEZE = 6, /* a directory stays as it is */
	WEFT_STEP_SPLIT = 7, /* shards have @from of its names, and @to of its subdirectories */
};

struct weft_step {
	__le64 ino;
	__le64 from, to;
	struct weft_time time;
	__le32 kind;
	__le32 type;
	__le32 count; /* signed */
	__le32 reserved;
	/* tail: NAME's name; BIRTH's COPY, DIRECTORY and XATTR...; SPLIT's DIRECTORY */
};

/* A directory's attributes, for a shard, or the root's for any MDT. A DIRECTORY follows. */
struct weft_copy {
	struct weft_attr attr;
	__le64 changelog_bytes; /* of the root: the size that MDT0 keeps its changelog at */
	/* tail: its default layout */
};

#define WEFT_USAGE_FREEING 0x1 /* a file was just removed */

struct weft_usage {
	__le32 id;
	__u8 type;
	__u8 flags;
	__le16 reserved;
	__le64 used[WEFT_RESOURCES];
};

static_assert(sizeof(struct weft_directory) == 40, "wire format");
static_assert(sizeof(struct weft_question) == 32, "wire format");
static_assert(sizeof(struct weft_fact) == 136, "wire format");
static_assert(sizeof(struct weft_promise) == 32, "wire format");
static_assert(sizeof(struct weft_step) == 56, "wire format");
static_assert(sizeof(struct weft_copy) == 128, "wire format");
static_assert(sizeof(struct weft_usage) == 24, "wire format");

#endif
