# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --replicas 2 --osts 3
# vm-full: --kernel 6.1 --replicas 3 --osts 3
# vm-full: --kernel debug --replicas 2 --osts 3
"""A server host is lost for good, with its disks, its MGS and its member of etcd."""

import errno
import fcntl
import os
import time
from functools import partial

from cluster import FULL, MIB, noise, write_synced
from hosts import HOSTS, HostsTest, host, primaries, weftctl


class LostHost(HostsTest):
    def lose(self, name):
        data = noise(name, MIB)
        with open(self.a / "lock", "w") as holder, open(self.b / "lock", "w") as rival:
            for lock in fcntl.flock, fcntl.lockf:
                lock(holder, fcntl.LOCK_EX)
            self.assert_locked(rival)
            start = time.monotonic()
            host("destroy", name)
            write_synced(self.a / name, data)
            self.assert_holds(self.b / name, data)
            seconds = time.monotonic() - start
            print(f"# without {name}, I/O on all targets resumed after {seconds:.1f} s")
            if FULL and os.environ["WEFT_KERNEL"] != "debug":
                self.assertLess(seconds, 10)
            self.assert_locked(rival)
        self.wait_for_progress()
        self.assertNotIn(name, primaries().values())
        host("replace", name)
        host("settle")
        self.assertEqual([row["in_sync"] for row in weftctl("replica", "list")],
                         [True] * 4 * int(os.environ["WEFT_REPLICAS"]))

    def assert_locked(self, file):
        for lock in fcntl.flock, fcntl.lockf:
            with self.assert_fails(errno.EAGAIN):
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_programs_notice_nothing_and_a_replacement_restores_redundancy(self):
        self.assertEqual(primaries(), {"MDT0": "s1", "OST0": "s1", "OST1": "s2", "OST2": "s3"})
        self.run_under([partial(self.lose, name) for name in HOSTS[:3 if FULL else 1]])
        self.assert_identical()
