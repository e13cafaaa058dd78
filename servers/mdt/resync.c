// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/resync.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/mdt/marks.h"

/* The MDT makes no write while a step reads. */
#define STEP_BYTES (256 << 10)
#define STEP_KEYS 512
#define LIST_SIZE (4 * MDT_MARKS_LIST_MAX)

struct resync {
	struct mdt_resync_source *source;
	struct weft_catch_up *catch_up;
	const struct weft_dumps *database;
	rocksdb_readoptions_t *options;
	bool marks_all;
	struct weft_writer records;
	char list[LIST_SIZE];
	struct weft_pair keys[LIST_SIZE / 2];
};

static int fail_to_read(char *why)
{
	if (!why)
		return 0;
	weft_log("cannot read the metadata for a replica: %s", why);
	rocksdb_free(why);
	return -EIO;
}

/* Sends what was read since freeze(), and thaws. */
static int end_step(struct resync *resync, int error)
{
	struct weft_catch_up *catch_up = resync->catch_up;
	struct weft_errand write = { .update = { .opcode = WEFT_OP_WRITE_BATCH,
						 .flags = WNET_BULK_OUT,
						 .link = catch_up->link,
						 .bulk = resync->records.buffer,
						 .bulk_size = resync->records.used } };
	struct weft_batch_piece *head =
		weft_update_add(&write.update, WEFT_REC_BATCH_PIECE, sizeof(*head));

	head->flags = cpu_to_le32(WEFT_BATCH_UNMARKED);
	if (!error)
		weft_errand_send(catch_up->mirror, &write);
	resync->source->thaw(resync->source);
	catch_up->bytes += resync->records.used;
	resync->records.used = 0;
	return error ?: weft_errand_wait(&write) ?: catch_up->rest(catch_up);
}

static int add_key(struct resync *resync, struct weft_pair pair)
{
	const struct weft_dumps *database = resync->database;
	char *why = NULL;
	char *value = rocksdb_get_cf(database->db, resync->options, database->families[pair.family],
				     pair.key, pair.key_size, &pair.value_size, &why);
	bool fits;

	pair.value = value;
	fits = weft_pair_add(&resync->records, &pair);
	free(value);
	return fail_to_read(why) ?: fits ? 0 : -EMSGSIZE;
}

static int compare_keys(const void *a, const void *b)
{
	const struct weft_pair *first = a, *second = b;

	if (first->family != second->family || first->key_size != second->key_size)
		return (int)(first->family - second->family) ?:
			       (int)(first->key_size - second->key_size);
	return memcmp(first->key, second->key, first->key_size);
}

static int copy_listed(struct resync *resync, size_t size)
{
	struct weft_reader list = weft_reader(resync->list, size);
	struct weft_pair *keys = resync->keys, pair;
	size_t count = 0, at = 0;
	int error = 0;

	while (mdt_marks_next(&list, &pair) && pair.family < resync->database->nr_families) {
		resync->marks_all |= !pair.key_size;
		keys[count++] = pair;
	}
	if (list.left)
		return -EPROTO;
	qsort(keys, count, sizeof(*keys), compare_keys);
	while (!error && !resync->marks_all && at < count) {
		size_t end = MIN(at + STEP_KEYS, count);

		resync->source->freeze(resync->source);
		for (; !error && at < end && resync->records.used < STEP_BYTES; at++)
			if (!at || compare_keys(&keys[at - 1], &keys[at]))
				error = add_key(resync, keys[at]);
		error = end_step(resync, error);
	}
	return error;
}

static int copy_their_marks(struct resync *resync)
{
	struct weft_bookmark place = {};
	int error = 0;

	while (!error && !resync->marks_all) {
		ssize_t size =
			weft_catch_up_list_marks(resync->catch_up, &place, resync->list, LIST_SIZE);

		if (size <= 0)
			return size;
		error = copy_listed(resync, size);
	}
	return error;
}

/* The follower is about to get what a third member may lack, so it takes each list on first. */
static int copy_own_marks(struct resync *resync)
{
	struct mdt_marks *marks = mdt_store_marks(resync->source->store);
	struct weft_catch_up *catch_up = resync->catch_up;
	struct weft_bookmark place = {};
	int size, error = 0;

	/* A write that began in an earlier generation, and was sent without the link, has ended. */
	resync->source->freeze(resync->source);
	resync->source->thaw(resync->source);
	while (!error && (size = mdt_marks_list(marks, catch_up->generation, &place, resync->list,
						LIST_SIZE)) > 0) {
		error = weft_catch_up_add_marks(catch_up, resync->list, size) ?:
				copy_listed(resync, size);
		catch_up->done += size / 16;
	}
	return error ?: size;
}

/* Reads from *@place on, and moves that. The span comes first, and takes away what is gone. */
static int add_span(struct resync *resync, struct weft_bookmark *place)
{
	unsigned int family = le32_to_cpu(place->part);
	struct weft_erased_span *span =
		weft_write(&resync->records, WEFT_REC_ERASED_SPAN, sizeof(*span), NULL, 0);
	rocksdb_iterator_t *cursor = rocksdb_create_iterator_cf(
		resync->database->db, resync->options, resync->database->families[family]);
	struct weft_pair pair = { .family = family };
	char *why = NULL;
	int error = 0;

	span->from = *place;
	*place = (struct weft_bookmark){ .part = cpu_to_le32(family + 1) };
	for (rocksdb_iter_seek(cursor, (char *)span->from.key, le32_to_cpu(span->from.size));
	     !error && rocksdb_iter_valid(cursor); rocksdb_iter_next(cursor)) {
		pair.key = rocksdb_iter_key(cursor, &pair.key_size);
		if (resync->records.used >= STEP_BYTES && pair.key_size <= WEFT_DUMP_KEY_MAX) {
			place->part = span->from.part;
			place->size = cpu_to_le32(pair.key_size);
			memcpy(place->key, pair.key, pair.key_size);
			break;
		}
		pair.value = rocksdb_iter_value(cursor, &pair.value_size);
		error = weft_pair_add(&resync->records, &pair) ? 0 : -EMSGSIZE;
		resync->catch_up->done++;
	}
	span->to = *place;
	rocksdb_iter_get_error(cursor, &why);
	rocksdb_iter_destroy(cursor);
	return fail_to_read(why) ?: error;
}

static int copy_all(struct resync *resync, struct weft_bookmark place)
{
	int error = 0;

	while (!error && le32_to_cpu(place.part) < resync->database->nr_families) {
		resync->source->freeze(resync->source);
		error = end_step(resync, add_span(resync, &place)) ?:
				weft_catch_up_note(resync->catch_up, &place);
	}
	return error;
}

static void count_keys(struct resync *resync)
{
	for (unsigned int i = 0; i < resync->database->nr_families; i++) {
		uint64_t count = 0;

		rocksdb_property_int_cf(resync->database->db, resync->database->families[i],
					"rocksdb.estimate-num-keys", &count);
		resync->catch_up->total += count;
	}
}

static int run(struct resync *resync)
{
	struct weft_catch_up *catch_up = resync->catch_up;
	int error;

	/* A mark has about 16 bytes. */
	catch_up->total = mdt_marks_size(mdt_store_marks(resync->source->store)) / 16;
	if (catch_up->is_new)
		count_keys(resync);
	error = copy_their_marks(resync) ?: copy_own_marks(resync);
	if (error || (!resync->marks_all && !catch_up->is_new))
		return error;
	if (!catch_up->is_new)
		count_keys(resync);
	if (resync->marks_all)
		catch_up->resume = (struct weft_bookmark){};
	return copy_all(resync, catch_up->resume);
}

int mdt_catch_up(struct mdt_resync_source *source, struct weft_catch_up *catch_up)
{
	struct resync *resync = weft_alloc(sizeof(*resync));
	int error;

	resync->source = source;
	resync->catch_up = catch_up;
	resync->database = mdt_store_dumps(source->store);
	resync->records = weft_writer(weft_alloc(WNET_MAX_BULK), WNET_MAX_BULK);
	resync->options = rocksdb_readoptions_create();
	rocksdb_readoptions_set_fill_cache(resync->options, false);
	error = run(resync);
	rocksdb_readoptions_destroy(resync->options);
	free(resync->records.buffer);
	free(resync);
	return error;
}
