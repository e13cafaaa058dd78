/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writes dirty folios to their objects. A folio's writeback ends when its data is durable.
 * An inline file's go to the log instead, and are durable with that.
 */
#ifndef WEFT_WRITEBACK_H
#define WEFT_WRITEBACK_H

#include "inode.h"

/* The ranges include @last. Errors of the writes stay with the mapping; a wait gives -EINTR. */
void weft_writeback_start(struct weft_inode *wi, loff_t first, loff_t last);
int weft_writeback_wait(struct weft_inode *wi, loff_t first, loff_t last);
int weft_writeback_flush(struct weft_inode *wi, loff_t first, loff_t last);

#endif
