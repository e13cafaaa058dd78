/* SPDX-License-Identifier: GPL-2.0-or-later */
/* flock, POSIX and OFD locks, while no session holds the file's locks part. */
#ifndef WEFT_MDT_LOCKS_H
#define WEFT_MDT_LOCKS_H

#include "servers/mdt/change.h"

/* Checks the tail of a HOLDING. */
int mdt_locks_check(struct mdt_bytes locks);
/* Replaces the hold's locks with those of a checked tail. */
void mdt_locks_adopt(struct mdt *mdt, struct mdt_hold *hold, struct mdt_bytes locks);
void mdt_locks_drop(struct mdt *mdt, struct mdt_hold *hold);
/* Grants the locks part if no other session has an interest in it. Returns whether it did. */
bool mdt_locks_offer(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold);
/* Has those who wait behind a silent session ask again, which evicts it if it is in their way. */
void mdt_locks_check_waiters(struct mdt *mdt);

int mdt_change_set_lock(struct mdt_change *change, const void *record);
int mdt_serve_test_lock(struct mdt *mdt, struct mdt_request *request);

#endif
