// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A job waits for the earlier ones on its object that it conflicts with, and a
 * change stays in the way until it is durable. So nobody sees what a power cut
 * could take back, while jobs on other bytes of the object run side by side.
 *
 *   turn -> open -> read, write, call or destroy -> sync the file -> sync its directory
 *        -> store a write's sums -> mark an early one in the ledger
 *
 * With replicas a change first waits for its mark, and goes to the followers during its sync.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/mirror.h"
#include "servers/ost/direct.h"
#include "servers/ost/job.h"
#include "servers/ost/marks.h"
#include "servers/ost/seal.h"
#include "servers/ost/ship.h"

#define MAX_THREADS 32
#define MAX_IDLE_FILES 4096
#define SMALL_COPY (64 << 10) /* takes about as long as waking a thread */
#define SMALL_SEND (32 << 10) /* below it, a copy costs less than sendfile()'s system calls */
#define UNHURRIED_MS 100
#define MAX_UNHURRIED 32 /* well below the slots of one client */
#define TICK_MS 50 /* well above how far the kernel's file times lag */

static void take_turn(struct weft_job *job);
static void wake_later(struct weft_jobs *jobs);

static struct weft_job *job_of(struct weft_io *io)
{
	return container_of(io, struct weft_job, io);
}

static bool is_transfer(const struct weft_job *job)
{
	return job->opcode == WEFT_OP_READ || job->opcode == WEFT_OP_WRITE;
}

/* Whether it touches only the bytes of its range. */
static bool has_range(const struct weft_job *job)
{
	return is_transfer(job) || job->opcode == WEFT_OP_SEAL || job->opcode == WEFT_OP_SCRUB ||
	       (job->opcode == WEFT_OP_HOLD && job->length);
}

static bool alters(const struct weft_job *job)
{
	return weft_opcode_is_change(job->opcode) || job->opcode == WEFT_OP_SEAL ||
	       job->opcode == WEFT_OP_MOVE || job->seals || job->holds_alone;
}

static bool creates(const struct weft_job *job)
{
	return !job->must_exist &&
	       (job->opcode == WEFT_OP_WRITE || job->opcode == WEFT_OP_ALLOCATE || job->resizes);
}

static void submit(struct weft_job *job, bool here)
{
	if (here)
		weft_disk_run_here(job->jobs->disk, &job->io);
	else
		weft_disk_submit(job->jobs->disk, &job->io);
}

static void call(struct weft_job *job, int (*function)(struct weft_io *io),
		 void (*done)(struct weft_io *io), bool here)
{
	job->io = (struct weft_io){ .call = function, .done = done };
	submit(job, here);
}

/* Keeps the first error. One that is the server's trouble is logged, and reads EIO. */
static void fail(struct weft_job *job, int error, const char *action)
{
	char path[WEFT_OBJECT_PATH_SIZE];
	uint64_t now;

	if (!error || job->status)
		return;
	job->cause = error;
	if (error == -ENOSPC || error == -EDQUOT || error == -EFBIG || error == -EOPNOTSUPP) {
		job->status = error;
		return;
	}
	job->status = -EIO;
	now = weft_now_ms();
	if (now - job->jobs->logged_ms < 1000)
		return;
	job->jobs->logged_ms = now;
	weft_store_path(&job->object->id, path);
	weft_log("%s: cannot %s object %s: %s", job->jobs->name, action, path,
		 error == -EBADMSG || error == -EUCLEAN ? "it does not match its checksums" :
							  strerror(-error));
}

/* A loop where recursion would be as deep as the object's queue is long. */
static void run_runnable(struct weft_jobs *jobs)
{
	struct weft_job *job;

	if (jobs->running)
		return;
	jobs->running = true;
	while ((job = STAILQ_FIRST(&jobs->runnable))) {
		STAILQ_REMOVE_HEAD(&jobs->runnable, queue_link);
		take_turn(job);
	}
	jobs->running = false;
}

static void finish(struct weft_job *job)
{
	struct weft_object *object = job->object;
	struct weft_jobs *jobs = job->jobs;

	if (weft_ship_waits(job, finish))
		return;
	weft_ship_end(job);
	if (!is_transfer(job) && job->info.flags)
		jobs->described_ms = weft_now_ms();
	TAILQ_REMOVE(&object->jobs, job, object_link);
	object->nr_changes -= alters(job);
	weft_object_put(&jobs->objects, object);
	STAILQ_CONCAT(&jobs->runnable, &job->blocked);
	free(job->sums);
	job->ended(job);
	weft_seal_due(jobs);
	if (jobs->nr_unsealed)
		wake_later(jobs);
	run_runnable(jobs);
}

void weft_job_finish(struct weft_job *job)
{
	finish(job);
}

static void marked(struct weft_io *io)
{
	finish(job_of(io));
}

static void mark(struct weft_job *job)
{
	if (weft_ship_waits(job, mark))
		return;
	if (!job->visible || job->status) {
		finish(job);
		return;
	}
	job->io = (struct weft_io){ .done = marked };
	weft_ledger_mark(&job->jobs->ledger, job->caller, &job->io);
}

static size_t whole_blocks(const struct weft_job *job)
{
	uint64_t first = weft_blocks_up_to(job->offset);

	return MAX((job->offset + job->length) / WEFT_BLOCK, first) - first;
}

static int store_sums(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	weft_sums_store(job->jobs->store, &job->object->id, &job->object->file,
			weft_blocks_up_to(job->offset), job->sums, whole_blocks(job));
	return 0;
}

static int store_damage(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	weft_sums_spoil(job->jobs->store, &job->object->id, &job->object->file,
			job->offset / WEFT_BLOCK);
	return 0;
}

static void sums_stored(struct weft_io *io)
{
	mark(job_of(io));
}

static void finish_durable(struct weft_job *job)
{
	bool cuts = job->opcode == WEFT_OP_CUT || job->opcode == WEFT_OP_PUNCH;

	if (!job->status && (job->sums || (cuts && job->object->file.sums >= 0))) {
		weft_seal_later(job->jobs, job->object, job->offset);
		if (job->opcode != WEFT_OP_CUT && job->length <= UINT64_MAX - job->offset)
			weft_seal_later(job->jobs, job->object, job->offset + job->length);
	}
	if (!job->status && job->is_damaged)
		call(job, store_damage, sums_stored, false);
	else if (!job->status && job->sums && whole_blocks(job))
		call(job, store_sums, sums_stored, job->jobs->store->in_memory);
	else
		mark(job);
}

static void fail_sync(struct weft_job *job, int error)
{
	char path[WEFT_OBJECT_PATH_SIZE];

	job->jobs->sync_failed = true;
	weft_mirror_give_up(job->jobs->mirror);
	job->status = error == -ENOSPC || error == -EDQUOT ? error : -EIO;
	weft_store_path(&job->object->id, path);
	weft_log("%s: cannot sync object %s: %s; it is refused until weftd restarts",
		 job->jobs->name, path, strerror(-error));
}

static void directory_synced(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	if (job->opcode == WEFT_OP_DESTROY) {
		fail(job, io->error, "sync the removal of");
	} else if (io->error) {
		job->object->sync.error = io->error;
		fail_sync(job, io->error);
	} else {
		job->object->file.created = false;
	}
	finish_durable(job);
}

static void sync_directory(struct weft_job *job)
{
	unsigned int directory = weft_store_directory_of(&job->object->id);

	job->io = (struct weft_io){ .done = directory_synced };
	weft_sync_join(&job->jobs->directories[directory], &job->io);
}

static void file_synced(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	if (io->error)
		fail_sync(job, io->error);
	if (!io->error && job->object->file.created)
		sync_directory(job);
	else
		finish_durable(job);
}

/* Also after a failure, which may have changed a part of the file. */
static void sync_file(struct weft_job *job)
{
	weft_ship_send(job);
	/* What the file of sums holds is now unknown. */
	if (job->sums_error) {
		job->object->sync.error = job->sums_error;
		fail_sync(job, job->sums_error);
		finish(job);
		return;
	}
	if (job->jobs->store->in_memory) {
		finish_durable(job);
		return;
	}
	job->io = (struct weft_io){
		.kind = job->opcode == WEFT_OP_WRITE ? WEFT_IO_SYNC_DATA : WEFT_IO_SYNC,
		.fd = job->object->file.fd,
		.done = file_synced,
	};
	weft_sync_join(&job->object->sync, &job->io);
}

void weft_jobs_hurry(struct weft_jobs *jobs)
{
	struct weft_job_queue due = STAILQ_HEAD_INITIALIZER(due);
	struct weft_job *job;

	STAILQ_CONCAT(&due, &jobs->unhurried);
	jobs->nr_unhurried = 0;
	STAILQ_FOREACH(job, &due, queue_link)
		job->object->sync.expected++;
	while ((job = STAILQ_FIRST(&due))) {
		STAILQ_REMOVE_HEAD(&due, queue_link);
		job->object->sync.expected--;
		sync_file(job);
	}
}

static int nap(struct weft_io *io)
{
	(void)io;
	usleep(UNHURRIED_MS * 1000);
	return 0;
}

static void napped(struct weft_io *io)
{
	struct weft_jobs *jobs = container_of(io, struct weft_jobs, nap);

	jobs->napping = false;
	weft_jobs_hurry(jobs);
	weft_seal_due(jobs);
	if (jobs->nr_unsealed)
		wake_later(jobs);
}

static void wake_later(struct weft_jobs *jobs)
{
	if (jobs->napping)
		return;
	jobs->napping = true;
	jobs->nap = (struct weft_io){ .call = nap, .done = napped };
	weft_disk_submit(jobs->disk, &jobs->nap);
}

/* Nobody waits for an early write, until a job meets it or its client says so. */
static void end_write(struct weft_job *job)
{
	struct weft_jobs *jobs = job->jobs;

	if (!job->visible || job->status) {
		sync_file(job);
		return;
	}
	job->visible(job);
	STAILQ_INSERT_TAIL(&jobs->unhurried, job, queue_link);
	if (++jobs->nr_unhurried == MAX_UNHURRIED || !STAILQ_EMPTY(&job->blocked))
		weft_jobs_hurry(jobs);
	else
		wake_later(jobs);
}

static int stamp(struct weft_io *io)
{
	return weft_store_stamp(job_of(io)->object->file.fd);
}

static void stamped(struct weft_io *io)
{
	fail(job_of(io), io->error, "set the time of");
	end_write(job_of(io));
}

static void written(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_object_file *file = &job->object->file;

	job->bytes_written = io->transferred;
	if (io->transferred)
		file->size = MAX(file->size, job->offset + io->transferred);
	if (io->error == -WEFT_EGARBLED && job->has_crc) {
		job->status = io->error;
		finish(job);
		return;
	}
	fail(job, io->error, "write");

	/* Within a tick of an mtime that was told, the kernel's own could be the same again. */
	if (job->started_ms < job->jobs->described_ms + TICK_MS)
		call(job, stamp, stamped, job->jobs->store->in_memory);
	else
		end_write(job);
}

static void prepare_transfer(struct weft_job *job, enum weft_io_kind kind, size_t size,
			     void (*done)(struct weft_io *io))
{
	job->io = (struct weft_io){
		.kind = kind,
		.fd = job->object->file.fd,
		.buffer = job->data,
		.size = size,
		.offset = job->offset,
		.done = done,
	};
}

static int prepare_change(struct weft_job *job)
{
	uint64_t length = job->opcode == WEFT_OP_CUT ? UINT64_MAX : job->length;
	struct weft_object_file *file = &job->object->file;

	if (job->no_new_blocks &&
	    !weft_store_has_blocks(file->fd, job->offset, job->offset + length))
		return -ENOSPC;
	if (job->opcode == WEFT_OP_ALLOCATE)
		return 0;
	if (!job->is_copy && weft_sums_check_edges(file, job->offset, length))
		return -EUCLEAN;
	job->sums_error = weft_sums_remove(job->jobs->store, file, job->offset, length);
	return job->sums_error ? -EIO : 0;
}

static int write_with_sums(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_transfer bulk = { job->data, job->offset, job->length, 0 };
	struct weft_sum *sums = job->has_crc ? weft_sums_compute(&bulk) : NULL;
	int error;

	if (sums && bulk.crc != job->crc) {
		free(sums);
		return -WEFT_EGARBLED;
	}
	job->sums = sums;
	error = prepare_change(job);
	if (error)
		return error;
	io->kind = WEFT_IO_WRITE;
	weft_io_perform(io);
	/* XFS's word for its own damage. */
	return io->error == -WEFT_EGARBLED ? -EIO : io->error;
}

static void start_write(struct weft_job *job)
{
	job->started_ms = weft_now_ms();
	prepare_transfer(job, WEFT_IO_WRITE, job->length, written);
	/* For most filesystems io_uring passes a write on to a thread, and to one for each file. */
	job->io.in_thread = job->visible || job->length > SMALL_COPY;
	if (job->has_crc || job->no_new_blocks ||
	    weft_sums_reach(&job->object->file, job->offset)) {
		job->io.kind = WEFT_IO_CALL;
		job->io.call = write_with_sums;
	}
	if (job->length)
		submit(job, job->jobs->store->in_memory && job->length <= job->jobs->max_copy_here);
	else
		sync_file(job);
}

static int verify(struct weft_job *job, bool cached)
{
	struct weft_transfer bulk = { job->data, job->offset, job->bytes_read, 0 };
	int error = weft_sums_verify(&job->object->file, &bulk, job->length, cached);

	job->crc = bulk.crc;
	return error;
}

static int verify_cached(struct weft_io *io)
{
	return verify(job_of(io), true);
}

static int verify_slowly(struct weft_io *io)
{
	return verify(job_of(io), false);
}

static void verified(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	if (io->error == -EAGAIN && io->call == verify_cached) {
		call(job, verify_slowly, verified, false);
		return;
	}
	job->has_crc = !io->error;
	fail(job, io->error, "verify");
	finish(job);
}

static int read_directly(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	uint64_t start = weft_now_ms();

	io->kind = WEFT_IO_READ;
	weft_direct_read(job->jobs->store, &job->object->id, io);
	job->disk_ms = weft_now_ms() - start;
	return io->error;
}

static void was_read(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	bool small = io->transferred <= job->jobs->max_copy_here;

	job->bytes_read = io->transferred;
	fail(job, io->error, "read");
	if (job->status || job->sent_file || !job->length ||
	    !weft_sums_reach(&job->object->file, job->offset))
		finish(job);
	else
		call(job, small && !job->jobs->store->in_memory ? verify_cached : verify_slowly,
		     verified, small || io->call == read_directly);
}

static void was_read_directly(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	weft_pace_ended(&job->jobs->pace, &job->object->large_reads, job->disk_ms);
	was_read(io);
}

static int read_cached(struct weft_io *io)
{
	struct iovec vector = { io->buffer, io->size };
	ssize_t count = preadv2(io->fd, &vector, 1, io->offset, RWF_NOWAIT);

	io->transferred = MAX(count, 0);
	return 0;
}

static void read_the_rest(struct weft_io *io)
{
	io->kind = WEFT_IO_READ;
	io->done = was_read;
	if (io->transferred < io->size)
		submit(job_of(io), false);
	else
		was_read(io);
}

/* What several clients read is worth keeping in memory. */
static bool has_one_reader(struct weft_job *job)
{
	struct weft_object *object = job->object;

	object->has_readers |= object->reader && object->reader != job->session;
	object->reader = job->session;
	return !object->has_readers;
}

static int send_file(struct weft_io *io)
{
	job_of(io)->send_file(job_of(io), io->fd, io->size);
	return 0;
}

/*
 * A socket reads its pages after the job has ended. On a disk it could then pick up
 * a later write that is not yet durable, so only memory is sent without a copy.
 */
static void start_read(struct weft_job *job)
{
	uint64_t size = job->object->file.size;
	size_t length = job->offset < size ? MIN(job->length, size - job->offset) : 0;
	bool here = length <= job->jobs->max_copy_here;

	if (!length) {
		job->io = (struct weft_io){ 0 };
		was_read(&job->io);
	} else if (job->send_file && job->jobs->store->in_memory && length >= SMALL_SEND &&
		   !weft_sums_reach(&job->object->file, job->offset)) {
		job->sent_file = true;
		prepare_transfer(job, WEFT_IO_CALL, length, was_read);
		job->io.call = send_file;
		submit(job, true);
	} else if (weft_direct_suits(job->jobs->store, job->offset, length) &&
		   has_one_reader(job)) {
		prepare_transfer(job, WEFT_IO_CALL, length, was_read_directly);
		job->io.call = read_directly;
		weft_pace_submit(&job->jobs->pace, &job->object->large_reads, &job->io);
	} else if (here && !job->jobs->store->in_memory) {
		prepare_transfer(job, WEFT_IO_CALL, length, read_the_rest);
		job->io.call = read_cached;
		submit(job, true);
	} else {
		prepare_transfer(job, WEFT_IO_READ, length, was_read);
		submit(job, here);
	}
}

static int describe(struct weft_job *job, int fd)
{
	uint64_t end = job->offset + MIN(job->length, UINT64_MAX - job->offset);
	int error = weft_store_describe(fd, job->opcode, job->offset, &job->info);

	if (job->finds_unbacked &&
	    (fd < 0 || end > INT64_MAX || !weft_store_has_blocks(fd, job->offset, end)))
		job->info.found = cpu_to_le64(job->offset);
	return error;
}

/* While this runs, no other job changes the object or its fields. */
static int operate(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_object_file *file = &job->object->file;
	int error = 0;

	if (weft_opcode_is_change(job->opcode))
		error = prepare_change(job);
	if (!error && weft_opcode_is_change(job->opcode))
		error = weft_store_change(file->fd, job->resizes ? UINT64_MAX : file->size,
					  job->opcode, job->offset, job->length);
	return describe(job, file->fd) ?: error;
}

static void operated(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	if (!weft_opcode_is_change(job->opcode)) {
		fail(job, io->error, "examine");
		finish(job);
		return;
	}
	if (job->info.flags)
		job->object->file.size = le64_to_cpu(job->info.size);
	fail(job, io->error, "change");
	sync_file(job);
}

static int check(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_object *object = job->object;

	if (job->opcode == WEFT_OP_SCRUB)
		return weft_sums_scrub(job->jobs->store, &object->id, &object->file, job->offset,
				       job->length, job->seals, &job->scrubbed);
	weft_sums_seal(job->jobs->store, &object->id, &object->file, job->data, job->nr_blocks);
	return 0;
}

static void checked(struct weft_io *io)
{
	fail(job_of(io), io->error, "scrub");
	finish(job_of(io));
}

static void use_file(struct weft_job *job)
{
	job->has_found = true;
	if (job->granted)
		job->granted(job);
	else if (job->opcode == WEFT_OP_READ)
		start_read(job);
	else if (job->opcode == WEFT_OP_WRITE)
		start_write(job);
	else if (has_range(job))
		call(job, check, checked, false);
	else
		call(job, operate, operated, job->opcode == WEFT_OP_STAT);
}

static int open_file(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	return weft_store_open_object(job->jobs->store, &job->object->id, job->open_mode,
				      &job->file);
}

static void opened(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_jobs *jobs = job->jobs;

	if (io->error && job->open_mode == WEFT_OPEN_CACHED) {
		job->open_mode = WEFT_OPEN_EXISTING;
		call(job, open_file, opened, false);
		return;
	}
	job->object->opener = NULL;
	if (!io->error) {
		job->object->file = job->file;
		STAILQ_CONCAT(&jobs->runnable, &job->blocked);
		use_file(job);
		run_runnable(jobs);
		return;
	}
	if (io->error == -ENOENT && job->granted) {
		job->granted(job);
		return;
	}
	if (io->error == -ENOENT && !job->must_exist && !creates(job))
		describe(job, -1);
	else
		fail(job, io->error, "open");
	finish(job);
}

static void start_open(struct weft_job *job)
{
	bool in_memory = job->jobs->store->in_memory;

	job->object->opener = job;
	if (creates(job))
		job->open_mode = WEFT_OPEN_CREATE;
	else
		job->open_mode = in_memory ? WEFT_OPEN_EXISTING : WEFT_OPEN_CACHED;
	call(job, open_file, opened, in_memory || job->open_mode == WEFT_OPEN_CACHED);
}

static int destroy(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	weft_store_close_object(&job->file);
	if (job->opcode == WEFT_OP_MOVE)
		return weft_store_move(job->jobs->store, &job->object->id, job->new_id);
	return weft_store_remove(job->jobs->store, &job->object->id);
}

static void destroyed(struct weft_io *io)
{
	struct weft_job *job = job_of(io);

	fail(job, io->error, "remove");
	weft_ship_send(job);
	if (!io->error)
		job->object->sync.error = 0;
	if (io->error || job->jobs->store->in_memory || job->opcode == WEFT_OP_MOVE)
		finish(job);
	else
		sync_directory(job);
}

static bool conflict(const struct weft_job *a, const struct weft_job *b)
{
	if (!alters(a) && !alters(b))
		return false;
	if (!has_range(a) || !has_range(b))
		return true;
	return a->offset < b->offset ? b->offset - a->offset < a->length :
				       a->offset - b->offset < b->length;
}

/* The latest, so that a queue of conflicting jobs wakes one by one. */
static struct weft_job *find_blocker(struct weft_job *job)
{
	struct weft_job *earlier = job;

	if (job->object->nr_changes)
		while ((earlier = TAILQ_PREV(earlier, weft_object_jobs, object_link)))
			if (conflict(earlier, job))
				return earlier;
	return job->object->opener;
}

static void marks_written(struct weft_io *io)
{
	struct weft_job *job = job_of(io);
	struct weft_jobs *jobs = job->jobs;

	fail(job, io->error, "mark");
	if (io->error) {
		finish(job);
		return;
	}
	STAILQ_INSERT_TAIL(&jobs->runnable, job, queue_link);
	run_runnable(jobs);
}

static void take_turn(struct weft_job *job)
{
	struct weft_job *blocker = find_blocker(job);
	struct weft_object *object = job->object;

	if (blocker) {
		STAILQ_INSERT_TAIL(&blocker->blocked, job, queue_link);
		if (blocker->visible)
			weft_jobs_hurry(job->jobs);
	} else if (!weft_ship_is_marked(job)) {
		job->io = (struct weft_io){ .done = marks_written };
		weft_marks_wait(job->jobs->marks, &job->io);
	} else if (job->opcode == WEFT_OP_DESTROY || job->opcode == WEFT_OP_MOVE) {
		job->file = object->file;
		object->file = WEFT_NO_FILE;
		call(job, destroy, destroyed, false);
	} else if (object->sync.error) {
		job->status = -EIO;
		finish(job);
	} else if (object->file.fd < 0) {
		start_open(job);
	} else {
		use_file(job);
	}
}

void weft_job_start_on(struct weft_jobs *jobs, struct weft_job *job, struct weft_object *object)
{
	job->jobs = jobs;
	job->object = object;
	job->scrubbed.next = cpu_to_le64(WEFT_NO_DATA);
	object->nr_changes += alters(job);
	weft_ship_begin(job);
	STAILQ_INIT(&job->blocked);
	TAILQ_INSERT_TAIL(&object->jobs, job, object_link);
	STAILQ_INSERT_TAIL(&jobs->runnable, job, queue_link);
	run_runnable(jobs);
}

void weft_job_start(struct weft_jobs *jobs, struct weft_job *job, const struct weft_object_id *id)
{
	weft_job_start_on(jobs, job, weft_object_get(&jobs->objects, id));
}

static unsigned int count_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}

void weft_jobs_start(struct weft_jobs *jobs, const char *name, const struct weft_store *store,
		     unsigned int descriptors)
{
	unsigned int cpus = count_cpus(), i;
	/*
	 * Memory never waits, and io_uring would only pass tmpfs's copies to threads of its own.
	 * One thread may be napping.
	 */
	struct weft_disk *disk =
		weft_disk_start(name, !store->in_memory,
				store->in_memory ? MIN(cpus + 1, MAX_THREADS) : MAX_THREADS);

	jobs->name = name;
	jobs->store = store;
	jobs->disk = disk;
	jobs->pace = (struct weft_pace){ .disk = disk, .depth = WEFT_PACE_MIN_DEPTH };
	/* With more CPUs, the thread that receives for all targets must leave big copies to them. */
	jobs->max_copy_here = cpus > 1 ? SMALL_COPY : WNET_MAX_BULK;
	jobs->described_ms = weft_now_ms();
	STAILQ_INIT(&jobs->runnable);
	STAILQ_INIT(&jobs->unhurried);
	TAILQ_INIT(&jobs->unsealed);
	weft_objects_init(&jobs->objects, disk, MIN(descriptors, MAX_IDLE_FILES));
	for (i = 0; i < WEFT_STORE_DIRECTORIES; i++)
		weft_sync_init_directory(&jobs->directories[i], disk, store, i);
}

void weft_jobs_stop(struct weft_jobs *jobs)
{
	weft_disk_lock(jobs->disk);
	jobs->stopping = true;
	weft_seal_due(jobs);
	weft_disk_unlock(jobs->disk);
	weft_disk_stop(jobs->disk);
}

void weft_jobs_destroy(struct weft_jobs *jobs)
{
	if (jobs->marks)
		weft_marks_close(jobs->marks);
	weft_objects_destroy(&jobs->objects);
}
