// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/ost_list.h"

#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/common/number.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

const char *weftctl_after_fs(const struct weftctl_admin *admin, const char *text,
			     const char *separator)
{
	const char *fs = admin->fs.name;

	if (strncmp(text, fs, strlen(fs)) ||
	    strncmp(text + strlen(fs), separator, strlen(separator)))
		return NULL;
	return text + strlen(fs) + strlen(separator);
}

/* Returns what follows it, or NULL. OST0010 alone could be ten or sixteen, and is refused. */
static const char *scan_ost(const struct weftctl_admin *admin, const char *text, __u64 *index)
{
	const char *hex = weftctl_after_fs(admin, text, "-OST");

	if (hex && strspn(hex, HEX_DIGITS) == 4) {
		*index = strtoul(hex, NULL, 16);
		return *index > WEFT_MAX_INDEX ? NULL :
						 hex + (strncmp(hex + 4, "_UUID", 5) ? 4 : 9);
	}
	if (!strncasecmp(text, "OST", 3))
		text += 3;
	if (text[0] == '0' && strspn(text, HEX_DIGITS) > 1)
		return NULL;
	return weft_scan_number(text, WEFT_MAX_INDEX, index);
}

static int each_in_word(const struct weftctl_admin *admin, const char *word,
			int (*visit)(void *context, unsigned int index), void *context)
{
	const char *rest = word;
	int status = 0;

	do {
		__u64 first = 0, last;

		rest = scan_ost(admin, rest, &first);
		last = first;
		if (rest && *rest == '-')
			rest = scan_ost(admin, rest + 1, &last);
		if (!rest || (*rest && *rest != ',') || last < first)
			return weft_fail(WEFT_EXIT_USAGE,
					 "'%s': give OSTs as 3, OST3, %s-OST0003 or 0-3,8", word,
					 admin->fs.name);
		while (!status && first <= last)
			status = visit(context, first++);
	} while (!status && *rest++);
	return status;
}

int weftctl_each_ost(const struct weftctl_admin *admin, char **words,
		     int (*visit)(void *context, unsigned int index), void *context)
{
	int status = 0;

	for (; !status && *words; words++)
		status = each_in_word(admin, *words, visit, context);
	return status;
}

int weftctl_check_ost(const struct weftctl_admin *admin, unsigned int index)
{
	if (weftctl_find_target(admin, WEFT_TARGET(WEFT_OST, index)))
		return 0;
	return weft_fail(EXIT_FAILURE, "the filesystem has no OST%u; see weftctl status", index);
}
