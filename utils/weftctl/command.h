/* SPDX-License-Identifier: GPL-2.0-or-later */
/* weftctl's commands. argv[0] is the command's name, and the result is the exit status. */
#ifndef WEFTCTL_COMMAND_H
#define WEFTCTL_COMMAND_H

#define WEFTCTL_EXIT_PARTIAL 3 /* it was done, but not every server took part */

struct weftctl_command {
	const char *name; /* NULL after the last */
	int (*run)(int argc, char **argv);
	const char *summary;
};

struct weftctl_menu {
	const char *prefix; /* the words before the command's, each with a space */
	const struct weftctl_command *commands;
	const char *examples;
};

/* Runs the command that argv[1] names, or answers --help or --version. */
int weftctl_dispatch(const struct weftctl_menu *menu, int argc, char **argv);
/* After the options. Returns 0, or an exit status if words are left. */
int weftctl_refuse_words(int argc, char **argv);

int weftctl_keygen(int argc, char **argv);
int weftctl_format(int argc, char **argv);
int weftctl_net(int argc, char **argv);
int weftctl_status(int argc, char **argv);
int weftctl_doctor(int argc, char **argv);
int weftctl_top(int argc, char **argv);
int weftctl_limit(int argc, char **argv);
int weftctl_pool(int argc, char **argv);
int weftctl_key(int argc, char **argv);
int weftctl_changelog(int argc, char **argv);
int weftctl_clients(int argc, char **argv);
int weftctl_locks(int argc, char **argv);
int weftctl_evict(int argc, char **argv);
int weftctl_check(int argc, char **argv);
int weftctl_scrub(int argc, char **argv);
int weftctl_drain(int argc, char **argv);
int weftctl_remove(int argc, char **argv);
int weftctl_rebalance(int argc, char **argv);
int weftctl_replica(int argc, char **argv);
int weftctl_failover(int argc, char **argv);
int weftctl_backup(int argc, char **argv);
int weftctl_restore(int argc, char **argv);
int weftctl_move_mgt(int argc, char **argv);
int weftctl_bench(int argc, char **argv);

#endif
