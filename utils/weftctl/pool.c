// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl pool: named sets of OSTs. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/ost_list.h"
#include "utils/weftctl/settings.h"
#include "utils/weftctl/target_name.h"

static const char new_usage[] =
	"Usage: weftctl pool new [OPTION]... POOL [OST]...\n"
	"Makes a pool, which users name with weft setstripe -p.\n" WEFTCTL_OST_USAGE
		WEFTCTL_SETTINGS_USAGE "\nExample: weftctl pool new flash 0-3\n";
static const char add_usage[] =
	"Usage: weftctl pool add [OPTION]... POOL OST...\n"
	"Adds OSTs to a pool. An OST may be in several.\n" WEFTCTL_OST_USAGE WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl pool add flash 8 9\n";
static const char remove_usage[] =
	"Usage: weftctl pool remove [OPTION]... POOL OST...\n"
	"Takes OSTs out of a pool. Data stays where it is.\n" WEFTCTL_OST_USAGE
		WEFTCTL_SETTINGS_USAGE "\nExample: weftctl pool remove flash OST3\n";
static const char destroy_usage[] =
	"Usage: weftctl pool destroy [OPTION]... POOL\n"
	"Forgets a pool. Data stays, and layouts that name it use all OSTs.\n" WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl pool destroy flash\n";
static const char list_usage[] =
	"Usage: weftctl pool list [OPTION]... [POOL]\n"
	"Lists pools, and the space of those OSTs that answer.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl pool list --json flash\n";

struct pools {
	struct weftctl_settings settings;
	const char *name; /* perhaps after the filesystem's and a dot */
	char **osts;
	bool *members; /* by index, of the pool that is being changed */
};

static struct pools *pools_of(struct weftctl_settings *settings)
{
	return container_of(settings, struct pools, settings);
}

static const char *bare_name(const struct pools *pools)
{
	return weftctl_after_fs(pools->settings.admin.fs.name, pools->name, '.') ?: pools->name;
}

static const struct weft_pool *find(const struct pools *pools)
{
	struct weft_reader reader = weftctl_reread(&pools->settings.records);
	const struct weft_pool *pool;

	while ((pool = weft_next_pool(&reader)) && strcmp(pool->name, bare_name(pools)))
		;
	return pool;
}

static int fail_as_absent(const struct pools *pools)
{
	return weft_fail(EXIT_FAILURE, "there is no pool '%s'; see weftctl pool list", pools->name);
}

static int join(void *context, unsigned int index)
{
	struct pools *pools = context;

	pools->members[index] = true;
	return weftctl_check_ost(&pools->settings.admin, index);
}

static int leave(void *context, unsigned int index)
{
	struct pools *pools = context;

	if (!pools->members[index])
		return weft_fail(EXIT_FAILURE, "OST%u is not in pool %s", index, pools->name);
	pools->members[index] = false;
	return 0;
}

static int store(struct pools *pools, const struct weft_pool *head)
{
	size_t count = 0;
	struct weft_pool *pool;
	__le16 *next;

	for (unsigned int i = 0; i <= WEFT_MAX_INDEX; i++)
		count += pools->members[i];
	pool = weft_write(&pools->settings.records, WEFT_REC_POOL, sizeof(*pool), NULL,
			  count * sizeof(*next));
	if (!pool)
		return weftctl_settings_are_full();
	*pool = *head;
	next = (__le16 *)(pool + 1);
	for (unsigned int i = 0; i <= WEFT_MAX_INDEX; i++)
		if (pools->members[i])
			*next++ = cpu_to_le16(i);
	return 0;
}

static int change_members(struct pools *pools, bool joins)
{
	const struct weft_pool *pool = find(pools);
	struct weft_pool head;
	int status;

	if (!pool)
		return fail_as_absent(pools);
	head = *pool;
	pools->members = weft_alloc(WEFTCTL_NR_INDEXES * sizeof(*pools->members));
	for (size_t i = 0; i < weft_pool_size(pool); i++)
		pools->members[weft_pool_ost(pool, i)] = true;
	weftctl_drop_record(&pools->settings.records, pool);
	status = weftctl_each_ost(&pools->settings.admin, pools->osts, joins ? join : leave, pools);
	status = status ?: store(pools, &head);
	free(pools->members);
	return status;
}

static int edit_new(struct weftctl_settings *settings)
{
	struct weft_settings_head *head = weftctl_settings_head(&settings->records);
	struct pools *pools = pools_of(settings);
	const char *name = bare_name(pools);
	int status = weftctl_check_name("pool", name, WEFT_POOL_NAME_MAX);
	struct weft_pool *pool;

	if (status)
		return status;
	if (!strcmp(name, "none"))
		return weft_fail(WEFT_EXIT_USAGE, "'none' stands for no pool");
	if (find(pools))
		return weft_fail(EXIT_FAILURE, "there already is a pool %s", name);
	pool = weft_write(&settings->records, WEFT_REC_POOL, sizeof(*pool), NULL, 0);
	if (!pool)
		return weftctl_settings_are_full();
	head->last_pool = cpu_to_le32(le32_to_cpu(head->last_pool) + 1);
	pool->id = head->last_pool;
	memcpy(pool->name, name, strlen(name));
	return change_members(pools, true);
}

static int edit_add(struct weftctl_settings *settings)
{
	return change_members(pools_of(settings), true);
}

static int edit_remove(struct weftctl_settings *settings)
{
	return change_members(pools_of(settings), false);
}

static int edit_destroy(struct weftctl_settings *settings)
{
	const struct weft_pool *pool = find(pools_of(settings));

	if (!pool)
		return fail_as_absent(pools_of(settings));
	weftctl_drop_record(&settings->records, pool);
	return 0;
}

static json_t *describe(const struct weftctl_admin *admin, const struct weft_pool *pool)
{
	json_t *row = json_object(), *osts = json_array();
	uint64_t bytes = 0, available = 0;

	for (size_t i = 0; i < weft_pool_size(pool); i++) {
		const struct weftctl_target *ost =
			weftctl_find_target(admin, WEFT_TARGET(WEFT_OST, weft_pool_ost(pool, i)));

		json_array_append_new(osts, json_integer(weft_pool_ost(pool, i)));
		if (ost && !ost->error) {
			bytes += le64_to_cpu(ost->space.bytes);
			available += le64_to_cpu(ost->space.bytes_available);
		}
	}
	weftctl_set_name(row, "name", pool->name, sizeof(pool->name));
	json_object_set_new(row, "osts", osts);
	weftctl_set_count(row, "bytes", bytes);
	weftctl_set_count(row, "bytes_available", available);
	return row;
}

static int by_id(const void *a, const void *b)
{
	const struct weft_pool *const *first = a, *const *second = b;

	return le32_to_cpu((*first)->id) < le32_to_cpu((*second)->id) ? -1 : 1;
}

static int list(struct weftctl_settings *settings, json_t *rows)
{
	struct weft_reader reader = weftctl_reread(&settings->records);
	const struct pools *pools = pools_of(settings);
	bool one = pools->name && !settings->edit;
	const struct weft_pool *pool, **sorted = NULL;
	size_t count = 0;

	while ((pool = weft_next_pool(&reader)))
		if (!one || !strcmp(pool->name, bare_name(pools)))
			*weftctl_append(&sorted, &count) = pool;
	if (!count)
		return one ? fail_as_absent(pools) : 0;
	qsort(sorted, count, sizeof(pool), by_id);
	for (size_t i = 0; i < count; i++)
		json_array_append_new(rows, describe(&settings->admin, sorted[i]));
	free(sorted);
	return 0;
}

/* It takes from @least to @most words. */
static int run(int argc, char **argv, const char *usage,
	       int (*edit)(struct weftctl_settings *settings), int least, int most)
{
	static const struct weftctl_field fields[] = {
		{ "POOL", "name", WEFTCTL_NAME },
		{ "SIZE", "bytes", WEFTCTL_SIZE },
		{ "AVAIL", "bytes_available", WEFTCTL_SIZE },
		{ "OSTS", "osts", WEFTCTL_RANGES },
		{},
	};
	struct pools pools = { .settings = { .edit = edit,
					     .list = list,
					     .fields = fields,
					     .concerns_only_mdt = true } };

	weftctl_admin_option(&pools.settings.admin, argc, argv, NULL, usage);
	if (argc - optind < least || argc - optind > most)
		return weft_fail(WEFT_EXIT_USAGE, "pool %s takes %s (see --help)", *argv,
				 least > 1 ? "a pool and OSTs" : "one pool");
	pools.name = argv[optind];
	pools.osts = argv + optind + 1;
	return weftctl_settings_run(&pools.settings);
}

static int run_new(int argc, char **argv)
{
	return run(argc, argv, new_usage, edit_new, 1, argc);
}

static int run_add(int argc, char **argv)
{
	return run(argc, argv, add_usage, edit_add, 2, argc);
}

static int run_remove(int argc, char **argv)
{
	return run(argc, argv, remove_usage, edit_remove, 2, argc);
}

static int run_destroy(int argc, char **argv)
{
	return run(argc, argv, destroy_usage, edit_destroy, 1, 1);
}

static int run_list(int argc, char **argv)
{
	return run(argc, argv, list_usage, NULL, 0, 1);
}

int weftctl_pool(int argc, char **argv)
{
	static const struct weftctl_command commands[] = {
		{ "new", run_new, "make a pool" },
		{ "add", run_add, "add OSTs to one" },
		{ "remove", run_remove, "take OSTs out of one" },
		{ "destroy", run_destroy, "forget one" },
		{ "list", run_list, "list them" },
		{},
	};
	static const char examples[] = "  weftctl pool new flash 0-3\n"
				       "  weft setstripe -p flash /scratch/hot\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "pool ", commands, examples }, argc, argv);
}
