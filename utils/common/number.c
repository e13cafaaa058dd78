// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/common/number.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *weft_scan_number(const char *text, __u64 max, __u64 *value)
{
	char *rest;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &rest, 10);
	return errno || *value > max ? NULL : rest;
}

bool weft_parse_number(const char *text, __u64 max, __u64 *value)
{
	text = weft_scan_number(text, max, value);
	return text && !*text;
}

const char *weft_scan_range(const char *text, __u64 max, __u64 *first, __u64 *last)
{
	text = weft_scan_number(text, max, first);
	if (!text)
		return NULL;
	*last = *first;
	if (*text == '-')
		text = weft_scan_number(text + 1, max, last);
	return !text || *last < *first || (*text && *text != ',') ? NULL : text;
}

bool weft_parse_size(const char *text, __u64 max, __u64 *size)
{
	static const char units[] = "kmgtpe";
	const char *unit;
	int shift;

	text = weft_scan_number(text, max, size);
	if (!text || !*text)
		return text;
	unit = strchr(units, tolower((unsigned char)*text++));
	if (!unit || (*text && strcasecmp(text, "b") && strcasecmp(text, "ib")))
		return false;
	shift = 10 * (unit - units + 1);
	if (*size > max >> shift)
		return false;
	*size <<= shift;
	return true;
}

const char *weft_format_size(__u64 size, char text[WEFT_SIZE_TEXT])
{
	const char *unit = "KMGTPE";
	double scaled = size / 1024.0;

	for (; scaled >= 1023.95; scaled /= 1024)
		unit++;
	if (size < 1024)
		snprintf(text, WEFT_SIZE_TEXT, "%llu", size);
	else
		snprintf(text, WEFT_SIZE_TEXT, "%.1f%c", scaled, *unit);
	return text;
}
