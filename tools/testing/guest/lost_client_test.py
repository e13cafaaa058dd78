# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --cpus 1 --clients 2 --weftd-args=--lease=5
# vm-full: --kernel debug --clients 2 --weftd-args=--lease=15
"""client2 has a lock, dirty data and a warm cache. Then it dies, freezes or is cut off."""

import errno
import fcntl
import mmap
import os
from pathlib import Path

from cluster import MIB, TwoMountTest, noise, rig, run, wait_until, write_synced
from remote import OtherGuest

OLD, NEW, SYNCED, DOOMED = (noise(seed, 200000) for seed in range(4))
kept = {}


def map_file(path):
    with open(path, "rb") as file:
        kept["map"] = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def load_mapping():
    return kept["map"][:]


def write_under_lock(path):
    fd = os.open(path, os.O_RDWR)
    fcntl.lockf(fd, fcntl.LOCK_EX)
    os.write(fd, SYNCED)
    os.fsync(fd)
    os.pwrite(fd, DOOMED, MIB)
    return fd


class LostClient(TwoMountTest):
    def setUp(self):
        super().setUp()
        write_synced(self.a / "cached", OLD)
        (self.a / "f").touch()
        self.reader, self.mapper, self.writer = self.victims = [OtherGuest() for _ in range(3)]
        for victim in self.victims:
            self.addCleanup(victim.forget)
        self.mapper(map_file, self.a / "cached")
        self.assertTrue(self.mapper(load_mapping) == OLD)
        self.assertTrue(self.reader(Path.read_bytes, self.a / "cached") == OLD)
        self.fd = self.writer(write_under_lock, self.a / "f")

    def take_over(self):
        with open(self.a / "f", "r+b", 0) as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            self.assertTrue(file.read(len(SYNCED)) == SYNCED)
            os.pwrite(file.fileno(), NEW, MIB)
            os.fsync(file.fileno())
        with open(self.a / "cached", "r+b") as file:
            file.write(NEW)

    def verify(self):
        expected = SYNCED.ljust(MIB, b"\0") + NEW
        self.assertTrue(self.reader(Path.read_bytes, self.a / "f") == expected)
        self.assert_holds(self.b / "f", expected)
        run("weftctl", "check")

    def verify_healing(self):
        self.assertTrue(self.reader.result() == NEW)
        with self.assert_fails(errno.EIO):
            self.writer(os.fsync, self.fd)
        self.verify()
        for victim in self.victims:
            victim.close()

    def test_it_dies(self):
        rig("power-cut", "client2")
        self.take_over()
        run("on", "client2", "rig", "mount")
        self.reader = OtherGuest()
        self.addCleanup(self.reader.close)
        self.verify()

    def test_it_freezes(self):
        rig("freeze", "client2")
        try:
            self.take_over()
            self.reader.start(Path.read_bytes, self.a / "cached")
        finally:
            rig("thaw", "client2")
        wait_until(lambda: self.mapper(load_mapping) == NEW)
        self.verify_healing()

    def cut_off(self, node, address):
        route = ["on", node, "ip", "route"]
        run(*route, "add", "blackhole", address)
        try:
            self.take_over()
            self.reader.start(Path.read_bytes, self.a / "cached")
            self.mapper.start(load_mapping)
            self.assertFalse(self.reader.answers_within(1) or self.mapper.answers_within(0))
        finally:
            run(*route, "delete", "blackhole", address)
        self.assertTrue(self.mapper.result() == NEW)
        self.verify_healing()

    def test_it_cannot_speak(self):
        self.cut_off("client2", "192.0.2.1")

    def test_it_cannot_hear(self):
        self.cut_off("server", "192.0.2.3")
