/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives leases back. Nothing here takes i_rwsem, which a task that waits for the MDT may hold. */
#ifndef WEFT_RECALL_H
#define WEFT_RECALL_H

#include "inode.h"

void weft_recall_init_inode(struct weft_inode *wi);
/* A RECALL request, in the transport's callback. */
int weft_recall_receive(struct weft_mount *mount, const void *body, size_t size);
/* Starts to return a regular file's content unasked. Needs the inode's lock and a reference. */
void weft_recall_content(struct weft_inode *wi);
/* Starts to drop all that an evicted session held of the inode. */
void weft_recall_all(struct weft_inode *wi);

#endif
