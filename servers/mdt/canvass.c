// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/canvass.h"

#include <stdlib.h>

void mdt_canvass_begin(struct mdt *mdt, struct mdt_request *request, unsigned int count)
{
	struct mdt_canvass *canvass =
		weft_alloc(sizeof(*canvass) + count * sizeof(*canvass->calls));

	canvass->request = request;
	canvass->number = mdt_next_seq(mdt);
	request->canvass = canvass;
}

static void answered(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct mdt_canvass_call *call = context;
	struct mdt_canvass *canvass = call->canvass;
	struct mdt_bytes *replies = &canvass->replies;

	call->call = NULL;
	canvass->error = canvass->error ?: status;
	if (reply.size) {
		replies->data = weft_realloc(replies->data, replies->size + reply.size, 1);
		memcpy((char *)replies->data + replies->size, reply.data, reply.size);
		replies->size += reply.size;
	}
	if (!--canvass->nr_waiting)
		mdt_wake_request(mdt, canvass->request);
}

void mdt_canvass_ask(struct mdt *mdt, struct mdt_canvass *canvass, unsigned int index,
		     enum weft_opcode opcode, const struct weft_writer *records)
{
	struct mdt_canvass_call *call = &canvass->calls[canvass->nr_asked++];

	canvass->nr_waiting++;
	call->canvass = canvass;
	call->call = mdt_peer_call(mdt, index, opcode, records, 0, answered, call);
}

void mdt_canvass_free(struct mdt_canvass *canvass)
{
	if (!canvass)
		return;
	for (unsigned int i = 0; i < canvass->nr_asked; i++)
		mdt_peer_call_forget(canvass->calls[i].call);
	free(canvass->replies.data);
	free(canvass);
}
