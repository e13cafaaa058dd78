// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "session.h"
#include "shards.h"

static int keep(struct weft_inode *dir, const struct weft_split *split)
{
	const __le16 *mdts = weft_record_tail(weft_record_of(split));
	unsigned int count = le32_to_cpu(split->count), i;
	struct weft_shards *shards = kmalloc(struct_size(shards, mdts, count), GFP_KERNEL_ACCOUNT);

	if (!shards)
		return -ENOMEM;
	shards->count = count;
	for (i = 0; i < count; i++)
		shards->mdts[i] = le16_to_cpu(mdts[i]);
	if (cmpxchg_release(&dir->shards, NULL, shards))
		kfree(shards);
	WRITE_ONCE(dir->is_split, true);
	return 0;
}

int weft_shards_fetch(struct weft_inode *dir, struct weft_striping *inherited)
{
	const struct weft_striping *striping;
	const struct weft_split *split;
	struct weft_inode_call *call;
	struct weft_op *op;
	int error;

	op = weft_op_simple(dir->session, WEFT_OP_GET_STRIPING, WEFT_REC_INODE, sizeof(*call), NULL,
			    0);
	if (!op)
		return -ENOMEM;
	call = weft_op_record(op);
	call->ino = cpu_to_le64(dir->vfs.i_ino);
	weft_op_show_capability(op, &dir->vfs);
	weft_op_follow(op, dir);
	error = weft_op_ask(op);
	if (!error) {
		striping = weft_op_reply(op, WEFT_REC_STRIPING, sizeof(*striping));
		split = weft_op_reply(op, WEFT_REC_SPLIT, sizeof(*split));
		error = !striping ? -EIO : split ? keep(dir, split) : 0;
		if (!error && inherited)
			*inherited = *striping;
	}
	weft_op_put(op);
	return error;
}

static int learn(struct weft_inode *dir)
{
	return READ_ONCE(dir->shards) ? 0 : weft_shards_fetch(dir, NULL);
}

static u16 index_of_holder(const struct weft_inode *dir, u64 cookie)
{
	const struct weft_shards *shards = READ_ONCE(dir->shards);

	if (!shards)
		return WEFT_INO_MDT(dir->vfs.i_ino);
	return shards->mdts[weft_shard_of(min(cookie, WEFT_LAST_COOKIE), shards->count)];
}

bool weft_shards_lie_on(const struct weft_inode *dir, u64 cookie, u16 mdt)
{
	return READ_ONCE(dir->shards) && index_of_holder(dir, cookie) == mdt;
}

struct weft_session *weft_shards_holder(struct weft_inode *dir, u64 cookie)
{
	int error;

	if (!READ_ONCE(dir->is_split))
		return dir->session;
	error = learn(dir);
	if (error)
		return ERR_PTR(error);
	return weft_session_join(weft_mount_of(dir), index_of_holder(dir, cookie));
}

int weft_shards_redirect(struct weft_inode *dir, u64 cookie, const struct weft_session *asked)
{
	int error = learn(dir);

	if (error)
		return error;
	return index_of_holder(dir, cookie) == WEFT_INO_MDT(asked->first_ino) ? -ESTALE : 0;
}
