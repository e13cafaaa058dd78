// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl top: who is loading the servers. */
#include <pwd.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/load.h"
#include "utils/weftctl/net.h"
#include "utils/weftctl/rows.h"

#define UNSET (~0ULL)
#define TABLE_ROWS 20

static const char usage[] =
	"Usage: weftctl top [OPTION]...\n"
	"Shows who is loading the servers. Exits with 3 if a server is left out.\n\n"
	"  --by LIST     of job, user and client, with commas between. Default: all three\n"
	"  --sort WHAT   ops, read or write. Default: ops\n"
	"  --rows N      0 for all. Default: 20 in a table, and all in JSON\n"
	"  --interval S  seconds over which to measure. Default: 2\n"
	"  --count N     reports; 0 for no end. Default: no end on a terminal, else 1\n"
	"  --total       all that the servers remember, and not rates\n"
	"\nIt takes --fs, --mgs, --key, --timeout and --json as status does.\n"
	"\nExample: weftctl top --by job --sort write\n";

/* In the order of the WEFTCTL_BY_* bits. */
static const char *const origins[] = { "job", "user", "client", NULL };
static const char *const amounts[] = { "ops", "read", "write", NULL };

struct top {
	struct weftctl_admin admin;
	unsigned int by;
	int sort;
	__u64 rows, count;
	uint32_t interval_ms;
	bool totals, redraws;

	struct weftctl_servers servers;
	struct weftctl_sample *samples; /* one for each */
	size_t nr_missing; /* from this report */
};

static uint64_t amount_of(const struct weft_load *load, int which)
{
	const __le64 all[] = { load->operations, load->bytes_read, load->bytes_written };

	return le64_to_cpu(all[which]);
}

static int busiest_first(const void *a, const void *b, void *context)
{
	const struct top *top = context;
	uint64_t first = amount_of(a, top->sort), second = amount_of(b, top->sort);

	return first == second ? memcmp(a, b, sizeof(struct weft_load)) : first < second ? 1 : -1;
}

static void set_user(json_t *row, uint32_t uid)
{
	struct passwd found, *entry;
	char room[4096];

	weftctl_set_count(row, "uid", uid);
	if (!getpwuid_r(uid, &found, room, sizeof(room), &entry) && entry)
		weftctl_set_name(row, "user", entry->pw_name, strlen(entry->pw_name));
	else
		json_object_set_new(row, "user", json_sprintf("%u", uid));
}

static json_t *describe(const struct top *top, const struct weft_load *load, double seconds)
{
	static const char *const keys[][2] = {
		{ "operations", "operations_per_second" },
		{ "bytes_read", "bytes_read_per_second" },
		{ "bytes_written", "bytes_written_per_second" },
	};
	json_t *row = json_object();
	char ip[WEFTCTL_IP_TEXT];

	weftctl_set_name(row, "job", load->job, sizeof(load->job));
	if (top->by & WEFTCTL_BY_USER)
		set_user(row, le32_to_cpu(load->uid));
	if (top->by & WEFTCTL_BY_CLIENT)
		json_object_set_new(row, "client", json_string(weftctl_format_ip(load->ip, ip)));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		weftctl_set_count(row, keys[i][0], amount_of(load, i));
		if (!top->totals)
			json_object_set_new(row, keys[i][1],
					    json_real(amount_of(load, i) / seconds));
	}
	return row;
}

static void print_table(const struct top *top, json_t *rows)
{
	static const struct weftctl_field who[] = {
		{ "JOB", "job", WEFTCTL_NAME },
		{ "USER", "user", WEFTCTL_NAME },
		{ "CLIENT", "client", WEFTCTL_TEXT },
	};
	static const struct weftctl_field rates[] = {
		{ "OPS/S", "operations_per_second", WEFTCTL_COUNT },
		{ "READ/S", "bytes_read_per_second", WEFTCTL_SIZE },
		{ "WRITE/S", "bytes_written_per_second", WEFTCTL_SIZE },
	};
	static const struct weftctl_field totals[] = {
		{ "OPS", "operations", WEFTCTL_COUNT },
		{ "READ", "bytes_read", WEFTCTL_SIZE },
		{ "WRITTEN", "bytes_written", WEFTCTL_SIZE },
	};
	struct weftctl_field fields[ARRAY_SIZE(who) + ARRAY_SIZE(rates) + 1] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(who); i++)
		if (top->by & 1 << i)
			fields[count++] = who[i];
	memcpy(fields + count, top->totals ? totals : rates, sizeof(rates));
	if (top->redraws)
		printf("\033[H\033[2J%s: %zu of %zu servers\n\n", top->admin.fs.name,
		       top->servers.count - top->nr_missing, top->servers.count);
	weftctl_print_rows(rows, fields, false);
}

static void report(struct top *top, struct weftctl_loads *loads, double seconds)
{
	json_t *rows = json_array();

	weftctl_load_group(loads, top->by);
	if (loads->count)
		qsort_r(loads->items, loads->count, sizeof(*loads->items), busiest_first, top);
	for (size_t i = 0; i < loads->count && (!top->rows || i < top->rows); i++)
		json_array_append_new(rows, describe(top, &loads->items[i], seconds));
	if (top->admin.json)
		weftctl_print_json_line(json_pack("{s:o*, s:b, s:O}", "seconds",
						  top->totals ? NULL : json_real(seconds),
						  "complete", !top->nr_missing, "rows", rows));
	else
		print_table(top, rows);
	json_decref(rows);
}

static void sample_all(struct top *top, struct weftctl_loads *growth)
{
	top->nr_missing = 0;
	for (size_t i = 0; i < top->servers.count; i++) {
		bool has_start = top->totals || top->samples[i].asked_ms;

		if (weftctl_load_sample(&top->admin, &top->servers.items[i], &top->samples[i],
					top->totals, growth) ||
		    !has_start)
			top->nr_missing++;
	}
}

static int watch(struct top *top)
{
	uint64_t last_ms = weft_now_ms();
	int status = 0;

	if (!top->totals)
		sample_all(top, NULL);
	for (__u64 done = 0; !top->count || done < top->count; done++) {
		struct weftctl_loads growth = { 0 };
		uint64_t now_ms;

		if (done || !top->totals)
			usleep(top->interval_ms * 1000);
		now_ms = weft_now_ms();
		sample_all(top, &growth);
		report(top, &growth, MAX(now_ms - last_ms, 1) / 1000.0);
		free(growth.items);
		last_ms = now_ms;
		if (fflush(stdout))
			return EXIT_FAILURE;
		if (top->nr_missing)
			status = WEFTCTL_EXIT_PARTIAL;
	}
	return status;
}

static int run(struct top *top)
{
	int status;

	weftctl_servers_find_primaries(&top->admin, &top->servers);
	top->samples = weft_alloc(top->servers.count * sizeof(*top->samples));
	if (top->servers.count && top->servers.items->error == -EPERM)
		status = weft_fail(EXIT_FAILURE, "%s", weftctl_strerror(-EPERM));
	else
		status = watch(top);
	for (size_t i = 0; i < top->servers.count; i++)
		free(top->samples[i].loads.items);
	free(top->samples);
	free(top->servers.items);
	return status;
}

/* Returns its place among @words, or -1. */
static int choose(const char *const *words, const char *text, size_t size)
{
	for (int i = 0; words[i]; i++)
		if (strlen(words[i]) == size && !memcmp(words[i], text, size))
			return i;
	return -1;
}

static int take_by(struct top *top, const char *text)
{
	top->by = 0;
	do {
		size_t size = strcspn(text, ",");
		int origin = choose(origins, text, size);

		if (origin < 0)
			return weft_fail(
				-EINVAL,
				"--by '%s': give job, user or client, or several with commas",
				optarg);
		top->by |= 1 << origin;
		text += size;
	} while (*text++);
	return 0;
}

static int take_option(struct top *top, int option)
{
	switch (option) {
	case 'B':
		return take_by(top, optarg);
	case 'S':
		top->sort = choose(amounts, optarg, strlen(optarg));
		return top->sort < 0 ?
			       weft_fail(-EINVAL, "--sort '%s': give ops, read or write", optarg) :
			       0;
	case 'I':
		return weftctl_parse_seconds("--interval", 10, &top->interval_ms);
	case 'T':
		top->totals = true;
		return 0;
	default:
		if (weft_parse_number(optarg, INT64_MAX, option == 'R' ? &top->rows : &top->count))
			return 0;
		return weft_fail(-EINVAL, "%s '%s': give a number",
				 option == 'R' ? "--rows" : "--count", optarg);
	}
}

int weftctl_top(int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'B' },
		{ "sort", required_argument, NULL, 'S' },
		{ "rows", required_argument, NULL, 'R' },
		{ "interval", required_argument, NULL, 'I' },
		{ "count", required_argument, NULL, 'C' },
		{ "total", no_argument, NULL, 'T' },
		{},
	};
	struct top top = {
		.admin.timeout_ms = WEFTCTL_SURVEY_MS,
		.by = WEFTCTL_BY_JOB | WEFTCTL_BY_USER | WEFTCTL_BY_CLIENT,
		.rows = UNSET,
		.count = UNSET,
		.interval_ms = 2000,
	};
	int option, status;

	while ((option = weftctl_admin_option(&top.admin, argc, argv, options, usage)))
		if (take_option(&top, option))
			return WEFT_EXIT_USAGE;
	if (top.rows == UNSET)
		top.rows = top.admin.json ? 0 : TABLE_ROWS;
	if (top.count == UNSET) {
		top.redraws = isatty(STDOUT_FILENO) && !top.admin.json && !top.totals;
		top.count = !top.redraws;
	}
	status = weftctl_refuse_words(argc, argv) ?: weftctl_admin_open(&top.admin) ?: run(&top);
	weftctl_admin_close(&top.admin);
	return status;
}
