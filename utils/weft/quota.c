// SPDX-License-Identifier: GPL-2.0-or-later
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/number.h"
#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"
#include "utils/weft/owner.h"

#define NO_TYPE WEFT_QUOTA_TYPES
#define MAX_GRACE (1ULL << 40)

static const struct option owner_words[] = {
	{ "user", optional_argument, NULL, 'u' },      { "group", optional_argument, NULL, 'g' },
	{ "projid", optional_argument, NULL, 'p' },    { "times", no_argument, NULL, 't' },
	{ "help", no_argument, NULL, WEFT_FLAG_HELP }, {},
};

static const struct weft_syntax show_syntax = {
	.usage =
		"usage: weft quota [-h] [-q] [--json] [-u USER | -g GROUP | -p PROJECT] PATH\n"
		"       weft quota -t {-u | -g | -p} [--json] PATH\n"
		"Without an owner, shows the caller's user and group. A * marks usage at or past a limit.\n"
		"\n"
		"  -h, --human-readable  sizes such as 1.5G, in place of KiB\n"
		"  -q, --quiet           no headings\n"
		"  -t, --times           how long a soft limit may be passed\n"
		"\n"
		"Example: weft quota -h -g physics /scratch\n",
	.letters = "g::hp::qtu::",
	.shared_words = owner_words,
	.words = (const struct option[]){ { "human-readable", no_argument, NULL, 'h' },
					  { "quiet", no_argument, NULL, 'q' },
					  { "json", no_argument, NULL, 'j' },
					  {} },
};

static const struct weft_syntax set_syntax = {
	.usage =
		"usage: weft setquota {-u USER | -g GROUP | -p PROJECT} LIMIT... PATH\n"
		"       weft setquota -t {-u | -g | -p} [-b TIME] [-i TIME] PATH\n"
		"Zero removes a limit, and one that is not given stays.\n"
		"\n"
		"  -b, --block-softlimit SIZE   in KiB, or such as 10G\n"
		"  -B, --block-hardlimit SIZE\n"
		"  -i, --inode-softlimit COUNT\n"
		"  -I, --inode-hardlimit COUNT\n"
		"  -t, --times                  how long soft limits may be passed: seconds, or such as 1w3d\n"
		"\n"
		"Example: weft setquota -u ada -b 9T -B 10T -I 1M /scratch\n",
	.letters = "b:B:g::hi:I:p::tu::",
	.help_letter = 'h',
	.shared_words = owner_words,
	.words = (const struct option[]){ { "block-softlimit", required_argument, NULL, 'b' },
					  { "block-hardlimit", required_argument, NULL, 'B' },
					  { "inode-softlimit", required_argument, NULL, 'i' },
					  { "inode-hardlimit", required_argument, NULL, 'I' },
					  { "block-grace", required_argument, NULL, 'b' },
					  { "inode-grace", required_argument, NULL, 'i' },
					  {} },
};

static const struct kind {
	const char *word, *label, *id_label;
} kinds[] = { { "user", "usr", "uid" }, { "group", "grp", "gid" }, { "project", "prj", "pid" } };

static const char time_units[] = "wdhms";
static const unsigned int unit_seconds[] = { 7 * 86400, 86400, 3600, 60, 1 };

struct request {
	enum weft_quota_type type;
	const char *owner, *path;
	__u64 id;
	bool times, human, quiet, json;
	const char *limits[2][WEFT_RESOURCES]; /* soft, then hard */
};

/* As in lfs, the owner may stand anywhere before the path. Returns a fault, or NULL. */
static const char *parse(int argc, char **argv, const struct weft_syntax *syntax,
			 struct request *request)
{
	static const char type_flags[] = "ugp";
	int flag;

	*request = (struct request){ .type = NO_TYPE };
	while ((flag = weft_next_flag(argc, argv, syntax))) {
		if (strchr(type_flags, flag) && request->type != NO_TYPE)
			return "give only one of -u, -g and -p";
		if (strchr(type_flags, flag)) {
			request->type = strchr(type_flags, flag) - type_flags;
			request->owner = optarg;
		}
		if (strchr("bBiI", flag))
			request->limits[!!isupper(flag)][tolower(flag) == 'i'] = optarg;
		request->times |= flag == 't';
		request->human |= flag == 'h';
		request->quiet |= flag == 'q';
		request->json |= flag == 'j';
	}
	if (argc - optind == 2 && request->type != NO_TYPE && !request->owner)
		request->owner = argv[optind++];
	if (argc - optind != 1)
		return "give one path on the filesystem";
	request->path = argv[optind];
	if (request->times && (request->owner || request->type == NO_TYPE))
		return "-t takes one of -u, -g and -p, and no name: the times are the same for all";
	if (request->owner && !weft_parse_owner(request->owner, request->type, &request->id)) {
		weft_complain("there is no %s '%s'", kinds[request->type].word, request->owner);
		return "give a name that exists, or a number";
	}
	return NULL;
}

static const char *format_time(__u64 seconds, char text[40])
{
	char *end = text;

	for (int i = 0; time_units[i]; seconds %= unit_seconds[i++])
		if (seconds >= unit_seconds[i])
			end += sprintf(end, "%llu%c", seconds / unit_seconds[i], time_units[i]);
	return end == text ? "expired" : text;
}

static bool parse_time(const char *text, __u64 *seconds)
{
	__u64 count;

	for (*seconds = 0; (text = weft_scan_number(text, MAX_GRACE, &count));) {
		const char *unit =
			strchr(time_units, *text ? tolower((unsigned char)*text++) : 's');

		if (!unit)
			return false;
		*seconds += count * unit_seconds[unit - time_units];
		if (!*text || *seconds > MAX_GRACE)
			return *seconds && *seconds <= MAX_GRACE;
	}
	return false;
}

static void set_amount(struct libscols_line *line, int column, __le64 amount, const char *mark,
		       enum weft_resource resource, bool human)
{
	__u64 value = le64_to_cpu(amount);
	char text[WEFT_SIZE_TEXT];

	if (resource == WEFT_BYTES && human)
		weft_table_set(line, column, "%s%s", weft_format_size(value, text), mark);
	else
		weft_table_set(line, column, "%llu%s",
			       resource == WEFT_BYTES ? (value + 1023) / 1024 : value, mark);
}

static void print_table(const struct request *request, const struct weft_quota *quota)
{
	const struct weft_column columns[] = {
		{ "Filesystem", true }, { request->human ? "used" : "kbytes", true },
		{ "quota", true },	{ "limit", true },
		{ "grace", true },	{ "files", true },
		{ "quota", true },	{ "limit", true },
		{ "grace", true },	{},
	};
	struct libscols_table *table = weft_table_new(columns);
	struct libscols_line *line = weft_must(scols_table_new_line(table, NULL));
	char *name = weft_owner_name(quota->type, le32_to_cpu(quota->id)), text[40];
	__u64 now = time(NULL);

	weft_table_set(line, 0, "%s", request->path);
	for (int resource = 0, column = 1; resource < WEFT_RESOURCES; resource++) {
		const struct weft_quota_figures *figures = &quota->of[resource];
		bool over = figures->due || (figures->hard && le64_to_cpu(figures->used) >=
								      le64_to_cpu(figures->hard));
		__u64 due = le64_to_cpu(figures->due);

		set_amount(line, column++, figures->used, over ? "*" : "", resource,
			   request->human);
		set_amount(line, column++, figures->soft, "", resource, request->human);
		set_amount(line, column++, figures->hard, "", resource, request->human);
		weft_table_set(line, column++, "%s",
			       due ? format_time(due > now ? due - now : 0, text) : "-");
	}
	if (!request->quiet)
		printf("Disk quotas for %s %s (%s %u):\n", kinds[quota->type].label, name,
		       kinds[quota->type].id_label, le32_to_cpu(quota->id));
	scols_table_enable_noheadings(table, request->quiet);
	weft_table_print(table);
	free(name);
}

static json_t *figures_json(const struct weft_quota_figures *figures)
{
	return weft_must(json_pack(
		"{s:I, s:I, s:I, s:o, s:I}", "used", (json_int_t)le64_to_cpu(figures->used), "soft",
		(json_int_t)le64_to_cpu(figures->soft), "hard",
		(json_int_t)le64_to_cpu(figures->hard), "due",
		figures->due ? json_integer(le64_to_cpu(figures->due)) : json_null(), "grace",
		(json_int_t)le64_to_cpu(figures->grace)));
}

static int show(int fd, const struct request *request, enum weft_quota_type type)
{
	__u32 own = type == WEFT_QUOTA_USER ? geteuid() : type == WEFT_QUOTA_GROUP ? getegid() : 0;
	struct weft_quota quota = { .id = cpu_to_le32(request->owner ? request->id : own),
				    .type = type };
	char texts[WEFT_RESOURCES][40];

	if (ioctl(fd, WEFT_IOC_GET_QUOTA, &quota))
		return errno == EPERM ?
			       weft_complain("only root can see the quota of another %s",
					     kinds[type].word) :
			       weft_complain("%s: cannot read the quota: %m", request->path);
	if (request->json)
		weft_json_print(
			weft_must(json_pack("{s:s, s:I, s:o, s:o}", "type", kinds[type].word, "id",
					    (json_int_t)le32_to_cpu(quota.id), "bytes",
					    figures_json(&quota.of[WEFT_BYTES]), "inodes",
					    figures_json(&quota.of[WEFT_INODES]))));
	else if (request->times)
		printf("Block grace time: %s; Inode grace time: %s\n",
		       format_time(le64_to_cpu(quota.of[WEFT_BYTES].grace), texts[WEFT_BYTES]),
		       format_time(le64_to_cpu(quota.of[WEFT_INODES].grace), texts[WEFT_INODES]));
	else
		print_table(request, &quota);
	return 0;
}

int weft_quota(int argc, char **argv)
{
	struct request request;
	const char *fault = parse(argc, argv, &show_syntax, &request);
	int fd, error;

	if (!fault && request.type == WEFT_QUOTA_PROJECT && !request.owner && !request.times)
		fault = "-p needs a project's number";
	if (fault)
		return weft_misused(argv[0], fault);
	fd = weft_file_open(request.path, request.path, O_RDONLY);
	if (fd < 0)
		return EXIT_FAILURE;
	if (request.type == NO_TYPE)
		error = show(fd, &request, WEFT_QUOTA_USER) ?: show(fd, &request, WEFT_QUOTA_GROUP);
	else
		error = show(fd, &request, request.type);
	if (request.json)
		weft_json_end();
	close(fd);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int parse_limit(const char *text, enum weft_resource resource, __le64 *limit)
{
	__u64 value;

	if (resource == WEFT_BYTES && weft_parse_number(text, (WEFT_QUOTA_MAX - 1) >> 10, &value))
		value <<= 10;
	else if ((resource == WEFT_BYTES && !text[strspn(text, "0123456789")]) ||
		 !weft_parse_size(text, WEFT_QUOTA_MAX - 1, &value))
		return weft_complain(
			"'%s' should be a whole number below 4E, such as 500000 or 10G", text);
	*limit = cpu_to_le64(value);
	return 0;
}

static int describe(const struct request *request, struct weft_quota *quota)
{
	for (int resource = 0; resource < WEFT_RESOURCES; resource++) {
		const char *soft = request->limits[0][resource],
			   *hard = request->limits[1][resource];
		struct weft_quota_figures *figures = &quota->of[resource];
		__u64 seconds = 0;

		if (request->times && hard)
			return weft_complain("-t takes -b and -i, and no hard limit");
		if (request->times && soft && !parse_time(soft, &seconds))
			return weft_complain(
				"'%s' should be a time above zero, such as 3600 or 1w3d", soft);
		if (!request->times && ((soft && parse_limit(soft, resource, &figures->soft)) ||
					(hard && parse_limit(hard, resource, &figures->hard))))
			return -1;
		figures->grace = cpu_to_le64(seconds);
		if (soft)
			quota->set |= request->times ? WEFT_QUOTA_SET_GRACE(resource) :
						       WEFT_QUOTA_SET_SOFT(resource);
		if (hard)
			quota->set |= WEFT_QUOTA_SET_HARD(resource);
	}
	return quota->set ? 0 : weft_complain("give a limit: -b, -B, -i or -I");
}

int weft_setquota(int argc, char **argv)
{
	struct request request;
	const char *fault = parse(argc, argv, &set_syntax, &request);
	struct weft_quota quota = { .id = cpu_to_le32(request.id), .type = request.type };
	int fd, error;

	if (!fault && !request.times && !request.id)
		fault = request.owner ? "id 0 has no limits" :
					"give -u USER, -g GROUP or -p PROJECT";
	if (fault)
		return weft_misused(argv[0], fault);
	if (describe(&request, &quota))
		return WEFT_EXIT_USAGE;
	fd = weft_file_open(request.path, request.path, O_RDONLY);
	if (fd < 0)
		return EXIT_FAILURE;
	error = ioctl(fd, WEFT_IOC_SET_QUOTA, &quota) ? errno : 0;
	close(fd);
	if (error == EPERM || error == EACCES)
		weft_complain("only root can set quotas, on a mount with a full key");
	else if (error == EINVAL)
		weft_complain("the soft limit would be above the hard one");
	else if (error)
		weft_complain("%s: cannot set the quota: %s", request.path, strerror(error));
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
