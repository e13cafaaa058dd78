// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/flags.h"
#include "utils/weft/template.h"

static const struct weft_syntax syntax = {
	.usage =
		"usage: weft migrate [LAYOUT] [-v] FILE...\n"
		"Moves each file's data to a new layout. Its inode, times and contents stay.\n"
		"Programs that use it meanwhile wait, and then go on.\n"
		"\n"
		"  LAYOUT         the flags of weft setstripe; without any, the same striping on new OSTs\n"
		"  -v, --verbose  print each file once it has moved\n"
		"  -b, --block    does nothing: Weft always blocks\n"
		"\n"
		"Example: weft find /scratch --ost 3 --print0 | xargs -0 weft migrate -p flash\n",
	.letters = "bhv" WEFT_TEMPLATE_LETTERS,
	.help_letter = 'h',
	.shared_words = weft_template_words,
	.words = (const struct option[]){ { "block", no_argument, NULL, 'b' },
					  { "verbose", no_argument, NULL, 'v' },
					  { "help", no_argument, NULL, 'h' },
					  {} },
};

static int migrate(int fd, const char *path, struct weft_template *template)
{
	static struct weft_template same;
	static struct weft_layout layout;
	struct stat status;

	if (!fstat(fd, &status) && S_ISDIR(status.st_mode))
		return weft_complain(
			"%s: a directory has no data; give its files, as weft find lists them",
			path);
	if (template->described)
		return weft_template_send(template, fd, path, WEFT_IOC_MIGRATE);
	if (weft_layout_read(fd, path, &layout))
		return -1;
	weft_template_imitate(&same, &layout);
	return layout.origin == WEFT_LAYOUT_INLINE ?
		       0 :
		       weft_template_send(&same, fd, path, WEFT_IOC_MIGRATE);
}

int weft_migrate(int argc, char **argv)
{
	static struct weft_template template;
	int status = EXIT_SUCCESS, flag;
	bool verbose = false;

	weft_template_init(&template);
	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		if (flag == 'v')
			verbose = true;
		else if (flag != 'b' && weft_template_add(&template, flag, optarg))
			return WEFT_EXIT_USAGE;
	}
	if (optind == argc)
		return weft_misused(argv[0], "give a file");
	if (template.described && weft_template_finish(&template))
		return WEFT_EXIT_USAGE;
	if (weft_layout_starts_inline(template.bytes, template.writer.used))
		return weft_misused(argv[0], "-L mdt: data never goes back into the MDT");

	for (; optind < argc; optind++) {
		int fd = weft_file_open(argv[optind], argv[optind], O_RDONLY);

		if (fd < 0 || migrate(fd, argv[optind], &template)) {
			status = EXIT_FAILURE;
		} else if (verbose) {
			weft_print_line(argv[optind]);
			fflush(stdout);
		}
		if (fd >= 0)
			close(fd);
	}
	return status;
}
