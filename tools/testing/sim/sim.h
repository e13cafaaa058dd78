/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An MDT and its clients in simulated time. world.c is the network, the disk and the OST, and
 * client.c follows Documentation/protocol.rst with the kernel client's own rules for leases.
 */
#ifndef TESTING_SIM_H
#define TESTING_SIM_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <cmocka.h>

#include "tools/testing/shim/kernel.h"

#include "kmod/lease_state.h"
#include "servers/mdt/mdt.h"
#include "tools/testing/servers/seeds.h"

#define NR_CLIENTS 12
#define NR_DIRS 2
#define NR_INODES (NR_DIRS + 3) /* the directories come first */
#define MAX_NAMES 8192
#define LEASE_MS 3000

#define check(condition) ((condition) ? (void)0 : fail_seed(world.now, #condition))

struct packet {
	TAILQ_ENTRY(packet) link;
	struct connection *connection;
	uint64_t due;
	uint64_t id; /* of its request; zero for recalls */
	uint16_t opcode;
	int status;
	size_t size;
	uint64_t body[];
};

TAILQ_HEAD(packets, packet);

struct connection {
	SLIST_ENTRY(connection) link;
	struct client *client;
	bool closed;
	struct packets arriving; /* at the client, in order */
};

/* It is sent again on each new connection, until it is answered. */
struct call {
	uint64_t id; /* zero: none is in flight */
	uint16_t opcode;
	struct weft_writer writer;
	uint64_t body[128];
	uint64_t started;
	void (*answered)(struct client *client, const struct packet *reply);
};

enum call_kind {
	SESSION_CALL,
	RETURN_CALL,
	WORK_CALL,
	CALL_KINDS,
};

struct client {
	struct connection *connection; /* NULL while it has none */
	uint64_t silent_until;
	bool frozen; /* and not only cut off */

	uint64_t session, last_seq, min_seq, next_ino, first_seq;
	bool open;
	uint64_t trusted_until, renew_at;
	struct call calls[CALL_KINDS];

	bool pinned[NR_INODES];
	uint64_t seq[NR_INODES];
	struct weft_lease leases[NR_INODES][WEFT_PARTS];
	struct weft_holding owed[256];
	unsigned int nr_owed;

	/* What the work in flight is about. */
	int inode;
	bool uses_content;
	uint64_t size;
	struct name *name;
	unsigned int done;
};

struct name {
	enum {
		UNKNOWN, /* a change of it is in flight, or went with its session */
		PRESENT,
		ABSENT,
	} state;
	int dir;
	uint64_t ino;
};

struct tally {
	unsigned int crashes, lost_writes, duplicates, evictions, reclaims, repeats, logs, directs;
};

struct world {
	uint64_t now, last_id;
	bool calm;
	struct mdt *mdt; /* NULL while it is down */
	struct client clients[NR_CLIENTS];

	uint64_t inos[NR_INODES];
	/* A file's size counts its commits. The second also counts those without an answer. */
	uint64_t least_size[NR_INODES], most_size[NR_INODES];
	struct name names[MAX_NAMES];
	unsigned int nr_names;
};

extern struct world world;
extern struct tally tally;

void world_begin(void);
/* A few milliseconds pass. */
void world_step(void);
void world_end(void);
void world_send(struct client *client, const struct call *call);
/* Has the MDT answer at once, outside the network. The reply is to be freed. */
struct packet *world_ask(const struct call *call);

void *call_begin(struct client *client, struct call *call, enum weft_opcode opcode,
		 unsigned int type, size_t size, const char *tail);
void client_reset(struct client *client);
void client_connected(struct client *client);
void client_receive(struct client *client, const struct packet *packet);
void client_act(struct client *client);
bool client_trusts(const struct client *client);

#endif
