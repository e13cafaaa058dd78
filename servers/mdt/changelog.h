/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The record of who changed what. An event is stored in the same write as its change. */
#ifndef WEFT_MDT_CHANGELOG_H
#define WEFT_MDT_CHANGELOG_H

#include "servers/mdt/session.h"

int mdt_changelog_load(struct mdt *mdt);
void mdt_changelog_store(struct mdt *mdt);

/* After a change of inode @ino has taken effect. */
void mdt_changelog_note(struct mdt *mdt, const struct mdt_session *session,
			const struct weft_caller *caller, const struct weft_record *change,
			uint64_t ino);
/* For a writer that leaves without committing. Only its host is known. */
void mdt_changelog_note_data(struct mdt *mdt, const struct mdt_session *session, uint64_t ino);

/* Returns 0 or -EINVAL. */
int mdt_changelog_set_limit(struct mdt *mdt, __le64 max_bytes);
int mdt_serve_changelog(struct mdt *mdt, struct mdt_request *request);

#endif
