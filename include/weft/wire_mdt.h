/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* Inodes and names: questions to an MDT, and changes. */
#ifndef WEFT_WIRE_MDT_H
#define WEFT_WIRE_MDT_H

#include <weft/wire_lease.h>

#define WEFT_INO_MDT_SHIFT 48 /* the bits above name the inode's MDT */
#define WEFT_INO_MDT(ino) ((unsigned int)((__u64)(ino) >> WEFT_INO_MDT_SHIFT))
#define WEFT_NAME_MAX 255
#define WEFT_SYMLINK_MAX 4095
#define WEFT_LINK_MAX 0x7fffffff
#define WEFT_XATTR_VALUE_MAX (64 << 10)
#define WEFT_XATTRS_MAX (256 << 10) /* all XATTR records of one inode */
#define WEFT_MAX_BATCH 4096 /* changes */
#define WEFT_INLINE_MAX (64 << 10) /* the size of a file whose data is in the MDT */
#define WEFT_DIRECTORY_SIZE 4096

#define WEFT_ATTR_UNSETTLED 0x1 /* size is a floor: the objects may reach further */
#define WEFT_ATTR_TRUNCATING 0x2 /* size is right: the objects may yet have to be cut */
#define WEFT_ATTR_HAS_XATTRS 0x4
#define WEFT_ATTR_INLINE \
	0x8 /* the MDT has the data, and size is right; objects count for nothing */

struct weft_attr {
	__le64 ino; /* never used twice */
	__le64 size;
	__le64 blocks;
	struct weft_time atime, mtime, ctime, btime;
	__le32 mode;
	__le32 uid;
	__le32 gid;
	__le32 nlink;
	__le32 rdev_major;
	__le32 rdev_minor;
	__le32 project;
	__le32 flags;
};

#define WEFT_STATE_PREPARED 0x1 /* the session may write the objects that the layout has */
#define WEFT_STATE_WAS_SETTLED 0x2 /* only this request marked it unsettled: size is exact */
#define WEFT_STATE_INLINE_FILES 0x4 /* a directory whose layout lets new files be inline */
#define WEFT_STATE_SPREADS 0x8 /* a directory whose new subdirectories the MDT is to place */
#define WEFT_STATE_SPLIT 0x10 /* a directory whose names lie on several MDTs */

/* Pins the inode for the session. */
struct weft_state {
	__le64 seq;
	__u8 mode[WEFT_WIRE_PARTS]; /* held as of seq; NONE is no news */
	__le32 flags;
	struct weft_attr attr;
	/* tail: a file's layout, unless mode[WEFT_CONTENT] is NONE or it is inline and unprepared */
};

/* The STATE that a session gets whose scope calls for capabilities. */
struct weft_vouched_state {
	struct weft_state state;
	__le64 mac;
};

/* An operation's own error is here, so that states can come with it. */
struct weft_result {
	__le64 seq;
	__le64 ino; /* what the name stood for, or was given to; zero for nothing */
	__le32 error; /* of the first change that failed; none after it was tried */
	__le32 done; /* changes that took effect */
};

struct weft_ino_range {
	__le64 first;
	__le64 count;
};

struct weft_inode_call {
	__le64 ino;
};

/* All that the MDT has of the inline file whose STATE it goes with. Zeros follow, up to its size. */
struct weft_data {
	__le64 ino;
	/* tail: the bytes */
};

#define WEFT_LOOKUP_DATA 0x1

struct weft_lookup {
	__le64 dir;
	__le32 flags;
	__le32 reserved;
	/* tail: the name */
};

#define WEFT_FIRST_COOKIE 2 /* after . and .. */
#define WEFT_LAST_COOKIE 0x7ffffffffffffffeULL
#define WEFT_LISTING_END 0x1 /* in a reply */
#define WEFT_LISTING_STATES 0x2 /* a STATE follows each DIRENT of which there is news */
#define WEFT_LISTING_DATA 0x4 /* and DATA follows that */
#define WEFT_LISTING_WRITE 0x8 /* the names are about to be changed */
#define WEFT_LISTING_GUESS 0x10 /* EBUSY, where it would wait for a change across MDTs */

struct weft_listing {
	__le64 dir;
	__le64 cookie; /* the lowest wanted; in a reply, where to go on */
	__le32 flags;
	__le32 reserved;
};

struct weft_dirent {
	__le64 ino;
	__le64 cookie; /* the name's hash, shifted right once and kept within the limits above */
	__le32 mode; /* the type bits */
	__le32 reserved;
	/* tail: the name */
};

struct weft_xattr {
	__le32 name_size;
	__le32 reserved;
	/* tail: the name with its prefix, then the value */
};

enum weft_layout_origin {
	WEFT_LAYOUT_OWN = 1,
	WEFT_LAYOUT_OF_ROOT = 2, /* a directory without a default of its own */
	WEFT_LAYOUT_BUILT_IN = 3,
	WEFT_LAYOUT_INLINE = 4, /* a file's own, for when it outgrows the MDT */
};

struct weft_layout_info {
	__le32 origin;
	__le32 reserved;
	/* tail: the layout */
};

#define WEFT_ANY_MDT 0xffff
#define WEFT_ALL_MDTS 0xffff
#define WEFT_ALL_LEVELS 0xffff
#define WEFT_MAX_SHARDS 128

/* Where a new directory goes. */
struct weft_striping {
	__le16 count; /* of shards, at most one for each MDT. One: not split. Zero: no wish at all */
	__le16 first_mdt; /* that of its inode, or WEFT_ANY_MDT */
	__le16 levels; /* of a default: for how many levels of subdirectories it holds */
	__le16 reserved;
};

/* The MDTs of a split directory, which never change. The first has its inode. */
struct weft_split {
	__le32 count; /* from 2 to WEFT_MAX_SHARDS */
	__le32 reserved;
	/* tail: __le16[count] */
};

/* Shards hold equal ranges of cookies, in order. @cookie is at most WEFT_LAST_COOKIE. */
static inline unsigned int weft_shard_of(__u64 cookie, unsigned int count)
{
	return (cookie >> 31) * count >> 32;
}

/* Each change's time is the client's, and becomes the ctime or mtime of what it touches. */

#define WEFT_CREATE_PREPARE 0x1 /* as WEFT_WANT_PREPARE for the first byte, if an OST has room */
#define WEFT_CREATE_UNNAMED 0x2 /* O_TMPFILE */
#define WEFT_CREATE_INLINE 0x4 /* in a BATCH, only if the layout and the MDT's space allow it */
#define WEFT_CREATE_OVER_QUOTA 0x8 /* it fails: with EEXIST, or else with EDQUOT */

struct weft_create {
	__le64 dir;
	__le64 ino; /* from a range that the session was given */
	struct weft_time time;
	__le32 mode;
	__le32 uid;
	__le32 gid;
	__le32 rdev_major;
	__le32 rdev_minor;
	__le32 flags;
	__le16 name_size;
	__le16 path_size;
	__le32 reserved;
	/* tail: the name, a symbolic link's path, padding to 8 bytes, XATTR..., STRIPING */
};

/* LINK and UNLINK. */
struct weft_link {
	__le64 dir;
	__le64 ino; /* UNLINK: the inode whose permissions the client checked */
	struct weft_time time;
	__le32 flags;
	__le32 reserved;
	/* tail: the name */
};

#define WEFT_UNLINK_DIR 0x1

#define WEFT_RENAME_NOREPLACE 0x1
#define WEFT_RENAME_EXCHANGE 0x2

struct weft_rename {
	__le64 old_dir;
	__le64 new_dir;
	__le64 ino; /* the inodes whose permissions the client checked */
	__le64 replaced_ino;
	struct weft_time time;
	__le32 flags;
	__le32 old_name_size;
	/* tail: the old name, then the new */
};

#define WEFT_SET_MODE 0x01
#define WEFT_SET_UID 0x02
#define WEFT_SET_GID 0x04
#define WEFT_SET_ATIME 0x08 /* a regular file's times are set by COMMIT alone */
#define WEFT_SET_MTIME 0x10

struct weft_setattr {
	__le64 ino;
	struct weft_time time, atime, mtime;
	__le32 valid;
	__le32 mode; /* without the type bits */
	__le32 uid;
	__le32 gid;
	/* tail: XATTR... to store as well, such as the ACL that goes with a new mode */
};

#define WEFT_XATTR_CREATE 0x1
#define WEFT_XATTR_REPLACE 0x2 /* alone or with REMOVE: ENODATA if there is none */
#define WEFT_XATTR_REMOVE 0x4
#define WEFT_XATTR_SET_MODE 0x8

struct weft_set_xattr {
	__le64 ino;
	struct weft_time time;
	__le32 flags;
	__le32 mode;
	/* tail: one XATTR */
};

struct weft_set_layout {
	__le64 ino;
	struct weft_time time;
	/* tail: a template; none removes a directory's default */
};

#define WEFT_COMMIT_SIZE 0x01 /* and blocks */
#define WEFT_COMMIT_MTIME 0x02
#define WEFT_COMMIT_CTIME 0x04
#define WEFT_COMMIT_ATIME 0x08
#define WEFT_COMMIT_SETTLE 0x10 /* clear UNSETTLED, unless prepared again after seq */
#define WEFT_COMMIT_BEGIN_CUT 0x20 /* set TRUNCATING */
#define WEFT_COMMIT_END_CUT 0x40 /* clear it */

/* What the holder of a file's content knows. It never waits. */
struct weft_commit {
	__le64 ino;
	__le64 seq;
	__le64 size;
	__le64 blocks;
	struct weft_time atime, mtime, ctime;
	__le32 flags;
	__le32 reserved;
	/* tail, optional: the layout, for its WEFT_STRIPE_EXISTS flags */
};

#define WEFT_STORE_LEAVE 0x100 /* the objects have the data now; the size is left as it is */

/* As COMMIT, for an inline file. The flags also take COMMIT's for the three times. */
struct weft_store {
	__le64 ino;
	__le32 offset;
	__le32 size;
	struct weft_time atime, mtime, ctime;
	__le32 flags;
	__le32 reserved;
	/* tail: the bytes to write at offset, all below size */
};

struct weft_set_project {
	__le64 ino;
	struct weft_time time;
	__le32 project;
	__le32 reserved;
};

#define WEFT_STRIPING_DEFAULT 0x1 /* for its new subdirectories; else it is itself to split */

struct weft_set_striping {
	__le64 ino;
	struct weft_time time;
	struct weft_striping striping;
	__le32 flags;
	__le32 reserved;
};

/* The objects that BEGIN_MIGRATION named have the data, and are the file's from now on. */
struct weft_end_migration {
	__le64 ino;
	/* tail: their layout, for its WEFT_STRIPE_EXISTS flags */
};

struct weft_set_lock {
	__le64 ino;
	struct weft_lock lock;
};

static_assert(sizeof(struct weft_attr) == 120, "wire format");
static_assert(sizeof(struct weft_state) == 136, "wire format");
static_assert(sizeof(struct weft_result) == 24, "wire format");
static_assert(sizeof(struct weft_listing) == 24, "wire format");
static_assert(sizeof(struct weft_dirent) == 24, "wire format");
static_assert(sizeof(struct weft_create) == 64, "wire format");
static_assert(sizeof(struct weft_link) == 40, "wire format");
static_assert(sizeof(struct weft_rename) == 56, "wire format");
static_assert(sizeof(struct weft_setattr) == 72, "wire format");
static_assert(sizeof(struct weft_set_xattr) == 32, "wire format");
static_assert(sizeof(struct weft_commit) == 88, "wire format");
static_assert(sizeof(struct weft_store) == 72, "wire format");
static_assert(sizeof(struct weft_set_striping) == 40, "wire format");
static_assert(sizeof(struct weft_set_lock) == 40, "wire format");

#endif
