// SPDX-License-Identifier: GPL-2.0-or-later
/* An open directory. Positions are the MDT's cookies, which no change of other names moves. */
#include <linux/slab.h>

#include "ioctl.h"
#include "lock.h"
#include "op.h"

#define LISTING_SIZE SZ_32K
#define END_POS LLONG_MAX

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
	const struct weft_listing *answer;
	struct weft_listing *call;
	struct weft_op *op;
	int error;

	op = weft_op_simple(weft_sb(dir->i_sb), WEFT_OP_READDIR, WEFT_REC_LISTING, sizeof(*call),
			    NULL, 0);
	if (!op)
		return -ENOMEM;
	call = weft_op_record(op);
	call->dir = cpu_to_le64(dir->i_ino);
	call->cookie = cpu_to_le64(pos);
	error = weft_op_add_bulk(op, LISTING_SIZE, WNET_BULK_IN) ?: weft_op_ask(op);
	answer = error ? NULL : weft_op_reply(op, WEFT_REC_LISTING, sizeof(*answer));
	if (answer) {
		bool end = le32_to_cpu(answer->flags) & WEFT_LISTING_END;

		swap(listing->records, op->bulk);
		listing->reader = weft_reader(listing->records, op->call.request.bulk_received);
		listing->pos = pos;
		listing->next = end ? END_POS : le64_to_cpu(answer->cookie);
	}
	if (!error && (!answer || listing->next <= pos)) {
		listing->pos = 0;
		error = -EIO;
	}
	weft_op_put(op);
	return error;
}

/* Returns false when the caller's buffer is full. */
static bool emit(struct listing *listing, struct dir_context *context)
{
	struct weft_reader ahead = listing->reader;
	const struct weft_dirent *dirent;

	while ((dirent = weft_read_type(&ahead, WEFT_REC_DIRENT, sizeof(*dirent)))) {
		const struct weft_record *record = weft_record_of(dirent);

		context->pos = le64_to_cpu(dirent->cookie) & LLONG_MAX;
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

	kvfree(listing->records);
	kfree(listing);
	return 0;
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
	.fsync = noop_fsync, /* each change of a name was durable when it returned */
	.lock = weft_posix_lock,
	.flock = weft_flock,
	.setlease = simple_nosetlease,
	.unlocked_ioctl = weft_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
