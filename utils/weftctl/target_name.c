// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/target_name.h"

#include <stdlib.h>
#include <weft/wire.h>

#include "servers/common/log.h"
#include "utils/common/number.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* Returns what follows it, or NULL. OST0010 alone could be ten or sixteen, and is refused. */
static const char *scan_index(const char *text, bool is_hex, __u64 *index)
{
	size_t digits = strspn(text, HEX_DIGITS);

	if (is_hex && digits == 4) {
		*index = strtoul(text, NULL, 16);
		return *index > WEFT_MAX_INDEX ? NULL : text + digits;
	}
	if (is_hex || (*text == '0' && strspn(text, "0") + 1 < digits))
		return NULL;
	return weft_scan_number(text, WEFT_MAX_INDEX, index);
}

int weftctl_parse_target(const char *fs, const char *text, uint32_t *target, uint32_t *member)
{
	bool has_fs = !strncmp(text, fs, strlen(fs)) && text[strlen(fs)] == '-';
	const char *rest = has_fs ? text + strlen(fs) + 1 : text;
	bool is_mdt = !strncasecmp(rest, "MDT", 3);
	__u64 index = 0, number = 0;

	rest = is_mdt || !strncasecmp(rest, "OST", 3) ? scan_index(rest + 3, has_fs, &index) : NULL;
	if (rest && member)
		rest = *rest == '.' ? weft_scan_number(rest + 1, UINT32_MAX, &number) : NULL;
	if ((!rest || *rest) && member)
		return weft_fail(-EINVAL,
				 "'%s': give a replica as OST3.1 or MDT0.2, as status does", text);
	if (!rest || *rest)
		return weft_fail(
			-EINVAL,
			"'%s': give a target as MDT0, OST12, or in hexadecimal as %s-OST000c", text,
			fs);
	*target = WEFT_TARGET(is_mdt ? WEFT_MDT : WEFT_OST, index);
	if (member)
		*member = number;
	return 0;
}
