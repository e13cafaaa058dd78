// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl limit: caps on the rates of jobs and clients. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/settings.h"

/* Below this, one request of 1 MiB would hold up the next for too long. */
#define LEAST_BYTES (64 << 10)

#define SUBJECT_USAGE                                       \
	"  --job NAME     a job, as weftctl top shows it\n" \
	"  --client HOST  a node, by the address from which it connects\n"

static const char set_usage[] =
	"Usage: weftctl limit set --job NAME | --client HOST [--ops N] [--bytes SIZE]\n"
	"Caps what each weftd does for it in a second. A rate that is not given stays.\n\n" SUBJECT_USAGE
	"  --ops N        requests, and changes in a batch; 0 for no limit\n"
	"  --bytes SIZE   data read and written, such as 100M; 0 for no limit\n\n" WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl limit set --job 4711 --ops 500 --bytes 100M\n";
static const char remove_usage[] = "Usage: weftctl limit remove --job NAME | --client HOST\n"
				   "Lifts a limit.\n\n" SUBJECT_USAGE "\n" WEFTCTL_SETTINGS_USAGE
				   "\nExample: weftctl limit remove --client 192.0.2.7\n";
static const char list_usage[] =
	"Usage: weftctl limit list [OPTION]...\n"
	"Lists the limits.\n" WEFTCTL_ADMIN_USAGE "\nExample: weftctl limit list --json\n";

struct limits {
	struct weftctl_settings settings;
	struct weft_limit wish;
	bool sets_operations, sets_bytes;
};

static const struct weft_limit *find(const struct limits *limits)
{
	struct weft_reader reader = weftctl_reread(&limits->settings.records);
	const struct weft_limit *limit;

	while ((limit = weft_next_limit(&reader)))
		if (limit->kind == limits->wish.kind &&
		    !memcmp(limit->subject, limits->wish.subject, sizeof(limit->subject)))
			break;
	return limit;
}

static int edit_set(struct weftctl_settings *settings)
{
	const struct limits *limits = container_of(settings, struct limits, settings);
	struct weft_limit *limit = (struct weft_limit *)find(limits);

	if (!limit) {
		limit = weft_write(&settings->records, WEFT_REC_LIMIT, sizeof(*limit), NULL, 0);
		if (!limit)
			return weftctl_settings_are_full();
		*limit = limits->wish;
	}
	if (limits->sets_operations)
		limit->operations = limits->wish.operations;
	if (limits->sets_bytes)
		limit->bytes = limits->wish.bytes;
	if (!limit->operations && !limit->bytes)
		weftctl_drop_record(&settings->records, limit);
	return 0;
}

static int edit_remove(struct weftctl_settings *settings)
{
	const struct weft_limit *limit = find(container_of(settings, struct limits, settings));

	if (!limit)
		return weft_fail(EXIT_FAILURE, "there is no such limit; see weftctl limit list");
	weftctl_drop_record(&settings->records, limit);
	return 0;
}

static int list(struct weftctl_settings *settings, json_t *rows)
{
	struct weft_reader reader = weftctl_reread(&settings->records);
	const struct weft_limit *limit;

	while ((limit = weft_next_limit(&reader))) {
		json_t *row = json_object();
		char ip[WEFTCTL_IP_TEXT];

		if (le32_to_cpu(limit->kind) == WEFT_LIMIT_JOB)
			weftctl_set_name(row, "job", limit->subject, sizeof(limit->subject));
		else if (le32_to_cpu(limit->kind) == WEFT_LIMIT_CLIENT)
			json_object_set_new(row, "client",
					    json_string(weftctl_format_ip(limit->subject, ip)));
		if (limit->operations)
			weftctl_set_count(row, "operations_per_second",
					  le64_to_cpu(limit->operations));
		if (limit->bytes)
			weftctl_set_count(row, "bytes_per_second", le64_to_cpu(limit->bytes));
		json_array_append_new(rows, row);
	}
	return 0;
}

static int take_job(struct weft_limit *wish, const char *job)
{
	if (!*job || strlen(job) > WEFT_JOB_MAX)
		return weft_fail(
			WEFT_EXIT_USAGE,
			"--job: a name has 1 to %d bytes; servers see only that much of a longer one",
			WEFT_JOB_MAX);
	wish->kind = cpu_to_le32(WEFT_LIMIT_JOB);
	memcpy(wish->subject, job, strlen(job));
	return 0;
}

/* IPv6 needs no brackets, since top prints none. */
static int take_client(struct weft_limit *wish, const char *host)
{
	struct wnet_addr addr;

	if (inet_pton(AF_INET6, host, addr.ip) != 1 &&
	    weft_addrs_resolve("--client", host, &addr, 1) < 0)
		return WEFT_EXIT_USAGE;
	wish->kind = cpu_to_le32(WEFT_LIMIT_CLIENT);
	memcpy(wish->subject, addr.ip, sizeof(addr.ip));
	return 0;
}

static int take_option(struct limits *limits, int option)
{
	__u64 rate;

	if (option == 'J' || option == 'C') {
		if (limits->wish.kind)
			return weft_fail(WEFT_EXIT_USAGE, "give one --job or one --client");
		return (option == 'J' ? take_job : take_client)(&limits->wish, optarg);
	}
	if (option == 'O') {
		if (!weft_parse_number(optarg, WEFT_LIMIT_MAX, &rate))
			return weft_fail(WEFT_EXIT_USAGE, "--ops '%s': give a number, or 0",
					 optarg);
		limits->wish.operations = cpu_to_le64(rate);
		limits->sets_operations = true;
		return 0;
	}
	if (!weft_parse_size(optarg, WEFT_LIMIT_MAX, &rate) || (rate && rate < LEAST_BYTES))
		return weft_fail(WEFT_EXIT_USAGE,
				 "--bytes '%s': give from 64K to 1T, such as 100M, or 0", optarg);
	limits->wish.bytes = cpu_to_le64(rate);
	limits->sets_bytes = true;
	return 0;
}

static int run(int argc, char **argv, const char *usage, const struct option *options,
	       int (*edit)(struct weftctl_settings *settings))
{
	static const struct weftctl_field fields[] = {
		{ "JOB", "job", WEFTCTL_NAME },
		{ "CLIENT", "client", WEFTCTL_TEXT },
		{ "OPS/S", "operations_per_second", WEFTCTL_COUNT },
		{ "BYTES/S", "bytes_per_second", WEFTCTL_SIZE },
		{},
	};
	struct limits limits = { .settings = { .edit = edit, .list = list, .fields = fields } };
	int option;

	while ((option = weftctl_admin_option(&limits.settings.admin, argc, argv, options, usage)))
		if (take_option(&limits, option))
			return WEFT_EXIT_USAGE;
	if (weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	if (edit && !limits.wish.kind)
		return weft_fail(WEFT_EXIT_USAGE, "limit %s needs --job or --client", *argv);
	if (edit == edit_set && !limits.sets_operations && !limits.sets_bytes)
		return weft_fail(WEFT_EXIT_USAGE, "limit set needs --ops or --bytes");
	return weftctl_settings_run(&limits.settings);
}

/* remove takes the last two. */
static const struct option own_options[] = {
	{ "ops", required_argument, NULL, 'O' },
	{ "bytes", required_argument, NULL, 'B' },
	{ "job", required_argument, NULL, 'J' },
	{ "client", required_argument, NULL, 'C' },
	{},
};

static int run_set(int argc, char **argv)
{
	return run(argc, argv, set_usage, own_options, edit_set);
}

static int run_remove(int argc, char **argv)
{
	return run(argc, argv, remove_usage, own_options + 2, edit_remove);
}

static int run_list(int argc, char **argv)
{
	return run(argc, argv, list_usage, NULL, NULL);
}

int weftctl_limit(int argc, char **argv)
{
	static const struct weftctl_command commands[] = {
		{ "set", run_set, "cap a job's or a client's operations and bytes a second" },
		{ "remove", run_remove, "lift a limit" },
		{ "list", run_list, "list them" },
		{},
	};
	static const char examples[] = "  weftctl limit set --job 4711 --ops 500\n"
				       "  weftctl limit remove --job 4711\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "limit ", commands, examples }, argc, argv);
}
