/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Replies wait here until what they tell is durable, and recalls until those before them went. */
#ifndef WEFT_MDT_OUTBOX_H
#define WEFT_MDT_OUTBOX_H

#include "servers/mdt/session.h"

/* Sends request->reply, once mdt->needs is durable. */
void mdt_outbox_reply(struct mdt *mdt, const struct mdt_request *request, int status);
/* Notices of an unlink wait for the write in hand as well. */
void mdt_outbox_recall(struct mdt *mdt, struct mdt_session *session,
		       const struct weft_recall *recall);
void mdt_outbox_set_link(struct mdt *mdt, struct mdt_session *session, void *link);
/* Sends all that may go. */
void mdt_outbox_flush(struct mdt *mdt);
/* Ends the replies with -ESHUTDOWN. */
void mdt_outbox_free(struct mdt *mdt);

#endif
