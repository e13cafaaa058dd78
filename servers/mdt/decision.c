// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/decision.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/log.h"
#include "servers/mdt/fault.h"
#include "servers/mdt/reserve.h"

#define RETRY_MS 1000
#define LONGEST_PAUSE_MS 30000
#define GOES_LAST 0x80000000 /* in a stored promise's flags */

struct leg {
	struct weft_hash_node node; /* its key is the promise's number */
	struct mdt_decision *decision;
	struct weft_promise head;
	bool is_sent;
};

struct mdt_decision {
	LIST_ENTRY(mdt_decision) link; /* once it is made */
	unsigned int nr_legs, nr_kept;
	uint64_t retry_at;
	struct leg legs[];
};

struct mdt_decision *mdt_decision_new(unsigned int room)
{
	return weft_alloc(sizeof(struct mdt_decision) + room * sizeof(struct leg));
}

static struct weft_promise *add_leg(struct mdt *mdt, struct mdt_decision *decision,
				    const struct weft_promise *head)
{
	struct leg *leg = &decision->legs[decision->nr_legs++];

	leg->decision = decision;
	leg->head = *head;
	weft_hash_add(&mdt->legs, &leg->node, le64_to_cpu(head->number));
	return &leg->head;
}

struct weft_promise *mdt_decision_add(struct mdt *mdt, struct mdt_decision *decision,
				      unsigned int index)
{
	return add_leg(mdt, decision,
		       &(struct weft_promise){ .number = cpu_to_le64(mdt_next_seq(mdt)),
					       .coordinator = cpu_to_le16(mdt->config.index),
					       .mdt = cpu_to_le16(index) });
}

struct weft_promise *mdt_decision_promise(struct mdt_decision *decision, unsigned int number)
{
	return &decision->legs[number].head;
}

static void forget(struct mdt *mdt, struct mdt_decision *decision)
{
	for (unsigned int i = 0; i < decision->nr_legs; i++)
		weft_hash_remove(&mdt->legs, &decision->legs[i].node);
	free(decision);
}

static struct mdt_key key_of(const struct mdt_decision *decision)
{
	return MDT_KEY(DECISION, le64_to_cpu(decision->legs[0].head.number), 0);
}

static void tell(struct mdt *mdt, struct leg *leg, uint32_t flags, uint64_t needs,
		 mdt_answer_fn answered)
{
	struct weft_writer writer = mdt_peer_writer(mdt);
	struct weft_promise *head = weft_write(&writer, WEFT_REC_PROMISE, sizeof(*head), NULL, 0);

	*head = leg->head;
	head->flags = cpu_to_le32(flags);
	mdt_peer_call(mdt, le16_to_cpu(head->mdt), WEFT_OP_RESOLVE, &writer, needs, answered, leg);
}

static void kept(struct mdt *mdt, void *context, int status, struct mdt_bytes reply);

static void send_all(struct mdt *mdt, struct mdt_decision *decision, uint64_t needs)
{
	for (unsigned int i = 0; i < decision->nr_legs; i++) {
		struct leg *leg = &decision->legs[i];

		if (leg->is_sent || (le32_to_cpu(leg->head.flags) & GOES_LAST &&
				     decision->nr_kept + 1 < decision->nr_legs))
			continue;
		leg->is_sent = true;
		tell(mdt, leg, WEFT_PROMISE_KEEP, needs, kept);
	}
}

static void kept(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct leg *leg = context;
	struct mdt_decision *decision = leg->decision;

	(void)reply;
	if (status) {
		if (!decision->retry_at)
			weft_log(
				"%s: MDT%u cannot finish its part of a change, and will be asked again: %s",
				mdt->config.name, le16_to_cpu(leg->head.mdt), strerror(-status));
		leg->is_sent = false;
		decision->retry_at = mdt->now + RETRY_MS;
		return;
	}
	if (++decision->nr_kept < decision->nr_legs) {
		if (!decision->retry_at)
			send_all(mdt, decision, mdt->written);
		return;
	}
	mdt_fault_point(mdt, "finishing");
	mdt_store_delete(mdt->store, key_of(decision));
	LIST_REMOVE(decision, link);
	forget(mdt, decision);
	if (mdt->nr_pauses && LIST_EMPTY(&mdt->decisions))
		mdt_wake(mdt, mdt->root);
}

void mdt_decision_keep(struct mdt *mdt, struct mdt_decision *decision, bool first_goes_last)
{
	struct weft_writer writer = mdt_peer_writer(mdt);

	mdt_fault_point(mdt, "deciding");
	decision->legs[0].head.flags = cpu_to_le32(first_goes_last ? GOES_LAST : 0);
	for (unsigned int i = 0; i < decision->nr_legs; i++)
		mdt_write_fixed(&writer, WEFT_REC_PROMISE, &decision->legs[i].head,
				sizeof(struct weft_promise), (struct mdt_bytes){ 0 });
	mdt_store_put(mdt->store, key_of(decision), writer.buffer, writer.used);
	LIST_INSERT_HEAD(&mdt->decisions, decision, link);
	send_all(mdt, decision, mdt->next_seq);
	mdt_fault_point_synced(mdt, "decided");
}

/* A promise that is not told, or is given later, is dropped when its MDT inquires. */
void mdt_decision_drop(struct mdt *mdt, struct mdt_decision *decision)
{
	for (unsigned int i = 0; i < decision->nr_legs; i++)
		if (decision->legs[i].head.token && !mdt->is_closing)
			tell(mdt, &decision->legs[i], 0, 0, NULL);
	forget(mdt, decision);
}

static bool load(struct mdt *mdt, struct mdt_key key, struct mdt_bytes value)
{
	const struct weft_promise *head =
		weft_find(value.data, value.size, WEFT_REC_PROMISE, sizeof(*head));
	struct weft_reader reader = weft_reader(value.data, value.size);
	struct mdt_decision *decision;

	if (!head || le64_to_cpu(head->number) != key.major || !mdt->several)
		return false;
	decision = mdt_decision_new(value.size / sizeof(*head));
	while ((head = weft_read_type(&reader, WEFT_REC_PROMISE, sizeof(*head))))
		add_leg(mdt, decision, head);
	LIST_INSERT_HEAD(&mdt->decisions, decision, link);
	send_all(mdt, decision, 0);
	return true;
}

int mdt_decisions_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_DECISION);
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		if (load(mdt, key, value))
			continue;
		mdt_store_damaged(mdt->store, key);
		mdt_store_delete(mdt->store, key);
	}
	return mdt_scan_end(scan);
}

void mdt_decisions_free(struct mdt *mdt)
{
	struct mdt_decision *decision;

	while ((decision = LIST_FIRST(&mdt->decisions))) {
		LIST_REMOVE(decision, link);
		forget(mdt, decision);
	}
	weft_hash_clear(&mdt->legs, NULL);
}

void mdt_decisions_tick(struct mdt *mdt)
{
	struct mdt_decision *decision;

	LIST_FOREACH(decision, &mdt->decisions, link) {
		if (!decision->retry_at || mdt->now < decision->retry_at)
			continue;
		decision->retry_at = mdt->now + RETRY_MS;
		send_all(mdt, decision, mdt->written);
	}
}

int mdt_serve_inquire(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_promise *head =
		mdt_request_find(request, WEFT_REC_PROMISE, sizeof(*head));

	if (!head)
		return MDT_MALFORMED;
	return weft_hash_find(&mdt->legs, le64_to_cpu(head->number)) ? 0 : -ENOENT;
}

/* Pauses that overlap are one. If a repetition ends it early, the others' ends tell them so. */
int mdt_serve_pause(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_pause *pause = mdt_request_find(request, WEFT_REC_PAUSE, sizeof(*pause));

	if (!pause)
		return MDT_MALFORMED;
	if (!pause->ms) {
		if (!mdt_is_paused(mdt) || le64_to_cpu(pause->token) != mdt->pause_token)
			return -ESTALE;
		mdt->nr_pauses--;
		return 0;
	}
	if (!request->patience) {
		if (!mdt_is_paused(mdt)) {
			mdt->nr_pauses = 0;
			mdt->paused_until = 0;
			mdt->pause_token = mdt_next_seq(mdt);
		}
		request->patience = mdt->now + MIN(le32_to_cpu(pause->ms), LONGEST_PAUSE_MS);
		mdt->paused_until = MAX(mdt->paused_until, request->patience);
		mdt->nr_pauses++;
	}
	if (!mdt_is_paused(mdt) || mdt->now >= request->patience)
		return -EBUSY;
	if (!LIST_EMPTY(&mdt->decisions))
		return mdt_await(mdt, request, mdt->root, true);
	((struct weft_pause *)mdt_reply_add(request, WEFT_REC_PAUSE, sizeof(*pause)))->token =
		cpu_to_le64(mdt->pause_token);
	return 0;
}
