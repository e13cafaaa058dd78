/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A primary's followers, as the target that it serves sees them.
 *
 * Each replica durably marks what it is about to change, with the change's generation. So where
 * two replicas differ, one of them has a mark, and a catch-up need look nowhere else. Marks go
 * once every member has all changes of their generation.
 */
#ifndef WEFT_COMMON_MIRROR_H
#define WEFT_COMMON_MIRROR_H

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <weft/wire_replica.h>

#include "servers/common/loop.h"
#include "servers/common/target.h"

#define WEFT_UPDATE_MAX 256 /* bytes of records in a request, and in a reply */

struct weft_mirror;

/*
 * A request to the followers. One for all of them ends well when it is on each that is in sync,
 * and otherwise with -WEFT_ENOTARGET, which means that the primary is deposed.
 */
struct weft_update {
	uint64_t generation; /* from weft_mirror_begin() */

	uint16_t opcode; /* zero: there is nothing to send after all */
	uint16_t flags; /* WNET_BULK_OUT or WNET_BULK_IN */
	uint64_t link; /* of the one follower that it is for, or zero */
	bool diverges; /* the followers cannot be told what has changed, and must catch up */
	bool needs_copies; /* it also waits until there are enough */
	bool is_kept; /* its marks stay until weft_mirror_end(), when it is durable here too */
	size_t size;
	__u64 records[WEFT_UPDATE_MAX / 8]; /* then those of the reply, if it is for one */
	void *bulk;
	size_t bulk_size; /* likewise */
	const uint32_t *known_crc; /* of bulk to send, or NULL */
	void (*done)(struct weft_update *update); /* on the mirror's thread; it must not block */
	int status;

	/* The mirror's own. */
	struct weft_mirror *mirror;
	struct weft_work work;

	TAILQ_ENTRY(weft_update) begun_link;
	STAILQ_ENTRY(weft_update) held_link;
	unsigned int unanswered;
};

/* One follower's way back into sync, on a thread of its own. */
struct weft_catch_up {
	struct weft_mirror *mirror;
	uint64_t link;
	uint64_t generation; /* every change of a later one reaches the follower by itself */
	bool is_new;
	struct weft_bookmark resume; /* a new one has all before this */
	atomic_uint_least64_t done, total, bytes;
	/* Between steps, with nothing held. It sets the pace, and fails once the link has ended. */
	int (*rest)(struct weft_catch_up *catch_up);
};

struct weft_follower_link {
	uint64_t id;
	bool is_in_sync;
};

/* The target's half. */
struct weft_mirrored {
	/* Blocks until the follower is like the primary. */
	int (*catch_up)(struct weft_mirrored *target, struct weft_catch_up *catch_up);
	/* Marks of earlier generations may go. It must not block. */
	void (*forget)(struct weft_mirrored *target, uint64_t generation);
};

/* From any thread. None of these blocks, or calls back. */
struct weft_mirror_ops {
	void (*begin)(struct weft_mirror *mirror, struct weft_update *update);
	void (*send)(struct weft_mirror *mirror, struct weft_update *update);
	void (*end)(struct weft_mirror *mirror, struct weft_update *update);
	/* This disk has failed. If another member is in sync, the primary is deposed at once. */
	void (*give_up)(struct weft_mirror *mirror);
	unsigned int (*list)(struct weft_mirror *mirror,
			     struct weft_follower_link links[WEFT_MAX_REPLICAS]);
	/* No other replica can have become the primary yet. */
	bool (*has_lease)(struct weft_mirror *mirror);
};

struct weft_mirror {
	const struct weft_mirror_ops *ops;
	struct weft_mirrored *target; /* its open() sets this */
	atomic_bool is_deposed; /* what the target holds may be on no other replica */
	atomic_bool is_short; /* fewer replicas are in sync than the settings ask for */
	atomic_bool has_had_copies; /* it has not been short throughout this epoch */
	atomic_uint_least64_t nr_requests; /* of clients, for whom a catch-up makes room */
};

/* Before the change, and its mark. Each update that has begun must be sent. */
static inline void weft_mirror_begin(struct weft_mirror *mirror, struct weft_update *update)
{
	mirror->ops->begin(mirror, update);
}

/* Those that send bulk reach each follower in the order of these calls. */
static inline void weft_mirror_send(struct weft_update *update)
{
	update->mirror->ops->send(update->mirror, update);
}

/* After done(), if it is kept. */
static inline void weft_mirror_end(struct weft_update *update)
{
	update->mirror->ops->end(update->mirror, update);
}

/* These four take NULL for a target without replicas. */
static inline void weft_mirror_give_up(struct weft_mirror *mirror)
{
	if (mirror)
		mirror->ops->give_up(mirror);
}

static inline bool weft_mirror_is_deposed(const struct weft_mirror *mirror)
{
	return mirror && mirror->is_deposed;
}

static inline bool weft_mirror_is_short(const struct weft_mirror *mirror)
{
	return mirror && mirror->is_short;
}

static inline bool weft_mirror_may_serve(struct weft_mirror *mirror)
{
	return !mirror || (!mirror->is_deposed && mirror->ops->has_lease(mirror));
}

/* Appends a record to the request, and returns its zeroed fixed part. */
void *weft_update_add(struct weft_update *update, unsigned int type, size_t size);

static inline const void *weft_update_answer(const struct weft_update *update, unsigned int type,
					     size_t size)
{
	return weft_find(update->records, update->size, type, size);
}

/* An update for one follower, and a thread that waits for its answer. */
struct weft_errand {
	struct weft_update update;
	sem_t answered;
};

/* Fill in opcode, link and the rest first. */
void weft_errand_send(struct weft_mirror *mirror, struct weft_errand *errand);
int weft_errand_wait(struct weft_errand *errand);

static inline int weft_errand_run(struct weft_mirror *mirror, struct weft_errand *errand)
{
	weft_errand_send(mirror, errand);
	return weft_errand_wait(errand);
}

/* Fills @list with the follower's marks from *@place on, and moves that. Returns their size. */
ssize_t weft_catch_up_list_marks(struct weft_catch_up *catch_up, struct weft_bookmark *place,
				 void *list, size_t room);
int weft_catch_up_add_marks(struct weft_catch_up *catch_up, void *list, size_t size);
/* Tells a new follower that it has all before @place. */
int weft_catch_up_note(struct weft_catch_up *catch_up, const struct weft_bookmark *place);

/* A kind of target as a follower. */
struct weft_follower_ops {
	int (*open)(const struct weft_target_config *config, void **follower);
	/* The rest share a thread, and these three must not block. */
	void (*request)(void *follower, struct wnet_incoming *incoming, /* of whole records */
			const struct weft_link_head *link);
	void (*forget)(void *follower, uint64_t generation);
	bool (*is_busy)(void *follower); /* with a change */
	void (*stop)(void *follower); /* it may block until all is answered */
	/* Whether this weftd could serve what it has. Logs the cause of an error. */
	int (*check)(void *follower, const struct weft_target_config *config);
};

extern const struct weft_follower_ops weft_mdt_follower_ops, weft_ost_follower_ops;

#endif
