/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A session's log of changes that the client has made in its own memory, under WRITE leases.
 *
 * Batches go to the MDT in order, one at a time. Each keeps the inodes that it names until it is
 * answered. The MDT never makes one wait for a lease, so anything may wait for the log.
 */
#ifndef WEFT_OPLOG_H
#define WEFT_OPLOG_H

#include "inode.h"
#include "target.h"

void weft_oplog_init(struct weft_session *session);
/* Once nothing is left in it. */
void weft_oplog_destroy(struct weft_session *session);
/* Takes the ALLOWANCE of a reply. */
void weft_oplog_allow(struct weft_session *session, const struct wnet_request *request);

/*
 * Waits for room, takes the mutex, and adds a record. Returns its zeroed fixed part, or -EINTR.
 * The caller claims what the change alters, makes the change in memory, and ends or cancels it.
 */
void *weft_oplog_begin(struct weft_session *session, u16 type, size_t fixed_size, size_t tail_size);
/* The same, for a change that another has made. */
void *weft_oplog_begin_for(struct weft_session *session, const struct weft_actor *actor, u16 type,
			   size_t fixed_size, size_t tail_size);
/* Whether the part is held under WRITE. If so it goes back only after the change. Needs its lock. */
bool weft_oplog_claim(struct weft_inode *wi, enum weft_part part);
/* @loose: a create in a shared directory may overtake it. */
void weft_oplog_end(struct weft_session *session, bool loose);
void weft_oplog_cancel(struct weft_session *session);

/* Sends the log up to call->after, and then the call. May sleep, though not for the network. */
void weft_oplog_submit(struct weft_call *call, bool at_once);
/* Starts to send all of it. */
void weft_oplog_hurry(struct weft_session *session);
/* Returns 0 or -EINTR. The failure of a change stays with the mappings of its inodes. */
int weft_oplog_wait(struct weft_session *session, u64 pos);
/* The same for all that is in the logs of every session but @except, which may be NULL. */
int weft_oplog_sync_all(struct weft_mount *mount, const struct weft_session *except);

static inline u64 weft_oplog_last(const struct weft_session *session)
{
	return READ_ONCE(session->oplog.last);
}

static inline int weft_oplog_sync(struct weft_session *session)
{
	return weft_oplog_wait(session, weft_oplog_last(session));
}

static inline void weft_oplog_count_loss(struct weft_mount *mount)
{
	atomic_inc(&mount->losses);
	/* Pairs with weft_oplog_losses(). */
	smp_mb__after_atomic();
}

/* It changes before those who wait for a batch that has failed, or an evicted write, are woken. */
static inline int weft_oplog_losses(const struct weft_mount *mount)
{
	/* After the caller's look at log->answered; pairs with weft_oplog_count_loss(). */
	smp_rmb();
	return atomic_read(&mount->losses);
}

/* The position after which the MDT knows the inode as the client does. */
static inline u64 weft_oplog_pos(const struct weft_inode *wi)
{
	return max(READ_ONCE(wi->lease[WEFT_IDENTITY].log_pos),
		   READ_ONCE(wi->lease[WEFT_CONTENT].log_pos));
}

#endif
