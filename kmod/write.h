/* SPDX-License-Identifier: GPL-2.0-or-later */
/* write(2). */
#ifndef WEFT_WRITE_H
#define WEFT_WRITE_H

#include "inode.h"

ssize_t weft_write_iter(struct kiocb *iocb, struct iov_iter *from);
/* Drops setuid bits and capabilities. Needs i_rwsem, exclusive, and no use. */
int weft_remove_privileges(struct file *file);

#endif
