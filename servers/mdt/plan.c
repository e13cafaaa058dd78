// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/plan.h"

#include <stdlib.h>
#include <unistd.h>
#include "servers/common/scope.h"
#include "servers/mdt/names.h"
#include "servers/mdt/request.h"

/* A name, as its MDT told of it. */
struct place {
	unsigned int index;
	uint64_t dir;
	struct mdt_bytes name;
	const struct weft_fact *fact;
	uint64_t ino;
	bool is_dir;
};

struct answer {
	const struct weft_fact *fact;
	const struct weft_directory *directory;
};

static int learn(struct mdt_plan *plan, unsigned int index, uint64_t ino, struct mdt_bytes name,
		 struct answer *answer)
{
	for (unsigned int i = 0; i < plan->nr_facts; i++) {
		const struct mdt_fact *known = &plan->facts[i];

		if (known->index != index || known->ino != ino || known->name.data != name.data)
			continue;
		answer->fact = weft_find(known->reply.data, known->reply.size, WEFT_REC_FACT,
					 sizeof(*answer->fact));
		answer->directory = mdt_directory_in(known->reply);
		return known->status ?: answer->fact && answer->directory ? 0 : -EPROTO;
	}
	if (plan->nr_facts == MDT_MAX_FACTS)
		return -EAGAIN;
	plan->facts[plan->nr_facts++] =
		(struct mdt_fact){ .index = index, .ino = ino, .name = name };
	return MDT_WAIT;
}

/* Of an inode that a name stands for. */
static int learn_inode(struct mdt_plan *plan, uint64_t ino, struct answer *answer)
{
	int status = learn(plan, WEFT_INO_MDT(ino), ino, (struct mdt_bytes){ 0 }, answer);

	return status == -ESTALE ? -EOWNERDEAD : status;
}

static bool is_held(const struct answer *answer)
{
	return le16_to_cpu(answer->fact->flags) & WEFT_FACT_HELD;
}

/* A shard here knows where the others are, which spares a call to the home. */
static int find_place(struct mdt *mdt, struct mdt_plan *plan, __le64 dir, struct mdt_bytes name,
		      struct place *place)
{
	struct answer answer;
	int status = mdt_name_check(name);

	*place =
		(struct place){ .index = mdt->config.index, .dir = le64_to_cpu(dir), .name = name };
	status = status ?: learn(plan, place->index, place->dir, name, &answer);
	if (status == -ENOENT ||
	    (!status && !is_held(&answer) && !mdt_directory_shards(answer.directory))) {
		place->index = WEFT_INO_MDT(place->dir);
		status = learn(plan, place->index, place->dir, name, &answer);
	}
	if (!status && !is_held(&answer) && mdt_directory_shards(answer.directory)) {
		unsigned int shard = weft_shard_of(mdt_cookie_of(mdt, name),
						   mdt_directory_shards(answer.directory));

		place->index = mdt_directory_mdt(answer.directory, shard);
		status = learn(plan, place->index, place->dir, name, &answer);
	}
	if (status || !is_held(&answer))
		return status ?: -EPROTO;
	place->fact = answer.fact;
	place->ino = le64_to_cpu(answer.fact->ino);
	place->is_dir = S_ISDIR(le32_to_cpu(answer.fact->type));
	if ((W_OK | X_OK) & ~le16_to_cpu(answer.fact->rights))
		return -EACCES;
	return answer.fact->attr.nlink ? 0 : -ENOENT;
}

static struct weft_step *add_step(struct mdt_plan *plan, unsigned int index,
				  enum weft_step_kind kind, uint64_t ino,
				  const struct weft_time *time)
{
	struct mdt_planned_step *step;

	plan->steps = weft_realloc(plan->steps, plan->nr_steps + 1, sizeof(*step));
	step = &plan->steps[plan->nr_steps++];
	*step = (struct mdt_planned_step){
		.index = index,
		.record = { .ino = cpu_to_le64(ino), .kind = cpu_to_le32(kind) },
	};
	mdt_time_set(&step->record.time, time);
	return &step->record;
}

static void set_name(struct mdt_plan *plan, const struct place *place, uint64_t ino, __le32 type,
		     const struct weft_time *time)
{
	struct weft_step *step = add_step(plan, place->index, WEFT_STEP_NAME, place->dir, time);

	step->from = cpu_to_le64(place->ino);
	step->to = cpu_to_le64(ino);
	step->type = type;
	plan->steps[plan->nr_steps - 1].name = place->name;
}

static struct weft_step *add_links(struct mdt_plan *plan, uint64_t ino, int count,
				   const struct weft_time *time)
{
	struct weft_step *step = add_step(plan, WEFT_INO_MDT(ino), WEFT_STEP_LINK, ino, time);

	step->count = cpu_to_le32(count);
	return step;
}

/* As for a change on one MDT: whether the permissions that the client checked still decide. */
static int check_still_allowed(struct mdt_plan *plan, const struct place *place, __le64 checked,
			       bool changes_parent)
{
	bool is_sticky = le32_to_cpu(place->fact->attr.mode) & S_ISVTX;

	if (!place->ino)
		return 0;
	if (is_sticky && !place->fact->attr.uid &&
	    weft_scope_has(&plan->scope, WEFT_SCOPE_ROOT_SQUASH)) {
		struct answer answer;
		int status = learn_inode(plan, place->ino, &answer);

		if (status || !answer.fact->attr.uid)
			return status ?: -EPERM;
	}
	if (place->ino == le64_to_cpu(checked))
		return 0;
	return is_sticky || (changes_parent && place->is_dir) ? -ESTALE : 0;
}

/* Takes the link that this name is, from a directory if and only if @as_dir. */
static int drop_link(struct mdt_plan *plan, const struct place *place, bool as_dir,
		     const struct weft_time *time)
{
	struct answer answer;
	unsigned int count;
	int status;

	if (place->is_dir != as_dir)
		return as_dir ? -ENOTDIR : -EISDIR;
	if (!as_dir) {
		add_links(plan, place->ino, -1, time);
		return 0;
	}
	status = learn_inode(plan, place->ino, &answer);
	if (status)
		return status;
	count = mdt_directory_shards(answer.directory);
	for (unsigned int i = 0; i < (count ?: 1); i++)
		add_step(plan,
			 i ? mdt_directory_mdt(answer.directory, i) : WEFT_INO_MDT(place->ino),
			 WEFT_STEP_REMOVE, place->ino, time)
			->count = cpu_to_le32(count);
	return 0;
}

static int plan_link(struct mdt *mdt, struct mdt_plan *plan, const struct weft_link *link)
{
	uint64_t ino = le64_to_cpu(link->ino);
	struct answer answer;
	struct place place;
	int status = learn(plan, WEFT_INO_MDT(ino), ino, (struct mdt_bytes){ 0 }, &answer) ?:
			     find_place(mdt, plan, link->dir, mdt_tail(link), &place);

	if (status)
		return status;
	plan->ino = place.ino ?: ino;
	if ((R_OK | W_OK) & ~le16_to_cpu(answer.fact->rights))
		return -EACCES;
	if (place.ino || S_ISDIR(le32_to_cpu(answer.fact->attr.mode)))
		return place.ino ? -EEXIST : -EPERM;
	set_name(plan, &place, ino, answer.fact->attr.mode & cpu_to_le32(S_IFMT), &link->time);
	add_links(plan, ino, 1, &link->time);
	return 0;
}

static int plan_unlink(struct mdt *mdt, struct mdt_plan *plan, const struct weft_link *link)
{
	struct place place;
	int status = find_place(mdt, plan, link->dir, mdt_tail(link), &place);

	if (status || !place.ino)
		return status ?: -ENOENT;
	plan->ino = place.ino;
	set_name(plan, &place, 0, 0, &link->time);
	return check_still_allowed(plan, &place, link->ino, false) ?:
		       drop_link(plan, &place, le32_to_cpu(link->flags) & WEFT_UNLINK_DIR,
				 &link->time);
}

static void move(struct mdt_plan *plan, const struct place *from, const struct place *to,
		 const struct weft_time *time)
{
	bool changes_parent = from->is_dir && from->dir != to->dir;

	set_name(plan, to, from->ino, from->fact->type, time);
	add_links(plan, from->ino, 0, time)->to = cpu_to_le64(changes_parent ? to->dir : 0);
	if (!changes_parent)
		return;
	if (!plan->nr_climbs)
		add_step(plan, 0, WEFT_STEP_TREE, WEFT_ROOT_INO, time);
	plan->climbs[plan->nr_climbs++] =
		(struct weft_climb){ cpu_to_le64(to->dir), cpu_to_le64(from->ino) };
}

static int plan_rename(struct mdt *mdt, struct mdt_plan *plan, const struct weft_rename *rename)
{
	bool exchange = le32_to_cpu(rename->flags) & WEFT_RENAME_EXCHANGE;
	bool moves = rename->old_dir != rename->new_dir;
	struct mdt_bytes old_name, new_name;
	struct place from, to;
	int status = mdt_rename_names(rename, &old_name, &new_name);

	status = status ?: find_place(mdt, plan, rename->old_dir, old_name, &from);
	status = status ?: find_place(mdt, plan, rename->new_dir, new_name, &to);
	if (status)
		return status;
	if (!from.ino || (exchange && !to.ino))
		return -ENOENT;
	if (to.ino && le32_to_cpu(rename->flags) & WEFT_RENAME_NOREPLACE)
		return -EEXIST;
	plan->ino = from.ino;
	plan->replaced = to.ino;
	status = check_still_allowed(plan, &from, rename->ino, moves) ?:
			 check_still_allowed(plan, &to, rename->replaced_ino, moves && exchange);
	if (status)
		return status;
	/* Another rename may have come between the two facts, so even this needs promises. */
	plan->is_void = from.ino == to.ino;
	if (plan->is_void) {
		set_name(plan, &from, from.ino, from.fact->type, &rename->time);
		set_name(plan, &to, to.ino, to.fact->type, &rename->time);
		return 0;
	}
	move(plan, &from, &to, &rename->time);
	if (exchange)
		move(plan, &to, &from, &rename->time);
	else
		set_name(plan, &from, 0, 0, &rename->time);
	return to.ino && !exchange ? drop_link(plan, &to, from.is_dir, &rename->time) : 0;
}

/* Its number is filled in when the first step has given it one. */
static int plan_mkdir(struct mdt *mdt, struct mdt_plan *plan, const struct weft_create *create)
{
	struct mdt_bytes name = { mdt_tail(create).data, le16_to_cpu(create->name_size) };
	struct place place;
	int status = find_place(mdt, plan, create->dir, name, &place);

	plan->ino = status ? 0 : place.ino;
	if (status || place.ino)
		return status ?: -EEXIST;
	add_step(plan, plan->home, WEFT_STEP_BIRTH, 0, &create->time)->to = create->dir;
	for (unsigned int i = 1; i < plan->shards.count; i++)
		add_step(plan, le16_to_cpu(plan->shards.mdts[i]), WEFT_STEP_BIRTH, 0,
			 &create->time);
	set_name(plan, &place, 0, cpu_to_le32(S_IFDIR), &create->time);
	return 0;
}

static void plan_split(const struct mdt *mdt, struct mdt_plan *plan)
{
	static const struct weft_time no_time;

	plan->ino = mdt_ino(plan->splitting);
	add_step(plan, mdt->config.index, WEFT_STEP_FREEZE, plan->ino, &no_time);
	for (unsigned int i = 1; i < plan->shards.count; i++)
		add_step(plan, le16_to_cpu(plan->shards.mdts[i]), WEFT_STEP_BIRTH, plan->ino,
			 &no_time);
	add_step(plan, mdt->config.index, WEFT_STEP_SPLIT, plan->ino, &no_time);
}

/* Whoever waits on one MDT then has promises only from those below it, so no cycle can form. */
static void sort_by_mdt(struct mdt_plan *plan)
{
	for (unsigned int i = 1; i < plan->nr_steps; i++) {
		struct mdt_planned_step step = plan->steps[i];
		unsigned int at = i;

		for (; at && plan->steps[at - 1].index > step.index; at--)
			plan->steps[at] = plan->steps[at - 1];
		plan->steps[at] = step;
	}
}

int mdt_plan_make(struct mdt *mdt, struct mdt_plan *plan)
{
	unsigned int type = plan->change ? le16_to_cpu(plan->change->type) : 0;
	const void *fixed = plan->change ? plan->change + 1 : NULL;
	int status;

	plan->nr_steps = 0;
	plan->nr_climbs = 0;
	plan->ino = 0;
	plan->replaced = 0;
	/* Nobody waits for a BIRTH, so these two need no order. */
	if (plan->splitting) {
		plan_split(mdt, plan);
		return 0;
	}
	if (type == WEFT_REC_CREATE)
		return plan_mkdir(mdt, plan, fixed);
	if (type == WEFT_REC_RENAME)
		status = plan_rename(mdt, plan, fixed);
	else
		status = (type == WEFT_REC_LINK ? plan_link : plan_unlink)(mdt, plan, fixed);
	sort_by_mdt(plan);
	return status;
}

struct mdt_plan_names mdt_plan_names(const struct mdt_plan *plan)
{
	struct mdt_plan_names names = { 0 };

	for (unsigned int i = 0; i < plan->nr_facts; i++) {
		const struct mdt_fact *known = &plan->facts[i];
		const struct weft_fact *fact = weft_find(known->reply.data, known->reply.size,
							 WEFT_REC_FACT, sizeof(*fact));

		names.of[i] = fact ? le64_to_cpu(fact->ino) : (uint64_t)known->status;
	}
	return names;
}

void mdt_plan_forget_facts(struct mdt_plan *plan)
{
	while (plan->nr_facts)
		free(plan->facts[--plan->nr_facts].reply.data);
}

void mdt_plan_free(struct mdt_plan *plan)
{
	mdt_plan_forget_facts(plan);
	free(plan->steps);
	free(plan->birth.data);
}
