/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads and writes past the page cache: for O_DIRECT, and for all I/O under a DIRECT lease. */
#ifndef WEFT_DIRECT_H
#define WEFT_DIRECT_H

#include "inode.h"

/*
 * Takes its own uses. A write needs i_rwsem, exclusive if it appends.
 * A read of an inline file gives -ENOTBLK, and is for the page cache.
 */
ssize_t weft_direct_io(struct kiocb *iocb, struct iov_iter *iter);
/* Waits until the writes that have returned are durable. Returns 0 or -EINTR. */
int weft_direct_sync(struct weft_inode *wi);

#endif
