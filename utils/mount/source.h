/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is mounted: ADDR[,ADDR]:/FS[/SUBDIR]. */
#ifndef WEFT_MOUNT_SOURCE_H
#define WEFT_MOUNT_SOURCE_H

#include <weft/net.h>

#define WEFT_FSCONFIG_MAX 255 /* bytes in a string that fsconfig() takes */

struct weft_source {
	char numeric[WEFT_FSCONFIG_MAX + 1]; /* all of it, with addresses for host names */
	char fs_name[WNET_REALM_MAX + 1];
};

/* These two print the cause of a failure, and return -1. */
int weft_source_parse(struct weft_source *source, const char *text);
/* For a text that has been parsed. */
int weft_source_resolve(struct weft_source *source, const char *text);

#endif
