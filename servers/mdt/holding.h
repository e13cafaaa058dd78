/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What clients give back, and what they reclaim after a restart. */
#ifndef WEFT_MDT_HOLDING_H
#define WEFT_MDT_HOLDING_H

#include "servers/mdt/lease.h"

void mdt_holds_drop_all(struct mdt *mdt, struct mdt_session *session);
bool mdt_holds_any_prepared(const struct mdt_session *session);
/* Sends again what may have been lost with a connection. */
void mdt_holds_repeat_recalls(struct mdt *mdt, struct mdt_session *session);

int mdt_serve_return(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_reclaim(struct mdt *mdt, struct mdt_request *request);

#endif
