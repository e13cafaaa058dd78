/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a directory has where there are several MDTs: shards, and a say in where new ones go. */
#ifndef WEFT_MDT_DIRECTORY_H
#define WEFT_MDT_DIRECTORY_H

#include <weft/wire_peer.h>
#include "servers/mdt/machine.h"

#define MDT_HEAVY (1 << 18) /* the weight of a subtree whose next directories go elsewhere */

struct mdt_inode;

struct mdt_shards {
	unsigned int count; /* zero: not split */
	__le16 mdts[WEFT_MAX_SHARDS];
};

struct mdt_directory {
	struct weft_directory stored;
	struct mdt_bytes shards; /* their MDTs */

	/* Of the other shards, when they were last asked. */
	uint32_t subdirs;
	bool has_changed; /* one has, since the mtime was set. Only then does @mtime count */
	struct weft_time mtime, ctime;
};

static inline bool mdt_directory_has_changed(const struct weft_directory *record)
{
	return le32_to_cpu(record->flags) & WEFT_DIRECTORY_CHANGED;
}

/* These three take a record's fixed part. */
bool mdt_directory_is_sound(const struct weft_directory *record);
static inline unsigned int mdt_directory_shards(const struct weft_directory *record)
{
	return mdt_tail(record).size / sizeof(__le16);
}

static inline unsigned int mdt_directory_mdt(const struct weft_directory *record,
					     unsigned int shard)
{
	return le16_to_cpu(((const __le16 *)mdt_tail(record).data)[shard]);
}

/* The first in these records. NULL if there is none, or it is not sound. */
const struct weft_directory *mdt_directory_in(struct mdt_bytes records);

/* Whether a directory with that home has its inode or a shard on this MDT. */
bool mdt_directory_lies_here(const struct mdt *mdt, const struct weft_directory *record,
			     unsigned int home);
/* An empty directory, or shard, with the number in @attr. */
struct mdt_inode *mdt_directory_create(struct mdt *mdt, const struct weft_attr *attr, __le64 parent,
				       struct mdt_bytes layout,
				       const struct weft_directory *record);

/* Gives it one if it has none. The caller dirties the inode. */
struct mdt_directory *mdt_directory_of(struct mdt_inode *dir);
void mdt_directory_set(struct mdt_inode *dir, const struct weft_directory *record);
void mdt_directory_set_shards(struct mdt_inode *dir, struct mdt_bytes mdts);
void mdt_directory_free(struct mdt_inode *dir);
/* Adds its DIRECTORY, which is all zeros if it has none. */
struct weft_directory *mdt_directory_write(struct weft_writer *writer, const struct mdt_inode *dir);

/* Zero unless it is a directory that is split. */
unsigned int mdt_nr_shards(const struct mdt_inode *inode);
unsigned int mdt_shard_mdt(const struct mdt_inode *dir, unsigned int shard);
/* For @shard == @count, a number above all cookies. */
uint64_t mdt_shard_start(unsigned int shard, unsigned int count);
/* Whether this MDT has the names with that cookie. */
bool mdt_holds_cookie(const struct mdt *mdt, const struct mdt_inode *dir, uint64_t cookie);

bool mdt_spreads(const struct mdt *mdt, const struct mdt_inode *dir);
/* The default that a new subdirectory starts with. */
struct weft_striping mdt_striping_inherited(const struct mdt_inode *parent);
/* The two ways in which the mtime changes. Clients' clocks cannot tell which came last. */
void mdt_note_mtime_set(struct mdt_inode *dir, uint64_t seq);
void mdt_note_name_change(struct mdt_inode *dir);
/* Adds what is known of the other shards. */
void mdt_add_shards(const struct mdt_inode *dir, struct weft_attr *attr);

#endif
