# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel debug
"""Allocations in the modules fail at random. A call may say ENOMEM, and nothing else goes wrong."""

import errno
import fcntl
import os
from pathlib import Path

from cluster import FULL, TwoMountTest, drop_caches, noise, remount, rig, run, write_synced

FAILSLAB = Path("/sys/kernel/debug/failslab")
BUDGET = 1000000


def configure(**settings):
    for name, value in settings.items():
        (FAILSLAB / name.replace("_", "-")).write_text(str(value))


def insist(function, *arguments):
    while True:
        try:
            return function(*arguments)
        except OSError as error:
            if error.errno != errno.ENOMEM:
                raise


def write_directly(path, data):
    fd = insist(os.open, path, os.O_WRONLY | os.O_DIRECT)
    done = 0
    while done < len(data):
        done += insist(os.pwrite, fd, data[done:], done)
    os.close(fd)


class Failslab(TwoMountTest):
    def fail_in(self, module, percent):
        symbols = run("grep", "-i", rf" t .*\[{module}\]", "/proc/kallsyms").splitlines()
        addresses = [int(line.split()[0], 16) for line in symbols]
        self.addCleanup(configure, probability=0)
        configure(require_start=hex(min(addresses)), require_end=hex(max(addresses)), verbose=0,
                  stacktrace_depth=10, ignore_gfp_wait="N", times=BUDGET, probability=percent)

    def failures(self):
        return BUDGET - int((FAILSLAB / "times").read_text())

    def round(self, n):
        a, b = (self.a, self.b) if n % 2 else (self.b, self.a)
        data = noise(n, [3901, 70000, 300000][n % 3])
        insist(write_synced, a / "new", noise(~n, len(data) + 9))
        write_directly(b / "new", data)
        insist(os.truncate, a / "new", len(data))
        insist(os.setxattr, b / "new", "user.n", b"%d" % n)
        insist(os.rename, a / "new", a / str(n))
        self.assertTrue(insist(Path.read_bytes, b / str(n)) == data, n)
        self.assertEqual(insist(os.getxattr, a / str(n), "user.n"), b"%d" % n)
        self.assertEqual(len(insist(os.listdir, b)), n + 1)
        with insist(open, a / str(n)) as holder, insist(open, b / str(n)) as rival:
            insist(fcntl.flock, holder, fcntl.LOCK_EX)
            with self.assertRaises(BlockingIOError):
                insist(fcntl.flock, rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return data

    def survive(self, wanted, disturb):
        files = []
        while self.failures() < wanted:
            files.append(self.round(len(files)))
            disturb(len(files))
        configure(probability=0)
        remount()
        for n, data in enumerate(files):
            self.assert_holds(self.b / str(n), data)
        run("weftctl", "check")

    def test_in_the_filesystem(self):
        self.fail_in("weft", 10)
        self.survive(3000 if FULL else 200, lambda n: n % 10 or drop_caches())

    def test_in_the_transport(self):
        self.fail_in("weftnet", 30)
        self.survive(300 if FULL else 20, lambda n: rig("restart", "--kill"))
