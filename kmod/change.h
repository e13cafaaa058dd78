/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One change: in a BATCH of its own that follows the log, or in the log. */
#ifndef WEFT_CHANGE_H
#define WEFT_CHANGE_H

#include "op.h"
#include "oplog.h"

#define WEFT_CHANGES_IDENTITY BIT(WEFT_IDENTITY)
#define WEFT_CHANGES_CONTENT BIT(WEFT_CONTENT)

struct weft_change {
	struct weft_op *op;
	void *fixed; /* zeroed */
	void *tail; /* to be filled in */
};

/* Puts the record in the body, or in the bulk if it is large. Returns 0 or -ENOMEM. */
int weft_change_create(struct weft_change *change, struct weft_session *session, u16 type,
		       size_t fixed_size, size_t tail_size);

/* A first look, before the log is locked. */
static inline bool weft_change_may_log(const struct inode *inode, enum weft_part part)
{
	return READ_ONCE(weft_i(inode)->lease[part].mode) == WEFT_WRITE && !IS_DIRSYNC(inode);
}

/* Claims a part for the log, if what was learnt of it at @seq is still so. */
bool weft_change_claim(struct inode *inode, enum weft_part part, u64 seq);
/* What a logged change does to the attributes of a directory, and of what it names. */
void weft_change_touch_dir(struct inode *dir, int links, const struct weft_time *time);
void weft_change_touch(struct inode *inode, int links, const struct weft_time *time);

static inline struct weft_time weft_now(struct inode *inode)
{
	return weft_time_to_wire(current_time(inode));
}

#endif
