/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What users, groups and projects use, and may use. */
#ifndef WEFT_WIRE_QUOTA_H
#define WEFT_WIRE_QUOTA_H

#include <weft/wire.h>

enum weft_quota_type {
	WEFT_QUOTA_USER,
	WEFT_QUOTA_GROUP,
	WEFT_QUOTA_PROJECT,
	WEFT_QUOTA_TYPES,
};

enum weft_resource {
	WEFT_BYTES,
	WEFT_INODES,
	WEFT_RESOURCES,
};

#define WEFT_QUOTA_MAX (1ULL << 62) /* of any amount, limit or time */

struct weft_quota_figures {
	__le64 used;
	__le64 soft, hard; /* zero is no limit */
	__le64 due; /* when the soft limit, which is passed, becomes hard; else zero */
	__le64 grace; /* seconds, and the same for all of a type */
};

#define WEFT_QUOTA_SET_SOFT(resource) (0x01 << (resource))
#define WEFT_QUOTA_SET_HARD(resource) (0x04 << (resource))
#define WEFT_QUOTA_SET_GRACE(resource) (0x10 << (resource)) /* for id zero, which has no limits */

struct weft_quota {
	__le32 id;
	__u8 type;
	__u8 set; /* in SET_QUOTA */
	__le16 reserved;
	struct weft_quota_figures of[WEFT_RESOURCES];
};

#define WEFT_QUOTA_SECONDS 10 /* in which to spend a grant */
#define WEFT_QUOTA_UNLIMITED (~0ULL)
#define WEFT_QUOTA_CONTENDED 0x1 /* others' grants or removed files are in the way: ask again */

/* Replaces the session's grant for an id by kept and given. */
struct weft_quota_grant {
	__le32 id;
	__u8 type;
	__u8 flags; /* in a reply */
	__le16 reserved;
	__le64 kept[WEFT_RESOURCES]; /* for calls that are under way */
	__le64 needed[WEFT_RESOURCES];
	__le64 given[WEFT_RESOURCES]; /* in a request, the most that is wanted */
};

/* An unsettled file has taken about this many more bytes, all of them below end. */
struct weft_growth {
	__le64 ino;
	__le64 bytes;
	__le64 end;
};

static_assert(sizeof(struct weft_quota) == 88, "wire format");
static_assert(sizeof(struct weft_quota_grant) == 56, "wire format");
static_assert(sizeof(struct weft_growth) == 24, "wire format");

#endif
