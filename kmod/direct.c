// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "direct.h"
#include "early.h"
#include "grant.h"
#include "io.h"
#include "size.h"
#include "spill.h"
#include "writeback.h"

#define ROUND_PAGES (SZ_64M >> PAGE_SHIFT)
#define BOUNCE_PAGES (SZ_4M >> PAGE_SHIFT)

/* As much of one system call as is pinned at a time. */
struct round {
	struct weft_inode *wi;
	struct kiocb *iocb; /* set if the round ends it, after the system call has returned */
	struct weft_use use;
	bool writing;
	bool bounced; /* the pages are its own */
	bool dirties_pages;
	bool early; /* its program goes on once it is visible */
	struct list_head
		early_link; /* the inode's lock; on the list once the program has gone on */
	u64 early_number;
	loff_t pos;
	size_t size;
	loff_t granted_to; /* the OSTs have promised space up to here */
	struct completion done;
	struct work_struct work;

	spinlock_t lock; /* the five below */
	unsigned int pending;
	unsigned int unseen; /* those of them that are not visible yet */
	bool orphan;
	int error;
	size_t good; /* the bytes before the first error */

	unsigned int nr_vecs;
	struct bio_vec vecs[];
};

static void free_round(struct round *round)
{
	unsigned int i;

	for (i = 0; i < round->nr_vecs; i++) {
		if (round->dirties_pages)
			set_page_dirty_lock(round->vecs[i].bv_page);
		put_page(round->vecs[i].bv_page);
	}
	kvfree(round);
}

static int pin_pages(struct round *round, struct iov_iter *iter, unsigned int room)
{
	struct page *pages[32];

	while (iov_iter_count(iter) && round->nr_vecs < room) {
		size_t offset;
		ssize_t got = iov_iter_get_pages2(
			iter, pages, SIZE_MAX >> 1,
			min_t(size_t, ARRAY_SIZE(pages), room - round->nr_vecs), &offset);
		struct page **page = pages;

		if (got <= 0)
			return round->size ? 0 : got ?: -EFAULT;
		round->size += got;
		for (; got; offset = 0) {
			struct bio_vec *vec = &round->vecs[round->nr_vecs++];

			vec->bv_page = *page++;
			vec->bv_offset = offset;
			vec->bv_len = min_t(size_t, got, PAGE_SIZE - offset);
			got -= vec->bv_len;
		}
	}
	return 0;
}

static int bounce_pages(struct round *round, struct iov_iter *iter, unsigned int room)
{
	size_t left = iov_iter_count(iter);

	while (left && round->nr_vecs < room) {
		struct bio_vec *vec = &round->vecs[round->nr_vecs];
		size_t want = min(left, PAGE_SIZE);

		*vec = (struct bio_vec){ .bv_page = alloc_page(GFP_KERNEL), .bv_len = want };
		if (!vec->bv_page)
			return round->size ? 0 : -ENOMEM;
		round->nr_vecs++;
		if (round->writing)
			vec->bv_len = copy_page_from_iter(vec->bv_page, 0, want, iter);
		round->size += vec->bv_len;
		if (vec->bv_len < want)
			return round->size ? 0 : -EFAULT;
		left -= want;
	}
	return 0;
}

/* Before the use is taken, since a fault may need a lease of its own. */
static struct round *make_round(struct kiocb *iocb, struct iov_iter *iter)
{
	bool writing = iov_iter_rw(iter) == WRITE;
	/* A buffered write may not see its source change, nor a read leave stray bytes behind. */
	bool bounced = !(iocb->ki_flags & IOCB_DIRECT) ||
		       !(user_backed_iter(iter) || iov_iter_is_bvec(iter));
	size_t limit =
		bounced && !(iocb->ki_flags & IOCB_APPEND && writing) ? BOUNCE_PAGES : ROUND_PAGES;
	unsigned int room = bounced ? min(DIV_ROUND_UP(iov_iter_count(iter), PAGE_SIZE), limit) :
				      iov_iter_npages(iter, limit);
	struct round *round = kvzalloc(struct_size(round, vecs, room), GFP_KERNEL);
	int error;

	if (!round)
		return ERR_PTR(-ENOMEM);
	round->wi = weft_i(file_inode(iocb->ki_filp));
	round->writing = writing;
	round->bounced = bounced;
	round->pos = iocb->ki_pos;
	error = bounced ? bounce_pages(round, iter, room) : pin_pages(round, iter, room);
	if (error) {
		free_round(round);
		return ERR_PTR(error);
	}
	round->dirties_pages = !writing && !bounced && user_backed_iter(iter);
	return round;
}

/* Ends the use. Returns the bytes moved, or the error. */
static ssize_t finish(struct round *round)
{
	struct weft_inode *wi = round->wi;

	if (round->writing) {
		if (round->good)
			weft_size_wrote(wi, round->pos, round->good);
		/* Readahead or a mapping may have cached the old bytes meanwhile. */
		invalidate_inode_pages2_range(wi->vfs.i_mapping, round->pos >> PAGE_SHIFT,
					      (round->pos + round->size - 1) >> PAGE_SHIFT);
	}
	spin_lock(&wi->lock);
	/* What landed after the error must not show when the file grows. */
	if (round->writing && round->error && round->use.mode == WEFT_WRITE &&
	    round->pos + round->size > wi->vfs.i_size) {
		wi->cut_from = max_t(u64, wi->cut_from, round->pos + round->size);
		wi->unsent |= WEFT_COMMIT_SIZE;
	}
	if (round->early_number)
		list_del(&round->early_link);
	wi->direct_ios--;
	spin_unlock(&wi->lock);
	wake_up_all(&wi->wait);
	weft_use_end(wi, &round->use);
	return round->good ?: round->error;
}

static void finish_later(struct work_struct *work)
{
	struct round *round = container_of(work, struct round, work);
	struct weft_inode *wi = round->wi;
	struct kiocb *iocb = round->iocb;
	bool has_returned = round->early_number;
	ssize_t result;

	if (has_returned && round->error) {
		mapping_set_error(wi->vfs.i_mapping, round->error);
		weft_log(err, weft_mount_of(wi),
			 "inode %llu: the data written at %lld is lost (%pe)", (u64)wi->vfs.i_ino,
			 round->pos + round->good, ERR_PTR(round->error));
	}
	result = finish(round);
	free_round(round);
	if (has_returned) {
		weft_inode_put_background(wi);
		return;
	}
	if (!iocb) {
		weft_use_abandoned_end(wi);
		return;
	}
	if (result > 0)
		iocb->ki_pos += result;
	iocb->ki_complete(iocb, result);
}

static void end_piece(struct round *round, loff_t pos, int error, bool was_visible)
{
	bool finish_now = false;

	spin_lock(&round->lock);
	if (error && pos - round->pos < round->good) {
		round->error = error;
		round->good = pos - round->pos;
	}
	round->unseen -= !was_visible;
	if (!--round->pending)
		finish_now = round->orphan || round->iocb;
	if (!round->pending || (!round->unseen && !round->error))
		complete(&round->done);
	spin_unlock(&round->lock);
	if (finish_now)
		queue_work(weft_finish_wq, &round->work);
}

static void piece_visible(struct weft_call *call)
{
	struct round *round = weft_io_of(call)->owner;

	spin_lock(&round->lock);
	if (!--round->unseen && !round->error)
		complete(&round->done);
	spin_unlock(&round->lock);
}

static void piece_done(struct weft_call *call)
{
	struct weft_io *io = weft_io_of(call);
	struct round *round = io->owner;
	int error = weft_call_error(call);
	bool was_visible = call->told;
	loff_t pos = io->pos;

	if (!error && round->writing)
		weft_piece_exists(io->wi, pos);
	else if (!error)
		weft_io_zero_rest(io);
	weft_io_free(io);
	end_piece(round, pos, error, was_visible);
}

/* Sends what lies in one object, or zeros a hole. Returns 0 or -ENOMEM. */
static int send_piece(struct round *round, struct iov_iter *pages, loff_t pos)
{
	struct weft_piece piece;
	struct weft_io *io;

	weft_piece_at(round->wi, pos, &piece);
	if (!round->writing && piece.is_hole) {
		iov_iter_zero(min_t(u64, piece.length, iov_iter_count(pages)), pages);
		return 0;
	}
	io = weft_io_start(round->wi, round->writing ? WEFT_OP_WRITE : WEFT_OP_READ, pos, &piece);
	if (!io)
		return -ENOMEM;
	while (iov_iter_count(pages) && weft_io_fits(io, pos, 1)) {
		size_t size = min3(pages->bvec->bv_len - pages->iov_offset, iov_iter_count(pages),
				   io->room);

		weft_io_add(io, pages->bvec->bv_page, pages->bvec->bv_offset + pages->iov_offset,
			    size);
		iov_iter_advance(pages, size);
		pos += size;
	}
	if (pos <= round->granted_to && READ_ONCE(io->call.target->gives_grants))
		weft_io_extent(io)->flags |= cpu_to_le32(WEFT_EXTENT_GRANTED);
	io->owner = round;
	if (round->early)
		io->call.visible = piece_visible;
	spin_lock(&round->lock);
	round->pending++;
	round->unseen++;
	spin_unlock(&round->lock);
	weft_io_submit(io, piece_done);
	return 0;
}

static void send_all(struct round *round)
{
	loff_t end = round->pos + round->size, pos = round->pos;
	struct iov_iter pages;
	int error = 0;

	spin_lock_init(&round->lock);
	init_completion(&round->done);
	INIT_WORK(&round->work, finish_later);
	round->pending = 1;
	round->unseen = 1;
	round->good = round->size;
	spin_lock(&round->wi->lock);
	round->wi->direct_ios++;
	spin_unlock(&round->wi->lock);

	iov_iter_bvec(&pages, ITER_DEST, round->vecs, round->nr_vecs, round->size);
	while (!error && pos < end) {
		error = send_piece(round, &pages, pos);
		pos = end - iov_iter_count(&pages);
	}
	end_piece(round, pos, error, false);
}

/* Under the use: settles the round's place and size, and makes the cache agree. */
static int place_round(struct round *round, struct kiocb *iocb)
{
	struct weft_inode *wi = round->wi;
	loff_t size = round->size, last;
	int error = 0;

	if (round->use.flags & WEFT_USE_APPEND) {
		round->pos = round->use.start;
		error = weft_size_limit(iocb->ki_filp, round->pos, &size);
	} else if (!round->writing) {
		if (round->use.mode == WEFT_DIRECT && size > i_size_read(&wi->vfs) - round->pos)
			error = weft_size_glimpse(wi, &round->use);
		size = clamp(i_size_read(&wi->vfs) - round->pos, 0LL, size);
	}
	round->size = size;
	if (error || !size)
		return error;
	last = round->pos + size - 1;
	if (round->writing && round->pos > i_size_read(&wi->vfs))
		weft_size_clear_tail(wi);
	error = weft_writeback_flush(wi, round->pos, last);
	if (error || !round->writing)
		return error;
	invalidate_inode_pages2_range(wi->vfs.i_mapping, round->pos >> PAGE_SHIFT,
				      last >> PAGE_SHIFT);
	weft_touch(wi);
	return 0;
}

/* Returns NULL, an error pointer, or a full OST that the file should leave first. */
static struct weft_target *find_space(struct round *round)
{
	loff_t end = round->pos + round->size;
	struct weft_target *full;

	round->granted_to = round->pos;
	full = weft_grant_spend(round->wi, &round->granted_to, end);
	if (IS_ERR_OR_NULL(full) ||
	    (end > i_size_read(&round->wi->vfs) && weft_spill_is_due(round->wi, full)))
		return full;
	return NULL;
}

static int begin_round(struct round *round, struct kiocb *iocb)
{
	struct weft_use *use = &round->use;
	struct weft_target *full;
	int error;

	use->start = round->pos;
	use->length = round->size;
	use->flags = round->writing ? WEFT_USE_WRITE | WEFT_USE_OBJECTS : 0;
	use->flags |= round->writing && iocb->ki_flags & IOCB_APPEND ? WEFT_USE_APPEND :
								       WEFT_USE_MAY_DIRECT;
	while (!(error = weft_use_begin(round->wi, use))) {
		error = weft_is_inline(round->wi) ? -ENOTBLK : place_round(round, iocb);
		full = error || !round->writing ? ERR_PTR(error) : find_space(round);
		if (!full && round->size)
			return 0;
		weft_use_end(round->wi, use);
		error = IS_ERR_OR_NULL(full) ? PTR_ERR(full) : weft_spill(round->wi, full);
		if (error || !full)
			break;
	}
	return error;
}

static void abandon(struct round *round)
{
	bool ended;

	weft_use_abandon(round->wi);
	spin_lock(&round->lock);
	round->orphan = true;
	ended = !round->pending;
	spin_unlock(&round->lock);
	if (ended)
		queue_work(weft_finish_wq, &round->work);
}

/* Returns whether the round is still in flight, and will now end by itself. */
static bool leave_behind(struct round *round)
{
	struct weft_inode *wi = round->wi;
	bool in_flight;

	spin_lock(&wi->lock);
	/* This also lets the last callback end. */
	spin_lock(&round->lock);
	in_flight = round->pending;
	round->orphan = in_flight;
	if (in_flight) {
		weft_background_begin(weft_mount_of(wi));
		ihold(&wi->vfs);
		round->early_number = ++wi->nr_early_writes;
		list_add_tail(&round->early_link, &wi->early_writes);
	}
	spin_unlock(&round->lock);
	spin_unlock(&wi->lock);
	return in_flight;
}

static bool is_durable_up_to(struct weft_inode *wi, u64 number)
{
	const struct round *oldest;
	bool durable;

	spin_lock(&wi->lock);
	oldest = list_first_entry_or_null(&wi->early_writes, struct round, early_link);
	durable = !oldest || oldest->early_number > number;
	spin_unlock(&wi->lock);
	return durable;
}

int weft_direct_sync(struct weft_inode *wi)
{
	u64 last = READ_ONCE(wi->nr_early_writes);

	if (is_durable_up_to(wi, last))
		return 0;
	weft_early_hurry(weft_mount_of(wi));
	return wait_event_killable(wi->wait, is_durable_up_to(wi, last)) ? -EINTR : 0;
}

static ssize_t copy_out(const struct round *round, struct iov_iter *iter, size_t size)
{
	const struct bio_vec *vec = round->vecs;
	size_t done = 0;

	for (; done < size; vec++) {
		size_t want = min_t(size_t, vec->bv_len, size - done), copied;
		void *data = kmap_local_page(vec->bv_page);

		copied = copy_to_iter(data, want, iter);
		kunmap_local(data);
		done += copied;
		if (copied < want)
			return done ?: -EFAULT;
	}
	return done;
}

/* Moves the iterator and ki_pos by what it returns. Sets *@more unless it came up short. */
static ssize_t run_round(struct kiocb *iocb, struct iov_iter *iter, bool may_queue, bool *more)
{
	size_t before = iov_iter_count(iter), taken;
	struct round *round = make_round(iocb, iter);
	ssize_t result;

	if (IS_ERR(round))
		return PTR_ERR(round);
	taken = round->size;
	result = begin_round(round, iocb);
	if (!result && round->size) {
		if (may_queue && !round->bounced && taken == before) {
			round->iocb = iocb;
			send_all(round);
			return -EIOCBQUEUED;
		}
		round->early = round->writing && round->use.mode == WEFT_DIRECT &&
			       !(iocb->ki_flags & (IOCB_DIRECT | IOCB_DSYNC));
		send_all(round);
		if (wait_for_completion_killable(&round->done)) {
			abandon(round);
			iov_iter_revert(iter, before - iov_iter_count(iter));
			return -EINTR;
		}
		/* A read here would find the size too small, and ask the OSTs. */
		if (leave_behind(round)) {
			iocb->ki_pos += taken;
			return taken;
		}
		result = finish(round);
	}
	if (round->bounced && !round->writing && result > 0)
		result = copy_out(round, iter, result);
	iov_iter_revert(iter, before - iov_iter_count(iter) - max_t(ssize_t, result, 0));
	if (result > 0)
		iocb->ki_pos = round->pos + result;
	*more = result == taken;
	free_round(round);
	return result;
}

ssize_t weft_direct_io(struct kiocb *iocb, struct iov_iter *iter)
{
	/* An append must move the size before the next one, and O_SYNC has a commit to follow. */
	bool may_queue = !is_sync_kiocb(iocb) && !(iov_iter_rw(iter) == WRITE &&
						   iocb->ki_flags & (IOCB_APPEND | IOCB_DSYNC));
	ssize_t done = 0, result = 0;
	bool more = true;

	while (more && result >= 0 && iov_iter_count(iter)) {
		result = run_round(iocb, iter, may_queue && !done, &more);
		done += max_t(ssize_t, result, 0);
	}
	return done ?: result;
}
