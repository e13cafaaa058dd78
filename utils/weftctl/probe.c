// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/probe.h"

#include <time.h>

#include "servers/common/base.h"

static void refuse(void *context, struct wnet_incoming *incoming)
{
	(void)context;
	wnet_reply(incoming, -EOPNOTSUPP, NULL, 0, 0);
}

int weftctl_probe_node(const struct weftctl_filesystem *fs, struct wnet_node **node)
{
	struct wnet_node_config config = {
		.realm = fs->name,
		.key = fs->key,
		.features = WEFT_FEATURES,
		.request = refuse,
	};

	weft_raise_file_limit();
	return wnet_node_create(&config, node);
}

int weftctl_probe_peer(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		       struct wnet_peer **peer)
{
	struct wnet_peer_config config = {
		.addrs = addrs, .nr_addrs = nr_addrs, .alternatives = true, .fail_fast = true
	};

	return nr_addrs ? wnet_peer_create(node, &config, peer) : -EDESTADDRREQ;
}

int weftctl_probe_call(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		       struct wnet_request *request, unsigned int timeout_ms)
{
	struct wnet_peer *peer;
	int error = weftctl_probe_peer(node, addrs, nr_addrs, &peer);

	if (error)
		return error;
	error = wnet_call(peer, request, timeout_ms);
	wnet_peer_destroy(peer);
	return error;
}

static void answered(struct wnet_request *request)
{
	sem_post(container_of(request, struct weftctl_probe, fetch.request)->answers);
}

static bool start(struct wnet_node *node, struct weftctl_probe *probe)
{
	int error = weftctl_probe_peer(node, probe->addrs, probe->nr_addrs, &probe->peer);

	if (error) {
		probe->peer = NULL;
		probe->fetch.request.status = error;
		return false;
	}
	probe->fetch.request.done = answered;
	wnet_submit(probe->peer, &probe->fetch.request);
	return true;
}

void weftctl_probe_all(struct wnet_node *node, struct weftctl_probe *probes, size_t count,
		       unsigned int timeout_ms)
{
	uint64_t deadline = weft_now_ms() + timeout_ms;
	struct timespec until = { deadline / 1000, deadline % 1000 * 1000000 };
	size_t pending = 0;
	sem_t answers;

	sem_init(&answers, 0, 0);
	for (size_t i = 0; i < count; i++) {
		probes[i].answers = &answers;
		pending += start(node, &probes[i]);
	}
	while (pending && !sem_clockwait(&answers, CLOCK_MONOTONIC, &until))
		pending--;
	for (size_t i = 0; i < count; i++) {
		if (probes[i].peer)
			wnet_peer_destroy(probes[i].peer);
		if (probes[i].fetch.request.status == -ESHUTDOWN)
			probes[i].fetch.request.status = -ETIMEDOUT;
	}
	sem_destroy(&answers);
}
