// SPDX-License-Identifier: GPL-2.0-or-later
/* An open directory. Positions are the MDT's cookies, which no change of other names moves. */
#include <linux/slab.h>

#include "ioctl.h"
#include "lock.h"
#include "oplog.h"
#include "prefetch.h"
#include "striping.h"

#define END_POS LLONG_MAX

static_assert(END_POS == WEFT_END_COOKIE);

/* The last answer, which the next getdents() goes on in. */
struct listing {
	struct mutex mutex;
	void *records;
	struct weft_reader reader;
	loff_t pos; /* where reader stands */
	loff_t next; /* where to go on after it */
};

static int fetch(struct inode *dir, struct listing *listing, loff_t pos)
{
	struct weft_window window = { .from = pos };
	int error = weft_prefetch_list(weft_i(dir), &window);

	if (error)
		return error;
	kvfree(listing->records);
	listing->records = window.records;
	listing->reader = weft_reader(window.records, window.size);
	listing->pos = pos;
	listing->next = window.to;
	return 0;
}

/* Returns false when the caller's buffer is full. */
static bool emit(struct listing *listing, struct dir_context *context)
{
	struct weft_reader ahead = listing->reader;
	const struct weft_dirent *dirent;

	while ((dirent = weft_read_type(&ahead, WEFT_REC_DIRENT, sizeof(*dirent)))) {
		const struct weft_record *record = weft_record_of(dirent);

		context->pos = le64_to_cpu(dirent->cookie);
		listing->pos = context->pos;
		if (!dir_emit(context, weft_record_tail(record), weft_record_tail_size(record),
			      le64_to_cpu(dirent->ino),
			      fs_umode_to_dtype(le32_to_cpu(dirent->mode))))
			return false;
		listing->reader = ahead;
	}
	context->pos = listing->next;
	listing->pos = 0;
	return true;
}

static int weft_readdir(struct file *file, struct dir_context *context)
{
	struct listing *listing = file->private_data;
	int error = mutex_lock_killable(&listing->mutex);

	if (error)
		return error;
	if (context->pos < WEFT_FIRST_COOKIE)
		listing->pos = 0;
	if (dir_emit_dots(file, context)) {
		do {
			if (context->pos != listing->pos &&
			    !weft_names_emit(weft_i(file_inode(file)), context))
				break;
			if (context->pos == END_POS)
				break;
			if (context->pos != listing->pos)
				error = fetch(file_inode(file), listing, context->pos);
		} while (!error && emit(listing, context));
	}
	mutex_unlock(&listing->mutex);
	return error == -ESTALE ? -ENOENT : error;
}

static int weft_dir_open(struct inode *inode, struct file *file)
{
	struct listing *listing = kzalloc(sizeof(*listing), GFP_KERNEL_ACCOUNT);

	if (!listing)
		return -ENOMEM;
	mutex_init(&listing->mutex);
	file->private_data = listing;
	return 0;
}

static int weft_dir_release(struct inode *inode, struct file *file)
{
	struct listing *listing = file->private_data;

	weft_striping_drop_wish(file);
	kvfree(listing->records);
	kfree(listing);
	return 0;
}

static int weft_dir_fsync(struct file *file, loff_t first, loff_t last, int data_only)
{
	return weft_oplog_sync_all(weft_sb(file_inode(file)->i_sb), NULL) ?:
		       file_check_and_advance_wb_err(file);
}

static loff_t weft_dir_llseek(struct file *file, loff_t offset, int whence)
{
	return generic_file_llseek_size(file, offset, whence, END_POS, END_POS);
}

const struct file_operations weft_dir_ops = {
	.open = weft_dir_open,
	.release = weft_dir_release,
	.llseek = weft_dir_llseek,
	.read = generic_read_dir,
	.iterate_shared = weft_readdir,
	.fsync = weft_dir_fsync,
	.lock = weft_posix_lock,
	.flock = weft_flock,
	.setlease = simple_nosetlease,
	.unlocked_ioctl = weft_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
