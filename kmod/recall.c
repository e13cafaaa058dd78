// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/delay.h>
#include <linux/sched/mm.h>

#include "commit.h"
#include "direct.h"
#include "inline.h"
#include "lock.h"
#include "recall.h"
#include "reply.h"
#include "returns.h"
#include "size.h"
#include "trace.h"
#include "writeback.h"

#define PAUSE (msecs_to_jiffies(5) + 1) /* in its appends ends a writer's turn */

/* Returns false if the inode is being evicted, which leaves nothing to write back or to drop. */
static bool start_work(struct weft_inode *wi, struct work_struct *work)
{
	struct weft_mount *mount = weft_mount_of(wi);

	lockdep_assert_held(&wi->lock);
	/* The lock keeps an item that is pending now from missing what the caller has set. */
	if (work_pending(work))
		return true;
	if (!igrab(&wi->vfs))
		return false;
	weft_background_begin(mount);
	queue_work(mount->lease_wq, work);
	return true;
}

static void end_work(struct weft_inode *wi)
{
	wake_up_all(&wi->wait);
	weft_inode_put_background(wi);
}

/* For how many more jiffies the content stays, unless a use lingers. */
static long time_to_hold(const struct weft_inode *wi)
{
	long turn = min_t(long, wi->turn_until - jiffies, wi->written_at + PAUSE - jiffies);

	return max_t(long, wi->hold_until - jiffies, turn);
}

static void stop_uses(struct weft_inode *wi)
{
	spin_lock(&wi->lock);
	while (wi->lingerers || time_to_hold(wi) > 0) {
		long hold = time_to_hold(wi);

		spin_unlock(&wi->lock);
		if (hold > 0)
			schedule_timeout_idle(hold);
		wait_event_idle(wi->wait, !READ_ONCE(wi->lingerers));
		spin_lock(&wi->lock);
	}
	wi->lingers_left = 0;
	wi->draining = true;
	spin_unlock(&wi->lock);
	weft_direct_sync(wi);
	wait_event_idle(wi->wait, !READ_ONCE(wi->users));
}

/* Errors stay with the mapping, for fsync() to report. */
static void make_durable(struct weft_inode *wi)
{
	struct weft_use use = { .flags = WEFT_USE_WRITE, .mode = WEFT_WRITE };

	weft_writeback_flush(wi, 0, LLONG_MAX);
	/* A truncation whose caller was killed. */
	if (READ_ONCE(wi->unsent) & WEFT_COMMIT_SIZE && READ_ONCE(wi->cut_from))
		while (weft_size_prepare(wi, &use) == -ENOMEM)
			memalloc_retry_wait(GFP_NOFS);
	/* The answer follows the log. */
	while (weft_inline_store(wi) > 0 && weft_commit(wi, WEFT_COMMIT_SETTLE) == -ENOMEM)
		memalloc_retry_wait(GFP_NOFS);
}

static void drop_pages(struct weft_inode *wi)
{
	struct address_space *mapping = wi->vfs.i_mapping;

	/* A folio can be dirtied again by whoever has it pinned. */
	while (invalidate_inode_pages2(mapping)) {
		weft_writeback_flush(wi, 0, LLONG_MAX);
		schedule_timeout_idle(1);
	}
}

/* Lowers the mode, and returns whether any pages have to go. */
static bool lower(struct weft_inode *wi)
{
	struct weft_lease *lease = &wi->lease[WEFT_CONTENT];

	/* Under READ there would be no way to write a page that a pin dirties later. */
	if (lease->mode == WEFT_WRITE && mapping_writably_mapped(wi->vfs.i_mapping))
		lease->keep = WEFT_NONE;
	lease->mode = weft_lease_kept(lease);
	wi->prepared = false;
	wi->unsent = 0;
	wi->unsettled = false;
	return lease->mode == WEFT_NONE;
}

static void return_content(struct work_struct *work)
{
	struct weft_inode *wi = container_of(work, struct weft_inode, content_work);
	struct weft_return *answer;
	bool recalled, dropped = false;

	spin_lock(&wi->lock);
	recalled = wi->lease[WEFT_CONTENT].recalled;
	spin_unlock(&wi->lock);
	if (!recalled)
		goto out;
	answer = weft_return_alloc(0);
	stop_uses(wi);
	make_durable(wi);
	spin_lock(&wi->lock);
	/* A second recall can lower what may be kept at any time. */
	while (wi->committing || (lower(wi) && !dropped)) {
		bool committing = wi->committing;

		spin_unlock(&wi->lock);
		if (committing) {
			wait_event_idle(wi->wait, !READ_ONCE(wi->committing));
			make_durable(wi);
		} else {
			drop_pages(wi);
			dropped = true;
		}
		spin_lock(&wi->lock);
	}
	wi->draining = false;
	weft_return_part(wi, WEFT_CONTENT, answer);
	spin_unlock(&wi->lock);
out:
	end_work(wi);
}

static void return_locks(struct weft_inode *wi)
{
	struct weft_return *answer;

	mutex_lock(&wi->local_locks_mutex);
	while (!(answer = weft_locks_upload(wi)))
		memalloc_retry_wait(GFP_NOFS);
	spin_lock(&wi->lock);
	weft_return_part(wi, WEFT_LOCKS, answer);
	spin_unlock(&wi->lock);
	mutex_unlock(&wi->local_locks_mutex);
}

static void do_the_rest(struct work_struct *work)
{
	struct weft_inode *wi = container_of(work, struct weft_inode, other_work);
	bool locks_recalled, prune;

	spin_lock(&wi->lock);
	locks_recalled = wi->lease[WEFT_LOCKS].recalled;
	prune = wi->unwanted;
	wi->unwanted = false;
	spin_unlock(&wi->lock);
	if (locks_recalled)
		return_locks(wi);
	if (prune) {
		d_mark_dontcache(&wi->vfs);
		d_prune_aliases(&wi->vfs);
	}
	end_work(wi);
}

void weft_recall_init_inode(struct weft_inode *wi)
{
	INIT_WORK(&wi->content_work, return_content);
	INIT_WORK(&wi->other_work, do_the_rest);
}

/* Whether a recall that leaves @keep has nothing to wait for, to write back or to drop. */
static bool is_at_rest(const struct weft_inode *wi, u8 keep)
{
	struct address_space *mapping = wi->vfs.i_mapping;

	return !wi->users && !wi->draining && !wi->unsent && !wi->unsettled && !wi->committing &&
	       !wi->prepared && !wi->lingers_left && time_after_eq(jiffies, wi->hold_until) &&
	       !mapping_writably_mapped(mapping) && weft_is_clean(wi) &&
	       (keep == WEFT_READ || !READ_ONCE(mapping->nrpages));
}

/* Returns whether it took @answer over. */
static bool recall_part(struct weft_inode *wi, enum weft_part part, u64 seq, u8 keep,
			struct weft_return *answer, bool may_work)
{
	struct weft_lease *lease = &wi->lease[part];
	bool again = lease->recalled;

	weft_lease_recall(lease, seq, part == WEFT_LOCKS ? WEFT_NONE : keep);
	if (part == WEFT_IDENTITY) {
		if (weft_lease_kept(lease) == WEFT_NONE)
			forget_all_cached_acls(&wi->vfs);
	} else if (S_ISREG(wi->vfs.i_mode) &&
		   (part == WEFT_LOCKS || again || !is_at_rest(wi, weft_lease_kept(lease)))) {
		if (may_work &&
		    start_work(wi, part == WEFT_CONTENT ? &wi->content_work : &wi->other_work))
			return false;
		lease->keep = WEFT_NONE;
	}
	weft_return_part(wi, part, answer);
	return true;
}

static bool may_decline(const struct weft_inode *wi, const struct weft_recall *recall)
{
	const struct weft_lease *lease = &wi->lease[recall->part];

	return recall->flags & WEFT_RECALL_IF_IDLE && recall->part == WEFT_CONTENT &&
	       lease->mode == WEFT_WRITE && !lease->recalled && inode_is_open_for_write(&wi->vfs);
}

void weft_recall_content(struct weft_inode *wi)
{
	weft_lease_recall(&wi->lease[WEFT_CONTENT], 0, WEFT_NONE);
	start_work(wi, &wi->content_work);
}

void weft_recall_all(struct weft_inode *wi)
{
	int part;

	weft_locks_lost(wi);
	for (part = 0; part < WEFT_PARTS; part++) {
		struct weft_return *answer = weft_return_alloc(0);
		bool taken = false;

		spin_lock(&wi->lock);
		wi->pinned = false;
		if (wi->lease[part].mode != WEFT_NONE)
			taken = recall_part(wi, part, 0, WEFT_NONE, answer, true);
		spin_unlock(&wi->lock);
		if (!taken)
			kvfree(answer);
	}
}

static void take_notice(struct weft_inode *wi, const struct weft_recall *recall, bool may_work)
{
	u64 seq = le64_to_cpu(recall->seq);

	if (recall->kind == WEFT_NOTICE_UNLOCKED) {
		wi->lock_events++;
		wake_up_all(&wi->wait);
		return;
	}
	if (recall->kind == WEFT_NOTICE_UNLINKED && seq > wi->attr_seq)
		clear_nlink(&wi->vfs);
	wi->unwanted = true;
	if (may_work)
		start_work(wi, &wi->other_work);
}

static void receive(struct weft_mount *mount, const struct weft_recall *recall)
{
	u64 ino = le64_to_cpu(recall->ino), seq = le64_to_cpu(recall->seq);
	struct weft_session *session = xa_load(&mount->sessions, WEFT_INO_MDT(ino));
	struct weft_return *answer;
	struct weft_inode *wi;
	bool taken = false;

	trace_weft_recall(mount, recall);
	if (!session)
		return;
	answer = weft_return_alloc(0);
	/* Once the mount is closing, its inodes are clean, unused, and must gain no reference. */
	spin_lock(&mount->table_lock);
	wi = weft_inode_find_locked(mount, ino);
	if (wi) {
		__acquire(&wi->lock);
		if (recall->kind == WEFT_RECALL_PART) {
			wi->seq = max(wi->seq, seq);
			taken = may_decline(wi, recall);
			if (taken)
				weft_return_nothing(wi, recall->part, answer);
			else
				taken = recall_part(wi, recall->part, seq, recall->keep, answer,
						    !mount->closing);
		} else {
			take_notice(wi, recall, !mount->closing);
		}
		spin_unlock(&wi->lock);
	} else if (recall->kind != WEFT_NOTICE_UNLOCKED) {
		weft_inode_bury(session, ino, seq);
		weft_return_unknown(session, recall, answer);
		taken = true;
	}
	spin_unlock(&mount->table_lock);
	if (!taken)
		kvfree(answer);
}

int weft_recall_receive(struct weft_mount *mount, const void *body, size_t size)
{
	struct weft_reader reader = weft_reader(body, size);
	const struct weft_recall *recall;

	if (!weft_records_are_sound(body, size))
		return -EBADMSG;
	while ((recall = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*recall))))
		if (recall->kind >= WEFT_RECALL_PART && recall->kind <= WEFT_NOTICE_COLD)
			receive(mount, recall);
	return 0;
}
