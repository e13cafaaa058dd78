# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --clients 2 --kernel 6.1 --skew -3600
# vm-full: --clients 2 --kernel debug
# vm-full: --clients 2 --kernel 6.12
"""Two kernels, whose clocks differ by an hour, share a directory."""

import fcntl
import os
import struct
import time
from pathlib import Path

from cluster import MIB, TwoMountTest, noise
from remote import OtherGuest

BUSY = (BlockingIOError, PermissionError)
FLOCK = "hhqqi4x"


def append_records(path, tag, count):
    with open(path, "ab", buffering=0) as file:
        for n in range(count):
            file.write(f"{tag} {n} {'x' * 300}\n".encode())


def write_every_other(path, first, size, count):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT)
    for n in range(first, count, 2):
        os.pwrite(fd, noise(n, size), n * size)
    os.close(fd)


def create_exclusively(directory, count):
    won = []
    for n in range(count):
        try:
            (directory / str(n)).touch(exist_ok=False)
            won.append(n)
        except FileExistsError:
            pass
    return won


def increment(path, lock, count):
    with open(path, "r+b", buffering=0) as file:
        for _ in range(count):
            lock(file, fcntl.LOCK_EX)
            os.pwrite(file.fileno(), b"%8d" % (int(os.pread(file.fileno(), 8, 0)) + 1), 0)
            lock(file, fcntl.LOCK_UN)


def ofd_lock(file, operation):
    kind = {fcntl.LOCK_EX: fcntl.F_WRLCK, fcntl.LOCK_SH: fcntl.F_RDLCK,
            fcntl.LOCK_UN: fcntl.F_UNLCK}[operation & ~fcntl.LOCK_NB]
    fcntl.fcntl(file, fcntl.F_OFD_SETLK if operation & fcntl.LOCK_NB else fcntl.F_OFD_SETLKW,
                struct.pack(FLOCK, kind, 0, 0, 0, 0))


LOCKS = [fcntl.flock, fcntl.lockf, ofd_lock]


class TwoGuests(TwoMountTest):
    """self.a is the same path in both guests."""

    @classmethod
    def setUpClass(cls):
        cls.other = OtherGuest()
        cls.addClassCleanup(cls.other.close)

    def open_on_both(self, name="f"):
        here = os.open(self.a / name, os.O_RDWR | os.O_CREAT)
        self.addCleanup(os.close, here)
        there = self.other(os.open, self.a / name, os.O_RDWR)
        self.addCleanup(self.other, os.close, there)
        return here, there

    def test_the_clocks_differ(self):
        self.assertAlmostEqual(abs(self.other(time.time) - time.time()), 3600, delta=120)

    def test_writes_are_seen_without_close(self):
        here, there = self.open_on_both()
        for n in range(1, 12):
            data = noise(n, 2 * n * 5000)
            os.pwrite(here, data, 0)
            self.assertEqual(self.other(os.pread, there, MIB, 0), data)
            data = noise(-n, (2 * n + 1) * 5000)
            self.other(os.pwrite, there, data, 0)
            self.assertEqual(os.fstat(here).st_size, len(data))
            self.assertEqual(os.pread(here, MIB, 0), data)

    def test_a_rewrite_of_the_same_size_is_seen_whichever_clock_is_ahead(self):
        path = self.a / "f"
        for n in range(10):
            self.other(Path.write_bytes, path, b"there %d" % n)
            self.assert_holds(path, b"there %d" % n)
            before = path.stat().st_mtime_ns
            path.write_bytes(b"here  %d" % n)
            self.assertEqual(self.other(Path.read_bytes, path), b"here  %d" % n)
            self.assertEqual(self.other(os.stat, path).st_mtime_ns, path.stat().st_mtime_ns)
            self.assertNotEqual(path.stat().st_mtime_ns, before)

    def test_interleaved_records_survive(self):
        path, size, count = self.a / "f", 47008, 220
        self.other.start(write_every_other, path, 1, size, count)
        write_every_other(path, 0, size, count)
        self.other.result()
        self.assert_holds(path, b"".join(noise(n, size) for n in range(count)))

    def test_appends_never_collide(self):
        self.other.start(append_records, self.a / "log", "there", 200)
        append_records(self.a / "log", "here", 200)
        self.other.result()
        lines = (self.a / "log").read_text().splitlines()
        self.assertEqual(len(lines), 400)
        for tag in ("here", "there"):
            self.assertEqual([line for line in lines if line.startswith(tag)],
                             [f"{tag} {n} {'x' * 300}" for n in range(200)])

    def test_names_are_seen_at_once(self):
        for n in range(10):
            first, second = self.a / f"first{n}", self.a / f"second{n}"
            self.assertFalse(self.other(Path.exists, first))
            first.touch()
            self.assertEqual(self.other(os.listdir, self.a), [first.name])
            self.other(os.rename, first, second)
            self.assertEqual((first.exists(), second.exists()), (False, True))
            second.unlink()
            self.assertFalse(self.other(Path.exists, second))

    def test_exclusive_create_has_one_winner(self):
        self.other.start(create_exclusively, self.a, 100)
        won = create_exclusively(self.a, 100)
        self.assertEqual(sorted(won + self.other.result()), list(range(100)))

    def test_locks_exclude_share_and_wake(self):
        for lock in LOCKS:
            with self.subTest(lock.__name__):
                here, there = self.open_on_both(lock.__name__)
                lock(here, fcntl.LOCK_SH)
                self.other(lock, there, fcntl.LOCK_SH | fcntl.LOCK_NB)
                self.other(lock, there, fcntl.LOCK_UN)
                with self.assertRaises(BUSY):
                    self.other(lock, there, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.other.start(lock, there, fcntl.LOCK_EX)
                early = self.other.answers_within(0.5)
                lock(here, fcntl.LOCK_UN)
                self.other.result()
                self.assertFalse(early)
                with self.assertRaises(BUSY):
                    lock(here, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def test_ranges_are_locked_to_the_byte(self):
        here, there = self.open_on_both()
        fcntl.lockf(here, fcntl.LOCK_EX, 10, 100)
        self.other(fcntl.lockf, there, fcntl.LOCK_EX | fcntl.LOCK_NB, 10, 110)
        found = self.other(fcntl.fcntl, there, fcntl.F_GETLK,
                           struct.pack(FLOCK, fcntl.F_RDLCK, 0, 109, 5, 0))
        self.assertEqual(struct.unpack(FLOCK, found)[:4], (fcntl.F_WRLCK, 0, 100, 10))

    def test_locks_guard_a_counter(self):
        for lock in LOCKS:
            with self.subTest(lock.__name__):
                path = self.a / lock.__name__
                path.write_text("0")
                self.other.start(increment, path, lock, 25)
                increment(path, lock, 25)
                self.other.result()
                self.assertEqual(int(path.read_text()), 50)

    def test_locks_end_with_their_process(self):
        holder, files = OtherGuest(), {}
        for lock in LOCKS:
            files[lock] = self.enterContext(open(self.a / lock.__name__, "w"))
            holder(lock, holder(os.open, self.a / lock.__name__, os.O_RDWR), fcntl.LOCK_EX)
            with self.assertRaises(BUSY):
                lock(files[lock], fcntl.LOCK_EX | fcntl.LOCK_NB)
        holder.start(os._exit, 0)
        holder.close()
        for lock in LOCKS:
            lock(files[lock], fcntl.LOCK_EX)
