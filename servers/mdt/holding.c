// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/holding.h"

#include "servers/mdt/access.h"
#include "servers/mdt/changelog.h"
#include "servers/mdt/locks.h"

#define KNOWN_FLAGS (WEFT_HOLDING_FORGET | WEFT_HOLDING_WRITING | WEFT_HOLDING_ATIME)

static void lower(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part, enum weft_mode mode)
{
	enum weft_mode held = mdt_held(hold, part);
	struct mdt_inode *inode = hold->inode;

	if (held == WEFT_NONE)
		return;
	mdt_recall_end(hold, part);
	if (mode == WEFT_NONE || (mode == WEFT_READ && held == WEFT_WRITE)) {
		mdt_set_mode(hold, part, mode);
		if (part == WEFT_CONTENT && hold->prepared) {
			mdt_set_prepared(hold, false);
			if (!inode->nr_prepared && mdt_has(inode, WEFT_ATTR_UNSETTLED))
				mdt_changelog_note_data(mdt, hold->session, mdt_ino(inode));
			/* Those who only read under DIRECT may cache again. */
			if (held == WEFT_DIRECT && !inode->nr_prepared)
				mdt_recall_others(mdt, inode, hold, part, WEFT_WRITE);
		}
	}
	/* Whoever waits needs all of the answers, except perhaps that of its own session. */
	if (inode->recalling[part] <= 1)
		mdt_wake(mdt, inode);
}

static void drop(struct mdt *mdt, struct mdt_hold *hold)
{
	for (int part = 0; part < WEFT_PARTS; part++)
		lower(mdt, hold, part, WEFT_NONE);
	mdt_locks_drop(mdt, hold);
	mdt_unpin(mdt, hold);
}

void mdt_holds_drop_all(struct mdt *mdt, struct mdt_session *session)
{
	while (!TAILQ_EMPTY(&session->holds))
		drop(mdt, TAILQ_FIRST(&session->holds));
}

bool mdt_holds_any_prepared(const struct mdt_session *session)
{
	struct mdt_hold *hold;

	TAILQ_FOREACH(hold, &session->holds, of_session)
		if (hold->prepared)
			return true;
	return false;
}

void mdt_holds_repeat_recalls(struct mdt *mdt, struct mdt_session *session)
{
	struct mdt_hold *hold;

	TAILQ_FOREACH(hold, &session->holds, of_session) {
		for (int part = 0; part < WEFT_PARTS; part++)
			if (mdt_is_recalling(hold, part))
				mdt_recall_send(mdt, hold, part);
		if (hold->lock_wait == MDT_TOLD)
			mdt_notify(mdt, hold, WEFT_NOTICE_UNLOCKED);
		if (!mdt_nlink(hold->inode))
			mdt_notify(mdt, hold, WEFT_NOTICE_UNLINKED);
	}
}

static int check_holding(const struct weft_holding *holding)
{
	if (holding->flags & ~KNOWN_FLAGS)
		return -EOPNOTSUPP;
	if (holding->part >= WEFT_PARTS ||
	    (holding->flags & WEFT_HOLDING_ATIME && !mdt_time_is_valid(&holding->atime)))
		return -EINVAL;
	if (holding->mode[WEFT_IDENTITY] > WEFT_WRITE ||
	    holding->mode[WEFT_CONTENT] > WEFT_DIRECT ||
	    (holding->mode[WEFT_LOCKS] != WEFT_NONE && holding->mode[WEFT_LOCKS] != WEFT_WRITE))
		return -EINVAL;
	return mdt_locks_check(mdt_tail(holding));
}

typedef void (*holding_fn)(struct mdt *mdt, struct mdt_session *session,
			   const struct weft_holding *holding,
			   const struct weft_capability *capability);

/* Nothing is applied unless all are sound. */
static int apply_holdings(struct mdt *mdt, struct mdt_request *request, holding_fn apply)
{
	for (int applying = 0; applying < 2; applying++) {
		struct mdt_records records = mdt_request_records(request);
		const struct weft_capability *capability = NULL;
		const struct weft_record *record;

		while ((record = mdt_records_next(&records))) {
			const struct weft_holding *holding;
			int error;

			if (le16_to_cpu(record->type) == WEFT_REC_CAPABILITY)
				capability = weft_record_fixed(record, WEFT_REC_CAPABILITY,
							       sizeof(*capability));
			if (le16_to_cpu(record->type) != WEFT_REC_HOLDING)
				continue;
			holding = weft_record_fixed(record, WEFT_REC_HOLDING, sizeof(*holding));
			if (!holding)
				return MDT_MALFORMED;
			error = applying ? 0 : check_holding(holding);
			if (error)
				return error;
			if (applying)
				apply(mdt, request->session, holding, capability);
		}
	}
	return 0;
}

static void keep_atime(struct mdt *mdt, struct mdt_hold *hold, const struct weft_holding *holding)
{
	struct weft_attr *attr = &hold->inode->stored.attr;

	if (holding->flags & WEFT_HOLDING_ATIME && mdt_held(hold, WEFT_CONTENT) &&
	    mdt_time_is_after(&holding->atime, &attr->atime) &&
	    !weft_scope_has(&hold->session->scope, WEFT_SCOPE_READ_ONLY)) {
		mdt_time_set(&attr->atime, &holding->atime);
		mdt_inode_dirty(mdt, hold->inode);
	}
}

static void return_part(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part,
			enum weft_mode mode, const struct weft_holding *holding)
{
	enum weft_mode held = mdt_held(hold, part);

	if (le64_to_cpu(holding->seq) < hold->parts[part].seq)
		return;
	if (part == WEFT_LOCKS && held == WEFT_WRITE && mode == WEFT_NONE)
		mdt_locks_adopt(mdt, hold, mdt_tail(holding));
	if (part == WEFT_CONTENT && held == WEFT_WRITE && holding->flags & WEFT_HOLDING_WRITING) {
		struct mdt_request *taker = mdt_claimant(hold->inode, part, NULL);

		if (taker && le64_to_cpu(taker->caller->session) != mdt_session_id(hold->session))
			taker->shares_with_writer = true;
	}
	lower(mdt, hold, part, mode);
}

static void apply_return(struct mdt *mdt, struct mdt_session *session,
			 const struct weft_holding *holding,
			 const struct weft_capability *capability)
{
	struct mdt_hold *hold = mdt_hold_find(mdt, session, le64_to_cpu(holding->ino));

	(void)capability;
	if (!hold)
		return;
	keep_atime(mdt, hold, holding);
	if (!(holding->flags & WEFT_HOLDING_FORGET)) {
		return_part(mdt, hold, holding->part, holding->mode[holding->part], holding);
	} else if (le64_to_cpu(holding->seq) >= hold->state_seq) {
		drop(mdt, hold);
	} else {
		/* The pin stays, but this may be the only answer that a recall gets. */
		for (int part = 0; part < WEFT_PARTS; part++)
			return_part(mdt, hold, part, WEFT_NONE, holding);
	}
}

int mdt_serve_return(struct mdt *mdt, struct mdt_request *request)
{
	if (mdt_session_await_reclaim(request->session))
		return MDT_WAIT;
	return apply_holdings(mdt, request, apply_return);
}

static void reclaim_part(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part,
			 enum weft_mode mode)
{
	struct mdt_inode *inode = hold->inode;

	if (mdt_is_recalling(hold, part))
		return;
	mdt_set_mode(hold, part,
		     mdt_is_file(inode) || (mode != WEFT_DIRECT && part != WEFT_LOCKS) ? mode :
											 WEFT_NONE);
	/* One of them was about to give it back when the MDT stopped. Both will now. */
	if (mdt_held(hold, part) && mdt_others_conflicting(inode, hold, part, mode))
		mdt_recall_others(mdt, inode, NULL, part, WEFT_WRITE);
}

/* WRITE that its key could not have been given is taken for READ. */
static enum weft_mode believe(const struct mdt_hold *hold, enum weft_part part, enum weft_mode mode,
			      enum weft_access access)
{
	bool may = part == WEFT_CONTENT && mdt_is_file(hold->inode) ?
			   access == WEFT_MAY_WRITE :
			   mdt_access_owns(&hold->session->scope, hold->inode);

	return mode == WEFT_WRITE && part != WEFT_LOCKS && !may ? WEFT_READ : mode;
}

static void apply_reclaim(struct mdt *mdt, struct mdt_session *session,
			  const struct weft_holding *holding,
			  const struct weft_capability *capability)
{
	uint64_t seq = le64_to_cpu(holding->seq);
	struct mdt_bytes locks = { 0 };
	enum weft_access access;
	struct mdt_inode *inode;
	struct mdt_hold *hold;

	/* An inode that is gone or unreadable must not cost the client its other ones. */
	if (mdt_inode_get(mdt, le64_to_cpu(holding->ino), &inode))
		return;
	access = mdt_access_reclaimed(mdt, session, inode, capability);
	if (!access)
		return;
	hold = mdt_pin(mdt, session, inode);
	if (seq < hold->state_seq)
		return;
	for (int part = 0; part < WEFT_PARTS; part++)
		reclaim_part(mdt, hold, part, believe(hold, part, holding->mode[part], access));
	mdt_hold_stamp(hold, seq);
	mdt_set_prepared(hold, mdt_held(hold, WEFT_CONTENT) >= WEFT_WRITE &&
				       access == WEFT_MAY_WRITE &&
				       mdt_has(inode, WEFT_ATTR_UNSETTLED));
	if (!mdt_held(hold, WEFT_LOCKS))
		locks = mdt_tail(holding);
	mdt_locks_adopt(mdt, hold, locks);
	keep_atime(mdt, hold, holding);
	if (!mdt_nlink(inode))
		mdt_notify(mdt, hold, WEFT_NOTICE_UNLINKED);
}

int mdt_serve_reclaim(struct mdt *mdt, struct mdt_request *request)
{
	struct mdt_session *session = request->session;

	/* A late copy of one that was served. */
	if (!session->must_reclaim)
		return 0;
	session->reclaim_deadline = mdt->now + le32_to_cpu(session->stored.lease_ms);
	return apply_holdings(mdt, request, apply_reclaim);
}
