// SPDX-License-Identifier: GPL-2.0-or-later
#include "io.h"
#include "read.h"

/*
 * The folios are locked in the cache. So a recall that lowers the mode after
 * this check waits for them and drops them, and none is filled after it.
 */
static bool may_cache(struct weft_inode *wi)
{
	bool may;

	spin_lock(&wi->lock);
	may = weft_mode_caches(wi->lease[WEFT_CONTENT].mode) && !wi->size_unknown;
	spin_unlock(&wi->lock);
	return may;
}

static void end_folio(struct folio *folio, size_t filled)
{
	if (filled < folio_size(folio))
		folio_zero_segment(folio, filled, folio_size(folio));
	flush_dcache_folio(folio);
	folio_mark_uptodate(folio);
	folio_unlock(folio);
}

static void read_done(struct weft_call *call)
{
	struct weft_io *io = weft_io_of(call);
	size_t left = call->request.bulk_received;
	int error = weft_call_error(call);
	unsigned int i;

	if (error)
		weft_log(err, call->mount, "inode %llu: cannot read at %lld from %s%u (%pe)",
			 (u64)io->wi->vfs.i_ino, io->pos,
			 call->target == call->session->mdt ? "MDT" : "OST",
			 WEFT_TARGET_INDEX(call->target->id), ERR_PTR(call->request.status));
	for (i = 0; i < call->request.nr_bulk; i++) {
		struct folio *folio = page_folio(io->vecs[i].bv_page);
		size_t filled = min_t(size_t, left, io->vecs[i].bv_len);

		left -= filled;
		if (error)
			folio_unlock(folio);
		else
			end_folio(folio, filled);
	}
	weft_io_free(io);
}

/* Adds a locked folio to *@io, or to the next request, or fills it with zeros. */
static void add_folio(struct weft_inode *wi, struct weft_io **io, struct folio *folio)
{
	loff_t pos = folio_pos(folio), size = i_size_read(&wi->vfs);
	size_t length = clamp_t(loff_t, size - pos, 0, folio_size(folio));
	struct weft_piece piece;

	if (*io && !(length && weft_io_fits(*io, pos, length))) {
		weft_io_submit(*io, read_done);
		*io = NULL;
	}
	if (!*io) {
		if (length)
			weft_piece_to_read(wi, pos, &piece);
		if (!length || piece.is_hole) {
			end_folio(folio, 0);
			return;
		}
		*io = weft_io_start(wi, WEFT_OP_READ, pos, &piece);
	}
	if (*io)
		weft_io_add(*io, &folio->page, 0, length);
	else
		folio_unlock(folio);
}

int weft_read_folio(struct file *file, struct folio *folio)
{
	struct weft_inode *wi = weft_i(folio->mapping->host);
	struct weft_io *io = NULL;

	if (!may_cache(wi)) {
		folio_unlock(folio);
		return -EIO;
	}
	add_folio(wi, &io, folio);
	if (io)
		weft_io_submit(io, read_done);
	return 0;
}

void weft_readahead(struct readahead_control *control)
{
	struct weft_inode *wi = weft_i(control->mapping->host);
	struct weft_io *io = NULL;
	struct folio *folio;

	if (!may_cache(wi))
		return;
	while ((folio = readahead_folio(control)))
		add_folio(wi, &io, folio);
	if (io)
		weft_io_submit(io, read_done);
}
