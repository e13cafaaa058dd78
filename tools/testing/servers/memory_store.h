/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for servers/mdt/store.c: one store, in memory, that can lose what was not synced. */
#ifndef TESTING_MEMORY_STORE_H
#define TESTING_MEMORY_STORE_H

#include "servers/mdt/store.h"

/* While it is closed: undoes the writes since the last sync, but for the first @kept. */
void memory_store_crash(size_t kept);
size_t memory_store_unsynced(void);
void memory_store_clear(void);

#endif
