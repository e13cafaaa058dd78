/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an MDT stores. Documentation/mdt-format.rst explains it. */
#ifndef WEFT_MDT_FORMAT_H
#define WEFT_MDT_FORMAT_H

#include <weft/wire_mdt.h>
#include <weft/wire_mgt.h>
#include <weft/wire_peer.h>

#define MDT_FORMAT_VERSION 1
#define MDT_FEATURE_SEVERAL 0x1 /* required: the filesystem has other MDTs */
#define MDT_KNOWN_FEATURES MDT_FEATURE_SEVERAL
#define MDT_OPTIONAL_USAGE 0x1 /* the QUOTA keys count every inode */
#define MDT_OPTIONAL_CHANGELOG 0x2 /* no change is missing from it */
#define MDT_KNOWN_OPTIONAL (MDT_OPTIONAL_USAGE | MDT_OPTIONAL_CHANGELOG)

/* A key is its kind, then one or two big-endian numbers of 64 bits. */
enum mdt_key_kind {
	MDT_KEY_SUPER = 'A', /* 0 -> SUPER */
	MDT_KEY_BYTES = 'B', /* inode -> an inline file's data, in the column family "data" */
	MDT_KEY_CHANGELOG = 'C', /* 0 -> CHANGELOG */
	MDT_KEY_DESTROY = 'D', /* OST, number -> EXTENT */
	MDT_KEY_EVENTS = 'E', /* the last one's index -> EVENT... */
	MDT_KEY_FENCE = 'F', /* session -> FENCE */
	MDT_KEY_INODE = 'I', /* inode -> INODE, perhaps DIRECTORY */
	MDT_KEY_MIGRATION = 'M', /* inode -> MIGRATION */
	MDT_KEY_NAME = 'N', /* directory, cookie -> DIRENT... */
	MDT_KEY_ORPHAN = 'O', /* inode -> nothing */
	MDT_KEY_PROMISE = 'P', /* its token -> PROMISE, STEP... */
	MDT_KEY_QUOTA = 'Q', /* type << 32 | id -> QUOTA, whose tail is what other MDTs use */
	MDT_KEY_SLOT = 'R', /* session, slot -> SLOT */
	MDT_KEY_SESSION = 'S', /* session -> SESSION */
	MDT_KEY_DECISION = 'T', /* its first promise's number -> PROMISE... */
	MDT_KEY_UNCOPIED = 'U', /* split directory -> nothing */
	MDT_KEY_VACATED = 'V', /* split directory -> LISTING, from where its names do not count */
	MDT_KEY_XATTRS = 'X', /* inode -> XATTR... */
};

enum mdt_stored_type {
	MDT_STORED_SUPER = WEFT_REC_FIRST_STORED,
	MDT_STORED_INODE,
	MDT_STORED_SESSION,
	MDT_STORED_SLOT,
	MDT_STORED_MIGRATION,
};

struct mdt_stored_super {
	__le32 version;
	__le32 epoch; /* for replicas; zero */
	__le64 required_features; /* a server that lacks one must not open the target */
	__le64 optional_features;
	__le64 seq_limit; /* no number that was given out reaches it */
	__le64 next_ino;
	__le64 inodes;
	__le64 inodes_seq; /* when that count was right; a SLOT may have a later one */
	__u8 hash_key[WEFT_HASH_KEY_SIZE]; /* zero until the first start */
};

#define MDT_INODE_LINKABLE 0x1 /* made by O_TMPFILE, and never named */

struct mdt_stored_inode {
	__le64 parent; /* of a directory */
	__le64 entries; /* of a directory */
	__le64 prepared_seq; /* of the last STATE that answered a PREPARE */
	__le32 generation; /* of a file's layout */
	__le32 flags;
	struct weft_attr attr;
	/* tail: a file's layout, a directory's default template, or a link's path */
};

#define MDT_SESSION_RANGES 8

struct mdt_stored_session {
	__le32 lease_ms; /* as it was told */
	__le32 reserved;
	struct weft_ino_range ranges[MDT_SESSION_RANGES]; /* the newest first */
	/* tail: the host's name */
};

#define MDT_MAX_ALTERED 4 /* inodes, by one change */
#define MDT_SLOT_CREATE 0x1 /* the change was a single CREATE */
#define MDT_SLOT_PREPARED 0x2 /* that prepared its file */
#define MDT_SLOT_ACROSS 0x4 /* it involved other MDTs */
#define MDT_SLOT_COPIED 0x8 /* its result waits until other MDTs have the inode's attributes */

struct mdt_stored_slot {
	__le64 seq; /* the caller's */
	__le64 inodes; /* how many the target had after this change */
	__le64 states[MDT_MAX_ALTERED]; /* the inodes whose STATE came with the result */
	__le32 flags;
	__le32 reserved;
	struct weft_result result;
};

struct mdt_stored_migration {
	__le64 session;
	/* tail: the layout whose objects that session is filling */
};

static_assert(sizeof(struct mdt_stored_super) == 72, "disk format");
static_assert(sizeof(struct mdt_stored_inode) == 152, "disk format");
static_assert(sizeof(struct mdt_stored_session) == 136, "disk format");
static_assert(sizeof(struct mdt_stored_slot) == 80, "disk format");

#endif
