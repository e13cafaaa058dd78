/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys and values in RocksDB. A write that fails ends the process: memory is ahead of the disk. */
#ifndef WEFT_MDT_STORE_H
#define WEFT_MDT_STORE_H

#include <stdint.h>
#include "servers/common/target.h"
#include "servers/dump/dump.h"
#include "servers/mdt/format.h"

struct mdt_store;
struct mdt_scan;

struct mdt_key {
	enum mdt_key_kind kind;
	uint64_t major;
	uint64_t minor; /* only of the kinds that have two numbers */
};

#define MDT_KEY(kind, major, minor) ((struct mdt_key){ MDT_KEY_##kind, major, minor })

/* From malloc(), so aligned for records. */
struct mdt_bytes {
	void *data;
	size_t size;
};

/* Of a whole MDT's memory. */
static inline size_t mdt_store_share(size_t memory)
{
	return memory > WEFT_MDT_MIN_CACHE ? memory - (memory - WEFT_MDT_MIN_CACHE) / 4 : memory;
}

/* Returns false if no key has these bytes. */
bool mdt_key_decode(const char *bytes, size_t size, struct mdt_key *key);

/* It keeps within @memory bytes, or WEFT_MDT_MIN_CACHE if that is more. */
int mdt_store_open(const char *path, bool create, size_t memory, struct mdt_store **store);
void mdt_store_close(struct mdt_store *store);

/* Puts and deletes gather until mdt_store_write(), and reads do not see them before. */
void mdt_store_put(struct mdt_store *store, struct mdt_key key, const void *value, size_t size);
void mdt_store_put_record(struct mdt_store *store, struct mdt_key key, unsigned int type,
			  const void *fixed, size_t fixed_size, struct mdt_bytes tail);
void mdt_store_delete(struct mdt_store *store, struct mdt_key key);
/* Atomic, and not yet durable. Returns how many bytes it wrote, which may be none. */
size_t mdt_store_write(struct mdt_store *store);
/* Makes the earlier writes durable. From any thread. */
void mdt_store_sync(struct mdt_store *store);

/* Returns 0 and whole records, -ENOENT, or -EIO after logging the cause. */
int mdt_store_get(struct mdt_store *store, struct mdt_key key, struct mdt_bytes *value);
/* Copies up to @size bytes of a file's data. Returns how many, or -EIO after logging the cause. */
int mdt_store_read(struct mdt_store *store, uint64_t ino, size_t offset, void *buffer, size_t size);
/* Logs that this key's value makes no sense, and returns -EIO. */
int mdt_store_damaged(struct mdt_store *store, struct mdt_key key);

/* The keys from @first to @last, in order. */
struct mdt_scan *mdt_scan_begin(struct mdt_store *store, struct mdt_key first, struct mdt_key last);
struct mdt_scan *mdt_scan_kind(struct mdt_store *store, enum mdt_key_kind kind);
/* The value is whole records, and valid until the next call. */
bool mdt_scan_next(struct mdt_scan *scan, struct mdt_key *key, struct mdt_bytes *value);
/* Returns 0, or -EIO if the scan ended early, after logging the cause. */
int mdt_scan_end(struct mdt_scan *scan);

/* It sees each change as it is gathered, and is called around each write. */
struct mdt_store_tap {
	void (*change)(struct mdt_store_tap *tap, const struct weft_pair *pair);
	uint64_t (*begin_write)(struct mdt_store_tap *tap); /* returns the marks' generation */
	void (*end_write)(struct mdt_store_tap *tap);
};

/* Until it is closed. Logs the cause of an error. */
int mdt_store_keep_marks(struct mdt_store *store);
struct mdt_marks *mdt_store_marks(struct mdt_store *store);
/* Between two writes of a store that keeps marks. */
void mdt_store_set_tap(struct mdt_store *store, struct mdt_store_tap *tap);

/* A bit for each family that has begun to flush since the last call. Not beside a write. */
unsigned int mdt_store_new_flushes(struct mdt_store *store);
/* Begins to flush those, unless it has just done so. */
void mdt_store_flush(struct mdt_store *store, unsigned int families);

bool mdt_store_has_data(struct mdt_store *store, uint64_t ino);
struct weft_dumps *mdt_store_dumps(struct mdt_store *store);
/* How many deleted keys all scans have had to step over. */
uint64_t mdt_store_skipped(const struct mdt_store *store);

#endif
