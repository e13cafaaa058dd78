// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/resync.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/ost/hold.h"
#include "servers/ost/marks.h"
#include "servers/ost/mend.h"

#define MARKS_AT_ONCE (WNET_MAX_BULK / sizeof(struct weft_mark))
#define IDS_AT_ONCE 4096

struct resync {
	struct weft_mending mending;
	struct weft_catch_up *catch_up;
	struct weft_mark *marks;
	size_t nr_marks;
	bool marks_all;
	struct weft_object_id ids[IDS_AT_ONCE];
};

static struct weft_mark *room_for_marks(struct resync *resync)
{
	resync->marks = weft_realloc(resync->marks, resync->nr_marks + MARKS_AT_ONCE,
				     sizeof(*resync->marks));
	return resync->marks + resync->nr_marks;
}

static int gather_theirs(struct resync *resync)
{
	struct weft_bookmark place = {};

	/* Its marks are bounded, so a list that goes on and on is wrong. */
	while (resync->nr_marks <= 2 * WEFT_MAX_MARKS) {
		ssize_t size =
			weft_catch_up_list_marks(resync->catch_up, &place, room_for_marks(resync),
						 MARKS_AT_ONCE * sizeof(struct weft_mark));

		if (size < (ssize_t)sizeof(struct weft_mark))
			return MIN(size, 0);
		resync->nr_marks += size / sizeof(struct weft_mark);
	}
	return -EPROTO;
}

/* The follower is about to get what a third member may lack, so it takes these on first. */
static int share_own(struct resync *resync)
{
	struct weft_jobs *jobs = resync->mending.jobs;
	uint32_t position = 0;

	for (;;) {
		struct weft_mark *list = room_for_marks(resync);
		size_t count;
		int error;

		weft_disk_lock(jobs->disk);
		count = weft_marks_list(jobs->marks, &position, list, MARKS_AT_ONCE);
		weft_disk_unlock(jobs->disk);
		if (!count)
			return 0;
		resync->nr_marks += count;
		error = weft_catch_up_add_marks(resync->catch_up, list, count * sizeof(*list));
		if (error)
			return error;
	}
}

/* An object's own come together, and one for the whole of it comes first. */
static int compare_marks(const void *a, const void *b)
{
	const struct weft_mark *first = a, *second = b;
	uint64_t one = le64_to_cpu(first->region) + 1, other = le64_to_cpu(second->region) + 1;

	return memcmp(&first->object, &second->object, sizeof(first->object)) ?:
		       (one > other) - (one < other);
}

static void drop_repeats(struct resync *resync)
{
	size_t count = 0;

	qsort(resync->marks, resync->nr_marks, sizeof(*resync->marks), compare_marks);
	for (const struct weft_mark *mark = resync->marks; mark < resync->marks + resync->nr_marks;
	     mark++) {
		const struct weft_mark *last = count ? &resync->marks[count - 1] : NULL;

		resync->marks_all |= le64_to_cpu(mark->region) == WEFT_ALL_OBJECTS;
		if (!last || memcmp(&last->object, &mark->object, sizeof(mark->object)) ||
		    (last->region != mark->region &&
		     le64_to_cpu(last->region) != WEFT_WHOLE_OBJECT))
			resync->marks[count++] = *mark;
	}
	resync->nr_marks = resync->marks_all ? 0 : count;
}

/* Returns 1 if it has done so. */
static int destroy_if_absent(struct resync *resync, const struct weft_object_id *id)
{
	struct weft_hold hold;
	int error = weft_hold(&hold, resync->mending.jobs, id, 0, 1, false);

	if (error)
		return error;
	weft_hold_release(&hold);
	return hold.file ? 0 : weft_mend_size(&resync->mending, id) ?: 1;
}

/* Before any copy, since a follower that is full needs the room. */
static int destroy_marked(struct resync *resync)
{
	size_t count = 0;

	for (size_t i = 0; i < resync->nr_marks; i++) {
		const struct weft_mark *mark = &resync->marks[i];
		int result = le64_to_cpu(mark->region) == WEFT_WHOLE_OBJECT ?
				     destroy_if_absent(resync, &mark->object) :
				     0;

		if (!result) {
			resync->marks[count++] = *mark;
			continue;
		}
		resync->catch_up->done++;
		result = result < 0 ? result : resync->catch_up->rest(resync->catch_up);
		if (result)
			return result;
	}
	resync->nr_marks = count;
	return 0;
}

static int mend_marked(struct resync *resync)
{
	int error = destroy_marked(resync);

	for (size_t i = 0; !error && i < resync->nr_marks; i++, resync->catch_up->done++) {
		const struct weft_mark *mark = &resync->marks[i];
		uint64_t region = le64_to_cpu(mark->region);

		if (region > INT64_MAX / WEFT_REGION_SIZE)
			error = weft_mend_follower(&resync->mending, &mark->object, 0, UINT64_MAX);
		else
			error = weft_mend_follower(&resync->mending, &mark->object,
						   region * WEFT_REGION_SIZE,
						   WEFT_REGION_SIZE + WEFT_DIGEST_CHUNK);
	}
	return error;
}

static int count_objects(struct resync *resync, unsigned int first_directory)
{
	struct weft_object_cursor cursor = {};
	struct weft_catch_up *catch_up = resync->catch_up;
	int error = 0;

	while (!error && !cursor.ended) {
		bool is_done = le32_to_cpu(cursor.directory) < first_directory;
		int count = weft_store_list(resync->mending.jobs->store, &cursor, resync->ids,
					    IDS_AT_ONCE);

		catch_up->total += MAX(count, 0);
		catch_up->done += is_done ? MAX(count, 0) : 0;
		error = MIN(count, 0) ?: catch_up->rest(catch_up);
	}
	return error;
}

static int mend_all(struct resync *resync, unsigned int first_directory)
{
	struct weft_object_cursor cursor = { .directory = cpu_to_le32(first_directory) };
	struct weft_catch_up *catch_up = resync->catch_up;
	int error = 0;

	for (int file = 0; !error && file < WEFT_OWN_FILES; file++) {
		struct weft_object_id id = weft_own_file_id(file);

		error = weft_mend_follower(&resync->mending, &id, 0, UINT64_MAX);
	}
	while (!error && le32_to_cpu(cursor.directory) < WEFT_STORE_DIRECTORIES) {
		int count = weft_store_list(resync->mending.jobs->store, &cursor, resync->ids,
					    IDS_AT_ONCE);

		error = MIN(count, 0);
		for (int i = 0; !error && i < count; i++, catch_up->done++)
			error = weft_mend_follower(&resync->mending, &resync->ids[i], 0,
						   UINT64_MAX);
		if (!error && count)
			error = weft_catch_up_note(
				catch_up, &(struct weft_bookmark){ .part = cursor.directory });
	}
	return error;
}

static int destroy_strays(struct resync *resync)
{
	struct weft_catch_up *catch_up = resync->catch_up;
	struct weft_object_cursor cursor = {};
	int error = 0;

	while (!error && !cursor.ended) {
		struct weft_errand list = { .update = { .opcode = WEFT_OP_LIST_COPIES,
							.flags = WNET_BULK_IN,
							.link = catch_up->link,
							.bulk = resync->ids,
							.bulk_size = sizeof(resync->ids) } };
		const struct weft_object_cursor *next;

		memcpy(weft_update_add(&list.update, WEFT_REC_OBJECT_CURSOR, sizeof(cursor)),
		       &cursor, sizeof(cursor));
		error = weft_errand_run(catch_up->mirror, &list);
		next = weft_update_answer(&list.update, WEFT_REC_OBJECT_CURSOR, sizeof(*next));
		if (error || !next)
			return error ?: -EPROTO;
		cursor = *next;
		for (size_t i = 0; !error && i < list.update.bulk_size / sizeof(*resync->ids);
		     i++) {
			error = destroy_if_absent(resync, &resync->ids[i]);
			error = error < 0 ? error : catch_up->rest(catch_up);
		}
	}
	return error;
}

static int run(struct resync *resync)
{
	struct weft_catch_up *catch_up = resync->catch_up;
	int error = gather_theirs(resync) ?: share_own(resync);
	unsigned int first_directory;

	if (error)
		return error;
	drop_repeats(resync);
	catch_up->total = resync->nr_marks;
	if (!resync->marks_all && !catch_up->is_new)
		return mend_marked(resync);
	first_directory = resync->marks_all ? 0 : le32_to_cpu(catch_up->resume.part);
	error = count_objects(resync, first_directory) ?: mend_marked(resync);
	error = error ?: mend_all(resync, first_directory);
	return error ?: resync->marks_all ? destroy_strays(resync) : 0;
}

int weft_ost_catch_up(struct weft_jobs *jobs, struct weft_catch_up *catch_up)
{
	struct resync *resync = weft_alloc(sizeof(*resync));
	int error;

	resync->catch_up = catch_up;
	resync->mending = (struct weft_mending){ jobs,	   catch_up->link,
						 catch_up, weft_alloc(WEFT_DIGEST_CHUNK),
						 0,	   0 };
	error = run(resync);
	free(resync->mending.buffer);
	free(resync->marks);
	free(resync);
	return error;
}
