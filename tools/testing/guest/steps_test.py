# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --no-mount --store disk --weftd-args=--advertise=192.0.2.1:7000
# vm-full: --kernel debug --no-mount --store disk --weftd-args=--advertise=192.0.2.1:7000
"""A connection is cut, or weftd crashes, at every step of the protocol and of its recovery."""

import fcntl
import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

from cluster import FULL, MIB, DataTest, noise, rig, run, write_synced
from load import RECORD

GREETINGS, REQUEST, REPLY, NOTICE = range(1, 5), 6, 7, 8
RECLAIM, RECLAIMED = (0x21, 0), (0x20, 3)
# STATFS, all that a mount asks of an MDT once it is mounted, each change, and all for an OST.
STEPS = {(0x20, 2), *((0x2a, change) for change in range(0x100, 0x109)),
         *((opcode, 0) for opcode in [0x01, *range(0x22, 0x2a), 0x2b, 0x2c, *range(0x40, 0x48),
                                      *range(0x4a, 0x4d), 0x50])}


class Steps(DataTest):
    def share(self, a, b):
        """Until the OSTs answer early, which each fault puts off."""
        expected = bytearray()
        with open(a / "shared", "wb", 0) as even, open(b / "shared", "r+b", 0) as odd:
            while len(expected) < 100 * RECORD or not int(rig("requests", "/mnt/a", "hurry")):
                for file in [even, odd] * 10:
                    record = noise(len(expected), RECORD)
                    os.pwrite(file.fileno(), record, len(expected))
                    expected += record
                os.fsync(even.fileno())
        self.assert_holds(b / "shared", expected)

    def change_names(self, a, b):
        def keep_shared():
            (b / "marker").touch(exist_ok=False)
            (b / "marker").unlink()

        for change in [lambda: (a / "small").write_bytes(b"small"),
                       lambda: os.link(a / "small", a / "link"),
                       lambda: os.rename(a / "link", a / "moved"),
                       lambda: (a / "symlink").symlink_to("moved"),
                       lambda: (a / "small").unlink(),
                       lambda: os.setxattr(b / "moved", "user.x", b"y", os.XATTR_CREATE),
                       lambda: (a / "moved").chmod(0o604)]:
            keep_shared()
            change()
        self.assert_holds(b / "symlink", b"small")
        self.assertEqual(os.getxattr(a / "moved", "user.x"), b"y")
        status = (b / "moved").stat()
        self.assertEqual((status.st_nlink, status.st_mode & 0o777), (1, 0o604))

    def change_space(self, a, b):
        data = noise(1, MIB)
        run("weft", "setstripe", "-c", 2, "-S", "64k", a / "big")
        write_synced(a / "big", data)
        with open(b / "big", "r+b", 0) as file:
            os.posix_fallocate(file.fileno(), MIB, MIB)
            os.ftruncate(file.fileno(), MIB - 5)
            run("fallocate", "-p", "-o", "128k", "-l", "128k", b / "big")
            self.assertEqual([os.lseek(file.fileno(), 0, os.SEEK_HOLE),
                              os.lseek(file.fileno(), 128 << 10, os.SEEK_DATA)],
                             [128 << 10, 256 << 10])
        self.assert_holds(a / "big", data[:128 << 10] + bytes(128 << 10) + data[256 << 10:-5])
        self.assertEqual(run("weft", "getstripe", "-c", b / "big"), "2\n")

    def lock(self, a, b):
        with open(a / "big", "r+b") as holder, open(b / "big", "r+b") as rival:
            fcntl.lockf(holder, fcntl.LOCK_EX)
            with self.assertRaises(BlockingIOError):
                fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            found = fcntl.fcntl(rival, fcntl.F_GETLK,
                                struct.pack("hhqqi4x", fcntl.F_RDLCK, *[0] * 4))
            self.assertEqual(found[0], fcntl.F_WRLCK)
            fcntl.lockf(holder, fcntl.LOCK_UN)
            fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def survive(self, fault, places):
        """Returns the requests and replies that were struck in every place."""
        with subprocess.Popen(["on", "server", sys.executable, Path(__file__).with_name(
                "saboteur.py"), fault, *places], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                text=True, bufsize=1) as proxy:
            proxy.stdout.readline()
            rig("mount")
            print(file=proxy.stdin)
            proxy.stdout.readline()
            a, b = Path("/mnt/a", fault), Path("/mnt/b", fault)
            a.mkdir()
            for work in self.change_names, self.change_space, self.lock, self.share:
                work(a, b)
            self.assertEqual(sorted(os.listdir(b)), ["big", "moved", "shared", "symlink"])
            time.sleep(4)  # for END_EARLY
            os.statvfs(a)
            print(file=proxy.stdin)
            struck = {tuple(step) for step in json.loads(proxy.stdout.readline())}
            run("weftctl", "check")
            rig("umount")
        print(f"# {len(struck)} faults")
        self.assertLessEqual({*GREETINGS, NOTICE}, {step[0] for step in struck})
        return {step[1:3] for step in struck
                if all((kind, *step[1:3], place) in struck
                       for kind in (REQUEST, REPLY) for place in places)}

    def test_crashes(self):
        struck = self.survive("crash", ["before", "after"] if FULL else ["before"])
        self.assertFalse({*STEPS, RECLAIM, RECLAIMED} - struck)

    def test_cuts(self):
        struck = self.survive("cut", ["before", "inside", "after"] if FULL else ["inside"])
        self.assertFalse(STEPS - struck)
