# SPDX-License-Identifier: GPL-2.0-or-later
"""What tests in a guest share: the rig's commands, and a directory seen through both mounts."""

import os
import random
import subprocess
import unittest
from pathlib import Path

MIB = 1 << 20
FULL = "WEFT_FULL" in os.environ


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options).stdout


def rig(*arguments):
    return run("rig", *arguments)


def remount():
    rig("umount")
    rig("mount")


def drop_caches():
    Path("/proc/sys/vm/drop_caches").write_text("3")


def noise(seed, size):
    """Bytes that repeat with a period that no page or stripe shares."""
    block = random.Random(seed).randbytes(min(size, 65521))
    return (block * (size // 65521 + 1))[:size]


def write_synced(path, data):
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


class DataTest(unittest.TestCase):
    def assert_holds(self, path, expected):
        found = Path(path).read_bytes()
        if found != expected:
            same = len(os.path.commonprefix([found, expected]))
            self.fail(f"{path} has {len(found)} bytes of {len(expected)}, and differs at {same}")


class TwoMountTest(DataTest):
    """self.a and self.b are one new directory."""

    def setUp(self):
        self.a, self.b = Path("/mnt/a", self.id()), Path("/mnt/b", self.id())
        self.a.mkdir()
        self.addCleanup(run, "rm", "-r", self.a)
