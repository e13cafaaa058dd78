// SPDX-License-Identifier: GPL-2.0-or-later
#include <libmount.h>
#include <stdlib.h>
#include <string.h>

#include "utils/common/text.h"
#include "utils/mount/options.h"
#include "utils/mount/source.h"

static char *copy_unquoted(const char *value, size_t size)
{
	if (!value)
		return NULL;
	if (size >= 2 && value[0] == '"' && value[size - 1] == '"')
		return weft_must(strndup(value + 1, size - 2));
	return weft_must(strndup(value, size));
}

/* Takes over the option's strings. */
static int add_option(struct weft_options *options, struct weft_option option)
{
	if (!strcmp(option.name, "keyfile")) {
		free(option.name);
		free(options->key_file);
		options->key_file = option.value;
		return option.value && *option.value ? 0 : weft_complain("keyfile= needs a path");
	}

	options->own = weft_must(reallocarray(options->own, options->nr_own + 1, sizeof(option)));
	options->own[options->nr_own++] = option;
	options->has_key |= !strcmp(option.name, "key");
	if (strlen(option.name) > WEFT_FSCONFIG_MAX ||
	    (option.value && strlen(option.value) > WEFT_FSCONFIG_MAX))
		return weft_complain(
			"option '%.32s' is longer than the %d bytes that the kernel takes",
			option.name, WEFT_FSCONFIG_MAX);
	return 0;
}

static bool quotes_are_paired(const char *text)
{
	bool paired = true;

	for (; *text; text++)
		paired ^= *text == '"';
	return paired;
}

int weft_options_parse(struct weft_options *options, const char *text)
{
	char *own, *rest, *name, *value;
	size_t name_size, value_size;
	int error = 0;

	*options = (struct weft_options){};
	/* libmount would silently drop all that follows a lone quote. */
	if (!quotes_are_paired(text))
		return weft_complain("the options have a quote that is not closed");
	if (mnt_optstr_get_flags(text, &options->flags, mnt_get_builtin_optmap(MNT_LINUX_MAP)) ||
	    mnt_split_optstr(text, NULL, NULL, &own, 0, 0))
		return weft_complain("the options are malformed");

	rest = own;
	while (rest && !error &&
	       !mnt_optstr_next_option(&rest, &name, &name_size, &value, &value_size))
		error = add_option(options, (struct weft_option){
						    .name = weft_must(strndup(name, name_size)),
						    .value = copy_unquoted(value, value_size),
					    });
	free(own);
	if (error)
		return error;
	if (options->flags & (MS_BIND | MS_MOVE))
		return weft_complain("bind and move take no filesystem type: leave out -t weft");
	if (options->has_key && options->key_file)
		return weft_complain("give keyfile= or key=, not both");
	return 0;
}

void weft_options_free(struct weft_options *options)
{
	size_t i;

	for (i = 0; i < options->nr_own; i++) {
		free(options->own[i].name);
		free(options->own[i].value);
	}
	free(options->own);
	free(options->key_file);
}
