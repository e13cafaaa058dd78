// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/logs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/text.h"
#include "utils/weftctl/event.h"

#define EXIT_MISSED 4
#define POLL_US 200000
#define MAP_POLL_MS 2000
#define FIRST_INDEX 1 /* of an MDT that joins while the changelog is on */

struct log {
	unsigned int mdt;
	char prefix[16]; /* of its indexes, for users */
	struct weft_changelog state;
	uint64_t next, end;
	void *buffer;
	struct weft_reader events;
	const struct weft_event *head; /* the one at next, if it is in the buffer */
	struct weftctl_locator locator;
};

struct logs {
	struct weftctl_reading *reading;
	struct weftctl_admin *admin;
	struct weftctl_position saved;
	struct log *items;
	size_t count;
	uint64_t map_asked_ms;
};

int weftctl_log_ask(struct weftctl_admin *admin, uint32_t mdt, struct weft_changelog *log)
{
	const struct weft_changelog *answer;

	memcpy(weftctl_begin(admin, mdt, WEFT_OP_CHANGELOG, WEFT_REC_CHANGELOG, sizeof(*log), NULL,
			     0),
	       log, sizeof(*log));
	if (weftctl_call(admin))
		return EXIT_FAILURE;
	answer = weftctl_answer(admin, WEFT_REC_CHANGELOG, sizeof(*answer));
	if (!answer)
		return weft_fail(EXIT_FAILURE, "MDT%u: its answer makes no sense",
				 WEFT_TARGET_INDEX(mdt));
	*log = *answer;
	return 0;
}

static int ask_from(struct logs *logs, struct log *log, uint64_t first)
{
	struct weft_changelog *state = &log->state;

	*state = (struct weft_changelog){ .first = cpu_to_le64(first) };
	if (weftctl_log_ask(logs->admin, WEFT_TARGET(WEFT_MDT, log->mdt), state))
		return EXIT_FAILURE;
	/* It has only just joined, and takes no change until MDT0 has told it the size. */
	if (log->mdt && !state->next)
		state->first = state->next = cpu_to_le64(FIRST_INDEX);
	else if (!state->max_bytes)
		return weft_fail(EXIT_FAILURE, "the changelog is off; see weftctl changelog on");
	return 0;
}

/* Where a log begins that --from leaves out. */
static uint64_t saved_start(const struct logs *logs, unsigned int mdt)
{
	return weftctl_position_get(&logs->saved, mdt,
				    logs->saved.count ? FIRST_INDEX : WEFTCTL_AT_START);
}

/* A --from, to free, that moves only the log with the gap. */
static char *way_past(const struct logs *logs, const struct log *gap)
{
	char *text = NULL;
	size_t size;
	FILE *out = weft_must(open_memstream(&text, &size));

	fprintf(out, "%sstart", gap->prefix);
	for (const struct log *log = logs->items; log < logs->items + logs->count; log++) {
		uint64_t unsaid = logs->reading->position_path ? saved_start(logs, log->mdt) :
								 WEFTCTL_AT_START;

		if (log == gap || log->next == unsaid)
			continue;
		if (log->next == WEFTCTL_AT_START)
			fprintf(out, ",%sstart", log->prefix);
		else
			fprintf(out, ",%s%" PRIu64, log->prefix, log->next);
	}
	fclose(out);
	return weft_must(text);
}

static int check_place(const struct logs *logs, const struct log *log)
{
	if (log->next < le64_to_cpu(log->state.first)) {
		char *from = way_past(logs, log);

		weft_log(
			"changes from event %s%" PRIu64
			" on were missed, and the log now begins at %s%llu; --from %s goes on there",
			log->prefix, log->next, log->prefix, le64_to_cpu(log->state.first), from);
		free(from);
		return EXIT_MISSED;
	}
	if (log->next > le64_to_cpu(log->state.next))
		return weft_fail(EXIT_FAILURE,
				 "there is no event %s%" PRIu64 ": the next will be %s%llu",
				 log->prefix, log->next, log->prefix, le64_to_cpu(log->state.next));
	return 0;
}

/* An answer's first events may be earlier ones. */
static void find_head(struct log *log)
{
	const struct weft_event *event;

	do
		event = weft_read_type(&log->events, WEFT_REC_EVENT, sizeof(*event));
	while (event && le64_to_cpu(event->index) < log->next);
	log->head =
		event && le64_to_cpu(event->index) == log->next && weftctl_event_is_whole(event) ?
			event :
			NULL;
}

static bool must_fetch(const struct log *log)
{
	return !log->head && log->next < le64_to_cpu(log->state.next);
}

static int fetch(struct logs *logs, struct log *log)
{
	int status = ask_from(logs, log, log->next == WEFTCTL_AT_START ? 0 : log->next);
	size_t size = logs->admin->request.bulk_received;

	if (log->next == WEFTCTL_AT_START)
		log->next = le64_to_cpu(log->state.first);
	status = status ?: check_place(logs, log);
	if (status)
		return status;
	free(log->buffer);
	log->buffer = weft_memdup(logs->admin->bulk, size);
	log->events = weft_reader(log->buffer, size);
	status = weftctl_locator_prepare(&log->locator, logs->admin, log->events);
	find_head(log);
	if (!status && must_fetch(log))
		return weft_fail(EXIT_MISSED, "event %s%" PRIu64 " is damaged; --from goes past it",
				 log->prefix, log->next);
	return status;
}

/* A crash may repeat events, but loses none. main() tells of an error in the output. */
static int save(struct logs *logs)
{
	bool has_moved = false;
	struct stat output;

	if (fflush(stdout) || ferror(stdout))
		return EXIT_FAILURE;
	for (struct log *log = logs->items; log < logs->items + logs->count; log++) {
		has_moved |=
			weftctl_position_get(&logs->saved, log->mdt, WEFTCTL_NOWHERE) != log->next;
		weftctl_position_set(&logs->saved, log->mdt, log->next);
	}
	if (!logs->reading->position_path || !has_moved)
		return 0;
	if (!fstat(STDOUT_FILENO, &output) && S_ISREG(output.st_mode) && fdatasync(STDOUT_FILENO))
		return weft_fail(EXIT_FAILURE, "cannot sync the output: %m");
	return weftctl_position_save(logs->admin, logs->reading->position_path, &logs->saved);
}

/* NULL once each log has reached its end. */
static struct log *earliest(const struct logs *logs)
{
	struct log *best = NULL;
	bool is_behind = false;

	for (struct log *log = logs->items; log < logs->items + logs->count; log++) {
		is_behind |= log->next < log->end;
		if (log->head &&
		    (!best || le64_to_cpu(log->head->time_ns) < le64_to_cpu(best->head->time_ns)))
			best = log;
	}
	return is_behind ? best : NULL;
}

/*
 * All ends are noted before any event is fetched. So whatever led to an event that is due, on
 * whichever MDT, is there to be printed before it.
 */
static int print_round(struct logs *logs, bool *had_news)
{
	struct log *log, *end = logs->items + logs->count;
	int status = 0;

	*had_news = false;
	for (log = logs->items; !status && log < end; log++) {
		status = ask_from(logs, log, WEFTCTL_AT_END);
		log->end = le64_to_cpu(log->state.next);
		if (log->next == WEFTCTL_AT_END)
			log->next = log->end;
		*had_news |= log->next != log->end;
	}
	for (log = logs->items; !status && *had_news && log < end; log++)
		status = fetch(logs, log);
	while (!status && (log = earliest(logs))) {
		weftctl_event_print(log->head, logs->count > 1 ? (int)log->mdt : -1, &log->locator,
				    logs->admin->json);
		log->next++;
		find_head(log);
		if (must_fetch(log))
			status = save(logs) ?: fetch(logs, log);
	}
	return status ?: save(logs);
}

static uint64_t start_of(const struct logs *logs, unsigned int mdt)
{
	const struct weftctl_reading *reading = logs->reading;
	uint64_t start = weftctl_position_get(&reading->from, mdt, reading->others_from);

	return start == WEFTCTL_NOWHERE ? saved_start(logs, mdt) : start;
}

static int open_logs(struct logs *logs)
{
	const struct weftctl_position *from = &logs->reading->from;
	struct weftctl_admin *admin = logs->admin;
	int status = 0;

	for (size_t i = 0; i < from->count; i++)
		if (weftctl_which_mdt(admin, WEFT_TARGET(WEFT_MDT, from->places[i].mdt)) ==
		    admin->nr_mdts)
			return weft_fail(WEFT_EXIT_USAGE, "--from: the filesystem has no MDT%u",
					 from->places[i].mdt);
	for (size_t i = 0; !status && i < admin->nr_mdts; i++) {
		struct log *log = weftctl_append(&logs->items, &logs->count);

		log->mdt = admin->mdts[i];
		if (admin->nr_mdts > 1)
			snprintf(log->prefix, sizeof(log->prefix), "%u:", log->mdt);
		log->next = start_of(logs, log->mdt);
		log->locator = logs->reading->locator;
		status = weftctl_locator_open(&log->locator, admin);
	}
	return status;
}

static void close_logs(struct logs *logs)
{
	for (size_t i = 0; i < logs->count; i++) {
		weftctl_locator_close(&logs->items[i].locator);
		free(logs->items[i].buffer);
	}
	logs->count = 0;
}

/* An MGS that is down does not stop the reading: no MDT can join meanwhile. */
static int follow_map(struct logs *logs)
{
	struct weftctl_admin *admin = logs->admin;
	uint32_t timeout_ms = admin->timeout_ms;
	bool has_joined;

	if (weft_now_ms() < logs->map_asked_ms + MAP_POLL_MS)
		return 0;
	admin->timeout_ms = MAP_POLL_MS / 2;
	has_joined = weftctl_mdt_has_joined(admin) > 0;
	admin->timeout_ms = timeout_ms;
	logs->map_asked_ms = weft_now_ms();
	if (!has_joined)
		return 0;
	close_logs(logs);
	logs->reading->from.count = 0;
	logs->reading->others_from = WEFTCTL_NOWHERE;
	return weftctl_admin_reopen(admin) ?: open_logs(logs);
}

/* With --from too the file is read first, so that no other file is overwritten by mistake. */
int weftctl_logs_print(struct weftctl_reading *reading)
{
	struct logs logs = { reading, &reading->admin, .map_asked_ms = weft_now_ms() };
	bool had_news;
	int status = 0;

	if (reading->position_path)
		status = weftctl_position_load(logs.admin, reading->position_path, &logs.saved);
	status = status ?: open_logs(&logs) ?: print_round(&logs, &had_news);
	while (!status && reading->follows) {
		if (!had_news)
			usleep(POLL_US);
		status = follow_map(&logs) ?: print_round(&logs, &had_news);
	}
	close_logs(&logs);
	free(logs.items);
	free(logs.saved.places);
	return status;
}
