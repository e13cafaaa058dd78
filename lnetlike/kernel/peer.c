// SPDX-License-Identifier: GPL-2.0-or-later
/* The callers' interface, and the way of a request to a rail. */
#include <crypto/hash.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "bulk.h"
#include "rail.h"

static_assert(WNET_URGENT == WNET_FRAME_URGENT && WNET_BULK_OUT == WNET_FRAME_BULK_OUT &&
	      WNET_BULK_IN == WNET_FRAME_BULK_IN);

LIST_HEAD(wnet_peers);
DEFINE_MUTEX(wnet_peers_mutex);

static void end_soon(struct wnet_peer *peer, struct wnet_request *request, int status)
{
	request->status = status;
	request->state = WNET_REQUEST_IDLE;
	list_move_tail(&request->link, &peer->ended);
	queue_work(wnet_workqueue, &peer->ending);
}

static void end_requests(struct work_struct *work)
{
	struct wnet_peer *peer = container_of(work, struct wnet_peer, ending);
	unsigned int nofs = memalloc_nofs_save();
	struct wnet_request *request, *next;
	LIST_HEAD(ended);

	spin_lock(&peer->lock);
	list_splice_init(&peer->ended, &ended);
	spin_unlock(&peer->lock);
	list_for_each_entry_safe(request, next, &ended, link) {
		wnet_bulk_unbounce(request);
		request->done(request);
		cond_resched();
	}
	memalloc_nofs_restore(nofs);
}

static bool has_room(const struct wnet_rail *rail, const struct wnet_request *request)
{
	return rail && rail->state == WNET_RAIL_UP && !rail->error &&
	       wnet_credits_allow(&rail->credits, wnet_request_class(request), request->bulk_size);
}

static struct wnet_rail *pick_rail(struct wnet_peer *peer, const struct wnet_request *request)
{
	struct wnet_rail *rail, *best = has_room(peer->home, request) ? peer->home : NULL;

	if (wnet_request_class(request) != WNET_CLASS_BULK)
		return best;
	wnet_for_each_rail(rail, peer)
		if (has_room(rail, request) &&
		    (!best || rail->credits.bulk_bytes < best->credits.bulk_bytes))
			best = rail;
	return best;
}

void wnet_peer_dispatch(struct wnet_peer *peer, struct wnet_rail *sender)
{
	struct wnet_request *request, *next;

	lockdep_assert_held(&peer->lock);
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++) {
		list_for_each_entry_safe(request, next, &peer->waiting[kind], link) {
			struct wnet_rail *rail = pick_rail(peer, request);

			if (!rail)
				break;
			wnet_credits_take(&rail->credits, kind, request->bulk_size);
			request->rail = rail;
			request->state = WNET_REQUEST_READY;
			list_move_tail(&request->link, &rail->ready[kind]);
			if (rail != sender)
				wnet_rail_send_soon(rail);
		}
	}
}

void wnet_peer_release(struct wnet_request *request)
{
	struct wnet_rail *rail = request->rail;

	lockdep_assert_held(&rail->peer->lock);
	if (request->state == WNET_REQUEST_SENT)
		hash_del(&request->by_id);
	list_del_init(&request->link);
	wnet_credits_give(&rail->credits, wnet_request_class(request), request->bulk_size);
	request->state = WNET_REQUEST_IDLE;
	request->rail = NULL;
}

/* To the head of the queues, in their order. */
static void requeue(struct wnet_peer *peer, struct list_head *requests)
{
	struct wnet_request *request, *earlier;

	list_for_each_entry_safe_reverse(request, earlier, requests, link) {
		wnet_peer_release(request);
		request->exposure = NULL;
		request->sending = false;
		if (request->verdict || peer->shut) {
			end_soon(peer, request, request->verdict ?: -ESHUTDOWN);
		} else {
			request->state = WNET_REQUEST_WAITING;
			list_add(&request->link, &peer->waiting[wnet_request_class(request)]);
		}
	}
}

void wnet_peer_take_back(struct wnet_rail *rail)
{
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++)
		requeue(rail->peer, &rail->ready[kind]);
	requeue(rail->peer, &rail->sent);
	wnet_peer_dispatch(rail->peer, NULL);
}

static bool is_valid(const struct wnet_request *request)
{
	u32 size = wnet_bulk_size(request);
	u64 room = 0;

	for (u32 i = 0; i < request->nr_bulk && room < size; i++)
		room += request->bulk[i].bv_len;
	return room >= size && !(request->flags & ~WNET_CALLER_FLAGS) &&
	       !wnet_request_fault(request->flags, request->body_size, size);
}

/* Returns the rail that the caller must send on, if it offers to. */
static struct wnet_rail *enqueue(struct wnet_peer *peer, struct wnet_request *request,
				 bool will_send)
{
	struct wnet_rail *rail, *sender = NULL;
	bool valid = is_valid(request);

	INIT_LIST_HEAD(&request->link);
	request->reply_size = 0;
	request->bulk_received = 0;
	request->attempts = 0;

	spin_lock(&peer->lock);
	request->verdict = 0;
	if (!valid || peer->shut) {
		end_soon(peer, request, valid ? -ESHUTDOWN : -EMSGSIZE);
	} else {
		request->state = WNET_REQUEST_WAITING;
		list_add_tail(&request->link, &peer->waiting[wnet_request_class(request)]);
		if (will_send)
			sender = pick_rail(peer, request);
		wnet_peer_dispatch(peer, sender);
		if (!peer->wanted) {
			peer->wanted = true;
			wnet_for_each_rail(rail, peer)
				wnet_rail_wake(rail);
			queue_delayed_work(wnet_workqueue, &peer->tick,
					   msecs_to_jiffies(WNET_TICK_MS));
		}
	}
	spin_unlock(&peer->lock);
	return sender;
}

void wnet_submit(struct wnet_peer *peer, struct wnet_request *request)
{
	enqueue(peer, request, false);
}
EXPORT_SYMBOL_GPL(wnet_submit);

void wnet_submit_now(struct wnet_peer *peer, struct wnet_request *request)
{
	struct wnet_rail *rail;

	might_sleep();
	rail = enqueue(peer, request, true);
	if (rail)
		wnet_rail_try_send(rail);
}
EXPORT_SYMBOL_GPL(wnet_submit_now);

void wnet_cancel(struct wnet_peer *peer, struct wnet_request *request)
{
	spin_lock(&peer->lock);
	if (request->state == WNET_REQUEST_SENT) {
		request->verdict = -ECANCELED;
		wnet_rail_fail_locked(request->rail, -ECANCELED);
	} else if (request->state != WNET_REQUEST_IDLE) {
		if (request->state == WNET_REQUEST_READY)
			wnet_peer_release(request);
		end_soon(peer, request, -ECANCELED);
		wnet_peer_dispatch(peer, NULL);
	}
	spin_unlock(&peer->lock);
}
EXPORT_SYMBOL_GPL(wnet_cancel);

u64 wnet_peer_features(struct wnet_peer *peer)
{
	u64 features;

	spin_lock(&peer->lock);
	features = peer->features;
	spin_unlock(&peer->lock);
	return features;
}
EXPORT_SYMBOL_GPL(wnet_peer_features);

static void tick(struct work_struct *work)
{
	struct wnet_peer *peer = container_of(work, struct wnet_peer, tick.work);
	struct wnet_rail *rail;

	spin_lock(&peer->lock);
	wnet_for_each_rail(rail, peer)
		wnet_rail_tick(rail);
	if (!peer->shut)
		queue_delayed_work(wnet_workqueue, &peer->tick, msecs_to_jiffies(WNET_TICK_MS));
	spin_unlock(&peer->lock);
}

static void free_peer(struct wnet_peer *peer)
{
	struct wnet_rail *rail;

	wnet_for_each_rail(rail, peer)
		wnet_rail_free(rail);
	if (!IS_ERR_OR_NULL(peer->hmac))
		crypto_free_shash(peer->hmac);
	put_net(peer->config.net);
	kvfree(peer);
}

static int init_peer(struct wnet_peer *peer, const struct wnet_peer_config *config)
{
	static const struct wnet_peer_ops no_ops;
	struct wnet_rail *rail;

	peer->config = (struct wnet_peer_config){
		.net = get_net(config->net),
		.nr_addrs = config->nr_addrs,
		.alternatives = config->alternatives,
		.no_bulk_checksum = config->no_bulk_checksum,
		.features = config->features,
		.ops = config->ops ?: &no_ops,
		.context = config->context,
	};
	if (strscpy(peer->realm, config->realm, sizeof(peer->realm)) < 0)
		return -EINVAL;
	strscpy(peer->role, config->role ?: "", sizeof(peer->role));
	memcpy(peer->addrs, config->addrs, config->nr_addrs * sizeof(*config->addrs));
	get_random_bytes(peer->identity, sizeof(peer->identity));
	INIT_WORK(&peer->ending, end_requests);
	INIT_DELAYED_WORK(&peer->tick, tick);
	spin_lock_init(&peer->lock);
	INIT_LIST_HEAD(&peer->ended);
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++)
		INIT_LIST_HEAD(&peer->waiting[kind]);
	wnet_for_each_rail(rail, peer)
		if (wnet_rail_init(rail, peer))
			return -ENOMEM;

	peer->hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	if (IS_ERR(peer->hmac))
		return PTR_ERR(peer->hmac);
	mutex_init(&peer->hmac_mutex);
	return wnet_peer_set_key(peer, config->key);
}

int wnet_peer_set_key(struct wnet_peer *peer, const u8 *key)
{
	int error;

	mutex_lock(&peer->hmac_mutex);
	error = crypto_shash_setkey(peer->hmac, key, WNET_KEY_SIZE);
	mutex_unlock(&peer->hmac_mutex);
	return error;
}
EXPORT_SYMBOL_GPL(wnet_peer_set_key);

struct wnet_peer *wnet_peer_create(const struct wnet_peer_config *config)
{
	unsigned int nr_rails = config->alternatives ? 1 : config->nr_addrs;
	static unsigned int last_number;
	struct wnet_peer *peer;
	int error;

	if (!config->nr_addrs || config->nr_addrs > WNET_MAX_ADDRS)
		return ERR_PTR(-EINVAL);
	peer = kvzalloc(struct_size(peer, rails, nr_rails), GFP_KERNEL);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	peer->nr_rails = nr_rails;
	error = init_peer(peer, config);
	if (error) {
		free_peer(peer);
		return ERR_PTR(error);
	}
	mutex_lock(&wnet_peers_mutex);
	peer->number = ++last_number;
	list_add_tail(&peer->link, &wnet_peers);
	mutex_unlock(&wnet_peers_mutex);
	return peer;
}
EXPORT_SYMBOL_GPL(wnet_peer_create);

void wnet_peer_shutdown(struct wnet_peer *peer)
{
	struct wnet_request *request, *next;
	struct wnet_rail *rail;

	spin_lock(&peer->lock);
	peer->shut = true;
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++)
		list_for_each_entry_safe(request, next, &peer->waiting[kind], link)
			end_soon(peer, request, -ESHUTDOWN);
	wnet_for_each_rail(rail, peer)
		wnet_rail_fail_locked(rail, -ESHUTDOWN);
	spin_unlock(&peer->lock);
}
EXPORT_SYMBOL_GPL(wnet_peer_shutdown);

void wnet_peer_destroy(struct wnet_peer *peer)
{
	struct wnet_rail *rail;

	mutex_lock(&wnet_peers_mutex);
	list_del(&peer->link);
	mutex_unlock(&wnet_peers_mutex);

	wnet_peer_shutdown(peer);
	cancel_delayed_work_sync(&peer->tick);
	wnet_for_each_rail(rail, peer)
		wnet_rail_quiesce(rail);
	/* A done() may submit again. */
	while (flush_work(&peer->ending))
		continue;
	free_peer(peer);
}
EXPORT_SYMBOL_GPL(wnet_peer_destroy);
