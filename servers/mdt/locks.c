// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/locks.h"

#include <stdlib.h>
#include <sys/param.h>

static int check_lock(const struct weft_lock *lock)
{
	if (lock->flags & ~(WEFT_LOCK_FLOCK | WEFT_LOCK_WAIT))
		return -EOPNOTSUPP;
	if (lock->type > WEFT_LOCK_EXCLUSIVE || le64_to_cpu(lock->start) > le64_to_cpu(lock->last))
		return -EINVAL;
	return 0;
}

int mdt_locks_check(struct mdt_bytes tail)
{
	const struct weft_lock *locks = tail.data;
	size_t count = tail.size / sizeof(*locks);

	if (tail.size % sizeof(*locks) || count > WEFT_MAX_LOCKS)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		int error = locks[i].type == WEFT_UNLOCK ? -EINVAL : check_lock(&locks[i]);

		if (error)
			return error;
	}
	return 0;
}

/* As it is kept: a flock covers the whole file. */
static struct weft_lock normal_form(const struct weft_lock *lock)
{
	struct weft_lock copy = *lock;

	copy.flags &= WEFT_LOCK_FLOCK;
	copy.reserved = 0;
	if (copy.flags) {
		copy.start = 0;
		copy.last = cpu_to_le64(INT64_MAX);
	}
	return copy;
}

static struct weft_lock *locks_of(const struct mdt_hold *hold)
{
	return hold->locker ? hold->locker->locks : NULL;
}

/* The one place that changes these, to keep the lists right. Takes the memory of @locks. */
static void update(struct mdt *mdt, struct mdt_hold *hold, struct weft_lock *locks,
		   unsigned int nr_locks, enum mdt_lock_wait wait)
{
	struct mdt_locker *locker = hold->locker;

	if (locker)
		LIST_REMOVE(locker, of_inode);
	if (locker && hold->lock_wait == MDT_WAITING)
		LIST_REMOVE(locker, of_waiters);
	if (locks != locks_of(hold))
		free(locks_of(hold));
	hold->nr_locks = nr_locks;
	hold->lock_wait = wait;
	if (!nr_locks && wait != MDT_WAITING) {
		free(locks);
		free(locker);
		hold->locker = NULL;
		return;
	}
	locker = locker ?: weft_alloc(sizeof(*locker));
	*locker = (struct mdt_locker){ .hold = hold, .locks = locks };
	hold->locker = locker;
	LIST_INSERT_HEAD(&hold->inode->lockers, locker, of_inode);
	if (wait == MDT_WAITING)
		LIST_INSERT_HEAD(&mdt->lock_waiters, locker, of_waiters);
}

static void replace_locks(struct mdt *mdt, struct mdt_hold *hold, struct weft_lock *locks,
			  unsigned int count)
{
	update(mdt, hold, locks, count, hold->lock_wait);
}

static void set_wait(struct mdt *mdt, struct mdt_hold *hold, enum mdt_lock_wait wait)
{
	update(mdt, hold, locks_of(hold), hold->nr_locks, wait);
}

static void tell_waiter(struct mdt *mdt, struct mdt_hold *hold)
{
	set_wait(mdt, hold, MDT_TOLD);
	if (mdt_is_file(hold->inode))
		mdt_activity_note(mdt, hold->inode, mdt_session_id(hold->session));
	mdt_notify(mdt, hold, WEFT_NOTICE_UNLOCKED);
}

static void tell_waiters(struct mdt *mdt, struct mdt_inode *inode)
{
	struct mdt_locker *locker, *next;

	for (locker = LIST_FIRST(&inode->lockers); locker; locker = next) {
		next = LIST_NEXT(locker, of_inode);
		if (locker->hold->lock_wait == MDT_WAITING)
			tell_waiter(mdt, locker->hold);
	}
}

void mdt_locks_adopt(struct mdt *mdt, struct mdt_hold *hold, struct mdt_bytes tail)
{
	struct weft_lock *locks = mdt_bytes_copy(tail).data;
	size_t count = tail.size / sizeof(*locks);

	for (size_t i = 0; i < count; i++)
		locks[i] = normal_form(&locks[i]);
	replace_locks(mdt, hold, locks, count);
}

void mdt_locks_drop(struct mdt *mdt, struct mdt_hold *hold)
{
	bool had_locks = hold->nr_locks;

	update(mdt, hold, NULL, 0, MDT_NOT_WAITING);
	if (had_locks)
		tell_waiters(mdt, hold->inode);
}

bool mdt_locks_offer(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold)
{
	struct mdt_inode *inode = hold->inode;
	struct mdt_locker *locker;

	if (!mdt_is_file(inode) || inode->held[WEFT_LOCKS][WEFT_WRITE] ||
	    mdt_claimant(inode, WEFT_LOCKS, request) ||
	    mdt_others_were_active(mdt, inode, mdt_session_id(hold->session)))
		return false;
	LIST_FOREACH(locker, &inode->lockers, of_inode)
		if (locker->hold != hold)
			return false;
	replace_locks(mdt, hold, NULL, 0);
	tell_waiters(mdt, inode); /* its own, who must ask their own kernel from now on */
	mdt_set_mode(hold, WEFT_LOCKS, WEFT_WRITE);
	return true;
}

static bool has_silent_locker(struct mdt *mdt, const struct mdt_hold *waiter)
{
	struct mdt_locker *locker;

	LIST_FOREACH(locker, &waiter->inode->lockers, of_inode)
		if (locker->hold != waiter && locker->hold->nr_locks &&
		    mdt_session_is_silent(mdt, locker->hold->session))
			return true;
	return false;
}

void mdt_locks_check_waiters(struct mdt *mdt)
{
	struct mdt_locker *waiter, *next;
	struct mdt_session *session;

	LIST_FOREACH(session, &mdt->all_sessions, link)
		if (mdt_session_is_silent(mdt, session))
			break;
	for (waiter = session ? LIST_FIRST(&mdt->lock_waiters) : NULL; waiter; waiter = next) {
		next = LIST_NEXT(waiter, of_waiters);
		if (has_silent_locker(mdt, waiter->hold))
			tell_waiter(mdt, waiter->hold);
	}
}

static bool overlap(const struct weft_lock *a, const struct weft_lock *b)
{
	return le64_to_cpu(a->start) <= le64_to_cpu(b->last) &&
	       le64_to_cpu(b->start) <= le64_to_cpu(a->last);
}

static bool precedes_directly(const struct weft_lock *a, const struct weft_lock *b)
{
	return b->start && le64_to_cpu(a->last) == le64_to_cpu(b->start) - 1;
}

static const struct weft_lock *conflict_in(const struct mdt_hold *hold, bool own,
					   const struct weft_lock *wanted)
{
	for (unsigned int i = 0; i < hold->nr_locks; i++) {
		const struct weft_lock *lock = &hold->locker->locks[i];

		if (lock->flags == wanted->flags && !(own && lock->owner == wanted->owner) &&
		    (lock->type == WEFT_LOCK_EXCLUSIVE || wanted->type == WEFT_LOCK_EXCLUSIVE) &&
		    overlap(lock, wanted))
			return lock;
	}
	return NULL;
}

/* A session that could be evicted for it is returned in @silent. */
static const struct weft_lock *find_conflict(struct mdt *mdt, const struct mdt_hold *own,
					     const struct weft_lock *wanted,
					     struct mdt_session **silent)
{
	struct mdt_locker *locker;

	if (wanted->type == WEFT_UNLOCK)
		return NULL;
	LIST_FOREACH(locker, &own->inode->lockers, of_inode) {
		const struct mdt_hold *hold = locker->hold;
		const struct weft_lock *lock = conflict_in(hold, hold == own, wanted);

		if (!lock)
			continue;
		if (hold != own && mdt_session_is_silent(mdt, hold->session))
			*silent = hold->session;
		return lock;
	}
	return NULL;
}

/* Makes the owner's locks in the range what @wanted says. */
static int apply(struct mdt *mdt, struct mdt_hold *hold, struct weft_lock wanted)
{
	struct weft_lock *locks = weft_realloc(NULL, 2 * hold->nr_locks + 1, sizeof(*locks));
	uint64_t start = le64_to_cpu(wanted.start), last = le64_to_cpu(wanted.last);
	uint64_t merged_start = start, merged_last = last;
	unsigned int count = 0;
	bool released = false;

	for (unsigned int i = 0; i < hold->nr_locks; i++) {
		const struct weft_lock *lock = &hold->locker->locks[i];
		bool same_owner = lock->owner == wanted.owner && lock->flags == wanted.flags;

		if (same_owner && lock->type == wanted.type &&
		    (overlap(lock, &wanted) || precedes_directly(lock, &wanted) ||
		     precedes_directly(&wanted, lock))) {
			merged_start = MIN(merged_start, le64_to_cpu(lock->start));
			merged_last = MAX(merged_last, le64_to_cpu(lock->last));
		} else if (same_owner && overlap(lock, &wanted)) {
			released |= wanted.type < lock->type;
			if (le64_to_cpu(lock->start) < start) {
				locks[count] = *lock;
				locks[count++].last = cpu_to_le64(start - 1);
			}
			if (le64_to_cpu(lock->last) > last) {
				locks[count] = *lock;
				locks[count++].start = cpu_to_le64(last + 1);
			}
		} else {
			locks[count++] = *lock;
		}
	}
	if (wanted.type != WEFT_UNLOCK) {
		wanted.start = cpu_to_le64(merged_start);
		wanted.last = cpu_to_le64(merged_last);
		locks[count++] = wanted;
	}
	if (count > WEFT_MAX_LOCKS) {
		free(locks);
		return -ENOLCK;
	}
	replace_locks(mdt, hold, weft_realloc(locks, count ?: 1, sizeof(*locks)), count);
	if (released)
		tell_waiters(mdt, hold->inode);
	return 0;
}

/* Returns 0 once the MDT has all of the file's locks, and the asker's hold in @result. */
static int take_over(struct mdt_change *change, const struct weft_set_lock *call,
		     struct mdt_hold **result)
{
	struct mdt_request *request = change->request;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *inode;
	struct mdt_hold *hold;
	int error = check_lock(&call->lock) ?: mdt_inode_get(mdt, le64_to_cpu(call->ino), &inode);

	if (error)
		return error;
	change->ino = mdt_ino(inode);
	hold = mdt_pin(mdt, request->session, inode);
	if (mdt_is_file(inode))
		mdt_activity_note(mdt, inode, mdt_session_id(request->session));
	/* A STATE could not tell the asker of a part that is under recall. */
	if (mdt_is_recalling(hold, WEFT_LOCKS) ||
	    mdt_others_holding(inode, hold, WEFT_LOCKS, WEFT_WRITE)) {
		if (!change->alone)
			return -EWOULDBLOCK;
		mdt_recall_others(mdt, inode, hold, WEFT_LOCKS, WEFT_WRITE);
		mdt_claim(mdt, request, inode, WEFT_LOCKS);
		return MDT_WAIT;
	}
	if (mdt_held(hold, WEFT_LOCKS) || (change->alone && mdt_locks_offer(mdt, request, hold))) {
		mdt_change_tells(change, inode);
		return -EALREADY;
	}
	*result = hold;
	return 0;
}

static const struct weft_lock *find_live_conflict(struct mdt_change *change,
						  const struct mdt_hold *hold,
						  const struct weft_lock *wanted)
{
	for (;;) {
		struct mdt_session *silent = NULL;
		const struct weft_lock *conflict =
			find_conflict(change->mdt, hold, wanted, &silent);

		if (!silent)
			return conflict;
		mdt_session_evict(change->mdt, silent,
				  "it is silent, and another needs one of its locks");
	}
}

int mdt_change_set_lock(struct mdt_change *change, const void *record)
{
	const struct weft_set_lock *call = record;
	struct weft_lock wanted = normal_form(&call->lock);
	struct mdt *mdt = change->mdt;
	struct mdt_hold *hold;
	int error = take_over(change, call, &hold);

	if (error)
		return error;
	if (!find_live_conflict(change, hold, &wanted))
		return apply(mdt, hold, wanted);
	if (wanted.flags & WEFT_LOCK_FLOCK) {
		wanted.type = WEFT_UNLOCK;
		apply(mdt, hold, wanted);
	}
	if (call->lock.flags & WEFT_LOCK_WAIT)
		set_wait(mdt, hold, MDT_WAITING);
	return -EAGAIN;
}

int mdt_serve_test_lock(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_set_lock *call =
		mdt_request_find(request, WEFT_REC_SET_LOCK, sizeof(*call));
	struct mdt_change change = { .mdt = mdt, .request = request, .alone = true };
	const struct weft_lock *conflict = NULL;
	struct weft_result *result;
	struct weft_lock wanted;
	struct mdt_hold *hold;
	int error;

	if (!call)
		return MDT_MALFORMED;
	wanted = normal_form(&call->lock);
	error = take_over(&change, call, &hold);
	if (error == MDT_WAIT)
		return error;
	if (!error)
		conflict = find_live_conflict(&change, hold, &wanted);

	result = mdt_reply_add(request, WEFT_REC_RESULT, sizeof(*result));
	result->seq = cpu_to_le64(mdt_next_seq(mdt));
	result->ino = cpu_to_le64(change.ino);
	result->error = cpu_to_le32(-error);
	if (conflict) {
		struct weft_set_lock *found =
			mdt_reply_add(request, WEFT_REC_SET_LOCK, sizeof(*found));

		*found = (struct weft_set_lock){ .ino = call->ino, .lock = *conflict };
	}
	if (error == -EALREADY)
		mdt_reply_state(mdt, request, mdt_hold_find(mdt, request->session, change.ino), 0);
	return 0;
}
