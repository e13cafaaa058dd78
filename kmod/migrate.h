/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves a file's data to a new layout while it is in use. */
#ifndef WEFT_MIGRATE_H
#define WEFT_MIGRATE_H

#include "inode.h"

/* A fatal signal returns at once, and leaves the file with one layout or the other. */
int weft_migrate(struct weft_inode *wi, const void *template, size_t size);

#endif
