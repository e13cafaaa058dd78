// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The MGT's thread. A request is served only after a read of the store that began after it came,
 * so no MGS is ever behind what another has said. One read does for all that have queued.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/loop.h"
#include "servers/mgt/requests.h"

#define POLL_MS 2000
#define GRACE_MS 2000 /* for etcd to elect a leader, or for another member to be tried */
#define QUICK_RETRY_MS 100
#define SLOW_RETRY_MS 500
#define PARKING_MS 5000 /* so that all mounts do not connect again every second */
#define MAX_DOUBTS 4

struct mgs {
	struct weft_mgt mgt;
	struct weft_loop *loop;
	struct weft_work rung;
	atomic_bool is_rung;

	/* The loop's own. */
	struct weft_mgt_line queue;
	uint64_t read_at_ms;
	uint64_t lost_ms; /* since when reads have failed, or zero */
	bool has_served;
	bool is_unfit; /* it has never served, and not for lack of an answer from its store */
};

/* An MGS that went on would bring back a key that was removed, and shut out all others. */
static int check_key(const struct weft_mgt_map *map, const uint8_t *key)
{
	struct weft_keys *ring = weft_alloc(sizeof(*ring));
	int error = key ? weft_keys_open(ring, map->settings, map->settings_size, key) : 0;

	weft_keys_free(ring);
	if (!error)
		return 0;
	return weft_fail(
		error,
		"this key is not one of the filesystem's full keys: install one of those (or, if all are lost, give --forget-keys)");
}

static bool is_past_grace(const struct mgs *mgs)
{
	return mgs->lost_ms && (mgs->is_unfit || weft_now_ms() >= mgs->lost_ms + GRACE_MS);
}

static void note_loss(struct mgs *mgs, int error)
{
	mgs->is_unfit = !mgs->has_served && error != -EAGAIN;
	mgs->lost_ms = mgs->lost_ms ?: weft_now_ms();
	if (error == -EKEYREVOKED)
		mgs->read_at_ms = WEFT_NEVER;
	else
		mgs->read_at_ms =
			weft_now_ms() + (is_past_grace(mgs) ? SLOW_RETRY_MS : QUICK_RETRY_MS);
}

static int read_store(struct mgs *mgs)
{
	struct weft_mgt *mgt = &mgs->mgt;
	int error = mgt->store->ops->read(mgt->store, &mgt->map);

	if (!error && !mgs->has_served)
		error = check_key(&mgt->map, mgt->config->key);
	if (error) {
		note_loss(mgs, error);
		return error;
	}
	if (is_past_grace(mgs))
		weft_log("etcd answers: the MGT is served");
	mgs->lost_ms = 0;
	mgs->has_served = true;
	mgs->is_unfit = false;
	mgs->read_at_ms = mgt->store->is_shared ? weft_now_ms() + POLL_MS : WEFT_NEVER;
	weft_mgt_take_news(mgt);
	return 0;
}

/* A client whose connection closes asks again, at the next MGS that it knows. */
static void hang_up(struct wnet_incoming *incoming)
{
	wnet_reject(incoming, NULL);
}

/* Keeps only requests that may wait, and that came after @time_ms. */
static void turn_away(struct mgs *mgs, struct weft_mgt_line *line, uint64_t time_ms)
{
	struct weft_mgt_request *request, *next;

	for (request = TAILQ_FIRST(line); request; request = next) {
		struct wnet_incoming *incoming = request->incoming;

		next = TAILQ_NEXT(request, link);
		if (request->came_ms > time_ms && weft_mgt_may_wait(incoming))
			continue;
		weft_mgt_line_remove(line, request);
		if (mgs->is_unfit && weft_mgt_is_own(&mgs->mgt, incoming))
			wnet_reply(incoming, -EUCLEAN, NULL, 0, 0);
		else
			hang_up(incoming);
	}
}

static void turn_all_away(struct mgs *mgs, uint64_t time_ms)
{
	turn_away(mgs, &mgs->queue, time_ms);
	turn_away(mgs, &mgs->mgt.for_map, time_ms);
	turn_away(mgs, &mgs->mgt.for_settings, time_ms);
}

/* Ends at a write that fails, since the map may then be behind. */
static void serve_queue(struct mgs *mgs)
{
	struct weft_mgt_request *request;

	while ((request = TAILQ_FIRST(&mgs->queue))) {
		enum weft_mgt_outcome outcome = weft_mgt_serve(&mgs->mgt, request);

		if (outcome == WEFT_MGT_SERVED) {
			weft_mgt_line_remove(&mgs->queue, request);
			continue;
		}
		/* A store that can only be read, as when it is full, must not hold up the rest. */
		if (outcome == WEFT_MGT_IN_DOUBT && ++request->doubts == MAX_DOUBTS)
			hang_up(weft_mgt_line_remove(&mgs->queue, request));
		mgs->read_at_ms = 0;
		return;
	}
}

static uint64_t turn(void *context)
{
	struct mgs *mgs = context;
	uint64_t now_ms = weft_now_ms(), due_ms;

	/* Before the next try, which may take seconds. */
	if (is_past_grace(mgs))
		turn_all_away(mgs, now_ms - MIN(now_ms, PARKING_MS));
	if (now_ms >= mgs->read_at_ms && !read_store(mgs))
		serve_queue(mgs);
	if (mgs->lost_ms)
		return MIN(mgs->read_at_ms, weft_now_ms() + SLOW_RETRY_MS);
	due_ms = weft_mgt_end_waits(&mgs->mgt, weft_now_ms());
	return MIN(mgs->read_at_ms, due_ms);
}

static void read_soon(struct mgs *mgs)
{
	if (!mgs->lost_ms)
		mgs->read_at_ms = 0;
}

static void take_request(void *context, struct wnet_incoming *incoming)
{
	struct mgs *mgs = context;

	if (mgs->mgt.store->is_shared && weft_mgt_is_own(&mgs->mgt, incoming))
		weft_mgt_learn_own(&mgs->mgt, incoming);
	weft_mgt_line_add(&mgs->queue, incoming);
	read_soon(mgs);
}

static void take_ring(struct weft_work *work)
{
	struct mgs *mgs = container_of(work, struct mgs, rung);

	mgs->is_rung = false;
	read_soon(mgs);
}

static void ring(void *context)
{
	struct mgs *mgs = context;

	if (!atomic_exchange(&mgs->is_rung, true))
		weft_loop_post(mgs->loop, &mgs->rung);
}

static struct weft_mgt_store *open_store(const struct weft_target_config *config)
{
	if (!weft_label_has_etcd(config->label))
		return weft_mgt_rocksdb_open(config->path, config->label, false);
	if (!weft_mgt_rocksdb_exists(config->path))
		return weft_mgt_etcd_open(config->label);
	weft_log("the move of %s to etcd was interrupted: run weftctl move-mgt again",
		 config->path);
	return NULL;
}

static struct mgs *create(const struct weft_target_config *config, struct weft_mgt_store *store)
{
	struct mgs *mgs = weft_alloc(sizeof(*mgs));
	struct weft_mgt *mgt = &mgs->mgt;
	struct weft_writer interfaces = weft_writer(mgt->home.interfaces, WEFT_ROUTE_MAX_SIZE);

	mgs->rung.run = take_ring;
	TAILQ_INIT(&mgs->queue);
	TAILQ_INIT(&mgt->for_map);
	TAILQ_INIT(&mgt->for_settings);
	mgt->config = config;
	mgt->store = store;
	weft_mgt_map_init(&mgt->map);
	weft_write_interfaces(&interfaces);
	mgt->home.size = interfaces.used;
	mgt->home.uuid = config->label->uuid;
	mgt->home.is_shared = store->is_shared;
	return mgs;
}

static void destroy(struct mgs *mgs)
{
	weft_mgt_snapshots_expire(&mgs->mgt.snapshots, WEFT_NEVER);
	weft_mgt_map_destroy(&mgs->mgt.map);
	mgs->mgt.store->ops->close(mgs->mgt.store);
	free(mgs);
}

static void mgt_stop(void *target)
{
	struct mgs *mgs = target;
	struct weft_mgt_store *store = mgs->mgt.store;

	if (store->is_shared)
		store->ops->interrupt(store);
	weft_loop_stop(mgs->loop);
	if (!mgs->lost_ms)
		weft_mgt_end_waits(&mgs->mgt, WEFT_NEVER);
	turn_all_away(mgs, WEFT_NEVER);
	destroy(mgs);
}

/* A shared store is first read by the loop, so that weftd can be stopped while it waits. */
static int mgt_open(const struct weft_target_config *config, void **target)
{
	struct weft_loop_config loop = { config->name, take_request, turn, NULL };
	struct weft_mgt_store *store = open_store(config);
	struct mgs *mgs;
	int error;

	if (!store)
		return -EIO;
	mgs = create(config, store);
	error = store->is_shared ? 0 : read_store(mgs);
	if (error) {
		destroy(mgs);
		return error;
	}
	loop.context = mgs;
	mgs->loop = weft_loop_start(&loop);
	error = store->is_shared ? store->ops->watch(store, ring, mgs) : 0;
	if (error)
		mgt_stop(mgs);
	else
		*target = mgs;
	return error;
}

static void mgt_request(void *target, struct wnet_incoming *incoming)
{
	weft_loop_post_request(((struct mgs *)target)->loop, incoming);
}

static int mgt_format(const char *path, const struct weft_label *label)
{
	return weft_label_has_etcd(label) ? 0 : weft_mgt_rocksdb_format(path, label);
}

const struct weft_target_ops weft_mgt_ops = {
	.subdirectory = "mgt",
	.format = mgt_format,
	.restore = weft_mgt_rocksdb_restore,
	.open = mgt_open,
	.request = mgt_request,
	.stop = mgt_stop,
};
