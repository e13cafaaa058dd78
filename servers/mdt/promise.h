/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Steps that this MDT has promised a coordinator to take. A promise is durable before it is
 * given, and only its coordinator can end it.
 */
#ifndef WEFT_MDT_PROMISE_H
#define WEFT_MDT_PROMISE_H

#include "servers/mdt/request.h"

int mdt_promises_load(struct mdt *mdt);
void mdt_promises_free(struct mdt *mdt);
/* Asks after those that their coordinators may have forgotten. */
void mdt_promises_tick(struct mdt *mdt);

int mdt_serve_promise(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_fill(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_resolve(struct mdt *mdt, struct mdt_request *request);

#endif
