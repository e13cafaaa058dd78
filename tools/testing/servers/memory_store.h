/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for servers/mdt/store.c: stores in memory, which can lose what was not synced. */
#ifndef TESTING_MEMORY_STORE_H
#define TESTING_MEMORY_STORE_H

#include "servers/mdt/store.h"

#define MEMORY_STORES 4

/* Its path is that number, or for the first may be empty. */
struct mdt_store *memory_store(unsigned int index);
/* While it is closed: undoes the writes since the last sync, but for the first @kept. */
void memory_store_crash(struct mdt_store *store, size_t kept);
size_t memory_store_unsynced(const struct mdt_store *store);
void memory_store_clear(struct mdt_store *store);

#endif
