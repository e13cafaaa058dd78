// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl drain and remove: emptying OSTs, and taking them out of the filesystem. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/mover.h"
#include "utils/weftctl/ost_list.h"
#include "utils/weftctl/rows.h"

#define POLL_US 20000

static const char drain_usage[] =
	"Usage: weftctl drain [OPTION]... OST...\n"
	"Keeps new data off these OSTs, and moves the files that they hold to the others.\n"
	"It may be stopped, and run again. Exits with 0 once no file is left there.\n" WEFTCTL_OST_USAGE
	"\n" WEFTCTL_MOVER_USAGE "  --no-move    only keep new data off them\n"
	"  --cancel     let them take new data again\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl drain --rate 1G 3\n";
static const char remove_usage[] =
	"Usage: weftctl remove [OPTION]... OST...\n"
	"Takes OSTs that were drained out of the filesystem, for good.\n" WEFTCTL_OST_USAGE
		WEFTCTL_ADMIN_USAGE "\nExample: weftctl remove 3\n";

struct drain {
	struct weftctl_mover mover;
	bool chosen[WEFTCTL_NR_INDEXES];
	uint32_t flags; /* to give them */
	uint64_t map_version; /* that has those */
	uint64_t left, left_without_name;
};

static struct drain *drain_of(struct weftctl_mover *mover)
{
	return container_of(mover, struct drain, mover);
}

static bool is_chosen(struct weftctl_mover *mover, unsigned int ost)
{
	return drain_of(mover)->chosen[ost];
}

/* The MDT chooses the OSTs, as for a new file. */
static bool plan(struct weftctl_mover *mover, struct weft_reader layout, const struct stat *status,
		 struct weft_writer *template)
{
	const struct weft_component *component;

	(void)mover;
	(void)status;
	while ((component = weft_next_component(&layout)))
		weft_component_imitate(template, component, 0);
	return true;
}

static const struct weft_map_entry *entry_of(const struct drain *drain, unsigned int ost)
{
	return &weftctl_find_target(&drain->mover.admin, WEFT_TARGET(WEFT_OST, ost))->entry;
}

static int choose(void *context, unsigned int ost)
{
	struct drain *drain = context;

	if (weftctl_check_ost(&drain->mover.admin, ost))
		return EXIT_FAILURE;
	if (drain->flags == WEFT_TARGET_REMOVED &&
	    !(entry_of(drain, ost)->flags & WEFT_TARGET_DRAINING))
		return weft_fail(EXIT_FAILURE, "OST%u still takes new data; run weftctl drain %u",
				 ost, ost);
	drain->chosen[ost] = true;
	return 0;
}

/* The MGT refuses it too, but only when it comes to the last one. */
static int check_one_stays(const struct drain *drain)
{
	const struct weftctl_survey *survey = &drain->mover.admin.survey;

	for (size_t i = 0; i < survey->nr_targets; i++) {
		const struct weft_map_entry *entry = &survey->targets[i].entry;

		if (WEFT_TARGET_KIND(entry->target) == WEFT_OST && !entry->flags &&
		    !drain->chosen[WEFT_TARGET_INDEX(entry->target)])
			return 0;
	}
	return weft_fail(EXIT_FAILURE, "no OST would be left to take data; add one first");
}

static int set_flags(struct drain *drain, unsigned int ost)
{
	struct weftctl_admin *admin = &drain->mover.admin;
	struct weft_target_info *info = weftctl_begin(admin, WEFTCTL_MGT, WEFT_OP_SET_TARGET,
						      WEFT_REC_TARGET, sizeof(*info), NULL, 0);
	const struct weft_map *map;
	int error;

	info->target = cpu_to_le32(WEFT_TARGET(WEFT_OST, ost));
	info->version = cpu_to_le64(entry_of(drain, ost)->version);
	info->flags = cpu_to_le32(drain->flags);
	error = weftctl_try(admin);
	map = error ? NULL : weftctl_answer(admin, WEFT_REC_MAP, sizeof(*map));
	if (error == -ESTALE || error == -ENOSPC || error == -ENODEV)
		return weft_fail(EXIT_FAILURE, "OST%u: the map has changed meanwhile; try again",
				 ost);
	if (!map)
		return weft_fail(EXIT_FAILURE, "MGT: %s", weftctl_strerror(error ?: -EPROTO));
	drain->map_version = le64_to_cpu(map->version);
	return 0;
}

static int set_all_flags(struct drain *drain)
{
	int status = 0;

	for (unsigned int ost = 0; !status && ost < WEFTCTL_NR_INDEXES; ost++)
		if (drain->chosen[ost])
			status = set_flags(drain, ost);
	return status;
}

/* From then on, no further layout comes to have a draining OST. */
static int wait_for_mdt(struct drain *drain, uint32_t mdt, int status_if_not)
{
	struct weftctl_admin *admin = &drain->mover.admin;
	uint64_t deadline_ms = weft_now_ms() + admin->timeout_ms;
	struct weft_map_query *query = weftctl_begin(admin, mdt, WEFT_OP_STATFS, WEFT_REC_MAP_QUERY,
						     sizeof(*query), NULL, 0);
	int error;

	query->since = cpu_to_le64(drain->map_version);
	while ((error = weftctl_try(admin)) == -EAGAIN && weft_now_ms() < deadline_ms)
		usleep(POLL_US);
	if (!error)
		return 0;
	return weft_fail(status_if_not, "MDT%u has not confirmed that it follows the map: %s",
			 WEFT_TARGET_INDEX(mdt),
			 error == -EAGAIN ? "it does not hear from the MGS; see its log" :
					    weftctl_strerror(error));
}

static int wait_for_mdts(struct drain *drain, int status_if_not)
{
	const struct weftctl_admin *admin = &drain->mover.admin;
	int status = 0;

	for (size_t i = 0; !status && i < admin->nr_mdts; i++)
		status = wait_for_mdt(drain, weftctl_mdt(admin, i), status_if_not);
	return status;
}

static int count_file(void *context, const struct weftctl_file *file)
{
	struct drain *drain = context;

	if (weftctl_mover_concerns(&drain->mover, file->layout)) {
		drain->left++;
		drain->left_without_name += file->is_unlinked;
	}
	weftctl_progress("looking for files that are left: at inode %" PRIu64, file->ino);
	return 0;
}

/* One snapshot has each copy that is under way either as such, or as its file's layout. */
static int count_left(struct drain *drain)
{
	int error = weftctl_walk_files(&drain->mover.admin, 0, count_file, drain);

	weftctl_progress_end();
	return error ? EXIT_FAILURE : 0;
}

static int check_empty(const struct drain *drain)
{
	if (!drain->left)
		return 0;
	if (drain->left == drain->left_without_name)
		return weft_fail(
			EXIT_FAILURE,
			"%" PRIu64
			" files with stripes there have no name, but are still open; try again once they are closed",
			drain->left);
	return weft_fail(EXIT_FAILURE,
			 "%" PRIu64 " files still have stripes there; run weftctl drain",
			 drain->left);
}

static int empty(struct drain *drain)
{
	int status = weftctl_mover_run(&drain->mover) ?: count_left(drain);

	if (status)
		return status;
	weftctl_mover_report(&drain->mover,
			     json_pack("{s:I}", "files_left", (json_int_t)drain->left));
	return check_empty(drain);
}

static struct drain *create(uint32_t flags)
{
	struct drain *drain = weft_alloc(sizeof(*drain));

	weftctl_mover_init(&drain->mover);
	drain->mover.is_source = is_chosen;
	drain->mover.plan = plan;
	drain->flags = flags;
	return drain;
}

static int open_and_choose(struct drain *drain, int argc, char **argv)
{
	if (optind == argc)
		return weft_fail(WEFT_EXIT_USAGE, "%s takes OSTs (see --help)", *argv);
	return weftctl_admin_open(&drain->mover.admin) ?:
		       weftctl_each_ost(&drain->mover.admin, argv + optind, choose, drain);
}

static int destroy(struct drain *drain, int status)
{
	weftctl_mover_destroy(&drain->mover);
	free(drain);
	return status;
}

int weftctl_drain(int argc, char **argv)
{
	static const struct option options[] = {
		{ "no-move", no_argument, NULL, 'N' },
		{ "cancel", no_argument, NULL, 'C' },
		{},
	};
	struct drain *drain = create(WEFT_TARGET_DRAINING);
	int option, status;
	bool moves = true;

	while ((option = weftctl_mover_option(&drain->mover, argc, argv, options, drain_usage))) {
		moves = false;
		if (option == 'C')
			drain->flags = 0;
	}
	status = open_and_choose(drain, argc, argv);
	if (!status && drain->flags)
		status = check_one_stays(drain);
	status = status ?: set_all_flags(drain) ?: wait_for_mdts(drain, WEFTCTL_EXIT_PARTIAL);
	return destroy(drain, status ?: moves ? empty(drain) : 0);
}

int weftctl_remove(int argc, char **argv)
{
	struct drain *drain = create(WEFT_TARGET_REMOVED);
	int status;

	weftctl_admin_option(&drain->mover.admin, argc, argv, NULL, remove_usage);
	status = open_and_choose(drain, argc, argv);
	drain->map_version = le64_to_cpu(drain->mover.admin.survey.map.version);
	status = status ?: wait_for_mdts(drain, EXIT_FAILURE) ?: count_left(drain);
	return destroy(drain, status ?: check_empty(drain) ?: set_all_flags(drain));
}
