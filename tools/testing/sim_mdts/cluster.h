/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Several MDTs in simulated time. They lose power, and their messages come late or twice. */
#ifndef TESTING_CLUSTER_H
#define TESTING_CLUSTER_H

#include <sys/queue.h>
#include "servers/mdt/mdt.h"
#include "tools/testing/servers/seeds.h"

#define NR_MDTS 4
#define HASH_KEY  \
	{         \
		1 \
	}

#define check(condition) ((condition) ? (void)0 : fail_seed(cluster.now, #condition))

/* A client's connection to one MDT. What comes down it stays in order. */
struct line {
	uint64_t last_due;
	void (*recalled)(struct line *line, const struct weft_recall *recall);
};

typedef void (*answer_fn)(void *context, int status, const void *body, size_t size);

struct cluster {
	uint64_t now;
	bool calm;
	unsigned int nr_mdts; /* that have joined */
	struct server {
		struct mdt *mdt; /* NULL while it is down */
		unsigned int life; /* how often it has crashed */
		uint64_t start_at, next_tick, sync_mark, stalled_until;
	} servers[NR_MDTS];
};

struct tally {
	unsigned int crashes, lost_writes, duplicates, promises, fills, inquiries;
	unsigned int changes, cached_answers;
};

extern struct cluster cluster;
extern struct tally tally;

void cluster_begin(void);
/* A few milliseconds pass. */
void cluster_step(void);
void cluster_end(void);
/* It is repeated until it is answered. */
void cluster_call(struct line *line, unsigned int index, enum weft_opcode opcode,
		  const struct weft_writer *body, answer_fn answered, void *context);

#endif
