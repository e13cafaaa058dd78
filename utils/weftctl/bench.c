// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/lookup.h"
#include "utils/weftctl/rows.h"
#include "utils/weftctl/workloads.h"

#define MAX_SESSIONS 60000
#define MAX_FILES 100000000
#define MAX_INPUTS 1000
#define SPARE_FILES 64

static const char usage[] =
	"Usage: weftctl bench [OPTION]...\n"
	"Loads the MDTs with many sessions, each on its own connection, and reports rates and latencies.\n"
	"It works in a new directory, which it removes, also after an interrupt.\n\n"
	"  --sessions N  with each MDT, up to 60000. Default: 100\n"
	"  --files N     to create among them, in their own directories and in one. Default: 50000\n"
	"  --inputs N    small files that each reads and keeps a lease on, up to 1000. Default: 1\n"
	"  --dir PATH    where, from the filesystem's root. Default: there\n"
	"  --step        after each workload, wait for a line on standard input\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl bench --sessions 1000 --files 200000\n";

static const struct weftctl_field fields[] = {
	{ "WORKLOAD", "workload", WEFTCTL_TEXT },
	{ "OPS", "operations", WEFTCTL_COUNT },
	{ "MS", "milliseconds", WEFTCTL_COUNT },
	{ "OPS/S", "operations_per_second", WEFTCTL_COUNT },
	{ "P50-US", "p50_us", WEFTCTL_COUNT },
	{ "P95-US", "p95_us", WEFTCTL_COUNT },
	{ "P99-US", "p99_us", WEFTCTL_COUNT },
	{ "RECALLS", "recalls", WEFTCTL_COUNT },
	{},
};

struct samples {
	uint64_t start_ns, last_ns;
	uint32_t *micros;
	size_t count;
};

struct bench {
	struct weftctl_scene scene;
	struct weftctl_admin admin;
	const char *dir;
	bool steps;
	const struct weftctl_workload *workload;
	struct samples work, recovery;
	size_t nr_working;
	json_t *rows;
};

static _Atomic bool interrupted;

static void interrupt(int signal_number)
{
	interrupted = true;
	signal(signal_number, SIG_DFL);
}

static struct bench *bench_of(const struct weftctl_member *member)
{
	return container_of(member->crowd, struct bench, scene.crowd);
}

static void add_sample(struct samples *samples, uint64_t since_ns)
{
	uint64_t micros;

	samples->last_ns = weft_clock_ns(CLOCK_MONOTONIC);
	micros = (samples->last_ns - since_ns) / 1000;
	*weftctl_append(&samples->micros, &samples->count) =
		micros > UINT32_MAX ? UINT32_MAX : micros;
}

static int by_size(const void *left, const void *right)
{
	return (*(const uint32_t *)left > *(const uint32_t *)right) -
	       (*(const uint32_t *)left < *(const uint32_t *)right);
}

/* Empties @samples. */
static void report(struct bench *bench, const char *name, struct samples *samples, uint64_t recalls)
{
	uint64_t micros = (samples->last_ns - samples->start_ns) / 1000 + 1;
	static const unsigned int percents[] = { 50, 95, 99 };
	json_t *row;

	if (name && samples->count) {
		row = json_pack("{s:s}", "workload", name);
		qsort(samples->micros, samples->count, sizeof(*samples->micros), by_size);
		weftctl_set_count(row, "operations", samples->count);
		weftctl_set_count(row, "milliseconds", micros / 1000);
		weftctl_set_count(row, "operations_per_second", samples->count * 1000000 / micros);
		for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
			weftctl_set_count(
				row, fields[4 + i].key,
				samples->micros[(samples->count * percents[i] + 99) / 100 - 1]);
		weftctl_set_count(row, "recalls", recalls);
		if (bench->admin.json)
			weftctl_print_json_line(row);
		else
			json_array_append_new(bench->rows, row);
		fflush(stdout);
	}
	free(samples->micros);
	*samples = (struct samples){ 0 };
}

static void go_on(struct bench *bench, size_t who)
{
	struct weftctl_crowd *crowd = &bench->scene.crowd;

	if (!crowd->error && (!interrupted || bench->workload->tidies) &&
	    bench->workload->begin(&bench->scene, who)) {
		weftctl_task_send(crowd, who, &bench->scene.parts[who].task);
		return;
	}
	bench->nr_working--;
	for (size_t which = 0; which < bench->admin.nr_mdts; which++)
		weftctl_member_flush(weftctl_crowd_member(crowd, who, which));
}

static void answered(struct weftctl_member *member)
{
	struct bench *bench = bench_of(member);
	size_t who = weftctl_member_mount(member);
	struct weftctl_part *part = &bench->scene.parts[who];

	if (weftctl_task_take_answer(member, &part->task)) {
		add_sample(&bench->work, part->task.start_ns);
		part->done++;
		go_on(bench, who);
	} else if (!member->crowd->error) {
		weftctl_task_send(member->crowd, who, &part->task);
	}
}

static void reconnected(struct weftctl_member *member)
{
	struct samples *recovery = &bench_of(member)->recovery;

	recovery->start_ns = recovery->start_ns ?: weft_clock_ns(CLOCK_MONOTONIC);
}

static void recovered(struct weftctl_member *member)
{
	struct bench *bench = bench_of(member);

	reconnected(member);
	add_sample(&bench->recovery, bench->recovery.start_ns);
	if (!member->crowd->nr_away)
		report(bench, "recover", &bench->recovery, 0);
}

static void run(struct bench *bench)
{
	struct weftctl_crowd *crowd = &bench->scene.crowd;
	uint64_t recalls = crowd->nr_recalls, answers = 0, deadline = 0;

	crowd->keeps_leases = bench->workload->keeps_leases;
	bench->work.start_ns = weft_clock_ns(CLOCK_MONOTONIC);
	bench->nr_working = crowd->count;
	for (size_t who = 0; who < crowd->count; who++) {
		bench->scene.parts[who].done = 0;
		go_on(bench, who);
		/* The answers must not wait until all have begun. */
		pthread_mutex_unlock(&crowd->lock);
		pthread_mutex_lock(&crowd->lock);
	}
	while (!crowd->error && (bench->nr_working || crowd->nr_busy)) {
		if (answers != crowd->nr_answers || !deadline)
			deadline = weft_now_ms() + bench->admin.timeout_ms;
		else if (weft_now_ms() > deadline)
			crowd->error = -ETIMEDOUT;
		answers = crowd->nr_answers;
		weftctl_progress("%s: %zu", bench->workload->name ?: "between workloads",
				 bench->work.count);
		weftctl_crowd_wait(crowd);
	}
	weftctl_progress_end();
	report(bench, crowd->error ? NULL : bench->workload->name, &bench->work,
	       crowd->nr_recalls - recalls);
}

/* The sessions live on meanwhile. */
static void wait_for_line(struct bench *bench)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char byte = 0;

	while (byte != '\n' && !interrupted && !bench->scene.crowd.error) {
		if (poll(&input, 1, 0) <= 0)
			weftctl_crowd_wait(&bench->scene.crowd);
		else if (read(STDIN_FILENO, &byte, 1) != 1)
			return;
	}
}

static int run_all(struct bench *bench)
{
	struct weftctl_crowd *crowd = &bench->scene.crowd;
	int error = weftctl_crowd_create(crowd, &bench->admin);

	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
	pthread_mutex_lock(&crowd->lock);
	crowd->error = error;
	for (const struct weftctl_workload *next = weftctl_workloads; next->begin && !crowd->error;
	     next++) {
		bench->workload = next;
		run(bench);
		if (bench->steps && next->name)
			wait_for_line(bench);
	}
	error = crowd->error;
	pthread_mutex_unlock(&crowd->lock);
	weftctl_crowd_destroy(crowd);
	if (!error)
		return interrupted ? weft_fail(EXIT_FAILURE, "interrupted") : 0;
	if (error == -EREMCHG)
		weft_log("an MDT has joined meanwhile; try again");
	else if (crowd->failed_mdt)
		weft_log("MDT%u: %s", WEFT_TARGET_INDEX(crowd->failed_mdt),
			 weftctl_strerror(error));
	else
		weft_log("%s: %s", bench->admin.nr_mdts > 1 ? "an MDT" : "MDT0",
			 weftctl_strerror(error));
	if (bench->scene.top.ino)
		weft_log("the directory %s may be left, and sessions until they are evicted",
			 bench->scene.top_name);
	return EXIT_FAILURE;
}

static int take_count(const char *option, __u64 max, uint64_t *count)
{
	__u64 value;

	if (!weft_parse_number(optarg, max, &value) || !value)
		return weft_fail(-EINVAL, "--%s '%s': give a number from 1 to %llu", option, optarg,
				 max);
	*count = value;
	return 0;
}

static int parse(struct bench *bench, int argc, char **argv)
{
	static const struct option options[] = {
		{ "sessions", required_argument, NULL, 'S' },
		{ "files", required_argument, NULL, 'F' },
		{ "inputs", required_argument, NULL, 'I' },
		{ "dir", required_argument, NULL, 'D' },
		{ "step", no_argument, NULL, 'P' },
		{},
	};
	struct weftctl_scene *scene = &bench->scene;
	int option;

	while ((option = weftctl_admin_option(&bench->admin, argc, argv, options, usage))) {
		if ((option == 'S' && take_count("sessions", MAX_SESSIONS, &scene->crowd.count)) ||
		    (option == 'F' && take_count("files", MAX_FILES, &scene->nr_files)) ||
		    (option == 'I' && take_count("inputs", MAX_INPUTS, &scene->nr_inputs)))
			return WEFT_EXIT_USAGE;
		if (option == 'D')
			bench->dir = optarg;
		bench->steps |= option == 'P';
	}
	return weftctl_refuse_words(argc, argv);
}

static int check_file_limit(size_t sessions)
{
	struct rlimit files;

	weft_raise_file_limit();
	if (!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur < sessions + SPARE_FILES)
		return weft_fail(WEFT_EXIT_USAGE,
				 "%zu sessions need more than the %lu files that ulimit -Hn allows",
				 sessions, files.rlim_cur);
	return 0;
}

static void free_scene(struct weftctl_scene *scene)
{
	for (size_t who = 0; scene->parts && who < scene->crowd.count; who++)
		free(scene->parts[who].own_dir.mdts);
	free(scene->parts);
	free(scene->parent.mdts);
	free(scene->top.mdts);
	free(scene->shared.mdts);
}

int weftctl_bench(int argc, char **argv)
{
	struct bench bench = {
		.scene = { .crowd = { .count = 100,
				      .answered = answered,
				      .reconnected = reconnected,
				      .recovered = recovered },
			   .nr_files = 50000,
			   .nr_inputs = 1 },
		.dir = "/",
	};
	int status = parse(&bench, argc, argv);
	uint32_t suffix;

	if (status)
		return status;
	status = weftctl_admin_open(&bench.admin);
	status = status ?: check_file_limit(bench.scene.crowd.count * bench.admin.nr_mdts);
	if (!status && weftctl_need_mdts(&bench.admin))
		status = EXIT_FAILURE;
	status = status ?:
			  weftctl_lookup_directory(&bench.admin, bench.dir, &bench.scene.parent.ino);
	if (!status) {
		weft_random(&suffix, sizeof(suffix));
		snprintf(bench.scene.top_name, sizeof(bench.scene.top_name),
			 "weftctl-bench.%08" PRIx32, suffix);
		bench.scene.parts =
			weft_alloc(bench.scene.crowd.count * sizeof(*bench.scene.parts));
		bench.rows = json_array();
		status = run_all(&bench);
		if (json_array_size(bench.rows))
			weftctl_print_rows(bench.rows, fields, false);
		json_decref(bench.rows);
	}
	free_scene(&bench.scene);
	free(bench.recovery.micros);
	weftctl_admin_close(&bench.admin);
	return status;
}
