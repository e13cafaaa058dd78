/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an MDT owes its OSTs: fences for evicted sessions, and the end of dead files' objects. */
#ifndef WEFT_MDT_OSTS_H
#define WEFT_MDT_OSTS_H

#include "servers/mdt/machine.h"

#define MDT_OST_BATCH 512 /* records in one call */

struct mdt_ost {
	struct weft_ost_view view;
	/* For placement.c. */
	uint32_t credit;
	uint64_t last_choice; /* the last component that it was chosen for */
	uint64_t full_until; /* it has refused a client space, whatever its disk says */

	uint64_t fenced; /* it has answered the fences up to this number */
	uint64_t destroy_from; /* its queue has no key below this */
	bool destroy_pending; /* nor any other, if this is false */

	uint64_t retry_at;
	enum weft_opcode calling; /* zero between calls */
	uint64_t *in_flight; /* the numbers of that call's fences or keys */
	size_t nr_in_flight;
	bool failing; /* logged already */
};

int mdt_osts_load(struct mdt *mdt);
void mdt_osts_free(struct mdt *mdt);
void mdt_osts_update(struct mdt *mdt, const struct weft_cluster_view *view);
struct mdt_ost *mdt_ost_find(struct mdt *mdt, unsigned int index);

void mdt_osts_fence(struct mdt *mdt, uint64_t session);
bool mdt_session_is_being_fenced(struct mdt *mdt, uint64_t session);
/* Whether the OSTs of this layout have answered every fence. */
bool mdt_osts_are_fenced(struct mdt *mdt, struct mdt_bytes layout);
/* Queues the end of every object that this layout could have. */
void mdt_osts_destroy(struct mdt *mdt, const struct weft_attr *attr, struct mdt_bytes layout);

/* Starts a call to each OST that is owed something durable, and has none. */
void mdt_osts_call(struct mdt *mdt);
/* Returns whether it answered a fence. */
bool mdt_ost_call_ended(struct mdt *mdt, struct mdt_ost *ost, int status);

#endif
