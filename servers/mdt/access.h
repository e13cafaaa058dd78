/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a session with a restricted key may do.
 *
 * Its client can name any user, so squashing root protects exactly what belongs to root.
 */
#ifndef WEFT_MDT_ACCESS_H
#define WEFT_MDT_ACCESS_H

#include "servers/common/scope.h"
#include "servers/mdt/lease.h"

/* These return 0 or an error. The first is for all of a request but its changes. */
int mdt_access_check_request(struct mdt *mdt, const struct mdt_request *request);
int mdt_access_check_change(struct mdt *mdt, const struct mdt_request *request,
			    const struct weft_record *change);
/* For a name that is to go. */
int mdt_access_check_sticky(const struct mdt_request *request, const struct mdt_inode *dir,
			    const struct mdt_inode *inode);

bool mdt_xattrs_have_acl(struct mdt_bytes xattrs);
bool mdt_has_acl(struct mdt *mdt, struct mdt_inode *inode);
/* R_OK, W_OK and X_OK, as far as any user that the client may name has them. */
unsigned int mdt_access_rights(struct mdt *mdt, const struct weft_scope *scope,
			       struct mdt_inode *inode);
/* Adds to the reply, if its scope needs that, the proof that an inode with no STATE lies in it. */
void mdt_access_vouch(struct mdt *mdt, struct mdt_request *request, __le64 ino);

/* What it may do with the data of an inode in its scope. */
enum weft_access mdt_access_to(struct mdt *mdt, const struct weft_scope *scope,
			       struct mdt_inode *inode);
/* Whether it may change the inode's mode, owners and names as it likes. */
bool mdt_access_owns(const struct weft_scope *scope, const struct mdt_inode *inode);
/* Of a RECLAIM: what the session has shown that it had. @capability may be NULL. */
enum weft_access mdt_access_reclaimed(struct mdt *mdt, const struct mdt_session *session,
				      struct mdt_inode *inode,
				      const struct weft_capability *capability);
__le64 mdt_access_sign(struct mdt *mdt, const struct mdt_hold *hold);

#endif
