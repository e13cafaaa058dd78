// SPDX-License-Identifier: GPL-2.0-or-later
/* mount.weft: the helper that mount(8) runs for "-t weft". */
#include <fcntl.h>
#include <getopt.h>
#include <libmount.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/version.h>

#include "lnetlike/user/wnet.h"
#include "utils/common/text.h"
#include "utils/mount/kernel.h"

#define KEY_DIRECTORY "/etc/weft"

static const char usage[] =
	"usage: mount.weft ADDRESS[,ADDRESS]:/FILESYSTEM[/SUBDIRECTORY] DIRECTORY [FLAG]...\n"
	"An ADDRESS is HOST[:PORT][@tcp|@rdma], with an IPv6 address in brackets.\n"
	"\n"
	"  -o OPTIONS    keyfile=PATH (default " KEY_DIRECTORY "/FILESYSTEM.key), nochecksum,\n"
	"                noprefetch, jobvar=NAME, and the generic options of mount(8)\n"
	"  -r, -w        the same as -o ro and -o rw\n"
	"  -f            check the source, the key and the directory, and do not mount\n"
	"  -s            go on without the options that the kernel refuses\n"
	"  -v            say what is mounted\n"
	"  -N NAMESPACE  mount in the mount namespace of this file\n"
	"\n"
	"Example: mount -t weft mgs1:/scratch /scratch\n";

struct arguments {
	const char *source;
	const char *namespace;
	char *options;
	bool fake, verbose, help;
};

static void append_options(struct arguments *args, const char *more)
{
	char *joined;

	if (asprintf(&joined, "%s,%s", args->options, more) < 0)
		joined = NULL;
	free(args->options);
	args->options = weft_must(joined);
}

static int parse_arguments(int argc, char **argv, struct arguments *args, struct weft_mount *mount)
{
	static const struct option long_flags[] = { { "help", no_argument, NULL, 'h' },
						    { "version", no_argument, NULL, 'V' },
						    {} };
	int flag;

	/* The leading '-' keeps flags after the operands working under POSIXLY_CORRECT. */
	while ((flag = getopt_long(argc, argv, "-fhnN:o:rst:vVw", long_flags, NULL)) != -1) {
		switch (flag) {
		case 1:
			if (mount->target)
				return weft_complain("%s: one argument too many", optarg);
			*(args->source ? &mount->target : &args->source) = optarg;
			break;
		case 'f':
			args->fake = true;
			break;
		case 'h':
			args->help = true;
			return 0;
		case 'V':
			exit(puts("mount.weft " WEFT_VERSION) < 0);
		case 'N':
			args->namespace = optarg;
			break;
		case 'o':
			append_options(args, optarg);
			break;
		case 'r':
		case 'w':
			append_options(args, flag == 'r' ? "ro" : "rw");
			break;
		case 's':
			mount->sloppy = true;
			break;
		case 'v':
			args->verbose = true;
			break;
		case 'n': /* there is no mtab to spare */
		case 't': /* nor a subtype */
			break;
		default:
			return weft_complain("see mount.weft --help");
		}
	}
	if (!mount->target || optind < argc)
		return weft_complain("give a source and a directory; see mount.weft --help");
	return 0;
}

static int read_key(struct weft_mount *mount)
{
	char usual[sizeof(KEY_DIRECTORY "/.key") + WNET_REALM_MAX];
	const char *path = mount->options.key_file ?: usual;
	const char *why;

	if (mount->options.has_key) {
		weft_complain(
			"warning: other users can see key= in the process list; use keyfile=");
		return 0;
	}
	snprintf(usual, sizeof(usual), KEY_DIRECTORY "/%s.key", mount->source.fs_name);
	if (wnet_key_read(path, mount->key, &why))
		return weft_complain("the key of filesystem '%s', %s: %s", mount->source.fs_name,
				     path, why);
	return 0;
}

static int enter_namespace(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int error = 0;

	if (fd < 0 || setns(fd, CLONE_NEWNS))
		error = weft_complain("cannot enter the mount namespace %s: %m", path);
	if (fd >= 0)
		close(fd);
	return error;
}

static int check_target(const char *target)
{
	struct statx status;

	if (statx(AT_FDCWD, target, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_TYPE, &status))
		return weft_complain("mount point %s: %m", target);
	if (!S_ISDIR(status.stx_mode))
		return weft_complain("mount point %s is not a directory", target);
	return 0;
}

/*
 * "mount -a" looks for fstab's host names in /proc/mounts, finds only addresses,
 * and would stack one more mount each time that it runs.
 */
static bool is_mounted(const struct weft_mount *mount)
{
	struct libmnt_table *table = mnt_new_table_from_file("/proc/self/mountinfo");
	char *target = realpath(mount->target, NULL);
	struct libmnt_fs *top = mnt_table_find_target(table, target, MNT_ITER_BACKWARD);
	bool mounted = top && mnt_fs_match_fstype(top, "weft") &&
		       mnt_fs_streq_srcpath(top, mount->source.numeric) &&
		       mnt_fs_match_options(top, mount->options.flags & MS_RDONLY ? "ro" : "rw");

	free(target);
	mnt_unref_table(table);
	return mounted;
}

/* If mount(8) has written a line of its own, an unmount removes only that one. */
static bool is_marked(const char *target)
{
	struct libmnt_table *table = weft_must(mnt_new_table());
	struct libmnt_fs *top = NULL;
	bool marked;

	if (!mnt_table_parse_mtab(table, NULL))
		top = mnt_table_find_target(table, target, MNT_ITER_BACKWARD);
	marked = top && mnt_fs_match_options(top, "_netdev");
	mnt_unref_table(table);
	return marked;
}

/*
 * systemd knows network filesystems by a list of types, or by _netdev in libmount's
 * table, under the source that the kernel has. Others it unmounts after the network.
 */
static void mark_as_remote(const struct weft_mount *mount)
{
	struct libmnt_update *update = weft_must(mnt_new_update());
	struct libmnt_fs *fs = weft_must(mnt_new_fs());
	char *target = realpath(mount->target, NULL);

	/* An initramfs may have nowhere to keep the table, and the mount is good without. */
	if (target && !is_marked(target) && !mnt_fs_set_target(fs, target) &&
	    !mnt_fs_set_fstype(fs, "weft") && !mnt_fs_set_source(fs, mount->source.numeric) &&
	    !mnt_fs_set_options(fs, "_netdev") && !mnt_update_set_fs(update, 0, NULL, fs))
		mnt_update_table(update, NULL);
	free(target);
	mnt_unref_fs(fs);
	mnt_free_update(update);
}

static void report(const char *subject, const char *outcome, const char *target)
{
	char *what = weft_escape(subject), *where = weft_escape(target);

	printf("mount.weft: %s %s on %s\n", what, outcome, where);
	free(what);
	free(where);
}

static int run(const struct arguments *args, struct weft_mount *mount)
{
	bool remount = mount->options.flags & MS_REMOUNT;
	int status = MNT_EX_SUCCESS;
	const char *why;

	if (!remount && weft_source_parse(&mount->source, args->source))
		return MNT_EX_USAGE;
	if (!remount && (weft_source_resolve(&mount->source, args->source) || read_key(mount)))
		return MNT_EX_FAIL;
	if (remount && mount->options.key_file &&
	    wnet_key_read(mount->options.key_file, mount->key, &why)) {
		weft_complain("the new key, %s: %s", mount->options.key_file, why);
		return MNT_EX_FAIL;
	}
	if (args->namespace && enter_namespace(args->namespace))
		return MNT_EX_SYSERR;
	if (check_target(mount->target))
		return MNT_EX_FAIL;

	if (!remount && strcmp(args->source, mount->source.numeric) && is_mounted(mount)) {
		report(mount->source.numeric, "is already mounted", mount->target);
		return MNT_EX_SUCCESS;
	}
	if (!args->fake)
		status = remount ? weft_kernel_remount(mount) : weft_kernel_mount(mount);
	if (!args->fake && !remount && status == MNT_EX_SUCCESS)
		mark_as_remote(mount);
	if (args->verbose && status == MNT_EX_SUCCESS)
		report(remount ? args->source : mount->source.numeric,
		       args->fake ? "would be mounted" : "is mounted", mount->target);
	return status;
}

int main(int argc, char **argv)
{
	struct arguments args = { .options = weft_must(strdup("defaults")) };
	struct weft_mount mount = {};
	int status;

	if (parse_arguments(argc, argv, &args, &mount))
		status = MNT_EX_USAGE;
	else if (args.help)
		status = fputs(usage, stdout) < 0 ? MNT_EX_SYSERR : MNT_EX_SUCCESS;
	else if (weft_options_parse(&mount.options, args.options))
		status = MNT_EX_USAGE;
	else
		status = run(&args, &mount);

	explicit_bzero(mount.key, sizeof(mount.key));
	weft_options_free(&mount.options);
	free(args.options);
	return status;
}
