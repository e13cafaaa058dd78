// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/highmem.h>
#include <linux/writeback.h>

#include "inline.h"
#include "oplog.h"

#define TIMES (WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME | WEFT_COMMIT_ATIME)

/* Dirty folios that follow each other. All are locked. */
struct run {
	struct folio *folios[WEFT_INLINE_FOLIOS];
	unsigned int count;
	loff_t start, end;
};

/* Returns whether the client still holds the content. */
static bool describe(struct weft_inode *wi, struct weft_store *store, u32 flags)
{
	struct inode *inode = &wi->vfs;
	bool held;

	spin_lock(&wi->lock);
	held = weft_oplog_claim(wi, WEFT_CONTENT);
	store->ino = cpu_to_le64(inode->i_ino);
	store->size = cpu_to_le32(inode->i_size);
	store->atime = weft_time_to_wire(inode_get_atime(inode));
	store->mtime = weft_time_to_wire(inode_get_mtime(inode));
	store->ctime = weft_time_to_wire(inode_get_ctime(inode));
	store->flags = cpu_to_le32(flags | (wi->unsent & TIMES));
	wi->unsent = 0;
	spin_unlock(&wi->lock);
	return held;
}

static void copy_run(const struct run *run, char *to, size_t size)
{
	unsigned int i;

	for (i = 0; size; i++) {
		size_t part = min(size, folio_size(run->folios[i]));

		memcpy(to, folio_address(run->folios[i]), part);
		to += part;
		size -= part;
	}
}

static void lose(struct weft_inode *wi)
{
	mapping_set_error(wi->vfs.i_mapping, -EIO);
	weft_log(err, weft_mount_of(wi), "inode %llu: its last writes are lost",
		 (u64)wi->vfs.i_ino);
}

/* size_mutex keeps the size from falling, and the locked folios keep it from rising within them. */
static int log_run(struct weft_inode *wi, struct run *run, u32 flags)
{
	size_t size = clamp(i_size_read(&wi->vfs), run->start, run->end) - run->start;
	struct weft_session *session = wi->session;
	struct weft_store *store = NULL;
	unsigned int i;

	lockdep_assert_held(&wi->size_mutex);
	if (!READ_ONCE(session->mount->closing))
		store = weft_oplog_begin_for(session, &wi->writer, WEFT_REC_STORE, sizeof(*store),
					     size);
	if (IS_ERR(store))
		return PTR_ERR(store);
	for (i = 0; i < run->count; i++)
		folio_clear_dirty_for_io(run->folios[i]);
	if (store && describe(wi, store, flags)) {
		store->offset = cpu_to_le32(size ? run->start : 0);
		copy_run(run, (char *)(store + 1), size);
		if (size)
			WRITE_ONCE(wi->mdt_has_data, true);
		weft_oplog_end(session, wi->born_shared);
	} else {
		if (store)
			weft_oplog_cancel(session);
		lose(wi);
	}
	/* This takes the mapping's tags off. */
	for (i = 0; i < run->count; i++) {
		folio_start_writeback(run->folios[i]);
		folio_end_writeback(run->folios[i]);
	}
	return 0;
}

static void unlock_run(struct run *run)
{
	while (run->count--) {
		folio_unlock(run->folios[run->count]);
		folio_put(run->folios[run->count]);
	}
}

/* Finds the next run from run->end on. It is empty if there is none. */
static int lock_run(struct address_space *mapping, struct run *run)
{
	pgoff_t index = run->end >> PAGE_SHIFT;
	struct folio_batch batch;
	unsigned int i;
	int error = 0;

	run->count = 0;
	folio_batch_init(&batch);
	while (!error && index < WEFT_INLINE_FOLIOS &&
	       filemap_get_folios_tag(mapping, &index, WEFT_INLINE_FOLIOS - 1, PAGECACHE_TAG_DIRTY,
				      &batch)) {
		for (i = 0; !error && i < folio_batch_count(&batch); i++) {
			struct folio *folio = batch.folios[i];

			if (run->count && folio_pos(folio) != run->end) {
				index = WEFT_INLINE_FOLIOS;
				break;
			}
			error = folio_lock_killable(folio);
			if (error)
				break;
			error = folio_wait_writeback_killable(folio);
			if (error || folio->mapping != mapping || !folio_test_dirty(folio)) {
				folio_unlock(folio);
				continue;
			}
			if (!run->count)
				run->start = folio_pos(folio);
			run->end = folio_pos(folio) + folio_size(folio);
			folio_get(folio);
			run->folios[run->count++] = folio;
		}
		folio_batch_release(&batch);
	}
	return error;
}

int weft_inline_store_locked(struct weft_inode *wi)
{
	struct address_space *mapping = wi->vfs.i_mapping;
	struct run run = {};
	bool more = true;
	int error = 0;

	while (!error && more && mapping_tagged(mapping, PAGECACHE_TAG_DIRTY)) {
		error = lock_run(mapping, &run);
		more = run.count;
		if (!error && more)
			error = log_run(wi, &run, 0);
		unlock_run(&run);
	}
	if (!error && READ_ONCE(wi->unsent))
		error = log_run(wi, &(struct run){}, 0);
	return error;
}

int weft_inline_store(struct weft_inode *wi)
{
	int result;

	if (!weft_is_inline(wi))
		return 1;
	if (mutex_lock_killable(&wi->size_mutex))
		return -EINTR;
	result = wi->home == WEFT_IN_MDT ? weft_inline_store_locked(wi) : 1;
	mutex_unlock(&wi->size_mutex);
	return result;
}

int weft_inline_log_leaving(struct weft_inode *wi)
{
	return log_run(wi, &(struct run){}, WEFT_STORE_LEAVE);
}

/* The MDT must cut at once, or a folio that is read later would have the old bytes. */
int weft_inline_truncate(struct weft_inode *wi, loff_t size)
{
	struct weft_session *session = wi->session;
	struct inode *inode = &wi->vfs;
	struct weft_store *record;
	int error;

	if (mutex_lock_killable(&wi->size_mutex))
		return -EINTR;
	if (!weft_is_inline(wi)) {
		mutex_unlock(&wi->size_mutex);
		return 1;
	}
	filemap_invalidate_lock(inode->i_mapping);
	record = weft_oplog_begin(session, WEFT_REC_STORE, sizeof(*record), 0);
	error = PTR_ERR_OR_ZERO(record);
	if (!error) {
		spin_lock(&wi->lock);
		i_size_write(inode, size);
		inode->i_blocks = min(inode->i_blocks, weft_blocks_for(size));
		wi->mdt_has_data &= size > 0;
		spin_unlock(&wi->lock);
		describe(wi, record, 0);
		weft_oplog_end(session, wi->born_shared);
		truncate_pagecache(inode, size);
	}
	filemap_invalidate_unlock(inode->i_mapping);
	mutex_unlock(&wi->size_mutex);
	return error;
}

/* The folio is locked in the cache, so whatever ends this lease later will find it. */
static bool is_current(struct weft_inode *wi, const struct weft_state *state)
{
	const struct weft_lease *lease = &wi->lease[WEFT_CONTENT];
	bool unchanged;

	spin_lock(&wi->lock);
	unchanged = lease->mode == WEFT_READ && !lease->recalled &&
		    lease->seq == le64_to_cpu(state->seq) && wi->home == WEFT_IN_MDT;
	spin_unlock(&wi->lock);
	return unchanged;
}

void weft_inline_install(struct weft_inode *wi, const struct weft_state *state,
			 const struct weft_data *data)
{
	size_t size = min_t(u64, weft_record_tail_size(weft_record_of(data)),
			    le64_to_cpu(state->attr.size));
	const char *bytes = weft_record_tail(weft_record_of(data));
	size_t pos = 0;

	while (S_ISREG(wi->vfs.i_mode) && pos < size) {
		struct folio *folio = weft_grab_folio(wi->vfs.i_mapping, pos, size - pos);
		size_t filled;

		if (!folio)
			return;
		pos = folio_pos(folio);
		filled = min(size - pos, folio_size(folio));
		if (!folio_test_uptodate(folio) && is_current(wi, state)) {
			memcpy(folio_address(folio), bytes + pos, filled);
			folio_zero_segment(folio, filled, folio_size(folio));
			folio_mark_uptodate(folio);
		}
		pos += folio_size(folio);
		folio_unlock(folio);
		folio_put(folio);
	}
}
