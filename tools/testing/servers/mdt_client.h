/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Drives an MDT's state machine with a clock, a disk and syncs of the test's own. */
#ifndef TESTING_MDT_CLIENT_H
#define TESTING_MDT_CLIENT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <cmocka.h>
#include <weft/wire_ost.h>

#include "servers/mdt/mdt.h"

#define UNANSWERED 1 /* as a status */
#define REJECTED 2
#define LEASE_MS 5000

struct client {
	uint64_t session, last_seq, next_ino;
	struct weft_recall recalls[64];
	unsigned int nr_recalls;
};

struct message {
	struct client *client;
	uint16_t opcode;
	struct weft_writer body;
	__u64 body_room[512];
	int status;
	size_t reply_size, bulk_size;
	__u64 reply[WNET_MAX_BODY / 8], bulk[1 << 14];
	void *sent; /* the body at its exact size, so that ASan sees a read past its end */
	struct message *older;
};

struct world {
	struct mdt *mdt;
	uint64_t now, free_bytes;
	struct client a, b; /* with open sessions and inode numbers */
	struct message *messages;
	char path[64];
};

extern struct world world;

int world_create(void **state);
int world_destroy(void **state);
void world_restart(void);
void world_sync(void);
/* @alive, if any, renews its session meanwhile. */
void world_pass_time(uint64_t ms, struct client *alive);

/* It lasts until the test ends. */
struct message *message_new(struct client *client, enum weft_opcode opcode);
/* Makes an answered one the next of its kind, with no record but CALLER. */
void message_reuse(struct message *message);
void *message_add(struct message *message, unsigned int type, size_t size, const char *tail);
/* Neither syncs nor waits. It may be sent again. */
struct message *message_send(struct message *message);
/* Sends and syncs. Returns the status, or else the error of its RESULT. */
int message_run(struct message *message);
int message_error(const struct message *message);
const void *message_find(const struct message *message, unsigned int type, size_t size);

struct message *session_call(struct client *client, enum weft_session_verb verb);
/* Answers all the client's recalls, keeping what they allow. */
void answer_recalls(struct client *client);

#endif
