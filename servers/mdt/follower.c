// SPDX-License-Identifier: GPL-2.0-or-later
/* An MDT as a follower: a database that gets the primary's writes, and syncs them in groups. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/mirror.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/marks.h"
#include "servers/mdt/store.h"

#define MAX_WRITE (256 << 20)
#define ERASURES_AT_ONCE 16384

struct follower {
	const char *path;
	struct weft_loop *loop;
	struct mdt_marks *marks;
	atomic_uint nr_requests;

	/* The loop's own. */
	struct mdt_store *store;
	const struct weft_dumps *database;
	rocksdb_writeoptions_t *options;
	rocksdb_writebatch_t *batch; /* may hold the first pieces of a write */
	uint64_t link, broken_link;
	struct wnet_incoming *unsynced;
};

/* A key that is longer than any, and after all. */
static struct weft_bookmark end_of_family(void)
{
	struct weft_bookmark end = { .size = cpu_to_le32(WEFT_BOOKMARK_MAX) };

	memset(end.key, 0xff, sizeof(end.key));
	return end;
}

static void commit(struct follower *follower, rocksdb_writebatch_t *batch)
{
	char *why = NULL;

	rocksdb_write(follower->database->db, follower->options, batch, &why);
	if (why)
		weft_fatal("%s: cannot write the metadata: %s", follower->path, why);
	rocksdb_writebatch_clear(batch);
}

/* One by one: in RocksDB 7, deleting a range corrupts a memtable that inserts with hints. */
static void erase_keys(struct follower *follower, rocksdb_column_family_handle_t *family,
		       const struct weft_bookmark *from, const struct weft_bookmark *to)
{
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();
	rocksdb_writebatch_t *erasures = rocksdb_writebatch_create();
	rocksdb_iterator_t *cursor;
	char *why = NULL;

	rocksdb_readoptions_set_fill_cache(options, false);
	rocksdb_readoptions_set_iterate_upper_bound(options, (const char *)to->key,
						    le32_to_cpu(to->size));
	cursor = rocksdb_create_iterator_cf(follower->database->db, options, family);
	for (rocksdb_iter_seek(cursor, (const char *)from->key, le32_to_cpu(from->size));
	     rocksdb_iter_valid(cursor); rocksdb_iter_next(cursor)) {
		size_t size;
		const char *key = rocksdb_iter_key(cursor, &size);

		rocksdb_writebatch_delete_cf(erasures, family, key, size);
		if (rocksdb_writebatch_count(erasures) == ERASURES_AT_ONCE)
			commit(follower, erasures);
	}
	rocksdb_iter_get_error(cursor, &why);
	if (why)
		weft_fatal("%s: cannot read the metadata: %s", follower->path, why);
	commit(follower, erasures);
	rocksdb_iter_destroy(cursor);
	rocksdb_writebatch_destroy(erasures);
	rocksdb_readoptions_destroy(options);
}

static int erase_span(struct follower *follower, const struct weft_erased_span *span)
{
	struct weft_bookmark to = span->to.part == span->from.part ? span->to : end_of_family();
	size_t from_size = le32_to_cpu(span->from.size), to_size = le32_to_cpu(to.size);
	unsigned int family = le32_to_cpu(span->from.part);
	int order;

	if (family >= follower->database->nr_families || from_size > WEFT_DUMP_KEY_MAX ||
	    to_size > WEFT_BOOKMARK_MAX)
		return -EINVAL;
	order = memcmp(span->from.key, to.key, from_size < to_size ? from_size : to_size);
	if (order ? order > 0 : from_size >= to_size)
		return -EINVAL;
	erase_keys(follower, follower->database->families[family], &span->from, &to);
	return 0;
}

static int take_record(struct follower *follower, const struct weft_record *record, bool is_marked)
{
	const struct weft_erased_span *span =
		weft_record_fixed(record, WEFT_REC_ERASED_SPAN, sizeof(*span));
	rocksdb_column_family_handle_t *family;
	struct weft_pair pair;

	if (span)
		return is_marked ? -EINVAL : erase_span(follower, span);
	if (!weft_pair_read(record, &pair) || pair.family >= follower->database->nr_families ||
	    pair.key_size > WEFT_DUMP_KEY_MAX)
		return -EINVAL;
	family = follower->database->families[pair.family];
	if (pair.value)
		rocksdb_writebatch_put_cf(follower->batch, family, pair.key, pair.key_size,
					  pair.value, pair.value_size);
	else
		rocksdb_writebatch_delete_cf(follower->batch, family, pair.key, pair.key_size);
	if (is_marked)
		mdt_marks_add(follower->marks, &pair);
	return 0;
}

static void write_batch(struct follower *follower, const struct weft_link_head *link)
{
	mdt_marks_store(follower->marks, follower->batch, le64_to_cpu(link->generation));
	commit(follower, follower->batch);
}

static int take_piece(struct follower *follower, const struct wnet_incoming *incoming,
		      const struct weft_link_head *link)
{
	const struct weft_batch_piece *piece = weft_find(incoming->body, incoming->body_size,
							 WEFT_REC_BATCH_PIECE, sizeof(*piece));
	struct weft_reader reader = weft_reader(incoming->bulk, incoming->bulk_size);
	uint32_t flags = piece ? le32_to_cpu(piece->flags) : 0;
	const struct weft_record *record;
	int error = piece ? 0 : -EINVAL;
	size_t size;

	if (flags & ~(WEFT_BATCH_GOES_ON | WEFT_BATCH_UNMARKED))
		return -EOPNOTSUPP;
	while (!error && (record = weft_read(&reader)))
		error = take_record(follower, record, !(flags & WEFT_BATCH_UNMARKED));
	rocksdb_writebatch_data(follower->batch, &size);
	error = error ?: reader.left ? -EINVAL : size > MAX_WRITE ? -EMSGSIZE : 0;
	if (error || flags & WEFT_BATCH_GOES_ON)
		return error;
	/* A flush slows the syncs. If replicas took turns at it, clients would wait for each. */
	if (piece->flushes)
		mdt_store_flush(follower->store, le32_to_cpu(piece->flushes));
	write_batch(follower, link);
	return 0;
}

/* It may come between two pieces, so it has a write of its own. */
static int add_marks(struct follower *follower, const struct wnet_incoming *incoming,
		     const struct weft_link_head *link)
{
	struct weft_reader list = weft_reader(incoming->bulk, incoming->bulk_size);
	rocksdb_writebatch_t *pieces = follower->batch;
	struct weft_pair pair;

	while (mdt_marks_next(&list, &pair) && pair.family < follower->database->nr_families)
		mdt_marks_add(follower->marks, &pair);
	follower->batch = rocksdb_writebatch_create();
	write_batch(follower, link);
	rocksdb_writebatch_destroy(follower->batch);
	follower->batch = pieces;
	return list.left ? -EINVAL : 0;
}

static void list_marks(struct follower *follower, struct wnet_incoming *incoming)
{
	const struct weft_bookmark *from =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_BOOKMARK, sizeof(*from));
	struct weft_bookmark next;
	int size = -EINVAL;

	if (from && le32_to_cpu(from->size) <= WEFT_BOOKMARK_MAX &&
	    incoming->bulk_room >= MDT_MARKS_LIST_MAX) {
		next = *from;
		size = mdt_marks_list(follower->marks, follower->link, &next, incoming->bulk,
				      incoming->bulk_room);
	}
	follower->nr_requests--;
	if (size < 0)
		wnet_reply(incoming, size, NULL, 0, 0);
	else
		weft_reply_record(incoming, WEFT_REC_BOOKMARK, &next, sizeof(next), size);
}

static void serve(void *context, struct wnet_incoming *incoming)
{
	const struct weft_link_head *link =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_LINK_HEAD, sizeof(*link));
	struct follower *follower = context;
	int error = -EOPNOTSUPP;

	if (follower->link != le64_to_cpu(link->id))
		rocksdb_writebatch_clear(follower->batch);
	follower->link = le64_to_cpu(link->id);
	if (incoming->opcode == WEFT_OP_LIST_MARKS) {
		list_marks(follower, incoming);
		return;
	}
	/* What it has must stay a prefix of what the primary wrote. */
	if (follower->link == follower->broken_link)
		error = -ESTALE;
	else if (incoming->opcode == WEFT_OP_WRITE_BATCH)
		error = take_piece(follower, incoming, link);
	else if (incoming->opcode == WEFT_OP_ADD_MARKS)
		error = add_marks(follower, incoming, link);
	if (error) {
		follower->broken_link = follower->link;
		follower->nr_requests--;
		wnet_reply(incoming, error, NULL, 0, 0);
		return;
	}
	incoming->next = follower->unsynced;
	follower->unsynced = incoming;
}

static uint64_t sync_group(void *context)
{
	struct follower *follower = context;
	struct wnet_incoming *incoming;

	if (follower->unsynced)
		mdt_store_sync(follower->store);
	wnet_batch_begin();
	while ((incoming = follower->unsynced)) {
		follower->unsynced = incoming->next;
		follower->nr_requests--;
		wnet_reply(incoming, 0, NULL, 0, 0);
	}
	wnet_batch_end();
	return WEFT_NEVER;
}

static void take_request(void *context, struct wnet_incoming *incoming,
			 const struct weft_link_head *link)
{
	struct follower *follower = context;

	(void)link;
	follower->nr_requests++;
	weft_loop_post_request(follower->loop, incoming);
}

static void forget(void *context, uint64_t generation)
{
	mdt_marks_forget(((struct follower *)context)->marks, generation);
}

static bool is_busy(void *context)
{
	return ((struct follower *)context)->nr_requests;
}

static int check(void *context, const struct weft_target_config *config)
{
	struct mdt_stored_super super;

	return mdt_super_read(((struct follower *)context)->store, config->path, &super);
}

static int open_follower(const struct weft_target_config *config, void **result)
{
	struct weft_loop_config loop = { "follower", serve, sync_group, NULL };
	struct follower *follower;
	struct mdt_store *store;
	int error =
		mdt_store_open(config->path, false, mdt_store_share(config->cache_bytes), &store);

	if (error)
		return error;
	error = mdt_store_keep_marks(store);
	if (error) {
		mdt_store_close(store);
		return error;
	}
	follower = weft_alloc(sizeof(*follower));
	follower->path = config->path;
	follower->store = store;
	follower->marks = mdt_store_marks(store);
	follower->database = mdt_store_dumps(store);
	follower->options = rocksdb_writeoptions_create();
	follower->batch = rocksdb_writebatch_create();
	loop.context = follower;
	follower->loop = weft_loop_start(&loop);
	*result = follower;
	return 0;
}

static void stop(void *context)
{
	struct follower *follower = context;

	weft_loop_stop(follower->loop);
	rocksdb_writebatch_destroy(follower->batch);
	rocksdb_writeoptions_destroy(follower->options);
	mdt_store_close(follower->store);
	free(follower);
}

const struct weft_follower_ops weft_mdt_follower_ops = { open_follower, take_request, forget,
							 is_busy,	stop,	      check };
