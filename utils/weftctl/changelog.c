// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl changelog: the MDTs' record of who changed what. */
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/logs.h"
#include "utils/weftctl/rows.h"

#define DEFAULT_SIZE (1 << 30)
#define POLL_US 20000

static const char on_usage[] =
	"Usage: weftctl changelog on [--size SIZE] [OPTION]...\n"
	"Makes each MDT record each change of a name, an attribute or a file's data.\n\n"
	"  --size SIZE  above this its oldest events go. Default: as it is, or 1G\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl changelog on --size 4G\n";
static const char off_usage[] =
	"Usage: weftctl changelog off [OPTION]...\n"
	"Stops the recording, and discards all events, read or not.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl changelog off --fs scratch\n";
static const char status_usage[] =
	"Usage: weftctl changelog status [OPTION]...\n"
	"Shows whether it is on, its size, and which events it has.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl changelog status --json\n";
static const char read_usage[] =
	"Usage: weftctl changelog read [OPTION]...\n"
	"Prints a line for each event: index, time, kind, uid, job, host, inode, directory, name,\n"
	"old directory, old name, path and old path, and if there are several the MDT, with tabs between.\n"
	"Exits with 4 if events that it was to print have been discarded.\n\n"
	"  --position FILE  start where this file says, and keep it up to date\n"
	"  --from INDEX     start here instead; also 'start' or 'end'. Default: start\n"
	"                   Each MDT has its own indexes: 17,2:40 is 17 of MDT0 and 40 of MDT2\n"
	"  --follow         wait for more\n"
	"  --mount DIR      find paths through this mount, as root\n"
	"  --paths          find them by reading all names\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl changelog read --position audit.pos --follow --json >>audit.log\n";

static int ask_state(struct weftctl_admin *admin, size_t which, struct weft_changelog *log)
{
	*log = (struct weft_changelog){ .first = cpu_to_le64(WEFTCTL_AT_END) };
	return weftctl_log_ask(admin, weftctl_mdt(admin, which), log);
}

static json_t *describe(const struct weft_changelog *log)
{
	json_t *row = json_pack("{s:b}", "on", !!log->max_bytes);

	weftctl_set_count(row, "max_bytes", le64_to_cpu(log->max_bytes));
	weftctl_set_count(row, "bytes", le64_to_cpu(log->bytes));
	weftctl_set_count(row, "first", le64_to_cpu(log->first));
	weftctl_set_count(row, "next", le64_to_cpu(log->next));
	return row;
}

/* The JSON is that of MDT0, with a list of all if there are several. */
static int print_status(struct weftctl_admin *admin, const struct weft_changelog *first)
{
	const struct weftctl_field fields[] = {
		{ "ON", "on", WEFTCTL_TEXT },
		{ "SIZE", "max_bytes", WEFTCTL_SIZE },
		{ "USED", "bytes", WEFTCTL_SIZE },
		{ "FIRST", "first", WEFTCTL_COUNT },
		{ "NEXT", "next", WEFTCTL_COUNT },
		{ admin->nr_mdts > 1 ? "MDT" : NULL, "mdt", WEFTCTL_COUNT },
		{},
	};
	json_t *top = describe(first), *rows = json_array();
	struct weft_changelog log = *first;
	int status = 0;

	for (size_t i = 0; !status && i < admin->nr_mdts; i++) {
		status = i ? ask_state(admin, i, &log) : 0;
		json_array_append_new(rows, describe(&log));
		weftctl_set_count(json_array_get(rows, i), "mdt", admin->mdts[i]);
	}
	if (admin->nr_mdts > 1)
		json_object_set(top, "mdts", rows);
	if (!status && admin->json)
		weftctl_print_json(json_incref(top));
	else if (!status)
		weftctl_print_rows(rows, fields, false);
	json_decref(rows);
	json_decref(top);
	return status;
}

/* MDT0 tells them. */
static int wait_for_others(struct weftctl_admin *admin, __le64 max_bytes)
{
	uint64_t deadline_ms = weft_now_ms() + admin->timeout_ms;
	struct weft_changelog log;

	for (size_t i = 1; i < admin->nr_mdts; i++) {
		int status;

		while (!(status = ask_state(admin, i, &log)) && log.max_bytes != max_bytes &&
		       weft_now_ms() < deadline_ms)
			usleep(POLL_US);
		if (status || log.max_bytes != max_bytes)
			return weft_fail(WEFTCTL_EXIT_PARTIAL,
					 "saved, but MDT%u has not confirmed it", admin->mdts[i]);
	}
	return 0;
}

enum verb {
	SHOW,
	TURN_ON,
	TURN_OFF,
};

static int control(int argc, char **argv, const char *usage, enum verb verb)
{
	static const struct option options[] = { { "size", required_argument, NULL, 'S' }, {} };
	struct weftctl_admin admin = { 0 };
	struct weft_changelog log = { 0 };
	__u64 size = 0;
	int status;

	while (weftctl_admin_option(&admin, argc, argv, verb == TURN_ON ? options : NULL, usage))
		if (!weft_parse_size(optarg, INT64_MAX, &size) || size < WEFT_CHANGELOG_MIN)
			return weft_fail(WEFT_EXIT_USAGE,
					 "--size '%s': give 64K or more, such as 4G", optarg);
	status = weftctl_refuse_words(argc, argv) ?: weftctl_admin_open(&admin);
	status = status ?: ask_state(&admin, 0, &log);
	if (!status && verb != SHOW) {
		if (verb == TURN_ON && !size)
			size = le64_to_cpu(log.max_bytes) ?: DEFAULT_SIZE;
		log = (struct weft_changelog){ .max_bytes = cpu_to_le64(size),
					       .flags = cpu_to_le32(WEFT_CHANGELOG_SET) };
		status = weftctl_log_ask(&admin, WEFTCTL_MDT, &log) ?:
				 wait_for_others(&admin, log.max_bytes);
	}
	if (!status && (verb == SHOW || admin.json))
		status = print_status(&admin, &log);
	weftctl_admin_close(&admin);
	return status;
}

static int run_on(int argc, char **argv)
{
	return control(argc, argv, on_usage, TURN_ON);
}

static int run_off(int argc, char **argv)
{
	return control(argc, argv, off_usage, TURN_OFF);
}

static int run_status(int argc, char **argv)
{
	return control(argc, argv, status_usage, SHOW);
}

static int take_from(struct weftctl_reading *reading)
{
	reading->from.count = 0;
	reading->others_from = WEFTCTL_NOWHERE;
	if (!strcmp(optarg, "start") || !strcmp(optarg, "end"))
		reading->others_from = *optarg == 's' ? WEFTCTL_AT_START : WEFTCTL_AT_END;
	else if (!weftctl_position_parse(&reading->from, optarg))
		return weft_fail(WEFT_EXIT_USAGE,
				 "--from '%s': give an event's index, start or end", optarg);
	return 0;
}

static int run_read(int argc, char **argv)
{
	static const struct option options[] = {
		{ "position", required_argument, NULL, 'P' },
		{ "from", required_argument, NULL, 'I' },
		{ "follow", no_argument, NULL, 'F' },
		{ "mount", required_argument, NULL, 'M' },
		{ "paths", no_argument, NULL, 'S' },
		{},
	};
	struct weftctl_reading reading = { .others_from = WEFTCTL_NOWHERE };
	int option, status = 0;

	while (!status &&
	       (option = weftctl_admin_option(&reading.admin, argc, argv, options, read_usage))) {
		if (option == 'I')
			status = take_from(&reading);
		if (option == 'P')
			reading.position_path = optarg;
		if (option == 'M')
			reading.locator.path = optarg;
		reading.follows |= option == 'F';
		reading.locator.scans |= option == 'S';
	}
	if (!status && reading.locator.path && reading.locator.scans)
		status = weft_fail(WEFT_EXIT_USAGE, "give --mount or --paths, not both");
	status = status ?: weftctl_refuse_words(argc, argv) ?: weftctl_admin_open(&reading.admin);
	status = status ?: weftctl_logs_print(&reading);
	free(reading.from.places);
	weftctl_admin_close(&reading.admin);
	return status;
}

int weftctl_changelog(int argc, char **argv)
{
	static const struct weftctl_command commands[] = {
		{ "on", run_on, "start recording, or change the size" },
		{ "off", run_off, "stop, and discard the events" },
		{ "status", run_status, "show its size and its range of events" },
		{ "read", run_read, "print events" },
		{},
	};
	static const char examples[] = "  weftctl changelog on\n"
				       "  weftctl changelog read --position audit.pos --follow\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "changelog ", commands, examples }, argc,
				argv);
}
