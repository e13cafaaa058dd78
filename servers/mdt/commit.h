/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The superblock, and the one write in which each step of the machine ends. */
#ifndef WEFT_MDT_COMMIT_H
#define WEFT_MDT_COMMIT_H

#include "servers/mdt/machine.h"

struct mdt_session;

void mdt_super_format(struct mdt_store *store);
/* These two log the cause of an error, such as a format that this weftd cannot serve. */
int mdt_super_read(struct mdt_store *store, const char *path, struct mdt_stored_super *super);
int mdt_super_load(struct mdt *mdt, const uint8_t hash_key[WEFT_HASH_KEY_SIZE]);

/* Writes all that has changed, atomically. Returns whether there was anything. */
bool mdt_commit(struct mdt *mdt);

/* Bytes that changes may use. A reserve is kept for compaction and for removals. */
uint64_t mdt_room(const struct mdt *mdt);
/* The last quarter of the disk is kept for inodes and names. */
bool mdt_has_room_for_data(const struct mdt *mdt);
/* What a session may log. */
struct weft_allowance mdt_allowance(const struct mdt *mdt, const struct mdt_session *session);
void mdt_measure_disk(struct mdt *mdt);
/* Returns 0 or -ENOSPC. */
int mdt_check_room(struct mdt *mdt);

#endif
