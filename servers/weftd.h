/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's own state, shared by the weftd*.c files. */
#ifndef WEFTD_H
#define WEFTD_H

#include <getopt.h>
#include <pthread.h>
#include <stdio.h>

#include "servers/common/query.h"
#include "servers/common/target.h"
#include "servers/traffic/latency.h"
#include "servers/traffic/limits.h"

struct weftd_directory {
	const char *path;
	struct weft_label label;
	int lock;
};

struct weftd_target {
	struct weftd *weftd;
	struct weftd_directory *directory;
	const struct weft_target_ops *ops;
	struct weft_target_config config;
	char name[WEFT_TARGET_NAME_SIZE];
	char *path;
	bool removed; /* from the filesystem, so it is not opened */
	struct weft_map_entry entry; /* the watch renews it, under weftd's lock */
	int doorbell; /* for an MDT's first view */
	struct weft_cluster_view *view; /* the latest, until it is open */
	struct weft_replica *replica; /* NULL unless it has replicas; that opens and closes it */
	void *state; /* NULL unless it is open */
	struct weft_latencies latencies;
};

struct weftd {
	/* From the command line. */
	char **paths;
	unsigned int nr_paths;
	struct wnet_addr listen[WNET_MAX_ADDRS], advertise[WNET_MAX_ADDRS];
	unsigned int nr_listen, nr_advertise;
	const char *key_path, *mgs;
	char domain[WEFT_DOMAIN_MAX + 1];
	unsigned int lease_seconds;
	size_t cache_bytes;
	struct wnet_addr metrics_addr; /* without a port: none */
	bool forgets_keys, forgets_replicas;

	struct weftd_directory *directories;
	unsigned int nr_directories;
	struct weftd_target *targets;
	unsigned int nr_targets;
	struct weftd_target *mgt;
	uint8_t key[WNET_KEY_SIZE];
	struct wnet_node *node;
	struct weftd_watch *watch;
	struct weftd_policy *policy;
	struct MHD_Daemon *metrics;
	uint64_t id;
	bool uses_rdma;
	int signals, doorbell;

	pthread_mutex_t
		lock; /* for the rest, and the targets' state; held around their callbacks */
	bool ready;
	struct wnet_incoming *early, **early_end; /* for targets that may be about to open */
	struct weft_settings
		*settings; /* NULL until the MGS has answered; the policy's loop writes it */
	struct weft_load_table load, job_load;
	struct weft_limits limits;
};

/* weftd_config.c */
#define WEFTD_CONFIG 'c'
/* weft_next_option(), with a file's options in the place of --config. Collects the paths. */
int weftd_next_option(struct weftd *weftd, int argc, char **argv, const struct option *options,
		      const char *usage);

/* All of these log the cause of an error. -EINTR means that weftd was told to stop. */

/* weftd_targets.c */
int weftd_find_targets(struct weftd *weftd, char **paths, unsigned int count);
/* These two are for any thread, but one at a time for each target. */
int weftd_open_target(struct weftd *weftd, struct weftd_target *target);
void weftd_close_target(struct weftd *weftd, struct weftd_target *target);
void weftd_all_open(struct weftd *weftd);
void weftd_close_targets(struct weftd *weftd);
/* These two need the lock. */
void weftd_deliver(struct weftd *weftd, struct wnet_incoming *incoming);
void weftd_tell_settings(struct weftd *weftd, struct weftd_target *target);
void weftd_client_gone(void *context, struct wnet_client *client);

/* weftd_replicas.c */
int weftd_watch_create(struct weftd *weftd);
/* Opens it, or leaves that to a replica. */
int weftd_start_target(struct weftd *weftd, struct weftd_target *target);
void weftd_watch_begin(struct weftd *weftd);
/* With all replicas. */
void weftd_watch_stop(struct weftd *weftd);

/* weftd_traffic.c */
void weftd_traffic_init(struct weftd *weftd);
void weftd_traffic_destroy(struct weftd *weftd);
void weftd_request(void *context, struct wnet_incoming *incoming);
void weftd_answered(const struct wnet_incoming *incoming, int status, uint32_t bulk_size);

/* weftd_policy.c */
/* Returns when the settings are in force. */
int weftd_policy_start(struct weftd *weftd);
void weftd_policy_stop(struct weftd *weftd);
/* With the lock: a request has been put off, and is due before all others. */
void weftd_policy_wake(struct weftd *weftd);

/* weftd_metrics.c */
int weftd_metrics_parse(struct weftd *weftd, const char *text);
int weftd_metrics_start(struct weftd *weftd);
void weftd_metrics_stop(struct weftd *weftd);
void weftd_metrics_print(FILE *out, struct weftd *weftd);

/* weftd_register.c */
int weftd_mgs_addrs(const struct weftd *weftd, const struct weftd_target *target,
		    struct wnet_addr addrs[WNET_MAX_ADDRS]);
int weftd_register(struct weftd *weftd, struct weftd_target *target);
/* Waits for the doorbell, or for @timeout_ms unless that is negative. */
int weftd_wait_for(struct weftd *weftd, int doorbell, int timeout_ms);

static inline int weftd_wait(struct weftd *weftd, int timeout_ms)
{
	return weftd_wait_for(weftd, weftd->doorbell, timeout_ms);
}

#endif
