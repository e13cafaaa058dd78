/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subcommands. Each takes its own name as argv[0], and returns the exit status. */
#ifndef WEFT_COMMANDS_H
#define WEFT_COMMANDS_H

#define WEFT_EXIT_USAGE 2

int weft_setstripe(int argc, char **argv);
int weft_getstripe(int argc, char **argv);
int weft_setdirstripe(int argc, char **argv);
int weft_getdirstripe(int argc, char **argv);
int weft_find_files(int argc, char **argv);
int weft_df(int argc, char **argv);
int weft_migrate(int argc, char **argv);
int weft_pool_list(int argc, char **argv);
int weft_quota(int argc, char **argv);
int weft_setquota(int argc, char **argv);
int weft_project(int argc, char **argv);

#endif
