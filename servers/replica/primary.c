// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/primary.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/replica/link.h"
#include "servers/replica/motion.h"
#include "servers/replica/timing.h"

#define MARK_LIFE 8 /* generations, so that what is being written is not marked again and again */
#define LONGEST_RETRY_MS 30000

struct follower {
	LIST_ENTRY(follower) list_link;
	uint32_t number;
	char name[WEFT_REPLICA_NAME_SIZE];
	struct weft_primary_link *link;
	struct weft_catcher *catcher; /* of that link */
	uint64_t lease_until_ns;
	uint64_t admitted_at; /* while the entry has this version, an ADMIT may yet take effect */
	uint64_t retry_ms, failures, bytes;
	int error;
};

struct weft_primary {
	struct weft_mirror mirror;
	struct weft_primary_config config;
	struct weft_link_config link_config;
	struct weft_loop *loop;
	atomic_uint_least64_t lease_until_ns;
	atomic_bool has_heir;
	sem_t quiet;

	/* The loop's own. */
	struct weft_map_entry entry;
	struct weft_mover mover;
	struct weft_work opened, ended;

	LIST_HEAD(, follower) followers;

	STAILQ_HEAD(held_updates, weft_update) held; /* answered by all that they were sent to */
	uint64_t next_beat_ms;
	bool is_open, is_ending;

	pthread_mutex_t lock; /* for the rest, which the loop reads without it */
	uint64_t generation;
	unsigned int stuck_beats; /* since a change last ended; the loop needs the lock too */

	TAILQ_HEAD(, weft_update) begun; /* the oldest first; the loop needs the lock too */
	struct weft_standing standings[WEFT_MAX_REPLICAS];
	unsigned int nr_standings;
	struct weft_follower_link links[WEFT_MAX_REPLICAS];
	unsigned int nr_links;
};

struct news {
	struct weft_work work;
	struct weft_primary *primary;
	struct weft_map_entry entry;
};

static struct weft_primary *primary_of(struct weft_mirror *mirror)
{
	return container_of(mirror, struct weft_primary, mirror);
}

static const struct weft_map_member *member_of(const struct weft_primary *primary,
					       const struct follower *follower)
{
	return weft_members_find(&primary->entry.members, follower->number);
}

static bool is_in_sync(const struct weft_primary *primary, const struct follower *follower)
{
	return weft_member_is_in_sync(member_of(primary, follower));
}

/* Whether it could be promoted. Nothing is acknowledged, or served, without it. */
static bool counts(const struct weft_primary *primary, const struct follower *follower)
{
	return is_in_sync(primary, follower) || follower->admitted_at == primary->entry.version;
}

static void depose(struct weft_primary *primary, bool disk_failed)
{
	if (!atomic_exchange(&primary->mirror.is_deposed, true))
		primary->config.deposed(primary->config.context, disk_failed);
}

static void forget_update(struct weft_mirror *mirror, struct weft_update *update)
{
	struct weft_primary *primary = primary_of(mirror);

	pthread_mutex_lock(&primary->lock);
	TAILQ_REMOVE(&primary->begun, update, begun_link);
	if (update->is_kept)
		primary->stuck_beats = 0;
	pthread_mutex_unlock(&primary->lock);
}

static void end_update(struct weft_primary *primary, struct weft_update *update)
{
	if (!update->is_kept)
		forget_update(&primary->mirror, update);
	update->done(update);
}

static void update_answered(struct weft_update *update)
{
	struct weft_primary *primary = primary_of(update->mirror);

	if (--update->unanswered)
		return;
	if (update->link)
		end_update(primary, update);
	else
		STAILQ_INSERT_TAIL(&primary->held, update, held_link);
}

static void take_update(struct weft_work *work)
{
	struct weft_update *update = container_of(work, struct weft_update, work);
	struct weft_primary *primary = primary_of(update->mirror);
	struct follower *follower;

	update->status = -ESHUTDOWN;
	update->unanswered = 1;
	LIST_FOREACH(follower, &primary->followers, list_link) {
		struct weft_primary_link *link = follower->link;

		if (!link || (update->link && update->link != link->id))
			continue;
		if (update->diverges) {
			weft_link_break(link, -EREMCHG);
		} else if (weft_link_works(link) && update->opcode) {
			update->unanswered++;
			weft_link_send(link, update);
		}
	}
	update_answered(update);
}

/* An update that missed a follower waits until the map says that this one is out of sync. */
static void release_held(struct weft_primary *primary)
{
	struct held_updates held = STAILQ_HEAD_INITIALIZER(held);
	bool is_deposed = primary->mirror.is_deposed;
	const struct follower *follower;
	struct weft_update *update;

	LIST_FOREACH(follower, &primary->followers, list_link)
		if (!is_deposed && counts(primary, follower) && !weft_link_works(follower->link))
			return;
	STAILQ_CONCAT(&held, &primary->held);
	wnet_batch_begin();
	while ((update = STAILQ_FIRST(&held))) {
		STAILQ_REMOVE_HEAD(&held, held_link);
		update->status = is_deposed ? -WEFT_ENOTARGET : 0;
		if (!is_deposed && update->needs_copies && primary->mirror.is_short)
			STAILQ_INSERT_TAIL(&primary->held, update, held_link);
		else
			end_update(primary, update);
	}
	wnet_batch_end();
}

static uint64_t next_generation(struct weft_primary *primary)
{
	pthread_mutex_lock(&primary->lock);
	primary->generation++;
	pthread_mutex_unlock(&primary->lock);
	return primary->generation;
}

static struct follower *find_follower(const struct weft_primary *primary, uint32_t number)
{
	struct follower *follower;

	LIST_FOREACH(follower, &primary->followers, list_link)
		if (follower->number == number)
			break;
	return follower;
}

static void take_member(struct weft_primary *primary, const struct weft_map_member *member)
{
	struct follower *follower = find_follower(primary, member->number);

	if (!follower) {
		follower = weft_alloc(sizeof(*follower));
		follower->number = member->number;
		weft_replica_name(primary->entry.target, member->number, follower->name);
		LIST_INSERT_HEAD(&primary->followers, follower, list_link);
	}
	if (weft_member_is_in_sync(member) && weft_link_works(follower->link) &&
	    !is_in_sync(primary, follower)) {
		weft_log("%s is in sync, after %llu bytes were copied", follower->name,
			 (unsigned long long)follower->bytes);
		follower->error = 0;
		follower->failures = 0;
	}
}

static void adopt(struct weft_primary *primary, const struct weft_map_entry *entry)
{
	if (entry->version <= primary->entry.version)
		return;
	if (entry->epoch != primary->generation >> 32 || !entry->members.count) {
		depose(primary, false);
		return;
	}
	for (unsigned int i = 0; i < entry->members.count; i++)
		if (entry->members.of[i].number != entry->members.primary)
			take_member(primary, &entry->members.of[i]);
	primary->entry = *entry;
}

static void take_motion_result(struct weft_mover *mover, const struct weft_map_entry *entry)
{
	adopt(container_of(mover, struct weft_primary, mover), entry);
}

static void take_news(struct weft_work *work)
{
	struct news *news = container_of(work, struct news, work);

	adopt(news->primary, &news->entry);
	free(news);
}

static void start_catch_up(struct weft_primary *primary, struct follower *follower)
{
	struct weft_catcher *catcher = weft_alloc(sizeof(*catcher));

	catcher->catch_up.mirror = &primary->mirror;
	catcher->catch_up.link = follower->link->id;
	catcher->catch_up.generation = primary->generation;
	catcher->catch_up.is_new = member_of(primary, follower)->flags & WEFT_MEMBER_NEW;
	catcher->catch_up.resume = follower->link->resume;
	catcher->policy = primary->config.policy;
	catcher->loop = primary->loop;
	follower->catcher = catcher;
	weft_catcher_start(catcher);
}

/* A follower that is reached and then fails has trouble that a second may not cure. */
static void close_link(struct weft_primary *primary, struct follower *follower)
{
	const struct weft_primary_link *link = follower->link;
	uint64_t pause_ms = WEFT_RETRY_MS;

	if (link->error != follower->error && !primary->mirror.is_deposed &&
	    member_of(primary, follower))
		weft_log("%s does not follow: %s", follower->name, weft_link_strerror(link->error));
	if (link->error == -EIO || link->error == -ENOSPC || link->error == -ETIME)
		pause_ms = MIN(pause_ms << MIN(follower->failures++, 8), LONGEST_RETRY_MS);
	follower->error = link->error;
	follower->retry_ms = weft_now_ms() + (link->error == -EREMCHG ? 0 : pause_ms);
	free(follower->link);
	free(follower->catcher);
	follower->link = NULL;
	follower->catcher = NULL;
}

static void tend_link(struct weft_primary *primary, struct follower *follower)
{
	struct weft_primary_link *link = follower->link;
	struct weft_catcher *catcher = follower->catcher;

	if (primary->mirror.is_deposed || !member_of(primary, follower))
		weft_link_break(link, -ESHUTDOWN);
	if (catcher && catcher->has_ended && catcher->status)
		weft_link_break(link, catcher->status);
	follower->lease_until_ns = MAX(follower->lease_until_ns, link->lease_until_ns);
	if (catcher) {
		follower->bytes = catcher->catch_up.bytes;
		catcher->is_cancelled = link->error;
	} else if (weft_link_works(link)) {
		start_catch_up(primary, follower);
	}
	if (weft_link_is_over(link) && (!catcher || catcher->has_ended))
		close_link(primary, follower);
}

/* Only one that cannot be promoted gets a link, since it is not whole while it catches up. */
static void tend_followers(struct weft_primary *primary)
{
	struct follower *follower, *next;

	for (follower = LIST_FIRST(&primary->followers); follower; follower = next) {
		const struct weft_map_member *member = member_of(primary, follower);

		next = LIST_NEXT(follower, list_link);
		if (follower->link) {
			tend_link(primary, follower);
		} else if (member && primary->is_open && !primary->mirror.is_deposed &&
			   !counts(primary, follower) && weft_now_ms() >= follower->retry_ms) {
			follower->link = weft_link_open(&primary->link_config,
							next_generation(primary), member);
		}
		if (!follower->link && (!member || primary->is_ending)) {
			LIST_REMOVE(follower, list_link);
			free(follower);
		}
	}
}

static bool has_caught_up(const struct follower *follower)
{
	return weft_link_works(follower->link) && follower->catcher && follower->catcher->has_ended;
}

/* Returns the follower to drop, or else one to admit, which counts from now on. */
static struct follower *choose_motion(struct weft_primary *primary, enum weft_motion_verb *verb)
{
	struct follower *follower;

	if (primary->mirror.is_deposed || !weft_mover_is_ready(&primary->mover))
		return NULL;
	*verb = WEFT_MOTION_DROP;
	LIST_FOREACH(follower, &primary->followers, list_link)
		if (counts(primary, follower) && !weft_link_works(follower->link))
			return follower;
	*verb = WEFT_MOTION_ADMIT;
	LIST_FOREACH(follower, &primary->followers, list_link)
		if (has_caught_up(follower) && !is_in_sync(primary, follower))
			break;
	if (follower)
		follower->admitted_at = primary->entry.version;
	return follower;
}

/* A member that has never been whole is not missed, so adding one stops no write. */
static void count_copies(struct weft_primary *primary)
{
	const struct weft_members *members = &primary->entry.members;
	unsigned int possible = members->count - weft_members_count(members, WEFT_MEMBER_NEW);
	unsigned int wanted = primary->config.policy->min_copies;
	uint64_t lease_until_ns = UINT64_MAX;
	const struct follower *follower;
	bool has_heir = false;

	LIST_FOREACH(follower, &primary->followers, list_link) {
		if (counts(primary, follower))
			lease_until_ns = MIN(lease_until_ns, follower->lease_until_ns);
		has_heir |= is_in_sync(primary, follower) && weft_link_works(follower->link);
	}
	primary->has_heir = has_heir;
	primary->mirror.is_short =
		weft_members_count(members, WEFT_MEMBER_IN_SYNC) < MIN(wanted, possible);
	if (!primary->mirror.is_short)
		primary->mirror.has_had_copies = true;
	primary->lease_until_ns = lease_until_ns;
}

/* The generation below which every member has every change, or zero. */
static uint64_t find_settled(struct weft_primary *primary)
{
	uint64_t settled = primary->generation - MARK_LIFE;
	const struct weft_update *oldest;
	const struct follower *follower;

	LIST_FOREACH(follower, &primary->followers, list_link)
		if (!is_in_sync(primary, follower) || !weft_link_works(follower->link))
			return 0;
	pthread_mutex_lock(&primary->lock);
	oldest = TAILQ_FIRST(&primary->begun);
	if (oldest)
		settled = MIN(settled, oldest->generation);
	pthread_mutex_unlock(&primary->lock);
	return settled;
}

static void give_up(struct weft_mirror *mirror)
{
	if (primary_of(mirror)->has_heir)
		depose(primary_of(mirror), true);
}

/* Beats are counted, so a host that was frozen does not blame its disk. */
static bool is_stuck(struct weft_primary *primary)
{
	bool may_wait = primary->mirror.is_short || !weft_mirror_may_serve(&primary->mirror);
	const struct weft_update *change;
	unsigned int beats;

	pthread_mutex_lock(&primary->lock);
	TAILQ_FOREACH(change, &primary->begun, begun_link)
		if (change->is_kept)
			break;
	beats = change && !may_wait ? primary->stuck_beats + 1 : 0;
	primary->stuck_beats = beats;
	pthread_mutex_unlock(&primary->lock);
	return beats > WEFT_OWN_DISK_MS / WEFT_BEAT_MS;
}

static void beat(struct weft_primary *primary)
{
	uint64_t late_ms = weft_now_ms() - primary->next_beat_ms, settled = find_settled(primary);
	struct follower *follower;

	LIST_FOREACH(follower, &primary->followers, list_link)
		if (follower->link)
			weft_link_beat(follower->link, settled,
				       late_ms > WEFT_STALL_MS ? late_ms : 0);
	if (settled && primary->is_open && !primary->mirror.is_deposed)
		primary->mirror.target->forget(primary->mirror.target, settled);
	if (is_stuck(primary))
		give_up(&primary->mirror);
	next_generation(primary);
	primary->next_beat_ms = weft_now_ms() + WEFT_BEAT_MS;
}

static struct weft_standing standing_of(const struct follower *follower)
{
	const struct weft_catcher *catcher = follower->catcher;
	struct weft_standing standing = { .bytes = cpu_to_le64(follower->bytes),
					  .member = cpu_to_le32(follower->number),
					  .error = cpu_to_le32(-follower->error) };

	if (!weft_link_works(follower->link) || !catcher)
		return standing;
	standing.flags = cpu_to_le32(WEFT_STANDING_LINKED |
				     (catcher->has_ended ? 0 : WEFT_STANDING_CATCHING_UP));
	standing.done = cpu_to_le64(catcher->catch_up.done);
	standing.total = cpu_to_le64(catcher->catch_up.total);
	return standing;
}

static void publish(struct weft_primary *primary)
{
	const struct follower *follower;

	pthread_mutex_lock(&primary->lock);
	primary->nr_standings = 0;
	primary->nr_links = 0;
	LIST_FOREACH(follower, &primary->followers, list_link) {
		if (!member_of(primary, follower))
			continue;
		primary->standings[primary->nr_standings++] = standing_of(follower);
		if (weft_link_works(follower->link))
			primary->links[primary->nr_links++] =
				(struct weft_follower_link){ follower->link->id,
							     is_in_sync(primary, follower) };
	}
	pthread_mutex_unlock(&primary->lock);
}

static uint64_t turn(void *context)
{
	struct weft_primary *primary = context;
	const struct follower *subject;
	enum weft_motion_verb verb;

	if (!primary->entry.version)
		return WEFT_NEVER;
	if (weft_now_ms() >= primary->next_beat_ms)
		beat(primary);
	tend_followers(primary);
	subject = choose_motion(primary, &verb);
	count_copies(primary);
	if (subject)
		weft_mover_move(&primary->mover, &primary->entry, verb, subject->number);
	publish(primary);
	release_held(primary);
	if (primary->is_ending && LIST_EMPTY(&primary->followers) && !primary->mover.is_busy)
		sem_post(&primary->quiet);
	return primary->next_beat_ms;
}

static void begin_update(struct weft_mirror *mirror, struct weft_update *update)
{
	struct weft_primary *primary = primary_of(mirror);

	update->mirror = mirror;
	pthread_mutex_lock(&primary->lock);
	update->generation = primary->generation;
	TAILQ_INSERT_TAIL(&primary->begun, update, begun_link);
	pthread_mutex_unlock(&primary->lock);
}

static void send_update(struct weft_mirror *mirror, struct weft_update *update)
{
	update->work.run = take_update;
	weft_loop_post(primary_of(mirror)->loop, &update->work);
}

static unsigned int list_links(struct weft_mirror *mirror,
			       struct weft_follower_link links[WEFT_MAX_REPLICAS])
{
	struct weft_primary *primary = primary_of(mirror);
	unsigned int count;

	pthread_mutex_lock(&primary->lock);
	count = primary->nr_links;
	memcpy(links, primary->links, sizeof(primary->links));
	pthread_mutex_unlock(&primary->lock);
	return count;
}

/* This clock goes on while the host is suspended. */
static bool has_lease(struct weft_mirror *mirror)
{
	return weft_clock_ns(CLOCK_BOOTTIME) < primary_of(mirror)->lease_until_ns;
}

static void take_opened(struct weft_work *work)
{
	container_of(work, struct weft_primary, opened)->is_open = true;
}

static void take_end(struct weft_work *work)
{
	struct weft_primary *primary = container_of(work, struct weft_primary, ended);

	primary->is_ending = true;
	weft_mover_cancel(&primary->mover);
}

struct weft_primary *weft_primary_start(const struct weft_primary_config *config,
					const struct weft_map_entry *entry)
{
	static const struct weft_mirror_ops ops = { begin_update, send_update, forget_update,
						    give_up,	  list_links,  has_lease };
	struct weft_primary *primary = weft_alloc(sizeof(*primary));
	struct weft_loop_config loop = { .name = "primary", .turn = turn, .context = primary };

	primary->mirror.ops = &ops;
	primary->config = *config;
	primary->generation = (uint64_t)entry->epoch << 32;
	primary->entry.target = entry->target;
	primary->next_beat_ms = weft_now_ms();
	primary->opened.run = take_opened;
	primary->ended.run = take_end;
	STAILQ_INIT(&primary->held);
	TAILQ_INIT(&primary->begun);
	sem_init(&primary->quiet, 0, 0);
	pthread_mutex_init(&primary->lock, NULL);
	primary->loop = weft_loop_start(&loop);
	primary->link_config = (struct weft_link_config){ config->node, primary->loop,
							  entry->target, update_answered };
	primary->mover = (struct weft_mover){ .name = config->name,
					      .mgs = config->mgs,
					      .loop = primary->loop,
					      .adopt = take_motion_result };
	weft_primary_set_entry(primary, entry);
	return primary;
}

struct weft_mirror *weft_primary_mirror(struct weft_primary *primary)
{
	return &primary->mirror;
}

void weft_primary_open_links(struct weft_primary *primary)
{
	weft_loop_post(primary->loop, &primary->opened);
}

void weft_primary_set_entry(struct weft_primary *primary, const struct weft_map_entry *entry)
{
	struct news *news = weft_alloc(sizeof(*news));

	*news = (struct news){ { .run = take_news }, primary, *entry };
	weft_loop_post(primary->loop, &news->work);
}

void weft_primary_describe(struct weft_primary *primary, struct weft_writer *writer)
{
	pthread_mutex_lock(&primary->lock);
	for (unsigned int i = 0; i < primary->nr_standings; i++)
		memcpy(weft_write(writer, WEFT_REC_STANDING, sizeof(struct weft_standing), NULL, 0),
		       &primary->standings[i], sizeof(struct weft_standing));
	pthread_mutex_unlock(&primary->lock);
}

void weft_primary_depose(struct weft_primary *primary)
{
	primary->mirror.is_deposed = true;
	weft_loop_post(primary->loop, &primary->ended);
	while (sem_wait(&primary->quiet))
		;
}

void weft_primary_free(struct weft_primary *primary)
{
	weft_loop_stop(primary->loop);
	pthread_mutex_destroy(&primary->lock);
	sem_destroy(&primary->quiet);
	free(primary);
}
