// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/request.h"

#include <stdlib.h>

struct mdt_records mdt_request_records(const struct mdt_request *request)
{
	return (struct mdt_records){
		.body = weft_reader(request->call.body, request->call.body_size),
		.bulk = weft_reader(request->call.bulk, request->call.bulk_size),
	};
}

const struct weft_record *mdt_records_next(struct mdt_records *records)
{
	return weft_read(&records->body) ?: weft_read(&records->bulk);
}

void mdt_request_queue(struct mdt *mdt, const struct mdt_call *call,
		       const struct weft_caller *caller)
{
	struct mdt_request *request = weft_alloc(sizeof(*request));

	request->call = *call;
	request->caller = caller;
	request->ticket = mdt->next_ticket++;
	TAILQ_INSERT_TAIL(&mdt->ready, request, link);
}

static void set_parts(struct mdt_claim *claim, unsigned int parts)
{
	for (int part = 0; claim->inode && part < WEFT_PARTS; part++)
		claim->inode->claimed[part] += (parts >> part & 1) - (claim->parts >> part & 1);
	claim->parts = parts;
}

struct mdt_request *mdt_request_next(struct mdt *mdt)
{
	struct mdt_request *request = TAILQ_FIRST(&mdt->ready);

	if (!request)
		return NULL;
	TAILQ_REMOVE(&mdt->ready, request, link);
	for (int i = 0; i < MDT_MAX_CLAIMS; i++) {
		request->claims[i].parts_before = request->claims[i].parts;
		set_parts(&request->claims[i], 0);
	}
	request->reply = weft_writer(mdt->reply, sizeof(mdt->reply));
	request->bulk_used = 0;
	return request;
}

/* Others are woken only by what the last try claimed and this one does not. */
static void settle_claim(struct mdt *mdt, struct mdt_claim *claim)
{
	struct mdt_inode *inode = claim->inode;

	if (!inode)
		return;
	if (claim->parts_before & ~claim->parts & ~(1 << WEFT_PARTS))
		mdt_wake(mdt, inode);
	if (claim->parts)
		return;
	TAILQ_REMOVE(&inode->claims, claim, link);
	claim->inode = NULL;
	mdt_inode_unuse(mdt, inode);
}

void mdt_request_wait(struct mdt *mdt, struct mdt_request *request)
{
	for (int i = 0; i < MDT_MAX_CLAIMS; i++)
		settle_claim(mdt, &request->claims[i]);
	request->waiting = true;
	TAILQ_INSERT_TAIL(&mdt->waiting, request, link);
}

void mdt_request_free(struct mdt *mdt, struct mdt_request *request)
{
	for (int i = 0; i < MDT_MAX_CLAIMS; i++) {
		set_parts(&request->claims[i], 0);
		settle_claim(mdt, &request->claims[i]);
	}
	free(request);
}

static struct mdt_claim *claim_on(struct mdt_request *request, const struct mdt_inode *inode)
{
	for (int i = 0; i < MDT_MAX_CLAIMS; i++)
		if (request->claims[i].inode == inode)
			return &request->claims[i];
	return NULL;
}

static struct mdt_claim *add_claim(struct mdt *mdt, struct mdt_request *request,
				   struct mdt_inode *inode)
{
	struct mdt_claim *before = TAILQ_LAST(&inode->claims, mdt_claims);
	struct mdt_claim *claim = claim_on(request, NULL);

	assert(claim);
	*claim = (struct mdt_claim){ .request = request, .inode = inode };
	while (before && before->request->ticket > request->ticket)
		before = TAILQ_PREV(before, mdt_claims, link);
	if (before)
		TAILQ_INSERT_AFTER(&inode->claims, before, claim, link);
	else
		TAILQ_INSERT_HEAD(&inode->claims, claim, link);
	mdt_inode_use(mdt, inode);
	return claim;
}

void mdt_claim(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode,
	       enum weft_part part)
{
	struct mdt_claim *claim = claim_on(request, inode) ?: add_claim(mdt, request, inode);

	set_parts(claim, claim->parts | 1 << part);
}

void mdt_watch(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *inode)
{
	mdt_claim(mdt, request, inode, WEFT_PARTS);
}

struct mdt_request *mdt_claimant(const struct mdt_inode *inode, enum weft_part part,
				 const struct mdt_request *request)
{
	struct mdt_claim *claim;

	if (!inode->claimed[part])
		return NULL;
	TAILQ_FOREACH(claim, &inode->claims, link)
		if (claim->request != request && claim->parts & 1 << part)
			return claim->request;
	return NULL;
}

bool mdt_is_awaited(const struct mdt_inode *inode, const struct mdt_request *request)
{
	const struct mdt_claim *first = TAILQ_FIRST(&inode->claims);

	return first && (first->request != request || TAILQ_NEXT(first, link));
}

bool mdt_is_claimed_earlier(const struct mdt_inode *inode, enum weft_part part,
			    const struct mdt_request *request)
{
	const struct mdt_request *other = mdt_claimant(inode, part, request);

	return other && other->ticket < request->ticket;
}

void mdt_wake_request(struct mdt *mdt, struct mdt_request *request)
{
	if (!request->waiting)
		return;
	request->waiting = false;
	TAILQ_REMOVE(&mdt->waiting, request, link);
	TAILQ_INSERT_TAIL(&mdt->ready, request, link);
}

void mdt_wake(struct mdt *mdt, struct mdt_inode *inode)
{
	struct mdt_claim *claim;

	TAILQ_FOREACH(claim, &inode->claims, link)
		mdt_wake_request(mdt, claim->request);
}

void mdt_wake_session(struct mdt *mdt, uint64_t session)
{
	struct mdt_request *request, *next;

	for (request = TAILQ_FIRST(&mdt->waiting); request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (le64_to_cpu(request->caller->session) == session)
			mdt_wake_request(mdt, request);
	}
}

void mdt_wake_impatient(struct mdt *mdt)
{
	struct mdt_request *request, *next;

	for (request = TAILQ_FIRST(&mdt->waiting); request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (request->patience && mdt->now >= request->patience)
			mdt_wake_request(mdt, request);
	}
}

static int by_age(const void *a, const void *b)
{
	const struct mdt_request *const *left = a, *const *right = b;

	return (*left)->ticket < (*right)->ticket ? -1 : 1;
}

void mdt_wake_all(struct mdt *mdt)
{
	struct mdt_request *request, **sorted;
	size_t count = 0;

	TAILQ_FOREACH(request, &mdt->waiting, link)
		count++;
	if (!count)
		return;
	sorted = weft_realloc(NULL, count, sizeof(*sorted));
	count = 0;
	TAILQ_FOREACH(request, &mdt->waiting, link)
		sorted[count++] = request;
	qsort(sorted, count, sizeof(*sorted), by_age);
	for (size_t i = 0; i < count; i++)
		mdt_wake_request(mdt, sorted[i]);
	free(sorted);
}
