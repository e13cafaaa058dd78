/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file in which a reader of the changelog keeps the index of its next event. */
#ifndef WEFTCTL_POSITION_H
#define WEFTCTL_POSITION_H

#include "utils/weftctl/admin.h"

/* These return 0 or an exit status. A file that is absent leaves *@index as it is. */
int weftctl_position_load(const struct weftctl_admin *admin, const char *path, uint64_t *index);
int weftctl_position_save(const struct weftctl_admin *admin, const char *path, uint64_t index);

#endif
