// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl rebalance: moves files from the fuller OSTs to the emptier. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/balance.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/mover.h"
#include "utils/weftctl/settings.h"

#define DEFAULT_SPREAD 5

static const char usage[] =
	"Usage: weftctl rebalance [OPTION]...\n"
	"Moves files until the OSTs are about equally full. It may be stopped, and run again.\n\n" WEFTCTL_MOVER_USAGE
	"  --spread N   by how many percent of their sizes they may differ. Default: 5\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl rebalance --rate 1G --spread 2\n";

struct rebalance {
	struct weftctl_mover mover;
	struct weftctl_balance balance;
};

static struct weftctl_balance *balance_of(struct weftctl_mover *mover)
{
	return &container_of(mover, struct rebalance, mover)->balance;
}

static bool is_source(struct weftctl_mover *mover, unsigned int ost)
{
	return weftctl_balance_is_source(balance_of(mover), ost);
}

static bool plan(struct weftctl_mover *mover, struct weft_reader layout, const struct stat *status,
		 struct weft_writer *template)
{
	return weftctl_balance_plan(balance_of(mover), layout, status->st_size,
				    status->st_blocks * 512, template);
}

static void weigh(struct weftctl_balance *balance, const struct weftctl_survey *survey)
{
	for (size_t i = 0; i < survey->nr_targets; i++) {
		const struct weftctl_target *target = &survey->targets[i];
		double size = le64_to_cpu(target->space.bytes);

		if (WEFT_TARGET_KIND(target->entry.target) != WEFT_OST || target->error ||
		    target->entry.flags || !size)
			continue;
		*weftctl_append(&balance->osts, &balance->nr_osts) = (struct weftctl_scale){
			.index = WEFT_TARGET_INDEX(target->entry.target),
			.size = size,
			.used = size - le64_to_cpu(target->space.bytes_available),
		};
	}
	weftctl_balance_measure(balance);
}

static double spread_of(const struct weftctl_balance *balance)
{
	return 100 * (balance->fullest - balance->emptiest);
}

static int run(struct weftctl_mover *mover, struct weft_writer *settings)
{
	struct weftctl_balance *balance = balance_of(mover);
	double before;

	if (weftctl_settings_fetch(&mover->admin, settings))
		return EXIT_FAILURE;
	balance->pools = weftctl_reread(settings);
	weigh(balance, &mover->admin.survey);
	before = spread_of(balance);
	if (before > 100 * balance->tolerance && weftctl_mover_run(mover))
		return EXIT_FAILURE;
	weftctl_mover_report(mover, json_pack("{s:f, s:f}", "spread_before", before,
					      "spread_planned", spread_of(balance)));
	if (mover->failures.count)
		return EXIT_FAILURE;
	if (!mover->admin.json)
		printf("the OSTs differed by %.1f%% of their sizes, and now by about %.1f%%\n",
		       before, spread_of(balance));
	return 0;
}

int weftctl_rebalance(int argc, char **argv)
{
	static const struct option options[] = {
		{ "spread", required_argument, NULL, 'S' },
		{},
	};
	struct rebalance rebalance = { .mover = { .is_source = is_source, .plan = plan } };
	struct weft_writer settings = weft_writer(weft_alloc(WEFT_MAX_SETTINGS), WEFT_MAX_SETTINGS);
	struct weftctl_mover *mover = &rebalance.mover;
	__u64 spread = DEFAULT_SPREAD;
	int status = 0;

	weftctl_mover_init(mover);
	while (!status && weftctl_mover_option(mover, argc, argv, options, usage)) {
		if (!weft_parse_number(optarg, 100, &spread))
			status = weft_fail(WEFT_EXIT_USAGE,
					   "--spread '%s': give a whole percentage, from 0 to 100",
					   optarg);
	}
	rebalance.balance.tolerance = spread / 100.0;
	status = status ?: weftctl_refuse_words(argc, argv) ?: weftctl_admin_open(&mover->admin);
	status = status ?: run(mover, &settings);
	weftctl_mover_destroy(mover);
	free(rebalance.balance.osts);
	free(settings.buffer);
	return status;
}
