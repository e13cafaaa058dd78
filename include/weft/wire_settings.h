/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What administrators set for a whole filesystem. The MGT keeps it, and every weftd follows. */
#ifndef WEFT_WIRE_SETTINGS_H
#define WEFT_WIRE_SETTINGS_H

#include <weft/layout.h>

#define WEFT_MAX_SETTINGS (256 << 10) /* bytes */
#define WEFT_MAX_LIMITS 256
#define WEFT_MAX_KEYS 256
#define WEFT_KEY_NAME_MAX 31
#define WEFT_MAC_KEY_SIZE 16

struct weft_settings_head {
	__le64 version;
	__le32 last_pool;
	__le32 reserved;
};

enum weft_limit_kind {
	WEFT_LIMIT_JOB = 1,
	WEFT_LIMIT_CLIENT = 2,
};

#define WEFT_LIMIT_MAX (1ULL << 40)

/* On each weftd. A rate of zero is no limit. */
struct weft_limit {
	__le64 operations, bytes; /* a second */
	__le32 kind;
	__le32 reserved;
	/* A job's name, or a client's 16 bytes of IP; padded with NULs. */
	__u8 subject[WEFT_JOB_MAX];
};

/* There is one for each full key, and all hold the same. With none, a weftd has only its own. */
struct weft_key_ring {
	__u8 nonce[24];
	/* tail: libsodium's secretbox of the key of capabilities, and then KEY... */
};

struct weft_key {
	__u8 secret[WNET_KEY_SIZE];
	struct weft_scope scope;
	char name[WEFT_KEY_NAME_MAX + 1]; /* padded with NULs */
	/* tail: the path that the scope's root had when the key was added */
};

static_assert(sizeof(struct weft_settings_head) == 16, "wire format");
static_assert(sizeof(struct weft_limit) == 56, "wire format");
static_assert(sizeof(struct weft_key) == 80, "wire format");

#endif
