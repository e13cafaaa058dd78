/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An OST's files. These functions block, keep no state, and return negative errnos. */
#ifndef WEFT_OST_STORE_H
#define WEFT_OST_STORE_H

#include <stdatomic.h>
#include <stdint.h>
#include <weft/wire_ost.h>

#define WEFT_STORE_DIRECTORIES 256
#define WEFT_OBJECT_PATH_SIZE 48
#define WEFT_NO_FILE ((struct weft_object_file){ .fd = -1, .sums = -1 })
#define WEFT_LEDGER_FILE "ledger"
#define WEFT_FENCE_FILE "fences"

/* Between replicas they go by the ids of objects, of an inode that there cannot be. */
enum weft_own_file {
	WEFT_OWN_LEDGER,
	WEFT_OWN_FENCES,
	WEFT_OWN_FILES
};

static inline struct weft_object_id weft_own_file_id(enum weft_own_file file)
{
	return (struct weft_object_id){ 0, cpu_to_le32(UINT32_MAX), cpu_to_le16(UINT16_MAX),
					cpu_to_le16(file) };
}

static inline bool weft_is_own_file(const struct weft_object_id *id)
{
	return !id->ino && le32_to_cpu(id->generation) == UINT32_MAX &&
	       le16_to_cpu(id->component) == UINT16_MAX && le16_to_cpu(id->stripe) < WEFT_OWN_FILES;
}

struct weft_store {
	int top;
	int objects;
	bool crashed; /* it was not closed with everything synced */
	bool in_memory; /* nothing to sync, and no disk to wait for */
};

struct weft_object_file {
	int fd;
	atomic_uint_least64_t size;
	bool created;

	/* For sums.c. */
	_Atomic int sums; /* a descriptor, or negative while there is no such file */
	_Atomic uint64_t nr_sums; /* no later block has one */
	_Atomic unsigned int nr_clearing; /* calls that have removed some, and not synced yet */
};

enum weft_open_mode {
	WEFT_OPEN_CACHED, /* fails rather than read the disk */
	WEFT_OPEN_EXISTING,
	WEFT_OPEN_CREATE,
};

/* These two log the cause of an error. */
int weft_store_format(const char *path);
int weft_store_open(struct weft_store *store, const char *path);
/* @clean: all that was written has been synced. */
void weft_store_close(struct weft_store *store, bool clean);

unsigned int weft_store_directory_of(const struct weft_object_id *id);
int weft_store_open_directory(const struct weft_store *store, unsigned int directory);
/* Below objects/. */
void weft_store_path(const struct weft_object_id *id, char path[WEFT_OBJECT_PATH_SIZE]);

int weft_store_open_object(const struct weft_store *store, const struct weft_object_id *id,
			   enum weft_open_mode mode, struct weft_object_file *file);
/* Returns another descriptor for it, with O_DIRECT. */
int weft_store_open_direct(const struct weft_store *store, const struct weft_object_id *id);
void weft_store_close_object(struct weft_object_file *file);
/* Opens file->sums, unless it is open. */
int weft_store_create_sums(const struct weft_store *store, const struct weft_object_id *id,
			   struct weft_object_file *file);
/* Fills @ids from *@cursor on, and moves that. Returns how many, which may be none. */
int weft_store_list(const struct weft_store *store, struct weft_object_cursor *cursor,
		    struct weft_object_id *ids, size_t room);
/* Durably, with its sums. It replaces nothing. */
int weft_store_move(const struct weft_store *store, const struct weft_object_id *from,
		    const struct weft_object_id *to);
/* Succeeds for an absent one. */
int weft_store_remove(const struct weft_store *store, const struct weft_object_id *id);

/* Whether all of the range is written or preallocated. */
bool weft_store_has_blocks(int fd, uint64_t start, uint64_t end);
/* Sets the mtime by the precise clock, where the kernel would take the last tick's. */
int weft_store_stamp(int fd);
/* CUT, PUNCH or ALLOCATE, of a file that is @size long. */
int weft_store_change(int fd, uint64_t size, enum weft_opcode opcode, uint64_t offset,
		      uint64_t length);
/* Fills in @info, and for SEEK_DATA and SEEK_HOLE what they find from @offset. */
int weft_store_describe(int fd, enum weft_opcode opcode, uint64_t offset,
			struct weft_object_info *info);

#endif
