// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <weft/ioctl.h>
#include <weft/wire_settings.h>

#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"
#include "utils/weft/pools.h"

static const struct weft_syntax syntax = {
	.usage = "usage: weft pool_list [--json] PATH [POOL]\n"
		 "Lists the pools of the filesystem at PATH, or the OSTs of one.\n"
		 "\n"
		 "Example: weft pool_list /scratch flash\n",
	.letters = "h",
	.help_letter = 'h',
	.words = (const struct option[]){ { "json", no_argument, NULL, 'j' },
					  { "help", no_argument, NULL, 'h' },
					  {} },
};

/* Those of the last mount are kept, since a walk needs them for every file. */
static int read_pools(int fd, struct weft_reader *reader)
{
	static __u64 bytes[WEFT_MAX_SETTINGS / sizeof(__u64)];
	static size_t size;
	static dev_t device;
	struct weft_ioc_layout request = { .buffer = (uintptr_t)bytes, .size = sizeof(bytes) };
	struct statx status;
	dev_t wanted;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status))
		return weft_complain("cannot list the pools: %m");
	wanted = makedev(status.stx_dev_major, status.stx_dev_minor);
	if (wanted != device) {
		device = 0;
		if (ioctl(fd, WEFT_IOC_GET_POOLS, &request))
			return weft_complain("cannot list the pools: %m");
		device = wanted;
		size = request.size;
	}
	*reader = weft_reader(bytes, size);
	return 0;
}

static const struct weft_pool *find_pool(int fd, const char *name)
{
	const char *dot = strrchr(name, '.');
	const struct weft_pool *pool;
	struct weft_reader reader;

	if (read_pools(fd, &reader))
		return NULL;
	while ((pool = weft_next_pool(&reader)))
		if (!strncmp(pool->name, dot ? dot + 1 : name, sizeof(pool->name)))
			return pool;
	weft_complain("there is no pool named '%s'; see weft pool_list", name);
	return NULL;
}

int weft_pool_id(int fd, const char *name, __le32 *id)
{
	const struct weft_pool *pool = find_pool(fd, name);

	if (!pool)
		return -1;
	*id = pool->id;
	return 0;
}

int weft_pool_name(int fd, __le32 id, char name[WEFT_POOL_NAME_MAX + 1])
{
	struct weft_reader reader = { 0 };
	const struct weft_pool *pool;

	if (id && read_pools(fd, &reader))
		return -1;
	pool = weft_find_pool(&reader, id);
	snprintf(name, WEFT_POOL_NAME_MAX + 1, "%.*s", WEFT_POOL_NAME_MAX, pool ? pool->name : "");
	return 0;
}

static void print_json(const struct weft_pool *pool)
{
	json_t *osts = weft_must(json_array());

	for (size_t i = 0; i < weft_pool_size(pool); i++)
		json_array_append_new(osts, json_integer(weft_pool_ost(pool, i)));
	weft_json_print(
		weft_must(json_pack("{s:s%, s:o}", "name", pool->name,
				    strnlen(pool->name, WEFT_POOL_NAME_MAX), "osts", osts)));
}

static int list(int fd, const char *name, bool json)
{
	const struct weft_pool *chosen = name ? find_pool(fd, name) : NULL, *pool;
	struct weft_ioc_targets targets = { 0 };
	struct weft_reader reader;

	if ((name && !chosen) || read_pools(fd, &reader))
		return -1;
	if (!json && ioctl(fd, WEFT_IOC_GET_TARGETS, &targets))
		return weft_complain("cannot learn the filesystem's name: %m");
	if (!json && !chosen)
		printf("Pools from %s:\n", targets.fs_name);
	while ((pool = weft_next_pool(&reader))) {
		if (chosen && pool != chosen)
			continue;
		if (json)
			print_json(pool);
		else
			printf("%s%s.%.*s\n", chosen ? "Pool: " : "", targets.fs_name,
			       WEFT_POOL_NAME_MAX, pool->name);
		for (size_t i = 0; chosen && !json && i < weft_pool_size(pool); i++)
			printf("%s-OST%04x_UUID\n", targets.fs_name, weft_pool_ost(pool, i));
	}
	if (json)
		weft_json_end();
	return 0;
}

int weft_pool_list(int argc, char **argv)
{
	bool json = false;
	int fd, error;

	while (weft_next_flag(argc, argv, &syntax))
		json = true;
	if (argc - optind != 1 && argc - optind != 2)
		return weft_misused(argv[0], "give a path, and perhaps a pool");
	fd = weft_file_open(argv[optind], argv[optind], O_RDONLY);
	if (fd < 0)
		return EXIT_FAILURE;
	error = list(fd, argv[optind + 1], json);
	close(fd);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
