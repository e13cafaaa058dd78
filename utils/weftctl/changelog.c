// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl changelog: the MDT's record of who changed what. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/event.h"
#include "utils/weftctl/position.h"
#include "utils/weftctl/rows.h"

#define EXIT_MISSED 4
#define DEFAULT_SIZE (1 << 30)
#define POLL_US 200000
/* Places in the log that have no index yet. */
#define AT_END UINT64_MAX
#define AT_START (UINT64_MAX - 1)
#define NOWHERE (UINT64_MAX - 2)

static const char on_usage[] =
	"Usage: weftctl changelog on [--size SIZE] [OPTION]...\n"
	"Makes the MDT record each change of a name, an attribute or a file's data.\n\n"
	"  --size SIZE  above this the oldest events go. Default: as it is, or 1G\n" WEFTCTL_ADMIN_USAGE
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
	"old directory, old name, path and old path, with tabs between.\n"
	"Exits with 4 if events that it was to print have been discarded.\n\n"
	"  --position FILE  start where this file says, and keep it up to date\n"
	"  --from INDEX     start here instead; also 'start' or 'end'. Default: start\n"
	"  --follow         wait for more\n"
	"  --mount DIR      find paths through this mount, as root\n"
	"  --paths          find them by reading all of the MDT's names\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl changelog read --position audit.pos --follow --json >>audit.log\n";

struct reading {
	struct weftctl_admin admin;
	struct weftctl_locator locator;
	const char *position;
	bool follows;
	uint64_t next, saved;
};

/* Sends *@log, and replaces it with the answer. These return 0 or an exit status. */
static int ask(struct weftctl_admin *admin, struct weft_changelog *log)
{
	const struct weft_changelog *answer;

	memcpy(weftctl_begin(admin, WEFTCTL_MDT, WEFT_OP_CHANGELOG, WEFT_REC_CHANGELOG,
			     sizeof(*log), NULL, 0),
	       log, sizeof(*log));
	if (weftctl_call(admin))
		return EXIT_FAILURE;
	answer = weftctl_answer(admin, WEFT_REC_CHANGELOG, sizeof(*answer));
	if (!answer)
		return weft_fail(EXIT_FAILURE, "MDT0: its answer makes no sense");
	*log = *answer;
	return 0;
}

static int ask_from(struct weftctl_admin *admin, uint64_t first, struct weft_changelog *log)
{
	*log = (struct weft_changelog){ .first = cpu_to_le64(first) };
	return ask(admin, log);
}

static void print_status(const struct weft_changelog *log, bool json)
{
	static const struct weftctl_field fields[] = {
		{ "ON", "on", WEFTCTL_TEXT },	   { "SIZE", "max_bytes", WEFTCTL_SIZE },
		{ "USED", "bytes", WEFTCTL_SIZE }, { "FIRST", "first", WEFTCTL_COUNT },
		{ "NEXT", "next", WEFTCTL_COUNT }, {},
	};
	json_t *row = json_pack("{s:b}", "on", !!log->max_bytes), *rows = json_pack("[o]", row);

	weftctl_set_count(row, "max_bytes", le64_to_cpu(log->max_bytes));
	weftctl_set_count(row, "bytes", le64_to_cpu(log->bytes));
	weftctl_set_count(row, "first", le64_to_cpu(log->first));
	weftctl_set_count(row, "next", le64_to_cpu(log->next));
	if (json)
		weftctl_print_json(json_incref(row));
	else
		weftctl_print_rows(rows, fields, false);
	json_decref(rows);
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
	status = status ?: ask_from(&admin, AT_END, &log);
	if (!status && verb != SHOW) {
		if (verb == TURN_ON && !size)
			size = le64_to_cpu(log.max_bytes) ?: DEFAULT_SIZE;
		log = (struct weft_changelog){ .max_bytes = cpu_to_le64(size),
					       .flags = cpu_to_le32(WEFT_CHANGELOG_SET) };
		status = ask(&admin, &log);
	}
	if (!status && (verb == SHOW || admin.json))
		print_status(&log, admin.json);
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

static int check_place(const struct reading *reading, const struct weft_changelog *log)
{
	if (!log->max_bytes)
		return weft_fail(EXIT_FAILURE, "the changelog is off; see weftctl changelog on");
	if (reading->next < le64_to_cpu(log->first))
		return weft_fail(
			EXIT_MISSED,
			"changes from event %" PRIu64
			" on were missed, and the log now begins at %llu; --from start goes on there",
			reading->next, le64_to_cpu(log->first));
	if (reading->next > le64_to_cpu(log->next))
		return weft_fail(EXIT_FAILURE,
				 "there is no event %" PRIu64 ": the next will be %llu",
				 reading->next, le64_to_cpu(log->next));
	return 0;
}

/* The answer's first events may be earlier ones. */
static int print_events(struct reading *reading, uint64_t end)
{
	size_t size = reading->admin.request.bulk_received;
	void *copy = weft_memdup(reading->admin.bulk, size);
	struct weft_reader events = weft_reader(copy, size);
	int status = weftctl_locator_prepare(&reading->locator, &reading->admin, events);
	uint64_t first = reading->next;
	const struct weft_event *event;

	while (!status && reading->next < end &&
	       (event = weft_read_type(&events, WEFT_REC_EVENT, sizeof(*event)))) {
		if (le64_to_cpu(event->index) < first)
			continue;
		if (le64_to_cpu(event->index) != reading->next || !weftctl_event_is_whole(event))
			break;
		weftctl_event_print(event, &reading->locator, reading->admin.json);
		reading->next++;
	}
	free(copy);
	if (!status && reading->next == first)
		return weft_fail(EXIT_MISSED, "event %" PRIu64 " is damaged; --from goes past it",
				 first);
	return status;
}

/* A crash may repeat events, but loses none. main() tells of an error in the output. */
static int save(struct reading *reading)
{
	struct stat output;

	if (fflush(stdout) || ferror(stdout))
		return EXIT_FAILURE;
	if (!reading->position || reading->next == reading->saved)
		return 0;
	if (!fstat(STDOUT_FILENO, &output) && S_ISREG(output.st_mode) && fdatasync(STDOUT_FILENO))
		return weft_fail(EXIT_FAILURE, "cannot sync the output: %m");
	reading->saved = reading->next;
	return weftctl_position_save(&reading->admin, reading->position, reading->next);
}

static int read_events(struct reading *reading)
{
	struct weft_changelog log;
	uint64_t end;
	int status = ask_from(&reading->admin, reading->next == AT_START ? 0 : reading->next, &log);

	if (status)
		return status;
	if (reading->next >= AT_START)
		reading->next = le64_to_cpu(reading->next == AT_START ? log.first : log.next);
	end = reading->follows ? AT_END : le64_to_cpu(log.next);
	for (;;) {
		status = check_place(reading, &log);
		if (!status && reading->next < le64_to_cpu(log.next))
			status = print_events(reading, end);
		status = status ?: save(reading);
		if (status || reading->next >= end)
			return status;
		if (reading->next == le64_to_cpu(log.next))
			usleep(POLL_US);
		status = ask_from(&reading->admin, reading->next, &log);
		if (status)
			return status;
	}
}

/* With --from too the file is read first, so that no other file is overwritten by mistake. */
static int find_start(struct reading *reading)
{
	int status = 0;

	if (reading->position)
		status = weftctl_position_load(&reading->admin, reading->position, &reading->saved);
	if (reading->next == NOWHERE)
		reading->next = reading->saved == NOWHERE ? AT_START : reading->saved;
	return status;
}

static int take_from(uint64_t *next)
{
	__u64 index;

	if (!strcmp(optarg, "start") || !strcmp(optarg, "end"))
		*next = *optarg == 's' ? AT_START : AT_END;
	else if (weft_parse_number(optarg, INT64_MAX, &index))
		*next = index;
	else
		return weft_fail(-EINVAL, "--from '%s': give an event's index, start or end",
				 optarg);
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
	struct reading reading = { .next = NOWHERE, .saved = NOWHERE };
	int option, status;

	while ((option = weftctl_admin_option(&reading.admin, argc, argv, options, read_usage))) {
		if (option == 'I' && take_from(&reading.next))
			return WEFT_EXIT_USAGE;
		if (option == 'P')
			reading.position = optarg;
		if (option == 'M')
			reading.locator.path = optarg;
		reading.follows |= option == 'F';
		reading.locator.scans |= option == 'S';
	}
	if (reading.locator.path && reading.locator.scans)
		return weft_fail(WEFT_EXIT_USAGE, "give --mount or --paths, not both");
	status = weftctl_refuse_words(argc, argv) ?: weftctl_admin_open(&reading.admin);
	status = status ?: weftctl_locator_open(&reading.locator, &reading.admin);
	status = status ?: find_start(&reading) ?: read_events(&reading);
	weftctl_locator_close(&reading.locator);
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
