/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that owns a state machine, and the mailbox through which other threads reach it. */
#ifndef WEFT_COMMON_LOOP_H
#define WEFT_COMMON_LOOP_H

#include <stdint.h>

struct weft_loop;

/* Lives in whatever it is about. run() may free it, or post it again. */
struct weft_work {
	void (*run)(struct weft_work *work);
	struct weft_work *next;
};

struct wnet_incoming;

struct weft_loop_config {
	const char *name; /* of the thread: up to 15 bytes */
	void (*request)(void *context, struct wnet_incoming *incoming);
	/*
	 * Optional. Called at the start, after each batch of mail, and at the time that it
	 * last returned: one of weft_now_ms(), or WEFT_NEVER. The place for a group commit.
	 */
	uint64_t (*turn)(void *context);
	void *context;
};

struct weft_loop *weft_loop_start(const struct weft_loop_config *config);
/*
 * From any thread. Each kind is delivered in order, and a request before any
 * work that was posted after it.
 */
void weft_loop_post(struct weft_loop *loop, struct weft_work *work);
void weft_loop_post_request(struct weft_loop *loop, struct wnet_incoming *incoming);
/* Delivers mail until there is none, ends the thread, and frees the loop. */
void weft_loop_stop(struct weft_loop *loop);

#endif
