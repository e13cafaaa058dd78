/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers on command lines. */
#ifndef WEFT_UTILS_NUMBER_H
#define WEFT_UTILS_NUMBER_H

#include <linux/types.h>
#include <stdbool.h>

/* Reads decimal digits, and returns what follows them; NULL for none or a value above @max. */
const char *weft_scan_number(const char *text, __u64 max, __u64 *value);
bool weft_parse_number(const char *text, __u64 max, __u64 *value);
/* Reads one item of a list such as 0,2,4-7, and returns the comma or the end after it, or NULL. */
const char *weft_scan_range(const char *text, __u64 max, __u64 *first, __u64 *last);
/* 65536, 64k, 64K, 64KB and 64KiB are one size. */
bool weft_parse_size(const char *text, __u64 max, __u64 *size);

#define WEFT_SIZE_TEXT 24

/* Such as 1.5G, in powers of 1024. Returns @text. */
const char *weft_format_size(__u64 size, char text[WEFT_SIZE_TEXT]);

#endif
