# SPDX-License-Identifier: GPL-2.0-or-later
"""What a client holds leases on costs no request."""

import fcntl
import os
from contextlib import contextmanager

from cluster import TwoMountTest, noise, rig


def requests(mount):
    """By opcode, without those that timers send."""
    with open("/proc/self/mountstats") as file:
        section = file.read().split(f" mounted on {mount} ")[1].split("\ndevice ")[0]
    lines = [line.split() for line in section.splitlines()]
    return {words[1]: int(words[2]) for words in lines
            if words[:1] == ["op"] and words[1] not in ("session", "get_map")}


class Requests(TwoMountTest):
    @contextmanager
    def assert_silent(self, mount):
        before = requests(mount)
        yield
        self.assertEqual(requests(mount), before)

    def read_small_files(self):
        for n in range(100):
            with open(self.b / f"d{n % 4}/f{n}", "rb") as file:
                self.assertEqual(os.fstat(file.fileno()).st_size, 3901)
                self.assertEqual(file.read(), noise(n, 3901))

    def test_small_files_are_read_again_without_a_request(self):
        for n in range(100):
            (self.a / f"d{n % 4}").mkdir(exist_ok=True)
            (self.a / f"d{n % 4}/f{n}").write_bytes(noise(n, 3901))
        os.sync()
        cold = int(rig("requests", "/mnt/b"))
        self.read_small_files()
        self.assertGreater(int(rig("requests", "/mnt/b")), cold)
        self.assertGreater(sum(requests("/mnt/b").values()), 0)
        with self.assert_silent("/mnt/b"):
            self.read_small_files()

    def test_a_missing_name_is_asked_for_once(self):
        self.assertFalse((self.b / "missing").exists())
        with self.assert_silent("/mnt/b"):
            self.assertFalse((self.b / "missing").exists())

    def test_uncontended_locks_are_free(self):
        with open(self.a / "f", "w") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            with self.assert_silent("/mnt/a"):
                for lock in (fcntl.lockf, fcntl.flock) * 10:
                    lock(file, fcntl.LOCK_UN)
                    lock(file, fcntl.LOCK_EX)
