// SPDX-License-Identifier: GPL-2.0-or-later
/* The endpoint that Prometheus scrapes. */
#include <inttypes.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <weft/version.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/weftd.h"
#include "utils/common/text.h"

#define MAX_CONNECTIONS 16
#define TIMEOUT_SECONDS 30
#define LABELS_SIZE (WNET_REALM_MAX + WEFT_TARGET_NAME_SIZE + 64)

enum gauge {
	SIZE,
	AVAILABLE,
	BYTES_READ,
	BYTES_WRITTEN,
	SESSIONS,
	EVICTIONS,
	RECOVERING,
	REPLICAS,
	REPLICAS_IN_SYNC,
	IS_PRIMARY,
	NR_GAUGES
};

static const struct family {
	const char *name, *type, *help;
} families[NR_GAUGES] = {
	{ "weft_target_size_bytes", "gauge", "The size of the target's disk." },
	{ "weft_target_available_bytes", "gauge", "What files may still take of it." },
	{ "weft_read_bytes_total", "counter", "Data sent in answer to reads." },
	{ "weft_written_bytes_total", "counter", "Data stored by writes." },
	{ "weft_sessions", "gauge", "Mounts that an MDT knows." },
	{ "weft_evictions_total", "counter", "Mounts that it has evicted." },
	{ "weft_recovering", "gauge", "Whether it waits for mounts to return after a restart." },
	{ "weft_replicas", "gauge", "Replicas that the target has." },
	{ "weft_replicas_in_sync", "gauge", "Those that have all that was acknowledged." },
	{ "weft_primary", "gauge", "Whether this replica is the one that serves." },
};

struct sample {
	const struct weftd_target *target;
	char labels[LABELS_SIZE];
	uint64_t values[NR_GAUGES];
};

static void begin_family(FILE *out, const struct family *family)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
		family->type);
}

/* Filesystems' names need no escaping. */
static void take_sample(struct weftd *weftd, const struct weftd_target *target,
			struct sample *sample)
{
	struct weft_health health = { 0 };
	struct statvfs disk = { 0 };
	uint64_t available;

	sample->target = target;
	snprintf(sample->labels, sizeof(sample->labels), "fs=\"%s\",target=\"%s\"",
		 target->directory->label.fs, target->name);
	statvfs(target->path, &disk);
	available = (uint64_t)disk.f_bavail * disk.f_frsize;
	pthread_mutex_lock(&weftd->lock);
	if (target->state && target->ops->health)
		target->ops->health(target->state, &health);
	sample->values[REPLICAS] = target->replica ? target->entry.members.count : 0;
	sample->values[REPLICAS_IN_SYNC] =
		weft_members_count(&target->entry.members, WEFT_MEMBER_IN_SYNC);
	sample->values[IS_PRIMARY] = !!target->state;
	pthread_mutex_unlock(&weftd->lock);
	sample->values[SIZE] = (uint64_t)disk.f_blocks * disk.f_frsize;
	sample->values[AVAILABLE] =
		available - MIN(available, weft_disk_reserve(sample->values[SIZE]));
	sample->values[BYTES_READ] = target->latencies.bytes_read;
	sample->values[BYTES_WRITTEN] = target->latencies.bytes_written;
	sample->values[SESSIONS] = health.sessions;
	sample->values[EVICTIONS] = health.evictions;
	sample->values[RECOVERING] = health.recovering;
}

static bool has_gauge(const struct sample *sample, enum gauge gauge)
{
	if (gauge >= REPLICAS)
		return sample->values[REPLICAS];
	return gauge < SESSIONS || sample->target->ops->health;
}

static void print_histogram(FILE *out, const char *labels, const char *op,
			    const struct weft_latency *latency)
{
	static const char name[] = "weft_request_duration_seconds";
	unsigned long long counts[WEFT_LATENCY_BUCKETS + 1], total = 0;

	for (unsigned int i = 0; i <= WEFT_LATENCY_BUCKETS; i++) {
		total += latency->counts[i];
		counts[i] = total;
	}
	if (!total)
		return;
	for (unsigned int i = 0; i < WEFT_LATENCY_BUCKETS; i++)
		fprintf(out, "%s_bucket{%s,op=\"%s\",le=\"%.9g\"} %llu\n", name, labels, op,
			weft_latency_bound_ns(i) / 1e9, counts[i]);
	fprintf(out, "%s_bucket{%s,op=\"%s\",le=\"+Inf\"} %llu\n", name, labels, op, total);
	fprintf(out, "%s_sum{%s,op=\"%s\"} %.6f\n", name, labels, op, latency->sum_ns / 1e9);
	fprintf(out, "%s_count{%s,op=\"%s\"} %llu\n", name, labels, op, total);
}

static void print_requests(FILE *out, const struct sample *samples, unsigned int count)
{
	const struct sample *sample;

	begin_family(out, &(struct family){ "weft_request_duration_seconds", "histogram",
					    "From a request's arrival to its answer." });
	/* These wait for news on purpose. */
	for (sample = samples; sample < samples + count; sample++)
		for (unsigned int op = 0; op < WEFT_OPCODES; op++)
			if (weft_opcode_name(op) && op != WEFT_OP_GET_MAP)
				print_histogram(out, sample->labels, weft_opcode_name(op),
						&sample->target->latencies.of[op]);
	begin_family(out, &(struct family){ "weft_io_errors_total", "counter",
					    "Requests that were answered with EIO." });
	for (sample = samples; sample < samples + count; sample++) {
		unsigned long long errors = 0;

		for (unsigned int op = 0; op < WEFT_OPCODES; op++)
			errors += sample->target->latencies.of[op].errors;
		fprintf(out, "weft_io_errors_total{%s} %llu\n", sample->labels, errors);
	}
}

static void print_label_value(FILE *out, const uint8_t job[WEFT_JOB_MAX])
{
	char name[WEFT_JOB_MAX + 1] = "", *escaped = weft_escape(memcpy(name, job, WEFT_JOB_MAX));

	for (const char *c = escaped; *c; c++)
		fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
	free(escaped);
}

static void print_jobs(FILE *out, struct weftd *weftd)
{
	static const struct family job_families[] = {
		{ "weft_job_operations_total", "counter", "Requests and changes of a job." },
		{ "weft_job_read_bytes_total", "counter", "Data that a job asked to read." },
		{ "weft_job_written_bytes_total", "counter", "Data that a job sent." },
	};
	struct weft_load_entry *jobs, *entry;
	size_t count = 0;

	pthread_mutex_lock(&weftd->lock);
	weft_load_expire(&weftd->job_load, weft_now_ms());
	jobs = weft_alloc(weftd->job_load.hash.count * sizeof(*jobs));
	TAILQ_FOREACH(entry, &weftd->job_load.entries, link)
		jobs[count++] = *entry;
	pthread_mutex_unlock(&weftd->lock);
	for (size_t i = 0; i < ARRAY_SIZE(job_families); i++) {
		begin_family(out, &job_families[i]);
		for (entry = jobs; entry < jobs + count; entry++) {
			const uint64_t values[] = { entry->amounts.operations,
						    entry->amounts.bytes_read,
						    entry->amounts.bytes_written };

			/* "job" is Prometheus's own label. */
			fprintf(out, "%s{fs=\"%s\",jobid=\"", job_families[i].name,
				weftd->directories->label.fs);
			print_label_value(out, entry->origin.job);
			fprintf(out, "\"} %" PRIu64 "\n", values[i]);
		}
	}
	free(jobs);
}

void weftd_metrics_print(FILE *out, struct weftd *weftd)
{
	struct sample *samples = weft_alloc(weftd->nr_targets * sizeof(*samples));
	unsigned int count = 0;

	begin_family(out, &(struct family){ "weft_build_info", "gauge", "The version of weftd." });
	fprintf(out, "weft_build_info{fs=\"%s\",version=\"" WEFT_VERSION "\"} 1\n",
		weftd->directories->label.fs);
	for (unsigned int i = 0; i < weftd->nr_targets; i++)
		if (!weftd->targets[i].removed)
			take_sample(weftd, &weftd->targets[i], &samples[count++]);
	for (enum gauge gauge = 0; gauge < NR_GAUGES; gauge++) {
		begin_family(out, &families[gauge]);
		for (unsigned int i = 0; i < count; i++)
			if (has_gauge(&samples[i], gauge))
				fprintf(out, "%s{%s} %" PRIu64 "\n", families[gauge].name,
					samples[i].labels, samples[i].values[gauge]);
	}
	print_requests(out, samples, count);
	print_jobs(out, weftd);
	free(samples);
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *url,
			     const char *method, const char *version, const char *upload,
			     size_t *upload_size, void **state)
{
	bool found = !strcmp(url, "/metrics") && !strcmp(method, MHD_HTTP_METHOD_GET);
	struct MHD_Response *response;
	enum MHD_Result result;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (!out)
		return MHD_NO;
	if (found)
		weftd_metrics_print(out, context);
	else
		fputs("weftd answers only GET /metrics\n", out);
	fclose(out);
	response = MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_COPY);
	free(text);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	result = MHD_queue_response(connection, found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
	MHD_destroy_response(response);
	return result;
}

int weftd_metrics_parse(struct weftd *weftd, const char *text)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	int count = weft_addrs_resolve("--metrics", text, addrs, WNET_MAX_ADDRS);

	if (count < 0)
		return count;
	if (!addrs->port || le16_to_cpu(addrs->port) == WNET_DEFAULT_PORT ||
	    addrs->net != WNET_TCP || strchr(text, ','))
		return weft_fail(
			-EINVAL,
			"--metrics '%s': give one address with a port of its own, such as 127.0.0.1:9988",
			text);
	weftd->metrics_addr = *addrs;
	weft_escape_prepare();
	return 0;
}

int weftd_metrics_start(struct weftd *weftd)
{
	const struct wnet_addr *addr = &weftd->metrics_addr;
	uint16_t port = le16_to_cpu(addr->port);
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(port) };
	bool is_v4 = weft_ip_is_v4(addr->ip);
	char text[WNET_ADDR_TEXT_SIZE];

	if (!port)
		return 0;
	memcpy(&v6.sin6_addr, addr->ip, sizeof(v6.sin6_addr));
	memcpy(&v4.sin_addr, addr->ip + 12, sizeof(v4.sin_addr));
	weftd->metrics = MHD_start_daemon(
		MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | (is_v4 ? 0 : MHD_USE_DUAL_STACK),
		port, NULL, NULL, serve, weftd, MHD_OPTION_SOCK_ADDR,
		is_v4 ? (void *)&v4 : (void *)&v6, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, TIMEOUT_SECONDS, MHD_OPTION_END);
	if (weftd->metrics)
		return 0;
	wnet_addr_format(addr, text);
	return weft_fail(
		-EADDRINUSE,
		"cannot serve metrics on %s: the port is taken, or this host has no such address",
		text);
}

void weftd_metrics_stop(struct weftd *weftd)
{
	if (weftd->metrics)
		MHD_stop_daemon(weftd->metrics);
}
