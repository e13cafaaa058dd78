// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/common/scope.h"

#include <sodium.h>
#include <weft/opcodes.h>

static_assert(crypto_shorthash_KEYBYTES == WEFT_MAC_KEY_SIZE, "SipHash-2-4");

bool weft_scope_allows(const struct weft_scope *scope, unsigned int opcode)
{
	return !scope->root || (weft_opcode_name(opcode) && opcode != WEFT_OP_SET_QUOTA);
}

__le64 weft_capability_sign(const uint8_t key[WEFT_MAC_KEY_SIZE], const struct weft_scope *scope,
			    __le64 ino, enum weft_access access)
{
	const __le64 words[] = { ino, scope->root, cpu_to_le64(le32_to_cpu(scope->flags)),
				 cpu_to_le64(access) };
	__le64 mac;

	crypto_shorthash((uint8_t *)&mac, (const uint8_t *)words, sizeof(words), key);
	return mac;
}

enum weft_access weft_capability_check(const uint8_t key[WEFT_MAC_KEY_SIZE],
				       const struct weft_scope *scope, __le64 ino,
				       const struct weft_capability *capability)
{
	enum weft_access access = capability ? WEFT_MAY_WRITE : WEFT_NO_ACCESS;

	while (access && capability->mac != weft_capability_sign(key, scope, ino, access))
		access--;
	return access;
}
