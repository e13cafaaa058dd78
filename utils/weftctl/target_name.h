/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An MDT or an OST, or a replica of one, as a command line names it. */
#ifndef WEFTCTL_TARGET_NAME_H
#define WEFTCTL_TARGET_NAME_H

#include <stdint.h>

/* OST3, OST0003 or FS-OST0003; with @member, then .N. Logs the cause of an error. */
int weftctl_parse_target(const char *fs, const char *text, uint32_t *target, uint32_t *member);

#endif
