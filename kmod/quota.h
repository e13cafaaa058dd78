/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Spends the MDT's grants of quota, so that EDQUOT comes from the call and write-back stays free.
 * All of these may ask the MDT and wait for other clients: hold no use.
 */
#ifndef WEFT_QUOTA_H
#define WEFT_QUOTA_H

#include "inode.h"

struct weft_account;

/* What one call has set aside. It begins zeroed, and may be ended whether or not it was granted. */
struct weft_claim {
	struct weft_account *accounts[WEFT_QUOTA_TYPES];
	u64 taken[WEFT_QUOTA_TYPES][WEFT_RESOURCES];
	u64 amounts[WEFT_RESOURCES];
	bool is_fault; /* others' claims may need the mmap lock, so it gives -EAGAIN for a wait */
};

void weft_quotas_init(struct weft_mount *mount);
/* Once the cluster has stopped. */
void weft_quotas_destroy(struct weft_mount *mount);

/* For new inodes, or a new owner. An id of zero has no limits. */
int weft_quota_claim(struct weft_mount *mount, struct weft_claim *claim,
		     const u32 ids[WEFT_QUOTA_TYPES], u64 bytes, u64 inodes);
void weft_quota_end(struct weft_mount *mount, struct weft_claim *claim, bool spent);

/* Never refuses, but leaves in claim->amounts only as much as every id has room for. */
int weft_quota_claim_some(struct weft_mount *mount, struct weft_claim *claim, const u32 *ids,
			  u64 bytes, u64 inodes);
/* Before a refusal, has the MDT's estimates give way to the truth. */
int weft_quota_tell_all(struct weft_mount *mount);
/* An unsettled file has taken so many more bytes, all of them below @end. */
void weft_quota_note_growth(struct weft_inode *wi, u64 bytes, u64 end);

/* Takes the type and the id. The usage includes what this client has done. */
int weft_quota_get(struct weft_mount *mount, struct weft_quota *quota);
int weft_quota_set(struct weft_mount *mount, const struct weft_quota *quota);

static inline bool weft_has_quotas(const struct weft_mount *mount, enum weft_quota_type type)
{
	return READ_ONCE(mount->quotas.limited) & WEFT_ALLOWANCE_QUOTA(type);
}

#endif
