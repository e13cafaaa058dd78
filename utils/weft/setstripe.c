// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/flags.h"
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
	"  -p, --pool POOL           only OSTs of this pool\n"
	"  -L, --layout mdt          for the first component: a file stays in the MDT up to 64K\n"
	"  -E, --component-end END   begin a component that ends at END; the last one's is eof\n"
	"  -d, --delete              remove a directory's default\n"
	"\n"
	"Example: weft setstripe -E 64K -L mdt -E 1G -c 4 -E eof -c -1 -p flash runs/\n";

static const struct weft_syntax syntax = {
	.usage = usage,
	.letters = "dh" WEFT_TEMPLATE_LETTERS,
	.help_letter = 'h',
	.shared_words = weft_template_words,
	.words = (const struct option[]){ { "delete", no_argument, NULL, 'd' },
					  { "help", no_argument, NULL, 'h' },
					  {} },
};

/* The file gets its name last, so nobody sees it without its layout, or after a refusal. */
static int create_in(int directory, const char *path, struct weft_template *template)
{
	int fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	char link[32];
	int error;

	if (fd < 0)
		return weft_complain("%s: %m", path);
	error = weft_template_send(template, fd, path, WEFT_IOC_SET_LAYOUT);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!error && linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		error = weft_complain("%s: %m", path);
	close(fd);
	return error;
}

static int create(const char *path, struct weft_template *template)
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
static int apply(const char *path, struct weft_template *template)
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
	error = weft_template_send(template, fd, path, WEFT_IOC_SET_LAYOUT);
	close(fd);
	return error;
}

int weft_setstripe(int argc, char **argv)
{
	static struct weft_template template;
	int status = EXIT_SUCCESS, flag;
	bool deleting = false;

	weft_template_init(&template);
	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		if (flag == 'd')
			deleting = true;
		else if (weft_template_add(&template, flag, optarg))
			return WEFT_EXIT_USAGE;
	}
	if (optind == argc || deleting == template.described)
		return weft_misused(argv[0], "give a layout or -d, and a path");
	if (!deleting && weft_template_finish(&template))
		return WEFT_EXIT_USAGE;

	for (; optind < argc; optind++)
		if (apply(argv[optind], &template))
			status = EXIT_FAILURE;
	return status;
}
