// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "utils/common/number.h"
#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"
#include "utils/weft/owner.h"
#include "utils/weft/pools.h"

#define MAX_TESTS 64
#define DAY (24 * 60 * 60)

static const char usage[] =
	"usage: weft find PATH... [[!] TEST]... [--maxdepth N] [--print0 | --json]\n"
	"Prints the paths that pass every test. An option takes one dash or two.\n"
	"\n"
	"  -n, --name PATTERN     a shell pattern for the last part\n"
	"  -t, --type LETTER      b, c, d, f, l, p or s\n"
	"  -s, --size [+-]SIZE    more than, less than, or exactly: bytes, or 10K, 1G and so on\n"
	"  -M, --mtime [+-]DAYS   also -A, --atime and -C, --ctime\n"
	"  -u, --uid ID           also -U, --user NAME, and -g, --gid and -G, --group\n"
	"  -O, --ost LIST         it may have data on one of these OSTs, such as 0,2,4-7\n"
	"      --pool POOL        a component is in this pool; '' for a file with none\n"
	"\n"
	"Example: weft find /scratch --ost 3 --print0 | xargs -0 ls -l\n";

#define LACKING(name)                                            \
	{                                                        \
		name, optional_argument, NULL, WEFT_FLAG_LACKING \
	}

static const struct option flags[] = {
	{ "name", required_argument, NULL, 'n' },
	{ "type", required_argument, NULL, 't' },
	{ "size", required_argument, NULL, 's' },
	{ "mtime", required_argument, NULL, 'M' },
	{ "atime", required_argument, NULL, 'A' },
	{ "ctime", required_argument, NULL, 'C' },
	{ "uid", required_argument, NULL, 'u' },
	{ "user", required_argument, NULL, 'U' },
	{ "gid", required_argument, NULL, 'g' },
	{ "group", required_argument, NULL, 'G' },
	{ "ost", required_argument, NULL, 'O' },
	{ "obd", required_argument, NULL, 'O' },
	{ "maxdepth", required_argument, NULL, 'D' },
	{ "print", no_argument, NULL, 'P' },
	{ "print0", no_argument, NULL, '0' },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "pool", required_argument, NULL, 'p' },
	/* With one dash, each of these would be read as a letter and its value. */
	LACKING("newer"),
	LACKING("newerat"),
	LACKING("newerct"),
	LACKING("newermt"),
	LACKING("nouser"),
	LACKING("nogroup"),
	LACKING("stripe-count"),
	LACKING("stripe-size"),
	LACKING("stripe-index"),
	LACKING("skip"),
	{},
};

static const struct weft_syntax syntax = {
	.usage = usage,
	.letters = "-A:C:D:g:G:hM:n:O:Ps:t:u:U:0",
	.help_letter = 'h',
	.words = flags,
	.scan = getopt_long_only,
};

struct test {
	int flag;
	bool negated;
	const char *text;
	int sign; /* of the comparison that passes */
	__u64 value;
};

struct search {
	struct test tests[MAX_TESTS];
	unsigned int nr_tests;
	__u64 depth;
	int output;
	time_t now;
};

/* Returns whether the list has @ost, or -1 if it is malformed. */
static int list_has(const char *list, __u64 ost)
{
	bool found = false;
	__u64 first, last;

	do {
		list = weft_scan_range(list, WEFT_MAX_INDEX, &first, &last);
		if (!list)
			return -1;
		found |= first <= ost && ost <= last;
	} while (*list++);
	return found;
}

/* Returns what it should have been, or NULL. */
static const char *parse_test(struct test *test)
{
	static const mode_t types[] = { S_IFBLK, S_IFCHR, S_IFDIR, S_IFREG,
					S_IFLNK, S_IFIFO, S_IFSOCK };
	static const char letters[] = "bcdflps";
	const char *text = test->text, *letter = strlen(text) == 1 ? strchr(letters, *text) : NULL;

	if (strchr("sMAC", test->flag))
		test->sign = (*text == '+') - (*text == '-');
	text += !!test->sign;
	switch (test->flag) {
	case 'n':
	case 'p':
		return NULL;
	case 't':
		test->value = letter ? types[letter - letters] : 0;
		return letter ? NULL : "one of b, c, d, f, l, p and s";
	case 's':
		return weft_parse_size(text, INT64_MAX, &test->value) ? NULL :
									"a size, such as +1G";
	case 'O':
		return list_has(text, 0) < 0 ? "OST indexes, such as 0,2,4-7" : NULL;
	case 'M':
	case 'A':
	case 'C':
		return weft_parse_number(text, INT32_MAX, &test->value) ? NULL :
									  "days, such as +30";
	default:
		return weft_parse_owner(text,
					test->flag == 'u' || test->flag == 'U' ? WEFT_QUOTA_USER :
										 WEFT_QUOTA_GROUP,
					&test->value) ?
			       NULL :
			       "a user or a group that exists, or a number";
	}
}

static bool is_on(const struct weft_layout *layout, const char *osts)
{
	struct weft_reader reader =
		weft_reader(layout->bytes, layout->origin == WEFT_LAYOUT_INLINE ? 0 : layout->size);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		for (size_t i = 0; i < weft_stripes_listed(component); i++)
			if (component->flags & WEFT_COMPONENT_PLACED &&
			    list_has(osts, le16_to_cpu(weft_stripes(component)[i].ost)))
				return true;
	return false;
}

static int is_in_pool(const struct weft_layout *layout, int fd, const char *pool)
{
	struct weft_reader reader = weft_reader(layout->bytes, layout->size);
	const char *wanted = strrchr(pool, '.') ? strrchr(pool, '.') + 1 : pool;
	const struct weft_component *component;
	char name[WEFT_POOL_NAME_MAX + 1];

	while ((component = weft_next_component(&reader))) {
		if (weft_pool_name(fd, component->pool, name))
			return -1;
		if (*name && (!*wanted || !fnmatch(wanted, name, 0)))
			return !!*wanted;
	}
	return !*wanted;
}

/* It asks no OST, so it works while one is lost. Returns 1, 0 or -1. */
static int test_layout(const FTSENT *entry, const struct test *test)
{
	static struct weft_layout layout;
	/* An open to read would learn the size, perhaps from the OSTs. */
	int fd = open(entry->fts_accpath, O_ACCMODE | O_CLOEXEC | O_NONBLOCK), result;

	if (fd < 0)
		fd = open(entry->fts_accpath, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	result = weft_layout_read(fd, entry->fts_path, &layout);
	if (!result)
		result = test->flag == 'O' ? is_on(&layout, test->text) :
					     is_in_pool(&layout, fd, test->text);
	if (fd >= 0)
		close(fd);
	return result;
}

static int64_t days_since(const struct search *search, struct statx_timestamp time)
{
	return time.tv_sec > search->now ? -1 :
					   search->now / DAY - time.tv_sec / DAY -
						   (search->now % DAY < time.tv_sec % DAY);
}

static int64_t measure(const struct search *search, int flag, const struct statx *status)
{
	switch (flag) {
	case 't':
		return status->stx_mode & S_IFMT;
	case 's':
		return status->stx_size;
	case 'M':
		return days_since(search, status->stx_mtime);
	case 'A':
		return days_since(search, status->stx_atime);
	case 'C':
		return days_since(search, status->stx_ctime);
	default:
		return flag == 'u' || flag == 'U' ? status->stx_uid : status->stx_gid;
	}
}

/* It asks for no more than the test needs. Returns 1, 0 or -1. */
static int passes(const struct search *search, const struct test *test, const FTSENT *entry)
{
	unsigned int mask =
		strchr("sMAC", test->flag) ? STATX_BASIC_STATS : STATX_TYPE | STATX_UID | STATX_GID;
	struct statx status;
	int64_t found;

	if (test->flag == 'n')
		return !fnmatch(test->text, basename(entry->fts_name), 0);
	if (statx(AT_FDCWD, entry->fts_accpath, entry->fts_level ? AT_SYMLINK_NOFOLLOW : 0, mask,
		  &status))
		return weft_complain("%s: %m", entry->fts_path);
	if (test->flag == 'O' || test->flag == 'p')
		return S_ISREG(status.stx_mode) ? test_layout(entry, test) : 0;
	found = measure(search, test->flag, &status);
	return (found > (int64_t)test->value) - (found < (int64_t)test->value) == test->sign;
}

static int visit(const struct search *search, const FTSENT *entry)
{
	for (const struct test *test = search->tests; test < search->tests + search->nr_tests;
	     test++) {
		int result = passes(search, test, entry);

		if (result < 0 || result == test->negated)
			return result < 0 ? -1 : 0;
	}
	if (search->output == 'j')
		weft_json_print(weft_json_for_path(entry->fts_path));
	else if (search->output == '0')
		fwrite(entry->fts_path, entry->fts_pathlen + 1, 1, stdout);
	else
		weft_print_line(entry->fts_path);
	return 0;
}

static int walk(const struct search *search, char *path)
{
	int fd = weft_file_open(path, path, O_PATH), error = 0;
	char *paths[2] = { path, NULL };
	FTSENT *entry;
	FTS *tree;

	if (fd < 0)
		return -1;
	close(fd);
	tree = weft_must(
		fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV | FTS_NOSTAT, NULL));
	while ((entry = fts_read(tree))) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
		    entry->fts_info == FTS_NS)
			error = weft_complain("%s: %s", entry->fts_path,
					      strerror(entry->fts_errno));
		else if (entry->fts_info != FTS_DP)
			error |= visit(search, entry);
		if (entry->fts_info == FTS_D && (__u64)entry->fts_level >= search->depth)
			fts_set(tree, entry, FTS_SKIP);
	}
	if (errno)
		error = weft_complain("%s: %m", path);
	fts_close(tree);
	return error;
}

static int add_test(struct search *search, int flag, bool negated, const char *word)
{
	struct test *test = &search->tests[search->nr_tests];
	const char *wanted;

	if (search->nr_tests++ == MAX_TESTS)
		return weft_complain("give at most %d tests", MAX_TESTS);
	*test = (struct test){ .flag = flag, .negated = negated, .text = optarg };
	wanted = parse_test(test);
	return wanted ? weft_complain("%s: '%s' should be %s", word, optarg, wanted) : 0;
}

/* Moves the paths to the front of @argv, and returns how many there are, or -1. */
static int parse(struct search *search, int argc, char **argv)
{
	int flag, count = 0, at = 1;
	bool negated = false;

	for (; (flag = weft_next_flag(argc, argv, &syntax)); at = optind) {
		bool negates = flag == 1 && !strcmp(optarg, "!");

		if (flag == 1 && !negates)
			argv[++count] = optarg;
		else if (flag == 'P' || flag == '0' || flag == 'j')
			search->output = flag;
		else if (flag == 'D' && !weft_parse_number(optarg, INT32_MAX, &search->depth))
			return weft_complain("--maxdepth: '%s' should be a number", optarg);
		else if (flag != 1 && flag != 'D' && add_test(search, flag, negated, argv[at]))
			return -1;
		negated = negates && !negated;
	}
	while (optind < argc)
		argv[++count] = argv[optind++];
	return count ?: weft_complain("give a path; see weft find --help");
}

int weft_find_files(int argc, char **argv)
{
	struct search search = { .depth = INT32_MAX, .now = time(NULL) };
	int count = parse(&search, argc, argv), status = EXIT_SUCCESS;

	if (count < 0)
		return WEFT_EXIT_USAGE;
	for (int i = 1; i <= count; i++)
		if (walk(&search, argv[i]))
			status = EXIT_FAILURE;
	if (search.output == 'j')
		weft_json_end();
	return status;
}
