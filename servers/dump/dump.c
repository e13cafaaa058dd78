// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/dump/dump.h"

#include "servers/common/base.h"
#include "servers/common/log.h"

static void release(struct weft_dumps *dumps, struct weft_snapshot *slot)
{
	if (slot->snapshot)
		rocksdb_release_snapshot(dumps->db, slot->snapshot);
	*slot = (struct weft_snapshot){ 0 };
}

void weft_dumps_expire(struct weft_dumps *dumps, uint64_t now_ms)
{
	for (int i = 0; i < WEFT_MAX_SNAPSHOTS; i++)
		if (now_ms - dumps->snapshots[i].used_ms > WEFT_SNAPSHOT_LAPSE_MS)
			release(dumps, &dumps->snapshots[i]);
}

static struct weft_snapshot *find(struct weft_dumps *dumps, uint64_t id)
{
	for (int i = 0; i < WEFT_MAX_SNAPSHOTS; i++) {
		struct weft_snapshot *slot = &dumps->snapshots[i];

		if (slot->id != id)
			continue;
		if (!id)
			slot->snapshot = rocksdb_create_snapshot(dumps->db);
		while (!slot->id)
			weft_random(&slot->id, sizeof(slot->id));
		return slot;
	}
	return NULL;
}

bool weft_pair_add(struct weft_writer *writer, const struct weft_pair *pair)
{
	size_t key_room = WEFT_ALIGN(pair->key_size);
	struct weft_entry *entry =
		weft_write(writer, pair->value ? WEFT_REC_ENTRY : WEFT_REC_ERASURE, sizeof(*entry),
			   NULL, key_room + pair->value_size);

	if (!entry)
		return false;
	*entry = (struct weft_entry){ cpu_to_le32(pair->family), cpu_to_le32(pair->key_size) };
	memset(entry + 1, 0, key_room);
	memcpy(entry + 1, pair->key, pair->key_size);
	if (pair->value)
		memcpy((char *)(entry + 1) + key_room, pair->value, pair->value_size);
	return true;
}

static bool add_entry(struct weft_writer *bulk, rocksdb_iterator_t *cursor, unsigned int family,
		      bool with_value)
{
	struct weft_pair pair = { .family = family };

	pair.key = rocksdb_iter_key(cursor, &pair.key_size);
	pair.value = with_value ? rocksdb_iter_value(cursor, &pair.value_size) : "";
	return weft_pair_add(bulk, &pair);
}

/* A reply stays within one family. */
static int fill(struct weft_dumps *dumps, const struct weft_snapshot *slot,
		const struct weft_dump *from, struct weft_writer *reply, struct weft_writer *bulk)
{
	const struct weft_record *record = weft_record_of(from);
	rocksdb_readoptions_t *options = rocksdb_readoptions_create();
	unsigned int family = le32_to_cpu(from->family);
	bool with_values = !family || !(le32_to_cpu(from->flags) & WEFT_DUMP_KEYS_ONLY);
	const char *key = NULL;
	rocksdb_iterator_t *cursor;
	struct weft_dump *next;
	char *why = NULL;
	size_t size = 0;
	int status;

	rocksdb_readoptions_set_snapshot(options, slot->snapshot);
	rocksdb_readoptions_set_fill_cache(options, false);
	cursor = dumps->families ?
			 rocksdb_create_iterator_cf(dumps->db, options, dumps->families[family]) :
			 rocksdb_create_iterator(dumps->db, options);
	rocksdb_iter_seek(cursor, weft_record_tail(record), weft_record_tail_size(record));
	/* Values that are left out are read all the same, so their number is bounded too. */
	for (int count = 0; count < (with_values ? 8192 : 256) && rocksdb_iter_valid(cursor) &&
			    add_entry(bulk, cursor, family, with_values);
	     count++)
		rocksdb_iter_next(cursor);
	if (rocksdb_iter_valid(cursor))
		key = rocksdb_iter_key(cursor, &size);
	rocksdb_iter_get_error(cursor, &why);
	if (why)
		weft_log("cannot read the database: %s", why);
	status = why || size > WEFT_DUMP_KEY_MAX ? -EIO : key && !bulk->used ? -EMSGSIZE : 0;
	if (!status) {
		next = weft_write(reply, WEFT_REC_DUMP, sizeof(*next), key, size);
		next->snapshot = cpu_to_le64(slot->id);
		next->family = cpu_to_le32(family + !key);
		next->flags = cpu_to_le32(family + !key == dumps->nr_families ? WEFT_DUMP_END : 0);
	}
	rocksdb_free(why);
	rocksdb_iter_destroy(cursor);
	rocksdb_readoptions_destroy(options);
	return status;
}

int weft_dumps_serve(struct weft_dumps *dumps, const void *body, size_t size, uint64_t now_ms,
		     struct weft_writer *reply, struct weft_writer *bulk)
{
	const struct weft_dump *from = weft_find(body, size, WEFT_REC_DUMP, sizeof(*from));
	struct weft_snapshot *slot;

	if (!from)
		return -EBADMSG;
	if (le32_to_cpu(from->flags) &
	    ~(WEFT_DUMP_KEYS_ONLY | WEFT_DUMP_CLOSE | WEFT_DUMP_KNOWS_MDTS))
		return -EOPNOTSUPP;
	if (le32_to_cpu(from->family) >= dumps->nr_families)
		return -EINVAL;
	weft_dumps_expire(dumps, now_ms);
	slot = find(dumps, le64_to_cpu(from->snapshot));
	if (!slot)
		return from->snapshot ? -ESTALE : -EBUSY;
	slot->used_ms = now_ms;
	if (!(le32_to_cpu(from->flags) & WEFT_DUMP_CLOSE))
		return fill(dumps, slot, from, reply, bulk);
	release(dumps, slot);
	return 0;
}

bool weft_pair_read(const struct weft_record *record, struct weft_pair *pair)
{
	bool is_erasure = le16_to_cpu(record->type) == WEFT_REC_ERASURE;
	const struct weft_entry *entry = weft_record_fixed(
		record, is_erasure ? WEFT_REC_ERASURE : WEFT_REC_ENTRY, sizeof(*entry));
	size_t size = weft_record_tail_size(record);

	if (!entry)
		return false;
	pair->family = le32_to_cpu(entry->family);
	pair->key_size = le32_to_cpu(entry->key_size);
	if (!pair->key_size || WEFT_ALIGN(pair->key_size) > size)
		return false;
	pair->key = weft_record_tail(record);
	pair->value = is_erasure ? NULL : pair->key + WEFT_ALIGN(pair->key_size);
	pair->value_size = is_erasure ? 0 : size - WEFT_ALIGN(pair->key_size);
	return true;
}

int weft_pair_next(struct weft_reader *reader, struct weft_pair *pair)
{
	const struct weft_entry *entry = weft_read_type(reader, WEFT_REC_ENTRY, sizeof(*entry));

	if (!entry)
		return reader->left ? -EPROTO : 0;
	return weft_pair_read(weft_record_of(entry), pair) ? 1 : -EPROTO;
}
