// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "handshake.h"
#include "input.h"
#include "output.h"
#include "rail.h"

#define MIN_BACKOFF_MS 20U
#define MAX_BACKOFF_MS 1000U
#define BUSY_PING_TICKS (1000 / WNET_TICK_MS)
#define IDLE_PING_TICKS (5000 / WNET_TICK_MS)

struct wnet_timeouts wnet_timeouts = { .connect = 10000, .rail = 2000, .link = 15000 };

static const struct wnet_driver *driver_of(const struct wnet_addr *addr)
{
	if (IS_ENABLED(CONFIG_WNET_RDMA) && addr->net == WNET_RDMA)
		return &wnet_rdma_driver;
	return addr->net == WNET_TCP ? &wnet_tcp_driver : NULL;
}

static void log_event(struct wnet_rail *rail, const char *what, int error)
{
	char text[WNET_ADDR_TEXT_SIZE];

	wnet_addr_format(&rail->peer->addrs[rail->addr], text);
	if (error)
		pr_warn_ratelimited("%s: %s (%pe)\n", text, what, ERR_PTR(error));
	else
		pr_info_ratelimited("%s: %s\n", text, what);
}

int wnet_rail_blame(struct wnet_rail *rail, int error, const char *why)
{
	log_event(rail, why, error);
	return error;
}

void wnet_rail_fail_locked(struct wnet_rail *rail, int error)
{
	lockdep_assert_held(&rail->peer->lock);
	if (rail->state == WNET_RAIL_DOWN || rail->error)
		return;
	WRITE_ONCE(rail->error, error);
	wnet_rail_wake(rail);
}

static void fail(struct wnet_rail *rail, int error)
{
	spin_lock(&rail->peer->lock);
	wnet_rail_fail_locked(rail, error);
	spin_unlock(&rail->peer->lock);
}

void wnet_rail_set_disabled(struct wnet_rail *rail, bool disabled)
{
	spin_lock(&rail->peer->lock);
	rail->disabled = disabled;
	if (disabled)
		wnet_rail_fail_locked(rail, -ECANCELED);
	else
		wnet_rail_wake(rail);
	spin_unlock(&rail->peer->lock);
}

static void send_and_unlock(struct wnet_rail *rail)
{
	unsigned int nofs = memalloc_nofs_save();

	if (rail->output.open && !READ_ONCE(rail->error)) {
		int error = rail->driver->send(rail);

		if (error)
			fail(rail, error);
	}
	memalloc_nofs_restore(nofs);
	mutex_unlock(&rail->send_mutex);
}

static void send_work(struct work_struct *work)
{
	struct wnet_rail *rail = container_of(work, struct wnet_rail, send_work);

	mutex_lock(&rail->send_mutex);
	send_and_unlock(rail);
}

void wnet_rail_try_send(struct wnet_rail *rail)
{
	if (mutex_trylock(&rail->send_mutex))
		send_and_unlock(rail);
	else
		wnet_rail_wake_sender(rail);
}

void wnet_rail_send_soon(struct wnet_rail *rail)
{
	/* The rail's work ends by sending. */
	if (current_work() != &rail->work)
		wnet_rail_wake_sender(rail);
}

static void ping(struct wnet_rail *rail)
{
	rail->ping_due = true;
	wnet_rail_send_soon(rail);
}

/* Whether another server may do better. Once all have been left, each gets the usual patience. */
static bool has_alternative(const struct wnet_rail *rail)
{
	return rail->peer->config.alternatives && rail->nr_left + 1 < rail->peer->config.nr_addrs;
}

/* Ticks are counted, not time, so a client that was suspended does not blame its servers. */
void wnet_rail_tick(struct wnet_rail *rail)
{
	unsigned int quiet = list_empty(&rail->sent) ? IDLE_PING_TICKS : BUSY_PING_TICKS;
	unsigned int silence = READ_ONCE(rail->silence) + 1;
	unsigned int patience = rail->state == WNET_RAIL_UP ? READ_ONCE(wnet_timeouts.link) :
							      READ_ONCE(wnet_timeouts.connect);

	if (has_alternative(rail) || (rail->state == WNET_RAIL_UP && rail->peer->nr_up > 1))
		patience = READ_ONCE(wnet_timeouts.rail);
	rail->age++;
	if (rail->state != WNET_RAIL_UP) {
		if (rail->age > patience / WNET_TICK_MS)
			wnet_rail_fail_locked(rail, -ETIMEDOUT);
		return;
	}
	if (rail->age > IDLE_PING_TICKS && silence == 1)
		rail->nr_left = 0;
	cmpxchg(&rail->silence, silence - 1, silence);
	if (silence <= rail->pinged)
		rail->pinged = 0;
	if (rail->pinged && silence - rail->pinged >= DIV_ROUND_UP(patience, WNET_TICK_MS)) {
		wnet_rail_fail_locked(rail, -ETIMEDOUT);
	} else if (!rail->pinged && silence >= quiet) {
		rail->pinged = silence;
		ping(rail);
	} else if (++rail->since_sent > IDLE_PING_TICKS) {
		ping(rail);
	}
}

static void set_state(struct wnet_rail *rail, enum wnet_rail_state state)
{
	lockdep_assert_held(&rail->peer->lock);
	rail->peer->nr_up += (state == WNET_RAIL_UP) - (rail->state == WNET_RAIL_UP);
	rail->state = state;
}

void wnet_rail_established(struct wnet_rail *rail)
{
	spin_lock(&rail->peer->lock);
	set_state(rail, WNET_RAIL_GREETING);
	spin_unlock(&rail->peer->lock);
	wnet_input_reset(rail);
	wnet_output_open(rail);
	wnet_handshake_open(rail);
}

int wnet_rail_welcomed(struct wnet_rail *rail, u64 link_id)
{
	struct wnet_peer *peer = rail->peer;
	bool is_first, was_lost;

	spin_lock(&peer->lock);
	is_first = !peer->nr_up;
	if (!is_first && link_id != peer->link_id) {
		/* Another server, or ours has restarted: a ping will tell. */
		ping(peer->home);
		spin_unlock(&peer->lock);
		return -ENOTUNIQ;
	}
	wnet_credits_init(&rail->credits, &rail->challenge);
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++)
		rail->credits.limit[kind] =
			min_not_zero(rail->credits.limit[kind], rail->driver->max_credits[kind]);
	rail->pinged = 0;
	was_lost = rail->last_error && !is_first;
	set_state(rail, WNET_RAIL_UP);
	if (is_first) {
		peer->link_id = link_id;
		peer->features = le64_to_cpu(rail->challenge.features);
		peer->home = rail;
		peer->failed_rails = 0;
	}
	wnet_peer_dispatch(peer, rail);
	spin_unlock(&peer->lock);

	if (was_lost)
		log_event(rail, "the rail is up", 0);
	if (is_first && peer->config.ops->connected)
		peer->config.ops->connected(peer->config.context);
	return 0;
}

static struct wnet_rail *any_up(struct wnet_peer *peer)
{
	struct wnet_rail *rail;

	wnet_for_each_rail(rail, peer)
		if (rail->state == WNET_RAIL_UP)
			return rail;
	return NULL;
}

/* Returns whether the whole peer has now failed. */
static bool note_failure(struct wnet_rail *rail, int error)
{
	struct wnet_peer *peer = rail->peer;
	struct wnet_rail *other;

	rail->last_error = error;
	rail->counters.errors++;
	rail->backoff_ms = clamp(2 * rail->backoff_ms, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
	if (peer->config.alternatives) {
		rail->addr = (rail->addr + 1) % peer->config.nr_addrs;
		rail->nr_left = min(rail->nr_left + 1, peer->config.nr_addrs);
	}
	if (peer->nr_up)
		return false;
	__set_bit(rail - peer->rails, &peer->failed_rails);
	wnet_for_each_rail(other, peer)
		if (!other->disabled && !test_bit(other - peer->rails, &peer->failed_rails))
			return false;
	return true;
}

static void tear_down(struct wnet_rail *rail)
{
	struct wnet_peer *peer = rail->peer;
	bool is_spared, peer_failed = false;
	int error = READ_ONCE(rail->error);
	unsigned long delay;

	wnet_output_close(rail);
	if (rail->connection)
		rail->driver->close(rail);
	rail->connection = NULL;

	spin_lock(&peer->lock);
	is_spared = error == -ECANCELED || peer->shut;
	if (rail->state == WNET_RAIL_UP) {
		if (peer->nr_up > 1 && !is_spared)
			log_event(rail, "the rail is down", error);
		/* A connection that dies young may be dying of a request that is sent again. */
		if (rail->age > BUSY_PING_TICKS || is_spared)
			rail->backoff_ms = 0;
	}
	set_state(rail, WNET_RAIL_DOWN);
	if (peer->home == rail)
		peer->home = any_up(peer);
	wnet_peer_take_back(rail);
	/* Thousands that lost one server together must not come back together. */
	delay = msecs_to_jiffies(rail->backoff_ms - get_random_u32() % (rail->backoff_ms / 2 + 1));
	rail->retry_at = jiffies + delay;
	if (!peer->shut)
		mod_delayed_work(wnet_workqueue, &rail->retry, delay);
	if (!is_spared)
		peer_failed = note_failure(rail, error);
	spin_unlock(&peer->lock);

	if (peer_failed && peer->config.ops->failed)
		peer->config.ops->failed(peer->config.context, error);
}

/* Returns false if the rail is to stay down for now. */
static bool start(struct wnet_rail *rail)
{
	struct wnet_peer *peer = rail->peer;
	const struct wnet_addr *addr = &peer->addrs[rail->addr];
	bool is_due;
	int error;

	spin_lock(&peer->lock);
	is_due = peer->wanted && !peer->shut && !rail->disabled &&
		 !time_in_range_open(jiffies, rail->retry_at - msecs_to_jiffies(MAX_BACKOFF_MS),
				     rail->retry_at);
	if (is_due) {
		set_state(rail, WNET_RAIL_CONNECTING);
		WRITE_ONCE(rail->error, 0);
		rail->age = 0;
		rail->ping_due = false;
		rail->nr_unacked = 0;
	}
	spin_unlock(&peer->lock);
	if (!is_due)
		return false;
	rail->driver = driver_of(addr);
	if (rail->driver)
		error = rail->driver->connect(rail, addr);
	else
		error = wnet_rail_blame(rail, -ENODEV, "this module was built without RDMA");
	if (error)
		fail(rail, error);
	return true;
}

static void rail_work(struct work_struct *work)
{
	struct wnet_rail *rail = container_of(work, struct wnet_rail, work);
	unsigned int nofs = memalloc_nofs_save();

	if (rail->state != WNET_RAIL_DOWN || start(rail)) {
		int error = READ_ONCE(rail->error) ?: rail->driver->poll(rail);

		if (error) {
			fail(rail, error);
			tear_down(rail);
		} else {
			wnet_rail_try_send(rail);
		}
	}
	memalloc_nofs_restore(nofs);
}

static void retry_work(struct work_struct *work)
{
	wnet_rail_wake(container_of(work, struct wnet_rail, retry.work));
}

int wnet_rail_init(struct wnet_rail *rail, struct wnet_peer *peer)
{
	rail->peer = peer;
	rail->addr = rail - peer->rails;
	rail->retry_at = jiffies;
	INIT_WORK(&rail->work, rail_work);
	INIT_WORK(&rail->send_work, send_work);
	INIT_DELAYED_WORK(&rail->retry, retry_work);
	for (int kind = 0; kind < WNET_NR_CLASSES; kind++)
		INIT_LIST_HEAD(&rail->ready[kind]);
	INIT_LIST_HEAD(&rail->sent);
	hash_init(rail->by_id);
	mutex_init(&rail->send_mutex);
	rail->input.body = kvmalloc(WNET_MAX_BODY, GFP_KERNEL);
	rail->output.frames = kvmalloc(WNET_OUTPUT_SIZE, GFP_KERNEL);
	return rail->input.body && rail->output.frames ? 0 : -ENOMEM;
}

void wnet_rail_quiesce(struct wnet_rail *rail)
{
	/* The shutdown woke the work, which closes the connection and opens no other. */
	flush_work(&rail->work);
	cancel_delayed_work_sync(&rail->retry);
	cancel_work_sync(&rail->work);
	cancel_work_sync(&rail->send_work);
}

void wnet_rail_free(struct wnet_rail *rail)
{
	kvfree(rail->input.body);
	kvfree(rail->output.frames);
}
