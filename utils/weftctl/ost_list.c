// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/ost_list.h"

#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/weftctl/target_name.h"

static int each_in_word(const struct weftctl_admin *admin, const char *word,
			int (*visit)(void *context, unsigned int index), void *context)
{
	const char *rest = word;
	int status = 0;

	do {
		__u64 first = 0, last;

		rest = weftctl_scan_target(admin->fs.name, rest, "OST", true, &first);
		last = first;
		if (rest && *rest == '-')
			rest = weftctl_scan_target(admin->fs.name, rest + 1, "OST", true, &last);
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
