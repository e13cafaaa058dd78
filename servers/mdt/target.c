// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The MDT inside weftd.
 *
 * Two threads take turns at owning the state machine. The one that has run it goes on to
 * sync, and the other takes the requests that arrive meanwhile. So a lone change crosses
 * one hand-off, from the transport's thread, and nothing queues behind a sync.
 */
#include "servers/common/target.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/statvfs.h>
#include <time.h>
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/scope.h"
#include "servers/mdt/mdt.h"
#include "servers/mdt/restore.h"
#include "servers/mdt/shipper.h"

struct answer {
	SLIST_ENTRY(answer) link;
	struct target *target;
	unsigned int ost;
	struct mdt_peer_call *peer_call; /* NULL: it is an OST's */
	int status;
	void *reply;
	size_t size;
};

/* What has happened since the machine last ran. */
struct mail {
	struct wnet_incoming *first, *last;

	SLIST_HEAD(, answer) answers;
	struct weft_cluster_view *view;
	struct weft_settings *settings;
	uint64_t synced;
};

struct target {
	struct mdt *mdt;
	const char *path;
	struct weft_cluster *cluster;
	struct weft_mirror *mirror; /* these two are NULL without replicas */
	struct mdt_shipper *shipper;
	pthread_t threads[2];
	unsigned int nr_threads;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t news;
	struct mail mail;
	struct weft_health health;
	uint64_t next_tick;
	uint64_t to_sync;
	bool running; /* a thread owns the machine */
	bool syncing; /* until the machine has taken note of the end */
	bool stopping;
};

/* What the machine's end leaves unanswered is sent again, to whoever serves the MDT next. */
static void reply(void *handle, int status, const void *body, size_t size, size_t bulk_size)
{
	wnet_reply(handle, status == -ESHUTDOWN ? -WEFT_ENOTARGET : status, body, size, bulk_size);
}

static void reject(void *handle, const char *why)
{
	wnet_reject(handle, why);
}

/* If this fails the client is gone, and its next SESSION has the recalls repeated. */
static void recall(void *link, const void *records, size_t size)
{
	wnet_client_send(link, WEFT_OP_RECALL, records, size);
}

static void get_link(void *link)
{
	wnet_client_get(link);
}

static void put_link(void *link)
{
	wnet_client_put(link);
}

/* Unlocks. The owner of the machine looks for more mail by itself. */
static void post(struct target *target)
{
	bool wake = !target->running;

	pthread_mutex_unlock(&target->lock);
	if (wake)
		pthread_cond_signal(&target->news);
}

static void answered(void *context, int status, const void *body, size_t size)
{
	struct answer *answer = context;
	struct target *target = answer->target;

	answer->status = status;
	answer->reply = size ? weft_memdup(body, size) : NULL;
	answer->size = size;
	pthread_mutex_lock(&target->lock);
	SLIST_INSERT_HEAD(&target->mail.answers, answer, link);
	post(target);
}

static void call(struct answer answer, uint32_t callee, enum weft_opcode opcode,
		 const void *records, size_t size)
{
	struct answer *copy = weft_memdup(&answer, sizeof(answer));
	int error = weft_cluster_call(answer.target->cluster, callee, opcode, records, size,
				      answered, copy);

	if (error)
		answered(copy, error, NULL, 0);
}

static void call_ost(void *context, unsigned int ost, enum weft_opcode opcode, const void *records,
		     size_t size)
{
	call((struct answer){ .target = context, .ost = ost }, WEFT_TARGET(WEFT_OST, ost), opcode,
	     records, size);
}

static void call_mdt(void *context, unsigned int index, enum weft_opcode opcode,
		     const void *records, size_t size, struct mdt_peer_call *peer_call)
{
	call((struct answer){ .target = context, .peer_call = peer_call },
	     WEFT_TARGET(WEFT_MDT, index), opcode, records, size);
}

static void crash(void *context)
{
	const struct target *target = context;

	weft_log("%s: crashing, as WEFT_CRASH_AT asks", target->path);
	raise(SIGKILL);
}

static void measure_disk(void *context, struct mdt_disk *disk)
{
	const struct target *target = context;
	struct statvfs figures;

	if (statvfs(target->path, &figures))
		return;
	disk->bytes = (uint64_t)figures.f_blocks * figures.f_frsize;
	disk->bytes_free = (uint64_t)figures.f_bfree * figures.f_frsize;
	disk->bytes_available = (uint64_t)figures.f_bavail * figures.f_frsize;
}

static uint64_t now_ms(void *context)
{
	(void)context;
	return weft_now_ms();
}

static const struct mdt_ops ops = {
	.reply = reply,
	.reject = reject,
	.recall = recall,
	.get_link = get_link,
	.put_link = put_link,
	.call_ost = call_ost,
	.measure_disk = measure_disk,
	.now_ms = now_ms,
	.call_mdt = call_mdt,
	.crash = crash,
};

static void submit(struct mdt *mdt, struct wnet_incoming *incoming)
{
	struct mdt_call call = {
		.handle = incoming,
		.opcode = incoming->opcode,
		.scope = weft_scope_of(incoming),
		.limited = incoming->limited,
		.body = incoming->body,
		.body_size = incoming->body_size,
		.bulk = incoming->bulk,
		.bulk_size = incoming->bulk_size,
		.bulk_room = incoming->bulk_room,
	};

	if (call.opcode == WEFT_OP_SESSION && incoming->client &&
	    !wnet_client_is_gone(incoming->client)) {
		struct wnet_addr local;

		call.link = incoming->client;
		wnet_client_addrs(incoming->client, &call.from, &local);
	}
	mdt_submit(mdt, &call);
}

static void deliver(struct mdt *mdt, struct mail *mail)
{
	struct wnet_incoming *incoming;
	struct answer *answer;

	if (mail->synced)
		mdt_synced(mdt, mail->synced);
	if (mail->view)
		mdt_set_view(mdt, mail->view);
	free(mail->view);
	if (mail->settings)
		mdt_set_settings(mdt, mail->settings);
	while ((answer = SLIST_FIRST(&mail->answers))) {
		SLIST_REMOVE_HEAD(&mail->answers, link);
		if (answer->peer_call)
			mdt_peer_answered(mdt, answer->peer_call, answer->status, answer->reply,
					  answer->size);
		else
			mdt_ost_answered(mdt, answer->ost, answer->status);
		free(answer->reply);
		free(answer);
	}
	while ((incoming = mail->first)) {
		mail->first = incoming->next;
		submit(mdt, incoming);
	}
}

static bool has_mail(const struct target *target)
{
	const struct mail *mail = &target->mail;

	return mail->first || mail->synced || mail->view || mail->settings ||
	       !SLIST_EMPTY(&mail->answers);
}

static bool tick_is_due(const struct target *target)
{
	return !target->stopping && weft_now_ms() >= target->next_tick;
}

/* Its last run may have stored results that were waiting for enough copies. */
static bool lacks_copies(const struct target *target)
{
	return target->mirror && !target->mirror->has_had_copies;
}

/* These two drop the lock while they work. */
static void run_machine(struct target *target)
{
	struct mail mail = target->mail;
	bool tick = tick_is_due(target);
	uint64_t to_sync;

	target->mail = (struct mail){ 0 };
	target->running = true;
	if (tick)
		target->next_tick = weft_now_ms() + MDT_TICK_MS;
	pthread_mutex_unlock(&target->lock);
	deliver(target->mdt, &mail);
	/* While it turns clients away, it must not take that for their silence. */
	if (tick && weft_mirror_may_serve(target->mirror) && !lacks_copies(target))
		mdt_tick(target->mdt);
	to_sync = mdt_sync_wanted(target->mdt);
	pthread_mutex_lock(&target->lock);
	target->health = mdt_health(target->mdt);
	target->running = false;
	target->to_sync = to_sync;
	if (mail.synced)
		target->syncing = false;
}

static void run_sync(struct target *target)
{
	uint64_t mark = target->to_sync, ticket;

	target->syncing = true;
	if (has_mail(target))
		post(target);
	else
		pthread_mutex_unlock(&target->lock);
	ticket = target->shipper ? mdt_shipper_flush(target->shipper) : 0;
	mdt_sync(target->mdt);
	/* Deposed, it never learns of this sync or another, so nothing is told that waits for one. */
	if (target->shipper && !mdt_shipper_wait(target->shipper, ticket))
		mark = 0;
	pthread_mutex_lock(&target->lock);
	target->mail.synced = mark;
}

static void wait_for_news(struct target *target)
{
	uint64_t until = weft_now_ms() + MDT_TICK_MS;
	struct timespec time;

	if (!target->running && until > target->next_tick)
		until = target->next_tick;
	time = (struct timespec){ .tv_sec = until / 1000, .tv_nsec = until % 1000 * 1000000 };
	pthread_cond_clockwait(&target->news, &target->lock, CLOCK_MONOTONIC, &time);
}

static void *work(void *context)
{
	struct target *target = context;

	pthread_setname_np(pthread_self(), "mdt");
	pthread_mutex_lock(&target->lock);
	for (;;) {
		if (target->to_sync && !target->syncing)
			run_sync(target);
		else if (!target->running && (has_mail(target) || tick_is_due(target)))
			run_machine(target);
		else if (!target->stopping)
			wait_for_news(target);
		else
			break;
	}
	pthread_mutex_unlock(&target->lock);
	return NULL;
}

static void take_request(void *context, struct wnet_incoming *incoming)
{
	struct target *target = context;
	struct mail *mail = &target->mail;

	if (lacks_copies(target)) {
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
		return;
	}
	incoming->next = NULL;
	pthread_mutex_lock(&target->lock);
	*(mail->first ? &mail->last->next : &mail->first) = incoming;
	mail->last = incoming;
	post(target);
}

static void take_view(void *context, struct weft_cluster_view *view)
{
	struct target *target = context;

	pthread_mutex_lock(&target->lock);
	free(target->mail.view);
	target->mail.view = view;
	post(target);
}

static void take_settings(void *context, const struct weft_settings *settings)
{
	struct target *target = context;

	pthread_mutex_lock(&target->lock);
	free(target->mail.settings);
	target->mail.settings = weft_memdup(settings, sizeof(*settings) + settings->size);
	post(target);
}

static void tell_health(void *context, struct weft_health *health)
{
	struct target *target = context;

	pthread_mutex_lock(&target->lock);
	*health = target->health;
	pthread_mutex_unlock(&target->lock);
}

static void stop(void *context)
{
	struct target *target = context;

	pthread_mutex_lock(&target->lock);
	target->stopping = true;
	pthread_cond_broadcast(&target->news);
	pthread_mutex_unlock(&target->lock);
	for (unsigned int i = 0; i < target->nr_threads; i++)
		pthread_join(target->threads[i], NULL);
	if (target->shipper)
		mdt_shipper_stop(target->shipper);
	mdt_close(target->mdt);
	pthread_cond_destroy(&target->news);
	pthread_mutex_destroy(&target->lock);
	free(target);
}

static int format(const char *path, const struct weft_label *label)
{
	(void)label;
	return mdt_format(path);
}

/* What tests force. */
static void read_environment(struct mdt_config *config)
{
	config->spreads_all = !strcmp(getenv("WEFT_SPREAD") ?: "", "all");
	config->split_names = strtoull(getenv("WEFT_SPLIT_NAMES") ?: "", NULL, 10);
	config->crash_at = getenv("WEFT_CRASH_AT");
}

static int open_target(const struct weft_target_config *config, void **result)
{
	struct target *target;
	struct mdt_config settings = {
		.path = config->path,
		.name = config->name,
		.lease_ms = config->lease_seconds ? config->lease_seconds * 1000 : MDT_LEASE_MS,
		.max_holds = MDT_MAX_HOLDS,
		.cache_bytes = config->cache_bytes - mdt_store_share(config->cache_bytes),
		.store_bytes = mdt_store_share(config->cache_bytes),
		.ops = &ops,
		.keeps_marks = config->mirror,
		.index = WEFT_TARGET_INDEX(config->target),
	};
	int error;

	read_environment(&settings);
	target = weft_alloc(sizeof(*target));
	target->path = config->path;
	target->cluster = config->cluster;
	settings.context = target;
	/* Answers from other MDTs may come before it is open. */
	pthread_mutex_init(&target->lock, NULL);
	pthread_cond_init(&target->news, NULL);
	error = mdt_open(&settings, config->view, &target->mdt);
	if (error) {
		free(target);
		return error;
	}
	target->mirror = config->mirror;
	if (target->mirror)
		target->shipper = mdt_shipper_start(mdt_store_of(target->mdt), target->mirror);
	for (; target->nr_threads < ARRAY_SIZE(target->threads); target->nr_threads++) {
		error = pthread_create(&target->threads[target->nr_threads], NULL, work, target);
		if (error) {
			stop(target);
			return weft_fail(-error, "%s: cannot start a thread: %s", config->name,
					 strerror(error));
		}
	}
	*result = target;
	return 0;
}

const struct weft_target_ops weft_mdt_ops = {
	.subdirectory = "mdt",
	.format = format,
	.restore = mdt_restore,
	.open = open_target,
	.request = take_request,
	.view_changed = take_view,
	.settings_changed = take_settings,
	.health = tell_health,
	.stop = stop,
};
