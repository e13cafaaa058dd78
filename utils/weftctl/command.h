/* SPDX-License-Identifier: GPL-2.0-or-later */
/* weftctl's commands. argv[0] is the command's name, and the result is the exit status. */
#ifndef WEFTCTL_COMMAND_H
#define WEFTCTL_COMMAND_H

int weftctl_keygen(int argc, char **argv);
int weftctl_format(int argc, char **argv);
int weftctl_net(int argc, char **argv);
int weftctl_status(int argc, char **argv);
int weftctl_clients(int argc, char **argv);
int weftctl_locks(int argc, char **argv);
int weftctl_evict(int argc, char **argv);
int weftctl_check(int argc, char **argv);
int weftctl_scrub(int argc, char **argv);
int weftctl_backup(int argc, char **argv);
int weftctl_restore(int argc, char **argv);

#endif
