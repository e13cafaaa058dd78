/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The promises that a coordinator has asked for. Until it decides, they exist only in its memory,
 * so a crash drops them. The decision is one write, after which it has each of them kept.
 */
#ifndef WEFT_MDT_DECISION_H
#define WEFT_MDT_DECISION_H

#include "servers/mdt/peers.h"

struct mdt_decision;

struct mdt_decision *mdt_decision_new(unsigned int room);
/* The head of the next promise to ask for. The caller fills in its token when it is given. */
struct weft_promise *mdt_decision_add(struct mdt *mdt, struct mdt_decision *decision,
				      unsigned int index);
struct weft_promise *mdt_decision_promise(struct mdt_decision *decision, unsigned int number);
/* These two take it over. With @first_goes_last, that promise ends after all the others. */
void mdt_decision_keep(struct mdt *mdt, struct mdt_decision *decision, bool first_goes_last);
void mdt_decision_drop(struct mdt *mdt, struct mdt_decision *decision);

/* While it is paused, nothing may be decided. */
static inline bool mdt_is_paused(const struct mdt *mdt)
{
	return mdt->nr_pauses && mdt->now < mdt->paused_until;
}

/* Without all of them it must not serve: it would have the promises of the others dropped. */
int mdt_decisions_load(struct mdt *mdt);
/* After all that are undecided have been dropped. */
void mdt_decisions_free(struct mdt *mdt);
void mdt_decisions_tick(struct mdt *mdt);

int mdt_serve_inquire(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_pause(struct mdt *mdt, struct mdt_request *request);

#endif
