/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state that the parts of an MDT share. Each group of fields belongs to the file it names. */
#ifndef WEFT_MDT_MACHINE_H
#define WEFT_MDT_MACHINE_H

#include <sys/queue.h>
#include <weft/layout.h>
#include <weft/wire_admin.h>
#include <weft/wire_quota.h>
#include "servers/common/base.h"
#include "servers/common/hash.h"
#include "servers/mdt/mdt.h"
#include "servers/mdt/store.h"

/* Where the placement of each file's nth component goes on. Both index mdt->osts. */
struct mdt_rotation {
	unsigned int next;
	unsigned int lap_start;
};

TAILQ_HEAD(mdt_peer_calls, mdt_peer_call);

struct mdt {
	struct mdt_config config;
	struct mdt_store *store;
	struct weft_settings *settings;
	uint64_t now; /* read once for each event */
	uint64_t last_tick;
	uint64_t reply[WNET_MAX_BODY / 8]; /* of the request that is being tried */
	bool is_closing;

	/*
	 * commit.c. One counter numbers what clients are told and also the writes, so
	 * "durable" is a comparison with the number of the last write that was synced.
	 */
	struct mdt_stored_super super;
	bool super_dirty;
	uint64_t first_seq, next_seq;
	uint64_t written, durable;
	uint64_t barrier; /* the last end of a session, on which any grant may rest */
	uint64_t needs; /* the last write that the running request did or saw */
	uint64_t nr_inodes, nr_inodes_stored;
	struct mdt_disk disk; /* as last measured, less what was written since */
	bool crashes_after_write; /* at a fault point */

	/* inode.c */
	struct mdt_inode *root;
	struct weft_hash inodes;

	TAILQ_HEAD(, mdt_inode) idle_inodes; /* the coldest first */
	size_t idle_bytes;

	STAILQ_HEAD(, mdt_inode)
	dirty_inodes; /* new ones are then stored in the order of their keys */

	/* names.c */
	struct weft_hash buckets;

	TAILQ_HEAD(, mdt_bucket) cached_buckets; /* the coldest first */
	size_t bucket_bytes;
	struct mdt_bucket **dirty_buckets;
	size_t nr_dirty_buckets, dirty_room;
	size_t filter_budget; /* what is left */

	/* lease.c */
	struct weft_hash holds;

	uint64_t next_cold_notices;

	/* locks.c */
	LIST_HEAD(, mdt_locker) lock_waiters;

	/* session.c */
	struct weft_hash sessions;
	LIST_HEAD(, mdt_session) all_sessions;
	size_t nr_reclaiming;
	bool grace;
	uint64_t next_session_check;
	uint64_t nr_evictions;

	/* request.c */
	TAILQ_HEAD(, mdt_request) waiting, ready;
	uint64_t next_ticket;

	/* outbox.c */
	STAILQ_HEAD(, mdt_message) outbox;
	LIST_HEAD(, mdt_session) to_recall;

	/* osts.c */
	struct mdt_ost *osts; /* in the order of their indices */
	unsigned int nr_osts;
	bool has_open_ost;
	uint64_t map_version;

	TAILQ_HEAD(mdt_fences, mdt_fence) fences; /* the oldest first */

	/* placement.c */
	struct mdt_rotation rotations[WEFT_MAX_COMPONENTS];

	/* quota.c */
	struct weft_hash accounts;

	SLIST_HEAD(, mdt_account) dirty_accounts;
	size_t nr_limited[WEFT_QUOTA_TYPES];

	/* changelog.c */
	struct weft_changelog changelog;
	bool changelog_dirty;
	struct weft_writer events; /* of the next write */
	uint64_t events_trimmed; /* no key of events is below it */

	/* migration.c */
	LIST_HEAD(, mdt_migration) migrations;
	size_t nr_migrations;

	/* peers.c */
	bool several; /* the filesystem has had a second MDT */
	struct weft_mdt_view *peers; /* with this one, in the order of their indices */
	unsigned int nr_peers;
	uint64_t first_write; /* of this start: it reserves the numbers that calls carry */
	struct mdt_peer_calls held_calls, sent_calls, failed_calls;
	uint64_t call_records[WEFT_CALL_MAX / 8];

	/* reserve.c */
	struct weft_hash reserved_names;

	TAILQ_HEAD(, mdt_reservation) name_reservations; /* the oldest first */
	unsigned int tree_reserved;

	/* promise.c */
	struct weft_hash promises;

	TAILQ_HEAD(, mdt_promise) all_promises;

	/* decision.c */
	struct weft_hash legs;

	LIST_HEAD(, mdt_decision) decisions;
	unsigned int nr_pauses;
	uint64_t paused_until, pause_token;

	/* across.c */
	TAILQ_HEAD(, mdt_across) all_across;

	/* spread.c */
	uint64_t nr_spread, nr_new_names;
	uint64_t next_split;

	/* copies.c */
	LIST_HEAD(, mdt_push) pushes;

	/* purge.c */
	bool is_purged;
};

/* Whether another MDT is that inode's home. */
static inline bool mdt_is_far(const struct mdt *mdt, uint64_t ino)
{
	return mdt->several && WEFT_INO_MDT(ino) != mdt->config.index;
}

static inline uint64_t mdt_next_seq(struct mdt *mdt)
{
	return mdt->next_seq++;
}

/* The running request's reply has to wait until this write is durable. */
static inline void mdt_saw(struct mdt *mdt, uint64_t write)
{
	if (mdt->needs < write)
		mdt->needs = write;
}

/* The tail of the record that has this fixed part. */
static inline struct mdt_bytes mdt_tail(const void *fixed)
{
	const struct weft_record *record = weft_record_of(fixed);

	return (struct mdt_bytes){ (void *)weft_record_tail(record),
				   weft_record_tail_size(record) };
}

static inline struct mdt_bytes mdt_bytes_copy(struct mdt_bytes bytes)
{
	return (struct mdt_bytes){ bytes.size ? weft_memdup(bytes.data, bytes.size) : NULL,
				   bytes.size };
}

#endif
