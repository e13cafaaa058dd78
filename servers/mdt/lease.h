/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each session holds of each inode: grants, recalls, and the STATE that tells of them. */
#ifndef WEFT_MDT_LEASE_H
#define WEFT_MDT_LEASE_H

#include "servers/mdt/session.h"

/* There are millions, so it is packed. */
struct mdt_lease {
	uint64_t seq; /* of its last grant or recall */
	uint8_t mode : 2;
	uint8_t keep : 2; /* while recalling */
	bool recalling : 1;
	bool if_idle : 1; /* while recalling */
} __attribute__((packed));

enum mdt_lock_wait {
	MDT_NOT_WAITING,
	MDT_WAITING,
	MDT_TOLD, /* and it has not asked again */
};

/* A pin, and the leases that go with it. */
struct mdt_hold {
	struct weft_hash_node node;
	struct mdt_session *session;
	struct mdt_inode *inode;

	LIST_ENTRY(mdt_hold) of_inode;
	TAILQ_ENTRY(mdt_hold) of_session;
	uint64_t state_seq;
	struct mdt_lease parts[WEFT_PARTS];
	bool prepared;
	bool has_data; /* it was sent DATA, and has held the content since */

	/* locks.c */
	uint8_t lock_wait;
	uint16_t nr_locks;
	struct mdt_locker *locker; /* while it has locks, or waits for one */
};

static_assert(sizeof(struct mdt_hold) <= 112, "with its hash bucket, under 128 bytes for a lease");

struct mdt_locker {
	struct mdt_hold *hold;
	struct weft_lock *locks;

	LIST_ENTRY(mdt_locker) of_inode, of_waiters;
};

static inline enum weft_mode mdt_held(const struct mdt_hold *hold, enum weft_part part)
{
	return hold ? hold->parts[part].mode : WEFT_NONE;
}

static inline bool mdt_is_recalling(const struct mdt_hold *hold, enum weft_part part)
{
	return hold && hold->parts[part].recalling;
}

struct mdt_hold *mdt_hold_find(struct mdt *mdt, const struct mdt_session *session, uint64_t ino);
struct mdt_hold *mdt_pin(struct mdt *mdt, struct mdt_session *session, struct mdt_inode *inode);
/* It must have no mode and no lock left. */
void mdt_unpin(struct mdt *mdt, struct mdt_hold *hold);
void mdt_holds_free(struct mdt *mdt);

/* How many sessions besides that of @own, which may be NULL, hold this mode. */
unsigned int mdt_others_holding(const struct mdt_inode *inode, const struct mdt_hold *own,
				enum weft_part part, enum weft_mode mode);
/* How many hold a mode that does not share with @mode. */
unsigned int mdt_others_conflicting(const struct mdt_inode *inode, const struct mdt_hold *own,
				    enum weft_part part, enum weft_mode mode);

void mdt_set_mode(struct mdt_hold *hold, enum weft_part part, enum weft_mode mode);
void mdt_set_prepared(struct mdt_hold *hold, bool prepared);
/* Grants READ, unless anybody or anything stands against it. */
void mdt_offer_read(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold,
		    enum weft_part part);
/* Grants WRITE on identity or a directory's content, if no other session has an interest. */
void mdt_offer_write(struct mdt *mdt, const struct mdt_request *request, struct mdt_hold *hold,
		     enum weft_part part);
/* Whether no evicted session can still be writing or cutting its objects. */
bool mdt_content_is_fenced(struct mdt *mdt, const struct mdt_inode *inode);

void mdt_recall(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part, enum weft_mode keep);
/* Recalls what others hold that does not share with @mode. Returns whether there is any. */
bool mdt_recall_others(struct mdt *mdt, struct mdt_inode *inode, const struct mdt_hold *own,
		       enum weft_part part, enum weft_mode mode);
/* Asks another session to lower WRITE to READ, if it can spare it. */
void mdt_recall_if_idle(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part);
/*
 * Another session may have logged changes of this part, which the request has to see, or
 * another MDT may be changing an identity.
 * Returns 0, or MDT_WAIT after recalling it down to @keep.
 */
int mdt_see(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode,
	    enum weft_part part, enum weft_mode keep);
void mdt_recall_send(struct mdt *mdt, struct mdt_hold *hold, enum weft_part part);
void mdt_recall_end(struct mdt_hold *hold, enum weft_part part);
void mdt_notify(struct mdt *mdt, struct mdt_hold *hold, enum weft_recall_kind kind);
/* Asks for the coldest holds back, if there are too many. */
void mdt_holds_limit(struct mdt *mdt);

/* Records that the client learns of the hold, as it now is, under this number. */
void mdt_hold_stamp(struct mdt_hold *hold, uint64_t seq);
/* Adds a STATE, whose fixed part must fit. Unless @with_content it has no news of a file's. */
struct weft_state *mdt_write_state(struct mdt *mdt, struct weft_writer *writer,
				   struct mdt_hold *hold, bool with_content);
/* Adds a STATE to the reply. @flags are for the answer to a PREPARE. */
void mdt_reply_state(struct mdt *mdt, struct mdt_request *request, struct mdt_hold *hold,
		     uint32_t flags);

#endif
