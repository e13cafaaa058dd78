// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/uio.h>
#include <linux/writeback.h>

#include "charge.h"
#include "direct.h"
#include "grant.h"
#include "read.h"
#include "size.h"
#include "write.h"
#include "writeback.h"

/* Returns the locked folio, of which all outside the write is right, and which is not in flight. */
static struct folio *get_folio(struct weft_inode *wi, loff_t pos, size_t size, bool must_fill)
{
	struct address_space *mapping = wi->vfs.i_mapping;

	for (;;) {
		struct folio *folio = weft_grab_folio(mapping, pos, size);
		bool whole;
		int error;

		if (!folio)
			return ERR_PTR(-ENOMEM);
		whole = !must_fill && (folio_pos(folio) >= i_size_read(&wi->vfs) ||
				       (pos == folio_pos(folio) && size >= folio_size(folio)));
		if (!folio_test_uptodate(folio) && !whole) {
			error = weft_read_folio(NULL, folio) ?: folio_lock_killable(folio);
			if (error) {
				folio_put(folio);
				return ERR_PTR(error);
			}
			error = folio->mapping != mapping  ? -EAGAIN :
				folio_test_uptodate(folio) ? 0 :
							     -EIO;
		} else {
			error = 0;
		}
		error = error ?: folio_wait_writeback_killable(folio);
		if (!error)
			return folio;
		folio_unlock(folio);
		folio_put(folio);
		if (error != -EAGAIN)
			return ERR_PTR(error);
	}
}

/* A folio goes to its object whole, so its blocks count once, and again only as the file grows. */
static void count_bytes(struct weft_inode *wi, struct folio *folio, loff_t end)
{
	u64 size = i_size_read(&wi->vfs), start = folio_pos(folio);

	if (folio_test_dirty(folio))
		start = min_t(u64, max(start, round_up(size, PAGE_SIZE)), end);
	else
		end = max_t(u64, end, min(start + folio_size(folio), size));
	weft_size_wrote(wi, start, end - start);
}

/* With page faults off. Returns the bytes copied, which may be none, or an error. */
static ssize_t copy_to_folio(struct weft_inode *wi, loff_t pos, struct iov_iter *from,
			     bool must_fill, struct weft_target *ost)
{
	size_t size =
		min_t(size_t, iov_iter_count(from), WEFT_STRIPE_UNIT - pos % WEFT_STRIPE_UNIT);
	struct folio *folio = get_folio(wi, pos, size, must_fill);
	size_t offset, copied;

	if (IS_ERR(folio))
		return PTR_ERR(folio);
	offset = offset_in_folio(folio, pos);
	size = min(size, folio_size(folio) - offset);
	if (mapping_writably_mapped(folio->mapping))
		flush_dcache_folio(folio);
	copied = copy_folio_from_iter_atomic(folio, offset, size, from);
	flush_dcache_folio(folio);
	if (!folio_test_uptodate(folio)) {
		if (copied < size && folio_pos(folio) < i_size_read(&wi->vfs)) {
			iov_iter_revert(from, copied);
			copied = 0;
		} else {
			folio_zero_segments(folio, 0, offset, offset + copied, folio_size(folio));
			folio_mark_uptodate(folio);
		}
	}
	if (copied) {
		count_bytes(wi, folio, pos + copied);
		weft_grant_dirty(ost, folio);
	}
	folio_unlock(folio);
	folio_put(folio);
	return copied;
}

/* Copies until the source would fault, or an OST promises no space. Returns 0 or an error. */
static int copy_to_cache(struct kiocb *iocb, struct iov_iter *from, const struct weft_use *use,
			 bool must_fill, bool *went_direct)
{
	struct weft_inode *wi = weft_i(file_inode(iocb->ki_filp));
	loff_t old_size = i_size_read(&wi->vfs);

	if (iocb->ki_pos > old_size)
		weft_size_clear_tail(wi);
	weft_touch(wi);
	while (iov_iter_count(from)) {
		struct weft_target *ost =
			use->stays_inline ? NULL : weft_grant_cover(wi, iocb->ki_pos);
		ssize_t copied;
		loff_t border;

		*went_direct = !ost && !use->stays_inline;
		if (IS_ERR(ost) || *went_direct)
			return PTR_ERR_OR_ZERO(ost);
		copied = copy_to_folio(wi, iocb->ki_pos, from, must_fill, ost);
		if (copied <= 0)
			return copied;
		must_fill = false;
		iocb->ki_pos += copied;
		/* A file that grows is seldom written twice: each full request goes at once. */
		border = round_down(iocb->ki_pos, WNET_MAX_BULK);
		if (border > iocb->ki_pos - copied && border > old_size)
			weft_writeback_start(wi, border - WNET_MAX_BULK, border - 1);
		balance_dirty_pages_ratelimited(wi->vfs.i_mapping);
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

static int move_to_end(struct kiocb *iocb, struct iov_iter *from, loff_t end)
{
	loff_t count = iov_iter_count(from);
	int error = weft_size_limit(iocb->ki_filp, end, &count);

	if (!error) {
		iocb->ki_pos = end;
		iov_iter_truncate(from, count);
	}
	return error;
}

/*
 * The source may be a mapping that needs another lease, so it is faulted in
 * between uses. Stops early, with *@went_direct, if the rest is not for the cache.
 */
static ssize_t write_buffered(struct kiocb *iocb, struct iov_iter *from, bool *went_direct)
{
	struct weft_inode *wi = weft_i(file_inode(iocb->ki_filp));
	bool append = iocb->ki_flags & IOCB_APPEND, stalled = false;
	ssize_t done = 0;
	int error = 0;

	while (!error && iov_iter_count(from)) {
		size_t count = iov_iter_count(from);
		/* All of an append, so that no other client's comes between its parts. */
		size_t wanted = append ? count : min_t(size_t, count, WNET_MAX_BULK);
		struct weft_use use = {
			.flags = WEFT_USE_WRITE | WEFT_USE_OBJECTS | WEFT_USE_MAY_INLINE |
				 (append ? WEFT_USE_APPEND | WEFT_USE_LINGER : WEFT_USE_MAY_DIRECT),
			.start = iocb->ki_pos,
			.length = count,
		};

		if ((append || stalled || done) &&
		    fault_in_iov_iter_readable(from, wanted) == wanted)
			return done ?: -EFAULT;
		error = weft_use_begin(wi, &use);
		if (error)
			break;
		*went_direct = use.mode == WEFT_DIRECT;
		if (append)
			error = move_to_end(iocb, from, use.start);
		if (!error && !*went_direct)
			error = copy_to_cache(iocb, from, &use, stalled, went_direct);
		weft_use_end(wi, &use);
		if (iocb->ki_pos > use.start)
			done += iocb->ki_pos - use.start;
		if (*went_direct)
			break;
		stalled = iocb->ki_pos <= use.start;
		if (fatal_signal_pending(current))
			error = -EINTR;
	}
	return done ?: error;
}

int weft_remove_privileges(struct file *file)
{
	return weft_refresh_identity(weft_i(file_inode(file))) ?: file_remove_privs(file);
}

/* An append's position is known only under the lease, where its limits are checked. */
static ssize_t check_write(struct kiocb *iocb, struct iov_iter *from)
{
	if (iocb->ki_flags & IOCB_NOWAIT)
		return -EAGAIN;
	if (iocb->ki_flags & IOCB_APPEND)
		return iov_iter_count(from);
	return generic_write_checks(iocb, from);
}

static int claim_quota(struct kiocb *iocb, struct iov_iter *from, struct weft_claim *claim)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	loff_t pos = iocb->ki_flags & IOCB_APPEND ? i_size_read(inode) : iocb->ki_pos;
	size_t size = iov_iter_count(from);
	int error = weft_charge_begin(weft_i(inode), claim, pos, &size, true);

	iov_iter_truncate(from, size);
	return error;
}

ssize_t weft_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	bool direct = iocb->ki_flags & IOCB_DIRECT, shared = false;
	struct weft_claim claim = {};
	ssize_t result, more;
	loff_t end;
	size_t size;

	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	result = check_write(iocb, from);
	if (result <= 0)
		goto unlock;
	result = weft_remove_privileges(iocb->ki_filp) ?: claim_quota(iocb, from, &claim);
	size = iov_iter_count(from);
	end = iocb->ki_pos + size;
	if (!result && !direct)
		result = write_buffered(iocb, from, &direct);
	if (result >= 0 && direct) {
		shared = !(iocb->ki_flags & IOCB_APPEND);
		if (shared)
			downgrade_write(&inode->i_rwsem);
		more = weft_direct_io(iocb, from);
		result = more > 0 ? result + more : result ?: more;
	}
	/* A queued request may have ended by now, and its iocb with it. */
	if (result == -EIOCBQUEUED)
		weft_charge_end(weft_i(inode), &claim, end, size);
	else
		weft_charge_end(weft_i(inode), &claim, iocb->ki_pos, max_t(ssize_t, result, 0));
unlock:
	if (shared)
		inode_unlock_shared(inode);
	else
		inode_unlock(inode);
	return result > 0 ? generic_write_sync(iocb, result) : result;
}
