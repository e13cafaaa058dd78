// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/osts.h"

#include <stdlib.h>
#include <weft/wire_ost.h>
#include "servers/common/log.h"

#define RETRY_MS 1000
#define CALL_SIZE (MDT_OST_BATCH * WEFT_RECORD_SIZE(sizeof(struct weft_extent), 0))

static_assert(CALL_SIZE <= WEFT_CALL_MAX, "a batch fits one call");

struct mdt_fence {
	TAILQ_ENTRY(mdt_fence) link;
	uint64_t session;
	uint64_t number; /* below that of the write that stores it */
};

static void add_fence(struct mdt *mdt, uint64_t session)
{
	struct mdt_fence *fence = weft_alloc(sizeof(*fence));

	fence->session = session;
	fence->number = mdt_next_seq(mdt);
	TAILQ_INSERT_TAIL(&mdt->fences, fence, link);
}

static void free_fence(struct mdt *mdt, struct mdt_fence *fence)
{
	TAILQ_REMOVE(&mdt->fences, fence, link);
	free(fence);
}

int mdt_osts_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_FENCE);
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value))
		add_fence(mdt, key.major);
	return mdt_scan_end(scan);
}

void mdt_osts_free(struct mdt *mdt)
{
	while (!TAILQ_EMPTY(&mdt->fences))
		free_fence(mdt, TAILQ_FIRST(&mdt->fences));
	for (unsigned int i = 0; i < mdt->nr_osts; i++)
		free(mdt->osts[i].in_flight);
	free(mdt->osts);
}

/* The position of the first OST whose index is not below @index. */
static unsigned int position_of(const struct mdt *mdt, unsigned int index)
{
	unsigned int low = 0, high = mdt->nr_osts;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (mdt->osts[middle].view.index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct mdt_ost *mdt_ost_find(struct mdt *mdt, unsigned int index)
{
	unsigned int at = position_of(mdt, index);

	return at < mdt->nr_osts && mdt->osts[at].view.index == index ? &mdt->osts[at] : NULL;
}

static struct mdt_ost *add_ost(struct mdt *mdt, unsigned int index)
{
	unsigned int at = position_of(mdt, index);

	mdt->osts = weft_realloc(mdt->osts, mdt->nr_osts + 1, sizeof(*mdt->osts));
	memmove(mdt->osts + at + 1, mdt->osts + at, (mdt->nr_osts++ - at) * sizeof(*mdt->osts));
	mdt->osts[at] = (struct mdt_ost){ .destroy_pending = true };
	return &mdt->osts[at];
}

void mdt_osts_update(struct mdt *mdt, const struct weft_cluster_view *view)
{
	for (unsigned int i = 0; i < view->nr_osts; i++) {
		unsigned int index = view->osts[i].index;
		struct mdt_ost *ost = mdt_ost_find(mdt, index) ?: add_ost(mdt, index);

		ost->view = view->osts[i];
	}
	mdt->map_version = view->version;
	mdt->has_open_ost = false;
	for (unsigned int i = 0; i < mdt->nr_osts; i++)
		mdt->has_open_ost |= !mdt->osts[i].view.closed;
}

void mdt_osts_fence(struct mdt *mdt, uint64_t session)
{
	struct weft_fence record = { .session = cpu_to_le64(session) };

	add_fence(mdt, session);
	mdt_store_put_record(mdt->store, MDT_KEY(FENCE, session, 0), WEFT_REC_FENCE, &record,
			     sizeof(record), (struct mdt_bytes){ 0 });
}

bool mdt_session_is_being_fenced(struct mdt *mdt, uint64_t session)
{
	struct mdt_fence *fence;

	TAILQ_FOREACH(fence, &mdt->fences, link)
		if (fence->session == session)
			return true;
	return false;
}

static bool owes_fence(struct mdt *mdt, const struct mdt_ost *ost)
{
	const struct mdt_fence *last = TAILQ_LAST(&mdt->fences, mdt_fences);

	return last && (!ost || ost->fenced < last->number);
}

bool mdt_osts_are_fenced(struct mdt *mdt, struct mdt_bytes layout)
{
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	const struct weft_component *component;

	while (!TAILQ_EMPTY(&mdt->fences) && (component = weft_next_component(&reader))) {
		const struct weft_stripe *stripes = weft_stripes(component);

		for (size_t i = 0; i < weft_stripes_placed(component); i++)
			if (owes_fence(mdt, mdt_ost_find(mdt, le16_to_cpu(stripes[i].ost))))
				return false;
	}
	return true;
}

static void queue_destroy(struct mdt *mdt, unsigned int index, const struct weft_extent *extent)
{
	struct mdt_ost *ost = mdt_ost_find(mdt, index);

	mdt_store_put_record(mdt->store, MDT_KEY(DESTROY, index, mdt_next_seq(mdt)),
			     WEFT_REC_EXTENT, extent, sizeof(*extent), (struct mdt_bytes){ 0 });
	if (ost)
		ost->destroy_pending = true;
}

/* Not only those marked as existing: a writer that failed never told of its objects. */
void mdt_osts_destroy(struct mdt *mdt, const struct weft_attr *attr, struct mdt_bytes layout)
{
	struct weft_extent extent = { .uid = attr->uid,
				      .gid = attr->gid,
				      .project = attr->project };
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	const struct weft_component *component;

	extent.object.ino = attr->ino;
	while ((component = weft_next_component(&reader))) {
		extent.object.generation = component->generation;
		extent.object.component = component->id;
		for (size_t i = 0; i < weft_stripes_placed(component); i++) {
			extent.object.stripe = cpu_to_le16(i);
			queue_destroy(mdt, le16_to_cpu(weft_stripes(component)[i].ost), &extent);
		}
	}
}

static void gather_fences(struct mdt *mdt, struct mdt_ost *ost, struct weft_writer *writer)
{
	struct mdt_fence *fence;

	TAILQ_FOREACH(fence, &mdt->fences, link) {
		struct weft_fence *record;

		if (fence->number <= ost->fenced)
			continue;
		if (fence->number > mdt->durable || ost->nr_in_flight == MDT_OST_BATCH)
			break;
		record = weft_write(writer, WEFT_REC_FENCE, sizeof(*record), NULL, 0);
		record->session = cpu_to_le64(fence->session);
		ost->in_flight[ost->nr_in_flight++] = fence->number;
	}
}

static void gather_objects(struct mdt *mdt, struct mdt_ost *ost, struct weft_writer *writer)
{
	struct mdt_scan *scan =
		mdt_scan_begin(mdt->store, MDT_KEY(DESTROY, ost->view.index, ost->destroy_from),
			       MDT_KEY(DESTROY, ost->view.index, UINT64_MAX));
	struct mdt_bytes value;
	struct mdt_key key;

	ost->destroy_pending = false;
	while (mdt_scan_next(scan, &key, &value)) {
		const struct weft_extent *extent =
			weft_find(value.data, value.size, WEFT_REC_EXTENT, sizeof(*extent));

		if (!extent) {
			mdt_store_damaged(mdt->store, key);
			continue;
		}
		ost->destroy_pending = true;
		if (key.minor > mdt->durable || ost->nr_in_flight == MDT_OST_BATCH)
			break;
		memcpy(weft_write(writer, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0), extent,
		       sizeof(*extent));
		ost->in_flight[ost->nr_in_flight++] = key.minor;
	}
	mdt_scan_end(scan);
}

/* Fences go first, or an evicted writer could bring a destroyed object back. */
static void call(struct mdt *mdt, struct mdt_ost *ost)
{
	uint64_t buffer[CALL_SIZE / 8];
	struct weft_writer writer = weft_writer(buffer, sizeof(buffer));
	bool fence = owes_fence(mdt, ost);

	if (ost->calling || mdt->now < ost->retry_at || (!fence && !ost->destroy_pending))
		return;
	if (!ost->in_flight)
		ost->in_flight = weft_alloc(MDT_OST_BATCH * sizeof(*ost->in_flight));
	ost->nr_in_flight = 0;
	if (fence)
		gather_fences(mdt, ost, &writer);
	else
		gather_objects(mdt, ost, &writer);
	if (!ost->nr_in_flight)
		return;
	ost->calling = fence ? WEFT_OP_FENCE : WEFT_OP_DESTROY;
	mdt->config.ops->call_ost(mdt->config.context, ost->view.index, ost->calling, buffer,
				  writer.used);
}

/* An OST that joins later was in no layout that these sessions saw. */
static void retire_fences(struct mdt *mdt)
{
	uint64_t answered = UINT64_MAX;
	struct mdt_fence *fence;

	for (unsigned int i = 0; i < mdt->nr_osts; i++)
		if (answered > mdt->osts[i].fenced)
			answered = mdt->osts[i].fenced;
	while ((fence = TAILQ_FIRST(&mdt->fences)) && fence->number <= answered) {
		mdt_store_delete(mdt->store, MDT_KEY(FENCE, fence->session, 0));
		free_fence(mdt, fence);
	}
}

void mdt_osts_call(struct mdt *mdt)
{
	retire_fences(mdt);
	for (unsigned int i = 0; i < mdt->nr_osts; i++)
		call(mdt, &mdt->osts[i]);
}

bool mdt_ost_call_ended(struct mdt *mdt, struct mdt_ost *ost, int status)
{
	bool fence = ost->calling == WEFT_OP_FENCE;
	uint64_t last = ost->in_flight[ost->nr_in_flight - 1];

	ost->calling = 0;
	if (status && status != -ESHUTDOWN && !ost->failing)
		weft_log("%s: OST%u could not %s, and will be asked again: %s", mdt->config.name,
			 ost->view.index, fence ? "fence a client" : "destroy objects",
			 strerror(-status));
	ost->failing = status;
	if (status) {
		ost->retry_at = mdt->now + RETRY_MS;
		return false;
	}
	if (fence) {
		ost->fenced = last;
	} else {
		for (size_t i = 0; i < ost->nr_in_flight; i++)
			mdt_store_delete(mdt->store,
					 MDT_KEY(DESTROY, ost->view.index, ost->in_flight[i]));
		ost->destroy_from = last + 1;
	}
	/* A backlog goes on at once. A trickle gathers until the next tick. */
	if (ost->nr_in_flight == MDT_OST_BATCH)
		call(mdt, ost);
	return fence;
}
