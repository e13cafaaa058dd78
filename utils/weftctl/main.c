// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl sets up and inspects filesystems. */
#include <stdio.h>
#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/weftctl/command.h"

static const struct weftctl_command commands[] = {
	{ "keygen", weftctl_keygen, "make a filesystem's key" },
	{ "format", weftctl_format, "make a directory a target" },
	{ "status", weftctl_status, "list the targets, and whether they answer" },
	{ "doctor", weftctl_doctor, "look for common faults, and say how to fix them" },
	{ "top", weftctl_top, "show who is loading the servers" },
	{ "limit", weftctl_limit, "cap the rate of a job or a client" },
	{ "pool", weftctl_pool, "name sets of OSTs" },
	{ "key", weftctl_key, "add restricted keys, and rotate keys" },
	{ "changelog", weftctl_changelog, "record and read who changed what" },
	{ "net", weftctl_net, "inspect, test and tune the network" },
	{ "clients", weftctl_clients, "list the mounts" },
	{ "locks", weftctl_locks, "list locks, and leases that are waited for" },
	{ "evict", weftctl_evict, "end the sessions of a dead node" },
	{ "check", weftctl_check, "cross-check names, inodes and objects" },
	{ "scrub", weftctl_scrub, "compare file data with its checksums" },
	{ "drain", weftctl_drain, "move all files off OSTs" },
	{ "remove", weftctl_remove, "take drained OSTs out of the filesystem" },
	{ "rebalance", weftctl_rebalance, "even out how full the OSTs are" },
	{ "replica", weftctl_replica, "list, remove and tune the replicas of targets" },
	{ "failover", weftctl_failover, "make another replica the primary" },
	{ "backup", weftctl_backup, "save the MGT and the MDTs to a file" },
	{ "restore", weftctl_restore, "make a directory of such a file" },
	{ "move-mgt", weftctl_move_mgt, "move the MGT's map to etcd" },
	{ "bench", weftctl_bench, "load the MDTs with thousands of sessions" },
	{},
};

static const char examples[] = "  weftctl status\n"
			       "  weftctl doctor --fs scratch --mgs 192.0.2.1\n"
			       "  weftctl top --by user\n";

int main(int argc, char **argv)
{
	int status = weftctl_dispatch(&(struct weftctl_menu){ "", commands, examples }, argc, argv);

	if (fflush(stdout) || ferror(stdout))
		return weft_fail(EXIT_FAILURE, "cannot write the output: %m");
	return status;
}
