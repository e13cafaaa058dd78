/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding a directory by its path, without a mount. */
#ifndef WEFTCTL_LOOKUP_H
#define WEFTCTL_LOOKUP_H

#include "utils/weftctl/admin.h"

/* @path starts at the filesystem's root. Returns 0 or an exit status. */
int weftctl_lookup_directory(struct weftctl_admin *admin, const char *path, uint64_t *ino);

#endif
