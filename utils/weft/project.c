// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/fs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "utils/common/number.h"
#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"

static const struct weft_syntax syntax = {
	.usage =
		"usage: weft project [-d | -r] [--json] PATH...      show\n"
		"       weft project -p ID [-s] [-r] PATH...         set\n"
		"       weft project -C [-r] PATH...                 clear\n"
		"       weft project -c [-p ID] [-d | -r] PATH...    list what differs from PATH, or from ID\n"
		"\n"
		"  -d  a directory itself, not its entries\n"
		"  -r  everything below a directory\n"
		"  -s  does nothing: what is created in a directory always takes its project\n"
		"\n"
		"Example: weft project -p 1001 -s -r /scratch/climate\n",
	.letters = "cCdhp:rs",
	.help_letter = 'h',
	.words = (const struct option[]){ { "json", no_argument, NULL, 'j' },
					  { "help", no_argument, NULL, 'h' },
					  {} },
};

struct task {
	int depth;
	bool sets, checks, has_id, json;
	__u64 id;
};

static void print(const struct task *task, const FTSENT *entry, const struct fsxattr *attr)
{
	json_t *object;

	if (task->json) {
		object = weft_json_for_path(entry->fts_path);
		json_object_set_new(object, "project", json_integer(attr->fsx_projid));
		weft_json_print(object);
		return;
	}
	printf("%5u %c ", attr->fsx_projid, attr->fsx_xflags & FS_XFLAG_PROJINHERIT ? 'P' : '-');
	weft_print_line(entry->fts_path);
}

/* Returns 0, -1, or 1 for one that differs. */
static int handle(struct task *task, const FTSENT *entry, int fd)
{
	struct fsxattr attr;

	if (ioctl(fd, FS_IOC_FSGETXATTR, &attr))
		return weft_complain("%s: cannot read the project: %m", entry->fts_path);
	if (task->sets) {
		attr.fsx_projid = task->id;
		if (!ioctl(fd, FS_IOC_FSSETXATTR, &attr))
			return 0;
		return weft_complain(
			"%s: %s", entry->fts_path,
			errno == EPERM ? "only root can set projects, on a mount with a full key" :
					 strerror(errno));
	}
	if (!entry->fts_level && !task->has_id)
		task->id = attr.fsx_projid;
	if (task->checks ? attr.fsx_projid == task->id :
			   entry->fts_info == FTS_D && !entry->fts_level && task->depth)
		return 0;
	print(task, entry, &attr);
	return task->checks;
}

static int visit(const FTSENT *entry, void *context)
{
	int fd = weft_file_open(entry->fts_accpath, entry->fts_path, O_RDONLY), result;

	if (fd < 0)
		return -1;
	result = handle(context, entry, fd);
	close(fd);
	return result;
}

int weft_project(int argc, char **argv)
{
	int status = EXIT_SUCCESS, flag;
	struct task task = { .depth = 1 };
	bool clears = false, inherits = false;

	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		if (flag == 'p' && !weft_parse_number(optarg, UINT32_MAX - 1, &task.id))
			return weft_misused(argv[0], "-p takes a number below 4294967295");
		if (flag == 'd' || flag == 'r')
			task.depth = flag == 'd' ? 0 : -1;
		task.has_id |= flag == 'p';
		task.checks |= flag == 'c';
		task.json |= flag == 'j';
		clears |= flag == 'C';
		inherits |= flag == 's';
	}
	if (optind == argc)
		return weft_misused(argv[0], "give a path");
	if (clears && (task.has_id || task.checks || inherits))
		return weft_misused(argv[0], "-C goes with none of -c, -p and -s");
	task.sets = clears || (task.has_id && !task.checks);
	if (inherits && !task.sets)
		return weft_misused(argv[0],
				    "-s needs -p: a directory always passes its project on");
	if (task.sets && task.depth > 0)
		task.depth = 0;

	for (; optind < argc; optind++)
		if (weft_walk(argv[optind], task.depth, visit, &task))
			status = EXIT_FAILURE;
	if (task.json)
		weft_json_end();
	return status;
}
