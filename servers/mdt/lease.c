// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/lease.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/access.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/outbox.h"
#include "servers/mdt/placement.h"

#define COLD_INTERVAL_MS 1000
#define COLD_NOTICES_AT_ONCE 65536

static uint64_t key_of(const struct mdt_session *session, uint64_t ino)
{
	return mdt_session_id(session) * 0x9e3779b97f4a7c15ULL + ino;
}

struct mdt_hold *mdt_hold_find(struct mdt *mdt, const struct mdt_session *session, uint64_t ino)
{
	struct weft_hash_node *node =
		session ? weft_hash_find(&mdt->holds, key_of(session, ino)) : NULL;

	for (; node; node = weft_hash_find_next(node)) {
		struct mdt_hold *hold = container_of(node, struct mdt_hold, node);

		if (hold->session == session)
			return hold;
	}
	return NULL;
}

struct mdt_hold *mdt_pin(struct mdt *mdt, struct mdt_session *session, struct mdt_inode *inode)
{
	struct mdt_hold *hold = mdt_hold_find(mdt, session, mdt_ino(inode));

	if (hold)
		return hold;
	hold = weft_alloc(sizeof(*hold));
	hold->session = session;
	hold->inode = inode;
	weft_hash_add(&mdt->holds, &hold->node, key_of(session, mdt_ino(inode)));
	session->nr_holds++;
	TAILQ_INSERT_TAIL(&session->holds, hold, of_session);
	LIST_INSERT_HEAD(&inode->holds, hold, of_inode);
	for (int part = 0; part < WEFT_PARTS; part++)
		inode->held[part][WEFT_NONE]++;
	mdt_inode_use(mdt, inode);
	return hold;
}

static void free_hold(struct weft_hash_node *node)
{
	struct mdt_hold *hold = container_of(node, struct mdt_hold, node);

	if (hold->locker)
		free(hold->locker->locks);
	free(hold->locker);
	free(hold);
}

void mdt_unpin(struct mdt *mdt, struct mdt_hold *hold)
{
	struct mdt_inode *inode = hold->inode;

	for (int part = 0; part < WEFT_PARTS; part++)
		inode->held[part][WEFT_NONE]--;
	weft_hash_remove(&mdt->holds, &hold->node);
	hold->session->nr_holds--;
	TAILQ_REMOVE(&hold->session->holds, hold, of_session);
	LIST_REMOVE(hold, of_inode);
	free_hold(&hold->node);
	mdt_inode_unuse(mdt, inode);
	mdt_inode_reap(mdt, inode);
}

void mdt_holds_free(struct mdt *mdt)
{
	weft_hash_clear(&mdt->holds, free_hold);
}

static bool conflicts(enum weft_mode held, enum weft_mode wanted)
{
	return held != WEFT_NONE && (held != wanted || wanted == WEFT_WRITE);
}

unsigned int mdt_others_holding(const struct mdt_inode *inode, const struct mdt_hold *own,
				enum weft_part part, enum weft_mode mode)
{
	return inode->held[part][mode] - (own && own->parts[part].mode == mode);
}

unsigned int mdt_others_conflicting(const struct mdt_inode *inode, const struct mdt_hold *own,
				    enum weft_part part, enum weft_mode mode)
{
	unsigned int count = 0;

	for (enum weft_mode held = WEFT_READ; held < MDT_MODES; held++)
		if (conflicts(held, mode))
			count += mdt_others_holding(inode, own, part, held);
	return count;
}

void mdt_set_mode(struct mdt_hold *hold, enum weft_part part, enum weft_mode mode)
{
	hold->inode->held[part][hold->parts[part].mode]--;
	hold->inode->held[part][mode]++;
	hold->parts[part].mode = mode;
	if (part == WEFT_CONTENT && mode != WEFT_READ)
		hold->has_data = false;
}

void mdt_set_prepared(struct mdt_hold *hold, bool prepared)
{
	hold->inode->nr_prepared += prepared - hold->prepared;
	hold->prepared = prepared;
}

bool mdt_content_is_fenced(struct mdt *mdt, const struct mdt_inode *inode)
{
	return !mdt_has(inode, WEFT_ATTR_UNSETTLED | WEFT_ATTR_TRUNCATING) ||
	       mdt_osts_are_fenced(mdt, inode->tail);
}

/* Another MDT may change it at any time. */
static bool is_withheld(const struct mdt_inode *inode, enum weft_part part, enum weft_mode mode)
{
	return inode->reserved[part] || ((inode->frozen || mdt_nr_shards(inode)) &&
					 (part == WEFT_CONTENT || mode == WEFT_WRITE));
}

void mdt_offer_read(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold,
		    enum weft_part part)
{
	struct mdt_inode *inode = hold->inode;

	if (mdt_held(hold, part) != WEFT_NONE || mdt_claimant(inode, part, request) ||
	    mdt_others_conflicting(inode, hold, part, WEFT_READ) ||
	    is_withheld(inode, part, WEFT_READ))
		return;
	if (part == WEFT_CONTENT && (!mdt_content_is_fenced(mdt, inode) ||
				     (mdt_is_dir(inode) && mdt_several_were_active(mdt, inode))))
		return;
	mdt_set_mode(hold, part, WEFT_READ);
}

void mdt_offer_write(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold,
		     enum weft_part part)
{
	struct mdt_inode *inode = hold->inode;

	if (!mdt_access_owns(&hold->session->scope, inode) || is_withheld(inode, part, WEFT_WRITE))
		return;
	if (mdt_is_recalling(hold, part) || mdt_is_awaited(inode, request) || !mdt_nlink(inode) ||
	    mdt->now < inode->shared_until || mdt_others_conflicting(inode, hold, part, WEFT_WRITE))
		return;
	if (part == WEFT_IDENTITY ||
	    !mdt_others_were_active(mdt, inode, mdt_session_id(hold->session)))
		mdt_set_mode(hold, part, WEFT_WRITE);
}

void mdt_recall_send(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part)
{
	struct weft_recall recall = {
		.ino = cpu_to_le64(mdt_ino(hold->inode)),
		.seq = cpu_to_le64(hold->parts[part].seq),
		.kind = WEFT_RECALL_PART,
		.part = part,
		.keep = hold->parts[part].keep,
		.flags = hold->parts[part].if_idle ? WEFT_RECALL_IF_IDLE : 0,
	};

	mdt_outbox_recall(mdt, hold->session, &recall);
}

/* A part has one recall at a time. If that leaves too much, another follows its answer. */
static void start_recall(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part,
			 enum weft_mode keep, bool if_idle)
{
	struct mdt_lease *lease = &hold->parts[part];

	if (lease->recalling || lease->mode == WEFT_NONE)
		return;
	lease->recalling = true;
	lease->keep = keep;
	lease->if_idle = if_idle;
	hold->inode->shared_until = mdt->now + MDT_LATELY_MS;
	lease->seq = mdt_next_seq(mdt);
	hold->inode->recalling[part]++;
	hold->session->nr_recalls++;
	mdt_recall_send(mdt, hold, part);
}

void mdt_recall(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part, enum weft_mode keep)
{
	start_recall(mdt, hold, part, keep, false);
}

void mdt_recall_if_idle(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part)
{
	start_recall(mdt, hold, part, WEFT_READ, true);
}

void mdt_recall_end(struct mdt_hold *hold, enum weft_part part)
{
	if (!hold->parts[part].recalling)
		return;
	hold->parts[part].recalling = false;
	hold->inode->recalling[part]--;
	hold->session->nr_recalls--;
}

bool mdt_recall_others(struct mdt *mdt, struct mdt_inode *inode, const struct mdt_hold *own,
		       enum weft_part part, enum weft_mode mode)
{
	struct mdt_hold *hold;

	if (!mdt_others_conflicting(inode, own, part, mode))
		return false;
	/* With thousands of holders, each request that queues up must not walk them again. */
	if (inode->recalling[part] - mdt_is_recalling(own, part) ==
	    mdt_others_conflicting(inode, own, part, WEFT_WRITE))
		return true;
	LIST_FOREACH(hold, &inode->holds, of_inode) {
		enum weft_mode held = mdt_held(hold, part);

		if (hold != own && conflicts(held, mode))
			mdt_recall(mdt, hold, part,
				   held == WEFT_WRITE && mode == WEFT_READ ? WEFT_READ : WEFT_NONE);
	}
	return true;
}

int mdt_see(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode,
	    enum weft_part part, enum weft_mode keep)
{
	struct mdt_hold *own;

	if (part == WEFT_IDENTITY && inode->reserved[part]) {
		mdt_watch(mdt, request, inode);
		return MDT_WAIT;
	}
	if (!inode->held[part][WEFT_WRITE])
		return 0;
	own = mdt_hold_find(mdt, request->session, mdt_ino(inode));
	if (!mdt_others_holding(inode, own, part, WEFT_WRITE))
		return 0;
	mdt_recall_others(mdt, inode, own, part, keep == WEFT_READ ? WEFT_READ : WEFT_WRITE);
	mdt_watch(mdt, request, inode);
	return MDT_WAIT;
}

void mdt_notify(struct mdt *mdt, struct mdt_hold *hold, enum weft_recall_kind kind)
{
	struct weft_recall notice = {
		.ino = cpu_to_le64(mdt_ino(hold->inode)),
		.seq = cpu_to_le64(mdt_next_seq(mdt)),
		.kind = kind,
	};

	mdt_outbox_recall(mdt, hold->session, &notice);
}

static void make_youngest(struct mdt_hold *hold)
{
	TAILQ_REMOVE(&hold->session->holds, hold, of_session);
	TAILQ_INSERT_TAIL(&hold->session->holds, hold, of_session);
}

/* Each session is asked in proportion to what it has. */
void mdt_holds_limit(struct mdt *mdt)
{
	size_t limit = mdt->config.max_holds, count, owed;
	struct mdt_session *session;

	if (mdt->holds.count <= limit || mdt->now < mdt->next_cold_notices)
		return;
	mdt->next_cold_notices = mdt->now + COLD_INTERVAL_MS;
	count = MIN(mdt->holds.count - limit + limit / 16, COLD_NOTICES_AT_ONCE);
	owed = mdt->holds.count - 1;
	LIST_FOREACH(session, &mdt->all_sessions, link) {
		if (mdt_session_is_silent(mdt, session))
			continue;
		for (owed += count * session->nr_holds; owed >= mdt->holds.count;
		     owed -= mdt->holds.count) {
			struct mdt_hold *hold = TAILQ_FIRST(&session->holds);

			/* One that is in use stays, and the next round asks for others. */
			make_youngest(hold);
			mdt_notify(mdt, hold, WEFT_NOTICE_COLD);
		}
	}
}

/* A repeated mode is a grant too: a client that had let go of it would take it up again. */
void mdt_hold_stamp(struct mdt_hold *hold, uint64_t seq)
{
	hold->state_seq = seq;
	for (int part = 0; part < WEFT_PARTS; part++)
		if (hold->parts[part].mode != WEFT_NONE && !hold->parts[part].recalling)
			hold->parts[part].seq = seq;
	make_youngest(hold);
}

struct weft_state *mdt_write_state(struct mdt *mdt, struct weft_writer *writer,
				   struct mdt_hold *hold, bool with_content)
{
	uint64_t seq = mdt_next_seq(mdt), content_seq = hold->parts[WEFT_CONTENT].seq;
	struct mdt_inode *inode = hold->inode;
	bool vouches = weft_scope_needs_capabilities(&hold->session->scope);
	uint8_t modes[WEFT_WIRE_PARTS] = { 0 };
	struct mdt_bytes layout = { 0 };
	struct weft_state *state;

	mdt_hold_stamp(hold, seq);
	for (int part = 0; part < WEFT_PARTS; part++)
		modes[part] = mdt_is_recalling(hold, part) ? WEFT_NONE : mdt_held(hold, part);
	if (mdt_is_file(inode) && !with_content) {
		modes[WEFT_CONTENT] = WEFT_NONE;
		hold->parts[WEFT_CONTENT].seq = content_seq;
	} else if (mdt_is_file(inode) && modes[WEFT_CONTENT] != WEFT_NONE &&
		   (hold->prepared || !mdt_has(inode, WEFT_ATTR_INLINE))) {
		layout = inode->tail;
	}
	state = weft_write(writer, WEFT_REC_STATE,
			   vouches ? sizeof(struct weft_vouched_state) : sizeof(*state),
			   layout.data, layout.size);
	if (vouches)
		((struct weft_vouched_state *)state)->mac = mdt_access_sign(mdt, hold);
	state->seq = cpu_to_le64(seq);
	memcpy(state->mode, modes, sizeof(modes));
	state->attr = inode->stored.attr;
	if (mdt_is_dir(inode) && mdt_files_may_be_inline(mdt, inode))
		state->flags = cpu_to_le32(WEFT_STATE_INLINE_FILES);
	if (mdt_is_dir(inode) && mdt_spreads(mdt, inode))
		state->flags |= cpu_to_le32(WEFT_STATE_SPREADS);
	if (mdt_nr_shards(inode)) {
		state->flags |= cpu_to_le32(WEFT_STATE_SPLIT);
		mdt_add_shards(inode, &state->attr);
	}
	mdt_saw(mdt, inode->written);
	return state;
}

void mdt_reply_state(struct mdt *mdt, struct mdt_request *request, struct mdt_hold *hold,
		     uint32_t flags)
{
	const size_t bare = WEFT_RECORD_SIZE(sizeof(struct weft_vouched_state), 0);
	struct weft_writer *writer = &request->reply;
	struct mdt_inode *inode = hold->inode;
	/* Two of the largest layouts do not fit one body, and NONE is no news. */
	bool fits = writer->size - writer->used >= inode->tail.size + MDT_MAX_ALTERED * bare;
	struct weft_state *state = mdt_write_state(mdt, writer, hold, fits);

	if (flags && hold->prepared && state->mode[WEFT_CONTENT] != WEFT_NONE) {
		state->flags = cpu_to_le32(flags);
		inode->stored.prepared_seq = state->seq;
		/* A SETTLE that crossed this may be sent again after a restart. */
		if (state->mode[WEFT_CONTENT] == WEFT_WRITE)
			mdt_inode_dirty(mdt, inode);
	}
}
