/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The keys in which this MDT may differ from its replicas. Each write lists its own, atomically,
 * in a column family of their own. A list is a run of a family's number, a size, and a key of
 * that size. An empty key stands for all.
 */
#ifndef WEFT_MDT_MARKS_H
#define WEFT_MDT_MARKS_H

#include <weft/wire_replica.h>

#include "servers/dump/dump.h"

#define MDT_MARKS_FAMILY "marks"
#define MDT_MARKS_LIST_MAX (64 << 10)
#define MDT_MAX_MARKS (256 << 20) /* bytes; beyond that, one mark for all keys replaces them */

struct mdt_marks;

/* Logs the cause of an error, which is NULL. */
struct mdt_marks *mdt_marks_open(const char *path, rocksdb_t *db,
				 rocksdb_column_family_handle_t *family);
void mdt_marks_close(struct mdt_marks *marks);

/* These two are for the one thread that writes. The first gathers, for the second. */
void mdt_marks_add(struct mdt_marks *marks, const struct weft_pair *pair);
void mdt_marks_store(struct mdt_marks *marks, rocksdb_writebatch_t *batch, uint64_t generation);

/* These two are for any thread. The marks go with the next write. */
void mdt_marks_forget(struct mdt_marks *marks, uint64_t generation);
/*
 * Copies lists from *@place on, and moves that. It leaves out those that @generation's epoch
 * made after it. Returns their size, which is zero after the last, or -EIO.
 */
int mdt_marks_list(struct mdt_marks *marks, uint64_t generation, struct weft_bookmark *place,
		   char *list, size_t room);
size_t mdt_marks_size(const struct mdt_marks *marks);

/* Takes the first key off a list. Returns false at its end, or where it is malformed. */
bool mdt_marks_next(struct weft_reader *list, struct weft_pair *pair);

#endif
