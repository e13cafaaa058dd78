// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/target_name.h"

#include <stdlib.h>
#include <weft/wire.h>

#include "servers/common/log.h"
#include "utils/common/number.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

const char *weftctl_after_fs(const char *fs, const char *text, char separator)
{
	size_t size = strlen(fs);

	return !strncmp(text, fs, size) && text[size] == separator ? text + size + 1 : NULL;
}

static const char *after_kind(const char *text, const char *kind)
{
	return text && !strncasecmp(text, kind, strlen(kind)) ? text + strlen(kind) : NULL;
}

const char *weftctl_scan_target(const char *fs, const char *text, const char *kind,
				bool may_be_bare, __u64 *index)
{
	const char *hex = after_kind(weftctl_after_fs(fs, text, '-'), kind);

	if (hex && strspn(hex, HEX_DIGITS) == 4) {
		*index = strtoul(hex, NULL, 16);
		if (*index > WEFT_MAX_INDEX)
			return NULL;
		return hex + (strncmp(hex + 4, "_UUID", 5) ? 4 : 9);
	}
	text = after_kind(text, kind) ?: may_be_bare ? text : NULL;
	/* OST0010 could be ten or sixteen. */
	if (!text || (*text == '0' && strspn(text, "0") + 1 < strspn(text, HEX_DIGITS)))
		return NULL;
	return weft_scan_number(text, WEFT_MAX_INDEX, index);
}

int weftctl_parse_target(const char *fs, const char *text, uint32_t *target, uint32_t *member)
{
	__u64 index = 0, number = 0;
	const char *rest = weftctl_scan_target(fs, text, "MDT", false, &index);
	bool is_mdt = rest;

	rest = rest ?: weftctl_scan_target(fs, text, "OST", false, &index);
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
