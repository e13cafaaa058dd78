// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/replica.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/replica/following.h"
#include "servers/replica/motion.h"
#include "servers/replica/primary.h"
#include "servers/replica/timing.h"

struct weft_replica {
	struct weft_replica_config config;
	struct weft_replica_policy policy;
	char name[WEFT_REPLICA_NAME_SIZE];
	uint32_t number;
	struct weft_loop *loop;
	sem_t quiet;

	/* The loop's own. */
	struct weft_map_entry entry;
	struct weft_mover mover;
	struct weft_following following;
	struct weft_primary *primary;
	struct weft_work begun, ended;
	uint32_t spent_epoch; /* the last that it has served or followed, or that it started in */
	uint64_t patient_since_ms, last_turn_ms;
	bool has_begun, is_ending;
	bool hands_over;
	int64_t heir; /* a member's number, or negative for any */
};

struct news {
	struct weft_work work;
	struct weft_replica *replica;
	struct weft_map_entry entry; /* without a version: its disk has failed */
};

static const struct weft_map_member *self(const struct weft_replica *replica)
{
	const struct weft_map_member *member = weft_members_find_uuid(
		&replica->entry.members, replica->config.target->label->uuid);

	return member && member->number == replica->number ? member : NULL;
}

static bool is_primary_in_map(const struct weft_replica *replica)
{
	return self(replica) && replica->entry.members.primary == replica->number;
}

static void stop_serving(struct weft_replica *replica)
{
	if (!replica->primary)
		return;
	weft_primary_depose(replica->primary);
	replica->config.stop_serving(replica->config.context);
	weft_primary_free(replica->primary);
	replica->primary = NULL;
}

static void step_down(struct weft_replica *replica)
{
	if (!replica->primary)
		return;
	stop_serving(replica);
	weft_log("%s is no longer the primary", replica->name);
	replica->patient_since_ms = weft_now_ms();
	if (self(replica) && weft_following_open(&replica->following))
		weft_log("%s takes no part until weftd restarts", replica->name);
}

static void adopt(struct weft_replica *replica, const struct weft_map_entry *entry)
{
	bool is_new_epoch = entry->epoch != replica->entry.epoch;

	/* Removal is for good. A target that was replaced has the same UUID, and numbers, again. */
	if (entry->version <= replica->entry.version || !self(replica))
		return;
	replica->entry = *entry;
	if (is_new_epoch || !self(replica))
		step_down(replica);
	if (is_new_epoch) {
		replica->hands_over = false;
		replica->patient_since_ms = weft_now_ms();
	}
	if (replica->following.link >> 32 < entry->epoch)
		replica->following.is_linked = false;
	if (replica->primary)
		weft_primary_set_entry(replica->primary, entry);
	if (!self(replica)) {
		weft_following_close(&replica->following);
		weft_log("%s was removed: %s is no longer used", replica->name,
			 replica->config.directory);
	}
}

static void take_motion_result(struct weft_mover *mover, const struct weft_map_entry *entry)
{
	adopt(container_of(mover, struct weft_replica, mover), entry);
}

static void take_news(struct weft_work *work)
{
	struct news *news = container_of(work, struct news, work);
	struct weft_replica *replica = news->replica;

	if (news->entry.version) {
		adopt(replica, &news->entry);
	} else if (is_primary_in_map(replica)) {
		weft_log("%s: its disk has failed or hangs, so another replica takes over",
			 replica->name);
		replica->hands_over = true;
		replica->heir = -1;
	}
	free(news);
}

static void deposed(void *context, bool disk_failed)
{
	if (disk_failed)
		weft_replica_set_entry(context, &(struct weft_map_entry){});
}

static void step_up(struct weft_replica *replica)
{
	const struct weft_replica_config *config = &replica->config;
	struct weft_primary_config primary = { replica->name,	 config->node, config->mgs,
					       &replica->policy, deposed,      replica };

	replica->spent_epoch = replica->entry.epoch;
	replica->primary = weft_primary_start(&primary, &replica->entry);
	weft_following_close(&replica->following);
	if (config->serve(config->context, weft_primary_mirror(replica->primary))) {
		step_down(replica);
		replica->mover.retry_ms = weft_now_ms() + WEFT_PROMISE_MS;
		return;
	}
	weft_primary_open_links(replica->primary);
	weft_log("%s is the primary, in epoch %u", replica->name, replica->entry.epoch);
}

/* Another member that is in sync: that one, or with a negative number any. */
static const struct weft_map_member *find_peer(const struct weft_replica *replica, int64_t number)
{
	const struct weft_members *members = &replica->entry.members;

	for (const struct weft_map_member *member = members->of;
	     member < members->of + members->count; member++)
		if (member->number != replica->number && weft_member_is_in_sync(member) &&
		    (number < 0 || number == member->number))
			return member;
	return NULL;
}

/* The members take turns. The last primary goes last, since it may be what has failed. */
static uint64_t time_to_claim(const struct weft_replica *replica)
{
	const struct weft_members *members = &replica->entry.members;
	unsigned int others_first = 0;

	for (const struct weft_map_member *member = members->of;
	     member < members->of + members->count; member++)
		if (weft_member_is_in_sync(member) && member->number != members->primary)
			others_first += is_primary_in_map(replica) || member < self(replica);
	if (is_primary_in_map(replica) && !others_first)
		return 0;
	return MAX(replica->following.heard_ms, replica->patient_since_ms) + WEFT_PROMISE_MS +
	       others_first * WEFT_TURN_MS;
}

/* Before it drops the others, which only force could then promote. */
static bool is_fit(struct weft_replica *replica)
{
	struct weft_following *following = &replica->following;

	if (following->follower && find_peer(replica, -1) &&
	    following->ops->check(following->follower, following->config)) {
		weft_log("%s could not serve, and takes no part until weftd restarts",
			 replica->name);
		weft_following_close(following);
	}
	return following->follower;
}

/* It opens once it alone is in sync, since a target acts on what it finds in its store. */
static uint64_t take_office(struct weft_replica *replica)
{
	const struct weft_map_member *other = find_peer(replica, -1);
	uint64_t due_ms = replica->following.heard_ms + WEFT_PROMISE_MS;

	if (!(replica->entry.members.flags & WEFT_REPLICAS_HANDED_OVER) && weft_now_ms() < due_ms)
		return due_ms;
	if (!other)
		step_up(replica);
	else if (weft_mover_is_ready(&replica->mover) && is_fit(replica))
		weft_mover_move(&replica->mover, &replica->entry, WEFT_MOTION_DROP, other->number);
	return WEFT_NEVER;
}

/* Returns when to look again. */
static uint64_t seek_to_serve(struct weft_replica *replica)
{
	const struct weft_map_member *heir =
		replica->hands_over ? find_peer(replica, replica->heir) : NULL;
	bool may_move = weft_mover_is_ready(&replica->mover);
	uint64_t due_ms;

	if (is_primary_in_map(replica) && replica->entry.epoch > replica->spent_epoch)
		return take_office(replica);
	if (heir && may_move) {
		weft_mover_move(&replica->mover, &replica->entry, WEFT_MOTION_HAND_OVER,
				heir->number);
	} else if (may_move && replica->following.follower &&
		   weft_member_is_in_sync(self(replica))) {
		due_ms = time_to_claim(replica);
		if (weft_now_ms() < due_ms)
			return due_ms;
		if (is_fit(replica))
			weft_mover_move(&replica->mover, &replica->entry, WEFT_MOTION_CLAIM,
					replica->number);
	}
	return WEFT_NEVER;
}

static uint64_t turn(void *context)
{
	struct weft_replica *replica = context;
	uint64_t due_ms = WEFT_NEVER;

	if (replica->is_ending && !replica->mover.is_busy)
		sem_post(&replica->quiet);
	if (!replica->has_begun || replica->is_ending)
		return WEFT_NEVER;
	/* Beats may be waiting to be read. */
	if (weft_now_ms() > replica->last_turn_ms + WEFT_BEAT_MS + WEFT_STALL_MS)
		replica->patient_since_ms = weft_now_ms();
	if (replica->primary &&
	    (replica->hands_over || weft_primary_mirror(replica->primary)->is_deposed))
		step_down(replica);
	if (!replica->primary)
		due_ms = seek_to_serve(replica);
	replica->last_turn_ms = weft_now_ms();
	return MIN(due_ms, replica->last_turn_ms + WEFT_BEAT_MS);
}

static void tell_role(struct weft_replica *replica, struct wnet_incoming *incoming)
{
	__u64 body[WEFT_SMALL_REPLY / 8];
	struct weft_writer writer = weft_writer(body, sizeof(body));
	struct weft_role *role = weft_write(&writer, WEFT_REC_ROLE, sizeof(*role), NULL, 0);

	role->member = cpu_to_le32(replica->number);
	if (replica->primary) {
		struct weft_mirror *mirror = weft_primary_mirror(replica->primary);

		role->flags = cpu_to_le32((weft_mirror_may_serve(mirror) ? WEFT_ROLE_SERVES : 0) |
					  (mirror->is_short ? WEFT_ROLE_IS_SHORT : 0));
		weft_primary_describe(replica->primary, &writer);
	}
	wnet_reply(incoming, replica->primary || replica->following.follower ? 0 : -WEFT_ENOTARGET,
		   body, writer.used, 0);
}

static int hand_over(struct weft_replica *replica, const struct weft_motion *motion)
{
	if (!replica->primary)
		return -WEFT_ENOTARGET;
	if (le64_to_cpu(motion->version) != replica->entry.version)
		return -ESTALE;
	replica->heir = le32_to_cpu(motion->member);
	replica->hands_over = find_peer(replica, replica->heir);
	return replica->hands_over ? 0 : -ENODATA;
}

/* A primary's word for its epoch is as good as the map's, which may not have come yet. */
static bool may_follow(struct weft_replica *replica, const struct weft_link_head *head)
{
	uint32_t epoch = le64_to_cpu(head->id) >> 32;

	if (epoch < replica->entry.epoch + is_primary_in_map(replica))
		return false;
	step_down(replica);
	replica->spent_epoch = MAX(replica->spent_epoch, epoch);
	return true;
}

static void take_request(void *context, struct wnet_incoming *incoming)
{
	const struct weft_link_head *head =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_LINK_HEAD, sizeof(*head));
	const struct weft_motion *motion =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_MOTION, sizeof(*motion));
	struct weft_replica *replica = context;
	unsigned int opcode = incoming->opcode;

	if (!weft_request_caller(incoming) ||
	    (opcode == WEFT_OP_HAND_OVER ? !motion : opcode != WEFT_OP_GET_ROLE && !head))
		wnet_reject(incoming,
			    "a request to a replica lacks a record, or has one cut short");
	else if (opcode == WEFT_OP_GET_ROLE)
		tell_role(replica, incoming);
	else if (opcode == WEFT_OP_HAND_OVER)
		wnet_reply(incoming, hand_over(replica, motion), NULL, 0, 0);
	else if (le32_to_cpu(head->member) != replica->number)
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
	else if (opcode == WEFT_OP_LINK && !may_follow(replica, head))
		wnet_reply(incoming, -ESTALE, NULL, 0, 0);
	else
		weft_following_request(&replica->following, incoming, head);
}

static void begin(struct weft_work *work)
{
	container_of(work, struct weft_replica, begun)->has_begun = true;
}

static void end(struct weft_work *work)
{
	struct weft_replica *replica = container_of(work, struct weft_replica, ended);

	replica->is_ending = true;
	weft_mover_cancel(&replica->mover);
	stop_serving(replica);
	weft_following_close(&replica->following);
}

int weft_replica_start(const struct weft_replica_config *config, const struct weft_map_entry *entry,
		       struct weft_replica **result)
{
	struct weft_replica *replica = weft_alloc(sizeof(*replica));
	struct weft_loop_config loop = { "replica", take_request, turn, replica };
	int error;

	replica->config = *config;
	replica->entry = *entry;
	replica->number =
		weft_members_find_uuid(&entry->members, config->target->label->uuid)->number;
	weft_replica_name(entry->target, replica->number, replica->name);
	replica->spent_epoch = entry->epoch;
	/* Its last run may have made a promise just now. */
	replica->following = (struct weft_following){ .ops = config->follower_ops,
						      .config = config->target,
						      .directory = config->directory,
						      .heard_ms = weft_now_ms() };
	error = weft_following_open(&replica->following);
	if (error) {
		free(replica);
		return error;
	}
	replica->begun.run = begin;
	replica->ended.run = end;
	sem_init(&replica->quiet, 0, 0);
	replica->loop = weft_loop_start(&loop);
	replica->mover = (struct weft_mover){ .name = replica->name,
					      .mgs = config->mgs,
					      .loop = replica->loop,
					      .adopt = take_motion_result };
	weft_loop_post(replica->loop, &replica->begun);
	*result = replica;
	return 0;
}

void weft_replica_set_entry(struct weft_replica *replica, const struct weft_map_entry *entry)
{
	struct news *news = weft_alloc(sizeof(*news));

	*news = (struct news){ { .run = take_news }, replica, *entry };
	weft_loop_post(replica->loop, &news->work);
}

void weft_replica_set_settings(struct weft_replica *replica, const struct weft_settings *settings)
{
	const struct weft_replication *wanted =
		weft_find(settings->records, settings->size, WEFT_REC_REPLICATION, sizeof(*wanted));

	replica->policy.rate = wanted ? le64_to_cpu(wanted->rate) : 0;
	replica->policy.min_copies = wanted ? le32_to_cpu(wanted->min_copies) : 0;
}

void weft_replica_request(struct weft_replica *replica, struct wnet_incoming *incoming)
{
	weft_loop_post_request(replica->loop, incoming);
}

void weft_replica_stop(struct weft_replica *replica)
{
	weft_loop_post(replica->loop, &replica->ended);
	while (sem_wait(&replica->quiet))
		;
	weft_loop_stop(replica->loop);
	sem_destroy(&replica->quiet);
	free(replica);
}
