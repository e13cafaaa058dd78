/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the MDT a file's size, times and objects. One COMMIT per file is in flight at a time. */
#ifndef WEFT_COMMIT_H
#define WEFT_COMMIT_H

#include "op.h"

#define WEFT_COMMITS_MAX 128

/*
 * Sends what is unsent, and waits until that is durable. @wish is zero, or SETTLE
 * (if the file is quiet), BEGIN_CUT or END_CUT.
 */
int weft_commit(struct weft_inode *wi, u32 wish);

/* Many files in one request. */
struct weft_op *weft_commits_create(struct weft_session *session, unsigned int count, size_t room);
/* -EBUSY: the file has one in flight. -ENOSPC: the request is full. */
int weft_commits_add(struct weft_op *op, struct weft_inode *wi, u32 wish);
/* Sends it if it has any, waits, and puts it. */
int weft_commits_run(struct weft_op *op);

#endif
