// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mount.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "change.h"
#include "commit.h"
#include "ioctl.h"
#include "lease.h"
#include "recall.h"
#include "statfs.h"
#include "writeback.h"

static int copy_layout_out(const struct weft_op *op, struct weft_ioc_layout __user *argument,
			   struct weft_ioc_layout *request)
{
	const struct weft_layout_info *info =
		weft_op_reply(op, WEFT_REC_LAYOUT_INFO, sizeof(*info));
	size_t room = request->size;

	if (!info)
		return -EIO;
	request->size = weft_record_tail_size(weft_record_of(info));
	request->origin = le32_to_cpu(info->origin);
	if (copy_to_user(argument, request, sizeof(*request)))
		return -EFAULT;
	if (request->size > room)
		return -ERANGE;
	if (copy_to_user(u64_to_user_ptr(request->buffer), weft_record_tail(weft_record_of(info)),
			 request->size))
		return -EFAULT;
	return 0;
}

static int get_layout(struct inode *inode, struct weft_ioc_layout __user *argument)
{
	struct weft_ioc_layout request;
	struct weft_inode_call *call;
	struct weft_op *op;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	op = weft_op_simple(weft_sb(inode->i_sb), WEFT_OP_GET_LAYOUT, WEFT_REC_INODE, sizeof(*call),
			    NULL, 0);
	if (!op)
		return -ENOMEM;
	call = weft_op_record(op);
	call->ino = cpu_to_le64(inode->i_ino);
	weft_op_follow(op, weft_i(inode));
	error = weft_op_ask(op) ?: copy_layout_out(op, argument, &request);
	weft_op_put(op);
	return error;
}

/* i_rwsem keeps writers out, and an empty file has no page to fault on. */
static int stop_writing(struct weft_inode *wi)
{
	struct weft_use use = { .flags = WEFT_USE_WRITE };
	int error = weft_use_begin(wi, &use);

	if (error)
		return error;
	if (i_size_read(&wi->vfs) || READ_ONCE(wi->direct_ios))
		error = -EEXIST;
	weft_use_end(wi, &use);
	error = error ?: weft_commit(wi, WEFT_COMMIT_SETTLE);
	if (!error) {
		spin_lock(&wi->lock);
		wi->prepared = false;
		spin_unlock(&wi->lock);
	}
	return error;
}

/* A layout that somebody chose is followed from the first byte. */
static void layout_answered(struct weft_op *op)
{
	struct weft_inode *wi = op->held->wi;
	const struct weft_state *state = op->error ? NULL : weft_op_state(op, wi->vfs.i_ino);

	spin_lock(&wi->lock);
	if (state && state->mode[WEFT_CONTENT] != WEFT_NONE && wi->layout)
		WRITE_ONCE(wi->home, WEFT_IN_OBJECTS);
	/* The reply had no layout. Nothing may be written until a new lease brings it. */
	if (!op->error && weft_is_inline(wi) && wi->lease[WEFT_CONTENT].mode != WEFT_NONE) {
		wi->draining = true;
		weft_recall_content(wi);
	}
	spin_unlock(&wi->lock);
}

static int send_layout(struct inode *inode, const void *layout, size_t size)
{
	struct weft_set_layout *set;
	struct weft_change change;
	int error = weft_refresh_identity(weft_i(inode));

	if (!error && !inode_owner_or_capable(&nop_mnt_idmap, inode))
		error = -EPERM;
	if (!error && S_ISREG(inode->i_mode))
		error = stop_writing(weft_i(inode));
	error = error ?:
			weft_change_create(&change, weft_sb(inode->i_sb), WEFT_REC_SET_LAYOUT,
					   sizeof(*set), size);
	if (error)
		return error;
	set = change.fixed;
	set->ino = cpu_to_le64(inode->i_ino);
	set->time = weft_now(inode);
	memcpy(change.tail, layout, size);
	/* If the caller is killed, no write may start on the old layout. */
	weft_op_hold(change.op, inode, WEFT_CHANGES_CONTENT);
	change.op->on_answer = layout_answered;
	error = weft_op_run(change.op);
	weft_op_put(change.op);
	return error;
}

static int set_layout(struct file *file, const struct weft_ioc_layout __user *argument)
{
	struct inode *inode = file_inode(file);
	struct weft_ioc_layout request;
	void *layout;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.origin || request.size > WEFT_MAX_LAYOUT)
		return -EINVAL;
	if (S_ISREG(inode->i_mode) && !(file->f_mode & FMODE_WRITE))
		return -EBADF;
	layout = memdup_user(u64_to_user_ptr(request.buffer), request.size);
	if (IS_ERR(layout))
		return PTR_ERR(layout);
	if ((request.size || S_ISREG(inode->i_mode)) && weft_layout_fault(layout, request.size))
		error = -EINVAL;
	else
		error = mnt_want_write_file(file);
	if (!error) {
		error = down_write_killable(&inode->i_rwsem);
		if (!error) {
			error = send_layout(inode, layout, request.size);
			inode_unlock(inode);
		}
		mnt_drop_write_file(file);
	}
	kfree(layout);
	return error;
}

static int get_targets(struct weft_mount *mount, struct weft_ioc_targets __user *argument)
{
	struct weft_ioc_targets request;
	struct weft_ioc_target *rows;
	unsigned int room;
	int error = 0;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.reserved)
		return -EINVAL;
	room = request.count;
	rows = weft_survey(mount, &request.count);
	if (IS_ERR(rows))
		return PTR_ERR(rows);
	strscpy_pad(request.fs_name, mount->options.fs_name, sizeof(request.fs_name));
	if (copy_to_user(u64_to_user_ptr(request.buffer), rows,
			 min(room, request.count) * sizeof(*rows)) ||
	    copy_to_user(argument, &request, sizeof(request)))
		error = -EFAULT;
	kvfree(rows);
	return error;
}

long weft_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *pointer = (void __user *)argument;

	switch (command) {
	case WEFT_IOC_GET_LAYOUT:
		return get_layout(file_inode(file), pointer);
	case WEFT_IOC_SET_LAYOUT:
		return set_layout(file, pointer);
	case WEFT_IOC_GET_TARGETS:
		return get_targets(weft_sb(file_inode(file)->i_sb), pointer);
	default:
		return -ENOTTY;
	}
}
