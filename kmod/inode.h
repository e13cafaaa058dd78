/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A mount's inodes, and what the MDT's STATE records do to them. */
#ifndef WEFT_INODE_H
#define WEFT_INODE_H

#include <weft/layout.h>
#include <weft/wire_mdt.h>

#include "compat/compat.h"
#include "lease_state.h"
#include "mount.h"

struct weft_shards;
struct weft_xattrs;

/* Where a regular file's data is. It leaves the MDT for good. */
enum weft_home {
	WEFT_IN_OBJECTS,
	WEFT_IN_MDT,
	WEFT_LEAVING_MDT, /* read from the MDT, and written to objects */
};

/* A directory's names, as far as they are cached. */
struct weft_names {
	struct rb_root tree; /* by cookie */
	struct list_head link; /* the mount's name_caches.lock; on it while the tree has any */
	long count;
	u64 seq; /* they count while the content has been held since this */
	u64 end; /* every name with a lower cookie is there */
};

/* What prefetch.c remembers of a directory. These only steer guesses, and need no lock. */
struct weft_interest {
	u64 next[WEFT_INTENTS]; /* the cookie to go on from */
	unsigned long refused_at; /* in jiffies: the directory could not be leased */
	unsigned long write_refused_at; /* or not under WRITE */
	u8 misses[WEFT_INTENTS];
	u8 missing_names;
};

struct weft_inode {
	struct inode vfs;
	struct weft_session *session; /* with the MDT that its number names */
	struct rb_node node; /* the mount's table_lock */
	struct list_head active_link; /* the active list's lock */
	struct work_struct content_work, other_work; /* each holds a reference while queued */
	wait_queue_head_t wait; /* for any change of what follows */

	spinlock_t lock; /* what follows, and the attributes in vfs */
	u64 seq; /* the latest from the MDT about this inode */
	u64 attr_seq;
	u64 void_seq; /* grants up to this may have been given back before the inode was cached */
	struct weft_lease lease[WEFT_PARTS];
	bool pinned;
	bool has_xattrs;
	bool atime_unsent;
	bool unwanted; /* by the MDT: drop it when unused */
	u32 project;
	__le64 mac; /* of its capability, or zero */
	struct timespec64 btime;
	struct weft_xattrs *xattrs;
	u64 xattrs_since; /* older ones predate a change by this client */

	u8 prefetched; /* BIT(enum weft_intent), until it is used so */

	/* A directory's content. */
	struct weft_names names;
	struct weft_interest interest;
	bool files_inline; /* new ones may be born in the MDT */
	bool spreads; /* its MDT wants to place new subdirectories */
	u16 spreads_among; /* how many MDTs the map had when it said whether it does */
	bool is_split;
	struct weft_shards *shards; /* set once, without the lock; NULL until they are known */
	struct hlist_head wishes; /* striping.c */

	/* A regular file's content. */
	u8 home; /* size_mutex too, if the file has any data */
	bool mdt_has_data; /* or will have, after the log */
	bool stale_objects; /* of an attempt to leave the MDT */
	u32 full_ost; /* a WEFT_TARGET() that the next PREPARE is to tell the MDT of, or zero */
	u64 fled_osts; /* a bit for each, modulo 64, that the file has tried to leave */
	unsigned long fled_at; /* in jiffies */
	bool born_shared; /* in a directory that was not leased */
	unsigned int write_errors;
	struct weft_actor writer; /* the last; read without the lock, as it is only a label */
	void *layout; /* may be NULL while the data is in the MDT */
	size_t layout_size;
	unsigned int users, writers; /* uses, and those of them that write */
	unsigned int lingerers; /* uses that a recall lets finish before it stops new ones */
	unsigned int lingers_left;
	unsigned int preparing; /* requests in flight that will mark it unsettled */
	unsigned int direct_ios;
	struct list_head early_writes; /* visible but not yet durable, the oldest first */
	u64 nr_early_writes; /* ever */
	unsigned int readahead_pages; /* enough to keep its widest component busy */
	unsigned int abandoned; /* changes of objects in flight, whose callers were killed */
	unsigned long hold_until, turn_until, granted_at, written_at; /* in jiffies */
	bool draining; /* no new uses */
	bool migrating; /* no new uses that write */
	bool prepared; /* the objects may be written */
	bool unsettled; /* on the MDT, and this client is to settle it */
	bool size_unknown; /* the OSTs must be asked first */
	bool committing, settling;
	bool was_mapped; /* for writing, so the last folio may have bytes past the end */
	bool active;
	u32 unsent; /* WEFT_COMMIT_* */
	u64 cut_from; /* the objects may reach this far past the size, or zero */
	struct mutex size_mutex; /* asking the OSTs for the size, and cutting */

	/* A regular file's locks. */
	struct mutex lock_mutex; /* one operation at a time, with its request */
	struct mutex
		local_locks_mutex; /* the VFS's lists against an upload; never over a request */
	unsigned int lock_uploads; /* local_locks_mutex */
	bool locks_lost; /* with a session; until the last of them is unlocked */
	unsigned int lock_events; /* lock */
};

extern const struct inode_operations weft_file_inode_ops, weft_dir_inode_ops;
extern const struct inode_operations weft_symlink_inode_ops;
extern const struct file_operations weft_file_ops, weft_dir_ops;
extern const struct address_space_operations weft_address_space_ops;

static inline struct weft_inode *weft_i(const struct inode *inode)
{
	return container_of(inode, struct weft_inode, vfs);
}

static inline struct weft_mount *weft_mount_of(const struct weft_inode *wi)
{
	return weft_sb(wi->vfs.i_sb);
}

static inline struct weft_session *weft_session_of(const struct inode *inode)
{
	return weft_i(inode)->session;
}

static inline bool weft_session_has(const struct weft_session *session, u64 ino)
{
	return WEFT_INO_MDT(ino) == WEFT_INO_MDT(session->first_ino);
}

/* Whether something learnt about @part at @seq is still so. */
static inline bool weft_inode_covers(struct weft_inode *wi, enum weft_part part, u64 seq)
{
	bool covers;

	/* Only a grant raises the mode, and it sets since: read both from one moment. */
	spin_lock(&wi->lock);
	covers = weft_lease_covers(&wi->lease[part], seq);
	spin_unlock(&wi->lock);
	return covers && weft_session_is_trusted(wi->session);
}

static inline bool weft_inode_holds(const struct weft_inode *wi, enum weft_part part)
{
	return weft_lease_covers(&wi->lease[part], U64_MAX) && weft_session_is_trusted(wi->session);
}

static inline bool weft_is_inline(const struct weft_inode *wi)
{
	return READ_ONCE(wi->home) != WEFT_IN_OBJECTS;
}

/* No folio is dirty or in flight. */
static inline bool weft_is_clean(const struct weft_inode *wi)
{
	return !mapping_tagged(wi->vfs.i_mapping, PAGECACHE_TAG_DIRTY) &&
	       !mapping_tagged(wi->vfs.i_mapping, PAGECACHE_TAG_WRITEBACK);
}

static inline blkcnt_t weft_blocks_for(u64 size)
{
	return DIV_ROUND_UP(size, PAGE_SIZE) * (PAGE_SIZE / 512);
}

static inline struct weft_time weft_time_to_wire(struct timespec64 time)
{
	return (struct weft_time){ .seconds = cpu_to_le64(time.tv_sec),
				   .nanoseconds = cpu_to_le32(time.tv_nsec) };
}

static inline struct timespec64 weft_time_from_wire(const struct weft_time *time)
{
	return (struct timespec64){
		.tv_sec = le64_to_cpu(time->seconds),
		.tv_nsec = min_t(u32, le32_to_cpu(time->nanoseconds), NSEC_PER_SEC - 1),
	};
}

static inline struct timespec64 weft_later(struct timespec64 a, struct timespec64 b)
{
	return timespec64_compare(&a, &b) > 0 ? a : b;
}

int weft_inode_cache_create(void);
void weft_inode_cache_destroy(void);
struct inode *weft_inode_alloc(struct super_block *sb);
void weft_inode_evict(struct inode *inode);
void weft_inode_free(struct inode *inode);

/*
 * The inode with its lock held, or NULL. It may be on its way in or out, so
 * only igrab() keeps it past the unlock. Needs the table's lock.
 */
struct weft_inode *weft_inode_find_locked(struct weft_mount *mount, u64 ino);
/* The session's inode with the next higher number that is not being evicted, referenced; or NULL. */
struct weft_inode *weft_inode_next(struct weft_session *session, u64 after);
/* Drops a reference that was taken with weft_background_begin(), as that one is. */
void weft_inode_put_background(struct weft_inode *wi);
/* Voids the grants up to @seq for an inode that is not in the table. Needs the table's lock. */
void weft_inode_bury(struct weft_session *session, u64 ino, u64 seq);

/* Applies a STATE if its inode is cached. Returns 0 or -ENOMEM. Does not wait for anything. */
int weft_state_apply(struct weft_session *session, const struct weft_state *state);
/* The STATE's inode, which is made if need be. */
struct inode *weft_inode_get(struct weft_session *session, const struct weft_state *state);
/* An inode that nobody can find yet, for weft_inode_adopt() or iput(). */
struct inode *weft_inode_new(struct weft_session *session, const struct weft_attr *attr);
/* Enters an inode whose creation is being logged, with WRITE on all of it. */
void weft_inode_adopt(struct weft_inode *wi);
/* The cached inode, referenced, or NULL. */
struct weft_inode *weft_inode_find(struct weft_mount *mount, u64 ino);

#endif
