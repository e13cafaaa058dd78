// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/access.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <weft/wire_ost.h>
#include "servers/mdt/xattr.h"

#define ACL_NAME "system.posix_acl_access"

static bool is_read_only(const struct weft_scope *scope)
{
	return weft_scope_has(scope, WEFT_SCOPE_READ_ONLY);
}

static bool is_squashed(const struct weft_scope *scope)
{
	return weft_scope_has(scope, WEFT_SCOPE_ROOT_SQUASH);
}

bool mdt_access_owns(const struct weft_scope *scope, const struct mdt_inode *inode)
{
	return !is_read_only(scope) && (!is_squashed(scope) || inode->stored.attr.uid);
}

static bool has_name_like(struct mdt_bytes xattrs, const char *prefix)
{
	struct weft_reader reader = weft_reader(xattrs.data, xattrs.size);
	const struct weft_xattr *xattr;

	while ((xattr = weft_read_type(&reader, WEFT_REC_XATTR, sizeof(*xattr))))
		if (MIN(le32_to_cpu(xattr->name_size), mdt_tail(xattr).size) >= strlen(prefix) &&
		    !memcmp(mdt_tail(xattr).data, prefix, strlen(prefix)))
			return true;
	return false;
}

bool mdt_xattrs_have_acl(struct mdt_bytes xattrs)
{
	return has_name_like(xattrs, ACL_NAME);
}

bool mdt_has_acl(struct mdt *mdt, struct mdt_inode *inode)
{
	struct mdt_bytes xattrs;
	bool found;

	if (mdt_is_far(mdt, mdt_ino(inode)))
		return inode->directory &&
		       le32_to_cpu(inode->directory->stored.flags) & WEFT_DIRECTORY_HAS_ACL;
	found = !mdt_xattrs_read(mdt, inode, &xattrs) && mdt_xattrs_have_acl(xattrs);
	free(xattrs.data);
	return found;
}

unsigned int mdt_access_rights(struct mdt *mdt, const struct weft_scope *scope,
			       struct mdt_inode *inode)
{
	unsigned int rights = R_OK | W_OK | X_OK, group = (mdt_mode(inode) & S_IRWXG) >> 3;

	if (is_squashed(scope) && !inode->stored.attr.uid) {
		rights = mdt_mode(inode) & S_IRWXO;
		if (group & ~rights && (inode->stored.attr.gid || mdt_has_acl(mdt, inode)))
			rights |= group;
	}
	return is_read_only(scope) ? rights & ~W_OK : rights;
}

enum weft_access mdt_access_to(struct mdt *mdt, const struct weft_scope *scope,
			       struct mdt_inode *inode)
{
	unsigned int rights = mdt_access_rights(mdt, scope, inode);

	/* A client reads what it runs, and the rest of a page that it writes. */
	return rights & W_OK ? WEFT_MAY_WRITE : rights ? WEFT_MAY_READ : WEFT_MAY_STAT;
}

/* A lease that was granted lasts, so that what was written under it can be stored. */
__le64 mdt_access_sign(struct mdt *mdt, const struct mdt_hold *hold)
{
	const struct weft_scope *scope = &hold->session->scope;
	bool writing = hold->prepared || mdt_held(hold, WEFT_CONTENT) == WEFT_WRITE;

	return weft_capability_sign(mdt->settings->mac_key, scope, hold->inode->stored.attr.ino,
				    writing ? WEFT_MAY_WRITE :
					      mdt_access_to(mdt, scope, hold->inode));
}

void mdt_access_vouch(struct mdt *mdt, struct mdt_request *request, __le64 ino)
{
	const struct weft_scope *scope = &request->call.scope;
	struct weft_capability *capability;

	if (!ino || !weft_scope_needs_capabilities(scope))
		return;
	capability = mdt_reply_add(request, WEFT_REC_CAPABILITY, sizeof(*capability));
	capability->ino = ino;
	capability->mac = weft_capability_sign(mdt->settings->mac_key, scope, ino, WEFT_MAY_STAT);
}

enum whereabouts {
	OUTSIDE,
	INSIDE,
	UNKNOWN, /* its parents lead to another MDT */
};

static enum whereabouts locate(struct mdt *mdt, const struct weft_scope *scope, uint64_t ino)
{
	for (uint64_t depth = 0; ino != le64_to_cpu(scope->root); depth++) {
		struct mdt_inode *dir;

		if (ino != WEFT_ROOT_INO && mdt_is_far(mdt, ino))
			return UNKNOWN;
		if (ino == WEFT_ROOT_INO || depth > mdt->nr_inodes ||
		    mdt_inode_peek(mdt, ino, &dir))
			return OUTSIDE;
		ino = le64_to_cpu(dir->stored.parent);
	}
	return INSIDE;
}

enum weft_access mdt_access_reclaimed(struct mdt *mdt, const struct mdt_session *session,
				      struct mdt_inode *inode,
				      const struct weft_capability *capability)
{
	const struct weft_scope *scope = &session->scope;
	enum weft_access access = mdt_access_to(mdt, scope, inode), shown;

	if (!weft_scope_needs_capabilities(scope))
		return access;
	shown = weft_capability_check(mdt->settings->mac_key, scope, inode->stored.attr.ino,
				      capability);
	/* One that was born in the log came with no STATE. */
	if (!shown && weft_scope_is_confined(scope) &&
	    !mdt_session_was_given(session, mdt_ino(inode)) &&
	    !(mdt_is_dir(inode) && locate(mdt, scope, mdt_ino(inode)) == INSIDE))
		return WEFT_NO_ACCESS;
	return MAX(access, shown);
}

static bool is_vouched_for(struct mdt *mdt, const struct mdt_request *request, uint64_t ino)
{
	struct weft_reader reader = weft_reader(request->call.body, request->call.body_size);
	const struct weft_capability *capability;

	while ((capability = weft_read_type(&reader, WEFT_REC_CAPABILITY, sizeof(*capability))))
		if (le64_to_cpu(capability->ino) == ino || !mdt->several)
			break;
	return weft_capability_check(mdt->settings->mac_key, &request->call.scope, cpu_to_le64(ino),
				     capability);
}

/* A file has no way up, so a pin or a capability has to show where it was found. */
static bool is_in_scope(struct mdt *mdt, const struct mdt_request *request, uint64_t ino,
			bool has_parent)
{
	const struct weft_scope *scope = &request->call.scope;
	enum whereabouts whereabouts;

	if (!weft_scope_is_confined(scope))
		return true;
	whereabouts = has_parent ? locate(mdt, scope, ino) : UNKNOWN;
	if (whereabouts != UNKNOWN)
		return whereabouts == INSIDE;
	return mdt_hold_find(mdt, request->session, ino) || is_vouched_for(mdt, request, ino);
}

static int get(struct mdt *mdt, const struct mdt_request *request, __le64 ino,
	       struct mdt_inode **inode)
{
	int error = mdt_inode_get(mdt, le64_to_cpu(ino), inode);

	if (error)
		return error;
	return is_in_scope(mdt, request, le64_to_cpu(ino),
			   mdt_is_dir(*inode) && mdt_nlink(*inode)) ?
		       0 :
		       -ESTALE;
}

/* The rights to a far inode that has no shard here are checked by the plan that involves it. */
static int need(struct mdt *mdt, const struct mdt_request *request, __le64 ino, unsigned int rights)
{
	struct mdt_inode *inode;
	int error = 0;

	if (!mdt_is_far(mdt, le64_to_cpu(ino)))
		error = get(mdt, request, ino, &inode);
	else if (!is_in_scope(mdt, request, le64_to_cpu(ino), true))
		return -ESTALE;
	else if (le64_to_cpu(ino) == WEFT_ROOT_INO || mdt_piece_get(mdt, le64_to_cpu(ino), &inode))
		return 0;
	if (error || !(rights & ~mdt_access_rights(mdt, &request->call.scope, inode)))
		return error;
	return rights & W_OK && is_read_only(&request->call.scope) ? -EROFS : -EACCES;
}

static int check_lookup(struct mdt *mdt, const struct mdt_request *request,
			const struct weft_lookup *lookup)
{
	struct mdt_bytes name = mdt_tail(lookup);
	const struct weft_scope *scope = &request->call.scope;

	if (name.size == 2 && !memcmp(name.data, "..", 2) &&
	    (lookup->dir == scope->root ||
	     (weft_scope_is_confined(scope) &&
	      locate(mdt, scope, le64_to_cpu(lookup->dir)) != INSIDE)))
		return -ESTALE;
	return need(mdt, request, lookup->dir, X_OK);
}

static int check_read(struct mdt *mdt, const struct mdt_request *request,
		      const struct weft_extent *extent)
{
	struct mdt_inode *file;
	int error = get(mdt, request, extent->object.ino, &file);

	if (error || mdt_access_to(mdt, &request->call.scope, file) >= WEFT_MAY_READ)
		return error;
	return mdt_held(mdt_hold_find(mdt, request->session, mdt_ino(file)), WEFT_CONTENT) ==
			       WEFT_WRITE ?
		       0 :
		       -EACCES;
}

/* Each handler takes the first record of its type, as this does. */
int mdt_access_check_request(struct mdt *mdt, const struct mdt_request *request)
{
	const struct weft_lookup *lookup =
		mdt_request_find(request, WEFT_REC_LOOKUP, sizeof(*lookup));
	const struct weft_want *want = mdt_request_find(request, WEFT_REC_WANT, sizeof(*want));
	const struct weft_listing *listing =
		mdt_request_find(request, WEFT_REC_LISTING, sizeof(*listing));
	const struct weft_inode_call *call =
		mdt_request_find(request, WEFT_REC_INODE, sizeof(*call));
	const struct weft_extent *extent =
		mdt_request_find(request, WEFT_REC_EXTENT, sizeof(*extent));
	const struct weft_set_lock *lock =
		mdt_request_find(request, WEFT_REC_SET_LOCK, sizeof(*lock));
	int error = 0;

	if (!request->session)
		return call ? -WEFT_EEVICTED : 0;
	if (lookup)
		error = check_lookup(mdt, request, lookup);
	if (want && !error)
		error = need(mdt, request, want->ino, want->content == WEFT_WRITE ? W_OK : 0);
	if (listing && !error)
		error = need(mdt, request, listing->dir, listing->flags ? R_OK | X_OK : R_OK);
	if (call && !error)
		error = need(mdt, request, call->ino, 0);
	if (extent && !error)
		error = check_read(mdt, request, extent);
	if (lock && !error)
		error = need(mdt, request, lock->ino, 0);
	return error;
}

static bool has_privileged_xattr(struct mdt_bytes xattrs)
{
	return has_name_like(xattrs, "trusted.") || has_name_like(xattrs, "security.");
}

static bool is_for_root(struct mdt *mdt, const struct weft_create *create)
{
	size_t skip = WEFT_ALIGN(le16_to_cpu(create->name_size) + le16_to_cpu(create->path_size));
	struct mdt_bytes xattrs = mdt_tail(create);
	uint32_t mode = le32_to_cpu(create->mode);
	struct mdt_inode *dir;

	skip = MIN(skip, xattrs.size);
	if (!create->uid || (!create->gid && mode & S_ISGID && !S_ISDIR(mode)) || S_ISCHR(mode) ||
	    S_ISBLK(mode) ||
	    has_privileged_xattr(
		    (struct mdt_bytes){ (char *)xattrs.data + skip, xattrs.size - skip }))
		return true;
	return !create->gid && (mdt_piece_peek(mdt, le64_to_cpu(create->dir), &dir) ||
				!(mdt_mode(dir) & S_ISGID) || dir->stored.attr.gid);
}

/* Whether this mode would let a program run with root's group. */
static bool is_setgid_root(struct mdt *mdt, __le64 ino, __le32 mode)
{
	struct mdt_inode *inode;

	return le32_to_cpu(mode) & S_ISGID && !mdt_inode_peek(mdt, le64_to_cpu(ino), &inode) &&
	       !mdt_is_dir(inode) && !inode->stored.attr.gid;
}

static bool gives_to_root(struct mdt *mdt, const struct weft_setattr *set)
{
	uint32_t valid = le32_to_cpu(set->valid);
	struct mdt_inode *inode;

	if (valid & WEFT_SET_MODE && !(valid & WEFT_SET_GID && set->gid) &&
	    is_setgid_root(mdt, set->ino, set->mode))
		return true;
	return has_privileged_xattr(mdt_tail(set)) || (valid & WEFT_SET_UID && !set->uid) ||
	       (valid & WEFT_SET_GID && !set->gid &&
		(mdt_inode_peek(mdt, le64_to_cpu(set->ino), &inode) || inode->stored.attr.gid));
}

static bool only_root_may(struct mdt *mdt, const struct weft_record *change)
{
	const struct weft_set_xattr *set = (const void *)(change + 1);

	switch (le16_to_cpu(change->type)) {
	case WEFT_REC_CREATE:
		return is_for_root(mdt, (const void *)(change + 1));
	case WEFT_REC_SETATTR:
		return gives_to_root(mdt, (const void *)(change + 1));
	case WEFT_REC_SET_XATTR:
		if (le32_to_cpu(set->flags) & WEFT_XATTR_SET_MODE &&
		    is_setgid_root(mdt, set->ino, set->mode))
			return true;
		return !(le32_to_cpu(set->flags) & WEFT_XATTR_REMOVE) &&
		       has_privileged_xattr(mdt_tail(set));
	default:
		return false;
	}
}

static int need_to_own(struct mdt *mdt, const struct mdt_request *request, __le64 ino)
{
	struct mdt_inode *inode;

	return get(mdt, request, ino, &inode)			    ?:
		       mdt_access_owns(&request->call.scope, inode) ? 0 :
								      -EPERM;
}

static int check_inodes(struct mdt *mdt, const struct mdt_request *request,
			const struct weft_record *change)
{
	const struct weft_setattr *set = (const void *)(change + 1);
	const struct weft_rename *rename = (const void *)(change + 1);
	const struct weft_link *link = (const void *)(change + 1);
	const __le64 *subject = (const void *)(change + 1); /* each begins with an inode's number */

	switch (le16_to_cpu(change->type)) {
	case WEFT_REC_CREATE:
	case WEFT_REC_UNLINK:
		return need(mdt, request, *subject, W_OK | X_OK);
	case WEFT_REC_LINK:
		return need(mdt, request, link->dir, W_OK | X_OK) ?:
			       need(mdt, request, link->ino, R_OK | W_OK);
	case WEFT_REC_RENAME:
		return need(mdt, request, rename->old_dir, W_OK | X_OK) ?:
			       need(mdt, request, rename->new_dir, W_OK | X_OK);
	case WEFT_REC_SETATTR:
		if (!(le32_to_cpu(set->valid) & ~(WEFT_SET_ATIME | WEFT_SET_MTIME)) &&
		    !mdt_tail(set).size)
			return need(mdt, request, set->ino, W_OK);
		return need_to_own(mdt, request, set->ino);
	case WEFT_REC_SET_XATTR:
	case WEFT_REC_SET_LAYOUT:
	case WEFT_REC_SET_STRIPING:
		return need_to_own(mdt, request, *subject);
	case WEFT_REC_SET_LOCK:
		return need(mdt, request, *subject, 0);
	default:
		return 0; /* it needs a lease on the content */
	}
}

int mdt_access_check_change(struct mdt *mdt, const struct mdt_request *request,
			    const struct weft_record *change)
{
	const struct weft_scope *scope = &request->call.scope;
	unsigned int type = le16_to_cpu(change->type);

	if (!scope->root)
		return 0;
	if (is_read_only(scope) && type != WEFT_REC_SET_LOCK && type != WEFT_REC_COMMIT)
		return -EROFS;
	if (type == WEFT_REC_REPAIR || type == WEFT_REC_SET_PROJECT ||
	    (is_squashed(scope) && only_root_may(mdt, change)))
		return -EPERM;
	/* These fail without WRITE on all that they alter, which was checked as it was granted. */
	if (request->call.opcode == WEFT_OP_LOG && type != WEFT_REC_SET_LAYOUT &&
	    type != WEFT_REC_SET_XATTR && type != WEFT_REC_SET_STRIPING)
		return 0;
	return check_inodes(mdt, request, change);
}

int mdt_access_check_sticky(const struct mdt_request *request, const struct mdt_inode *dir,
			    const struct mdt_inode *inode)
{
	const struct weft_scope *scope = &request->call.scope;

	if (!inode || !(mdt_mode(dir) & S_ISVTX) || mdt_access_owns(scope, dir))
		return 0;
	return mdt_access_owns(scope, inode) ? 0 : -EPERM;
}
