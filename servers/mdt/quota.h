/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The usage and the limits of every user, group and project, and what sessions may add to it. */
#ifndef WEFT_MDT_QUOTA_H
#define WEFT_MDT_QUOTA_H

#include "servers/mdt/session.h"

/* Counts all inodes anew if the stored usage is not complete. */
int mdt_quotas_load(struct mdt *mdt);
void mdt_quotas_free(struct mdt *mdt);
/* Has the next start count them. */
void mdt_quotas_doubt(struct mdt *mdt);

/* Nothing, for a shard. */
struct mdt_charge mdt_charge_of(const struct mdt *mdt, const struct weft_attr *attr);
/* As an inode is written: moves the usage by what has changed. */
void mdt_quota_recharge(struct mdt *mdt, struct mdt_inode *inode);
void mdt_quotas_store(struct mdt *mdt);
/* Returns 0, or -EDQUOT if one of these ids may have no more inodes. */
int mdt_quota_check_inode(struct mdt *mdt, const uint32_t ids[WEFT_QUOTA_TYPES]);

int mdt_serve_quota_grant(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_get_usage(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_get_quota(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_set_quota(struct mdt *mdt, struct mdt_request *request);

#endif
