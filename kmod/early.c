// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <weft/wire_ost.h>

#include "early.h"

#define PAUSE (HZ / 2)
#define MAX_ABSENCE (3 * HZ) /* from one OST, while a writer goes round its other stripes */
#define REFUSAL_TIME (60 * HZ)

struct announcement {
	struct weft_call call;
	u64 body[WEFT_CALLER_SIZE / sizeof(u64)];
	u64 reply[8];
};

static struct weft_extent *extent_of(const struct weft_call *call)
{
	return (void *)call->body.buffer + WEFT_CALLER_SIZE + sizeof(struct weft_record);
}

static void look_soon(struct weft_mount *mount)
{
	mod_delayed_work(mount->session_wq, &mount->cluster.early_work, 0);
}

void weft_early_decide(struct weft_call *call)
{
	struct weft_early *early = &call->target->early;

	lockdep_assert_held(&call->target->lock);
	if (early->state == WEFT_EARLY_REFUSED &&
	    time_in_range(jiffies, early->used_at, early->used_at + REFUSAL_TIME))
		return;
	/* Another session's turn comes when the owner has stayed away. */
	if (early->state != WEFT_EARLY_OFF && early->state != WEFT_EARLY_REFUSED &&
	    early->owner != call->session)
		return;
	early->used_at = jiffies;
	WRITE_ONCE(call->mount->cluster.early_at, early->used_at);
	if (early->state == WEFT_EARLY_OFF || early->state == WEFT_EARLY_REFUSED) {
		early->state = WEFT_EARLY_BEGINNING;
		early->owner = call->session;
		early->session = 0;
		atomic_inc(&call->mount->cluster.nr_early);
		look_soon(call->mount);
	} else if (early->state == WEFT_EARLY_ON && call->slot < WEFT_EARLY_SLOTS &&
		   early->session == le64_to_cpu(weft_call_caller(call)->session)) {
		call->early_turn = early->turn;
	}
}

void weft_early_label(struct weft_call *call)
{
	u32 flags = le32_to_cpu(extent_of(call)->flags) & ~(WEFT_EXTENT_EARLY | WEFT_EXTENT_TOLD);

	flags |= (call->early_turn ? WEFT_EXTENT_EARLY : 0) | (call->told ? WEFT_EXTENT_TOLD : 0);
	extent_of(call)->flags = cpu_to_le32(flags);
}

bool weft_early_answered(struct weft_call *call)
{
	struct weft_early *early = &call->target->early;
	bool forgotten = call->early_turn && call->request.status == -ESTALE;

	early->nr_told -= call->told;
	/* The OST gave up waiting for this session. Ending lets it begin again. */
	if (forgotten && call->early_turn == early->turn)
		early->session = ~le64_to_cpu(weft_call_caller(call)->session);
	if (forgotten && call->told)
		call->request.status = -EIO;
	call->early_turn = 0;
	return forgotten && !call->told;
}

static void take_notice(struct weft_target *target, const struct weft_visible *visible)
{
	struct weft_call *call;

	spin_lock(&target->lock);
	list_for_each_entry(call, &target->sent, link) {
		if (weft_call_caller(call)->seq != visible->seq)
			continue;
		if (call->early_turn && call->early_turn == target->early.turn && !call->told) {
			call->told = true;
			target->early.nr_told++;
			target->early.hurried = false;
			call->visible(call);
		}
		break;
	}
	spin_unlock(&target->lock);
}

int weft_early_receive(struct weft_mount *mount, const void *body, size_t size)
{
	const struct weft_visible *visible =
		weft_find(body, size, WEFT_REC_VISIBLE, sizeof(*visible));
	struct weft_target *target;

	if (!visible)
		return -EBADMSG;
	target = xa_load(&mount->cluster.targets, le32_to_cpu(visible->target));
	if (target)
		take_notice(target, visible);
	return 0;
}

static void free_announcement(struct weft_call *call)
{
	kfree(container_of(call, struct announcement, call));
}

static void announced(struct weft_call *call)
{
	struct weft_cluster *cluster = &call->mount->cluster;
	struct weft_early *early = &call->target->early;
	bool on = call->request.opcode == WEFT_OP_BEGIN_EARLY && !call->request.status;

	spin_lock(&call->target->lock);
	early->turn = early->turn + 1 ?: 1;
	early->state = on		    ? WEFT_EARLY_ON :
		       call->request.status ? WEFT_EARLY_REFUSED :
					      WEFT_EARLY_OFF;
	spin_unlock(&call->target->lock);
	if (!on && atomic_dec_and_test(&cluster->nr_early))
		wake_up_all(&call->mount->changed);
	free_announcement(call);
}

static bool has_paused(const struct weft_mount *mount, const struct weft_early *early)
{
	unsigned long last = READ_ONCE(mount->cluster.early_at);

	return !time_in_range(jiffies, last, last + PAUSE) ||
	       !time_in_range(jiffies, early->used_at, early->used_at + MAX_ABSENCE);
}

/* The request that is due, or zero. */
static u16 next_step(struct weft_mount *mount, struct weft_early *early, bool hurry)
{
	u64 session = early->owner ? READ_ONCE(early->owner->id) : 0;

	if (hurry && early->nr_told && !early->hurried) {
		early->hurried = true;
		return WEFT_OP_HURRY;
	}
	if (early->state == WEFT_EARLY_BEGINNING && !early->session) {
		early->session = session;
		return WEFT_OP_BEGIN_EARLY;
	}
	if (early->state != WEFT_EARLY_ON || early->nr_told ||
	    (early->session == session && !READ_ONCE(mount->closing) && !has_paused(mount, early)))
		return 0;
	early->state = WEFT_EARLY_ENDING;
	early->turn = early->turn + 1 ?: 1;
	return WEFT_OP_END_EARLY;
}

static void look(struct work_struct *work)
{
	struct weft_mount *mount = container_of(work, struct weft_mount, cluster.early_work.work);
	bool hurry = xchg(&mount->cluster.hurry, false);
	struct announcement *spare = NULL;
	struct weft_session *owner;
	struct weft_target *target;
	unsigned long id;
	u16 opcode;

	xa_for_each(&mount->cluster.targets, id, target) {
		spare = spare ?: kmalloc(sizeof(*spare), GFP_NOFS);
		if (!spare)
			break;
		spin_lock(&target->lock);
		opcode = next_step(mount, &target->early, hurry);
		owner = target->early.owner;
		spin_unlock(&target->lock);
		if (!opcode)
			continue;
		weft_call_init(&spare->call, owner, target, opcode, spare->body,
			       sizeof(spare->body));
		spare->call.request.flags = WNET_URGENT;
		spare->call.request.reply = spare->reply;
		spare->call.request.reply_room = sizeof(spare->reply);
		spare->call.done = opcode == WEFT_OP_HURRY ? free_announcement : announced;
		weft_call_submit(&spare->call, false);
		spare = NULL;
	}
	kfree(spare);
	if (atomic_read(&mount->cluster.nr_early) && !READ_ONCE(mount->cluster.stopped))
		queue_delayed_work(mount->session_wq, &mount->cluster.early_work, PAUSE / 4);
}

void weft_early_hurry(struct weft_mount *mount)
{
	WRITE_ONCE(mount->cluster.hurry, true);
	look_soon(mount);
}

void weft_early_init(struct weft_mount *mount)
{
	INIT_DELAYED_WORK(&mount->cluster.early_work, look);
}

void weft_early_stop(struct weft_mount *mount, long timeout)
{
	look_soon(mount);
	wait_event_killable_timeout(mount->changed,
				    !atomic_read(&mount->cluster.nr_early) ||
					    READ_ONCE(mount->cluster.stopped),
				    timeout);
	cancel_delayed_work_sync(&mount->cluster.early_work);
}
