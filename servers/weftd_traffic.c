// SPDX-License-Identifier: GPL-2.0-or-later
/* What every request passes on its way to a target: its key's scope, the counts, and the limits. */
#include <sys/param.h>
#include <sys/resource.h>
#include <weft/version.h>

#include "servers/common/base.h"
#include "servers/common/scope.h"
#include "servers/weftd.h"

#define MAX_ORIGINS 65536
#define MAX_JOBS 1024 /* each is three series of metrics */

struct arrival {
	struct weftd *weftd;
	uint64_t now_ns, due_ns;
};

void weftd_traffic_init(struct weftd *weftd)
{
	weft_random(&weftd->id, sizeof(weftd->id));
	weft_load_init(&weftd->load, MAX_ORIGINS);
	weft_load_init(&weftd->job_load, MAX_JOBS);
	weft_limits_init(&weftd->limits);
}

void weftd_traffic_destroy(struct weftd *weftd)
{
	weft_load_destroy(&weftd->load);
	weft_load_destroy(&weftd->job_load);
}

static void charge(void *context, const struct weft_origin *origin,
		   const struct weft_amounts *amounts)
{
	struct arrival *arrival = context;
	struct weftd *weftd = arrival->weftd;
	uint64_t due_ns = weft_limits_charge(&weftd->limits, origin, amounts, arrival->now_ns);
	struct weft_origin job = { 0 };

	arrival->due_ns = MAX(arrival->due_ns, due_ns);
	weft_load_add(&weftd->load, origin, amounts, arrival->now_ns / 1000000);
	memcpy(job.job, origin->job, sizeof(job.job));
	weft_load_add(&weftd->job_load, &job, amounts, arrival->now_ns / 1000000);
}

static __le64 limit_of(int resource)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	return cpu_to_le64(limit.rlim_cur);
}

static void describe_server(const struct weftd *weftd, struct wnet_incoming *incoming)
{
	__u64 reply[WEFT_RECORD_SIZE(sizeof(struct weft_server_info), sizeof(WEFT_VERSION)) / 8];
	struct weft_writer writer = weft_writer(reply, sizeof(reply));
	struct weft_server_info *info = weft_write(&writer, WEFT_REC_SERVER, sizeof(*info),
						   WEFT_VERSION, strlen(WEFT_VERSION));

	info->id = cpu_to_le64(weftd->id);
	info->time_ms = cpu_to_le64(weft_clock_ns(CLOCK_REALTIME) / 1000000);
	if (weftd->settings && weftd->settings->size)
		info->settings = cpu_to_le64(weft_settings_version(weftd->settings->records));
	info->max_files = limit_of(RLIMIT_NOFILE);
	info->max_locked_bytes = limit_of(RLIMIT_MEMLOCK);
	info->flags = cpu_to_le32(weftd->uses_rdma ? WEFT_SERVER_USES_RDMA : 0);
	wnet_reply(incoming, 0, reply, writer.used, 0);
}

static void report_load(struct weftd *weftd, struct wnet_incoming *incoming)
{
	struct weft_writer bulk = weft_writer(incoming->bulk, incoming->bulk_room);

	weft_load_report(&weftd->load, &bulk, weft_now_ms());
	wnet_reply(incoming, 0, NULL, 0, bulk.used);
}

static void admit(struct weftd *weftd, struct wnet_incoming *incoming)
{
	struct arrival arrival = { weftd, weft_clock_ns(CLOCK_MONOTONIC), 0 };

	weft_load_measure(incoming, charge, &arrival);
	incoming->limited = arrival.due_ns;
	/* It ends a recall, and shares its credits with RENEW. Later requests pay for it. */
	if (incoming->urgent)
		arrival.due_ns = 0;
	incoming->came_ns = MAX(arrival.now_ns, arrival.due_ns);
	if (arrival.due_ns <= arrival.now_ns)
		weftd_deliver(weftd, incoming);
	else if (weft_limits_delay(&weftd->limits, incoming, arrival.due_ns))
		weftd_policy_wake(weftd);
}

void weftd_request(void *context, struct wnet_incoming *incoming)
{
	struct weft_scope scope = weft_scope_of(incoming);
	struct weftd *weftd = context;

	if (!incoming->client || !weft_scope_allows(&scope, incoming->opcode)) {
		wnet_reply(incoming, incoming->client ? -EPERM : -EOPNOTSUPP, NULL, 0, 0);
		return;
	}
	pthread_mutex_lock(&weftd->lock);
	if (incoming->opcode == WEFT_OP_GET_SERVER)
		describe_server(weftd, incoming);
	else if (incoming->opcode == WEFT_OP_GET_LOAD)
		report_load(weftd, incoming);
	else
		admit(weftd, incoming);
	pthread_mutex_unlock(&weftd->lock);
}

/* The time that a limit imposed is left out. */
void weftd_answered(const struct wnet_incoming *incoming, int status, uint32_t bulk_size)
{
	struct weft_latencies *latencies = incoming->tally;
	uint64_t now_ns;

	if (!latencies || incoming->opcode >= WEFT_OPCODES)
		return;
	now_ns = weft_clock_ns(CLOCK_MONOTONIC);
	weft_latency_count(&latencies->of[incoming->opcode],
			   now_ns - MIN(now_ns, incoming->came_ns), status == -EIO);
	if (!status && incoming->opcode == WEFT_OP_READ)
		latencies->bytes_read += bulk_size;
	else if (!status && incoming->opcode == WEFT_OP_WRITE)
		latencies->bytes_written += incoming->bulk_size;
}
