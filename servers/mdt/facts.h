/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What another MDT asks before it plans a change, and the figures of a split directory. */
#ifndef WEFT_MDT_FACTS_H
#define WEFT_MDT_FACTS_H

#include "servers/mdt/request.h"

int mdt_serve_ask(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_climb(struct mdt *mdt, struct mdt_request *request);
/* Brings the home's knowledge of the other shards up to date. Returns 0, MDT_WAIT or an error. */
int mdt_ask_shards(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir);

#endif
