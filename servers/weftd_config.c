// SPDX-License-Identifier: GPL-2.0-or-later
/* --config: weftd's long options and its directories, as lines of NAME = VALUE. */
#include <ctype.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/weftd.h"

#define MAX_FILE 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

/* Values point into the text, so this is kept for as long as weftd runs. */
static struct {
	const char *path;
	char text[2 * MAX_FILE]; /* UTF-16 grows by half at most */
	char *rest, **paths;
	unsigned int line;
} config;

/* Returns the size of the text in UTF-8, or -1. */
static ssize_t decode(char *bytes, size_t size)
{
	size_t room = sizeof(config.text);
	char *end = config.text;
	iconv_t converter;
	size_t result;

	if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) && memcmp(bytes, "\xfe\xff", 2))) {
		memcpy(config.text, bytes, size);
		return size;
	}
	converter = iconv_open("UTF-8", "UTF-16");
	if (converter == (iconv_t)-1)
		return -1;
	result = iconv(converter, &bytes, &size, &end, &room);
	iconv_close(converter);
	return result ? -1 : end - config.text;
}

/* Text that was copied from a web page has no-break spaces, which no message could show. */
static void make_spaces_plain(char *text)
{
	const char *from = text;

	while (*from) {
		bool no_break = !strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));

		*text++ = no_break ? ' ' : *from;
		from += no_break ? strlen(NO_BREAK_SPACE) : 1;
	}
	*text = 0;
}

static int load(const char *path)
{
	char bytes[MAX_FILE + 1];
	ssize_t size;
	FILE *file;
	int error;

	if (config.path)
		return weft_fail(-EINVAL, "--config can be given only once");
	file = fopen(path, "re");
	if (!file)
		return weft_fail(-errno, "cannot open %s: %m", path);
	size = fread(bytes, 1, sizeof(bytes), file);
	error = ferror(file) ? errno : 0;
	fclose(file);
	if (error)
		return weft_fail(-error, "cannot read %s: %s", path, strerror(error));
	if (size > MAX_FILE)
		return weft_fail(-EFBIG, "%s is larger than %d bytes", path, MAX_FILE);
	size = decode(bytes, size);
	if (size != (ssize_t)strlen(config.text))
		return weft_fail(-EILSEQ, "%s does not read as text: save it as UTF-8", path);
	make_spaces_plain(config.text);
	config.path = path;
	config.rest = config.text;
	if (!strncmp(config.rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		config.rest += strlen(BYTE_ORDER_MARK);
	return 0;
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = 0;
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static char *next_line(void)
{
	char *line = config.rest, *end = line + strcspn(line, "\r\n");

	config.rest = *end ? end + 1 + !strncmp(end, "\r\n", 2) : NULL;
	config.line++;
	*end = 0;
	return trim(line);
}

/* Takes off quotes and a comment. NULL if a quote is not closed, or more follows it. */
static char *bare_value(char *text)
{
	char *end;

	if (*text == '"' || *text == '\'') {
		end = strchr(text + 1, *text);
		if (!end)
			return NULL;
		*end = 0;
		end = trim(end + 1);
		return *end && *end != '#' ? NULL : text + 1;
	}
	for (end = text; *end; end++)
		if (*end == '#' && (end == text || isspace((unsigned char)end[-1])))
			break;
	*end = 0;
	return trim(text);
}

static int refuse(const char *name, const char *fault)
{
	return weft_fail(-EINVAL, "%s, line %u: '%s' %s", config.path, config.line, name, fault);
}

static void add_path(struct weftd *weftd, char *path)
{
	config.paths = weft_realloc(config.paths, weftd->nr_paths + 1, sizeof(*config.paths));
	config.paths[weftd->nr_paths++] = path;
	weftd->paths = config.paths;
}

/* Returns the line's option and sets optarg, or 0 if nothing is left to do, or an error. */
static int parse_line(struct weftd *weftd, char *line, const struct option *option)
{
	char *name, *value = line;

	if (!*line || *line == '#' || *line == ';')
		return 0;
	name = trim(strsep(&value, "="));
	if (!value)
		return refuse(name, "is not of the form NAME = VALUE");
	value = bare_value(trim(value));
	if (!value)
		return refuse(name, "has a quote that does not end its value");
	if (!*value)
		return refuse(name, "has no value");
	if (!strcasecmp(name, "target")) {
		add_path(weftd, value);
		return 0;
	}
	while (option->name && strcasecmp(name, option->name))
		option++;
	if (!option->name || option->val == 'h' || option->val == WEFTD_CONFIG)
		return refuse(name, "is no setting: those are target, and the options in --help");
	optarg = value;
	if (option->has_arg || !strcasecmp(value, "yes"))
		return option->val;
	return strcasecmp(value, "no") ? refuse(name, "is either yes or no") : 0;
}

int weftd_next_option(struct weftd *weftd, int argc, char **argv, const struct option *options,
		      const char *usage)
{
	int option = 0;

	while (!option) {
		if (config.rest) {
			option = parse_line(weftd, next_line(), options);
			continue;
		}
		option = weft_next_option(argc, argv, options, usage);
		if (!option)
			break;
		if (option == WEFTD_CONFIG)
			option = load(optarg);
	}
	if (option < 0)
		exit(WEFT_EXIT_USAGE);
	while (!option && optind < argc)
		add_path(weftd, argv[optind++]);
	return option;
}
