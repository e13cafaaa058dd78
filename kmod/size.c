// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/rmap.h>
#include <linux/uio.h>

#include "active.h"
#include "commit.h"
#include "inline.h"
#include "objects.h"
#include "size.h"
#include "writeback.h"

/* Under DIRECT nothing is committed: whoever settles the file asks the OSTs. */
static void note_unsent(struct weft_inode *wi, u32 flags)
{
	lockdep_assert_held(&wi->lock);
	if (wi->lease[WEFT_CONTENT].mode != WEFT_DIRECT)
		wi->unsent |= flags;
	weft_activate(wi);
}

void weft_touch(struct weft_inode *wi)
{
	struct inode *inode = &wi->vfs;
	struct timespec64 now = current_time(inode);

	spin_lock(&wi->lock);
	inode_set_mtime_to_ts(inode, now);
	inode_set_ctime_to_ts(inode, weft_later(now, inode_get_ctime(inode)));
	note_unsent(wi, WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME);
	spin_unlock(&wi->lock);
}

/* The blocks are an upper bound, so that data never looks like a hole. */
void weft_size_wrote(struct weft_inode *wi, loff_t pos, size_t length)
{
	struct inode *inode = &wi->vfs;

	spin_lock(&wi->lock);
	if (pos + length > inode->i_size)
		i_size_write(inode, pos + length);
	if (length)
		inode->i_blocks =
			min(inode->i_blocks + weft_blocks_for(offset_in_page(pos) + length),
			    max(inode->i_blocks, weft_blocks_for(inode->i_size)));
	spin_unlock(&wi->lock);
}

int weft_size_limit(struct file *file, loff_t pos, loff_t *count)
{
	struct kiocb iocb = { .ki_filp = file, .ki_pos = pos };
	struct iov_iter bytes;
	ssize_t allowed;

	iov_iter_discard(&bytes, ITER_DEST, *count);
	allowed = generic_write_checks(&iocb, &bytes);
	if (allowed < 0)
		return allowed;
	*count = allowed;
	return 0;
}

void weft_size_clear_tail(struct weft_inode *wi)
{
	loff_t size = i_size_read(&wi->vfs);
	struct folio *folio;

	if (!READ_ONCE(wi->was_mapped))
		return;
	folio = weft_find_folio(wi->vfs.i_mapping, size);
	if (!folio)
		return;
	/* The next store must fault, for writeback to be sure of the bytes that it sends. */
	if (folio_mkclean(folio))
		folio_mark_dirty(folio);
	size = i_size_read(&wi->vfs);
	if (size < folio_pos(folio) + folio_size(folio))
		folio_zero_segment(folio, offset_in_folio(folio, size), folio_size(folio));
	folio_unlock(folio);
	folio_put(folio);
}

void weft_size_extend(struct weft_inode *wi, loff_t size)
{
	spin_lock(&wi->lock);
	if (size > wi->vfs.i_size) {
		i_size_write(&wi->vfs, size);
		note_unsent(wi, WEFT_COMMIT_SIZE);
	}
	spin_unlock(&wi->lock);
}

void weft_size_assume_blocks(struct weft_inode *wi, u64 bytes)
{
	spin_lock(&wi->lock);
	wi->vfs.i_blocks =
		min(wi->vfs.i_blocks + weft_blocks_for(bytes), weft_blocks_for(MAX_LFS_FILESIZE));
	note_unsent(wi, WEFT_COMMIT_SIZE);
	spin_unlock(&wi->lock);
}

int weft_size_glimpse(struct weft_inode *wi, const struct weft_use *use)
{
	struct inode *inode = &wi->vfs;
	struct weft_objects_sum sum;
	int error = weft_objects_run(wi, use, WEFT_OP_STAT, 0, MAX_LFS_FILESIZE, &sum);

	if (error)
		return error;
	spin_lock(&wi->lock);
	inode->i_blocks = sum.blocks;
	if (use->mode == WEFT_DIRECT || wi->size_unknown) {
		i_size_write(inode, max_t(u64, inode->i_size, sum.size));
		inode_set_mtime_to_ts(inode, weft_later(sum.mtime, inode_get_mtime(inode)));
		inode_set_ctime_to_ts(inode, weft_later(sum.mtime, inode_get_ctime(inode)));
	} else if (use->mode == WEFT_WRITE) {
		note_unsent(wi, WEFT_COMMIT_SIZE);
	}
	if (wi->size_unknown) {
		wi->size_unknown = false;
		wi->unsettled = true;
		note_unsent(wi, WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME);
	}
	spin_unlock(&wi->lock);
	return 0;
}

/* The MDT learns of the intent first, so that the next writer finishes it after a crash. */
static int cut(struct weft_inode *wi, const struct weft_use *use)
{
	struct weft_objects_sum sum;
	int error;

	lockdep_assert_held(&wi->size_mutex);
	if (wait_event_killable(wi->wait, !READ_ONCE(wi->direct_ios)))
		return -EINTR;
	error = weft_commit(wi, WEFT_COMMIT_BEGIN_CUT);
	if (!error)
		error = weft_objects_run(wi, use, WEFT_OP_CUT, i_size_read(&wi->vfs),
					 READ_ONCE(wi->cut_from), &sum);
	return error ?: weft_commit(wi, WEFT_COMMIT_END_CUT);
}

static bool must_cut(const struct weft_inode *wi, const struct weft_use *use)
{
	return use->flags & WEFT_USE_WRITE && use->mode == WEFT_WRITE && READ_ONCE(wi->cut_from);
}

int weft_size_prepare(struct weft_inode *wi, const struct weft_use *use)
{
	int error = 0;

	if (!READ_ONCE(wi->size_unknown) && !must_cut(wi, use))
		return 0;
	if (mutex_lock_killable(&wi->size_mutex))
		return -EINTR;
	if (READ_ONCE(wi->size_unknown))
		error = weft_size_glimpse(wi, use);
	if (!error && must_cut(wi, use))
		error = cut(wi, use);
	mutex_unlock(&wi->size_mutex);
	return error;
}

static int shrink(struct weft_inode *wi, const struct weft_use *use, loff_t size)
{
	struct inode *inode = &wi->vfs;
	bool preallocated;
	int error;

	if (mutex_lock_killable(&wi->size_mutex))
		return -EINTR;
	filemap_invalidate_lock(inode->i_mapping);
	spin_lock(&wi->lock);
	preallocated = inode->i_blocks > weft_blocks_for(inode->i_size);
	wi->cut_from = preallocated ? MAX_LFS_FILESIZE : max_t(u64, wi->cut_from, inode->i_size);
	inode->i_blocks = min(inode->i_blocks, weft_blocks_for(size));
	i_size_write(inode, size);
	note_unsent(wi, WEFT_COMMIT_SIZE);
	spin_unlock(&wi->lock);
	truncate_pagecache(inode, size);
	filemap_invalidate_unlock(inode->i_mapping);
	error = cut(wi, use);
	mutex_unlock(&wi->size_mutex);
	return error;
}

int weft_size_truncate(struct weft_inode *wi, const struct weft_use *use, loff_t size)
{
	struct inode *inode = &wi->vfs;
	int error;

	if (wait_event_killable(wi->wait, !READ_ONCE(wi->direct_ios)))
		return -EINTR;
	if (size > i_size_read(inode))
		weft_size_clear_tail(wi);
	error = weft_is_inline(wi) ? weft_inline_truncate(wi, size) : 1;
	if (error <= 0)
		return error;
	if (size > i_size_read(inode)) {
		weft_size_extend(wi, size);
		return 0;
	}
	if (size == i_size_read(inode) && READ_ONCE(inode->i_blocks) <= weft_blocks_for(size))
		return 0;
	/* Truncating the page cache would wait for these where no signal reaches. */
	error = weft_writeback_wait(wi, size, LLONG_MAX);
	return error ?: shrink(wi, use, size);
}
