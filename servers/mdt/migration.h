/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A file's move to other objects. The holder of WRITE fills those of a second layout, which then
 * replaces the first in one write. If it lets go before that, they are destroyed.
 */
#ifndef WEFT_MDT_MIGRATION_H
#define WEFT_MDT_MIGRATION_H

#include "servers/mdt/change.h"

int mdt_migrations_load(struct mdt *mdt);
void mdt_migrations_free(struct mdt *mdt);
/* Ends those that were given up. */
void mdt_migrations_check(struct mdt *mdt);

int mdt_serve_begin_migration(struct mdt *mdt, struct mdt_request *request);
int mdt_change_end_migration(struct mdt_change *change, const void *record);

#endif
