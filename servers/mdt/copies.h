/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The copies of a split directory that its shards have, and that of the root on each MDT. */
#ifndef WEFT_MDT_COPIES_H
#define WEFT_MDT_COPIES_H

#include "servers/mdt/peers.h"

/* Adds COPY and DIRECTORY, and returns the second. With @shards, those replace its own. */
struct weft_directory *mdt_copy_write(struct mdt *mdt, struct weft_writer *writer,
				      struct mdt_inode *dir, const struct mdt_shards *shards);
/* The first in these records. NULL if there is none, or it is not sound. */
const struct weft_copy *mdt_copy_in(struct mdt_bytes records);
/* Whether this MDT has heard the root's default layout. */
bool mdt_knows_root(const struct mdt *mdt);

int mdt_copies_load(struct mdt *mdt);
void mdt_copies_free(struct mdt *mdt);
/* After a change of the directory, in the same write. */
void mdt_copies_refresh(struct mdt *mdt, struct mdt_inode *dir);
/* Returns MDT_WAIT while a copy of that inode is behind. */
int mdt_await_copies(struct mdt *mdt, struct mdt_request *request, uint64_t ino);
void mdt_copies_tick(struct mdt *mdt);

int mdt_serve_copy(struct mdt *mdt, struct mdt_request *request);

#endif
