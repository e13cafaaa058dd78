/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Inodes in memory. A pointer to one that nobody uses is valid until the next trim. */
#ifndef WEFT_MDT_INODE_H
#define WEFT_MDT_INODE_H

#include <sys/stat.h>
#include "servers/mdt/directory.h"

#define MDT_MODES (WEFT_DIRECT + 1)
#define MDT_LATELY_MS 2000

/* Who has changed a directory, or asked for a file's locks. */
struct mdt_activity {
	uint64_t session; /* the last */
	uint64_t until; /* when that stops being lately */
	uint64_t others_until; /* the same for the last of any other session */
};

/* What the quotas count of an inode. */
struct mdt_charge {
	uint64_t bytes;
	uint32_t ids[WEFT_QUOTA_TYPES];
	uint16_t inodes; /* one or none */
	uint16_t is_orphan;
};

struct mdt_inode {
	struct weft_hash_node node; /* its key is the inode's number */
	struct mdt_stored_inode stored;
	struct mdt_bytes tail;
	struct mdt_charge charge; /* as of its last write */
	uint64_t growth_end; /* the furthest that a writer has told of */
	struct mdt_bytes xattrs; /* only while xattrs_dirty */
	struct mdt_bytes data; /* only while data_dirty; it lies in a request unless owns_data */
	uint64_t written; /* its last write, or zero if that is known to be durable */
	bool dirty, xattrs_dirty, data_dirty, owns_data;
	bool listed_orphan; /* it has an ORPHAN key */
	bool gone; /* destroyed: kept only until that is durable */

	STAILQ_ENTRY(mdt_inode) dirty_link;

	unsigned int users; /* holds and claims */
	unsigned int idle_bytes; /* not zero while it is on the idle list */

	TAILQ_ENTRY(mdt_inode) idle_link;

	LIST_HEAD(, mdt_hold) holds;
	unsigned int held[WEFT_PARTS][MDT_MODES]; /* how many holds have each mode */
	unsigned int recalling[WEFT_PARTS];
	unsigned int nr_prepared;
	LIST_HEAD(, mdt_locker) lockers;

	TAILQ_HEAD(mdt_claims, mdt_claim) claims; /* the oldest request first */
	unsigned int claimed[WEFT_PARTS]; /* by so many of them. Thousands may only watch */
	struct mdt_activity activity;
	uint64_t shared_until; /* others have wanted it lately: nobody is to log changes of it */
	uint64_t lowest_cookie; /* a directory has no name below it */
	bool names_known; /* each is in a cached bucket, or else in dropped_names */
	struct mdt_filter *dropped_names;

	struct mdt_directory *directory; /* or NULL */
	unsigned int reserved[WEFT_PARTS]; /* by so many promises */
	unsigned int frozen;
	unsigned int nr_splitters;
	uint16_t heat, heat_period; /* new names, and in which period */
};

static inline uint64_t mdt_ino(const struct mdt_inode *inode)
{
	return inode->node.key;
}

static inline uint32_t mdt_mode(const struct mdt_inode *inode)
{
	return le32_to_cpu(inode->stored.attr.mode);
}

static inline bool mdt_is_dir(const struct mdt_inode *inode)
{
	return S_ISDIR(mdt_mode(inode));
}

static inline bool mdt_is_file(const struct mdt_inode *inode)
{
	return S_ISREG(mdt_mode(inode));
}

static inline uint32_t mdt_nlink(const struct mdt_inode *inode)
{
	return le32_to_cpu(inode->stored.attr.nlink);
}

/* Whether it has any of these WEFT_ATTR_ flags. */
static inline bool mdt_has(const struct mdt_inode *inode, uint32_t flags)
{
	return le32_to_cpu(inode->stored.attr.flags) & flags;
}

static inline void mdt_set_flag(struct mdt_inode *inode, uint32_t flag, bool on)
{
	inode->stored.attr.flags &= ~cpu_to_le32(flag);
	inode->stored.attr.flags |= cpu_to_le32(on ? flag : 0);
}

static inline bool mdt_has_inline_data(const struct mdt_inode *inode)
{
	return mdt_has(inode, WEFT_ATTR_INLINE) && inode->stored.attr.blocks;
}

void mdt_root_format(struct mdt_store *store);

bool mdt_stored_inode_is_sound(const struct mdt_stored_inode *stored, uint64_t ino);
struct mdt_inode *mdt_inode_cached(struct mdt *mdt, uint64_t ino);
/* Returns 0, -ESTALE or -EIO. The reply will wait until the inode is durable as it is now. */
int mdt_inode_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **inode);
/* The same, for a caller whose answer does not depend on the inode's last changes. */
int mdt_inode_peek(struct mdt *mdt, uint64_t ino, struct mdt_inode **inode);
/* As mdt_inode_get(), or -ENOTDIR. */
int mdt_dir_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir);
/*
 * As mdt_dir_get(), but a shard of another MDT's directory will do, or the copy of the root.
 * -ENOENT means that there is none.
 */
int mdt_piece_get(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir);
int mdt_piece_peek(struct mdt *mdt, uint64_t ino, struct mdt_inode **dir);
/* Returns 0 if no inode has this number, else -EINVAL or -EIO. */
int mdt_ino_check_unused(struct mdt *mdt, uint64_t ino);
struct mdt_inode *mdt_inode_create(struct mdt *mdt, uint64_t ino);

void mdt_inode_use(struct mdt *mdt, struct mdt_inode *inode);
void mdt_inode_unuse(struct mdt *mdt, struct mdt_inode *inode);

void mdt_inode_dirty(struct mdt *mdt, struct mdt_inode *inode);
/* Dirties it, and moves its ctime forward to @time. */
void mdt_inode_touch(struct mdt *mdt, struct mdt_inode *inode, const struct weft_time *time);
/* Copies @tail. */
void mdt_inode_set_tail(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes tail);
/* Replaces an inline file's data. Unless @owned, it must last until the next write. */
void mdt_inode_set_data(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes data,
			bool owned);
/* Destroys it if it has neither a name nor a pin, and nobody can reclaim one. */
void mdt_inode_reap(struct mdt *mdt, struct mdt_inode *inode);
void mdt_orphans_reap(struct mdt *mdt);

/* Puts the dirty inodes into the write with this number. */
void mdt_inodes_store(struct mdt *mdt, uint64_t write);
/* Only when nothing is dirty. */
void mdt_inodes_trim(struct mdt *mdt);
void mdt_inodes_free(struct mdt *mdt);

bool mdt_time_is_valid(const struct weft_time *time);
bool mdt_time_is_after(const struct weft_time *time, const struct weft_time *other);
void mdt_time_set(struct weft_time *time, const struct weft_time *from);

void mdt_activity_note(struct mdt *mdt, struct mdt_inode *inode, uint64_t session);
bool mdt_others_were_active(struct mdt *mdt, const struct mdt_inode *inode, uint64_t session);
bool mdt_several_were_active(struct mdt *mdt, const struct mdt_inode *inode);

#endif
