// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl check: its rounds of census and repair, and its report. */
#include <inttypes.h>
#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/repair.h"
#include "utils/weftctl/rows.h"

/* As fsck(8) has them. */
#define EXIT_REPAIRED 1
#define EXIT_DAMAGED 4
#define EXIT_UNFINISHED 8
#define EXIT_USAGE 16
#define MAX_ROUNDS 16

static const char usage[] =
	"Usage: weftctl check [--repair [--accept-loss]] [OPTION]...\n"
	"Cross-checks names, link counts, layouts and objects, while clients go on.\n"
	"Exits as fsck does: 0 clean, 1 repaired, 4 damage is left, 8 it could not finish.\n\n"
	"  --repair       mend what loses nothing. What has no name goes to /lost+found\n"
	"  --accept-loss  also make data that is lost read as zeros, and not as an error\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl check --repair\n";

struct check {
	struct weftctl_admin admin;
	struct weftctl_totals totals;
	int last_stage; /* to repair; negative for none */
	size_t repaired, left;
	json_t *list;
};

static int first_stage(const struct weftctl_findings *findings)
{
	int stage = WEFTCTL_STAGES;

	for (size_t i = 0; i < findings->count; i++)
		if (stage > findings->items[i].stage)
			stage = findings->items[i].stage;
	return stage;
}

/* Returns how many it repaired, or an error. If that is none, it tells of all that is left. */
static ssize_t run_round(struct check *check, bool may_repair)
{
	struct weftctl_findings findings = { 0 };
	ssize_t repaired = weftctl_take_census(&check->admin, &findings, &check->totals) ?:
				   weftctl_findings_locate(&check->admin, &findings);

	if (!repaired && may_repair && first_stage(&findings) <= check->last_stage)
		weftctl_repair(&check->admin, &findings, first_stage(&findings),
			       check->last_stage == WEFTCTL_LOSSES);
	for (size_t i = 0; i < findings.count; i++)
		repaired += findings.items[i].repaired;
	for (size_t i = 0; i < findings.count; i++)
		if (repaired <= 0 || findings.items[i].repaired)
			weftctl_finding_tell(&findings.items[i], check->list);
	check->left = repaired > 0 ? 0 : findings.count;
	weftctl_findings_free(&findings);
	return repaired;
}

static int run(struct check *check)
{
	const struct weftctl_totals *totals = &check->totals;
	ssize_t result;

	check->list = check->admin.json ? json_array() : NULL;
	for (int round = 0; (result = run_round(check, round < MAX_ROUNDS)) > 0; round++)
		check->repaired += result;
	weftctl_progress_end();
	if (check->list)
		weftctl_print_json(json_pack("{s:b, s:I, s:I, s:I, s:o}", "finished", !result,
					     "inodes", (json_int_t)totals->inodes, "names",
					     (json_int_t)totals->names, "objects",
					     (json_int_t)totals->objects, "findings", check->list));
	else if (!result)
		printf("%s: %" PRIu64 " inodes, %" PRIu64 " names, %" PRIu64
		       " objects; %zu faults repaired, %zu left\n",
		       check->admin.fs.name, totals->inodes, totals->names, totals->objects,
		       check->repaired, check->left);
	return (check->repaired ? EXIT_REPAIRED : 0) | (check->left ? EXIT_DAMAGED : 0) |
	       (result ? EXIT_UNFINISHED : 0);
}

int weftctl_check(int argc, char **argv)
{
	static const struct option options[] = {
		{ "repair", no_argument, NULL, 'R' },
		{ "accept-loss", no_argument, NULL, 'L' },
		{},
	};
	bool repair = false, accept_loss = false;
	struct check check = { 0 };
	int option, status;

	weft_usage_status = EXIT_USAGE;
	while ((option = weftctl_admin_option(&check.admin, argc, argv, options, usage))) {
		repair |= option == 'R';
		accept_loss |= option == 'L';
	}
	if (weftctl_refuse_words(argc, argv))
		return EXIT_USAGE;
	if (accept_loss && !repair)
		return weft_fail(EXIT_USAGE, "--accept-loss needs --repair");
	check.last_stage = accept_loss ? WEFTCTL_LOSSES : repair ? WEFTCTL_STRAYS : -1;
	status = weftctl_admin_open(&check.admin);
	if (status)
		status = status == WEFT_EXIT_USAGE ? EXIT_USAGE : EXIT_UNFINISHED;
	else
		status = run(&check);
	weftctl_admin_close(&check.admin);
	return status;
}
