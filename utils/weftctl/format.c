// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/kinds.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/mgt/etcd_setup.h"
#include "utils/common/number.h"
#include "utils/weftctl/admin.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/etcd.h"
#include "utils/weftctl/format.h"
#include "utils/weftctl/paths.h"
#include "utils/weftctl/target_name.h"

static const char usage[] =
	"Usage: weftctl format --fs NAME --mgt --mdt DIR\n"
	"       weftctl format --fs NAME --mgt [--mdt] --etcd URL,... DIR\n"
	"       weftctl format --fs NAME --mdt --mgs ADDR [--index N] DIR\n"
	"       weftctl format --fs NAME --ost --mgs ADDR [--index N | --replace N] DIR\n"
	"       weftctl format --fs NAME --mgs ADDR --replica-of TARGET DIR\n"
	"Makes an empty or new directory a target of the filesystem NAME.\n\n"
	"  --mgt       it holds the cluster map\n"
	"  --mdt       it holds names and inodes; without --mgt it needs --mgs\n"
	"  --ost       it holds file data\n"
	"  --mgs ADDR  the weftd with the MGT: HOST[:PORT][@tcp|@rdma], or several with commas\n"
	"  --index N   its number. Default: the lowest free one, when it first starts\n"
	"  --replace N it takes the place of OST N, which is lost. This asks the MGS\n"
	"  --key FILE  for that. Default: /etc/weft/NAME.key\n"
	"  --replica-of TARGET  it becomes one more copy of that target, such as OST3 or MDT0\n"
	"\nAn MGT can keep its map in etcd. If the map is there already, this directory\n"
	"makes one more MGS.\n" WEFTCTL_ETCD_USAGE
	"\nExample: weftctl format --fs scratch --ost --mgs 192.0.2.1 /srv/d0\n";

struct arguments {
	const char *fs, *mgs, *index, *key, *replica_of;
	bool replaces;
	unsigned int kinds;
	struct weftctl_etcd_options etcd;
};

static void parse_options(struct arguments *arguments, int argc, char **argv)
{
	static const struct option options[] = {
		{ "fs", required_argument, NULL, 'f' },
		{ "mgt", no_argument, NULL, WEFT_MGT },
		{ "mdt", no_argument, NULL, WEFT_MDT },
		{ "ost", no_argument, NULL, WEFT_OST },
		{ "mgs", required_argument, NULL, 'm' },
		{ "index", required_argument, NULL, 'i' },
		{ "replace", required_argument, NULL, 'r' },
		{ "replica-of", required_argument, NULL, 'R' },
		{ "key", required_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		/* Scripts may abbreviate --replace, and --replica-of would make these ambiguous. */
		{ "r", required_argument, NULL, 'r' },
		{ "re", required_argument, NULL, 'r' },
		{ "rep", required_argument, NULL, 'r' },
		{ "repl", required_argument, NULL, 'r' },
		{},
	};
	int option;

	while ((option = weftctl_etcd_option(&arguments->etcd, argc, argv, options, usage))) {
		if (option == 'f')
			arguments->fs = optarg;
		else if (option == 'm')
			arguments->mgs = optarg;
		else if (option == 'i' || option == 'r')
			arguments->index = optarg;
		else if (option == 'R')
			arguments->replica_of = optarg;
		else if (option == 'k')
			arguments->key = optarg;
		else
			arguments->kinds |= 1U << option;
		arguments->replaces = option == 'r' || (arguments->replaces && option != 'i');
	}
}

static const char *arguments_fault(const struct arguments *arguments)
{
	bool has_mgt = arguments->kinds & 1U << WEFT_MGT;

	if (!arguments->fs)
		return "format needs --fs, the filesystem's name";
	if (arguments->replica_of && (has_mgt || arguments->index))
		return "--replica-of goes with none of --mgt, --index and --replace";
	if (!arguments->kinds && !arguments->replica_of)
		return "format needs --mgt, --mdt or --ost, or --replica-of";
	if (arguments->kinds & 1U << WEFT_OST && arguments->kinds != 1U << WEFT_OST)
		return "an OST needs a directory of its own, without --mgt or --mdt";
	if (arguments->replaces && arguments->kinds != 1U << WEFT_OST)
		return "--replace is for an OST; restore an MGT or an MDT from a backup";
	if (!has_mgt && arguments->etcd.urls)
		return "--etcd is for an MGT";
	if (has_mgt && arguments->mgs)
		return "--mgs does not go with --mgt, which makes this the MGS";
	if (!has_mgt && !arguments->mgs)
		return "format needs --mgs, the address of the weftd that has the MGT";
	return NULL;
}

int weftctl_parse_index(const char *text, unsigned int *index)
{
	__u64 number;

	if (!weft_parse_number(text, WEFT_MAX_INDEX, &number))
		return weft_fail(-EINVAL, "--index '%s': an index is a number from 0 to %u", text,
				 WEFT_MAX_INDEX);
	*index = number;
	return 0;
}

static int parse_index(const char *text, struct weft_label *label)
{
	bool has_mgt = weft_label_has(label, WEFT_MGT);
	unsigned int index = 0;

	label->index = has_mgt ? 0 : WEFT_ANY_INDEX;
	if (!text)
		return 0;
	if (weftctl_parse_index(text, &index))
		return -EINVAL;
	if (index && has_mgt)
		return weft_fail(-EINVAL,
				 "--index '%s': an MGT, and an MDT beside it, have index 0", text);
	label->index = index;
	return 0;
}

static int parse_original(const char *text, struct weft_label *label)
{
	uint32_t target;

	if (weftctl_parse_target(label->fs, text, &target, NULL))
		return -EINVAL;
	if (label->kinds & ~(1U << WEFT_TARGET_KIND(target)))
		return weft_fail(-EINVAL, "--replica-of '%s': that is a target of another kind",
				 text);
	label->kinds = 1U << WEFT_TARGET_KIND(target);
	label->index = WEFT_TARGET_INDEX(target);
	label->is_replica = true;
	return 0;
}

int weftctl_check_mgs(const char *text)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	int count, i;

	if (strlen(text) > WEFT_MGS_TEXT_MAX)
		return weft_fail(-EINVAL, "--mgs is longer than 1023 bytes");
	count = weft_addrs_resolve("--mgs", text, addrs, WNET_MAX_ADDRS);
	for (i = 0; i < count; i++)
		if (!addrs[i].port || weft_ip_is_any(addrs[i].ip))
			return weft_fail(-EINVAL,
					 "--mgs '%s': a host or port of zero is for listening",
					 text);
	return count < 0 ? count : 0;
}

static int make_label(const struct arguments *arguments, struct weft_label *label)
{
	const char *fault = arguments_fault(arguments);

	if (fault)
		return weft_fail(-EINVAL, "%s (see --help)", fault);
	fault = weft_fs_name_fault(arguments->fs);
	if (fault)
		return weft_fail(-EINVAL, "--fs '%s': %s", arguments->fs, fault);
	*label = (struct weft_label){ .kinds = arguments->kinds };
	snprintf(label->fs, sizeof(label->fs), "%s", arguments->fs);
	snprintf(label->mgs, sizeof(label->mgs), "%s", arguments->mgs ?: "");
	weft_random(label->uuid, sizeof(label->uuid));
	if (weft_label_has(label, WEFT_MGT))
		weft_random(label->fs_uuid, sizeof(label->fs_uuid));
	if (weftctl_etcd_place(&arguments->etcd, &label->etcd))
		return -EINVAL;
	if (arguments->replica_of ? parse_original(arguments->replica_of, label) :
				    parse_index(arguments->index, label))
		return -EINVAL;
	return arguments->mgs ? weftctl_check_mgs(arguments->mgs) : 0;
}

static int check_empty(const char *path)
{
	char *label = weft_path(path, WEFT_LABEL_FILE);
	bool formatted = !access(label, F_OK);
	const struct dirent *entry;
	DIR *directory;
	int error = 0;

	free(label);
	if (formatted)
		return weft_fail(-EEXIST, "%s is already formatted, and is left as it is", path);
	directory = opendir(path);
	if (!directory)
		return weft_fail(-errno, "cannot read %s: %m", path);
	/* cppcheck-suppress readdirCalled */
	while (!error && (entry = readdir(directory)))
		if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..") &&
		    strcmp(entry->d_name, "lost+found"))
			error = weft_fail(-ENOTEMPTY, "%s is not empty: it has '%s'", path,
					  entry->d_name);
	closedir(directory);
	return error;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static int fill(enum weft_target_kind kind, const char *path, const struct weft_label *label,
		struct weftctl_source *source)
{
	if (!source)
		return weft_ops_of(kind)->format(path, label);
	source->kind = kind;
	source->more_follow = label->kinds >> kind > 1;
	return weft_ops_of(kind)->restore(path, &source->base);
}

/* The label comes last. After a failure, only what was made here is removed. */
static int format_from(enum weft_target_kind kind, const char *directory,
		       const struct weft_label *label, struct weftctl_source *source)
{
	char *path;
	int error;

	if (kind > WEFT_OST) {
		error = weft_sync_directory(directory);
		if (error)
			return weft_fail(error, "cannot sync %s: %s", directory, strerror(-error));
		return weft_label_create(directory, label);
	}
	if (!weft_label_has(label, kind))
		return format_from(kind + 1, directory, label, source);
	path = weft_path(directory, weft_ops_of(kind)->subdirectory);
	if (mkdir(path, 0700)) {
		error = weft_fail(-errno, "cannot make %s: %m", path);
	} else {
		error = fill(kind, path, label, source) ?:
				format_from(kind + 1, directory, label, source);
		if (error)
			nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	}
	free(path);
	return error;
}

/* If this fails after it has made the map, the next try joins that. */
static int format_with_etcd(const char *directory, struct weft_label label)
{
	int joined = weft_mgt_etcd_join(&label);
	int error = joined < 0 ? joined : format_from(WEFT_MGT, directory, &label, NULL);

	if (!error && joined)
		printf("%s joins filesystem %s, whose map is already in etcd\n", directory,
		       label.fs);
	return error;
}

int weftctl_make_target(const char *path, const struct weft_label *label,
			struct weftctl_source *source)
{
	int lock = weftctl_make_directory(path) ?: weft_label_lock(path), error;

	if (lock < 0)
		return lock;
	error = check_empty(path);
	if (!error)
		error = weft_label_has_etcd(label) ? format_with_etcd(path, *label) :
						     format_from(WEFT_MGT, path, label, source);
	close(lock);
	return error;
}

/* The MGT knows a target by its UUID. */
static int take_place(const struct arguments *arguments, struct weft_label *label)
{
	struct weftctl_admin admin = { .name = arguments->fs,
				       .mgs = arguments->mgs,
				       .key = arguments->key };
	int status = weftctl_admin_open(&admin);
	const struct weftctl_target *old =
		weftctl_find_target(&admin, WEFT_TARGET(WEFT_OST, label->index));

	if (old && old->entry.members.count) {
		status = weft_fail(
			EXIT_FAILURE,
			"OST%u has replicas: see weftctl failover --force, or if all are lost, weftctl replica remove --force",
			label->index);
	} else if (old && old->error) {
		memcpy(label->uuid, old->entry.uuid, WEFT_UUID_SIZE);
		memcpy(label->fs_uuid, admin.survey.map.uuid, WEFT_UUID_SIZE);
	} else if (!status) {
		status = weft_fail(EXIT_FAILURE,
				   old ? "OST%u is up, so it is not lost" :
					 "the filesystem has no OST%u",
				   label->index);
	}
	weftctl_admin_close(&admin);
	return status;
}

int weftctl_format(int argc, char **argv)
{
	struct arguments arguments = {};
	struct weft_label label;

	parse_options(&arguments, argc, argv);
	if (make_label(&arguments, &label))
		return WEFT_EXIT_USAGE;
	if (argc - optind != 1)
		return weft_fail(WEFT_EXIT_USAGE, "format takes one directory (see --help)");
	if (arguments.replaces && take_place(&arguments, &label))
		return EXIT_FAILURE;
	return weftctl_make_target(argv[optind], &label, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
