// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl failover: another replica becomes the primary. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/motion.h"
#include "utils/weftctl/place.h"
#include "utils/weftctl/rows.h"
#include "utils/weftctl/target_name.h"

#define ANY_MEMBER UINT64_MAX
#define AGAIN (-1)

static const char usage[] =
	"Usage: weftctl failover [--to N] TARGET...\n"
	"       weftctl failover --from DOMAIN|ADDR\n"
	"       weftctl failover --force --to N TARGET\n"
	"Makes another replica the primary, and waits until that serves.\n\n"
	"  --to N      the N of OST3.N. Default: of those in sync, the least busy\n"
	"  --from X    every target whose primary is in that failure domain, or at that address\n"
	"  --force     even if it has missed writes, which are then lost\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl failover --from server2\n";

struct failover {
	struct weftctl_admin admin;
	struct weftctl_survey survey;
	struct weftctl_place from;
	__u64 to;
	bool forces;
	json_t *done;
};

static size_t count_primaries(const struct weftctl_survey *survey,
			      const struct weft_map_member *member)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->nr_targets; i++)
		count += !memcmp(survey->targets[i].entry.addrs, member->addrs,
				 sizeof(*member->addrs));
	return count;
}

static const struct weft_map_member *choose_heir(const struct failover *failover,
						 const struct weftctl_target *target)
{
	const struct weft_members *members = &target->entry.members;
	const struct weft_map_member *best = NULL;

	for (unsigned int i = 0; i < members->count; i++) {
		const struct weft_map_member *member = &members->of[i];

		if (member->number == members->primary || !weft_member_is_in_sync(member) ||
		    target->replicas[i].error || weftctl_place_has(&failover->from, member))
			continue;
		if (!best || count_primaries(&failover->survey, member) <
				     count_primaries(&failover->survey, best))
			best = member;
	}
	return best;
}

static int report_motion(int error, const char *name)
{
	if (error == -ESTALE || error == -WEFT_ENOTARGET || error == -ENODATA)
		return AGAIN;
	return error ? weft_fail(EXIT_FAILURE, "%s: %s", name, weftctl_strerror(error)) : 0;
}

static int promote_stale(struct failover *failover, const struct weftctl_target *target,
			 const struct weft_map_member *heir, const char *name)
{
	char since[WEFTCTL_TIME_TEXT];
	int status;

	weftctl_behind_since(heir, since);
	if (heir->flags & WEFT_MEMBER_NEW)
		return weft_fail(EXIT_FAILURE, "%s has never had a whole copy", name);
	if (weftctl_copies_of(target))
		return weft_fail(
			EXIT_FAILURE,
			"%s is not in sync, and a replica that is still answers: let it catch up",
			name);
	if (!failover->forces)
		return weft_fail(
			EXIT_FAILURE,
			"%s may lack all that was written since %s; --force promotes it and gives that up",
			name, since);
	status = report_motion(
		weftctl_move(&failover->admin, &target->entry, WEFT_MOTION_FORCE, heir->number),
		name);
	if (!status)
		weft_log(
			"%s was forced: what was written since %s may be lost, and replicas that return will lose it too. Mount again on every client, and run weftctl check",
			name, since);
	return status;
}

/* Returns 0 once it has asked, AGAIN, or an exit status. */
static int ask(struct failover *failover, const struct weftctl_target *target)
{
	const struct weft_members *members = &target->entry.members;
	const struct weft_map_member *heir = failover->to == ANY_MEMBER ?
						     choose_heir(failover, target) :
						     weft_members_find(members, failover->to);
	char name[WEFT_REPLICA_NAME_SIZE];

	weft_target_name(target->entry.target, name);
	if (!heir && failover->to == ANY_MEMBER)
		return weft_fail(
			EXIT_FAILURE,
			"%s has no other replica that is in sync and answers; see weftctl status",
			name);
	if (!heir)
		return weft_fail(EXIT_FAILURE, "%s has no replica %llu; see weftctl status", name,
				 failover->to);
	weft_replica_name(target->entry.target, heir->number, name);
	if (target->replicas[heir - members->of].error)
		return weft_fail(EXIT_FAILURE, "%s: %s", name,
				 weft_query_strerror(target->replicas[heir - members->of].error));
	if (!weft_member_is_in_sync(heir))
		return promote_stale(failover, target, heir, name);
	/* The replicas are about to choose by themselves. */
	if (!weftctl_is_served(target))
		return AGAIN;
	return report_motion(weftctl_hand_over(&failover->admin, &target->entry, heir->number),
			     name);
}

static bool has_moved(const struct failover *failover, const struct weftctl_target *target,
		      uint32_t old_primary)
{
	const struct weft_map_member *primary = weftctl_primary_member(target);

	if (failover->to != ANY_MEMBER)
		return primary->number == failover->to && weft_member_is_in_sync(primary);
	return primary->number != old_primary && !weftctl_place_has(&failover->from, primary);
}

static void tell(struct failover *failover, const struct weftctl_target *target)
{
	char name[WEFT_TARGET_NAME_SIZE], primary[WEFT_REPLICA_NAME_SIZE];

	weft_target_name(target->entry.target, name);
	weft_replica_name(target->entry.target, target->entry.members.primary, primary);
	json_array_append_new(failover->done,
			      json_pack("{s:s, s:s}", "target", name, "primary", primary));
	if (!failover->admin.json)
		printf("%s is served by %s\n", name, primary);
}

/* It also waits for the others to be in sync again, which takes moments. */
static int move_target(struct failover *failover, uint32_t number)
{
	const struct weftctl_target *target = weftctl_find_replicated(&failover->survey, number);
	uint64_t deadline_ms = weft_now_ms() + failover->admin.timeout_ms;
	uint32_t old_primary, asked_epoch = 0;
	char name[WEFT_TARGET_NAME_SIZE];
	unsigned int copies;

	if (!target)
		return EXIT_FAILURE;
	old_primary = target->entry.members.primary;
	copies = weftctl_copies_of(target);
	weft_target_name(number, name);
	while (target && !(has_moved(failover, target, old_primary) && weftctl_is_served(target) &&
			   weftctl_copies_of(target) >= copies)) {
		int status = AGAIN;

		if (!has_moved(failover, target, old_primary) && asked_epoch != target->entry.epoch)
			status = ask(failover, target);
		if (status > 0)
			return status;
		asked_epoch = status ? asked_epoch : target->entry.epoch;
		do {
			if (weft_now_ms() >= deadline_ms)
				return weft_fail(EXIT_FAILURE,
						 "%s has not finished in time; see weftctl status",
						 name);
			usleep(WEFTCTL_POLL_US);
		} while (weftctl_look(&failover->admin, &failover->survey));
		target = weftctl_find_replicated(&failover->survey, number);
	}
	if (target)
		tell(failover, target);
	return target ? 0 : EXIT_FAILURE;
}

static int list_leaving(struct failover *failover, uint32_t **targets, size_t *count)
{
	const struct weftctl_survey *survey = &failover->survey;

	if (weftctl_place_find(&failover->from, survey))
		return EXIT_FAILURE;
	for (size_t i = 0; i < survey->nr_targets; i++) {
		const struct weft_map_member *primary = weftctl_primary_member(&survey->targets[i]);

		if (primary && weftctl_place_has(&failover->from, primary))
			*weftctl_append(targets, count) = survey->targets[i].entry.target;
	}
	return 0;
}

static int run(struct failover *failover, char **words)
{
	int status = weftctl_must_look(&failover->admin, &failover->survey);
	uint32_t *targets = NULL;
	size_t count = 0;

	if (!status && failover->from.name)
		status = list_leaving(failover, &targets, &count);
	for (; !status && *words; words++)
		if (weftctl_parse_target(failover->admin.fs.name, *words,
					 weftctl_append(&targets, &count), NULL))
			status = WEFT_EXIT_USAGE;
	for (size_t i = 0; !status && i < count; i++)
		status = move_target(failover, targets[i]);
	free(targets);
	return status;
}

int weftctl_failover(int argc, char **argv)
{
	static const struct option options[] = {
		{ "to", required_argument, NULL, 'T' },
		{ "from", required_argument, NULL, 'F' },
		{ "force", no_argument, NULL, 'X' },
		{},
	};
	struct failover failover = { .to = ANY_MEMBER };
	int option, status;

	while ((option = weftctl_admin_option(&failover.admin, argc, argv, options, usage))) {
		if (option == 'F')
			failover.from.name = optarg;
		else if (option == 'X')
			failover.forces = true;
		else if (!weft_parse_number(optarg, UINT32_MAX, &failover.to))
			return weft_fail(WEFT_EXIT_USAGE, "--to '%s': give a replica's number",
					 optarg);
	}
	if (failover.from.name ? optind < argc || failover.to != ANY_MEMBER : optind == argc)
		return weft_fail(WEFT_EXIT_USAGE,
				 "failover takes targets, or --from alone (see --help)");
	if (failover.forces && (failover.to == ANY_MEMBER || argc - optind != 1))
		return weft_fail(WEFT_EXIT_USAGE, "--force needs --to, and one target");
	failover.done = json_array();
	status = weftctl_admin_open(&failover.admin) ?: run(&failover, argv + optind);
	if (failover.admin.json && !status)
		weftctl_print_json(json_incref(failover.done));
	json_decref(failover.done);
	free(failover.survey.targets);
	weftctl_admin_close(&failover.admin);
	return status;
}
