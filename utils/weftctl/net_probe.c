// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl net ping and selftest: loads on a server's test service. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/selftest.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/weftctl/defaults.h"
#include "utils/weftctl/net.h"
#include "utils/weftctl/rows.h"

#define MAX_PINGS 1000000

#define COMMON_USAGE                                                                         \
	"  --fs NAME     default: the key file's name, the mounted one, or the only key's\n" \
	"  --key FILE    default: /etc/weft/NAME.key\n"                                      \
	"  --timeout S   how many seconds to wait for an answer. Default: 10\n"              \
	"  --userspace   use the servers' transport library, and not the weftnet module\n"   \
	"  --json        for programs\n"

static const char ping_usage[] =
	"Usage: weftctl net ping [OPTION]... ADDR[,ADDR]...\n"
	"Connects to each HOST[:PORT][@tcp|@rdma], proves the key, and times empty requests.\n\n"
	"  --count N     default: 3\n" COMMON_USAGE "\nExample: weftctl net ping 192.0.2.1@rdma\n";

static const char selftest_usage[] =
	"Usage: weftctl net selftest [OPTION]... ADDR[,ADDR]...\n"
	"Measures latency, and bandwidth in each direction. The addresses are one weftd's rails.\n\n"
	"  --size BYTES  of a request, from 1 to 1M. Default: 1M\n"
	"  --depth N     requests in flight, up to 256. Default: 8\n"
	"  --seconds S   for each of the three tests. Default: 3\n"
	"  --checksum    check the bulk, as mounts do by default\n" COMMON_USAGE
	"\nExample: weftctl net selftest --size 64K 192.0.2.1\n";

struct probe {
	struct weftctl_filesystem fs; /* with the addresses to test as its MGS */
	struct wnet_load load;
	bool userspace, json;
};

static int parse_count(const char *option, uint32_t max, bool takes_unit, uint32_t *count)
{
	char *end;
	unsigned long long value = strtoull(optarg, &end, 10);
	int unit = tolower((unsigned char)*end);

	if (takes_unit && (unit == 'k' || unit == 'm') && value <= max) {
		value <<= unit == 'k' ? 10 : 20;
		end++;
		if (!strcasecmp(end, "b") || !strcasecmp(end, "ib"))
			end += strlen(end);
	}
	if (!isdigit((unsigned char)*optarg) || *end || !value || value > max)
		return weft_fail(-EINVAL, "%s '%s': give from 1 to %u%s", option, optarg, max,
				 takes_unit ? " bytes, such as 64K" : "");
	*count = value;
	return 0;
}

static int parse_load_option(struct wnet_load *load, int option)
{
	switch (option) {
	case 'n':
		return parse_count("--count", MAX_PINGS, false, &load->count);
	case 's':
		return parse_count("--size", WNET_MAX_BULK, true, &load->size);
	case 'd':
		return parse_count("--depth", WNET_MAX_TEST_DEPTH, false, &load->depth);
	case 'S':
		return weftctl_parse_seconds("--seconds", 1, &load->duration_ms);
	case 't':
		return weftctl_parse_seconds("--timeout", 1, &load->timeout_ms);
	default:
		load->flags |= WNET_TEST_CHECKSUM;
		return 0;
	}
}

/* Returns an exit status. */
static int parse_arguments(struct probe *probe, int argc, char **argv, const struct option *options,
			   const char *usage)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	const char *fs = NULL, *key = NULL;
	int option, count, error;

	probe->load.timeout_ms = 10000;
	while ((option = weft_next_option(argc, argv, options, usage))) {
		if (option == 'f')
			fs = optarg;
		else if (option == 'k')
			key = optarg;
		else if (option == 'u')
			probe->userspace = true;
		else if (option == 'j')
			probe->json = true;
		else if (parse_load_option(&probe->load, option))
			return WEFT_EXIT_USAGE;
	}
	if (optind != argc - 1)
		return weft_fail(WEFT_EXIT_USAGE,
				 "%s takes one address, or several with commas between them",
				 *argv);
	count = weft_addrs_resolve("address", argv[optind], addrs, WNET_MAX_ADDRS);
	if (count < 0)
		return WEFT_EXIT_USAGE;
	error = weftctl_find_filesystem(fs, argv[optind], key, &probe->fs);
	return error == -EINVAL ? WEFT_EXIT_USAGE : error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void take_tally(struct nlattr **attributes, void *context)
{
	*(struct wnet_tally *)context = (struct wnet_tally){
		.error = -(int)weftctl_netlink_number(attributes[WNET_A_ERROR]),
		.requests = weftctl_netlink_number(attributes[WNET_A_REQUESTS]),
		.rails = weftctl_netlink_number(attributes[WNET_A_RESULT_RAILS]),
		.elapsed_ns = weftctl_netlink_number(attributes[WNET_A_RESULT_ELAPSED]),
		.fastest_ns = weftctl_netlink_number(attributes[WNET_A_RESULT_FASTEST]),
		.slowest_ns = weftctl_netlink_number(attributes[WNET_A_RESULT_SLOWEST]),
		.total_ns = weftctl_netlink_number(attributes[WNET_A_RESULT_TOTAL]),
	};
}

static int run_in_kernel(const struct weftctl_filesystem *fs, const struct wnet_load *load,
			 struct wnet_tally *tally)
{
	struct nl_msg *request = weftctl_netlink_request(WNET_CMD_TEST, true);

	nla_put(request, WNET_A_ADDRESSES, fs->nr_mgs * sizeof(*fs->mgs), fs->mgs);
	nla_put_string(request, WNET_A_REALM, fs->name);
	nla_put(request, WNET_A_KEY, sizeof(fs->key), fs->key);
	nla_put_u32(request, WNET_A_TEST_FLAGS, load->flags);
	nla_put_u32(request, WNET_A_TEST_SIZE, load->size);
	nla_put_u32(request, WNET_A_TEST_DEPTH, load->depth);
	nla_put_u32(request, WNET_A_TEST_COUNT, load->count);
	nla_put_u32(request, WNET_A_TEST_DURATION, load->duration_ms);
	nla_put_u32(request, WNET_A_TEST_TIMEOUT, load->timeout_ms);
	return weftctl_netlink_call(request, take_tally, tally);
}

static int run_here(const struct weftctl_filesystem *fs, const struct wnet_load *load,
		    struct wnet_tally *tally)
{
	const struct wnet_node_config config = { .realm = fs->name, .key = fs->key };
	struct wnet_node *node;
	int error = wnet_node_create(&config, &node);

	if (error)
		return weft_fail(error, "cannot start the transport: %s", wnet_strerror(error));
	tally->error = wnet_selftest(node, fs->mgs, fs->nr_mgs, load, tally);
	wnet_node_destroy(node);
	return 0;
}

/* Fails, and logs why, if the test cannot be run. What goes wrong in the test is in @tally. */
static int run(const struct probe *probe, struct wnet_tally *tally)
{
	int error;

	*tally = (struct wnet_tally){};
	error = (probe->userspace ? run_here : run_in_kernel)(&probe->fs, &probe->load, tally);
	if (!tally->requests)
		wnet_tally_fail(tally, -EIO);
	return error;
}

static double mean_us(const struct wnet_tally *tally)
{
	return tally->total_ns / 1e3 / tally->requests;
}

static json_t *json_times(const struct wnet_tally *tally)
{
	return json_pack("{s:I, s:f, s:f, s:f}", "requests", (json_int_t)tally->requests, "min_us",
			 tally->fastest_ns / 1e3, "mean_us", mean_us(tally), "max_us",
			 tally->slowest_ns / 1e3);
}

/* Returns whether the address answered. */
static bool report_ping(const struct probe *probe, const struct wnet_tally *tally, json_t *results)
{
	const char *why = tally->error ? weftctl_net_strerror(tally->error, probe->fs.mgs) : NULL;
	char text[WNET_ADDR_TEXT_SIZE];
	json_t *result;

	wnet_addr_format(probe->fs.mgs, text);
	result = json_pack("{ss sb ss*}", "address", text, "up", !why, "error", why);
	json_array_append_new(results, result);
	if (why) {
		weft_log("%s: %s", text, why);
		return false;
	}
	json_object_update_new(result, json_times(tally));
	if (!probe->json)
		printf("%s: %llu answered, min/mean/max %.1f/%.1f/%.1f us\n", text, tally->requests,
		       tally->fastest_ns / 1e3, mean_us(tally), tally->slowest_ns / 1e3);
	fflush(stdout);
	return true;
}

int weftctl_net_ping(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", required_argument, NULL, 'n' },
		{ "fs", required_argument, NULL, 'f' },
		{ "key", required_argument, NULL, 'k' },
		{ "timeout", required_argument, NULL, 't' },
		{ "userspace", no_argument, NULL, 'u' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct probe all = { .load = {
				     .depth = 1, .count = 3, .duration_ms = WNET_MAX_TIMEOUT_MS } };
	int status = parse_arguments(&all, argc, argv, options, ping_usage), error = 0;
	json_t *results;

	if (status)
		return status;
	results = json_array();
	for (unsigned int i = 0; i < all.fs.nr_mgs && !error; i++) {
		struct wnet_tally tally;
		struct probe one = all;

		one.fs.mgs[0] = all.fs.mgs[i];
		one.fs.nr_mgs = 1;
		error = run(&one, &tally);
		if (error || !report_ping(&one, &tally, results))
			status = EXIT_FAILURE;
	}
	if (all.json && !error)
		weftctl_print_json(json_incref(results));
	json_decref(results);
	return status;
}

static void report_test(const char *name, const struct probe *probe, const struct wnet_tally *tally,
			json_t *top)
{
	double seconds = tally->elapsed_ns / 1e9;
	double rate = (double)tally->requests * probe->load.size / seconds;
	json_t *result = json_pack("{s:i, s:i, s:i, s:f, s:f}", "size", probe->load.size, "depth",
				   probe->load.depth, "rails", tally->rails, "seconds", seconds,
				   "bytes_per_second", rate);

	json_object_update_new(result, json_times(tally));
	if (!probe->json && !json_object_size(top))
		printf("%-7s %7s %5s %5s %9s %9s %10s %10s %10s\n", "TEST", "SIZE", "DEPTH",
		       "RAILS", "REQUESTS", "MiB/s", "MIN-us", "MEAN-us", "MAX-us");
	if (!probe->json)
		printf("%-7s %7u %5u %5u %9llu %9.1f %10.1f %10.1f %10.1f\n", name,
		       probe->load.size, probe->load.depth, tally->rails, tally->requests,
		       rate / (1 << 20), tally->fastest_ns / 1e3, mean_us(tally),
		       tally->slowest_ns / 1e3);
	fflush(stdout);
	json_object_set_new(top, name, result);
}

static int run_test(const char *name, const struct probe *probe, json_t *top)
{
	char text[WEFT_ADDRS_TEXT_SIZE];
	struct wnet_tally tally;
	int error = run(probe, &tally);

	if (error)
		return error;
	if (tally.error) {
		const char *why = weftctl_net_strerror(tally.error, probe->fs.mgs);

		json_object_set_new(top, "error", json_string(why));
		return weft_fail(tally.error, "%s: %s",
				 weft_addrs_format(probe->fs.mgs, probe->fs.nr_mgs, text), why);
	}
	report_test(name, probe, &tally, top);
	return 0;
}

int weftctl_net_selftest(int argc, char **argv)
{
	static const struct option options[] = {
		{ "size", required_argument, NULL, 's' },
		{ "depth", required_argument, NULL, 'd' },
		{ "seconds", required_argument, NULL, 'S' },
		{ "checksum", no_argument, NULL, 'c' },
		{ "fs", required_argument, NULL, 'f' },
		{ "key", required_argument, NULL, 'k' },
		{ "timeout", required_argument, NULL, 't' },
		{ "userspace", no_argument, NULL, 'u' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct probe write = {
		.load = { .size = WNET_MAX_BULK,
			  .depth = 8,
			  .count = UINT32_MAX,
			  .duration_ms = 3000 },
	};
	int status = parse_arguments(&write, argc, argv, options, selftest_usage), error;
	struct probe latency = write, read = write;
	json_t *top;

	if (status)
		return status;
	latency.load.size = 0;
	latency.load.depth = 1;
	read.load.flags |= WNET_TEST_READ;
	top = json_object();
	error = run_test("latency", &latency, top);
	error = error ?: run_test("write", &write, top);
	error = error ?: run_test("read", &read, top);
	if (write.json && json_object_size(top))
		weftctl_print_json(json_incref(top));
	json_decref(top);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
