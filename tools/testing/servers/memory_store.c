// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/servers/memory_store.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"

struct entry {
	struct mdt_key key;
	struct mdt_bytes value; /* no data: the key is absent */
	size_t write; /* since the last sync, in the undo list */
};

struct list {
	struct entry *entries;
	size_t count;
};

struct mdt_store {
	struct list sorted, batch, undo;
	size_t unsynced;
	struct weft_dumps dumps;
};

struct mdt_scan {
	struct mdt_store *store;
	struct mdt_key next, last;
	bool started;
	int error;
};

static struct mdt_store stores[MEMORY_STORES];

struct mdt_store *memory_store(unsigned int index)
{
	assert(index < MEMORY_STORES);
	return &stores[index];
}

static bool has_minor(enum mdt_key_kind kind)
{
	return kind == MDT_KEY_DESTROY || kind == MDT_KEY_NAME || kind == MDT_KEY_SLOT;
}

static int compare(struct mdt_key a, struct mdt_key b)
{
	if (a.kind != b.kind)
		return a.kind < b.kind ? -1 : 1;
	if (a.major != b.major)
		return a.major < b.major ? -1 : 1;
	return has_minor(a.kind) ? (a.minor > b.minor) - (a.minor < b.minor) : 0;
}

static size_t position(struct mdt_store *store, struct mdt_key key)
{
	size_t low = 0, high = store->sorted.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare(store->sorted.entries[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct entry *find(struct mdt_store *store, struct mdt_key key)
{
	size_t at = position(store, key);

	if (at == store->sorted.count || compare(store->sorted.entries[at].key, key))
		return NULL;
	return &store->sorted.entries[at];
}

static struct entry *insert(struct list *list, size_t at, struct entry entry)
{
	if (!(list->count & (list->count - 1)))
		list->entries = weft_realloc(list->entries, 2 * list->count + 1, sizeof(entry));
	memmove(list->entries + at + 1, list->entries + at, (list->count++ - at) * sizeof(entry));
	list->entries[at] = entry;
	return &list->entries[at];
}

static void clear(struct list *list)
{
	while (list->count)
		free(list->entries[--list->count].value.data);
	free(list->entries);
	list->entries = NULL;
}

/* Returns the value that the key had. */
static struct mdt_bytes exchange(struct mdt_store *store, struct mdt_key key,
				 struct mdt_bytes value)
{
	struct list *sorted = &store->sorted;
	struct entry *entry =
		find(store, key) ?:
				   insert(sorted, position(store, key), (struct entry){ .key = key });
	struct mdt_bytes old = entry->value;

	entry->value = value;
	if (!value.data)
		memmove(entry, entry + 1,
			(sorted->entries + --sorted->count - entry) * sizeof(*entry));
	return old;
}

void memory_store_crash(struct mdt_store *store, size_t kept)
{
	struct list *undo = &store->undo;

	for (; undo->count && undo->entries[undo->count - 1].write >= kept; undo->count--)
		free(exchange(store, undo->entries[undo->count - 1].key,
			      undo->entries[undo->count - 1].value)
			     .data);
	mdt_store_sync(store);
}

size_t memory_store_unsynced(const struct mdt_store *store)
{
	return store->unsynced;
}

void memory_store_clear(struct mdt_store *store)
{
	mdt_store_sync(store);
	clear(&store->sorted);
}

int mdt_store_open(const char *path, bool create, size_t memory, struct mdt_store **store)
{
	(void)memory;
	*store = memory_store(atoi(path));
	if (create)
		memory_store_clear(*store);
	return 0;
}

void mdt_store_close(struct mdt_store *store)
{
	clear(&store->batch);
}

bool mdt_key_decode(const char *bytes, size_t size, struct mdt_key *key)
{
	uint64_t numbers[2] = { 0 };

	if (size != (has_minor(bytes[0]) ? 17 : 9))
		return false;
	memcpy(numbers, bytes + 1, size - 1);
	*key = (struct mdt_key){ bytes[0], be64toh(numbers[0]), be64toh(numbers[1]) };
	return true;
}

void mdt_store_put(struct mdt_store *store, struct mdt_key key, const void *value, size_t size)
{
	struct entry entry = { key, { size ? weft_memdup(value, size) : weft_alloc(1), size }, 0 };

	insert(&store->batch, store->batch.count, entry);
}

void mdt_store_put_record(struct mdt_store *store, struct mdt_key key, unsigned int type,
			  const void *fixed, size_t fixed_size, struct mdt_bytes tail)
{
	uint64_t buffer[WNET_MAX_BODY / 8];
	struct weft_writer writer = weft_writer(buffer, sizeof(buffer));

	memcpy(weft_write(&writer, type, fixed_size, tail.data, tail.size), fixed, fixed_size);
	mdt_store_put(store, key, buffer, writer.used);
}

void mdt_store_delete(struct mdt_store *store, struct mdt_key key)
{
	insert(&store->batch, store->batch.count, (struct entry){ .key = key });
}

size_t mdt_store_write(struct mdt_store *store)
{
	size_t count = store->batch.count;

	for (size_t i = 0; i < count; i++) {
		struct entry entry = store->batch.entries[i];

		entry.value = exchange(store, entry.key, entry.value);
		entry.write = store->unsynced;
		insert(&store->undo, store->undo.count, entry);
	}
	store->batch.count = 0;
	store->unsynced += !!count;
	return count;
}

void mdt_store_sync(struct mdt_store *store)
{
	clear(&store->undo);
	store->unsynced = 0;
}

int mdt_store_damaged(struct mdt_store *store, struct mdt_key key)
{
	(void)store;
	(void)key;
	return -EIO;
}

int mdt_store_get(struct mdt_store *store, struct mdt_key key, struct mdt_bytes *value)
{
	const struct entry *entry = find(store, key);

	*value = (struct mdt_bytes){ 0 };
	if (!entry || !weft_records_are_whole(entry->value.data, entry->value.size))
		return entry ? -EIO : -ENOENT;
	*value = entry->value;
	value->data = weft_memdup(value->data, MAX(value->size, 1));
	return 0;
}

int mdt_store_read(struct mdt_store *store, uint64_t ino, size_t offset, void *buffer, size_t size)
{
	const struct entry *entry = find(store, MDT_KEY(BYTES, ino, 0));

	if (!entry)
		return -EIO;
	size = offset < entry->value.size ? MIN(size, entry->value.size - offset) : 0;
	if (size)
		memcpy(buffer, (char *)entry->value.data + offset, size);
	return size;
}

struct mdt_scan *mdt_scan_begin(struct mdt_store *store, struct mdt_key first, struct mdt_key last)
{
	struct mdt_scan scan = { .store = store, .next = first, .last = last };

	return weft_memdup(&scan, sizeof(scan));
}

struct mdt_scan *mdt_scan_kind(struct mdt_store *store, enum mdt_key_kind kind)
{
	return mdt_scan_begin(store, (struct mdt_key){ kind, 0, 0 },
			      (struct mdt_key){ kind, UINT64_MAX, UINT64_MAX });
}

bool mdt_scan_next(struct mdt_scan *scan, struct mdt_key *key, struct mdt_bytes *value)
{
	struct mdt_store *store = scan->store;
	size_t at = position(store, scan->next) + (scan->started && find(store, scan->next));

	if (at == store->sorted.count || compare(store->sorted.entries[at].key, scan->last) > 0)
		return false;
	scan->started = true;
	scan->next = store->sorted.entries[at].key;
	*key = scan->next;
	*value = store->sorted.entries[at].value;
	scan->error = weft_records_are_whole(value->data, value->size) ? 0 : -EIO;
	return !scan->error;
}

int mdt_scan_end(struct mdt_scan *scan)
{
	int error = scan->error;

	free(scan);
	return error;
}

bool mdt_store_has_data(struct mdt_store *store, uint64_t ino)
{
	return find(store, MDT_KEY(BYTES, ino, 0));
}

/* It has no families, so every DUMP is refused. */
struct weft_dumps *mdt_store_dumps(struct mdt_store *store)
{
	return &store->dumps;
}

/* It has no replicas. */
int mdt_store_keep_marks(struct mdt_store *store)
{
	(void)store;
	return -EOPNOTSUPP;
}

struct mdt_marks *mdt_store_marks(struct mdt_store *store)
{
	(void)store;
	abort();
}

unsigned int mdt_store_new_flushes(struct mdt_store *store)
{
	(void)store;
	abort();
}

void mdt_store_set_tap(struct mdt_store *store, struct mdt_store_tap *tap)
{
	(void)store;
	(void)tap;
	abort();
}

uint64_t mdt_store_skipped(const struct mdt_store *store)
{
	(void)store;
	return 0;
}
