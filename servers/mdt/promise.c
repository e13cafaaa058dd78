// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/promise.h"

#include <stdlib.h>
#include "servers/mdt/fault.h"
#include "servers/mdt/links.h"
#include "servers/mdt/peers.h"
#include "servers/mdt/step.h"

#define INQUIRY_MS 500

struct mdt_promise {
	struct weft_hash_node node;

	TAILQ_ENTRY(mdt_promise) link;
	struct mdt_bytes records; /* as stored: PROMISE, STEP... */
	struct weft_promise *head;
	struct mdt_reservation reservations[WEFT_MAX_STEPS];
	uint64_t written;
	uint64_t inquire_at;
	struct mdt_peer_call *inquiry;
};

struct steps {
	unsigned int count;
	struct mdt_step of[WEFT_MAX_STEPS];
};

static uint64_t key_of(const struct weft_promise *head)
{
	return le64_to_cpu(head->number) * 0x10001 + le16_to_cpu(head->coordinator);
}

static struct mdt_promise *find(struct mdt *mdt, const struct weft_promise *head)
{
	struct weft_hash_node *node = weft_hash_find(&mdt->promises, key_of(head));

	for (; node; node = weft_hash_find_next(node)) {
		struct mdt_promise *promise = container_of(node, struct mdt_promise, node);

		if (promise->head->number == head->number)
			return promise;
	}
	return NULL;
}

static int find_steps(struct mdt *mdt, struct mdt_bytes records, bool is_new, struct steps *steps)
{
	struct weft_reader reader = weft_reader(records.data, records.size);
	const struct weft_step *record;
	bool has_birth = false;
	int error = 0;

	steps->count = 0;
	while (!error && (record = weft_read_type(&reader, WEFT_REC_STEP, sizeof(*record)))) {
		if (steps->count == WEFT_MAX_STEPS)
			return -E2BIG;
		has_birth |= le32_to_cpu(record->kind) == WEFT_STEP_BIRTH;
		error = mdt_step_find(mdt, (struct weft_step *)record, is_new,
				      &steps->of[steps->count++]);
	}
	return error ?: !steps->count || (has_birth && steps->count > 1) ? -EINVAL : 0;
}

/* Takes the memory of @records, in which @steps lie. */
static struct mdt_promise *add(struct mdt *mdt, struct mdt_bytes records, const struct steps *steps)
{
	struct mdt_promise *promise = weft_alloc(sizeof(*promise));

	promise->records = records;
	promise->head = (struct weft_promise *)weft_find(records.data, records.size,
							 WEFT_REC_PROMISE, sizeof(*promise->head));
	promise->inquire_at = mdt->now + INQUIRY_MS;
	for (unsigned int i = 0; i < steps->count; i++)
		mdt_step_reserve(mdt, &steps->of[i], &promise->reservations[i]);
	weft_hash_add(&mdt->promises, &promise->node, key_of(promise->head));
	TAILQ_INSERT_TAIL(&mdt->all_promises, promise, link);
	return promise;
}

static void free_promise(struct weft_hash_node *node)
{
	struct mdt_promise *promise = container_of(node, struct mdt_promise, node);

	free(promise->records.data);
	free(promise);
}

static int resolve(struct mdt *mdt, struct mdt_promise *promise, bool keep)
{
	struct steps steps;
	int error = find_steps(mdt, promise->records, false, &steps);

	if (error == -EIO)
		return error;
	mdt_fault_point(mdt, keep ? "keeping" : "dropping");
	for (unsigned int i = 0; !error && i < steps.count; i++)
		(keep ? mdt_step_take : mdt_step_drop)(mdt, &steps.of[i]);
	for (unsigned int i = 0; i < WEFT_MAX_STEPS; i++)
		mdt_release(mdt, &promise->reservations[i]);
	mdt_store_delete(mdt->store, MDT_KEY(PROMISE, le64_to_cpu(promise->head->token), 0));
	mdt_peer_call_forget(promise->inquiry);
	weft_hash_remove(&mdt->promises, &promise->node);
	TAILQ_REMOVE(&mdt->all_promises, promise, link);
	free_promise(&promise->node);
	if (keep)
		mdt_fault_point_synced(mdt, "kept");
	return 0;
}

/* One whose inodes are damaged must not keep the MDT from starting: their repair needs it to run. */
int mdt_promises_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_PROMISE);
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		const struct weft_promise *head =
			weft_find(value.data, value.size, WEFT_REC_PROMISE, sizeof(*head));
		struct mdt_bytes records = mdt_bytes_copy(value);
		struct steps steps;

		if (head && le64_to_cpu(head->token) == key.major && mdt->several &&
		    !find_steps(mdt, records, false, &steps)) {
			add(mdt, records, &steps);
			continue;
		}
		free(records.data);
		mdt_store_damaged(mdt->store, key);
		mdt_store_delete(mdt->store, key);
	}
	return mdt_scan_end(scan);
}

void mdt_promises_free(struct mdt *mdt)
{
	weft_hash_clear(&mdt->reserved_names, NULL);
	weft_hash_clear(&mdt->promises, free_promise);
}

static void inquiry_answered(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct mdt_promise *promise = context;

	(void)reply;
	promise->inquiry = NULL;
	promise->inquire_at = mdt->now + INQUIRY_MS;
	if (status == -ENOENT)
		resolve(mdt, promise, false);
}

void mdt_promises_tick(struct mdt *mdt)
{
	struct mdt_promise *promise;

	TAILQ_FOREACH(promise, &mdt->all_promises, link) {
		struct weft_writer writer = mdt_peer_writer(mdt);

		if (promise->inquiry || mdt->now < promise->inquire_at)
			continue;
		mdt_write_fixed(&writer, WEFT_REC_PROMISE, promise->head, sizeof(*promise->head),
				(struct mdt_bytes){ 0 });
		promise->inquiry =
			mdt_peer_call(mdt, le16_to_cpu(promise->head->coordinator), WEFT_OP_INQUIRE,
				      &writer, 0, inquiry_answered, promise);
	}
}

/* All steps are checked, so that their recalls go out together. */
static int check_steps(struct mdt *mdt, struct mdt_request *request, const struct steps *steps)
{
	int status = 0;

	for (unsigned int i = 0; i < steps->count; i++) {
		int own = mdt_step_check(mdt, request, &steps->of[i]);

		if (own < 0)
			return own;
		status |= own;
	}
	for (unsigned int i = 0; status && i < steps->count; i++)
		mdt_step_claim(mdt, request, &steps->of[i]);
	return status;
}

static int give(struct mdt *mdt, struct mdt_request *request, struct mdt_promise **result)
{
	struct mdt_bytes records = { weft_memdup(request->call.body, request->call.body_size),
				     request->call.body_size };
	struct mdt_promise *promise;
	struct steps steps;
	int status = find_steps(mdt, records, true, &steps) ?: check_steps(mdt, request, &steps);

	if (status) {
		free(records.data);
		mdt_saw(mdt, mdt->written);
		return status;
	}
	mdt_fault_point(mdt, "promising");
	for (unsigned int i = 0; i < steps.count; i++)
		mdt_step_prepare(mdt, &steps.of[i]);
	promise = add(mdt, records, &steps);
	promise->head->token = cpu_to_le64(mdt_next_seq(mdt));
	promise->head->ino = steps.of[0].record->ino;
	mdt_store_put(mdt->store, MDT_KEY(PROMISE, le64_to_cpu(promise->head->token), 0),
		      records.data, records.size);
	mdt_fault_point_synced(mdt, "promised");
	mdt_commit(mdt);
	promise->written = mdt->written;
	*result = promise;
	return 0;
}

static const struct weft_promise *head_of(const struct mdt_request *request)
{
	return mdt_request_find(request, WEFT_REC_PROMISE, sizeof(struct weft_promise));
}

int mdt_serve_promise(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_promise *head = head_of(request);
	struct mdt_promise *promise = head ? find(mdt, head) : NULL;
	int status = !head ? MDT_MALFORMED : promise ? 0 : give(mdt, request, &promise);

	if (status)
		return status;
	mdt_saw(mdt, promise->written);
	memcpy(mdt_reply_add(request, WEFT_REC_PROMISE, sizeof(*head)), promise->head,
	       sizeof(*head));
	return 0;
}

/* A repetition finds its names there. */
static int fill_name(struct mdt *mdt, uint64_t dir, const struct weft_dirent *dirent)
{
	uint32_t type = le32_to_cpu(dirent->mode) & S_IFMT;
	struct mdt_entry entry;
	int error = mdt_entry_place(mdt, dir, mdt_tail(dirent), &entry);

	if (error || entry.ino || !dirent->ino)
		return error;
	mdt_add_links(entry.dir, S_ISDIR(type));
	mdt_entry_set(mdt, &entry, le64_to_cpu(dirent->ino), type);
	return 0;
}

int mdt_serve_fill(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_reader reader = weft_reader(request->call.body, request->call.body_size);
	const struct weft_promise *head = head_of(request);
	const struct weft_dirent *dirent;
	struct mdt_promise *promise;
	const struct weft_step *step;
	int error = 0;

	if (!head)
		return MDT_MALFORMED;
	promise = find(mdt, head);
	if (!promise || promise->head->token != head->token)
		return -ESTALE;
	step = weft_find(promise->records.data, promise->records.size, WEFT_REC_STEP,
			 sizeof(*step));
	if (le32_to_cpu(step->kind) != WEFT_STEP_BIRTH)
		return -EINVAL;
	while (!error && (dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent))))
		error = fill_name(mdt, le64_to_cpu(step->ino), dirent);
	mdt_saw(mdt, mdt->written);
	mdt_fault_point_synced(mdt, "filled");
	return error;
}

int mdt_serve_resolve(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_promise *head = head_of(request);
	struct mdt_promise *promise;

	if (!head)
		return MDT_MALFORMED;
	/* The write that ended it, if this is a repetition. */
	mdt_saw(mdt, mdt->written);
	promise = find(mdt, head);
	if (!promise || promise->head->token != head->token)
		return 0;
	return resolve(mdt, promise, le32_to_cpu(head->flags) & WEFT_PROMISE_KEEP);
}
