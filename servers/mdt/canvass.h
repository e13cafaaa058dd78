/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One question to several MDTs at once, for whose answers a request waits. */
#ifndef WEFT_MDT_CANVASS_H
#define WEFT_MDT_CANVASS_H

#include "servers/mdt/peers.h"

struct mdt_canvass {
	struct mdt_request *request;
	uint64_t number; /* a later canvass has later answers */
	struct mdt_bytes replies; /* the records of all, one after another */
	int error; /* of any */
	unsigned int nr_asked, nr_waiting;
	struct mdt_canvass_call {
		struct mdt_canvass *canvass;
		struct mdt_peer_call *call;
	} calls[];
};

/* Sets request->canvass, with room for @count calls. */
void mdt_canvass_begin(struct mdt *mdt, struct mdt_request *request, unsigned int count);
/* The request is woken by the last answer. */
void mdt_canvass_ask(struct mdt *mdt, struct mdt_canvass *canvass, unsigned int index,
		     enum weft_opcode opcode, const struct weft_writer *records);
void mdt_canvass_free(struct mdt_canvass *canvass);

#endif
