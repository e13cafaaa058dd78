// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mount.h>
#include <linux/pid.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "change.h"
#include "lease.h"
#include "scope.h"
#include "shards.h"
#include "striping.h"

/* The directory is then made by mkdir(2) itself, with all of the checks and events of that. */
struct wish {
	struct hlist_node node;
	const struct file *file;
	struct pid *thread;
	struct weft_striping striping;
};

int weft_striping_get(struct file *file, struct weft_ioc_shards __user *argument)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	struct weft_ioc_shards answer = { .count = 1, .mdts = { WEFT_INO_MDT(wi->vfs.i_ino) } };
	int error = S_ISDIR(wi->vfs.i_mode) ? weft_shards_fetch(wi, &answer.inherited) : -ENOTDIR;
	const struct weft_shards *shards = READ_ONCE(wi->shards);

	if (error)
		return error;
	if (shards) {
		answer.count = shards->count;
		memcpy(answer.mdts, shards->mdts, shards->count * sizeof(*shards->mdts));
	}
	return copy_to_user(argument, &answer, sizeof(answer)) ? -EFAULT : 0;
}

static int read_striping(struct file *file, const struct weft_striping __user *argument,
			 struct weft_striping *striping)
{
	if (!S_ISDIR(file_inode(file)->i_mode))
		return -ENOTDIR;
	if (copy_from_user(striping, argument, sizeof(*striping)))
		return -EFAULT;
	return striping->reserved ? -EINVAL : 0;
}

static int send_striping(struct inode *dir, const struct weft_striping *striping, u32 flags)
{
	struct weft_set_striping *set;
	struct weft_change change;
	int error = down_write_killable(&dir->i_rwsem);

	if (error)
		return error;
	error = weft_change_create(&change, weft_session_of(dir), WEFT_REC_SET_STRIPING,
				   sizeof(*set), 0);
	if (!error) {
		set = change.fixed;
		set->ino = cpu_to_le64(dir->i_ino);
		set->time = weft_now(dir);
		set->striping = *striping;
		set->flags = cpu_to_le32(flags);
		weft_op_hold(change.op, dir, WEFT_CHANGES_CONTENT);
		error = weft_op_run(change.op);
		weft_op_put(change.op);
	}
	inode_unlock(dir);
	return error;
}

int weft_striping_set(struct file *file, const struct weft_striping __user *argument, u32 flags)
{
	struct inode *dir = file_inode(file);
	struct weft_striping striping;
	int error = read_striping(file, argument, &striping) ?: mnt_want_write_file(file);

	if (error)
		return error;
	error = weft_refresh_identity(weft_i(dir));
	if (!error)
		error = weft_caller_owns(dir) ? send_striping(dir, &striping, flags) : -EPERM;
	mnt_drop_write_file(file);
	return error;
}

static void replace_wish(struct file *file, struct wish *fresh)
{
	struct weft_inode *dir = weft_i(file_inode(file));
	struct wish *old;

	spin_lock(&dir->lock);
	hlist_for_each_entry(old, &dir->wishes, node)
		if (old->file == file)
			break;
	if (old)
		hlist_del(&old->node);
	if (fresh)
		hlist_add_head(&fresh->node, &dir->wishes);
	spin_unlock(&dir->lock);
	if (old)
		put_pid(old->thread);
	kfree(old);
}

int weft_striping_wish(struct file *file, const struct weft_striping __user *argument)
{
	struct weft_striping striping;
	struct wish *wish;
	int error = read_striping(file, argument, &striping);

	if (error)
		return error;
	wish = kmalloc(sizeof(*wish), GFP_KERNEL_ACCOUNT);
	if (!wish)
		return -ENOMEM;
	*wish = (struct wish){ .file = file,
			       .thread = get_pid(task_pid(current)),
			       .striping = striping };
	replace_wish(file, wish);
	return 0;
}

void weft_striping_drop_wish(struct file *file)
{
	if (!hlist_empty(&weft_i(file_inode(file))->wishes))
		replace_wish(file, NULL);
}

struct weft_striping weft_striping_wished(struct weft_inode *dir)
{
	struct weft_striping striping = {};
	const struct wish *wish;

	spin_lock(&dir->lock);
	hlist_for_each_entry(wish, &dir->wishes, node)
		if (wish->thread == task_pid(current))
			break;
	if (wish)
		striping = wish->striping;
	spin_unlock(&dir->lock);
	return striping;
}
