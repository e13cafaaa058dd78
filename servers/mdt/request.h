/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Requests, and how they wait.
 *
 * A request that cannot finish changes nothing, claims the parts that it needs, and is tried
 * again from its start when one of them moves. Claims are ordered by the age of their requests,
 * on all inodes alike, so the oldest request waits for clients alone and no cycle can form.
 */
#ifndef WEFT_MDT_REQUEST_H
#define WEFT_MDT_REQUEST_H

#include "servers/mdt/inode.h"

/* What a request's handler returns, besides zero and negative errnos. */
#define MDT_WAIT 1
#define MDT_MALFORMED 2

#define MDT_MAX_CLAIMS (2 * MDT_MAX_ALTERED) /* of the last try, and of this one */

struct mdt_claim {
	TAILQ_ENTRY(mdt_claim) link;
	struct mdt_request *request;
	struct mdt_inode *inode; /* NULL: this one is unused */
	uint8_t parts; /* a bit for each */
	uint8_t parts_before;
};

struct mdt_request {
	struct mdt_call call;
	const struct weft_caller *caller;
	uint64_t ticket;
	bool waiting;

	TAILQ_ENTRY(mdt_request) link;
	struct mdt_claim claims[MDT_MAX_CLAIMS];
	bool shares_with_writer; /* a LEASE that has met another writer, and will take DIRECT */

	uint64_t asked; /* when a listing recalled leases */
	uint64_t patience; /* it goes on without them after this; zero until it has asked */

	struct mdt_canvass *canvass; /* of other MDTs */
	struct mdt_across *across; /* its change involves them */
	bool stays_here; /* its new directory does */

	/* Of one try. */
	struct mdt_session *session;
	struct weft_writer reply;
	size_t bulk_used;
};

static inline const void *mdt_request_find(const struct mdt_request *request, unsigned int type,
					   size_t size)
{
	return weft_find(request->call.body, request->call.body_size, type, size);
}

/* Adds a small record to the reply. The first few always have room. */
static inline void *mdt_reply_add(struct mdt_request *request, unsigned int type, size_t size)
{
	return weft_write(&request->reply, type, size, NULL, 0);
}

static inline void mdt_reply_allowance(struct mdt_request *request, struct weft_allowance allowance)
{
	memcpy(mdt_reply_add(request, WEFT_REC_ALLOWANCE, sizeof(allowance)), &allowance,
	       sizeof(allowance));
}

static inline void mdt_reply_scope(struct mdt_request *request)
{
	if (request->call.scope.root)
		memcpy(mdt_reply_add(request, WEFT_REC_SCOPE, sizeof(struct weft_scope)),
		       &request->call.scope, sizeof(struct weft_scope));
}

/* Reads the records of the body, then those of the bulk. */
struct mdt_records {
	struct weft_reader body, bulk;
};

struct mdt_records mdt_request_records(const struct mdt_request *request);
const struct weft_record *mdt_records_next(struct mdt_records *records);

void mdt_request_queue(struct mdt *mdt, const struct mdt_call *call,
		       const struct weft_caller *caller);
/* The next request that is worth a try, or NULL. Each try ends in one of the two below. */
struct mdt_request *mdt_request_next(struct mdt *mdt);
void mdt_request_wait(struct mdt *mdt, struct mdt_request *request);
void mdt_request_free(struct mdt *mdt, struct mdt_request *request);

void mdt_claim(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode,
	       enum weft_part part);
/* Has the request tried again when the inode's leases move, but keeps no grant from others. */
void mdt_watch(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode);
/* The oldest request other than @request that waits for this part, or NULL. */
struct mdt_request *mdt_claimant(const struct mdt_inode *inode, enum weft_part part,
				 const struct mdt_request *request);
/* Whether a request other than @request claims or watches it. */
bool mdt_is_awaited(const struct mdt_inode *inode, const struct mdt_request *request);
bool mdt_is_claimed_earlier(const struct mdt_inode *inode, enum weft_part part,
			    const struct mdt_request *request);

void mdt_wake_request(struct mdt *mdt, struct mdt_request *request);
void mdt_wake(struct mdt *mdt, struct mdt_inode *inode);
void mdt_wake_session(struct mdt *mdt, uint64_t session);
void mdt_wake_all(struct mdt *mdt);
void mdt_wake_impatient(struct mdt *mdt);

#endif
