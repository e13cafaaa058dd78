// SPDX-License-Identifier: GPL-2.0-or-later
/* weft mkdir and weft setdirstripe, which are one command but for a directory that exists. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"

#define LEVELS_OF_SPLITS 3 /* as in lfs: a whole tree of split directories is slow */

#define STRIPING_HELP                                                                                     \
	"  -c, --mdt-count COUNT     over how many MDTs its names are split, or -1 for all (default 1)\n" \
	"  -i, --mdt-index INDEX     the MDT of the directory itself, or -1 for any (the default)\n"      \
	"  -o, --mode MODE           its permissions, in octal\n"

static const char mkdir_usage[] =
	"usage: weft mkdir [-c COUNT] [-i INDEX] [-o MODE] DIRECTORY...\n"
	"As in lfs, it also takes -D and -X, and is then weft setdirstripe -D.\n"
	"\n" STRIPING_HELP "\n"
	"Example: weft mkdir -c -1 checkpoints\n";

static const char usage[] =
	"usage: weft setdirstripe [-c COUNT] [-i INDEX] [-o MODE] DIRECTORY...\n"
	"       weft setdirstripe -D [-c COUNT] [-i INDEX] [-X LEVELS] DIRECTORY...\n"
	"       weft setdirstripe -d DIRECTORY...\n"
	"Without -D or -d, splits a directory that exists, and creates one that does not.\n"
	"\n" STRIPING_HELP "  -D, --default             set what new subdirectories get\n"
	"  -X, --max-inherit LEVELS  how deep the default holds, or -1 for no end\n"
	"  -d, --delete              remove the default\n"
	"\n"
	"Example: weft setdirstripe -D -c 4 -X 1 runs\n";

static const struct option flags[] = {
	{ "mdt-count", required_argument, NULL, 'c' },
	{ "mdt-index", required_argument, NULL, 'i' },
	{ "mode", required_argument, NULL, 'o' },
	{ "default", no_argument, NULL, 'D' },
	{ "max-inherit", required_argument, NULL, 'X' },
	{ "delete", no_argument, NULL, 'd' },
	{ "mdt-hash", required_argument, NULL, WEFT_FLAG_LACKING },
	{ "mdt-overcount", required_argument, NULL, WEFT_FLAG_LACKING },
	{ "max-inherit-rr", required_argument, NULL, WEFT_FLAG_LACKING },
	{ "help", no_argument, NULL, 'h' },
	{},
};

struct order {
	struct weft_striping striping;
	bool has_count, has_index, has_mode, is_default, deletes, may_split;
	mode_t mode;
};

/* -1 gives all ones, which is each of WEFT_ALL_MDTS, WEFT_ANY_MDT and WEFT_ALL_LEVELS. */
static int parse_field(const char *text, const char *what, __u64 min, __u64 max, __le16 *field)
{
	__u64 value = 0xffff;

	if (strcmp(text, "-1") && (!weft_parse_number(text, max, &value) || value < min))
		return weft_complain("'%s' is no %s: give %llu to %llu, or -1", text, what, min,
				     max);
	*field = cpu_to_le16(value);
	return 0;
}

static int parse_mode(const char *text, mode_t *mode)
{
	unsigned long value = strtoul(text, NULL, 8);

	if (!*text || text[strspn(text, "01234567")] || value > 07777)
		return weft_complain("'%s' is no mode: give one in octal, such as 755", text);
	*mode = value;
	return 0;
}

static int take_flag(struct order *order, int flag, const char *value)
{
	struct weft_striping *striping = &order->striping;

	order->has_count |= flag == 'c';
	order->has_index |= flag == 'i';
	order->has_mode |= flag == 'o';
	order->is_default |= flag == 'D';
	order->deletes |= flag == 'd';
	switch (flag) {
	case 'c':
		return parse_field(value, "count of MDTs", 0, WEFT_MAX_SHARDS, &striping->count);
	case 'i':
		return parse_field(value, "index of an MDT", 0, WEFT_MAX_INDEX,
				   &striping->first_mdt);
	case 'X':
		return parse_field(value, "number of levels", 1, WEFT_ALL_LEVELS - 1,
				   &striping->levels);
	case 'o':
		return parse_mode(value, &order->mode);
	default:
		return 0;
	}
}

static const char *fault_of(const struct order *order)
{
	bool describes = order->has_count || order->has_index;

	if (order->deletes && !order->may_split)
		return "-d is for setdirstripe";
	if (order->deletes && (describes || order->striping.levels))
		return "-d takes no striping";
	if (order->may_split && !order->deletes && !describes)
		return "give -c, -i or -d";
	if (order->is_default && !order->deletes && !describes)
		return "-D needs -c or -i";
	if (order->striping.levels && !order->is_default)
		return "-X is for a default, which -D sets";
	if (order->has_mode && (order->is_default || order->deletes))
		return "-o is for a new directory";
	return NULL;
}

static int explain(const char *path, const struct order *order)
{
	if (errno == ENODEV)
		return weft_complain("%s: the filesystem has no MDT %u", path,
				     le16_to_cpu(order->striping.first_mdt));
	if (errno == ENOTTY || errno == EOPNOTSUPP)
		return weft_complain("%s: the client or the MDT is too old for several MDTs", path);
	return weft_complain("%s: %m", path);
}

static int make_in(int parent, const char *name, const struct order *order)
{
	struct weft_ioc_shards shards;

	/* An MDT that knows no striping refuses the first, but would ignore the second. */
	if (ioctl(parent, WEFT_IOC_GET_SHARDS, &shards) ||
	    ioctl(parent, WEFT_IOC_STRIPE_MKDIR, &order->striping) ||
	    mkdirat(parent, name, order->has_mode ? order->mode & 0777 : 0777))
		return -1;
	/* Neither the umask nor a default ACL has a say then. */
	return order->has_mode ? fchmodat(parent, name, order->mode, AT_SYMLINK_NOFOLLOW) : 0;
}

static int make(const char *path, const struct order *order)
{
	char *head = weft_must(strdup(path)), *tail = weft_must(strdup(path));
	int parent = weft_file_open(dirname(head), path, O_RDONLY), error = -1;

	if (parent >= 0) {
		error = make_in(parent, basename(tail), order) ? explain(path, order) : 0;
		close(parent);
	}
	free(head);
	free(tail);
	return error;
}

static int change(const char *path, const struct order *order, unsigned long command)
{
	int fd = weft_file_open(path, path, O_RDONLY), error;

	if (fd < 0)
		return -1;
	if (!ioctl(fd, command, &order->striping))
		error = 0;
	else if (command == WEFT_IOC_SPLIT && errno == EEXIST)
		error = weft_complain("%s: it is split already", path);
	else if (command == WEFT_IOC_SPLIT && errno == EINVAL)
		error = weft_complain("%s: a split needs two MDTs, and is not for the root", path);
	else
		error = explain(path, order);
	close(fd);
	return error;
}

static int apply(const char *path, const struct order *order)
{
	struct stat status;

	if (order->is_default || order->deletes)
		return change(path, order, WEFT_IOC_SET_STRIPING);
	if (!order->may_split || stat(path, &status) || !S_ISDIR(status.st_mode))
		return make(path, order);
	if (order->has_index || order->has_mode || le16_to_cpu(order->striping.count) < 2)
		return weft_complain(
			"%s: it exists, and so can only be split: give just -c, above 1", path);
	return change(path, order, WEFT_IOC_SPLIT);
}

int weft_setdirstripe(int argc, char **argv)
{
	struct order order = { .striping.first_mdt = cpu_to_le16(WEFT_ANY_MDT),
			       .may_split = strcmp(argv[0], "mkdir") };
	const struct weft_syntax syntax = { .usage = order.may_split ? usage : mkdir_usage,
					    .letters = "c:dDhi:o:X:",
					    .help_letter = 'h',
					    .words = flags };
	struct weft_striping *striping = &order.striping;
	int status = EXIT_SUCCESS, flag;

	while ((flag = weft_next_flag(argc, argv, &syntax)))
		if (take_flag(&order, flag, optarg))
			return WEFT_EXIT_USAGE;
	if (optind == argc || fault_of(&order))
		return weft_misused(argv[0], fault_of(&order) ?: "give a directory");
	if (!order.deletes && !striping->count)
		striping->count = cpu_to_le16(1);
	if (!striping->levels)
		striping->levels = cpu_to_le16(le16_to_cpu(striping->count) > 1 ? LEVELS_OF_SPLITS :
										  WEFT_ALL_LEVELS);

	for (; optind < argc; optind++)
		if (apply(argv[optind], &order))
			status = EXIT_FAILURE;
	return status;
}
