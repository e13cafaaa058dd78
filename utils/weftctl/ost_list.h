/* SPDX-License-Identifier: GPL-2.0-or-later */
/* OSTs as a command line names them. */
#ifndef WEFTCTL_OST_LIST_H
#define WEFTCTL_OST_LIST_H

#include "utils/weftctl/admin.h"

#define WEFTCTL_NR_INDEXES (UINT16_MAX + 1) /* so that any stored index fits */
#define WEFTCTL_OST_USAGE "An OST is 3, OST3 or scratch-OST0003, or a list such as 0-3,8.\n"

/* These return 0 or an exit status, as visit() does, and log the cause. NULL ends @words. */
int weftctl_each_ost(const struct weftctl_admin *admin, char **words,
		     int (*visit)(void *context, unsigned int index), void *context);
int weftctl_check_ost(const struct weftctl_admin *admin, unsigned int index);

#endif
