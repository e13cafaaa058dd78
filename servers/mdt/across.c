// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/across.h"

#include <inttypes.h>
#include <stdlib.h>
#include "servers/common/log.h"
#include "servers/mdt/copies.h"
#include "servers/mdt/decision.h"
#include "servers/mdt/fault.h"

#define TRIES_AT_ONCE 16 /* each means that another change has succeeded */
#define MAX_HOPS (1 << 16) /* between MDTs, on the way up to the root */
#define SPLIT_RETRY_MS 10000

enum stage {
	PLANNING,
	PROMISING,
	READY,
	FAILED,
};

struct mdt_across {
	TAILQ_ENTRY(mdt_across) link;
	struct mdt_request *request; /* or NULL */
	struct mdt_plan plan;
	enum stage stage;
	int error; /* until it has FAILED, one that is in doubt */
	struct mdt_plan_names doubted; /* from which that came */
	unsigned int tries;

	/* Without a call, the next tick takes it further. */
	struct mdt_peer_call *call;
	unsigned int callee;
	bool awaits_callee; /* which is down */

	/* Of one try. */
	struct mdt_decision *decision;
	struct weft_promise *asked;
	unsigned int next_step, nr_hops;
	bool has_tree;
	uint64_t cookie, moved_names, moved_subdirs; /* of a split */
};

static void advance(struct mdt *mdt, struct mdt_across *across);

static void call(struct mdt *mdt, struct mdt_across *across, unsigned int index,
		 enum weft_opcode opcode, const struct weft_writer *records, uint64_t needs,
		 mdt_answer_fn answered)
{
	across->callee = index;
	across->call = mdt_peer_call(mdt, index, opcode, records, needs, answered, across);
}

static void end_try(struct mdt *mdt, struct mdt_across *across)
{
	mdt_peer_call_forget(across->call);
	across->call = NULL;
	if (across->decision)
		mdt_decision_drop(mdt, across->decision);
	across->decision = NULL;
	mdt_plan_forget_facts(&across->plan);
	across->stage = PLANNING;
}

void mdt_across_free(struct mdt *mdt, struct mdt_across *across)
{
	if (!across)
		return;
	end_try(mdt, across);
	if (across->plan.splitting) {
		across->plan.splitting->nr_splitters--;
		mdt_inode_unuse(mdt, across->plan.splitting);
	}
	mdt_plan_free(&across->plan);
	TAILQ_REMOVE(&mdt->all_across, across, link);
	free(across);
}

static void refuse(struct mdt *mdt, struct mdt_across *across, int error)
{
	end_try(mdt, across);
	/* An inode that is dead while its name stays as it was is damage, and no race. */
	if (error == -EOWNERDEAD && !across->plan.splitting)
		error = weft_fail(-EIO, "%s: a name stands for inode %" PRIu64 ", which is gone",
				  mdt->config.name, across->plan.replaced ?: across->plan.ino);
	across->stage = FAILED;
	across->error = error == -ENODEV || error == -EPROTO ? -EIO :
			error == -EOWNERDEAD		     ? -ESTALE :
							       error;
	mdt_wake_request(mdt, across->request);
}

/*
 * Facts are from different moments, and together may tell of a state that there never was. So an
 * error counts only if the names are afterwards found as they were before it.
 */
static bool needs_second_look(const struct mdt_across *across, int error)
{
	return error != -EAGAIN && error != -EHOSTDOWN &&
	       across->plan.nr_facts > (across->stage == PLANNING);
}

/* Ends this try. @across may be gone afterwards. */
static void fail(struct mdt *mdt, struct mdt_across *across, int error)
{
	if (needs_second_look(across, error)) {
		across->error = error;
		across->doubted = mdt_plan_names(&across->plan);
		error = -EAGAIN;
	}
	end_try(mdt, across);
	if (error == -EAGAIN) {
		if (++across->tries % TRIES_AT_ONCE)
			advance(mdt, across);
		return;
	}
	if (across->request) {
		across->awaits_callee = error == -EHOSTDOWN;
		if (error != -EHOSTDOWN || across->plan.may_stay)
			refuse(mdt, across, error);
		return;
	}
	if (mdt_nlink(across->plan.splitting) && !mdt_nr_shards(across->plan.splitting)) {
		weft_log("%s: cannot split directory %" PRIu64 ": %s", mdt->config.name,
			 across->plan.ino, strerror(-error));
		mdt->next_split = mdt->now + SPLIT_RETRY_MS;
	}
	mdt_across_free(mdt, across);
}

static void learnt(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct mdt_across *across = context;
	struct mdt_fact *fact = &across->plan.facts[across->plan.nr_facts - 1];

	across->call = NULL;
	fact->status = status;
	fact->reply = mdt_bytes_copy(reply);
	advance(mdt, across);
}

static void ask_for_fact(struct mdt *mdt, struct mdt_across *across)
{
	const struct mdt_fact *fact = &across->plan.facts[across->plan.nr_facts - 1];
	struct weft_question question = { cpu_to_le64(fact->ino), across->plan.scope, 0, 0 };
	struct weft_writer writer = mdt_peer_writer(mdt);

	mdt_write_fixed(&writer, WEFT_REC_QUESTION, &question, sizeof(question), fact->name);
	call(mdt, across, fact->index, WEFT_OP_ASK, &writer, 0, learnt);
}

static bool is_kind(const struct mdt_planned_step *step, enum weft_step_kind kind)
{
	return le32_to_cpu(step->record.kind) == kind;
}

static bool begin_try(struct mdt *mdt, struct mdt_across *across)
{
	struct mdt_plan *plan = &across->plan;

	/* What is reserved on one MDT would stay so until the other is back. */
	for (unsigned int i = 0; i < plan->nr_steps; i++) {
		if (mdt_peer_is_down(mdt, plan->steps[i].index)) {
			across->callee = plan->steps[i].index;
			fail(mdt, across, -EHOSTDOWN);
			return false;
		}
	}
	mdt_fault_point(mdt, "planned");
	across->decision = mdt_decision_new(plan->nr_steps);
	across->has_tree = plan->nr_climbs;
	across->next_step = 0;
	across->nr_hops = 0;
	across->moved_names = 0;
	across->moved_subdirs = 0;
	across->cookie = plan->splitting ? mdt_shard_start(1, plan->shards.count) : 0;
	across->stage = PROMISING;
	return true;
}

static bool is_confirmed(const struct mdt_across *across)
{
	struct mdt_plan_names names = mdt_plan_names(&across->plan);

	return across->error && !memcmp(&names, &across->doubted, sizeof(names));
}

/* Returns whether the steps are to be promised now. */
static bool make_plan(struct mdt *mdt, struct mdt_across *across)
{
	int status = mdt_plan_make(mdt, &across->plan);

	if (status == MDT_WAIT) {
		ask_for_fact(mdt, across);
		return false;
	}
	if (is_confirmed(across)) {
		refuse(mdt, across, across->error);
		return false;
	}
	across->error = 0;
	if (status)
		fail(mdt, across, status);
	return !status && begin_try(mdt, across);
}

static void promised(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	const struct weft_promise *given =
		weft_find(reply.data, reply.size, WEFT_REC_PROMISE, sizeof(*given));
	struct mdt_across *across = context;

	across->call = NULL;
	/* A new directory can do without an MDT that is still recovering. */
	if (status == -EAGAIN && across->plan.may_stay && !across->plan.ino)
		status = -EHOSTDOWN;
	if (status || !given || !given->token) {
		fail(mdt, across, status == -ESTALE ? -EOWNERDEAD : status ?: -EPROTO);
		return;
	}
	if (across->callee != mdt->config.index)
		mdt_fault_point_synced(mdt, "gathering");
	across->asked->token = given->token;
	across->plan.ino = across->plan.ino ?: le64_to_cpu(given->ino);
	advance(mdt, across);
}

static void write_step(struct mdt *mdt, struct mdt_across *across, struct weft_writer *writer,
		       const struct mdt_planned_step *step)
{
	uint64_t buffer[WNET_MAX_BODY / 8];
	struct weft_writer records = weft_writer(buffer, sizeof(buffer));
	struct mdt_plan *plan = &across->plan;
	struct weft_step record = step->record;
	struct mdt_bytes tail = step->name;

	if (plan->splitting && is_kind(step, WEFT_STEP_BIRTH)) {
		mdt_copy_write(mdt, &records, plan->splitting, &plan->shards);
		record.to = plan->splitting->stored.parent;
	} else if (is_kind(step, WEFT_STEP_SPLIT)) {
		weft_write(&records, WEFT_REC_DIRECTORY, sizeof(struct weft_directory),
			   plan->shards.mdts, plan->shards.count * sizeof(*plan->shards.mdts));
		record.from = cpu_to_le64(across->moved_names);
		record.to = cpu_to_le64(across->moved_subdirs);
	} else if (is_kind(step, WEFT_STEP_BIRTH)) {
		record.ino = cpu_to_le64(plan->ino);
		record.to = plan->steps[0].record.to;
		tail = plan->birth;
	} else if (plan->birth.size) {
		record.to = cpu_to_le64(plan->ino);
	}
	mdt_write_fixed(writer, WEFT_REC_STEP, &record, sizeof(record),
			records.used ? (struct mdt_bytes){ buffer, records.used } : tail);
}

static void ask_for_promise(struct mdt *mdt, struct mdt_across *across)
{
	const struct mdt_planned_step *first = &across->plan.steps[across->next_step];
	struct weft_writer writer = mdt_peer_writer(mdt);
	bool is_birth = is_kind(first, WEFT_STEP_BIRTH);
	/* A shard or a name must not get a number that a crash would give out again. */
	bool names_newborn = across->plan.birth.size && across->next_step;

	across->asked = mdt_decision_add(mdt, across->decision, first->index);
	mdt_write_fixed(&writer, WEFT_REC_PROMISE, across->asked, sizeof(*across->asked),
			(struct mdt_bytes){ 0 });
	do {
		write_step(mdt, across, &writer, &across->plan.steps[across->next_step++]);
	} while (!is_birth && across->next_step < across->plan.nr_steps &&
		 across->plan.steps[across->next_step].index == first->index);
	call(mdt, across, first->index, WEFT_OP_PROMISE, &writer, names_newborn ? mdt->written : 0,
	     promised);
}

static void filled(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct mdt_across *across = context;

	(void)reply;
	across->call = NULL;
	if (status)
		fail(mdt, across, status == -ESTALE ? -EAGAIN : status);
	else
		advance(mdt, across);
}

/*
 * Sends a shard its next names, which need not be durable: the decision is written after them.
 * Returns 0 if all have theirs, MDT_WAIT, or an error.
 */
static int fill_shards(struct mdt *mdt, struct mdt_across *across)
{
	const struct mdt_plan *plan = &across->plan;

	while (across->cookie <= WEFT_LAST_COOKIE) {
		unsigned int shard = weft_shard_of(across->cookie, plan->shards.count);
		const struct weft_promise *head = mdt_decision_promise(across->decision, shard);
		uint64_t end = mdt_shard_start(shard + 1, plan->shards.count);
		struct weft_writer writer = mdt_peer_writer(mdt);
		const struct weft_dirent *dirent;
		uint64_t moved = across->moved_names;
		struct weft_reader reader;
		int status;

		mdt_write_fixed(&writer, WEFT_REC_PROMISE, head, sizeof(*head),
				(struct mdt_bytes){ 0 });
		status = mdt_names_list(mdt, plan->splitting, &across->cookie, end - 1, &writer);
		reader = weft_reader(writer.buffer, writer.used);
		while ((dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent)))) {
			across->moved_names++;
			across->moved_subdirs += S_ISDIR(le32_to_cpu(dirent->mode));
		}
		if (status < 0 || (!status && moved == across->moved_names))
			return status ?: -EIO;
		across->cookie = status ? end : across->cookie;
		if (moved != across->moved_names) {
			call(mdt, across, le16_to_cpu(head->mdt), WEFT_OP_FILL, &writer, 0, filled);
			return MDT_WAIT;
		}
	}
	return 0;
}

static void climbed(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	const struct weft_climb *reached =
		weft_find(reply.data, reply.size, WEFT_REC_CLIMB, sizeof(*reached));
	struct mdt_across *across = context;
	struct mdt_plan *plan = &across->plan;

	across->call = NULL;
	if (status || !reached || ++across->nr_hops > MAX_HOPS) {
		fail(mdt, across, status ?: -EIO);
		return;
	}
	plan->climbs[plan->nr_climbs - 1].ino = reached->ino;
	plan->nr_climbs -= le64_to_cpu(reached->ino) == WEFT_ROOT_INO;
	advance(mdt, across);
}

static void climb(struct mdt *mdt, struct mdt_across *across)
{
	const struct weft_climb *next = &across->plan.climbs[across->plan.nr_climbs - 1];
	struct weft_writer writer = mdt_peer_writer(mdt);

	mdt_write_fixed(&writer, WEFT_REC_CLIMB, next, sizeof(*next), (struct mdt_bytes){ 0 });
	call(mdt, across, WEFT_INO_MDT(le64_to_cpu(next->ino)), WEFT_OP_CLIMB, &writer, 0, climbed);
}

/* The tree is on MDT0, so in the first promise. The next to get it must find all parents new. */
static void decide(struct mdt *mdt, struct mdt_across *across)
{
	mdt_decision_keep(mdt, across->decision, across->has_tree);
	across->decision = NULL;
}

static void advance(struct mdt *mdt, struct mdt_across *across)
{
	struct mdt_plan *plan = &across->plan;

	if (across->stage == FAILED || (across->stage == PLANNING && !make_plan(mdt, across)))
		return;
	if (across->next_step < plan->nr_steps) {
		int status = is_kind(&plan->steps[across->next_step], WEFT_STEP_SPLIT) ?
				     fill_shards(mdt, across) :
				     0;

		if (status < 0)
			fail(mdt, across, status);
		else if (!status)
			ask_for_promise(mdt, across);
		return;
	}
	if (plan->nr_climbs) {
		climb(mdt, across);
		return;
	}
	across->stage = READY;
	if (mdt_is_paused(mdt))
		return;
	if (across->request) {
		mdt_wake_request(mdt, across->request);
		return;
	}
	decide(mdt, across);
	mdt_across_free(mdt, across);
}

static struct mdt_across *begin(struct mdt *mdt, const struct mdt_plan *plan)
{
	struct mdt_across *across = weft_alloc(sizeof(*across));

	if (plan)
		across->plan = *plan;
	if (across->plan.splitting) {
		across->plan.splitting->nr_splitters++;
		mdt_inode_use(mdt, across->plan.splitting);
	}
	TAILQ_INSERT_TAIL(&mdt->all_across, across, link);
	return across;
}

int mdt_go_across(struct mdt_change *change, struct mdt_plan *plan)
{
	struct mdt_request *request = change->request;
	struct mdt_across *across;

	if (!change->alone || !request->session->knows_mdts) {
		if (plan)
			mdt_plan_free(plan);
		return change->alone ? -EREMOTE : -EWOULDBLOCK;
	}
	across = begin(change->mdt, plan);
	across->request = request;
	across->plan.change = change->record;
	across->plan.scope = request->call.scope;
	request->across = across;
	advance(change->mdt, across);
	return mdt_across_conclude(change);
}

void mdt_split_across(struct mdt *mdt, struct mdt_plan *plan)
{
	advance(mdt, begin(mdt, plan));
}

bool mdt_across_is_to_stay(const struct mdt_across *across)
{
	return across && across->stage == FAILED && across->plan.may_stay &&
	       (across->error == -EHOSTDOWN || across->error == -ENOSPC);
}

int mdt_across_conclude(struct mdt_change *change)
{
	struct mdt_across *across = change->request->across;
	struct mdt *mdt = change->mdt;

	if (across->stage != FAILED && (across->stage != READY || mdt_is_paused(mdt)))
		return MDT_WAIT;
	/* This MDT's own answers did not wait for its disk. */
	mdt_saw(mdt, mdt->written);
	if (across->stage == FAILED && across->error != -EEXIST)
		return across->error;
	change->ino = across->plan.ino;
	change->is_void = across->plan.is_void || across->plan.splitting;
	if (across->stage == FAILED)
		return across->error;
	change->went_across = true;
	decide(mdt, across);
	return 0;
}

void mdt_across_tick(struct mdt *mdt)
{
	struct mdt_across *across, *next;

	for (across = TAILQ_FIRST(&mdt->all_across); across; across = next) {
		next = TAILQ_NEXT(across, link);
		if (across->awaits_callee && mdt_peer_is_down(mdt, across->callee))
			continue;
		across->awaits_callee = false;
		if (!across->call)
			advance(mdt, across);
		else if (across->stage != PLANNING && mdt_peer_is_down(mdt, across->callee))
			fail(mdt, across, -EHOSTDOWN);
	}
}

void mdt_across_free_all(struct mdt *mdt)
{
	while (!TAILQ_EMPTY(&mdt->all_across))
		mdt_across_free(mdt, TAILQ_FIRST(&mdt->all_across));
}
