// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/version.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/flags.h"

#define MAX_WORDS 64

int weft_print_version(void)
{
	return puts("weft " WEFT_VERSION) < 0;
}

int weft_misused(const char *command, const char *fault)
{
	weft_complain("%s; see weft %s --help", fault, command);
	return WEFT_EXIT_USAGE;
}

static struct option *add_words(struct option *to, const struct option *words)
{
	while (words && words->name)
		*to++ = *words++;
	return to;
}

int weft_next_flag(int argc, char **argv, const struct weft_syntax *syntax)
{
	struct option words[MAX_WORDS] = { 0 };
	int index = 0, flag;

	add_words(add_words(words, syntax->words), syntax->shared_words);
	if (optind < argc && !strcmp(argv[optind], "--version"))
		exit(weft_print_version());
	flag = (syntax->scan ?: getopt_long)(argc, argv, syntax->letters, words, &index);
	if (flag == WEFT_FLAG_HELP || flag == syntax->help_letter)
		exit(fputs(syntax->usage, stdout) < 0 || fflush(stdout));
	if (flag == WEFT_FLAG_LACKING)
		weft_complain("--%s is a flag of lfs that Weft lacks", words[index].name);
	if (flag == WEFT_FLAG_LACKING || flag == '?')
		exit(weft_misused(argv[0], "nothing was done"));
	return flag < 0 ? 0 : flag;
}
