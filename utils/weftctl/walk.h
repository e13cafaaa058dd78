/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks all that a target stores. A visitor returns 0, an error, or 1 to end the walk early. */
#ifndef WEFTCTL_WALK_H
#define WEFTCTL_WALK_H

#include <weft/wire_ost.h>

#include "servers/dump/dump.h"
#include "utils/weftctl/admin.h"

typedef int (*weftctl_entries_fn)(void *context, struct weft_reader entries);

/* A snapshot of an MGT or an MDT, from the key @first on, in runs of ENTRY records. */
int weftctl_walk_entries(struct weftctl_admin *admin, uint32_t target, const char *first,
			 uint32_t flags, weftctl_entries_fn visit, void *context);

/* Takes a snapshot if *@id is zero, or else keeps that one from lapsing. */
int weftctl_snapshot_touch(struct weftctl_admin *admin, uint32_t target, __le64 *id);
int weftctl_walk_snapshot(struct weftctl_admin *admin, uint32_t target, __le64 id,
			  const char *first, uint32_t flags, weftctl_entries_fn visit,
			  void *context);
void weftctl_snapshot_drop(struct weftctl_admin *admin, uint32_t target, __le64 id);

struct weftctl_file {
	uint64_t ino;
	struct weft_reader layout; /* without a fault */
	bool is_unlinked;
	bool is_copy; /* the layout is the one that the file is being migrated to */
};

/* Of each MDT in turn, a snapshot: its regular files from inode @first on, then its copies. */
int weftctl_walk_files(struct weftctl_admin *admin, uint64_t first,
		       int (*visit)(void *context, const struct weftctl_file *file), void *context);
/* The visitor may make requests of its own. */
int weftctl_walk_objects(struct weftctl_admin *admin, uint32_t ost,
			 int (*visit)(void *context, uint32_t ost, const struct weft_object_id *id),
			 void *context);

#define WEFTCTL_OBJECT_TEXT 64
/* Such as OST3-4001.1.0.2, which ends with the name of its file. */
void weftctl_object_name(uint32_t ost, const struct weft_object_id *id,
			 char text[WEFTCTL_OBJECT_TEXT]);

#endif
