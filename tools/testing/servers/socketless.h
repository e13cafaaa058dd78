/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands requests to a target with no transport, and keeps its answers. */
#ifndef TESTING_SOCKETLESS_H
#define TESTING_SOCKETLESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <cmocka.h>

#include "servers/common/base.h"
#include "servers/common/target.h"

#define REJECTED 1 /* as a status: the connection would have been closed */
#define assert_status(actual, expected) assert_int_equal((int)(actual), (int)(expected))

struct wnet_client {
	struct wnet_addr remote, local;
	bool takes_files;
	atomic_uint nr_sent; /* by the target, unasked */
};

struct exchange {
	struct wnet_incoming incoming;
	struct weft_writer writer;
	struct weft_caller *caller;

	bool answered, from_file;
	int status;
	__u64 reply[128];
	uint32_t reply_size, bulk_size;
};

struct target {
	const struct weft_target_ops *ops;
	struct weft_target_config config;
	struct weft_label label;
	char *path;
	void *state;
};

/* Both format a new directory below @parent, and the second opens it. */
void target_format(struct target *target, const struct weft_target_ops *ops, const char *parent);
void target_create(struct target *target, const struct weft_target_ops *ops, const char *parent);
void target_stop(struct target *target);
void target_open(struct target *target);
void target_destroy(struct target *target);

/* A request with its CALLER, and @bulk bytes both sent and of room, which hold junk. */
struct exchange *exchange_new(struct wnet_client *client, unsigned int opcode, size_t bulk);
void *exchange_add(struct exchange *exchange, unsigned int type, size_t size, const void *tail,
		   size_t tail_size);
/* The body moves to memory of its exact size, so that ASan sees a read past its end. */
struct exchange *exchange_send(struct target *target, struct exchange *exchange);
bool exchange_is_answered(struct exchange *exchange);
int exchange_wait(struct exchange *exchange);
const void *exchange_find(struct exchange *exchange, unsigned int type, size_t size);
/* Waits, frees it, and returns its status. */
int exchange_end(struct exchange *exchange);

uint32_t exchange_crc(void *bytes, size_t size);

/* Seeded, and the same everywhere. */
uint64_t random_next(uint64_t *state);
/* Damages the request a little: bytes, whole fields, or its length. */
void exchange_mutate(struct exchange *exchange, uint64_t *state);

#endif
