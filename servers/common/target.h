/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What weftd and weftctl ask of each kind of target. */
#ifndef WEFT_COMMON_TARGET_H
#define WEFT_COMMON_TARGET_H

#include "lnetlike/user/wnet.h"
#include "servers/common/cluster.h"
#include "servers/common/label.h"
#include "servers/common/settings.h"

#define WEFT_TARGET_NAME_SIZE 16
#define WEFT_MDT_CACHE (1 << 30)
#define WEFT_MDT_MIN_CACHE (64 << 20)

struct weft_mirror;

/* All of it stays valid until stop() returns, except the view. */
struct weft_target_config {
	const char *path; /* the target's own subdirectory */
	const char *name; /* for messages, such as "MDT0" */
	const struct weft_label *label;
	const uint8_t *key; /* an MGT opens only if its settings list this as a full key; or NULL */
	uint32_t target; /* WEFT_TARGET() */
	unsigned int descriptors; /* how many files it may keep open for speed alone */
	unsigned int lease_seconds; /* how long to wait for a silent client; zero: the default */
	size_t cache_bytes; /* all of an MDT's memory but that of its clients */
	struct weft_mirror *mirror; /* NULL unless it has replicas */
	struct weft_cluster *cluster; /* for a kind with view_changed() */
	const struct weft_cluster_view *view; /* likewise: the first, valid during open() */
};

struct weft_health {
	uint64_t sessions, evictions;
	bool recovering;
};

struct weft_pair;

/* The entries of a target in a backup. */
struct weft_source {
	/* Returns 1, 0 after the last, or an error that it has logged. */
	int (*next)(struct weft_source *source, struct weft_pair *pair);
	uint64_t age_seconds;
};

struct weft_target_ops {
	const char *subdirectory;

	/*
	 * These three may block. They return 0, or a negative errno after logging its cause.
	 * format() fills the empty directory @path durably; the label's index may be unknown.
	 */
	int (*format)(const char *path, const struct weft_label *label);
	int (*restore)(const char *path, struct weft_source *source); /* optional; as format() */
	int (*open)(const struct weft_target_config *config, void **target);

	/*
	 * These run on other threads than open(), after it, and must not block. request()
	 * and client_gone() share the transport's thread. Each request must be answered
	 * with wnet_reply() or wnet_reject(); nothing in it has been checked.
	 */
	void (*request)(void *target, struct wnet_incoming *incoming);
	/* Optional. Comes for every client, known or not. To keep @client, take a reference. */
	void (*client_gone)(void *target, struct wnet_client *client);
	/* Optional. For a new OST or new figures of space. The callee frees @view with free(). */
	void (*view_changed)(void *target, struct weft_cluster_view *view);
	/* Optional. Comes before the first request, and those that come later go by it. */
	void (*settings_changed)(void *target, const struct weft_settings *settings);
	/* Optional. */
	void (*health)(void *target, struct weft_health *health);

	/*
	 * After the last of all callbacks: answers the requests that it holds, so that they are
	 * sent again to whoever serves the target next, puts its clients, and frees everything.
	 */
	void (*stop)(void *target);
};

extern const struct weft_target_ops weft_mgt_ops, weft_mdt_ops, weft_ost_ops;

/* "MGT", "MDT0", "OST12", or "OST" without an index. */
void weft_target_name(uint32_t target, char name[WEFT_TARGET_NAME_SIZE]);
/* The request's CALLER; NULL if it does not start with one, or its records are cut short. */
const struct weft_caller *weft_request_caller(const struct wnet_incoming *incoming);
/* The job's name in a CALLER, padded with NULs. */
void weft_caller_job(const struct weft_caller *caller, uint8_t job[WEFT_JOB_MAX]);
/* What no target fills of a disk of that size, so that an MDT on it can always write its log. */
uint64_t weft_disk_reserve(uint64_t disk_bytes);
/* Answers well, with one record of up to 248 bytes. */
void weft_reply_record(struct wnet_incoming *incoming, unsigned int type, const void *fixed,
		       size_t size, size_t bulk_size);
/* Answers STATFS with the figures of the disk that holds @path. The reserve is not available. */
void weft_reply_space(struct wnet_incoming *incoming, const char *path);

#endif
