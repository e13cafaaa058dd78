// SPDX-License-Identifier: GPL-2.0-or-later
/* A regular file's operations, and its reads. */
#include <linux/fs.h>
#include <linux/splice.h>
#include <linux/uio.h>

#include "commit.h"
#include "direct.h"
#include "inline.h"
#include "ioctl.h"
#include "lease.h"
#include "lock.h"
#include "mmap.h"
#include "oplog.h"
#include "prefetch.h"
#include "size.h"
#include "space.h"
#include "write.h"
#include "writeback.h"

/* An administrator who has turned readahead off is obeyed. */
static void widen_readahead(struct file *file, unsigned int pages)
{
	if (file->f_ra.ra_pages && file->f_ra.ra_pages < pages)
		file->f_ra.ra_pages = pages;
}

/* The buffer may be a mapping that needs another lease, so it is faulted in between uses. */
static ssize_t read_buffered(struct kiocb *iocb, struct iov_iter *to, bool *went_direct)
{
	struct weft_inode *wi = weft_i(file_inode(iocb->ki_filp));
	ssize_t done = 0;

	for (;;) {
		struct weft_use use = { .flags = WEFT_USE_MAY_DIRECT };
		ssize_t result = weft_use_begin(wi, &use);
		size_t wanted;
		bool at_end;

		if (result)
			return done ?: result;
		*went_direct = use.mode == WEFT_DIRECT;
		if (!*went_direct) {
			widen_readahead(iocb->ki_filp, READ_ONCE(wi->readahead_pages));
			pagefault_disable();
			result = filemap_read(iocb, to, 0);
			pagefault_enable();
		}
		at_end = iocb->ki_pos >= i_size_read(&wi->vfs);
		weft_use_end(wi, &use);
		if (result < 0 && (result != -EFAULT || !user_backed_iter(to)))
			return done ?: result;
		done += max_t(ssize_t, result, 0);
		wanted = min_t(size_t, iov_iter_count(to), SZ_4M);
		if (*went_direct || at_end || !wanted || !user_backed_iter(to))
			return done;
		if (fatal_signal_pending(current))
			return done ?: -EINTR;
		if (fault_in_iov_iter_writeable(to, wanted) == wanted)
			return done ?: -EFAULT;
	}
}

static ssize_t weft_read_iter(struct kiocb *iocb, struct iov_iter *to)
{
	bool direct = iocb->ki_flags & IOCB_DIRECT;
	ssize_t done = 0, more;

	if (!iov_iter_count(to))
		return 0;
	if (iocb->ki_flags & IOCB_NOWAIT)
		return -EAGAIN;
	for (;; direct = false) {
		if (!direct)
			done = read_buffered(iocb, to, &direct);
		if (done < 0 || !direct)
			return done;
		file_accessed(iocb->ki_filp);
		more = weft_direct_io(iocb, to);
		if (more != -ENOTBLK)
			break;
	}
	return more > 0 ? done + more : done ?: more;
}

static ssize_t weft_splice_read(struct file *file, loff_t *pos, struct pipe_inode_info *pipe,
				size_t length, unsigned int flags)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	struct weft_use use = { .flags = WEFT_USE_MAY_DIRECT };
	ssize_t result = weft_use_begin(wi, &use);

	if (result)
		return result;
	if (use.mode != WEFT_DIRECT)
		result = filemap_splice_read(file, pos, pipe, length, flags);
	weft_use_end(wi, &use);
	return use.mode == WEFT_DIRECT ? copy_splice_read(file, pos, pipe, length, flags) : result;
}

/* Without this the VFS would refuse to copy between two mounts. */
static ssize_t weft_copy_file_range(struct file *from, loff_t from_pos, struct file *to,
				    loff_t to_pos, size_t length, unsigned int flags)
{
	return splice_copy_file_range(from, from_pos, to, to_pos, length);
}

static int weft_fsync(struct file *file, loff_t first, loff_t last, int data_only)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	int error = weft_writeback_flush(wi, first, last) ?: weft_direct_sync(wi);

	/* What went to objects counts only once the file has left the MDT. */
	error = error ?: min(weft_inline_store(wi), 0);
	/* The size that writes gave an unsettled file is durable with them. */
	if (!error &&
	    (!data_only || READ_ONCE(wi->unsent) & WEFT_COMMIT_SIZE || READ_ONCE(wi->committing)))
		error = weft_commit(wi, 0);
	/* The file's own changes, and those that made the path to it. */
	error = error ?: weft_oplog_sync_all(weft_mount_of(wi), NULL);
	return error == -EINTR ? error : file_check_and_advance_wb_err(file) ?: error;
}

static int weft_file_open(struct inode *inode, struct file *file)
{
	struct weft_inode *wi = weft_i(inode);
	struct weft_use use = { .flags = WEFT_USE_MAY_DIRECT };
	int error = 0;

	file->f_mode |= FMODE_CAN_ODIRECT;
	if (file->f_mode & FMODE_READ && !(file->f_flags & O_TRUNC))
		weft_prefetch_opened(file);
	/* The kernel reads i_size unasked, in copy_file_range(), for a loop device and for a module. */
	if (file->f_mode & FMODE_READ && !(file->f_flags & O_TRUNC) &&
	    !weft_inode_holds(wi, WEFT_CONTENT)) {
		error = weft_use_begin(wi, &use);
		if (error)
			return error;
		if (use.mode == WEFT_DIRECT)
			error = weft_size_glimpse(wi, &use);
		weft_use_end(wi, &use);
	} else if (!READ_ONCE(wi->pinned)) {
		error = weft_refresh_identity(wi);
	}
	return error ?: generic_file_open(inode, file);
}

/* A small file's data then stands in the log where the program wrote it. */
static int weft_file_flush(struct file *file, fl_owner_t owner)
{
	struct weft_inode *wi = weft_i(file_inode(file));

	if (file->f_mode & FMODE_WRITE && READ_ONCE(wi->unsent))
		weft_inline_store(wi);
	return 0;
}

const struct file_operations weft_file_ops = {
	.open = weft_file_open,
	.flush = weft_file_flush,
	.llseek = weft_llseek,
	.read_iter = weft_read_iter,
	.write_iter = weft_write_iter,
	.mmap = weft_mmap,
	.fsync = weft_fsync,
	.fallocate = weft_fallocate,
	.splice_read = WEFT_SPLICE_READ(weft_splice_read),
	.splice_write = iter_file_splice_write,
	.copy_file_range = weft_copy_file_range,
	.lock = weft_posix_lock,
	.flock = weft_flock,
	.setlease = simple_nosetlease,
	.unlocked_ioctl = weft_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
