/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes calls to their target's server, wherever that is now, until they are answered. */
#ifndef WEFT_TARGET_H
#define WEFT_TARGET_H

#include <weft/wire.h>

#include "lnetlike/kernel/wnet.h"
#include "mount.h"

#define WEFT_CALLER_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_caller), WEFT_JOB_MAX)

struct weft_server;

enum weft_early_state {
	WEFT_EARLY_OFF,
	WEFT_EARLY_BEGINNING,
	WEFT_EARLY_ON,
	WEFT_EARLY_ENDING,
	WEFT_EARLY_REFUSED,
};

/* What early.c keeps of an OST. */
struct weft_early {
	enum weft_early_state state;
	struct weft_session *owner; /* only its writes are early */
	u64 session; /* the id that began */
	unsigned int turn; /* rises with each beginning and end */
	unsigned int nr_told;
	bool hurried; /* since the last was told */
	unsigned long used_at; /* in jiffies */
};

struct weft_target {
	u32 id;
	spinlock_t lock; /* all below */
	u32 epoch;
	bool in_map;
	bool removed; /* from the filesystem: its calls end with -ESHUTDOWN */
	bool paused; /* its server does not serve it: wait for the retry */
	struct weft_server *server; /* NULL if it has no address on the mount's network */
	u64 busy_slots;
	u64 last_seq;
	struct list_head unrouted, sent;
	struct list_head slotless[2]; /* ordinary, urgent */
	struct weft_early early;

	/* grant.c */
	struct mutex grant_mutex; /* for asking; the rest is read without it */
	atomic_long_t grant; /* bytes left */
	unsigned long grant_until; /* in jiffies */
	long grant_wanted;
	u64 max_object_size;
	bool gives_grants;
};

struct weft_call {
	struct wnet_request request;
	struct weft_writer body;
	struct weft_mount *mount;
	struct weft_session *session; /* for an object, that with its file's MDT */
	struct weft_target *target;
	/* Runs in the transport's callback, and may free the call. */
	void (*done)(struct weft_call *call);

	/* Optional, for a WRITE: all who come later will see it. Runs under the target's lock. */
	void (*visible)(struct weft_call *call);
	u64 after; /* the position in the log that it must follow, or zero */

	/* The target's lock. */
	struct list_head link;
	struct weft_server *server;
	int slot;
	bool withdrawn;
	bool told; /* visible() has run */
	unsigned int early_turn; /* zero unless it was sent EARLY */
};

/* The caller's memory becomes a body that starts with CALLER. */
void weft_call_init(struct weft_call *call, struct weft_session *session,
		    struct weft_target *target, u16 opcode, void *body, size_t body_room);
/*
 * Ends in done(), which may run before this returns. With @at_once the caller,
 * who is about to wait for it, does the sending too, and may sleep.
 */
void weft_call_submit(struct weft_call *call, bool at_once);
/* Ends a call that changes nothing, soon, with -ETIMEDOUT unless its reply wins. */
void weft_call_withdraw(struct weft_call *call);
/* Its status as an error for programs. */
int weft_call_error(const struct weft_call *call);

static inline struct weft_caller *weft_call_caller(const struct weft_call *call)
{
	return (struct weft_caller *)(call->body.buffer + sizeof(struct weft_record));
}

/* Describes memory from kvmalloc(), a page at most in each entry. Returns how many it used. */
unsigned int weft_map_bulk(struct bio_vec *vecs, void *memory, size_t size);

/* Also for a target that the map does not have yet, whose calls wait. NULL without memory. */
struct weft_target *weft_target_get(struct weft_mount *mount, u32 id);
/* Whether the map has it, as far as this client has read. */
bool weft_cluster_has(struct weft_mount *mount, u32 id);
/* Moves the target and its calls to the server at these addresses. One caller at a time. */
int weft_target_route(struct weft_mount *mount, struct weft_target *target, u32 epoch,
		      const struct wnet_addr *addrs, unsigned int nr_addrs);
void weft_target_remove(struct weft_target *target);

void weft_cluster_init(struct weft_mount *mount);
/* How to reach the target's server, without callbacks. Returns false if it has none. */
bool weft_target_describe(struct weft_mount *mount, struct weft_target *target,
			  struct wnet_peer_config *config);
/* For every connection that is made from now on. */
int weft_cluster_set_key(struct weft_mount *mount, const u8 *key);
/* Whether some call waits for a server that cannot be reached. */
bool weft_cluster_is_stuck(struct weft_mount *mount);
/* Every call, now and later, ends with -ESHUTDOWN. Does not sleep. */
void weft_cluster_stop(struct weft_mount *mount);
/* Waits for the last callback. Calls that began before the stop must have been submitted. */
void weft_cluster_disconnect(struct weft_mount *mount);
void weft_cluster_destroy(struct weft_mount *mount);

#endif
