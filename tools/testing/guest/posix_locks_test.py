# SPDX-License-Identifier: GPL-2.0-or-later
"""flock, POSIX and OFD locks between two mounts."""

import errno
import fcntl
import os
import select
import signal
import struct
from fcntl import F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_SETLK, F_SETLKW
from fcntl import F_RDLCK, F_UNLCK, F_WRLCK, LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN

from calls import CallTest
from cluster import rig

FLOCK = struct.Struct("hhqqi4x")


def lock(fd, command, kind, start=0, length=0):
    answer = fcntl.fcntl(fd, command, FLOCK.pack(kind, os.SEEK_SET, start, length, 0))
    kind, _, start, length, _ = FLOCK.unpack(answer)
    return None if kind == F_UNLCK else (kind, start, length)


def in_the_way(fd, start=0, length=0, kind=F_WRLCK):
    return lock(fd, F_OFD_GETLK, kind, start, length)


# Each takes a descriptor, and whether to wait.
EXCLUSIVE = {
    "flock": lambda fd, wait: fcntl.flock(fd, LOCK_EX if wait else LOCK_EX | LOCK_NB),
    "posix": lambda fd, wait: lock(fd, F_SETLKW if wait else F_SETLK, F_WRLCK),
    "ofd": lambda fd, wait: lock(fd, F_OFD_SETLKW if wait else F_OFD_SETLK, F_WRLCK),
}


class Locks(CallTest):
    def setUp(self):
        super().setUp()
        self.first, self.second = self.open(self.a / "f"), self.open(self.b / "f")

    def holder(self, path, take):
        def hold(tell):
            fd = os.open(path, os.O_RDWR | os.O_CREAT)
            tell()
            take(fd, True)
            tell()
            signal.pause()

        child = self.child(hold)
        child.wait_for_news()
        return child

    def test_ranges_split_and_merge(self):
        lock(self.first, F_OFD_SETLK, F_WRLCK, 0, 100)
        lock(self.first, F_OFD_SETLK, F_WRLCK, 100, 100)
        self.assertEqual(in_the_way(self.second, 150, 1), (F_WRLCK, 0, 200))
        lock(self.first, F_OFD_SETLK, F_UNLCK, 50, 10)
        lock(self.first, F_OFD_SETLK, F_RDLCK, 190, 10)
        self.assertEqual(in_the_way(self.second, 49, 1), (F_WRLCK, 0, 50))
        self.assertIsNone(in_the_way(self.second, 50, 10))
        self.assertEqual(in_the_way(self.second, 60, 1), (F_WRLCK, 60, 130))
        self.assertEqual(lock(self.second, F_GETLK, F_WRLCK, 199, 5), (F_RDLCK, 190, 10))
        self.assertIsNone(in_the_way(self.second, 190, 0, F_RDLCK))
        self.assertIsNone(in_the_way(self.first))

    def test_lock_to_the_end_of_the_file(self):
        lock(self.first, F_OFD_SETLK, F_WRLCK, 1 << 40, 0)
        self.assertEqual(in_the_way(self.second, (1 << 63) - 1, 1), (F_WRLCK, 1 << 40, 0))

    def test_a_refused_upgrade_keeps_the_read_lock(self):
        for fd in self.first, self.second:
            lock(fd, F_OFD_SETLK, F_RDLCK, 0, 10)
        with self.fails(errno.EAGAIN):
            lock(self.first, F_OFD_SETLK, F_WRLCK, 0, 10)
        self.assertEqual(in_the_way(self.second), (F_RDLCK, 0, 10))

    def test_flock_is_shared_and_apart_from_the_others(self):
        fcntl.flock(self.first, LOCK_SH)
        fcntl.flock(self.second, LOCK_SH | LOCK_NB)
        fcntl.flock(self.second, LOCK_UN)
        with self.fails(errno.EAGAIN):
            fcntl.flock(self.second, LOCK_EX | LOCK_NB)
        lock(self.second, F_OFD_SETLK, F_WRLCK)

    def test_flock_on_a_directory(self):
        fcntl.flock(self.open(self.a, os.O_RDONLY), LOCK_EX)
        with self.fails(errno.EAGAIN):
            fcntl.flock(self.open(self.b, os.O_RDONLY), LOCK_SH | LOCK_NB)

    def test_any_close_drops_posix_locks_only(self):
        lock(self.first, F_SETLK, F_WRLCK, 0, 1)
        lock(self.first, F_OFD_SETLK, F_WRLCK, 5, 1)
        self.assertEqual(in_the_way(self.second, 0, 1), (F_WRLCK, 0, 1))
        os.close(os.open(self.a / "f", os.O_RDONLY))
        self.assertEqual(in_the_way(self.second), (F_WRLCK, 5, 1))

    def test_the_last_close_drops_the_others(self):
        for name in "flock", "ofd":
            with self.subTest(name):
                fd = os.open(self.a / "f", os.O_RDWR)
                EXCLUSIVE[name](fd, False)
                copy = os.dup(fd)
                os.close(fd)
                with self.fails(errno.EAGAIN):
                    EXCLUSIVE[name](self.second, False)
                os.close(copy)
                EXCLUSIVE[name](self.second, False)

    def test_waiters_block_until_the_holder_dies(self):
        for name, take in EXCLUSIVE.items():
            with self.subTest(name):
                holder = self.holder(self.a / name, take)
                holder.wait_for_news()
                killed, waiter = (self.holder(self.b / name, take) for _ in range(2))
                self.assertEqual(select.select([killed.news, waiter.news], [], [], 0.3)[0], [])
                killed.kill()
                holder.kill()
                waiter.wait_for_news()
                with self.fails(errno.EAGAIN):
                    take(self.open(self.a / name), False)
                waiter.kill()
                take(self.open(self.a / name), False)

    def test_a_writer_locks_without_requests(self):
        fd = self.open(self.a / "alone")
        os.write(fd, b"mine")
        os.fsync(fd)
        before = int(rig("requests", "/mnt/a"))
        for _ in range(100):
            for take in EXCLUSIVE.values():
                take(fd, True)
                lock(fd, F_SETLK, F_UNLCK)
            lock(fd, F_OFD_SETLK, F_UNLCK)
            fcntl.flock(fd, LOCK_UN)
        # Meanwhile the session may be renewed, and the leases of earlier tests returned.
        self.assertLess(int(rig("requests", "/mnt/a")) - before, 5)
