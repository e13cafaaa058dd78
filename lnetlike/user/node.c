// SPDX-License-Identifier: GPL-2.0-or-later
/* A node: its thread, its timers and its lifetime. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "conn.h"
#include "handshake.h"
#include "peer.h"

#define LOGS_PER_TICK 10
#define MAX_EVENTS 64

static const struct wnet_driver *const drivers[] = {
	[WNET_TCP] = &wnet_tcp_driver,
	[WNET_RDMA] = &wnet_rdma_driver,
};

#define NR_NETS (sizeof(drivers) / sizeof(drivers[0]))

const struct wnet_driver *wnet_driver_of(const struct wnet_addr *addr)
{
	return addr->net < NR_NETS ? drivers[addr->net] : NULL;
}

uint64_t wnet_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t wnet_now_ms(void)
{
	return wnet_now_ns() / 1000000;
}

int wnet_node_watch(struct wnet_node *node, int operation, struct wnet_watch *watch,
		    uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(node->epoll, operation, watch->fd, &event) ? -errno : 0;
}

void wnet_node_wake(struct wnet_node *node)
{
	if (!node->has_chores && !pthread_equal(pthread_self(), node->thread))
		eventfd_write(node->bell.fd, 1);
	node->has_chores = true;
}

void wnet_node_wake_at(struct wnet_node *node, uint64_t time_ms)
{
	struct itimerspec when = { .it_value = { time_ms / 1000, time_ms % 1000 * 1000000 } };

	timerfd_settime(node->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
}

void wnet_node_log(struct wnet_node *node, const char *format, ...)
{
	char message[256];
	va_list arguments;

	if (!node->config.log || node->stopping || !node->log_budget)
		return;
	node->log_budget--;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	wnet_node_unlock(node);
	node->config.log(node->config.context, message);
	wnet_node_lock(node);
}

/* Event and timer descriptors are both read as one count. */
static void clear_count(struct wnet_watch *watch, uint32_t events)
{
	eventfd_t count;

	(void)events;
	eventfd_read(watch->fd, &count);
}

static void alarm_ready(struct wnet_watch *watch, uint32_t events)
{
	clear_count(watch, events);
	wnet_container(watch, struct wnet_node, alarm)->has_chores = true;
}

/* Missed ticks are not made up for: a process that was stopped must not blame its peers. */
static void ticker_ready(struct wnet_watch *watch, uint32_t events)
{
	struct wnet_node *node = wnet_container(watch, struct wnet_node, ticker);

	clear_count(watch, events);
	node->log_budget = LOGS_PER_TICK;
	wnet_conns_tick(node);
	wnet_pool_tick(&node->pool);
	for (size_t net = WNET_TCP; net < NR_NETS; net++)
		drivers[net]->tick(node);
}

static void do_chores(struct wnet_node *node)
{
	bool stopping = node->stopping && !node->stopped;

	node->has_chores = false;
	if (stopping) {
		for (size_t net = WNET_TCP; net < NR_NETS; net++)
			drivers[net]->stop_listening(node);
		while (!TAILQ_EMPTY(&node->conns))
			wnet_conn_fail(TAILQ_FIRST(&node->conns), -ESHUTDOWN, NULL);
	}
	wnet_conns_attend(node);
	wnet_peers_attend(node);
	if (stopping) {
		node->stopped = true;
		pthread_cond_broadcast(&node->changed);
	}
}

static void *run(void *argument)
{
	struct epoll_event events[MAX_EVENTS];
	struct wnet_node *node = argument;
	bool exiting = false;

	pthread_setname_np(pthread_self(), "wnet");
	while (!exiting) {
		int count = epoll_wait(node->epoll, events, MAX_EVENTS, -1);

		wnet_batch_begin();
		wnet_node_lock(node);
		for (int i = 0; i < count; i++) {
			struct wnet_watch *watch = events[i].data.ptr;

			watch->ready(watch, events[i].events);
		}
		/* Watches are freed only here, so the events above never name a stale one. */
		do {
			if (node->has_chores)
				do_chores(node);
			wnet_node_unlock(node);
			wnet_batch_flush();
			wnet_node_lock(node);
		} while (node->has_chores);
		exiting = node->exiting;
		wnet_node_unlock(node);
		wnet_batch_end();
	}
	return NULL;
}

static int add_watch(struct wnet_node *node, struct wnet_watch *watch, int fd,
		     void (*ready)(struct wnet_watch *watch, uint32_t events))
{
	watch->fd = fd;
	watch->ready = ready;
	return fd < 0 ? -errno : wnet_node_watch(node, EPOLL_CTL_ADD, watch, EPOLLIN);
}

static int start(struct wnet_node *node)
{
	const struct timespec tick = { .tv_nsec = WNET_TICK_MS * 1000000L };
	const struct itimerspec ticks = { tick, tick };
	const int flags = TFD_CLOEXEC | TFD_NONBLOCK;
	sigset_t all, old;
	int error;

	node->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (node->epoll < 0)
		return -errno;
	error = add_watch(node, &node->bell, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), clear_count);
	if (!error)
		error = add_watch(node, &node->alarm, timerfd_create(CLOCK_MONOTONIC, flags),
				  alarm_ready);
	if (!error)
		error = add_watch(node, &node->ticker, timerfd_create(CLOCK_MONOTONIC, flags),
				  ticker_ready);
	if (error)
		return error;
	timerfd_settime(node->ticker.fd, 0, &ticks, NULL);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	wnet_node_lock(node);
	error = -pthread_create(&node->thread, NULL, run, node);
	wnet_node_unlock(node);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

static void free_node(struct wnet_node *node)
{
	const int fds[] = { node->epoll, node->bell.fd, node->alarm.fd, node->ticker.fd };

	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	wnet_pool_destroy(&node->pool);
	pthread_cond_destroy(&node->changed);
	pthread_mutex_destroy(&node->lock);
	wnet_handshake_forget_keys(node);
	free(node);
}

int wnet_node_create(const struct wnet_node_config *config, struct wnet_node **result)
{
	size_t realm_size = strlen(config->realm);
	struct wnet_key own = {};
	struct wnet_node *node;
	int error;

	if (realm_size > WNET_REALM_MAX)
		return -ENAMETOOLONG;
	node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	node->config = *config;
	memcpy(node->realm, config->realm, realm_size);
	pthread_mutex_init(&node->lock, NULL);
	pthread_cond_init(&node->changed, NULL);
	node->bell.fd = -1;
	node->alarm.fd = -1;
	node->ticker.fd = -1;
	node->log_budget = LOGS_PER_TICK;
	TAILQ_INIT(&node->conns);
	TAILQ_INIT(&node->failed);
	TAILQ_INIT(&node->unflushed);
	TAILQ_INIT(&node->ended);
	wnet_pool_init(&node->pool);

	memcpy(own.secret, config->key, WNET_KEY_SIZE);
	error = wnet_node_set_keys(node, &own, 1);
	node->config.awaits_keys = config->awaits_keys;
	error = error ?: start(node);
	explicit_bzero(&own, sizeof(own));
	if (error)
		free_node(node);
	else
		*result = node;
	return error;
}

int wnet_node_listen(struct wnet_node *node, struct wnet_addr *addr)
{
	const struct wnet_driver *driver = wnet_driver_of(addr);
	int error;

	if (!driver)
		return -ENODEV;
	signal(SIGPIPE, SIG_IGN);
	wnet_node_lock(node);
	error = node->stopping ? -ESHUTDOWN : driver->listen(node, addr);
	wnet_node_unlock(node);
	return error;
}

int wnet_node_listen_rdma(struct wnet_node *node, const struct wnet_addr *addr)
{
	struct wnet_addr rdma = *addr;

	rdma.net = WNET_RDMA;
	return wnet_node_listen(node, &rdma);
}

void wnet_node_stop(struct wnet_node *node)
{
	wnet_node_lock(node);
	node->stopping = true;
	wnet_node_wake(node);
	while (!node->stopped)
		wnet_node_wait(node);
	wnet_node_unlock(node);
}

void wnet_node_destroy(struct wnet_node *node)
{
	wnet_node_stop(node);
	wnet_node_lock(node);
	/* A thread may still be on its way out of wnet_reply(), or a driver draining. */
	while (node->nr_conns)
		wnet_node_wait(node);
	node->exiting = true;
	wnet_node_wake(node);
	wnet_node_unlock(node);
	pthread_join(node->thread, NULL);
	for (size_t net = WNET_TCP; net < NR_NETS; net++)
		if (drivers[net]->destroy)
			drivers[net]->destroy(node);
	free_node(node);
}
