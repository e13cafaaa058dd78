/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a map is kept. A store is for the MGT's thread, which its operations may block. */
#ifndef WEFT_MGT_STORE_H
#define WEFT_MGT_STORE_H

#include "servers/mgt/map.h"

#define WEFT_MGT_MAX_OTHERS 64

struct weft_mgt_store {
	const struct weft_mgt_store_ops *ops;
	bool is_shared; /* with other MGSs */

	/* As of the last read, where it is shared. */
	uint64_t ticket; /* of this MGS's last write that took effect */
	unsigned int nr_others;
	struct weft_mgt_other {
		void *records; /* as a sound entry's */
		size_t size;
	} others[WEFT_MGT_MAX_OTHERS]; /* the other MGSs that are alive */
};

/* Each logs the cause of an error. */
struct weft_mgt_store_ops {
	/*
	 * Gives @map, which is the same each time, every change that was stored before the call.
	 * After an error the map must not be served. -EAGAIN means that the store did not answer.
	 */
	int (*read)(struct weft_mgt_store *store, struct weft_mgt_map *map);
	/*
	 * Stores @change durably, if what is stored is still @map; else returns -ESTALE. The caller
	 * then applies it to the map. After -EAGAIN it may have been stored, or may be until
	 * anything else is: a later read tells by @ticket.
	 */
	int (*write)(struct weft_mgt_store *store, const struct weft_mgt_map *map,
		     const struct weft_mgt_change *change, uint64_t ticket);
	void (*close)(struct weft_mgt_store *store);

	/* The rest are for a shared store, which must also be read every two seconds. */

	/* Until interrupt(), calls ring() on another thread whenever there may be news. */
	int (*watch)(struct weft_mgt_store *store, void (*ring)(void *context), void *context);
	/* Lists this MGS, by the records of an entry, from the next read until close(). */
	void (*announce)(struct weft_mgt_store *store, const void *records, size_t size);
	/* From any thread: reads and writes fail at once from now on. */
	void (*interrupt)(struct weft_mgt_store *store);
};

/* store_rocksdb.c. All of these log the cause of an error, and NULL is one. */
struct weft_mgt_store *weft_mgt_rocksdb_open(const char *path, const struct weft_label *label,
					     bool only_reads);
int weft_mgt_rocksdb_format(const char *path, const struct weft_label *label);
int weft_mgt_rocksdb_restore(const char *path, struct weft_source *source);
bool weft_mgt_rocksdb_exists(const char *path);
/* Leaves the directory empty. It can be repeated. */
int weft_mgt_rocksdb_remove(const char *path);

/* store_etcd.c. It contacts nobody yet. @label must outlive the store. */
struct weft_mgt_store *weft_mgt_etcd_open(const struct weft_label *label);

#endif
