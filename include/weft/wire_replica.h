/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* A target's replicas, in the map and among themselves. Documentation/replication.rst has the rules. */
#ifndef WEFT_WIRE_REPLICA_H
#define WEFT_WIRE_REPLICA_H

#include <weft/wire_mgt.h>
#include <weft/wire_ost.h>

#define WEFT_MAX_REPLICAS 3
#define WEFT_DOMAIN_MAX 63
#define WEFT_EUNLISTED EUNATCH /* to the REGISTER of a member: its target has no replicas */

#define WEFT_APPLICANT_JOINS 0x1 /* a new replica of the target that the REGISTER names */
#define WEFT_APPLICANT_IS_MEMBER 0x2 /* its directory has been one of that target's replicas */

/* In the REGISTER of a weftd that knows of replicas. */
struct weft_applicant {
	char domain[WEFT_DOMAIN_MAX + 1]; /* what fails together; padded with NULs */
	__le32 flags;
	__le32 reserved;
};

#define WEFT_REPLICAS_STARTED 0x1 /* a primary has claimed an epoch */
#define WEFT_REPLICAS_HANDED_OVER 0x2 /* no earlier primary still serves */

/* It follows the TARGET of a target that has been given a replica. */
struct weft_replicas {
	__le32 primary; /* a member's number */
	__le32 next_number;
	__le32 flags;
	__le32 reserved;
	/* tail: MEMBER... */
};

#define WEFT_MEMBER_IN_SYNC 0x1 /* it has all that was acknowledged */
#define WEFT_MEMBER_NEW 0x2 /* it has never been in sync */

struct weft_member {
	__u8 uuid[WEFT_UUID_SIZE]; /* its directory's */
	char domain[WEFT_DOMAIN_MAX + 1];
	__le64 behind_since; /* seconds since 1970 on the MGS, unless it is in sync */
	__le32 number; /* not used again */
	__le32 flags;
	/* tail: struct wnet_addr[] */
};

/* The first three start an epoch. */
enum weft_motion_verb {
	WEFT_MOTION_CLAIM = 1, /* by a member that is in sync */
	WEFT_MOTION_HAND_OVER = 2, /* to one, by a primary that has stopped serving */
	WEFT_MOTION_FORCE = 3, /* by an administrator, to any that is not new */
	WEFT_MOTION_DROP = 4,
	WEFT_MOTION_ADMIT = 5,
	WEFT_MOTION_REMOVE = 6,
};

struct weft_motion {
	__le64 version; /* that the target's entry must still have */
	__le32 target;
	__le32 verb;
	__le32 member;
	__le32 reserved;
};

/* In the settings. */
struct weft_replication {
	__le64 rate; /* of each catch-up, in bytes a second; zero: a share of the time */
	__le32 min_copies; /* zero is one */
	__le32 reserved;
};

#define WEFT_STANDING_LINKED 0x1
#define WEFT_STANDING_CATCHING_UP 0x2

/* What a primary knows of another member. */
struct weft_standing {
	__le64 done, total; /* steps of its catch-up */
	__le64 bytes; /* that its latest catch-up has copied */
	__le32 member;
	__le32 flags;
	__le32 error; /* that ended its last link, or zero */
	__le32 reserved;
};

#define WEFT_ROLE_SERVES 0x1 /* it is the primary, and has its lease */
#define WEFT_ROLE_IS_SHORT 0x2 /* of copies, so writes wait */

struct weft_role {
	__le32 member;
	__le32 flags;
};

/*
 * In each request of a primary to a follower. A generation is the epoch in the upper half, and a
 * count that rises with time in the lower. A link's id is the generation in which it began.
 */
struct weft_link_head {
	__le64 id;
	__le64 generation; /* of a change; in a BEAT, that below which marks may go */
	__le64 number; /* counts those that send bulk; apart from them, other CHANGE_OBJECTs */
	__le32 member; /* the follower */
	__le32 reserved;
};

#define WEFT_BOOKMARK_MAX 72

/* How far a walk over a target has come. Zeros are its start. */
struct weft_bookmark {
	__le32 part; /* a directory of objects, or a column family */
	__le32 size;
	__u8 key[WEFT_BOOKMARK_MAX];
};

/* An OST's marks: what may differ between replicas. */
#define WEFT_REGION_SIZE (16 << 20) /* a mark also covers the first MiB of the next region */
#define WEFT_WHOLE_OBJECT (~0ULL)
#define WEFT_ALL_OBJECTS (~1ULL) /* with an id of zeros */

struct weft_mark {
	struct weft_object_id object;
	__le64 region;
};

#define WEFT_CHANGE_COPIES 0x1 /* it mends what is marked already, and needs no mark */
#define WEFT_CHANGE_RESIZES 0x2 /* a CUT that creates and lengthens too */
#define WEFT_CHANGE_DAMAGED 0x4 /* a WRITE of one block that must not get a good checksum */

struct weft_object_change {
	struct weft_object_id object;
	__le64 offset, length;
	__le32 opcode; /* WRITE, CUT, PUNCH, ALLOCATE or DESTROY */
	__le32 flags;
};

#define WEFT_DIGEST_CHUNK (1 << 20)
#define WEFT_MAX_DIGESTS (WEFT_REGION_SIZE / WEFT_DIGEST_CHUNK + 1)

struct weft_digests {
	__le64 size; /* WEFT_NO_DATA if the object is absent */
	__le64 next_data; /* after the range, or WEFT_NO_DATA */
	/* CRC-64/XZ of each chunk, padded with zeros; zero for a hole. */
	__le64 of[WEFT_MAX_DIGESTS];
};

#define WEFT_BATCH_GOES_ON 0x1 /* the next request belongs to the same atomic write */
#define WEFT_BATCH_UNMARKED 0x2

/* A piece of an MDT's writes. Its bulk has ENTRY, ERASURE and ERASED_SPAN. */
struct weft_batch_piece {
	__le32 flags;
	__le32 flushes; /* a hint: a bit for each family that the primary has begun to flush */
};

/* The keys of one family from the first on, and before the second unless that is of the next. */
struct weft_erased_span {
	struct weft_bookmark from, to;
};

static_assert(sizeof(struct weft_applicant) == 72, "wire format");
static_assert(sizeof(struct weft_replicas) == 16, "wire format");
static_assert(sizeof(struct weft_member) == 96, "wire format");
static_assert(sizeof(struct weft_motion) == 24, "wire format");
static_assert(sizeof(struct weft_replication) == 16, "wire format");
static_assert(sizeof(struct weft_standing) == 40, "wire format");
static_assert(sizeof(struct weft_link_head) == 32, "wire format");
static_assert(sizeof(struct weft_bookmark) == 80, "wire format");
static_assert(sizeof(struct weft_mark) == 24, "wire format");
static_assert(sizeof(struct weft_object_change) == 40, "wire format");
static_assert(sizeof(struct weft_digests) == 152, "wire format");

#endif
