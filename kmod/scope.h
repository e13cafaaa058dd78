/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the mount's key allows. The servers decide; this only keeps the client from asking for more. */
#ifndef WEFT_SCOPE_H
#define WEFT_SCOPE_H

#include <linux/cred.h>

#include "inode.h"

#define WEFT_CAPABILITY_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_capability), 0)

/* Once mount->scope is known. Returns 0 or -ENOMEM. */
int weft_scope_adopt(struct weft_mount *mount);
/* Takes another key of the same scope, if the MDT knows it. */
int weft_scope_change_key(struct weft_mount *mount, struct fs_context *fc, const u8 *key);
/* Shows a server the MDT's word that the inode is in scope, if the key needs that. */
void weft_capability_write(struct weft_writer *writer, const struct weft_inode *wi);

static inline u64 weft_scope_root(const struct weft_scope *scope)
{
	return le64_to_cpu(scope->root) ?: WEFT_ROOT_INO;
}

static inline bool weft_scope_is_read_only(const struct weft_mount *mount)
{
	return le32_to_cpu(mount->scope.flags) & WEFT_SCOPE_READ_ONLY;
}

/* Until weft_squash_end(), a squashed root is nobody. Does not sleep. */
static inline const struct cred *weft_squash_begin(const struct super_block *sb)
{
	const struct cred *nobody = weft_sb(sb)->nobody;

	return nobody && uid_eq(current_fsuid(), GLOBAL_ROOT_UID) ? override_creds(nobody) : NULL;
}

static inline void weft_squash_end(const struct cred *own)
{
	if (own)
		revert_creds(own);
}

static inline bool weft_caller_owns(const struct inode *inode)
{
	const struct cred *own = weft_squash_begin(inode->i_sb);
	bool owns = inode_owner_or_capable(&nop_mnt_idmap, inode);

	weft_squash_end(own);
	return owns;
}

#endif
