/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sessions that write early, and which of those writes are durable.
 *
 * After a crash the OST waits for these sessions to send again what programs count on. The
 * marks keep it from repeating a write that a later one may have covered.
 */
#ifndef WEFT_OST_LEDGER_H
#define WEFT_OST_LEDGER_H

#include "servers/ost/disk.h"
#include "servers/ost/relay.h"
#include "servers/ost/session.h"

TAILQ_HEAD(weft_ledger_pages, weft_ledger_page);

/* Under the OST's lock. Those who wait are weft_io, whose done() is called with error set. */
struct weft_ledger {
	const char *name;
	struct weft_disk *disk;
	struct weft_jobs *relay; /* NULL without replicas */
	int fd;
	struct weft_hash table;
	struct weft_ledger_pages unused;

	SLIST_HEAD(, weft_ledger_page) dirty;
	size_t nr_pages, nr_dirty, nr_awaited;
	uint64_t deadline_ms; /* for the awaited */
	struct weft_io io;
	struct weft_io_queue covered, waiting;
	bool writing;
	int error; /* of a write or a sync; no session may begin after it */
};

/* Puts the marks into @sessions. Waits for them for @grace_ms. Logs the cause of an error. */
int weft_ledger_open(struct weft_ledger *ledger, const char *path, const char *name,
		     struct weft_disk *disk, struct weft_ost_sessions *sessions, uint64_t grace_ms);
void weft_ledger_close(struct weft_ledger *ledger);

/* Whether some session has yet to send again what a crash may have cost. */
bool weft_ledger_is_recovering(struct weft_ledger *ledger);
bool weft_ledger_has(const struct weft_ledger *ledger, uint64_t session);

/* done() may come at once. Only the last takes NULL for @waiter. */
void weft_ledger_add(struct weft_ledger *ledger, uint64_t session, struct weft_io *waiter);
void weft_ledger_mark(struct weft_ledger *ledger, const struct weft_caller *caller,
		      struct weft_io *waiter);
void weft_ledger_remove(struct weft_ledger *ledger, uint64_t session, struct weft_io *waiter);

#endif
