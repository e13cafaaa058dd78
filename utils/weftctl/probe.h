/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One small question to each of many servers, all at once. */
#ifndef WEFTCTL_PROBE_H
#define WEFTCTL_PROBE_H

#include <semaphore.h>

#include "servers/common/query.h"
#include "utils/weftctl/defaults.h"

struct weftctl_probe {
	const struct wnet_addr *addrs;
	unsigned int nr_addrs;
	struct weft_space_fetch fetch; /* prepared, perhaps with another opcode; then the result */

	struct wnet_peer *peer;
	sem_t *answers;
};

/* A node that serves nothing. */
int weftctl_probe_node(const struct weftctl_filesystem *fs, struct wnet_node **node);
/* Its requests end as soon as every address has failed. */
int weftctl_probe_peer(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		       struct wnet_peer **peer);
/* wnet_call() over such a peer, which lasts only for that. */
int weftctl_probe_call(struct wnet_node *node, const struct wnet_addr *addrs, unsigned int nr_addrs,
		       struct wnet_request *request, unsigned int timeout_ms);
void weftctl_probe_all(struct wnet_node *node, struct weftctl_probe *probes, size_t count,
		       unsigned int timeout_ms);

#endif
