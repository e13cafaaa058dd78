/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Coordinates a change that involves other MDTs: it asks for the facts of a plan, has the steps
 * promised, one MDT after another, and then decides. It starts over if a fact has changed.
 */
#ifndef WEFT_MDT_ACROSS_H
#define WEFT_MDT_ACROSS_H

#include "servers/mdt/change.h"
#include "servers/mdt/plan.h"

/*
 * Takes over the memory of @plan, which may be NULL if the change says all. Returns MDT_WAIT, or
 * an error if this change may not go across.
 */
int mdt_go_across(struct mdt_change *change, struct mdt_plan *plan);
/* The same, for a split that nobody waits for. */
void mdt_split_across(struct mdt *mdt, struct mdt_plan *plan);
/* Whether the MDT that was picked for a new directory cannot take it. Takes NULL too. */
bool mdt_across_is_to_stay(const struct mdt_across *across);
/* In place of the change's handler, from then on. Success is part of the write in hand. */
int mdt_across_conclude(struct mdt_change *change);
/* As its request ends. Takes NULL too. */
void mdt_across_free(struct mdt *mdt, struct mdt_across *across);
void mdt_across_tick(struct mdt *mdt);
void mdt_across_free_all(struct mdt *mdt);

#endif
