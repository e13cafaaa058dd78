/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making directories. */
#ifndef WEFTCTL_PATHS_H
#define WEFTCTL_PATHS_H

/* Makes @path and its parents durably, where they are missing. Logs the cause of an error. */
int weftctl_make_directory(const char *path);
/* The directory that holds @path, to free. */
char *weftctl_parent_of(const char *path);

#endif
