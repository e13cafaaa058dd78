// SPDX-License-Identifier: GPL-2.0-or-later
#include "change.h"
#include "scope.h"

#define BODY_LIMIT SZ_8K
#define MAX_INODES 4 /* that a change names */

int weft_change_create(struct weft_change *change, struct weft_session *session, u16 type,
		       size_t fixed_size, size_t tail_size)
{
	size_t size = WEFT_RECORD_SIZE(fixed_size, tail_size);
	struct weft_op_shape shape = {
		.opcode = WEFT_OP_BATCH,
		.records = (size <= BODY_LIMIT ? size : 0) + MAX_INODES * WEFT_CAPABILITY_SIZE,
	};
	struct weft_op *op = weft_op_create(session, &shape);
	struct weft_writer bulk;

	if (!op)
		return -ENOMEM;
	if (size > BODY_LIMIT && weft_op_add_bulk(op, size, WNET_BULK_OUT)) {
		weft_op_put(op);
		return -ENOMEM;
	}
	bulk = weft_writer(op->bulk, size);
	op->call.after = weft_oplog_last(session);
	change->op = op;
	change->fixed = weft_write(size <= BODY_LIMIT ? &op->call.body : &bulk, type, fixed_size,
				   NULL, tail_size);
	change->tail = change->fixed + fixed_size;
	return 0;
}

bool weft_change_claim(struct inode *inode, enum weft_part part, u64 seq)
{
	struct weft_inode *wi = weft_i(inode);
	bool claimed;

	spin_lock(&wi->lock);
	claimed = inode->i_nlink && weft_lease_covers(&wi->lease[part], seq) &&
		  weft_session_is_trusted(wi->session) && weft_oplog_claim(wi, part);
	spin_unlock(&wi->lock);
	return claimed;
}

static void touch(struct inode *inode, int links, const struct weft_time *time, bool content)
{
	struct timespec64 now = weft_time_from_wire(time);

	spin_lock(&weft_i(inode)->lock);
	if (links)
		set_nlink(inode, inode->i_nlink + links);
	if (content)
		inode_set_mtime_to_ts(inode, now);
	inode_set_ctime_to_ts(inode, weft_later(now, inode_get_ctime(inode)));
	spin_unlock(&weft_i(inode)->lock);
}

void weft_change_touch_dir(struct inode *dir, int links, const struct weft_time *time)
{
	touch(dir, links, time, true);
}

void weft_change_touch(struct inode *inode, int links, const struct weft_time *time)
{
	touch(inode, links, time, false);
}
