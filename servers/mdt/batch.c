// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/batch.h"

#include "servers/common/log.h"
#include "servers/mdt/access.h"
#include "servers/mdt/across.h"
#include "servers/mdt/attr.h"
#include "servers/mdt/changelog.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/content.h"
#include "servers/mdt/copies.h"
#include "servers/mdt/inline.h"
#include "servers/mdt/locks.h"
#include "servers/mdt/migration.h"
#include "servers/mdt/namespace.h"
#include "servers/mdt/repair.h"
#include "servers/mdt/spread.h"

struct handler {
	size_t size;
	int (*apply)(struct mdt_change *change, const void *record);
};

#define HANDLER(type, record, name) \
	[WEFT_REC_##type - WEFT_REC_FIRST_CHANGE] = { sizeof(struct record), mdt_change_##name }

static const struct handler handlers[] = {
	HANDLER(CREATE, weft_create, create),
	HANDLER(LINK, weft_link, link),
	HANDLER(UNLINK, weft_link, unlink),
	HANDLER(RENAME, weft_rename, rename),
	HANDLER(SETATTR, weft_setattr, setattr),
	HANDLER(SET_XATTR, weft_set_xattr, set_xattr),
	HANDLER(SET_LAYOUT, weft_set_layout, set_layout),
	HANDLER(COMMIT, weft_commit, commit),
	HANDLER(SET_LOCK, weft_set_lock, set_lock),
	HANDLER(STORE, weft_store, store),
	HANDLER(REPAIR, weft_repair, repair),
	HANDLER(SET_PROJECT, weft_set_project, set_project),
	HANDLER(END_MIGRATION, weft_end_migration, end_migration),
	HANDLER(SET_STRIPING, weft_set_striping, set_striping),
};

struct census {
	size_t changes, commits, locks, creates;
};

static bool is_log(const struct mdt_request *request)
{
	return request->call.opcode == WEFT_OP_LOG;
}

/* Leaves in *@caller the last CALLER before it. */
static const struct weft_record *next_change(struct mdt_records *records,
					     const struct weft_caller **caller)
{
	const struct weft_record *record;

	while ((record = mdt_records_next(records)) && !weft_record_is_change(record))
		*caller = weft_record_fixed(record, WEFT_REC_CALLER, sizeof(**caller)) ?: *caller;
	return record;
}

static const struct handler *handler_of(const struct weft_record *record)
{
	size_t index = le16_to_cpu(record->type) - WEFT_REC_FIRST_CHANGE;

	return index < ARRAY_SIZE(handlers) ? &handlers[index] : NULL;
}

static int take_census(const struct mdt_request *request, struct census *census)
{
	struct mdt_records records = mdt_request_records(request);
	const struct weft_caller *caller = request->caller;
	const struct weft_record *record;

	while ((record = next_change(&records, &caller))) {
		const struct handler *handler = handler_of(record);

		if (handler && le16_to_cpu(record->fixed_size) < handler->size)
			return MDT_MALFORMED;
		census->changes++;
		census->commits += le16_to_cpu(record->type) == WEFT_REC_COMMIT;
		census->locks += le16_to_cpu(record->type) == WEFT_REC_SET_LOCK;
		census->creates += le16_to_cpu(record->type) == WEFT_REC_CREATE;
	}
	if (!census->changes)
		return MDT_MALFORMED;
	if (census->changes > WEFT_MAX_BATCH)
		return -E2BIG;
	/* A restart loses locks, so their results must not be stored with those of others. */
	return census->locks && (census->locks != census->changes || is_log(request)) ? -EINVAL : 0;
}

/* Notes whose STATE goes with the result. */
static void note_states(const struct mdt_change *change, struct mdt_stored_slot *outcome)
{
	unsigned int count = 0;

	for (unsigned int i = 0; change->began && i < change->nr_inodes; i++) {
		struct mdt_inode *inode = change->inodes[i];
		struct mdt_hold *hold =
			mdt_hold_find(change->mdt, change->request->session, mdt_ino(inode));

		if (!hold)
			continue;
		outcome->states[count++] = cpu_to_le64(mdt_ino(inode));
		/* Who has made one change is likely to make more. */
		if (mdt_is_dir(inode) && change->parts[i] & MDT_CONTENT_BIT)
			mdt_offer_write(change->mdt, change->request, hold, WEFT_CONTENT);
		if (change->parts[i] & MDT_IDENTITY_BIT)
			mdt_offer_write(change->mdt, change->request, hold, WEFT_IDENTITY);
	}
	if (change->prepared)
		outcome->flags |= cpu_to_le32(MDT_SLOT_PREPARED);
}

/* Returns whether other MDTs are to hear of the change. Of the root they need only the layout. */
static bool refresh_copies(const struct mdt_change *change)
{
	unsigned int type = le16_to_cpu(change->record->type);
	struct mdt_inode *inode = change->nr_inodes ? change->inodes[0] : NULL;

	if (!change->mdt->several || !inode || mdt_ino(inode) != change->ino)
		return false;
	if (inode == change->mdt->root ? type != WEFT_REC_SET_LAYOUT : !mdt_nr_shards(inode))
		return false;
	mdt_copies_refresh(change->mdt, inode);
	return true;
}

static int apply(struct mdt_change *change)
{
	const struct handler *handler = handler_of(change->record);

	if (mdt_across_is_to_stay(change->request->across)) {
		mdt_batch_end_across(change->mdt, change->request);
		change->request->stays_here = true;
	}
	if (change->request->across)
		return mdt_across_conclude(change);
	if (!handler)
		return -EOPNOTSUPP;
	return mdt_access_check_change(change->mdt, change->request, change->record) ?:
		       handler->apply(change, change->record + 1);
}

/* Returns 0 or MDT_WAIT. */
static int apply_changes(struct mdt *mdt, struct mdt_request *request, const struct census *census,
			 struct mdt_stored_slot *outcome)
{
	struct mdt_records records = mdt_request_records(request);
	const struct weft_caller *caller = request->caller;
	uint64_t seq = mdt_next_seq(mdt);
	const struct weft_record *record;
	struct mdt_change change = { 0 };
	uint32_t done = 0;
	int error = 0;

	while (!error && (record = next_change(&records, &caller))) {
		change = (struct mdt_change){
			.mdt = mdt,
			.request = request,
			.record = record,
			.alone = census->changes == 1 && !is_log(request),
			.logged = is_log(request),
			.seq = seq,
		};
		error = apply(&change);
		done += !error;
		if (error || change.is_void)
			continue;
		mdt_changelog_note(mdt, request->session, caller, record, change.ino);
		if (refresh_copies(&change) && change.alone)
			outcome->flags |= cpu_to_le32(MDT_SLOT_COPIED);
	}
	if (error == MDT_WAIT)
		return error;

	outcome->seq = request->caller->seq;
	outcome->result = (struct weft_result){
		.seq = cpu_to_le64(seq),
		.ino = cpu_to_le64(change.ino),
		.error = cpu_to_le32(-error),
		.done = cpu_to_le32(done),
	};
	if (change.alone)
		note_states(&change, outcome);
	if (change.went_across)
		outcome->flags |= cpu_to_le32(MDT_SLOT_ACROSS);
	if (change.alone && census->creates)
		outcome->flags |= cpu_to_le32(MDT_SLOT_CREATE);
	return 0;
}

/*
 * A repetition grants nothing: the name may have moved since, and the client would take a
 * new lease for a promise that it has not. Of what it forgot, only CREATE's inode is pinned.
 */
static struct weft_result *reply(struct mdt *mdt, struct mdt_request *request,
				 const struct mdt_stored_slot *outcome)
{
	struct weft_result *result = mdt_reply_add(request, WEFT_REC_RESULT, sizeof(*result));
	uint32_t flags = le32_to_cpu(outcome->flags);

	*result = outcome->result;
	if (flags & MDT_SLOT_ACROSS ||
	    (le32_to_cpu(result->error) == EEXIST && mdt->several && !outcome->states[0]))
		mdt_access_vouch(mdt, request, result->ino);
	if (is_log(request))
		mdt_reply_allowance(request, mdt_allowance(mdt, request->session));
	for (unsigned int i = 0; i < MDT_MAX_ALTERED && outcome->states[i]; i++) {
		uint64_t ino = le64_to_cpu(outcome->states[i]);
		struct mdt_hold *hold = mdt_hold_find(mdt, request->session, ino);
		bool subject = outcome->states[i] == outcome->result.ino;

		if (!hold && subject && flags & MDT_SLOT_CREATE) {
			struct mdt_inode *inode;
			int error = mdt_inode_get(mdt, ino, &inode);

			if (error) {
				result->error = cpu_to_le32(-error);
				result->done = 0;
				continue;
			}
			hold = mdt_pin(mdt, request->session, inode);
		}
		if (hold)
			mdt_reply_state(mdt, request, hold,
					subject && flags & MDT_SLOT_PREPARED ?
						WEFT_STATE_PREPARED | WEFT_STATE_WAS_SETTLED :
						0);
	}
	return result;
}

/* The client has told programs of changes that will never be, and must start afresh. */
static int refuse_log(struct mdt *mdt, struct mdt_session *session,
		      const struct weft_result *result)
{
	weft_log("%s: logged change %u failed: %s", mdt->config.name, le32_to_cpu(result->done) + 1,
		 strerror(le32_to_cpu(result->error)));
	mdt_session_evict(mdt, session, "its log cannot be applied");
	return -WEFT_EEVICTED;
}

static int await_copies(struct mdt *mdt, struct mdt_request *request, const struct mdt_slot *slot)
{
	if (!(le32_to_cpu(slot->last.flags) & MDT_SLOT_COPIED))
		return 0;
	return mdt_await_copies(mdt, request, le64_to_cpu(slot->last.result.ino));
}

void mdt_batch_end_across(struct mdt *mdt, struct mdt_request *request)
{
	struct mdt_session *session = mdt_session_find(mdt, le64_to_cpu(request->caller->session));
	struct mdt_slot *slot =
		session ? &session->slots[le16_to_cpu(request->caller->slot)] : NULL;

	mdt_across_free(mdt, request->across);
	request->across = NULL;
	if (!slot || slot->across != request)
		return;
	if (slot->is_awaited)
		mdt_wake_session(mdt, mdt_session_id(session));
	slot->across = NULL;
	slot->is_awaited = false;
}

int mdt_serve_batch(struct mdt *mdt, struct mdt_request *request)
{
	uint64_t seq = le64_to_cpu(request->caller->seq);
	struct mdt_session *session = request->session;
	struct mdt_stored_slot outcome = { 0 };
	struct census census = { 0 };
	int error = take_census(request, &census);
	struct weft_result *result;
	struct mdt_slot *slot;

	if (error)
		return error;
	if (!seq || le16_to_cpu(request->caller->slot) >= WEFT_MAX_SLOTS)
		return -EINVAL;
	slot = &session->slots[le16_to_cpu(request->caller->slot)];
	if (seq < slot->highest_seen)
		return -EALREADY;
	slot->highest_seen = seq;
	if (census.commits == census.changes ? mdt_session_await_reclaim(session) : mdt->grace)
		return MDT_WAIT;
	if (slot->across && slot->across != request) {
		slot->is_awaited = true;
		return MDT_WAIT;
	}

	if (seq == le64_to_cpu(slot->last.seq)) {
		if (await_copies(mdt, request, slot))
			return MDT_WAIT;
		mdt_saw(mdt, slot->needs);
		reply(mdt, request, &slot->last);
		return 0;
	}
	error = apply_changes(mdt, request, &census, &outcome);
	slot->across = request->across ? request : NULL;
	if (error)
		return error;
	if (is_log(request) && outcome.result.error)
		return refuse_log(mdt, session, &outcome.result);
	/* Its number is above those of its STATEs. */
	result = reply(mdt, request, &outcome);
	result->seq = cpu_to_le64(mdt_next_seq(mdt));
	outcome.result.seq = result->seq;
	slot->last = outcome;
	/* What wrote nothing can be done again after a restart, and a lock even has to be. */
	if (!STAILQ_EMPTY(&mdt->dirty_inodes) || le32_to_cpu(outcome.flags) & MDT_SLOT_ACROSS)
		mdt_session_store_slot(mdt, session, slot);
	mdt_commit(mdt);
	slot->needs = mdt->needs;
	return await_copies(mdt, request, slot);
}
