// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/mend.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/hold.h"

#define CHUNK ((uint64_t)WEFT_DIGEST_CHUNK)
#define rounddown(number, unit) ((number) / (unit) * (unit))

/* One object on its way to a follower. */
struct copy {
	struct weft_mending *mending;
	const struct weft_object_id *id;
	uint64_t their_size; /* WEFT_NO_DATA: absent */
	uint64_t own_size; /* likewise, when it was last held */
};

static struct weft_object_change *prepare(struct weft_errand *errand, uint64_t link,
					  enum weft_opcode opcode, const struct weft_object_id *id,
					  uint64_t offset, uint64_t length)
{
	struct weft_object_change *change;

	errand->update = (struct weft_update){ .opcode = opcode, .link = link };
	change = weft_update_add(&errand->update, WEFT_REC_OBJECT_CHANGE, sizeof(*change));
	change->object = *id;
	change->offset = cpu_to_le64(offset);
	change->length = cpu_to_le64(length);
	return change;
}

/* Returns how many bytes the block has, -EUCLEAN if they do not match its sum, or another error. */
static ssize_t read_checked(const struct weft_hold *hold, char *buffer, size_t size,
			    uint64_t offset)
{
	ssize_t count = weft_hold_read(hold, buffer, size, offset);
	struct weft_transfer transfer = { buffer, offset, MAX(count, 0), 0 };
	int error = count < 0 ? -EIO : weft_sums_verify(hold->file, &transfer, size, false);

	return error == -EBADMSG ? -EUCLEAN : error ?: count;
}

/* Returns how many bytes it has there, and pads them with zeros. It checks its own sum. */
static ssize_t fetch_from(uint64_t link, const struct weft_hold *hold, uint64_t offset, char *block)
{
	struct weft_errand fetch;

	memset(block, 0, WEFT_BLOCK);
	prepare(&fetch, link, WEFT_OP_FETCH, &hold->job.object->id, offset, WEFT_BLOCK);
	fetch.update.flags = WNET_BULK_IN;
	fetch.update.bulk = block;
	fetch.update.bulk_size = WEFT_BLOCK;
	return weft_errand_run(hold->job.jobs->mirror, &fetch) ?: (ssize_t)fetch.update.bulk_size;
}

/* A follower that is behind may still have the block. Only the sum can tell. */
static ssize_t fetch_block(const struct weft_hold *hold, uint64_t offset, bool has_sum, char *block)
{
	struct weft_mirror *mirror = hold->job.jobs->mirror;
	struct weft_follower_link links[WEFT_MAX_REPLICAS];
	unsigned int count = mirror->ops->list(mirror, links);

	for (unsigned int i = 0; i < count; i++) {
		struct weft_transfer transfer = { block, offset, WEFT_BLOCK, 0 };
		ssize_t size = fetch_from(links[i].id, hold, offset, block);

		if (size >= 0 &&
		    (links[i].is_in_sync ||
		     (has_sum && !weft_sums_verify(hold->file, &transfer, WEFT_BLOCK, false))))
			return size;
	}
	return -ENODATA;
}

/* Until the last step the block stays damaged, so a crash leaves nothing worse. */
static bool repair_block(const struct weft_hold *hold, uint64_t offset)
{
	const struct weft_jobs *jobs = hold->job.jobs;
	char block[WEFT_BLOCK];
	struct weft_transfer transfer = { block, offset, WEFT_BLOCK, 0 };
	struct weft_io write = { .kind = WEFT_IO_WRITE, .buffer = block, .offset = offset };
	ssize_t size = read_checked(hold, block, WEFT_BLOCK, offset);
	struct weft_sum *sum;

	if (size >= 0)
		return false;
	size = fetch_block(hold, offset,
			   size == -EUCLEAN || weft_sums_has(hold->file, offset / WEFT_BLOCK),
			   block);
	if (size < 0)
		return false;
	write.fd = hold->file->fd;
	write.size = size;
	if (size)
		weft_io_perform(&write);
	if (write.error || fdatasync(write.fd))
		return false;
	sum = weft_sums_compute(&transfer);
	weft_sums_store(jobs->store, &hold->job.object->id, hold->file, offset / WEFT_BLOCK, sum,
			1);
	free(sum);
	weft_disk_lock(jobs->disk);
	if (size)
		hold->file->size = MAX(hold->file->size, offset + size);
	weft_disk_unlock(jobs->disk);
	return true;
}

unsigned int weft_mend_damage(struct weft_jobs *jobs, const struct weft_object_id *id,
			      uint64_t offset, uint64_t length)
{
	uint64_t start = rounddown(offset, WEFT_BLOCK), end;
	char path[WEFT_OBJECT_PATH_SIZE];
	unsigned int count = 0;
	struct weft_hold hold;

	if (offset >= INT64_MAX - WEFT_MAX_SCRUB || !length)
		return 0;
	end = roundup(offset + length, WEFT_BLOCK);
	if (weft_hold(&hold, jobs, id, start, end - start, true))
		return 0;
	for (; hold.file && start < end; start += WEFT_BLOCK)
		count += repair_block(&hold, start);
	weft_hold_release(&hold);
	weft_store_path(id, path);
	if (count)
		weft_log("%s: repaired %u blocks of object %s from a replica", jobs->name, count,
			 path);
	return count;
}

static int change_follower(struct copy *copy, enum weft_opcode opcode, uint32_t flags,
			   uint64_t offset, uint64_t length)
{
	struct weft_mending *mending = copy->mending;
	struct weft_errand errand;
	struct weft_object_change *change =
		prepare(&errand, mending->link, WEFT_OP_CHANGE_OBJECT, copy->id, offset, length);

	change->opcode = cpu_to_le32(opcode);
	change->flags = cpu_to_le32(flags | WEFT_CHANGE_COPIES);
	if (opcode == WEFT_OP_WRITE) {
		errand.update.flags = WNET_BULK_OUT;
		errand.update.bulk = mending->buffer;
		errand.update.bulk_size = length;
		mending->bytes += length;
		if (copy->their_size == WEFT_NO_DATA || copy->their_size < offset + length)
			copy->their_size = offset + length;
	}
	return weft_errand_run(mending->jobs->mirror, &errand);
}

static int hold_range(struct copy *copy, struct weft_hold *hold, uint64_t offset, uint64_t length)
{
	int error = weft_hold(hold, copy->mending->jobs, copy->id, offset, length, false);

	if (!error)
		copy->own_size = hold->file ? hold->file->size : WEFT_NO_DATA;
	return error;
}

static int copy_size(struct copy *copy)
{
	struct weft_hold hold;
	int error = hold_range(copy, &hold, 0, 0);

	if (error)
		return error;
	if (hold.file)
		error = change_follower(copy, WEFT_OP_CUT, WEFT_CHANGE_RESIZES, copy->own_size, 0);
	else
		error = change_follower(copy, WEFT_OP_DESTROY, 0, 0, 0);
	weft_hold_release(&hold);
	copy->their_size = copy->own_size;
	return error;
}

int weft_mend_size(struct weft_mending *mending, const struct weft_object_id *id)
{
	return copy_size(&(struct copy){ mending, id, 0, 0 });
}

/* Holes stay holes. With @by_block, what is damaged arrives as such; without, it is -EUCLEAN. */
static int copy_chunk(struct copy *copy, const struct weft_hold *hold, uint64_t offset,
		      bool has_data_there, bool by_block)
{
	uint64_t end = offset + CHUNK, next;
	int error = 0;

	for (; !error && offset < end; offset = next) {
		off_t hole;
		ssize_t size;

		next = weft_hold_next_data(hold, offset);
		if (next > offset) {
			next = MIN(next, end);
			if (has_data_there && offset < copy->their_size)
				error = change_follower(copy, WEFT_OP_PUNCH, 0, offset,
							next - offset);
			continue;
		}
		hole = lseek(hold->file->fd, offset, SEEK_HOLE);
		next = by_block ? rounddown(offset, WEFT_BLOCK) + WEFT_BLOCK : end;
		next = MIN(next, hole > (off_t)offset ? (uint64_t)hole : hold->file->size);
		size = read_checked(hold, copy->mending->buffer, next - offset, offset);
		if (size < 0 && !by_block)
			return -EUCLEAN;
		error = change_follower(copy, WEFT_OP_WRITE, size < 0 ? WEFT_CHANGE_DAMAGED : 0,
					offset, next - offset);
	}
	return error;
}

/*
 * The follower's digest is older than this hold. Whatever has changed since was written to both,
 * so it cannot hide a difference that remains.
 */
static int mend_chunk(struct copy *copy, uint64_t offset, __le64 theirs, bool by_block)
{
	struct weft_hold hold;
	int error = hold_range(copy, &hold, offset, CHUNK);

	if (error)
		return error;
	if (hold.file &&
	    (!theirs || theirs != weft_hold_digest(&hold, copy->mending->buffer, offset)))
		error = copy_chunk(copy, &hold, offset, theirs, by_block);
	weft_hold_release(&hold);
	if (error != -EUCLEAN || by_block)
		return error;
	weft_mend_damage(copy->mending->jobs, copy->id, offset, CHUNK);
	return mend_chunk(copy, offset, theirs, true);
}

static int rest(struct weft_mending *mending)
{
	struct weft_catch_up *catch_up = mending->catch_up;

	if (!catch_up)
		return 0;
	catch_up->bytes = mending->bytes;
	return catch_up->rest(catch_up);
}

static int ask_digests(struct copy *copy, uint64_t offset, unsigned int count,
		       struct weft_digests *digests)
{
	const struct weft_digests *answer;
	struct weft_errand errand;
	int error;

	prepare(&errand, copy->mending->link, WEFT_OP_DIGEST, copy->id, offset, count * CHUNK);
	error = weft_errand_run(copy->mending->jobs->mirror, &errand);
	answer = error ? NULL :
			 weft_update_answer(&errand.update, WEFT_REC_DIGESTS, sizeof(*answer));
	if (!answer)
		return error ?: -EPROTO;
	*digests = *answer;
	copy->their_size = le64_to_cpu(answer->size);
	return 0;
}

static int find_own_data(struct copy *copy, uint64_t offset, uint64_t *found)
{
	struct weft_hold hold;
	int error = hold_range(copy, &hold, offset, 1);

	if (error)
		return error;
	*found = weft_hold_next_data(&hold, offset);
	weft_hold_release(&hold);
	return 0;
}

/* Returns in *@offset the next chunk in which either has data. */
static int mend_chunks(struct copy *copy, uint64_t *offset, unsigned int count)
{
	uint64_t end = *offset + count * CHUNK, own, next;
	struct weft_digests digests;
	int error = ask_digests(copy, *offset, count, &digests);

	error = error ?: find_own_data(copy, *offset, &own);
	if (error)
		return error;
	next = MAX(le64_to_cpu(digests.next_data), end);
	if (copy->their_size != WEFT_NO_DATA &&
	    (copy->own_size == WEFT_NO_DATA || copy->own_size < copy->their_size))
		error = copy_size(copy);
	for (unsigned int i = 0; !error && i < count; i++) {
		uint64_t at = *offset + i * CHUNK;

		if (at < copy->own_size && (digests.of[i] || own < at + CHUNK))
			error = mend_chunk(copy, at, digests.of[i], false) ?: rest(copy->mending);
	}
	error = error ?: find_own_data(copy, end, &own);
	*offset = rounddown(MIN(next, own), CHUNK);
	return error;
}

int weft_mend_follower(struct weft_mending *mending, const struct weft_object_id *id,
		       uint64_t offset, uint64_t length)
{
	uint64_t last = INT64_MAX - WEFT_MAX_DIGESTS * CHUNK, end;
	struct copy copy = { mending, id, 0, 0 };
	int error;

	offset = MIN(offset, last);
	end = offset + MIN(MAX(length, 1), INT64_MAX - offset);
	offset = rounddown(offset, CHUNK);
	do {
		error = mend_chunks(&copy, &offset,
				    MIN(howmany(end - offset, CHUNK), WEFT_MAX_DIGESTS));
	} while (!error && offset < end);
	if (!error && copy.own_size != copy.their_size)
		error = copy_size(&copy);
	return error ?: rest(mending);
}

/* Without a sum here, the follower's copy may be the good one, unless it cannot be read. */
static int judge_block(struct copy *copy, const struct weft_hold *hold, uint64_t offset)
{
	struct weft_mending *mending = copy->mending;
	ssize_t size = read_checked(hold, mending->buffer, WEFT_BLOCK, offset), theirs;
	char block[WEFT_BLOCK];

	if (size <= 0)
		return 0;
	theirs = fetch_from(mending->link, hold, offset, block);
	if (theirs >= 0 && !memcmp(block, mending->buffer, size))
		return 0;
	if (theirs < 0 || weft_sums_has(hold->file, offset / WEFT_BLOCK))
		return change_follower(copy, WEFT_OP_WRITE, 0, offset, size);
	mending->doubtful += size;
	return 0;
}

static int judge_chunk(struct copy *copy, uint64_t offset, __le64 theirs)
{
	struct weft_hold hold;
	int error = hold_range(copy, &hold, offset, CHUNK);

	if (error)
		return error;
	if (hold.file && theirs != weft_hold_digest(&hold, copy->mending->buffer, offset))
		for (uint64_t at = offset; !error && at < offset + CHUNK; at += WEFT_BLOCK)
			error = judge_block(copy, &hold, at);
	weft_hold_release(&hold);
	return error;
}

int weft_mend_rot(struct weft_mending *mending, const struct weft_object_id *id, uint64_t offset,
		  uint64_t length)
{
	uint64_t start = rounddown(offset, CHUNK);
	unsigned int count = MIN(howmany(offset - start + length, CHUNK), WEFT_MAX_DIGESTS);
	struct copy copy = { mending, id, 0, 0 };
	struct weft_digests digests;
	int error;

	if (!count || offset > INT64_MAX - WEFT_MAX_DIGESTS * CHUNK)
		return 0;
	error = ask_digests(&copy, start, count, &digests);
	for (unsigned int i = 0; !error && i < count; i++)
		error = judge_chunk(&copy, start + i * CHUNK, digests.of[i]);
	return error;
}
