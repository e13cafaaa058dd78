// SPDX-License-Identifier: GPL-2.0-or-later
/* An OST as a follower: it makes the primary's changes, and tells what it has. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/mirror.h"
#include "servers/ost/crc.h"
#include "servers/ost/fence.h"
#include "servers/ost/hold.h"
#include "servers/ost/inventory.h"
#include "servers/ost/marks.h"

#define KNOWN_FLAGS (WEFT_CHANGE_COPIES | WEFT_CHANGE_RESIZES | WEFT_CHANGE_DAMAGED)

struct follower {
	struct weft_store store;
	struct weft_jobs jobs;
	struct weft_loop *digester;
	char *buffer; /* the digester's */
	atomic_uint nr_requests;
};

struct request {
	struct weft_job job;
	struct follower *follower;
	struct wnet_incoming *incoming;
};

static const struct weft_object_change *change_in(const struct wnet_incoming *incoming)
{
	return weft_find(incoming->body, incoming->body_size, WEFT_REC_OBJECT_CHANGE,
			 sizeof(struct weft_object_change));
}

static void digest(void *context, struct wnet_incoming *incoming)
{
	const struct weft_object_change *range = change_in(incoming);
	uint64_t offset = le64_to_cpu(range->offset), length = le64_to_cpu(range->length);
	struct follower *follower = context;
	struct weft_digests digests = {};
	struct weft_hold hold;
	int error;

	if (!length || length > WEFT_MAX_DIGESTS * WEFT_DIGEST_CHUNK || offset > INT64_MAX ||
	    (offset | length) % WEFT_DIGEST_CHUNK)
		error = -EINVAL;
	else
		error = weft_hold(&hold, &follower->jobs, &range->object, 0, 0, false);
	if (error) {
		wnet_reply(incoming, error, NULL, 0, 0);
		return;
	}
	/* The whole object, for its size. The rest must not keep all of it waiting. */
	digests.size = cpu_to_le64(hold.file ? hold.file->size : WEFT_NO_DATA);
	digests.next_data = cpu_to_le64(weft_hold_next_data(&hold, offset + length));
	weft_hold_release(&hold);
	for (size_t i = 0; !error && i < length / WEFT_DIGEST_CHUNK; i++) {
		uint64_t at = offset + i * WEFT_DIGEST_CHUNK;

		if (!hold.file || at >= le64_to_cpu(digests.size))
			break;
		error = weft_hold(&hold, &follower->jobs, &range->object, at, WEFT_DIGEST_CHUNK,
				  false);
		if (error)
			break;
		digests.of[i] = weft_hold_digest(&hold, follower->buffer, at);
		/* A follower is not read, and the next scrub is to see its disk. */
		if (hold.file)
			posix_fadvise(hold.file->fd, at, WEFT_DIGEST_CHUNK, POSIX_FADV_DONTNEED);
		weft_hold_release(&hold);
	}
	if (error)
		wnet_reply(incoming, error, NULL, 0, 0);
	else
		weft_reply_record(incoming, WEFT_REC_DIGESTS, &digests, sizeof(digests), 0);
}

static int answer(struct weft_io *io)
{
	struct request *request = container_of(io, struct request, job.io);
	const struct weft_job *job = &request->job;

	request->follower->nr_requests--;
	wnet_reply(request->incoming, job->status, NULL, 0, job->status ? 0 : job->bytes_read);
	free(request);
	return 0;
}

static void job_ended(struct weft_job *job)
{
	job->io = (struct weft_io){ .call = answer };
	weft_disk_run_here(container_of(job, struct request, job)->follower->jobs.disk, &job->io);
}

static struct request *new_request(struct follower *follower, struct wnet_incoming *incoming,
				   const struct weft_link_head *link)
{
	struct request *request = weft_alloc(sizeof(*request));

	follower->nr_requests++;
	request->follower = follower;
	request->incoming = incoming;
	request->job.generation = le64_to_cpu(link->generation);
	request->job.ended = job_ended;
	return request;
}

static int check_change(const struct wnet_incoming *incoming,
			const struct weft_object_change *change)
{
	uint64_t offset = le64_to_cpu(change->offset), length = le64_to_cpu(change->length);
	uint32_t opcode = le32_to_cpu(change->opcode), flags = le32_to_cpu(change->flags);
	bool adds = opcode == WEFT_OP_ALLOCATE || (opcode == WEFT_OP_WRITE && length);

	if (incoming->opcode == WEFT_OP_FETCH)
		return length > incoming->bulk_room || flags ? -EINVAL : 0;
	if (!weft_opcode_is_change(opcode) || flags & ~KNOWN_FLAGS)
		return -EOPNOTSUPP;
	if ((opcode == WEFT_OP_WRITE && length != incoming->bulk_size) ||
	    (flags & WEFT_CHANGE_RESIZES && (opcode != WEFT_OP_CUT || offset > INT64_MAX)) ||
	    (flags & WEFT_CHANGE_DAMAGED && (opcode != WEFT_OP_WRITE || !length)))
		return -EINVAL;
	/* An object's bytes are checked as their sums are made. */
	if (incoming->check_bulk && weft_is_own_file(&change->object) &&
	    weft_crc_extend(0, incoming->bulk, incoming->bulk_size) != incoming->bulk_crc)
		return -WEFT_EGARBLED;
	return adds && (offset > INT64_MAX || length > INT64_MAX - offset) ? -EFBIG : 0;
}

static void start_job(struct follower *follower, struct wnet_incoming *incoming,
		      const struct weft_link_head *link, const struct weft_object_change *change)
{
	struct weft_job *job = &new_request(follower, incoming, link)->job;
	uint32_t flags = le32_to_cpu(change->flags);

	job->must_exist = incoming->opcode == WEFT_OP_FETCH;
	job->opcode = job->must_exist ? WEFT_OP_READ : le32_to_cpu(change->opcode);
	job->offset = le64_to_cpu(change->offset);
	job->length = le64_to_cpu(change->length);
	job->data = incoming->bulk;
	job->has_crc = job->opcode == WEFT_OP_WRITE && !weft_is_own_file(&change->object);
	job->crc = incoming->bulk_crc;
	job->is_copy = flags & WEFT_CHANGE_COPIES;
	job->resizes = flags & WEFT_CHANGE_RESIZES;
	job->is_damaged = flags & WEFT_CHANGE_DAMAGED;
	weft_job_start(&follower->jobs, job, &change->object);
}

static void add_marks(struct weft_io *io)
{
	struct request *request = container_of(io, struct request, job.io);
	struct weft_marks *marks = request->follower->jobs.marks;
	const struct weft_mark *list = request->incoming->bulk;
	bool are_durable = true;

	for (size_t i = 0; !io->error && i < request->incoming->bulk_size / sizeof(*list); i++)
		are_durable &= weft_marks_set(marks, &list[i], request->job.generation);
	request->job.status = io->error;
	io->done = add_marks;
	if (are_durable)
		job_ended(&request->job);
	else
		weft_marks_wait(marks, io);
}

static void list_marks(struct follower *follower, struct wnet_incoming *incoming,
		       const struct weft_bookmark *from)
{
	uint32_t position = le32_to_cpu(from->part);
	size_t count = weft_marks_list(follower->jobs.marks, &position, incoming->bulk,
				       incoming->bulk_room / sizeof(struct weft_mark));

	weft_reply_record(incoming, WEFT_REC_BOOKMARK,
			  &(struct weft_bookmark){ .part = cpu_to_le32(position) },
			  sizeof(struct weft_bookmark), count * sizeof(struct weft_mark));
}

static void take_request(void *context, struct wnet_incoming *incoming,
			 const struct weft_link_head *link)
{
	const struct weft_bookmark *place =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_BOOKMARK, sizeof(*place));
	const struct weft_object_change *change = change_in(incoming);
	struct follower *follower = context;
	unsigned int opcode = incoming->opcode;
	int error = 0;

	weft_disk_lock(follower->jobs.disk);
	if (opcode == WEFT_OP_LIST_COPIES) {
		weft_inventory_request(&follower->store, follower->jobs.disk, incoming);
	} else if (opcode == WEFT_OP_ADD_MARKS) {
		add_marks(&new_request(follower, incoming, link)->job.io);
	} else if (opcode == WEFT_OP_LIST_MARKS && place) {
		list_marks(follower, incoming, place);
	} else if (opcode == WEFT_OP_DIGEST && change) {
		weft_loop_post_request(follower->digester, incoming);
	} else if ((opcode == WEFT_OP_CHANGE_OBJECT || opcode == WEFT_OP_FETCH) && change) {
		error = check_change(incoming, change);
		if (!error)
			start_job(follower, incoming, link, change);
	} else {
		error = -EOPNOTSUPP;
	}
	weft_disk_unlock(follower->jobs.disk);
	if (error)
		wnet_reply(incoming, error, NULL, 0, 0);
}

static void forget(void *context, uint64_t generation)
{
	struct follower *follower = context;

	weft_disk_lock(follower->jobs.disk);
	weft_marks_forget(follower->jobs.marks, generation);
	weft_disk_unlock(follower->jobs.disk);
}

static bool is_busy(void *context)
{
	return ((struct follower *)context)->nr_requests;
}

static int check(void *context, const struct weft_target_config *config)
{
	struct weft_disk *disk = ((struct follower *)context)->jobs.disk;
	struct weft_ost_sessions sessions;
	struct weft_fences fences;
	struct weft_ledger ledger;
	int error;

	weft_ost_sessions_init(&sessions);
	error = weft_fences_open(&fences, config->path, config->name, disk, &sessions);
	if (!error)
		weft_fences_close(&fences);
	error = error ?: weft_ledger_open(&ledger, config->path, config->name, disk, &sessions, 0);
	if (!error)
		weft_ledger_close(&ledger);
	weft_ost_sessions_destroy(&sessions);
	return error;
}

static void stop(void *context)
{
	struct follower *follower = context;

	if (follower->digester)
		weft_loop_stop(follower->digester);
	weft_jobs_stop(&follower->jobs);
	weft_jobs_destroy(&follower->jobs);
	weft_store_close(&follower->store, !follower->jobs.sync_failed);
	free(follower->buffer);
	free(follower);
}

static int open_follower(const struct weft_target_config *config, void **result)
{
	struct follower *follower = weft_alloc(sizeof(*follower));
	struct weft_loop_config loop = { "digester", digest, NULL, follower };
	int error = weft_store_open(&follower->store, config->path);

	if (error) {
		free(follower);
		return error;
	}
	/* A job that made it would sync the wrong directory. Opening the marks syncs this one. */
	mknodat(follower->store.top, WEFT_LEDGER_FILE, S_IFREG | 0600, 0);
	weft_jobs_start(&follower->jobs, config->name, &follower->store, config->descriptors);
	error = weft_marks_open(config->path, follower->jobs.disk, &follower->jobs.marks);
	if (error) {
		stop(follower);
		return error;
	}
	follower->buffer = weft_alloc(WEFT_DIGEST_CHUNK);
	follower->digester = weft_loop_start(&loop);
	*result = follower;
	return 0;
}

const struct weft_follower_ops weft_ost_follower_ops = { open_follower, take_request, forget,
							 is_busy,	stop,	      check };
