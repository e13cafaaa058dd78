/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fills the page cache. Whoever wants the data holds the use; these only check for a lease. */
#ifndef WEFT_READ_H
#define WEFT_READ_H

#include "inode.h"

int weft_read_folio(struct file *file, struct folio *folio);
void weft_readahead(struct readahead_control *control);

#endif
