// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>
#include <linux/writeback.h>

#include "inline.h"
#include "io.h"
#include "read.h"
#include "writeback.h"

static void report_loss(struct weft_inode *wi, loff_t pos, int error)
{
	mapping_set_error(wi->vfs.i_mapping, error);
	WRITE_ONCE(wi->write_errors, wi->write_errors + 1);
	weft_log(err, weft_mount_of(wi), "inode %llu: the data written at %lld is lost (%pe)",
		 (u64)wi->vfs.i_ino, pos, ERR_PTR(error));
}

static void write_done(struct weft_call *call)
{
	struct weft_io *io = weft_io_of(call);
	int error = weft_call_error(call);
	unsigned int i;

	/* The inode may go with the last folio. */
	if (error)
		report_loss(io->wi, io->pos, error);
	else
		weft_piece_exists(io->wi, io->pos);
	for (i = 0; i < call->request.nr_bulk; i++)
		folio_end_writeback(page_folio(io->vecs[i].bv_page));
	weft_io_free(io);
}

static void submit(struct weft_io **io)
{
	if (*io && READ_ONCE((*io)->call.target->gives_grants))
		weft_io_extent(*io)->flags |= cpu_to_le32(WEFT_EXTENT_GRANTED);
	if (*io)
		weft_io_submit(*io, write_done);
	*io = NULL;
}

/* A dirty folio keeps the file prepared. Only a pin can dirty one after that has ended. */
static bool may_write(struct weft_inode *wi)
{
	return READ_ONCE(wi->prepared) && READ_ONCE(wi->lease[WEFT_CONTENT].mode) == WEFT_WRITE;
}

/* Takes a locked folio that was dirty, and unlocks it. */
static void write_folio(struct weft_inode *wi, struct weft_io **io, struct folio *folio)
{
	loff_t pos = folio_pos(folio), size = i_size_read(&wi->vfs);
	size_t length = clamp_t(loff_t, size - pos, 0, folio_size(folio));
	struct weft_piece piece;

	if (*io && !(length && weft_io_fits(*io, pos, length)))
		submit(io);
	if (length && !*io) {
		weft_piece_at(wi, pos, &piece);
		if (!piece.placed || !may_write(wi))
			report_loss(wi, pos, -EIO);
		else
			while (!(*io = weft_io_start(wi, WEFT_OP_WRITE, pos, &piece)))
				memalloc_retry_wait(GFP_NOFS);
	}
	if (length < folio_size(folio) && READ_ONCE(wi->was_mapped))
		folio_zero_segment(folio, length, folio_size(folio));
	folio_start_writeback(folio);
	folio_unlock(folio);
	if (!*io) {
		folio_end_writeback(folio);
		return;
	}
	weft_io_add(*io, &folio->page, 0, length);
	if (!(*io)->room)
		submit(io);
}

/* Returns 1 with the folio locked and no longer dirty, 0 to pass it over, or -EINTR. */
static int claim(struct address_space *mapping, struct folio *folio, struct weft_io **io, bool sync)
{
	int result = 0;

	if (!folio_trylock(folio)) {
		submit(io);
		if (folio_lock_killable(folio))
			return -EINTR;
	}
	/* The move that this pass was for may have failed since. */
	if (folio->mapping != mapping || !folio_test_dirty(folio) ||
	    READ_ONCE(weft_i(mapping->host)->home) == WEFT_IN_MDT)
		goto unlock;
	if (folio_test_writeback(folio)) {
		if (!sync)
			goto unlock;
		submit(io);
		result = folio_wait_writeback_killable(folio);
	}
	if (!result && folio_clear_dirty_for_io(folio))
		return 1;
unlock:
	folio_unlock(folio);
	return result;
}

/* Leaves *@index where the next pass should go on. */
static int write_range(struct address_space *mapping, struct writeback_control *wbc, pgoff_t *index,
		       pgoff_t last)
{
	bool sync = wbc->sync_mode == WB_SYNC_ALL;
	xa_mark_t tag = PAGECACHE_TAG_DIRTY;
	struct weft_io *io = NULL;
	struct folio_batch batch;
	unsigned int i;
	int result = 0;

	if (sync || wbc->tagged_writepages) {
		tag_pages_for_writeback(mapping, *index, last);
		tag = PAGECACHE_TAG_TOWRITE;
	}
	folio_batch_init(&batch);
	/* The quota ends between requests, so that it does not leave a small one. */
	while (result >= 0 && (sync || wbc->nr_to_write > 0 || io) && *index <= last &&
	       filemap_get_folios_tag(mapping, index, last, tag, &batch)) {
		for (i = 0; result >= 0 && i < folio_batch_count(&batch); i++) {
			struct folio *folio = batch.folios[i];

			if (!sync && wbc->nr_to_write <= 0 &&
			    !(io && weft_io_fits(io, folio_pos(folio), folio_size(folio)))) {
				*index = folio->index;
				submit(&io);
				break;
			}
			result = claim(mapping, folio, &io, sync);
			if (result > 0) {
				wbc->nr_to_write -= folio_nr_pages(folio);
				write_folio(weft_i(mapping->host), &io, folio);
			}
		}
		folio_batch_release(&batch);
		cond_resched();
	}
	submit(&io);
	return min(result, 0);
}

static int weft_writepages(struct address_space *mapping, struct writeback_control *wbc)
{
	pgoff_t index = wbc->range_start >> PAGE_SHIFT;
	struct weft_inode *wi = weft_i(mapping->host);
	int error = READ_ONCE(wi->home) == WEFT_IN_MDT ? weft_inline_store(wi) : 1;

	if (error <= 0)
		return error;
	if (!wbc->range_cyclic)
		return write_range(mapping, wbc, &index, wbc->range_end >> PAGE_SHIFT);
	index = mapping->writeback_index;
	error = write_range(mapping, wbc, &index, LLONG_MAX >> PAGE_SHIFT);
	mapping->writeback_index = wbc->nr_to_write > 0 ? 0 : index;
	return error;
}

void weft_writeback_start(struct weft_inode *wi, loff_t first, loff_t last)
{
	filemap_flush_range(wi->vfs.i_mapping, first, last);
}

int weft_writeback_wait(struct weft_inode *wi, loff_t first, loff_t last)
{
	struct address_space *mapping = wi->vfs.i_mapping;
	pgoff_t index = first >> PAGE_SHIFT, end = last >> PAGE_SHIFT;
	struct folio_batch batch;
	unsigned int i;
	int error = 0;

	folio_batch_init(&batch);
	while (!error && index <= end && mapping_tagged(mapping, PAGECACHE_TAG_WRITEBACK) &&
	       filemap_get_folios_tag(mapping, &index, end, PAGECACHE_TAG_WRITEBACK, &batch)) {
		for (i = 0; !error && i < folio_batch_count(&batch); i++)
			error = folio_wait_writeback_killable(batch.folios[i]);
		folio_batch_release(&batch);
		cond_resched();
	}
	return error;
}

int weft_writeback_flush(struct weft_inode *wi, loff_t first, loff_t last)
{
	return filemap_fdatawrite_range(wi->vfs.i_mapping, first, last) ?:
		       weft_writeback_wait(wi, first, last);
}

const struct address_space_operations weft_address_space_ops = {
	.read_folio = weft_read_folio,
	.readahead = weft_readahead,
	.writepages = weft_writepages,
	.dirty_folio = filemap_dirty_folio,
	.migrate_folio = filemap_migrate_folio,
};
