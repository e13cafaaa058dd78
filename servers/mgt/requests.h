/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The MGT's answers, from a map that its caller has found to be current. For the MGT's thread. */
#ifndef WEFT_MGT_REQUESTS_H
#define WEFT_MGT_REQUESTS_H

#include "servers/mgt/replicas.h"
#include "servers/mgt/snapshot.h"
#include "servers/mgt/store.h"

#define WEFT_MGT_TARGET_MAX \
	WEFT_RECORD_SIZE(sizeof(struct weft_target_info), WNET_MAX_ADDRS * sizeof(struct wnet_addr))
#define WEFT_MGT_APPLICANT_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_applicant), 0)

struct weft_mgt_request {
	TAILQ_ENTRY(weft_mgt_request) link;
	struct wnet_incoming *incoming;
	uint64_t came_ms;
	uint64_t ticket; /* random, once it has been written */
	unsigned int doubts;
};

TAILQ_HEAD(weft_mgt_line, weft_mgt_request); /* in the order of their coming */

struct weft_mgt_draft {
	size_t size;
	__u64 records[(WEFT_MGT_TARGET_MAX + WEFT_ROUTE_MAX_SIZE + WEFT_MGT_APPLICANT_SIZE) / 8];
};

struct weft_mgt {
	const struct weft_target_config *config;
	struct weft_mgt_store *store;
	struct weft_mgt_map map;
	struct weft_mgt_snapshots snapshots;
	struct weft_route_home home;
	struct weft_mgt_draft own; /* this MGS's addresses, if the store is shared */
	struct weft_mgt_line for_map, for_settings;
	uint64_t told_map, told_settings; /* the versions that those two wait to see changed */
};

/* After the last two the request is unanswered, and is to be served again after a read. */
enum weft_mgt_outcome {
	WEFT_MGT_SERVED,
	WEFT_MGT_OVERTAKEN, /* by another MGS's change */
	WEFT_MGT_IN_DOUBT,
};

enum weft_mgt_outcome weft_mgt_serve(struct weft_mgt *mgt, struct weft_mgt_request *request);
/* After each read: answers those who waited for what it brought. */
void weft_mgt_take_news(struct weft_mgt *mgt);
/* Answers those whose wait has ended by @time_ms, and returns when the next does. */
uint64_t weft_mgt_end_waits(struct weft_mgt *mgt, uint64_t time_ms);

/* The rest need no map. */
bool weft_mgt_may_wait(const struct wnet_incoming *incoming);
/* Whether it is this MGT's own registration, which tells it where it listens. */
bool weft_mgt_is_own(const struct weft_mgt *mgt, const struct wnet_incoming *incoming);
void weft_mgt_learn_own(struct weft_mgt *mgt, const struct wnet_incoming *incoming);
void weft_mgt_line_add(struct weft_mgt_line *line, struct wnet_incoming *incoming);
/* Frees @request, and returns what it held. */
struct wnet_incoming *weft_mgt_line_remove(struct weft_mgt_line *line,
					   struct weft_mgt_request *request);

#endif
