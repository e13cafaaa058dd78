// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <mntent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weft/ioctl.h>
#include <weft/wire.h>

#include "utils/common/number.h"
#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"

static const char usage[] = "usage: weft df [-h] [-i] [--json] [PATH]...\n"
			    "Without a path, shows every Weft mount.\n"
			    "\n"
			    "  -h, --human-readable  sizes such as 1.5G, in powers of 1024\n"
			    "  -i, --inodes          inodes, not space\n"
			    "      --json            print JSON, with bytes and inodes\n"
			    "\n"
			    "Example: weft df -h /scratch\n";

static const struct option flags[] = {
	{ "human-readable", no_argument, NULL, 'h' },
	{ "inodes", no_argument, NULL, 'i' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, WEFT_FLAG_HELP },
	{},
};

static const struct weft_syntax syntax = { .usage = usage, .letters = "hi", .words = flags };

enum column {
	TARGET,
	TOTAL,
	USED,
	AVAILABLE,
	PERCENT,
	PATH
};

struct style {
	bool human, inodes, json;
};

struct filesystem {
	const char *path;
	char *mount_point;
	struct weft_ioc_targets reply;
	struct weft_ioc_target *targets;
	struct weft_ioc_target sum; /* the OSTs' bytes and the MDTs' inodes */
};

static const char *kind_of(const struct weft_ioc_target *target)
{
	return WEFT_TARGET_KIND(target->target) == WEFT_MDT ? "MDT" : "OST";
}

static int read_targets(struct filesystem *filesystem)
{
	struct weft_ioc_targets *reply = &filesystem->reply;
	int fd = weft_file_open(filesystem->path, filesystem->path, O_RDONLY);
	unsigned int room;
	int error;

	if (fd < 0)
		return -1;
	reply->count = 256;
	do {
		room = reply->count;
		free(filesystem->targets);
		filesystem->targets = weft_must(calloc(room, sizeof(*filesystem->targets)));
		*reply = (struct weft_ioc_targets){
			.buffer = (uintptr_t)filesystem->targets,
			.count = room,
		};
		error = ioctl(fd, WEFT_IOC_GET_TARGETS, reply);
	} while (!error && reply->count > room);
	if (error)
		weft_complain("%s: cannot list the targets: %m", filesystem->path);
	close(fd);
	return error;
}

/* Fails if a target did not answer; the sum then leaves that one out. */
static int add_up(struct filesystem *filesystem)
{
	struct weft_ioc_target *sum = &filesystem->sum;
	unsigned int i;
	int error = 0;

	for (i = 0; i < filesystem->reply.count; i++) {
		const struct weft_ioc_target *target = &filesystem->targets[i];

		if (target->error) {
			error = weft_complain("%s: %s %u: %s", filesystem->path, kind_of(target),
					      WEFT_TARGET_INDEX(target->target),
					      strerror(abs(target->error)));
		} else if (WEFT_TARGET_KIND(target->target) == WEFT_MDT) {
			sum->inodes += target->inodes;
			sum->inodes_free += target->inodes_free;
		} else {
			sum->bytes += target->bytes;
			sum->bytes_free += target->bytes_free;
			sum->bytes_available += target->bytes_available;
		}
	}
	return error;
}

static void set_amount(struct libscols_line *line, enum column column, __u64 amount,
		       const struct style *style)
{
	char text[WEFT_SIZE_TEXT];

	if (style->human)
		weft_table_set(line, column, "%s", weft_format_size(amount, text));
	else
		weft_table_set(line, column, "%llu", style->inodes ? amount : amount / 1024);
}

static struct libscols_line *add_line(struct libscols_table *table,
				      const struct weft_ioc_target *target,
				      const struct style *style)
{
	struct libscols_line *line = weft_must(scols_table_new_line(table, NULL));
	__u64 total = style->inodes ? target->inodes : target->bytes;
	__u64 unused = style->inodes ? target->inodes_free : target->bytes_free;
	__u64 available = style->inodes ? target->inodes_free : target->bytes_available;
	__u64 used = total > unused ? total - unused : 0;
	__uint128_t usable = (__uint128_t)used + available;
	enum column column;

	for (column = TOTAL; column < PATH; column++)
		weft_table_set(line, column, "-");
	if (target->error)
		return line;
	set_amount(line, TOTAL, total, style);
	set_amount(line, USED, used, style);
	set_amount(line, AVAILABLE, available, style);
	/* As df(1) has it: of what users can have, rounded up. */
	if (usable)
		weft_table_set(line, PERCENT, "%d%%", (int)(100 - (usable - used) * 100 / usable));
	return line;
}

/* The words and the blank lines are those of lfs. */
static void print_table(const struct filesystem *filesystem, const struct style *style)
{
	const char *total = style->human ? "bytes" : "1K-blocks";
	const struct weft_column columns[] = {
		{ "UUID", false },
		{ style->inodes ? "Inodes" : total, true },
		{ style->inodes ? "IUsed" : "Used", true },
		{ style->inodes ? "IFree" : "Available", true },
		{ style->inodes ? "IUse%" : "Use%", true },
		{ "Mounted on", false },
		{},
	};
	struct libscols_table *table = weft_table_new(columns);
	struct libscols_line *line;
	char *text = NULL, *summary;

	for (unsigned int i = 0; i < filesystem->reply.count; i++) {
		const struct weft_ioc_target *target = &filesystem->targets[i];
		unsigned int index = WEFT_TARGET_INDEX(target->target);

		line = add_line(table, target, style);
		weft_table_set(line, TARGET, "%s-%s%04x_UUID", filesystem->reply.fs_name,
			       kind_of(target), index);
		weft_table_set(line, PATH, "%s[%s:%u]", filesystem->mount_point, kind_of(target),
			       index);
	}
	line = add_line(table, &filesystem->sum, style);
	weft_table_set(line, TARGET, "filesystem_summary:");
	weft_table_set(line, PATH, "%s", filesystem->mount_point);
	scols_print_table_to_string(table, &text);
	summary = strstr(weft_must(text), "\nfilesystem_summary:");
	printf("%.*s\n%s\n\n", (int)(summary - text), text, summary);
	free(text);
	scols_unref_table(table);
}

static json_t *amounts_json(const struct weft_ioc_target *target)
{
	if (target->error)
		return weft_must(json_pack("{s:s}", "error", strerror(abs(target->error))));
	return weft_must(json_pack("{s:I, s:I, s:I, s:I, s:I}", "bytes", (json_int_t)target->bytes,
				   "bytes_free", (json_int_t)target->bytes_free, "bytes_available",
				   (json_int_t)target->bytes_available, "inodes",
				   (json_int_t)target->inodes, "inodes_free",
				   (json_int_t)target->inodes_free));
}

static void print_json(const struct filesystem *filesystem)
{
	json_t *object = weft_json_for_path(filesystem->path), *targets = weft_must(json_array());
	char *name = weft_escape(filesystem->reply.fs_name);
	unsigned int i;

	for (i = 0; i < filesystem->reply.count; i++) {
		const struct weft_ioc_target *target = &filesystem->targets[i];
		json_t *entry = weft_must(json_pack("{s:s, s:i}", "kind", kind_of(target), "index",
						    WEFT_TARGET_INDEX(target->target)));

		json_object_update_new(entry, amounts_json(target));
		json_array_append_new(targets, entry);
	}
	json_object_update_new(
		object, weft_must(json_pack("{s:s, s:o, s:o}", "filesystem", name, "targets",
					    targets, "total", amounts_json(&filesystem->sum))));
	weft_json_print(object);
	free(name);
}

static int show(const char *path, const struct style *style)
{
	struct filesystem filesystem = { .path = path };
	int error = read_targets(&filesystem);

	if (!error) {
		filesystem.mount_point = weft_mount_point(path);
		error = add_up(&filesystem);
		if (style->json)
			print_json(&filesystem);
		else
			print_table(&filesystem, style);
	}
	free(filesystem.targets);
	free(filesystem.mount_point);
	return error;
}

static int show_every_mount(const struct style *style)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	bool found = false;
	int error = 0;

	if (!mounts)
		return weft_complain("/proc/self/mounts: %m");
	while ((mount = getmntent(mounts))) {
		if (strcmp(mount->mnt_type, "weft"))
			continue;
		error |= show(mount->mnt_dir, style);
		found = true;
	}
	endmntent(mounts);
	return found ? error : weft_complain("no Weft filesystem is mounted");
}

int weft_df(int argc, char **argv)
{
	struct style style = {};
	int error = 0, flag;

	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		style.human |= flag == 'h';
		style.inodes |= flag == 'i';
		style.json |= flag == 'j';
	}

	if (optind == argc)
		error = show_every_mount(&style);
	for (; optind < argc; optind++)
		error |= show(argv[optind], &style);
	if (style.json)
		weft_json_end();
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
