// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/template.h"

static const char usage[] =
	"usage: weft setstripe [STRIPING] PATH...\n"
	"       weft setstripe -E END [STRIPING] [-E END [STRIPING]]... PATH...\n"
	"       weft setstripe -d DIRECTORY...\n"
	"\n"
	"  -c, --stripe-count COUNT  how many OSTs, or -1 for all (default 1)\n"
	"  -S, --stripe-size SIZE    a multiple of 64K (default 1M)\n"
	"  -i, --stripe-index INDEX  the first OST, or -1 for any (the default)\n"
	"  -o, --ost LIST            exactly these OSTs, such as 0,2,4-7\n"
	"  -E, --component-end END   begin a component that ends at END; the last one's is eof\n"
	"  -d, --delete              remove a directory's default\n";

static const struct option flags[] = {
	{ "stripe-count", required_argument, NULL, 'c' },
	{ "stripe-size", required_argument, NULL, 'S' },
	{ "stripe-index", required_argument, NULL, 'i' },
	{ "ost", required_argument, NULL, 'o' },
	{ "ost-list", required_argument, NULL, 'o' },
	{ "component-end", required_argument, NULL, 'E' },
	{ "comp-end", required_argument, NULL, 'E' },
	{ "delete", no_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

static int set_layout(int fd, const char *path, const struct weft_template *template)
{
	struct weft_ioc_layout request = {
		.buffer = (uintptr_t) template->bytes,
		.size = template->writer.used,
	};

	if (!ioctl(fd, WEFT_IOC_SET_LAYOUT, &request))
		return 0;
	switch (errno) {
	case EEXIST:
		return weft_complain("%s: the file has held data, so its layout is fixed", path);
	case ENODEV:
		return weft_complain(
			"%s: the layout names an OST that the filesystem does not have", path);
	case EPERM:
		return weft_complain("%s: only its owner can set its layout", path);
	default:
		return weft_complain("%s: cannot set the layout: %m", path);
	}
}

/* The file gets its name last, so nobody sees it without its layout, or after a refusal. */
static int create_in(int directory, const char *path, const struct weft_template *template)
{
	int fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	char link[32];
	int error;

	if (fd < 0)
		return weft_complain("%s: %m", path);
	error = set_layout(fd, path, template);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!error && linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		error = weft_complain("%s: %m", path);
	close(fd);
	return error;
}

static int create(const char *path, const struct weft_template *template)
{
	char *copy = weft_must(strdup(path));
	int directory = weft_file_open(dirname(copy), path, O_PATH);
	int error;

	free(copy);
	if (directory < 0)
		return -1;
	error = create_in(directory, path, template);
	close(directory);
	return error;
}

/* An empty template removes a directory's default. */
static int apply(const char *path, const struct weft_template *template)
{
	struct stat status;
	int error, fd;

	if (stat(path, &status)) {
		if (errno == ENOENT && template->writer.used)
			return create(path, template);
		return weft_complain("%s: %m", path);
	}
	if (!template->writer.used && !S_ISDIR(status.st_mode))
		return weft_complain("%s: -d is for directories", path);

	fd = weft_file_open(path, path, S_ISDIR(status.st_mode) ? O_RDONLY : O_WRONLY);
	if (fd < 0)
		return -1;
	error = set_layout(fd, path, template);
	close(fd);
	return error;
}

int weft_setstripe(int argc, char **argv)
{
	static struct weft_template template;
	int status = EXIT_SUCCESS, flag;
	bool deleting = false;

	weft_template_init(&template);
	while ((flag = getopt_long(argc, argv, "c:dE:hi:o:S:", flags, NULL)) != -1) {
		if (flag == 'h')
			return fputs(usage, stdout) < 0;
		if (flag == 'd')
			deleting = true;
		else if (flag == '?' || weft_template_add(&template, flag, optarg))
			return WEFT_EXIT_USAGE;
	}
	if (optind == argc || deleting == template.described) {
		weft_complain("give a layout or -d, and a path; see weft setstripe --help");
		return WEFT_EXIT_USAGE;
	}
	if (!deleting && weft_template_finish(&template))
		return WEFT_EXIT_USAGE;

	for (; optind < argc; optind++)
		if (apply(argv[optind], &template))
			status = EXIT_FAILURE;
	return status;
}
