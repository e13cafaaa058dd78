/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One operation on one object, from its turn in the object's order until it is durable. */
#ifndef WEFT_OST_JOB_H
#define WEFT_OST_JOB_H

#include "servers/ost/ledger.h"
#include "servers/ost/object.h"
#include "servers/ost/sums.h"

#define WEFT_OP_SEAL 0xffff /* an OST's own job: data lists the blocks to give sums */
#define WEFT_OP_HOLD 0xfffe /* likewise: it lasts from granted() until weft_job_finish() */
#define WEFT_EGARBLED EBADMSG /* as a job's status: the bulk is not what its sender summed */

STAILQ_HEAD(weft_job_queue, weft_job);

/* What the jobs of one OST share, under its lock. */
struct weft_jobs {
	const char *name;
	const struct weft_store *store;
	struct weft_disk *disk;
	struct weft_marks *marks; /* NULL without replicas; the jobs close it */
	struct weft_mirror *mirror; /* NULL too on a follower */
	struct weft_ledger ledger;
	struct weft_objects objects;
	struct weft_pace pace;
	struct weft_sync directories[WEFT_STORE_DIRECTORIES];
	struct weft_job_queue runnable;
	struct weft_job_queue unhurried; /* early writes that wait for company before their sync */
	unsigned int nr_unhurried;
	struct weft_object_list unsealed; /* the longest unchanged first */
	unsigned int nr_unsealed;
	struct weft_io nap;
	bool napping, stopping;
	bool running; /* someone up the stack is emptying that queue */
	size_t max_copy_here;
	uint64_t described_ms; /* when an mtime was last told */
	uint64_t logged_ms;
	bool sync_failed;
};

struct weft_job {
	/* From the caller, who zeroes the rest. */
	unsigned int opcode;
	uint64_t session;
	uint64_t offset, length;
	bool must_exist;
	void *data;
	bool has_crc; /* a WRITE's is to be checked, and a READ has found one */
	uint32_t crc;
	bool no_new_blocks; /* the rest of the disk is promised or reserved */
	bool seals; /* a SCRUB */
	bool finds_unbacked; /* a STAT */
	const struct weft_object_id *new_id; /* of a MOVE */
	size_t nr_blocks; /* of a SEAL */
	bool holds_alone; /* a HOLD that reads wait for too */
	void (*granted)(struct weft_job *job); /* with the lock; the file is open unless absent */
	uint64_t generation; /* of a change's mark */
	bool is_copy, resizes, is_damaged; /* on a follower, as the flags of OBJECT_CHANGE */
	/* Optional, without the lock: a READ may be served by this, in place of data. */
	void (*send_file)(struct weft_job *job, int fd, size_t size);
	/* For an early WRITE. The first is called with the lock, once later jobs would see it. */
	void (*visible)(struct weft_job *job);
	const struct weft_caller *caller;
	void (*ended)(struct weft_job *job); /* with the lock. It takes back the job, and its io */

	/* Results. */
	int status;
	int cause; /* what the disk said, where the status reads EIO */
	bool has_found; /* its object */
	size_t bytes_read, bytes_written;
	struct weft_object_info info;
	struct weft_scrubbed scrubbed;

	struct weft_jobs *jobs;
	struct weft_object *object;

	TAILQ_ENTRY(weft_job) object_link;
	STAILQ_ENTRY(weft_job) queue_link;
	struct weft_job_queue blocked; /* those that wait for this one */
	struct weft_io io;
	struct weft_shipment *shipment; /* until the followers have the change */
	struct weft_object_file file; /* being opened, or being destroyed */
	enum weft_open_mode open_mode;
	uint64_t started_ms, disk_ms;
	bool sent_file;
	struct weft_sum *sums; /* of a WRITE's whole blocks */
	int sums_error; /* in removing those that it would make wrong */
};

/* Starts the disk too. It keeps up to @descriptors files open for speed alone. */
void weft_jobs_start(struct weft_jobs *jobs, const char *name, const struct weft_store *store,
		     unsigned int descriptors);
/* Ends all jobs, and the disk. */
void weft_jobs_stop(struct weft_jobs *jobs);
void weft_jobs_destroy(struct weft_jobs *jobs);

/* With the lock. ended() may be called before this returns. */
void weft_job_start(struct weft_jobs *jobs, struct weft_job *job, const struct weft_object_id *id);
void weft_job_start_on(struct weft_jobs *jobs, struct weft_job *job, struct weft_object *object);
void weft_job_finish(struct weft_job *job);

/* With the lock. Starts the syncs of early writes. */
void weft_jobs_hurry(struct weft_jobs *jobs);

static inline bool weft_opcode_is_change(enum weft_opcode opcode)
{
	return opcode == WEFT_OP_WRITE || opcode == WEFT_OP_CUT || opcode == WEFT_OP_PUNCH ||
	       opcode == WEFT_OP_ALLOCATE || opcode == WEFT_OP_DESTROY;
}

#endif
