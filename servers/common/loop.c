// SPDX-License-Identifier: GPL-2.0-or-later
#include <pthread.h>
#include <stdlib.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/base.h"
#include "servers/common/loop.h"

struct weft_loop {
	struct weft_loop_config config;
	pthread_t thread;
	pthread_cond_t mail;
	pthread_mutex_t lock; /* for the rest */
	struct wnet_incoming *requests, **requests_end;
	struct weft_work *works, **works_end;
	bool stopping;
};

static void wait_for_mail(struct weft_loop *loop, uint64_t deadline)
{
	struct timespec until = { deadline / 1000, deadline % 1000 * 1000000 };

	while (!loop->requests && !loop->works && !loop->stopping) {
		if (deadline == WEFT_NEVER)
			pthread_cond_wait(&loop->mail, &loop->lock);
		else if (pthread_cond_clockwait(&loop->mail, &loop->lock, CLOCK_MONOTONIC, &until))
			return;
	}
}

static void *run_loop(void *context)
{
	struct weft_loop *loop = context;
	const struct weft_loop_config *config = &loop->config;

	for (;;) {
		uint64_t deadline = config->turn ? config->turn(config->context) : WEFT_NEVER;
		struct wnet_incoming *request, *next_request;
		struct weft_work *work, *next_work;
		bool stopping;

		pthread_mutex_lock(&loop->lock);
		wait_for_mail(loop, deadline);
		request = loop->requests;
		work = loop->works;
		stopping = loop->stopping;
		loop->requests = NULL;
		loop->requests_end = &loop->requests;
		loop->works = NULL;
		loop->works_end = &loop->works;
		pthread_mutex_unlock(&loop->lock);

		if (stopping && !request && !work)
			return NULL;
		for (; request; request = next_request) {
			next_request = request->next;
			config->request(config->context, request);
		}
		for (; work; work = next_work) {
			next_work = work->next;
			work->run(work);
		}
	}
}

struct weft_loop *weft_loop_start(const struct weft_loop_config *config)
{
	struct weft_loop *loop = weft_alloc(sizeof(*loop));

	loop->config = *config;
	loop->requests_end = &loop->requests;
	loop->works_end = &loop->works;
	pthread_mutex_init(&loop->lock, NULL);
	pthread_cond_init(&loop->mail, NULL);
	loop->thread = weft_start_thread(config->name, run_loop, loop);
	return loop;
}

/* Signalling after the unlock saves the woken thread a second sleep, on the lock. */
static void unlock_and_wake(struct weft_loop *loop)
{
	pthread_mutex_unlock(&loop->lock);
	pthread_cond_signal(&loop->mail);
}

void weft_loop_post(struct weft_loop *loop, struct weft_work *work)
{
	work->next = NULL;
	pthread_mutex_lock(&loop->lock);
	*loop->works_end = work;
	loop->works_end = &work->next;
	unlock_and_wake(loop);
}

void weft_loop_post_request(struct weft_loop *loop, struct wnet_incoming *incoming)
{
	incoming->next = NULL;
	pthread_mutex_lock(&loop->lock);
	*loop->requests_end = incoming;
	loop->requests_end = &incoming->next;
	unlock_and_wake(loop);
}

void weft_loop_stop(struct weft_loop *loop)
{
	pthread_mutex_lock(&loop->lock);
	loop->stopping = true;
	unlock_and_wake(loop);
	pthread_join(loop->thread, NULL);
	pthread_cond_destroy(&loop->mail);
	pthread_mutex_destroy(&loop->lock);
	free(loop);
}
