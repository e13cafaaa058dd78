// SPDX-License-Identifier: GPL-2.0-or-later
#include "active.h"
#include "commit.h"
#include "direct.h"
#include "inline.h"
#include "oplog.h"
#include "recall.h"
#include "writeback.h"

#define PERIOD HZ
#define IDLE_TIME (5 * HZ) /* before a file that is still open is written back */
#define DIRECT_IDLE_TIME HZ
#define DIRECT_TIME (10 * HZ) /* a writer that is left alone then finds that out */
#define COMMITS_ROOM (WNET_MAX_BODY - WEFT_CALLER_SIZE - SZ_4K)

void weft_activate(struct weft_inode *wi)
{
	struct weft_session *session = wi->session;

	lockdep_assert_held(&wi->lock);
	if (wi->active)
		return;
	spin_lock(&session->active.lock);
	if (!session->active.stopped) {
		wi->active = true;
		ihold(&wi->vfs);
		list_add_tail(&wi->active_link, &session->active.inodes);
		queue_delayed_work(session->mount->lease_wq, &session->active.work, PERIOD);
	}
	spin_unlock(&session->active.lock);
}

static bool is_resting(const struct weft_inode *wi)
{
	return !inode_is_open_for_write(&wi->vfs) ||
	       time_after(jiffies, READ_ONCE(wi->written_at) + IDLE_TIME);
}

static bool writes_directly(const struct weft_inode *wi)
{
	return wi->lease[WEFT_CONTENT].mode == WEFT_DIRECT && wi->prepared;
}

static void end_direct_if_quiet(struct weft_inode *wi)
{
	spin_lock(&wi->lock);
	if (writes_directly(wi) && (!inode_is_open_for_write(&wi->vfs) ||
				    time_after(jiffies, wi->written_at + DIRECT_IDLE_TIME) ||
				    time_after(jiffies, wi->granted_at + DIRECT_TIME)))
		weft_recall_content(wi);
	spin_unlock(&wi->lock);
}

static void deactivate_if_done(struct weft_inode *wi)
{
	bool done;

	spin_lock(&wi->lock);
	done = !wi->unsent && !wi->unsettled && !wi->committing && !writes_directly(wi) &&
	       !wi->writers &&
	       !(weft_is_inline(wi) && mapping_tagged(wi->vfs.i_mapping, PAGECACHE_TAG_DIRTY));
	if (done) {
		list_del_init(&wi->active_link);
		wi->active = false;
	}
	spin_unlock(&wi->lock);
	if (done)
		iput(&wi->vfs);
}

static int commit_all(struct weft_session *session, struct list_head *inodes, bool sync)
{
	struct weft_op *op = NULL;
	struct weft_inode *wi;
	int error = 0;

	list_for_each_entry(wi, inodes, active_link) {
		u32 wish = sync || is_resting(wi) ? WEFT_COMMIT_SETTLE : 0;
		int added;

		if (!wish || weft_is_inline(wi))
			continue;
		added = op ? weft_commits_add(op, wi, wish) : -ENOSPC;
		if (added == -ENOSPC) {
			if (op)
				error = weft_commits_run(op) ?: error;
			op = weft_commits_create(session, WEFT_COMMITS_MAX, COMMITS_ROOM);
			if (!op)
				return -ENOMEM;
			weft_commits_add(op, wi, wish);
		}
	}
	if (op)
		error = weft_commits_run(op) ?: error;
	/* Those that were busy, or came after one that failed. */
	list_for_each_entry(wi, inodes, active_link)
		if (sync && !weft_is_inline(wi))
			error = weft_commit(wi, WEFT_COMMIT_SETTLE) ?: error;
	return error;
}

static void start_writing(struct weft_inode *wi)
{
	if (mapping_tagged(wi->vfs.i_mapping, PAGECACHE_TAG_DIRTY))
		weft_writeback_start(wi, 0, LLONG_MAX);
	else if (READ_ONCE(wi->unsent))
		weft_inline_store(wi);
}

static bool is_durable(const struct weft_inode *wi)
{
	return weft_is_clean(wi) && list_empty(&wi->early_writes);
}

static int flush(struct weft_inode *wi)
{
	return weft_writeback_flush(wi, 0, LLONG_MAX) ?: weft_direct_sync(wi);
}

/* Takes the list, which others go on adding to, until give_back(). Returns 0 or -EINTR. */
static int borrow(struct weft_active *active, struct list_head *inodes)
{
	if (mutex_lock_killable(&active->sweep_mutex))
		return -EINTR;
	spin_lock(&active->lock);
	list_splice_init(&active->inodes, inodes);
	spin_unlock(&active->lock);
	return 0;
}

static void give_back(struct weft_session *session, struct list_head *inodes)
{
	struct weft_active *active = &session->active;

	spin_lock(&active->lock);
	list_splice(inodes, &active->inodes);
	if (!list_empty(&active->inodes) && !active->stopped)
		queue_delayed_work(session->mount->lease_wq, &active->work, PERIOD);
	spin_unlock(&active->lock);
	mutex_unlock(&active->sweep_mutex);
}

static int sweep(struct weft_session *session, bool sync)
{
	struct weft_inode *wi, *next;
	LIST_HEAD(inodes);
	int error = 0;

	if (borrow(&session->active, &inodes))
		return -EINTR;
	list_for_each_entry(wi, &inodes, active_link) {
		end_direct_if_quiet(wi);
		if (sync || is_resting(wi))
			start_writing(wi);
		cond_resched();
	}
	list_for_each_entry(wi, &inodes, active_link)
		if (sync && !error && !is_durable(wi))
			error = flush(wi);
	error = error ?: commit_all(session, &inodes, sync);
	list_for_each_entry_safe(wi, next, &inodes, active_link)
		deactivate_if_done(wi);

	give_back(session, &inodes);
	return error;
}

static void sweep_in_background(struct work_struct *work)
{
	sweep(container_of(work, struct weft_session, active.work.work), false);
}

void weft_active_init(struct weft_session *session)
{
	spin_lock_init(&session->active.lock);
	INIT_LIST_HEAD(&session->active.inodes);
	mutex_init(&session->active.sweep_mutex);
	INIT_DELAYED_WORK(&session->active.work, sweep_in_background);
}

int weft_active_sync(struct weft_mount *mount)
{
	struct weft_session *session;
	unsigned long index;
	int error = 0;

	xa_for_each(&mount->sessions, index, session)
		weft_oplog_hurry(session);
	xa_for_each(&mount->sessions, index, session)
		if (error != -EINTR)
			error = sweep(session, true) ?: error;
	return weft_oplog_sync_all(mount, NULL) ?: error;
}

static bool is_below(struct weft_inode *wi, struct dentry *dir)
{
	struct dentry *name = d_find_any_alias(&wi->vfs);
	/* One without a cached name could be anywhere. */
	bool below = !name || wi->vfs.i_nlink > 1 || is_subdir(name, dir);

	dput(name);
	return below;
}

static int flush_below(struct weft_session *session, struct dentry *dir)
{
	struct weft_inode *wi;
	LIST_HEAD(inodes);
	int error = 0;

	if (borrow(&session->active, &inodes))
		return -EINTR;
	list_for_each_entry(wi, &inodes, active_link)
		if (!weft_is_clean(wi) && is_below(wi, dir))
			start_writing(wi);
	list_for_each_entry(wi, &inodes, active_link)
		if (!error && !is_durable(wi) && is_below(wi, dir))
			error = flush(wi);
	give_back(session, &inodes);
	return error;
}

int weft_active_flush_below(struct dentry *dir)
{
	struct weft_session *session;
	unsigned long index;
	int error = 0;

	xa_for_each(&weft_sb(dir->d_sb)->sessions, index, session)
		error = error ?: flush_below(session, dir);
	return error;
}

void weft_active_stop(struct weft_session *session)
{
	struct weft_active *active = &session->active;
	struct weft_inode *wi, *next;

	spin_lock(&active->lock);
	active->stopped = true;
	spin_unlock(&active->lock);
	cancel_delayed_work_sync(&active->work);
	list_for_each_entry_safe(wi, next, &active->inodes, active_link) {
		list_del_init(&wi->active_link);
		iput(&wi->vfs);
	}
}
