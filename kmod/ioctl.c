// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mount.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <weft/wire_settings.h>

#include "change.h"
#include "commit.h"
#include "ioctl.h"
#include "lease.h"
#include "migrate.h"
#include "quota.h"
#include "recall.h"
#include "scope.h"
#include "statfs.h"
#include "striping.h"
#include "writeback.h"

static int copy_records_out(struct weft_ioc_layout __user *argument,
			    struct weft_ioc_layout *request, const void *records, size_t size)
{
	size_t room = request->size;

	request->size = size;
	if (copy_to_user(argument, request, sizeof(*request)))
		return -EFAULT;
	if (size > room)
		return -ERANGE;
	return copy_to_user(u64_to_user_ptr(request->buffer), records, size) ? -EFAULT : 0;
}

static int copy_layout_out(const struct weft_op *op, struct weft_ioc_layout __user *argument,
			   struct weft_ioc_layout *request)
{
	const struct weft_layout_info *info =
		weft_op_reply(op, WEFT_REC_LAYOUT_INFO, sizeof(*info));

	if (!info)
		return -EIO;
	request->origin = le32_to_cpu(info->origin);
	return copy_records_out(argument, request, weft_record_tail(weft_record_of(info)),
				weft_record_tail_size(weft_record_of(info)));
}

static int get_pools(struct weft_mount *mount, struct weft_ioc_layout __user *argument)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_LIST_POOLS };
	struct weft_ioc_layout request;
	struct weft_op *op;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	op = weft_op_create(mount->first, &shape);
	if (!op)
		return -ENOMEM;
	error = weft_op_add_bulk(op, WEFT_MAX_SETTINGS, WNET_BULK_IN) ?: weft_op_ask(op);
	error = error ?:
			copy_records_out(argument, &request, op->bulk,
					 op->call.request.bulk_received);
	weft_op_put(op);
	return error;
}

static int get_layout(struct inode *inode, struct weft_ioc_layout __user *argument)
{
	struct weft_ioc_layout request;
	struct weft_inode_call *call;
	struct weft_op *op;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	op = weft_op_simple(weft_session_of(inode), WEFT_OP_GET_LAYOUT, WEFT_REC_INODE,
			    sizeof(*call), NULL, 0);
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

/* A layout that somebody chose is followed from the first byte, unless it says otherwise. */
static void layout_answered(struct weft_op *op)
{
	struct weft_inode *wi = op->held->wi;
	const struct weft_state *state = op->error ? NULL : weft_op_state(op, wi->vfs.i_ino);
	bool starts_inline = state && le32_to_cpu(state->attr.flags) & WEFT_ATTR_INLINE;

	spin_lock(&wi->lock);
	if (state && !starts_inline && state->mode[WEFT_CONTENT] != WEFT_NONE && wi->layout)
		WRITE_ONCE(wi->home, WEFT_IN_OBJECTS);
	/* The reply had no layout. Nothing may be written until a new lease brings it. */
	if (!op->error && (starts_inline || weft_is_inline(wi)) &&
	    wi->lease[WEFT_CONTENT].mode != WEFT_NONE) {
		wi->draining = true;
		weft_recall_content(wi);
	}
	spin_unlock(&wi->lock);
}

static int send_layout(struct inode *inode, const void *layout, size_t size)
{
	struct weft_set_layout *set;
	struct weft_change change;
	int error = S_ISREG(inode->i_mode) ? stop_writing(weft_i(inode)) : 0;

	error = error ?:
			weft_change_create(&change, weft_session_of(inode), WEFT_REC_SET_LAYOUT,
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

static int set_layout(struct inode *inode, const void *layout, size_t size)
{
	int error = down_write_killable(&inode->i_rwsem);

	if (!error) {
		error = send_layout(inode, layout, size);
		inode_unlock(inode);
	}
	return error;
}

static int change_layout(struct file *file, const struct weft_ioc_layout __user *argument,
			 bool migrates)
{
	struct inode *inode = file_inode(file);
	struct weft_ioc_layout request;
	void *layout;
	int error;

	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.origin || request.size > WEFT_MAX_LAYOUT)
		return -EINVAL;
	if (migrates && !S_ISREG(inode->i_mode))
		return -EISDIR;
	if (S_ISREG(inode->i_mode) && !(file->f_mode & (migrates ? FMODE_READ : FMODE_WRITE)))
		return -EBADF;
	layout = memdup_user(u64_to_user_ptr(request.buffer), request.size);
	if (IS_ERR(layout))
		return PTR_ERR(layout);
	if (((request.size || S_ISREG(inode->i_mode)) && weft_layout_fault(layout, request.size)) ||
	    (migrates && weft_layout_starts_inline(layout, request.size)))
		error = -EINVAL;
	else
		error = mnt_want_write_file(file);
	if (!error) {
		error = weft_refresh_identity(weft_i(inode)) ?:
				weft_caller_owns(inode)	     ? 0 :
							       -EPERM;
		if (!error && migrates)
			error = weft_migrate(weft_i(inode), layout, request.size);
		else if (!error)
			error = set_layout(inode, layout, request.size);
		mnt_drop_write_file(file);
	}
	kfree(layout);
	return error;
}

static bool may_see(const struct weft_quota *quota)
{
	u32 id = le32_to_cpu(quota->id);

	if (quota->type == WEFT_QUOTA_USER && uid_eq(KUIDT_INIT(id), current_euid()))
		return true;
	if (quota->type == WEFT_QUOTA_GROUP && in_egroup_p(KGIDT_INIT(id)))
		return true;
	return quota->type >= WEFT_QUOTA_PROJECT || capable(CAP_SYS_ADMIN);
}

static int get_quota(struct weft_mount *mount, struct weft_quota __user *argument)
{
	struct weft_quota quota;
	int error;

	if (copy_from_user(&quota, argument, sizeof(quota)))
		return -EFAULT;
	error = may_see(&quota) ? weft_quota_get(mount, &quota) : -EPERM;
	return error ?: copy_to_user(argument, &quota, sizeof(quota)) ? -EFAULT : 0;
}

static int set_quota(struct file *file, const struct weft_quota __user *argument)
{
	struct weft_quota quota;
	int error;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (copy_from_user(&quota, argument, sizeof(quota)))
		return -EFAULT;
	error = mnt_want_write_file(file);
	if (error)
		return error;
	error = weft_quota_set(weft_sb(file_inode(file)->i_sb), &quota);
	mnt_drop_write_file(file);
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
	struct weft_mount *mount = weft_sb(file_inode(file)->i_sb);
	void __user *pointer = (void __user *)argument;

	switch (command) {
	case WEFT_IOC_GET_LAYOUT:
		return get_layout(file_inode(file), pointer);
	case WEFT_IOC_SET_LAYOUT:
	case WEFT_IOC_MIGRATE:
		return change_layout(file, pointer, command == WEFT_IOC_MIGRATE);
	case WEFT_IOC_GET_TARGETS:
		return get_targets(mount, pointer);
	case WEFT_IOC_GET_POOLS:
		return get_pools(mount, pointer);
	case WEFT_IOC_GET_QUOTA:
		return get_quota(mount, pointer);
	case WEFT_IOC_SET_QUOTA:
		return set_quota(file, pointer);
	case WEFT_IOC_GET_SHARDS:
		return weft_striping_get(file, pointer);
	case WEFT_IOC_SET_STRIPING:
		return weft_striping_set(file, pointer, WEFT_STRIPING_DEFAULT);
	case WEFT_IOC_SPLIT:
		return weft_striping_set(file, pointer, 0);
	case WEFT_IOC_STRIPE_MKDIR:
		return weft_striping_wish(file, pointer);
	default:
		return -ENOTTY;
	}
}
