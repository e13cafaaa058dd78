/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a key may ask for, and the capabilities that carry an MDT's decision to the OSTs. */
#ifndef WEFT_COMMON_SCOPE_H
#define WEFT_COMMON_SCOPE_H

#include <stdint.h>
#include <weft/wire_settings.h>

#include "lnetlike/user/wnet.h"

/* Each includes those before it. */
enum weft_access {
	WEFT_NO_ACCESS,
	WEFT_MAY_STAT,
	WEFT_MAY_READ,
	WEFT_MAY_WRITE,
};

static_assert(sizeof(struct weft_scope) == sizeof(struct wnet_rights), "one carries the other");

static inline struct weft_scope weft_scope_of(const struct wnet_incoming *incoming)
{
	struct weft_scope scope;

	memcpy(&scope, &incoming->rights, sizeof(scope));
	return scope;
}

static inline bool weft_scope_has(const struct weft_scope *scope, uint32_t flags)
{
	return le32_to_cpu(scope->flags) & flags;
}

static inline bool weft_scope_is_confined(const struct weft_scope *scope)
{
	return le64_to_cpu(scope->root) > WEFT_ROOT_INO;
}

static inline bool weft_scope_needs_capabilities(const struct weft_scope *scope)
{
	return weft_scope_is_confined(scope) || weft_scope_has(scope, WEFT_SCOPE_ROOT_SQUASH);
}

/* Whether such a request may be sent at all. Only a full key administers. */
bool weft_scope_allows(const struct weft_scope *scope, unsigned int opcode);

__le64 weft_capability_sign(const uint8_t key[WEFT_MAC_KEY_SIZE], const struct weft_scope *scope,
			    __le64 ino, enum weft_access access);
/* What @capability, which may be NULL, gives to that inode. */
enum weft_access weft_capability_check(const uint8_t key[WEFT_MAC_KEY_SIZE],
				       const struct weft_scope *scope, __le64 ino,
				       const struct weft_capability *capability);

#endif
