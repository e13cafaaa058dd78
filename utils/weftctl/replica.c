// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl replica: listing and removing replicas, and their settings. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/motion.h"
#include "utils/weftctl/place.h"
#include "utils/weftctl/settings.h"
#include "utils/weftctl/target_name.h"

#define LEAST_RATE (64 << 10)
#define MAX_TRIES 20

static const char list_usage[] = "Usage: weftctl replica list [OPTION]...\n"
				 "Lists the replicas, and how they stand.\n" WEFTCTL_ADMIN_USAGE
				 "\nExample: weftctl replica list --json\n";
static const char wait_usage[] =
	"Usage: weftctl replica wait [OPTION]...\n"
	"Waits until every replica answers and is in sync. It has no limit but --timeout.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl replica wait --timeout 600\n";
static const char remove_usage[] =
	"Usage: weftctl replica remove [--force] REPLICA...\n"
	"       weftctl replica remove [--force] --from DOMAIN|ADDR\n"
	"Takes replicas out for good, such as those on a lost disk.\n\n"
	"  --from X    all in that failure domain, or at that address\n"
	"  --force     if it does not answer: also the last copy in sync, and after\n"
	"              all others the primary. The target's data is then given up\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl replica remove OST3.1\n";
static const char set_usage[] =
	"Usage: weftctl replica set [--min-copies N] [--rate SIZE|auto]\n"
	"Changes the settings of all targets with replicas. Without options it shows them.\n\n"
	"  --min-copies N  writes wait while fewer copies are in sync. Default: 1\n"
	"  --rate SIZE     bytes a second that each catch-up copies. Default: auto, which\n"
	"                  takes a fifth of the time while there are clients\n\n" WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl replica set --min-copies 2 --rate 200M\n";

struct command {
	struct weftctl_admin admin;
	struct weftctl_survey survey;
	struct weftctl_place from;
	bool forces;
	char **words;
};

struct wishes {
	struct weftctl_settings settings;
	__u64 min_copies, rate;
	bool sets_rate;
};

static int list(struct command *command)
{
	struct weftctl_survey *survey = &command->survey;
	int status = weftctl_must_look(&command->admin, survey);
	json_t *rows = json_array();

	for (size_t i = 0; i < survey->nr_targets; i++)
		weftctl_roles_rows(&survey->targets[i], rows);
	if (!status)
		weftctl_roles_print(rows, command->admin.json);
	json_decref(rows);
	return status;
}

static const struct weftctl_target *find_unready(const struct weftctl_survey *survey)
{
	for (const struct weftctl_target *target = survey->targets;
	     target < survey->targets + survey->nr_targets; target++)
		if (target->entry.members.count &&
		    (weftctl_is_degraded(target) || !weftctl_is_served(target)))
			return target;
	return NULL;
}

static int wait_for_all(struct command *command)
{
	struct weftctl_survey *survey = &command->survey;
	struct weftctl_admin *admin = &command->admin;
	uint64_t start_ms = weft_now_ms();

	for (;; usleep(MIN(WEFTCTL_POLL_US + 10 * (weft_now_ms() - start_ms), 999999))) {
		int error = weftctl_look(admin, survey);
		const struct weftctl_target *unready = find_unready(survey);
		char name[WEFT_TARGET_NAME_SIZE] = "the MGS";

		if (!error && !unready)
			return 0;
		if (unready)
			weft_target_name(unready->entry.target, name);
		if (weft_now_ms() - start_ms >= admin->timeout_ms) {
			weftctl_progress_end();
			return weft_fail(EXIT_FAILURE, "still waiting for %s; see weftctl status",
					 name);
		}
		weftctl_progress("waiting for %s", name);
	}
}

/* Why it must stay, or NULL. */
static const char *objection(const struct weftctl_target *target,
			     const struct weft_map_member *member, bool forces)
{
	const struct weft_members *members = &target->entry.members;
	bool answers = !target->replicas[member - members->of].error;

	if (member->number != members->primary) {
		if (!weft_member_is_in_sync(member) || weftctl_is_served(target))
			return NULL;
		if (answers)
			return "is in sync and answers, and the primary does not serve: let it take over";
	} else if (answers) {
		return "is the primary; see weftctl failover";
	} else if (members->count > 1) {
		return "is the primary; see weftctl failover, or if all are lost, remove it last with --force";
	}
	return forces ?
		       NULL :
		       "may be the last copy in sync; if it is lost, see weftctl replica remove --force";
}

/* Returns -ESTALE to be tried again. */
static int try_to_remove(struct command *command, uint32_t number, uint32_t member)
{
	const struct weftctl_target *target = weftctl_find_replicated(&command->survey, number);
	const struct weft_map_member *found;
	char name[WEFT_REPLICA_NAME_SIZE];
	const char *why;
	int error;

	if (!target)
		return EXIT_FAILURE;
	weft_replica_name(number, member, name);
	found = weft_members_find(&target->entry.members, member);
	if (!found)
		return weft_fail(EXIT_FAILURE, "there is no %s; see weftctl status", name);
	why = objection(target, found, command->forces);
	if (why)
		return weft_fail(EXIT_FAILURE, "%s %s", name, why);
	error = weftctl_move(&command->admin, &target->entry, WEFT_MOTION_REMOVE, member);
	if (error && error != -ESTALE)
		return weft_fail(EXIT_FAILURE, "MGT: %s", weftctl_strerror(error));
	return error;
}

static int remove_one(struct command *command, uint32_t target, uint32_t member)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		int status = weftctl_must_look(&command->admin, &command->survey) ?:
				     try_to_remove(command, target, member);

		if (status != -ESTALE)
			return status;
	}
	return weft_fail(EXIT_FAILURE, "the map keeps changing; try again");
}

static int remove_from(struct command *command)
{
	struct weftctl_survey before = {};
	int status = weftctl_must_look(&command->admin, &before) ?:
			     weftctl_place_find(&command->from, &before);

	for (size_t i = 0; !status && i < before.nr_targets; i++) {
		const struct weft_map_entry *entry = &before.targets[i].entry;

		for (unsigned int j = 0; !status && j < entry->members.count; j++)
			if (weftctl_place_has(&command->from, &entry->members.of[j]))
				status = remove_one(command, entry->target,
						    entry->members.of[j].number);
	}
	free(before.targets);
	return status;
}

static int remove_all(struct command *command)
{
	const char *fs = command->admin.fs.name;
	uint32_t target, member;
	int status = command->from.name ? remove_from(command) : 0;

	for (char **word = command->words; *word; word++)
		if (weftctl_parse_target(fs, *word, &target, &member))
			return WEFT_EXIT_USAGE;
	for (char **word = command->words; !status && *word; word++) {
		weftctl_parse_target(fs, *word, &target, &member);
		status = remove_one(command, target, member);
	}
	return status;
}

static int run(int argc, char **argv, const char *usage, int (*act)(struct command *command))
{
	static const struct option own[] = {
		{ "from", required_argument, NULL, 'F' },
		{ "force", no_argument, NULL, 'X' },
		{},
	};
	struct command command = {};
	struct weftctl_admin *admin = &command.admin;
	bool is_endless;
	int option, status;

	while ((option = weftctl_admin_option(admin, argc, argv, act == remove_all ? own : NULL,
					      usage))) {
		if (option == 'F')
			command.from.name = optarg;
		command.forces |= option == 'X';
	}
	if (act == remove_all && !command.from.name == (optind == argc))
		return weft_fail(WEFT_EXIT_USAGE,
				 "replica remove takes replicas, or --from alone (see --help)");
	if (act != remove_all && weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	is_endless = act == wait_for_all && !admin->timeout_ms;
	status = weftctl_admin_open(admin);
	admin->timeout_ms = is_endless ? UINT32_MAX : admin->timeout_ms;
	command.words = argv + optind;
	status = status ?: act(&command);
	free(command.survey.targets);
	weftctl_admin_close(admin);
	return status;
}

static int run_list(int argc, char **argv)
{
	return run(argc, argv, list_usage, list);
}

static int run_wait(int argc, char **argv)
{
	return run(argc, argv, wait_usage, wait_for_all);
}

static int run_remove(int argc, char **argv)
{
	return run(argc, argv, remove_usage, remove_all);
}

static struct weft_replication *find_stored(struct weftctl_settings *settings)
{
	return (void *)weft_find(settings->records.buffer, settings->records.used,
				 WEFT_REC_REPLICATION, sizeof(struct weft_replication));
}

static int edit(struct weftctl_settings *settings)
{
	const struct wishes *wishes = container_of(settings, struct wishes, settings);
	struct weft_replication *stored =
		find_stored(settings) ?:
			weft_write(&settings->records, WEFT_REC_REPLICATION, sizeof(*stored), NULL,
				   0);

	if (!stored)
		return weftctl_settings_are_full();
	if (wishes->min_copies)
		stored->min_copies = cpu_to_le32(wishes->min_copies);
	if (wishes->sets_rate)
		stored->rate = cpu_to_le64(wishes->rate);
	return 0;
}

static int show(struct weftctl_settings *settings, json_t *rows)
{
	const struct weft_replication *stored = find_stored(settings);
	json_t *row = json_object();

	weftctl_set_count(row, "min_copies", (stored ? le32_to_cpu(stored->min_copies) : 0) ?: 1);
	if (stored && stored->rate)
		weftctl_set_count(row, "bytes_per_second", le64_to_cpu(stored->rate));
	json_array_append_new(rows, row);
	return 0;
}

static int take_option(struct wishes *wishes, int option)
{
	wishes->settings.edit = edit;
	if (option == 'M') {
		if (weft_parse_number(optarg, WEFT_MAX_REPLICAS, &wishes->min_copies) &&
		    wishes->min_copies)
			return 0;
		return weft_fail(WEFT_EXIT_USAGE, "--min-copies '%s': give 1, 2 or 3", optarg);
	}
	wishes->sets_rate = true;
	wishes->rate = 0;
	if (!strcasecmp(optarg, "auto") ||
	    (weft_parse_size(optarg, WEFT_LIMIT_MAX, &wishes->rate) && wishes->rate >= LEAST_RATE))
		return 0;
	return weft_fail(WEFT_EXIT_USAGE, "--rate '%s': give from 64K to 1T, such as 100M, or auto",
			 optarg);
}

static int run_set(int argc, char **argv)
{
	static const struct weftctl_field fields[] = {
		{ "MIN-COPIES", "min_copies", WEFTCTL_COUNT },
		{ "BYTES/S", "bytes_per_second", WEFTCTL_SIZE },
		{},
	};
	static const struct option options[] = {
		{ "min-copies", required_argument, NULL, 'M' },
		{ "rate", required_argument, NULL, 'R' },
		{},
	};
	struct wishes wishes = { .settings = { .list = show, .fields = fields } };
	int option;

	while ((option = weftctl_admin_option(&wishes.settings.admin, argc, argv, options,
					      set_usage)))
		if (take_option(&wishes, option))
			return WEFT_EXIT_USAGE;
	return weftctl_refuse_words(argc, argv) ?: weftctl_settings_run(&wishes.settings);
}

int weftctl_replica(int argc, char **argv)
{
	static const struct weftctl_command commands[] = {
		{ "list", run_list, "list them, and how they stand" },
		{ "wait", run_wait, "wait until all are in sync" },
		{ "remove", run_remove, "take one out for good" },
		{ "set", run_set, "set the fewest copies for writes, and the rate of catch-up" },
		{},
	};
	static const char examples[] = "  weftctl replica remove OST3.1\n"
				       "  weftctl replica set --min-copies 2\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "replica ", commands, examples }, argc,
				argv);
}
