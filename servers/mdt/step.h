/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this MDT does for a change that goes across: each step is checked, reserved, and taken. */
#ifndef WEFT_MDT_STEP_H
#define WEFT_MDT_STEP_H

#include "servers/mdt/reserve.h"

/* A step, and what it is about. Valid until the next trim. */
struct mdt_step {
	struct weft_step *record;
	struct mdt_inode *inode; /* NULL before a BIRTH */
	struct mdt_entry entry; /* of a NAME */
};

/* Returns 0 or an error. Only a BIRTH that @is_new lacks its inode. */
int mdt_step_find(struct mdt *mdt, struct weft_step *record, bool is_new, struct mdt_step *step);
/* Returns 0, an error, or MDT_WAIT after recalling what is in the way. */
int mdt_step_check(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step);
/* For a request that waits: keeps what the step needs from being leased again. */
void mdt_step_claim(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step);
/* Of a checked step. A BIRTH makes its inode here, and notes the number in its record. */
void mdt_step_prepare(struct mdt *mdt, struct mdt_step *step);
void mdt_step_reserve(struct mdt *mdt, const struct mdt_step *step,
		      struct mdt_reservation *reservation);
void mdt_step_take(struct mdt *mdt, struct mdt_step *step);
void mdt_step_drop(struct mdt *mdt, struct mdt_step *step);

#endif
