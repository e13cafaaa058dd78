/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One mount, which is one client.
 *
 * Lock order: i_rwsem, the mmap lock, weft_quotas.mutex, a use of the content (lease.h),
 * weft_inode.size_mutex, invalidate_lock, the folio lock, weft_oplog.mutex,
 * weft_mount.table_lock, weft_inode.lock, and last i_lock or any other spinlock here.
 * Nothing holds the locks of two sessions.
 */
#ifndef WEFT_MOUNT_H
#define WEFT_MOUNT_H

#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/siphash.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <weft/opcodes.h>
#include <weft/wire_mgt.h>
#include <weft/wire_quota.h>

#include "actor.h"

#define WEFT_TOMBSTONE_BITS 10
#define WEFT_MAX_GROWING 256

#define weft_log(level, mount, format, ...) \
	pr_##level##_ratelimited("weft: %s: " format "\n", (mount)->options.fs_name, ##__VA_ARGS__)

struct weft_options {
	struct wnet_addr mgs[WNET_MAX_ADDRS];
	unsigned int nr_mgs;
	char fs_name[WNET_REALM_MAX + 1];
	u8 key[WNET_KEY_SIZE];
	bool has_key;
	bool no_checksum;
	bool no_prefetch;
	char job_variable[WEFT_JOB_VARIABLE_MAX + 1];
};

/* The targets and their servers. */
struct weft_cluster {
	struct xarray targets; /* only grows */
	struct weft_target *mgt;
	struct mutex key_mutex; /* the key in the options, and adding a server */
	spinlock_t lock; /* servers, stopped */
	struct list_head servers;
	bool stopped;
	/* While mounting, a server that cannot be reached stops all, with this error. */
	bool mounting;
	int mount_error;
	char mount_error_addr[WNET_ADDR_TEXT_SIZE];
	struct delayed_work retry_work, early_work;
	atomic_t nr_early; /* the OSTs that may count on hearing from this client after a crash */
	unsigned long early_at; /* jiffies: the last write that could be early, to any of them */
	int hurry; /* somebody waits for early writes */

	/* The map's watcher alone writes these. */
	u64 version;
	u16 nr_mdts;
	u8 uuid[WEFT_UUID_SIZE];
	siphash_key_t hash_key;
	struct delayed_work watch_work;
};

/* What waits to go to the MDT in RETURN. */
struct weft_returns {
	spinlock_t lock;
	struct list_head queue;
	u64 queued, taken, answered; /* how many records so far */
	struct delayed_work work;
};

/* Files with something to commit or give back. The list holds a reference to each. */
struct weft_active {
	spinlock_t lock;
	struct list_head inodes;
	bool stopped;
	struct mutex sweep_mutex;
	struct delayed_work work;
};

/* Changes that are made here and that the MDT has not answered. A position is a batch's number. */
struct weft_oplog {
	struct mutex mutex; /* the four below */
	struct weft_batch *open;
	size_t used_before; /* of the open batch, before the change that is being added */
	u64 last;
	u64 barrier; /* of the last change that a create in a shared directory must follow */

	spinlock_t lock; /* what follows */
	struct list_head sealed; /* the first is in flight */
	struct list_head followers; /* calls that wait for a position */
	struct weft_batch *spare;
	u64 wanted, answered;
	size_t sealed_bytes;
	u32 allowance;
	bool allows_inline;
	wait_queue_head_t wait;
	struct delayed_work work;
};

/* The directories that have names cached, the oldest first. */
struct weft_name_caches {
	spinlock_t lock;
	struct list_head dirs;
	long count; /* of names */
	long debt; /* that the shrinker has asked for */
};

enum weft_intent {
	WEFT_TO_STAT,
	WEFT_TO_READ,
	WEFT_TO_CHANGE,
	WEFT_INTENTS,
};

/* These only steer guesses, and need no lock. */
struct weft_prefetch {
	long credit; /* the bytes that may be fetched unasked */
	unsigned long useful_at[WEFT_INTENTS]; /* in jiffies */
};

/* What MDT 0 has granted of the quotas, and what the MDTs have yet to hear of. */
struct weft_quotas {
	u32 limited; /* WEFT_ALLOWANCE_QUOTA() of each type that has limits */
	struct mutex mutex; /* one report at a time, and the two below */
	unsigned int nr_reporting;
	struct weft_growth reporting[WEFT_MAX_GROWING];
	struct delayed_work work;

	spinlock_t lock; /* what follows, and every account */
	DECLARE_HASHTABLE(accounts, 6);
	unsigned int nr_growing;
	struct weft_growth growing[WEFT_MAX_GROWING];
};

/* All that the mount has with one MDT. Numbers of grants and positions in the log are its own. */
struct weft_session {
	struct weft_mount *mount;
	struct weft_target *mdt;
	u64 first_ino; /* the MDT's index, in the bits that name it */
	u64 id;
	ktime_t trusted_until; /* in boot time, which counts a suspend; then leases are void */
	u64 lost_id; /* the latest session that a target has called evicted */
	u64 min_seq; /* older grants were not reclaimed, or were another session's */
	atomic64_t highest_seq;
	bool open;
	int refusal; /* why the last attempt to open it failed */
	struct work_struct open_work;
	struct delayed_work work, lapse_work;
	struct weft_op *farewell;

	struct mutex ino_mutex; /* the three below */
	u64 next_ino, end_ino;
	u64 ino_session;

	struct weft_returns returns;
	struct weft_active active;
	struct weft_oplog oplog;

	/* The mount's table_lock. Grants up to these were given back unseen. */
	u64 tombstones[1 << WEFT_TOMBSTONE_BITS];
};

struct weft_mount {
	struct super_block *sb;
	struct net *net;
	struct weft_options options;
	struct weft_cluster cluster;
	struct xarray sessions; /* by the MDT's index; only grows */
	struct weft_session *first; /* with MDT 0 */
	atomic64_t last_session_id;
	wait_queue_head_t changed; /* cluster.stopped; any id, refusal or returns.answered */
	atomic_t losses; /* of sessions, and of batches from their logs */
	struct weft_name_caches name_caches;
	struct weft_prefetch prefetch;
	struct weft_quotas quotas;
	struct weft_jobs jobs;
	struct weft_scope scope; /* of the key; constant once mounted */
	const struct cred *nobody; /* if root is squashed */

	spinlock_t table_lock; /* the two below */
	struct rb_root table; /* every inode, also while the VFS builds or evicts it */
	bool closing;

	/* Recalls wait for the network, and must not hold up the work that keeps the session. */
	struct workqueue_struct *session_wq, *lease_wq;
	struct workqueue_struct *migration_wq; /* runs few at a time, for their buffers */
	atomic_t background; /* requests and work items that hold inodes with no caller */
	void *spare_reply;
	siphash_key_t owner_key;
	atomic_long_t requests[WEFT_OPCODES];
	atomic_long_t bytes_received; /* of bulk */
};

/* Ends requests whose callers have gone. Its items never wait for a lease. */
extern struct workqueue_struct *weft_finish_wq;

static inline struct weft_mount *weft_sb(const struct super_block *sb)
{
	return sb->s_fs_info;
}

static inline bool weft_has_several_mdts(const struct weft_mount *mount)
{
	return READ_ONCE(mount->cluster.nr_mdts) > 1;
}

static inline bool weft_session_is_trusted(const struct weft_session *session)
{
	return ktime_before(ktime_get_coarse_boottime(), READ_ONCE(session->trusted_until));
}

static inline void weft_background_begin(struct weft_mount *mount)
{
	atomic_inc(&mount->background);
}

/* The mount may be gone after this. */
static inline void weft_background_end(struct weft_mount *mount)
{
	if (atomic_dec_and_test(&mount->background))
		wake_up_var(&mount->background);
}

#endif
