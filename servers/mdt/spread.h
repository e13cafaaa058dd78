/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which MDTs a new directory goes to, and when and over which a directory splits. */
#ifndef WEFT_MDT_SPREAD_H
#define WEFT_MDT_SPREAD_H

#include "servers/mdt/change.h"

/*
 * For a mkdir that has been checked. @records are those of its tail. Returns 0 if it is to be
 * made here and whole, and else as mdt_go_across().
 */
int mdt_spread_mkdir(struct mdt_change *change, struct mdt_inode *parent,
		     const struct weft_attr *attr, struct mdt_bytes records);
/* After a name has been added to it. */
void mdt_note_growth(struct mdt *mdt, struct mdt_inode *dir);
/* Those who log mkdirs in it would never learn that it spreads now. */
void mdt_begin_spreading(struct mdt *mdt, struct mdt_inode *dir);

int mdt_change_set_striping(struct mdt_change *change, const void *record);
int mdt_serve_get_striping(struct mdt *mdt, struct mdt_request *request);

#endif
