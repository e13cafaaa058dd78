// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/marks.h"

#include <endian.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

#define HEAD_SIZE 2
#define SERIALS_PER_RUN (1ULL << 44)

/* Big-endian, so that the old ones are one range. */
struct list_key {
	uint64_t generation, serial;
};

struct mdt_marks {
	const char *path;
	rocksdb_t *db;
	rocksdb_column_family_handle_t *family;
	uint64_t first_serial; /* of this run */
	atomic_uint_least64_t settled;
	atomic_size_t stored_bytes;

	/* The writer's. */
	uint64_t forgotten, serial;
	char *gathered;
	size_t size, room;
};

bool mdt_marks_next(struct weft_reader *list, struct weft_pair *pair)
{
	const unsigned char *head = (const void *)list->next;

	if (list->left < HEAD_SIZE || head[1] > WEFT_DUMP_KEY_MAX ||
	    list->left - HEAD_SIZE < head[1])
		return false;
	*pair = (struct weft_pair){ .family = head[0],
				    .key = list->next + HEAD_SIZE,
				    .key_size = head[1] };
	list->next += HEAD_SIZE + pair->key_size;
	list->left -= HEAD_SIZE + pair->key_size;
	return true;
}

void mdt_marks_add(struct mdt_marks *marks, const struct weft_pair *pair)
{
	if (marks->size + HEAD_SIZE + pair->key_size > marks->room) {
		marks->room = 2 * marks->room + HEAD_SIZE + pair->key_size;
		marks->gathered = weft_realloc(marks->gathered, marks->room, 1);
	}
	marks->gathered[marks->size++] = pair->family;
	marks->gathered[marks->size++] = pair->key_size;
	memcpy(marks->gathered + marks->size, pair->key, pair->key_size);
	marks->size += pair->key_size;
}

static void erase_before(struct mdt_marks *marks, rocksdb_writebatch_t *batch, uint64_t generation)
{
	struct list_key first = {}, end = { htobe64(generation), 0 };

	if (generation)
		rocksdb_writebatch_delete_range_cf(batch, marks->family, (char *)&first,
						   sizeof(first), (char *)&end, sizeof(end));
	marks->stored_bytes = 0; /* but for the last few seconds' */
}

static void put_list(struct mdt_marks *marks, rocksdb_writebatch_t *batch, uint64_t generation,
		     const char *list, size_t size)
{
	struct list_key key = { htobe64(generation), htobe64(marks->serial++) };

	rocksdb_writebatch_put_cf(batch, marks->family, (char *)&key, sizeof(key), list, size);
	marks->stored_bytes += sizeof(key) + size;
}

void mdt_marks_store(struct mdt_marks *marks, rocksdb_writebatch_t *batch, uint64_t generation)
{
	struct weft_reader rest = weft_reader(marks->gathered, marks->size);
	uint64_t settled = marks->settled;
	struct weft_pair pair;

	if (settled > marks->forgotten) {
		erase_before(marks, batch, settled);
		marks->forgotten = settled;
	}
	if (marks->stored_bytes > MDT_MAX_MARKS) {
		erase_before(marks, batch, generation);
		put_list(marks, batch, generation, "\0", HEAD_SIZE);
	}
	while (rest.left) {
		const char *list = rest.next;

		while (rest.next - list <= MDT_MARKS_LIST_MAX - HEAD_SIZE - WEFT_DUMP_KEY_MAX &&
		       mdt_marks_next(&rest, &pair))
			;
		put_list(marks, batch, generation, list, rest.next - list);
	}
	marks->size = 0;
}

void mdt_marks_forget(struct mdt_marks *marks, uint64_t generation)
{
	marks->settled = MAX(marks->settled, generation);
}

size_t mdt_marks_size(const struct mdt_marks *marks)
{
	return marks->stored_bytes;
}

static struct list_key key_at(rocksdb_iterator_t *cursor)
{
	struct list_key key = {};
	size_t size;
	const char *bytes = rocksdb_iter_key(cursor, &size);

	memcpy(&key, bytes, MIN(size, sizeof(key)));
	return (struct list_key){ be64toh(key.generation), be64toh(key.serial) };
}

/*
 * Whether its change reaches a follower by itself. One of an earlier run does not, whatever its
 * generation: a map that was restored gives epochs again. Nor does the mark for all keys.
 */
static bool is_later(const struct mdt_marks *marks, struct list_key key, uint64_t generation)
{
	return key.generation > generation && key.generation >> 32 == generation >> 32 &&
	       key.serial - marks->first_serial < SERIALS_PER_RUN;
}

int mdt_marks_list(struct mdt_marks *marks, uint64_t generation, struct weft_bookmark *place,
		   char *list, size_t room)
{
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();
	rocksdb_iterator_t *cursor = rocksdb_create_iterator_cf(marks->db, options, marks->family);
	size_t used = 0, size;
	char *why = NULL;

	for (rocksdb_iter_seek(cursor, (char *)place->key, le32_to_cpu(place->size));
	     rocksdb_iter_valid(cursor); rocksdb_iter_next(cursor)) {
		const char *value = rocksdb_iter_value(cursor, &size);
		struct list_key key = key_at(cursor);

		if (is_later(marks, key, generation) && !(size == HEAD_SIZE && !value[1]))
			continue;
		if (size > room - used)
			break;
		memcpy(list + used, value, size);
		used += size;
		key = (struct list_key){ htobe64(key.generation), htobe64(key.serial + 1) };
		*place = (struct weft_bookmark){ .size = cpu_to_le32(sizeof(key)) };
		memcpy(place->key, &key, sizeof(key));
	}
	rocksdb_iter_get_error(cursor, &why);
	if (why)
		weft_log("%s: cannot read the marks: %s", marks->path, why);
	rocksdb_iter_destroy(cursor);
	rocksdb_readoptions_destroy(options);
	rocksdb_free(why);
	return why ? -EIO : (int)used;
}

struct mdt_marks *mdt_marks_open(const char *path, rocksdb_t *db,
				 rocksdb_column_family_handle_t *family)
{
	struct mdt_marks *marks = weft_alloc(sizeof(*marks));
	char *list = weft_alloc(WNET_MAX_BULK);
	struct weft_bookmark place = {};
	int size;

	*marks = (struct mdt_marks){ .path = path, .db = db, .family = family };
	/* An earlier run may have used the same generation. */
	weft_random(&marks->serial, sizeof(marks->serial));
	marks->serial >>= 1;
	marks->first_serial = marks->serial;
	while ((size = mdt_marks_list(marks, UINT64_MAX, &place, list, WNET_MAX_BULK)) > 0)
		marks->stored_bytes += size;
	free(list);
	if (!size)
		return marks;
	free(marks);
	return NULL;
}

void mdt_marks_close(struct mdt_marks *marks)
{
	free(marks->gathered);
	free(marks);
}
