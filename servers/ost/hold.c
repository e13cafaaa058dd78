// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/hold.h"

#include <isa-l/crc64.h>
#include <unistd.h>

#include "servers/common/base.h"

static void granted(struct weft_job *job)
{
	struct weft_hold *hold = container_of(job, struct weft_hold, job);

	hold->file = job->object->file.fd >= 0 ? &job->object->file : NULL;
	sem_post(&hold->decided);
}

static void ended(struct weft_job *job)
{
	if (job->status)
		sem_post(&container_of(job, struct weft_hold, job)->decided);
}

int weft_hold(struct weft_hold *hold, struct weft_jobs *jobs, const struct weft_object_id *id,
	      uint64_t offset, uint64_t length, bool alters)
{
	hold->job = (struct weft_job){ .opcode = WEFT_OP_HOLD,
				       .offset = offset,
				       .length = length,
				       .holds_alone = alters,
				       .granted = granted,
				       .ended = ended };
	sem_init(&hold->decided, 0, 0);
	weft_disk_lock(jobs->disk);
	weft_job_start(jobs, &hold->job, id);
	weft_disk_unlock(jobs->disk);
	while (sem_wait(&hold->decided))
		;
	sem_destroy(&hold->decided);
	return hold->job.status;
}

void weft_hold_release(struct weft_hold *hold)
{
	struct weft_disk *disk = hold->job.jobs->disk;

	weft_disk_lock(disk);
	weft_job_finish(&hold->job);
	weft_disk_unlock(disk);
}

uint64_t weft_hold_next_data(const struct weft_hold *hold, uint64_t offset)
{
	off_t found;

	if (!hold->file || offset >= hold->file->size)
		return WEFT_NO_DATA;
	found = lseek(hold->file->fd, offset, SEEK_DATA);
	return found >= 0 ? (uint64_t)found : errno == ENXIO ? WEFT_NO_DATA : offset;
}

ssize_t weft_hold_read(const struct weft_hold *hold, char *buffer, size_t size, uint64_t offset)
{
	struct weft_io io = { .kind = WEFT_IO_READ,
			      .fd = hold->file->fd,
			      .buffer = buffer,
			      .size = size,
			      .offset = offset };

	weft_io_perform(&io);
	memset(buffer + io.transferred, 0, size - io.transferred);
	return io.error ?: (ssize_t)io.transferred;
}

__le64 weft_hold_digest(const struct weft_hold *hold, char *buffer, uint64_t offset)
{
	uint64_t digest;

	if (weft_hold_next_data(hold, offset) - offset >= WEFT_DIGEST_CHUNK)
		return 0;
	if (weft_hold_read(hold, buffer, WEFT_DIGEST_CHUNK, offset) < 0)
		weft_random(&digest, sizeof(digest));
	else
		digest = crc64_ecma_refl(0, (unsigned char *)buffer, WEFT_DIGEST_CHUNK);
	return cpu_to_le64(digest ?: 1);
}
