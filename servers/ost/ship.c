// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/ship.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/mirror.h"
#include "servers/ost/marks.h"

struct weft_shipment {
	struct weft_update update;
	struct weft_io io;
	struct weft_job *job;
	void (*then)(struct weft_job *job);
	bool is_sent, has_arrived;
};

static_assert(WNET_MAX_BULK <= WEFT_DIGEST_CHUNK, "a write ends within its first byte's mark");

static bool needs_marks(const struct weft_job *job)
{
	return job->jobs->marks && !job->is_copy &&
	       (weft_opcode_is_change(job->opcode) || job->opcode == WEFT_OP_MOVE);
}

static uint64_t region_of(const struct weft_job *job)
{
	bool is_short_punch = job->opcode == WEFT_OP_PUNCH && job->length <= WEFT_DIGEST_CHUNK;

	if (job->opcode == WEFT_OP_WRITE || job->opcode == WEFT_OP_ALLOCATE || is_short_punch)
		return job->offset / WEFT_REGION_SIZE;
	return WEFT_WHOLE_OBJECT;
}

bool weft_ship_is_marked(struct weft_job *job)
{
	struct weft_mark mark = { job->object->id, cpu_to_le64(region_of(job)) };
	bool is_marked;

	if (!needs_marks(job))
		return true;
	is_marked = weft_marks_set(job->jobs->marks, &mark, job->generation);
	if (job->opcode != WEFT_OP_MOVE)
		return is_marked;
	mark.object = *job->new_id;
	return weft_marks_set(job->jobs->marks, &mark, job->generation) && is_marked;
}

void weft_ship_begin(struct weft_job *job)
{
	if (needs_marks(job) && job->jobs->mirror) {
		job->shipment = weft_alloc(sizeof(*job->shipment));
		job->shipment->job = job;
		job->shipment->update.is_kept = true;
		weft_mirror_begin(job->jobs->mirror, &job->shipment->update);
		job->generation = job->shipment->update.generation;
	}
	/* Already now, so that a catch-up which starts before its turn finds the mark. */
	weft_ship_is_marked(job);
}

static void arrived(struct weft_io *io)
{
	struct weft_shipment *shipment = container_of(io, struct weft_shipment, io);
	struct weft_job *job = shipment->job;

	job->status = shipment->update.status ?: job->status;
	shipment->has_arrived = true;
	if (shipment->then)
		shipment->then(job);
}

static void update_ended(struct weft_update *update)
{
	struct weft_shipment *shipment = container_of(update, struct weft_shipment, update);

	weft_disk_arrive(shipment->job->jobs->disk, &shipment->io);
}

static void describe(const struct weft_job *job, enum weft_opcode opcode, uint64_t length)
{
	struct weft_update *update = &job->shipment->update;
	struct weft_object_change *change =
		weft_update_add(update, WEFT_REC_OBJECT_CHANGE, sizeof(*change));

	change->object = job->object->id;
	change->offset = cpu_to_le64(job->offset);
	change->length = cpu_to_le64(length);
	change->opcode = cpu_to_le32(opcode);
	update->opcode = WEFT_OP_CHANGE_OBJECT;
	update->flags = WNET_BULK_OUT;
	update->bulk = job->data;
	update->bulk_size = opcode == WEFT_OP_WRITE ? length : 0;
	/* So the follower checks the bytes against the client's own sum. */
	if (job->sums && length == job->length)
		update->known_crc = &job->crc;
}

/* Whether a job that failed so has left the object's bytes alone, but for what it has written. */
static bool was_refused(const struct weft_job *job)
{
	bool adds = job->opcode == WEFT_OP_WRITE || job->opcode == WEFT_OP_ALLOCATE;

	if (job->cause == -ENOSPC || job->cause == -EDQUOT)
		return adds;
	return !job->cause || job->cause == -EFBIG || job->cause == -EOPNOTSUPP ||
	       job->cause == -EUCLEAN || job->cause == -ENOENT || job->cause == -EMFILE;
}

void weft_ship_send(struct weft_job *job)
{
	struct weft_shipment *shipment = job->shipment;

	if (!shipment || shipment->is_sent)
		return;
	/* A follower that is catching up could not move what it does not have yet. */
	if (job->opcode == WEFT_OP_MOVE || (job->status && !was_refused(job)))
		shipment->update.diverges = true;
	else if (!job->status)
		describe(job, job->opcode, job->length);
	else if (job->object->file.fd >= 0)
		describe(job, WEFT_OP_WRITE, job->bytes_written);
	if (job->cause == -EIO || job->cause == -EROFS)
		weft_mirror_give_up(job->jobs->mirror);
	shipment->is_sent = true;
	shipment->io.done = arrived;
	shipment->update.done = update_ended;
	weft_disk_expect(job->jobs->disk);
	weft_mirror_send(&shipment->update);
}

bool weft_ship_waits(struct weft_job *job, void (*then)(struct weft_job *job))
{
	if (!job->shipment || job->shipment->has_arrived)
		return false;
	weft_ship_send(job);
	job->shipment->then = then;
	return true;
}

void weft_ship_end(struct weft_job *job)
{
	if (job->shipment)
		weft_mirror_end(&job->shipment->update);
	free(job->shipment);
	job->shipment = NULL;
}
