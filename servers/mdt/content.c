// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/content.h"

#include "servers/mdt/access.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/facts.h"
#include "servers/mdt/locks.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/placement.h"
#include "servers/mdt/reserve.h"

#define WANT_FLAGS \
	(WEFT_WANT_IDENTITY | WEFT_WANT_MAY_DIRECT | WEFT_WANT_PREPARE | WEFT_WANT_MAY_INLINE)
#define COMMIT_CUT (WEFT_COMMIT_BEGIN_CUT | WEFT_COMMIT_END_CUT)
#define COMMIT_TIMES (WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME | WEFT_COMMIT_ATIME)
#define COMMIT_FLAGS (WEFT_COMMIT_SIZE | COMMIT_TIMES | WEFT_COMMIT_SETTLE | COMMIT_CUT)

static void unsettle(struct mdt *mdt, struct mdt_inode *file)
{
	if (mdt_has(file, WEFT_ATTR_UNSETTLED))
		return;
	mdt_set_flag(file, WEFT_ATTR_UNSETTLED, true);
	mdt_inode_dirty(mdt, file);
}

static bool is_placed(const struct mdt_inode *file, uint64_t start, uint64_t end)
{
	return weft_layout_is_placed(file->tail.data, file->tail.size, start, end);
}

void mdt_prepare(struct mdt *mdt, struct mdt_hold *hold, uint64_t start, uint64_t end)
{
	if (!is_placed(hold->inode, start, end))
		mdt_place(mdt, hold->inode, start, end);
	/* Where the inline data will go. */
	if (mdt_has(hold->inode, WEFT_ATTR_INLINE) && !is_placed(hold->inode, 0, 1))
		mdt_place(mdt, hold->inode, 0, 1);
	unsettle(mdt, hold->inode);
	mdt_set_prepared(hold, true);
}

static enum weft_mode choose_mode(struct mdt_request *request, const struct weft_want *want,
				  const struct mdt_inode *file, const struct mdt_hold *own)
{
	enum weft_mode held =
		mdt_is_recalling(own, WEFT_CONTENT) ? WEFT_NONE : mdt_held(own, WEFT_CONTENT);
	/* Holders that are all under recall are no group to join. */
	bool shared = file->held[WEFT_CONTENT][WEFT_DIRECT] > file->recalling[WEFT_CONTENT];

	if (held == WEFT_WRITE)
		return WEFT_WRITE;
	if (!(le32_to_cpu(want->flags) & WEFT_WANT_MAY_DIRECT) ||
	    mdt_has(file, WEFT_ATTR_TRUNCATING | WEFT_ATTR_INLINE))
		return want->content;
	/* It stays so, also when placing a component then takes the content from the others. */
	if (shared && want->content == WEFT_WRITE)
		request->shares_with_writer = true;
	if (shared || (want->content == WEFT_WRITE && request->shares_with_writer))
		return WEFT_DIRECT;
	return want->content;
}

/* Starts the recalls that stand between @own and @mode. Returns whether there are none. */
static bool clear_way(struct mdt *mdt, struct mdt_inode *file, struct mdt_hold *own,
		      enum weft_mode mode, bool placing)
{
	enum weft_mode held = mdt_held(own, WEFT_CONTENT);
	bool others = mdt_recall_others(mdt, file, own, WEFT_CONTENT, placing ? WEFT_WRITE : mode);

	if (held != WEFT_NONE && (held == WEFT_DIRECT) != (mode == WEFT_DIRECT))
		mdt_recall(mdt, own, WEFT_CONTENT, WEFT_NONE);
	return !others && !mdt_is_recalling(own, WEFT_CONTENT) && mdt_content_is_fenced(mdt, file);
}

static bool must_prepare(const struct weft_want *want, const struct mdt_inode *file)
{
	uint32_t flags = le32_to_cpu(want->flags);

	return flags & WEFT_WANT_PREPARE &&
	       !(flags & WEFT_WANT_MAY_INLINE && mdt_has(file, WEFT_ATTR_INLINE));
}

static int lease_file(struct mdt *mdt, struct mdt_request *request, const struct weft_want *want,
		      struct mdt_inode *file)
{
	uint64_t start = le64_to_cpu(want->start), end = le64_to_cpu(want->end);
	struct mdt_hold *own = mdt_hold_find(mdt, request->session, mdt_ino(file));
	bool prepare = must_prepare(want, file);
	bool spilling =
		prepare && end > le64_to_cpu(file->stored.attr.size) && mdt_should_spill(mdt, file);
	bool placing = spilling || (prepare && !is_placed(file, start, end));
	enum weft_mode mode = choose_mode(request, want, file, own);
	bool has_it = mdt_held(own, WEFT_CONTENT) == mode && !mdt_is_recalling(own, WEFT_CONTENT) &&
		      !mdt_others_conflicting(file, own, WEFT_CONTENT, placing ? WEFT_WRITE : mode);

	if (prepare && !mdt->has_open_ost)
		return -ENOSPC;
	if (!has_it && (mdt_is_claimed_earlier(file, WEFT_CONTENT, request) ||
			!clear_way(mdt, file, own, mode, placing))) {
		mdt_claim(mdt, request, file, WEFT_CONTENT);
		return MDT_WAIT;
	}

	if (spilling)
		mdt_spill(mdt, file);
	own = mdt_pin(mdt, request->session, file);
	mdt_set_mode(own, WEFT_CONTENT, mode);
	if (mode == WEFT_DIRECT)
		unsettle(mdt, file);
	if (mode == WEFT_WRITE)
		mdt_locks_offer(mdt, request, own);
	if (prepare)
		mdt_prepare(mdt, own, start, end);
	return 0;
}

int mdt_serve_lease(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_want *want = mdt_request_find(request, WEFT_REC_WANT, sizeof(*want));
	const struct weft_full_ost *full =
		mdt_request_find(request, WEFT_REC_FULL_OST, sizeof(*full));
	struct mdt_inode *inode;
	struct mdt_hold *hold;
	bool was_settled;
	uint32_t flags;
	int error;

	if (!want)
		return MDT_MALFORMED;
	flags = le32_to_cpu(want->flags);
	if (flags & ~WANT_FLAGS)
		return -EOPNOTSUPP;
	if (want->content > WEFT_WRITE ||
	    (flags & WEFT_WANT_PREPARE &&
	     (want->content != WEFT_WRITE || le64_to_cpu(want->start) > le64_to_cpu(want->end))))
		return -EINVAL;
	if (full)
		mdt_note_full(mdt, le32_to_cpu(full->index));
	error = mdt_inode_get(mdt, le64_to_cpu(want->ino), &inode);
	if (error)
		return error;
	if (!mdt_is_file(inode) && want->content == WEFT_WRITE)
		return mdt_is_dir(inode) ? -EISDIR : -EINVAL;
	if (flags & WEFT_WANT_IDENTITY && mdt_see(mdt, request, inode, WEFT_IDENTITY, WEFT_READ))
		return MDT_WAIT;
	if (!mdt_is_file(inode) && want->content != WEFT_NONE) {
		error = mdt_see(mdt, request, inode, WEFT_CONTENT, WEFT_READ) ?:
				mdt_await_names(mdt, request, inode);
		error = error ?: mdt_ask_shards(mdt, request, inode);
		if (error)
			return error;
	}
	was_settled = !mdt_has(inode, WEFT_ATTR_UNSETTLED);
	if (mdt_is_file(inode) && want->content != WEFT_NONE) {
		error = lease_file(mdt, request, want, inode);
		if (error)
			return error;
	}

	hold = mdt_pin(mdt, request->session, inode);
	if (flags & WEFT_WANT_IDENTITY)
		mdt_offer_read(mdt, request, hold, WEFT_IDENTITY);
	if (want->content != WEFT_NONE)
		mdt_offer_read(mdt, request, hold, WEFT_CONTENT);
	flags = must_prepare(want, inode) ? WEFT_STATE_PREPARED : 0;
	if (flags && was_settled && mdt_held(hold, WEFT_CONTENT) == WEFT_WRITE)
		flags |= WEFT_STATE_WAS_SETTLED;
	mdt_reply_state(mdt, request, hold, flags);
	return 0;
}

static int set_file_layout(struct mdt_change *change, struct mdt_inode *file,
			   struct mdt_bytes template)
{
	struct mdt *mdt = change->mdt;
	struct mdt_hold *own = mdt_hold_find(mdt, change->request->session, mdt_ino(file));
	int error;

	if (file->stored.attr.size || mdt_has(file, WEFT_ATTR_TRUNCATING) ||
	    mdt_layout_has_objects(file->tail) || file->held[WEFT_CONTENT][WEFT_DIRECT])
		return -EEXIST;
	/* Nobody can vouch for the objects of a writer that left without settling. */
	if (mdt_has(file, WEFT_ATTR_UNSETTLED) && !file->nr_prepared)
		return -EEXIST;
	if (!mdt->has_open_ost)
		return -ENOSPC;
	/* Another prepared holder settles when it is recalled, and the next try sees how. */
	error = mdt_change_begin(change);
	if (error)
		return error;

	mdt_osts_destroy(mdt, &file->stored.attr, file->tail);
	mdt_template_apply(mdt, file, template);
	mdt_set_flag(file, WEFT_ATTR_UNSETTLED, false);
	mdt_set_flag(file, WEFT_ATTR_INLINE,
		     change->request->session->knows_scopes &&
			     weft_layout_starts_inline(template.data, template.size));
	if (!mdt_has(file, WEFT_ATTR_INLINE))
		mdt_place(mdt, file, 0, 1);
	if (own)
		mdt_set_prepared(own, false);
	return 0;
}

int mdt_change_set_layout(struct mdt_change *change, const void *record)
{
	const struct weft_set_layout *set = record;
	struct mdt_bytes template = mdt_tail(set);
	struct mdt *mdt = change->mdt;
	struct mdt_inode *inode;
	int error = mdt_inode_get(mdt, le64_to_cpu(set->ino), &inode);

	if (error)
		return error;
	if (!mdt_time_is_valid(&set->time) || (!mdt_is_dir(inode) && !mdt_is_file(inode)))
		return -EINVAL;
	if (template.size || mdt_is_file(inode))
		error = mdt_template_check(mdt, template) ?: mdt_check_room(mdt);
	if (error)
		return error;
	change->ino = mdt_ino(inode);
	mdt_change_alters(change, inode, MDT_CONTENT_BIT);
	error = mdt_is_file(inode) ? set_file_layout(change, inode, template) :
				     mdt_change_begin(change);
	if (error)
		return error;
	if (mdt_is_dir(inode))
		mdt_template_apply(mdt, inode, template);
	mdt_inode_touch(mdt, inode, &set->time);
	return 0;
}

static int check_commit(const struct weft_commit *commit)
{
	uint32_t flags = le32_to_cpu(commit->flags);
	struct mdt_bytes layout = mdt_tail(commit);

	if (flags & ~COMMIT_FLAGS)
		return -EOPNOTSUPP;
	if (flags & WEFT_COMMIT_SIZE && le64_to_cpu(commit->size) > INT64_MAX)
		return -EFBIG;
	if ((flags & WEFT_COMMIT_ATIME && !mdt_time_is_valid(&commit->atime)) ||
	    (flags & WEFT_COMMIT_MTIME && !mdt_time_is_valid(&commit->mtime)) ||
	    (flags & WEFT_COMMIT_CTIME && !mdt_time_is_valid(&commit->ctime)) ||
	    (layout.size && weft_layout_fault(layout.data, layout.size)))
		return -EINVAL;
	return 0;
}

static void apply_commit(struct mdt *mdt, struct mdt_hold *hold, const struct weft_commit *commit)
{
	uint32_t flags = le32_to_cpu(commit->flags);
	struct mdt_bytes layout = mdt_tail(commit);
	struct mdt_inode *file = hold->inode;
	struct weft_attr *attr = &file->stored.attr;

	if (flags & WEFT_COMMIT_SIZE) {
		attr->size = commit->size;
		attr->blocks = commit->blocks;
		file->growth_end = 0;
	}
	if (flags & WEFT_COMMIT_ATIME)
		mdt_time_set(&attr->atime, &commit->atime);
	if (flags & WEFT_COMMIT_MTIME)
		mdt_time_set(&attr->mtime, &commit->mtime);
	if (flags & WEFT_COMMIT_CTIME)
		mdt_inode_touch(mdt, file, &commit->ctime);
	if (flags & COMMIT_CUT)
		mdt_set_flag(file, WEFT_ATTR_TRUNCATING, !(flags & WEFT_COMMIT_END_CUT));
	if (flags & WEFT_COMMIT_SETTLE &&
	    le64_to_cpu(commit->seq) >= le64_to_cpu(file->stored.prepared_seq)) {
		mdt_set_flag(file, WEFT_ATTR_UNSETTLED, false);
		mdt_set_prepared(hold, false);
	}
	weft_layout_merge(file->tail.data, file->tail.size, layout.data, layout.size);
	mdt_inode_dirty(mdt, file);
}

int mdt_change_commit(struct mdt_change *change, const void *record)
{
	const struct weft_commit *commit = record;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *file;
	struct mdt_hold *hold;
	enum weft_mode held;
	int error = check_commit(commit) ?: mdt_inode_get(mdt, le64_to_cpu(commit->ino), &file);

	if (error)
		return error;
	if (!mdt_is_file(file) || mdt_has(file, WEFT_ATTR_INLINE))
		return -EINVAL;
	change->ino = mdt_ino(file);
	hold = mdt_hold_find(mdt, change->request->session, mdt_ino(file));
	held = mdt_held(hold, WEFT_CONTENT);
	if (held != WEFT_WRITE &&
	    (held != WEFT_READ || (le32_to_cpu(commit->flags) &
				   (WEFT_COMMIT_SETTLE | COMMIT_CUT)) != WEFT_COMMIT_SETTLE))
		return -ENOLCK;
	/* Of several readers, the first to settle decides, if its key would let it write. */
	change->is_void = held != WEFT_WRITE &&
			  (!mdt_has(file, WEFT_ATTR_UNSETTLED) ||
			   mdt_access_to(mdt, &hold->session->scope, file) != WEFT_MAY_WRITE);
	if (!change->is_void)
		apply_commit(mdt, hold, commit);
	return 0;
}
