// SPDX-License-Identifier: GPL-2.0-or-later
#include "active.h"
#include "lease.h"
#include "op.h"
#include "outgrow.h"
#include "scope.h"
#include "session.h"
#include "size.h"

/* One store can take a fault, its retry and page_mkwrite, and all of that twice. */
#define USES_PER_TURN 6
#define MIN_HOLD msecs_to_jiffies(10) /* after each */
#define TURN_PER_WAIT 4
#define MAX_TURN (HZ / 4)

static struct weft_op *lease_op(struct weft_session *session, u64 ino, u8 content, u32 flags)
{
	struct weft_want *want;
	struct weft_op_shape shape = {
		.opcode = WEFT_OP_LEASE,
		.records = WEFT_RECORD_SIZE(sizeof(*want), 0) + WEFT_CAPABILITY_SIZE +
			   WEFT_RECORD_SIZE(sizeof(struct weft_full_ost), 0),
		.context = sizeof(struct weft_use),
	};
	struct weft_op *op = weft_op_create(session, &shape);

	if (!op)
		return NULL;
	want = weft_write(&op->call.body, WEFT_REC_WANT, sizeof(*want), NULL, 0);
	want->ino = cpu_to_le64(ino);
	want->content = content;
	want->flags = cpu_to_le32(flags);
	return op;
}

static int ask(struct weft_op *op)
{
	const struct weft_want *want = weft_op_record(op);
	int error = weft_op_ask(op);

	return error ?: weft_op_state(op, le64_to_cpu(want->ino)) ? 0 : -EIO;
}

static int refresh(struct weft_inode *wi, u8 content)
{
	struct weft_op *op = lease_op(wi->session, wi->vfs.i_ino, content, WEFT_WANT_IDENTITY);
	int error;

	if (!op)
		return -ENOMEM;
	weft_capability_write(&op->call.body, wi);
	weft_op_follow(op, wi);
	error = ask(op);
	weft_op_put(op);
	return error;
}

int weft_refresh_identity(struct weft_inode *wi)
{
	return weft_inode_holds(wi, WEFT_IDENTITY) ? 0 : refresh(wi, WEFT_NONE);
}

int weft_refresh_all(struct weft_inode *wi)
{
	if (weft_inode_holds(wi, WEFT_IDENTITY) && weft_inode_holds(wi, WEFT_CONTENT))
		return 0;
	return refresh(wi, WEFT_READ);
}

struct inode *weft_fetch_inode(struct weft_mount *mount, u64 ino,
			       const struct weft_capability *capability)
{
	struct weft_session *session = weft_session_join(mount, WEFT_INO_MDT(ino));
	struct inode *inode;
	struct weft_op *op;
	int error;

	if (IS_ERR(session))
		return ERR_CAST(session);
	op = lease_op(session, ino, WEFT_NONE, WEFT_WANT_IDENTITY);
	if (!op)
		return ERR_PTR(-ENOMEM);
	if (capability)
		memcpy(weft_write(&op->call.body, WEFT_REC_CAPABILITY, sizeof(*capability), NULL,
				  0),
		       capability, sizeof(*capability));
	error = ask(op);
	inode = error ? ERR_PTR(error) : weft_inode_get(session, weft_op_state(op, ino));
	weft_op_put(op);
	return inode;
}

static void follow_end(struct weft_inode *wi, struct weft_use *use)
{
	if (use->flags & WEFT_USE_APPEND)
		use->start = i_size_read(&wi->vfs);
}

static bool is_placed(struct weft_inode *wi, struct weft_use *use)
{
	follow_end(wi, use);
	return weft_layout_is_placed(wi->layout, wi->layout_size, use->start,
				     use->start + use->length);
}

static bool may_stay_inline(struct weft_inode *wi, struct weft_use *use)
{
	follow_end(wi, use);
	return use->flags & WEFT_USE_FAULT ||
	       (use->flags & WEFT_USE_MAY_INLINE && use->start + use->length <= WEFT_INLINE_MAX &&
		READ_ONCE(wi->session->oplog.allows_inline));
}

/* A PREPARE must not pass a request that settles the file, nor a write one that replaces its layout. */
static bool must_wait(const struct weft_inode *wi, const struct weft_use *use)
{
	return READ_ONCE(wi->draining) || READ_ONCE(wi->abandoned) ||
	       (use->flags & WEFT_USE_OBJECTS && READ_ONCE(wi->settling)) ||
	       (use->flags & WEFT_USE_WRITE &&
		(READ_ONCE(wi->lease[WEFT_CONTENT].changing) || READ_ONCE(wi->migrating)));
}

static bool admit(struct weft_inode *wi, struct weft_use *use)
{
	u8 mode = wi->lease[WEFT_CONTENT].mode;

	lockdep_assert_held(&wi->lock);
	if (mode == WEFT_NONE || must_wait(wi, use) ||
	    (mode == WEFT_DIRECT && !(use->flags & WEFT_USE_MAY_DIRECT)) ||
	    (mode == WEFT_READ && use->flags & WEFT_USE_WRITE))
		return false;
	use->stays_inline = wi->home == WEFT_IN_MDT && may_stay_inline(wi, use);
	if (use->flags & WEFT_USE_OBJECTS && !use->stays_inline &&
	    !(wi->prepared && is_placed(wi, use)))
		return false;
	use->mode = mode;
	wi->users++;
	if (use->flags & WEFT_USE_WRITE)
		wi->writers++;
	if (use->flags & WEFT_USE_OBJECTS)
		wi->written_at = jiffies;
	if (use->flags & WEFT_USE_LINGER && wi->lingers_left) {
		wi->lingers_left--;
		wi->lingerers++;
		use->lingers = true;
	}
	return true;
}

/* The use begins here, before the recall that may be next on the wire, so it makes progress. */
static void lease_answered(struct weft_op *op)
{
	struct weft_inode *wi = op->held->wi;
	struct weft_use *use = op->context;

	spin_lock(&wi->lock);
	if (!op->error) {
		wi->lingers_left = use->flags & WEFT_USE_LINGER ? USES_PER_TURN : 0;
		admit(wi, use);
	}
	spin_unlock(&wi->lock);
}

static void end_preparing(struct weft_inode *wi, const struct weft_use *use)
{
	if (!(use->flags & WEFT_USE_OBJECTS))
		return;
	spin_lock(&wi->lock);
	wi->preparing--;
	weft_activate(wi);
	spin_unlock(&wi->lock);
	if (READ_ONCE(wi->migrating))
		wake_up_all(&wi->wait);
}

static void lease_abandoned(struct weft_op *op)
{
	struct weft_use *use = op->context;

	end_preparing(op->held->wi, use);
	if (use->mode != WEFT_NONE)
		weft_use_end(op->held->wi, use);
}

static void describe_write(struct weft_op *op, struct weft_inode *wi, const struct weft_use *use)
{
	u64 start = min_t(u64, use->start, MAX_LFS_FILESIZE - 1);
	struct weft_want *want = weft_op_record(op);
	u32 target = xchg(&wi->full_ost, 0);
	struct weft_full_ost *full;

	want->start = cpu_to_le64(start);
	want->end = cpu_to_le64(min_t(u64, start + use->length, MAX_LFS_FILESIZE));
	if (!target)
		return;
	full = weft_write(&op->call.body, WEFT_REC_FULL_OST, sizeof(*full), NULL, 0);
	full->index = cpu_to_le32(WEFT_TARGET_INDEX(target));
}

/* Leaves use->mode NONE if the grant was gone again by the time that it arrived. */
static int ask_for_use(struct weft_inode *wi, struct weft_use *use)
{
	u32 flags = (use->flags & WEFT_USE_OBJECTS ? WEFT_WANT_PREPARE : 0) |
		    (may_stay_inline(wi, use) ? WEFT_WANT_MAY_INLINE : 0) |
		    (use->flags & WEFT_USE_MAY_DIRECT ? WEFT_WANT_MAY_DIRECT : 0) |
		    (use->flags & WEFT_USE_IDENTITY ? WEFT_WANT_IDENTITY : 0);
	struct weft_op *op = lease_op(wi->session, wi->vfs.i_ino,
				      use->flags & WEFT_USE_WRITE ? WEFT_WRITE : WEFT_READ, flags);
	int error;

	if (!op) {
		end_preparing(wi, use);
		return -ENOMEM;
	}
	if (use->flags & WEFT_USE_OBJECTS)
		describe_write(op, wi, use);
	weft_capability_write(&op->call.body, wi);
	*(struct weft_use *)op->context = *use;
	op->on_answer = lease_answered;
	op->on_abandon = lease_abandoned;
	weft_op_hold(op, &wi->vfs, 0);
	error = ask(op);
	if (op->seen) {
		*use = *(struct weft_use *)op->context;
		end_preparing(wi, use);
		if (error && use->mode != WEFT_NONE)
			weft_use_end(wi, use);
	}
	weft_op_put(op);
	return error;
}

static int acquire(struct weft_inode *wi, struct weft_use *use)
{
	unsigned long start = jiffies;
	bool asked = false;
	int error = 0;

	use->mode = WEFT_NONE;
	use->lingers = false;
	while (!error && use->mode == WEFT_NONE) {
		bool usable = use->flags & WEFT_USE_IDENTITY ? weft_inode_holds(wi, WEFT_IDENTITY) :
							       weft_session_is_trusted(wi->session);

		spin_lock(&wi->lock);
		if (usable && admit(wi, use)) {
			spin_unlock(&wi->lock);
		} else if (must_wait(wi, use)) {
			spin_unlock(&wi->lock);
			error = wait_event_killable(wi->wait, !must_wait(wi, use)) ? -EINTR : 0;
		} else {
			if (use->flags & WEFT_USE_OBJECTS)
				wi->preparing++;
			spin_unlock(&wi->lock);
			error = ask_for_use(wi, use);
			asked = true;
		}
	}
	/* A reader that follows a log must not have its writer spend its time on handing over. */
	if (asked && use->flags & WEFT_USE_APPEND)
		WRITE_ONCE(wi->turn_until,
			   jiffies + min_t(long, (jiffies - start) * TURN_PER_WAIT, MAX_TURN));
	return error;
}

/* Returns 0, an error, or 1 if the use has to begin again. */
static int make_ready(struct weft_inode *wi, struct weft_use *use)
{
	int error = weft_size_prepare(wi, use);
	bool placed = true;

	if (error || use->stays_inline)
		return error;
	if (weft_is_inline(wi) && use->flags & WEFT_USE_OBJECTS)
		return weft_outgrow(wi, use);
	if (weft_is_inline(wi) && use->flags & WEFT_USE_NOT_INLINE) {
		use->flags |= WEFT_USE_OBJECTS;
		use->start = 0;
		use->length = 1;
		return 1;
	}
	if (use->flags & WEFT_USE_APPEND) {
		spin_lock(&wi->lock);
		placed = is_placed(wi, use);
		spin_unlock(&wi->lock);
	}
	return !placed;
}

static void note_writer(struct weft_inode *wi)
{
	struct weft_actor actor;

	weft_actor_of_current(&weft_mount_of(wi)->jobs, &actor);
	spin_lock(&wi->lock);
	wi->writer = actor;
	spin_unlock(&wi->lock);
}

int weft_use_begin(struct weft_inode *wi, struct weft_use *use)
{
	int result;

	do {
		result = acquire(wi, use);
		if (result)
			return result;
		if (use->flags & WEFT_USE_WRITE && !(use->flags & WEFT_USE_UNNAMED))
			note_writer(wi);
		result = make_ready(wi, use);
		if (result)
			weft_use_end(wi, use);
	} while (result > 0);
	return result;
}

struct weft_use weft_use_copy(struct weft_inode *wi, const struct weft_use *use)
{
	struct weft_use copy = *use;

	copy.lingers = false;
	spin_lock(&wi->lock);
	wi->users++;
	if (use->flags & WEFT_USE_WRITE)
		wi->writers++;
	spin_unlock(&wi->lock);
	return copy;
}

void weft_use_end(struct weft_inode *wi, const struct weft_use *use)
{
	bool wake;

	spin_lock(&wi->lock);
	wi->users--;
	if (use->flags & WEFT_USE_WRITE)
		wi->writers--;
	if (use->lingers) {
		wi->lingerers--;
		wi->hold_until = jiffies + MIN_HOLD;
	}
	wake = wi->lease[WEFT_CONTENT].recalled || wi->migrating;
	spin_unlock(&wi->lock);
	if (wake)
		wake_up_all(&wi->wait);
}

void weft_use_abandon(struct weft_inode *wi)
{
	weft_background_begin(weft_mount_of(wi));
	ihold(&wi->vfs);
	spin_lock(&wi->lock);
	wi->abandoned++;
	spin_unlock(&wi->lock);
}

void weft_use_abandoned_end(struct weft_inode *wi)
{
	spin_lock(&wi->lock);
	wi->abandoned--;
	spin_unlock(&wi->lock);
	wake_up_all(&wi->wait);
	weft_inode_put_background(wi);
}
