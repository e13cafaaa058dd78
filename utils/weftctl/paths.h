/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making directories, and replacing files. */
#ifndef WEFTCTL_PATHS_H
#define WEFTCTL_PATHS_H

#include <stdio.h>

/* Makes @path and its parents durably, where they are missing. Logs the cause of an error. */
int weftctl_make_directory(const char *path);
/* The directory that holds @path, to free. */
char *weftctl_parent_of(const char *path);
/*
 * Durably gives @path what fill() writes, or else leaves it as it is. Only its owner can read it.
 * Logs the cause of an error, as fill() must.
 */
int weftctl_replace_file(const char *path, int (*fill)(void *context, FILE *file), void *context);

#endif
