# SPDX-License-Identifier: GPL-2.0-or-later
"""The less usual ways to reach a file's bytes, across two mounts."""

import ctypes
import errno
import fcntl
import mmap
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from calls import CallTest, checked, fallocate, libc
from cluster import MIB, noise, run

KEEP_SIZE, PUNCH_HOLE, COLLAPSE_RANGE, ZERO_RANGE = 0x1, 0x2, 0x8, 0x10
BORDER = 8 * MIB  # where the built-in layout's first component ends


class Space(CallTest):
    def setUp(self):
        super().setUp()
        self.here, self.there = self.open(self.a / "f"), self.open(self.b / "f")

    def test_allocation(self):
        fallocate(self.here, 0, BORDER - MIB, 3 * MIB)
        self.assertEqual(os.fstat(self.there).st_size, BORDER + 2 * MIB)
        self.assertGreaterEqual(os.fstat(self.there).st_blocks * 512, 3 * MIB)
        fallocate(self.here, KEEP_SIZE, BORDER, 4 * MIB)
        self.assertEqual(os.fstat(self.there).st_size, BORDER + 2 * MIB)
        self.assertEqual(os.pread(self.there, 9, BORDER + 2 * MIB - 3), bytes(3))

    def test_zeroing_across_components(self):
        start, data = BORDER - 10000, noise(1, 20000)
        for mode in PUNCH_HOLE | KEEP_SIZE, ZERO_RANGE | KEEP_SIZE, ZERO_RANGE:
            os.pwrite(self.here, data, start)
            self.assertEqual(os.pread(self.there, 30000, start), data)
            fallocate(self.here, mode, start + 1, 24999)
            self.assertEqual(os.pread(self.there, 30000, start),
                             data[:1].ljust(20000 if mode & KEEP_SIZE else 25000, b"\0"))

    def test_an_unknown_mode_changes_nothing(self):
        os.write(self.here, noise(2, 12288))
        with self.fails(errno.EOPNOTSUPP):
            fallocate(self.here, COLLAPSE_RANGE, 0, 4096)
        self.assert_holds(self.b / "f", noise(2, 12288))

    def test_holes_and_data_are_found_across_stripes(self):
        places = [MIB, BORDER + 2 * MIB, BORDER + 5 * MIB]
        for place in places:
            os.pwrite(self.here, noise(3, 65536), place)
        os.ftruncate(self.here, 2 * BORDER)
        for fd in self.here, self.there:
            offset = 0
            for place in places:
                self.assertEqual(os.lseek(fd, offset, os.SEEK_DATA), place)
                offset = os.lseek(fd, place, os.SEEK_HOLE)
                self.assertEqual(offset, place + 65536)
            with self.fails(errno.ENXIO):
                os.lseek(fd, offset, os.SEEK_DATA)
            with self.fails(errno.ENXIO):
                os.lseek(fd, 2 * BORDER, os.SEEK_HOLE)
            self.assertTrue(3 * 65536 <= os.fstat(fd).st_blocks * 512 < MIB, os.fstat(fd))

    def test_a_store_into_a_mapped_hole_is_data(self):
        os.ftruncate(self.here, MIB)
        with mmap.mmap(self.here, MIB) as view:
            view[500000] = 1
            for fd in self.here, self.there:
                self.assertGreater(os.fstat(fd).st_blocks, 0)
                self.assertLessEqual(os.lseek(fd, 0, os.SEEK_DATA), 500000)

    def test_a_file_past_a_tebibyte(self):
        os.pwrite(self.here, b"far away", (1 << 41) - 3)
        self.assertEqual(os.fstat(self.there).st_size, (1 << 41) + 5)
        self.assertEqual(os.pread(self.there, 20, (1 << 41) - 4), b"\0far away")
        self.assertEqual(os.lseek(self.there, 0, os.SEEK_DATA) >> 20, (1 << 21) - 1)
        os.ftruncate(self.there, 1 << 41)
        self.assertEqual(os.pread(self.here, 20, (1 << 41) - 4), b"\0far")


class Transfers(CallTest):
    def test_splice_sendfile_and_copy_file_range(self):
        data = noise(4, 40000)
        first, second, third = (self.open(self.a / name) for name in "123")
        drain, fill = os.pipe()
        self.addCleanup(os.close, drain)
        self.addCleanup(os.close, fill)
        os.write(fill, data)
        self.assertEqual(os.splice(drain, first, 40000, offset_dst=BORDER - 9), 40000)
        self.assertEqual(os.sendfile(second, self.open(self.b / "1"), BORDER - 9, 50000), 40000)
        self.assertEqual(os.copy_file_range(second, third, 50000, 1, 0), 39999)
        self.assertEqual(os.splice(self.open(self.b / "3"), fill, 50000), 39999)
        self.assertEqual(os.read(drain, 50000), data[1:])

        sender, receiver = map(self.enterContext, socket.socketpair())
        os.pwrite(third, b"fresh", 0)
        self.assertEqual(os.sendfile(sender.fileno(), self.open(self.b / "3"), 0, 5), 5)
        self.assertEqual(receiver.recv(9), b"fresh")

    def test_synchronous_writes_are_on_their_target_when_they_return(self):
        for name, flag in ("sync", os.O_SYNC), ("dsync", os.O_DSYNC):
            fd = self.open(self.a / name, os.O_WRONLY | os.O_CREAT | flag)
            for target, offset in ("meta", 0), ("ost", 1 << 20):
                marker = f"{name} at {offset} of {os.fstat(fd).st_ino}"
                os.pwrite(fd, marker.encode(), offset)
                run("on", "server", "sh", "-c", 'grep -rqF "$0" "$WEFT_STORE/$1"*', marker, target)

    def test_append_finds_the_other_mounts_end(self):
        fds = [self.open(top / "f", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
               for top in (self.a, self.b)]
        os.write(fds[0], b"0123456789")
        os.ftruncate(fds[1], 2)
        os.pwrite(fds[0], b"a", 0)
        os.write(fds[1], b"b")
        self.assertEqual(os.lseek(fds[1], 0, os.SEEK_CUR), 4)
        self.assertEqual(os.lseek(fds[0], 0, os.SEEK_END), 4)
        self.assert_holds(self.a / "f", b"01ab")

    def test_signals_never_disturb_io(self):
        """Through libc, since Python would quietly repeat a call after EINTR."""
        def work(tell):
            caught = []
            signal.signal(signal.SIGALRM, lambda *_: caught.append(1))
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            buffer, flags = ctypes.create_string_buffer(MIB // 2), os.O_RDWR | os.O_CREAT
            for n in range(8):
                here, there = (checked(libc.open(bytes(top / str(n)), flags, 0o600))
                               for top in (self.a, self.b))
                self.assertEqual(libc.write(here, noise(n, MIB // 2), MIB // 2), MIB // 2)
                self.assertEqual(libc.read(there, buffer, MIB // 2), MIB // 2)
                self.assertTrue(buffer.raw == noise(n, MIB // 2))
                checked(libc.ftruncate(here, 5))
                checked(libc.fsync(here))
                checked(libc.flock(there, fcntl.LOCK_EX))
                checked(libc.close(there))
                checked(libc.unlink(bytes(self.b / str(n))))
            self.assertTrue(caught)

        self.assertEqual(self.child(work).wait(), 0)


class Stacking(CallTest):
    def scratch(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))

    def test_programs_run_and_can_be_replaced(self):
        shutil.copy("/bin/echo", self.a / "program")
        self.assertEqual(run(self.b / "program", "%s!", "one"), "%s! one\n")
        shutil.copy("/usr/bin/printf", self.a / "program")
        self.assertEqual(run(self.b / "program", "%s!", "two"), "two!")

    def test_a_loop_device(self):
        os.ftruncate(self.open(self.a / "disk"), 10 * MIB)
        run("mkfs.ext4", "-q", "-O", "^has_journal", self.a / "disk")
        point = self.scratch()
        if os.environ["WEFT_KERNEL"] != "debug":
            run("modprobe", "-a", "loop", "ext4")
        for top, direct in (self.a, "off"), (self.b, "on"):
            device = run("losetup", "--find", "--show", f"--direct-io={direct}", top / "disk")
            run("mount", "-t", "ext4", device.strip(), point)
            try:
                run("losetup", "--detach", device.strip())  # once it is unmounted
                (point / direct).write_bytes(noise(direct, MIB))
                self.assert_holds(point / "off", noise("off", MIB))
            finally:
                run("umount", point)
        run("e2fsck", "-fn", self.a / "disk", stderr=subprocess.DEVNULL)

    def test_the_lower_layer_of_an_overlay(self):
        (self.a / "d").mkdir()
        for name in "kept", "changed", "removed":
            (self.a / "d" / name).write_text(name)
            os.setxattr(self.a / "d" / name, "trusted.origin", b"weft")
        top = self.scratch()
        for name in "upper", "work", "merged":
            (top / name).mkdir()
        run("mount", "-t", "overlay", "-o",
            f"lowerdir={self.b},upperdir={top}/upper,workdir={top}/work", "overlay", top / "merged")
        self.addCleanup(run, "umount", top / "merged")
        merged = top / "merged/d"
        with open(merged / "changed", "a") as file:
            file.write(" above")
        (merged / "removed").unlink()
        self.assertEqual({path.name: path.read_text() for path in merged.iterdir()},
                         {"kept": "kept", "changed": "changed above"})
        self.assertEqual(os.getxattr(merged / "changed", "trusted.origin"), b"weft")
        self.assert_holds(self.a / "d/changed", b"changed")
