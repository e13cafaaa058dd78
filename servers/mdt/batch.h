/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BATCH and LOG: their changes in order, and once however often they are sent. */
#ifndef WEFT_MDT_BATCH_H
#define WEFT_MDT_BATCH_H

#include "servers/mdt/request.h"

int mdt_serve_batch(struct mdt *mdt, struct mdt_request *request);
/* As a request whose change went across is freed. */
void mdt_batch_end_across(struct mdt *mdt, struct mdt_request *request);

#endif
