/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An MDT or an OST, or a replica of one, as a command line names it. */
#ifndef WEFTCTL_TARGET_NAME_H
#define WEFTCTL_TARGET_NAME_H

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

/* What follows the filesystem's name and @separator, or NULL. */
const char *weftctl_after_fs(const char *fs, const char *text, char separator);
/*
 * Where @kind is "OST": OST12, OST0003, FS-OST000c[_UUID], or if it @may_be_bare, 12.
 * Returns what follows that, or NULL.
 */
const char *weftctl_scan_target(const char *fs, const char *text, const char *kind,
				bool may_be_bare, __u64 *index);
/* An MDT or an OST, as above; with @member, then .N. Logs the cause of an error. */
int weftctl_parse_target(const char *fs, const char *text, uint32_t *target, uint32_t *member);

#endif
