# SPDX-License-Identifier: GPL-2.0-or-later
"""Names, special files, times and listings, changed on one mount and seen on the other."""

import errno
import os
import socket
import stat
import time

from calls import AT_FDCWD, CallTest, birth_time_ns, checked, libc, next_entries, remaining_entries
from cluster import drop_caches, run

RENAME_EXCHANGE = 2
SECOND = 10**9


class Names(CallTest):
    def test_names_of_any_bytes(self):
        allowed = bytes(range(1, 256)).replace(b"/", b"")
        names = {allowed + b"x", b"\xff" * 255, b"\n", b" ", b"...", b"a", b"A",
                 "\u00e9".encode(), "e\u0301".encode()}
        for name in names:
            (self.a / os.fsdecode(name)).write_bytes(name)
        self.assertEqual(set(os.listdir(bytes(self.b))), names)
        for name in names:
            self.assertEqual((self.b / os.fsdecode(name)).read_bytes(), name)
        with self.fails(errno.ENAMETOOLONG):
            (self.a / ("n" * 256)).touch()
        with self.fails(errno.ENAMETOOLONG):
            (self.a / ("n" * 256)).stat()

    def test_the_longest_symbolic_link(self):
        os.symlink(b"\xfe" * 4095, self.a / "link")
        self.assertEqual(os.readlink(bytes(self.b / "link")), b"\xfe" * 4095)
        self.assertEqual((self.b / "link").lstat().st_size, 4095)

    def test_exchange_of_a_file_and_a_directory(self):
        (self.a / "x/d").mkdir(parents=True)
        (self.a / "y").mkdir()
        (self.a / "y/f").touch()
        inside = self.open(self.b / "x/d", os.O_RDONLY)
        self.assertTrue((self.b / "y/f").is_file())
        checked(libc.renameat2(AT_FDCWD, bytes(self.a / "x/d"), AT_FDCWD, bytes(self.a / "y/f"),
                               RENAME_EXCHANGE))
        self.assertTrue((self.b / "x/d").is_file())
        self.assertTrue(os.path.samestat(os.fstat(inside), (self.b / "y/f").stat()))
        self.assertTrue(os.path.samestat(os.stat("..", dir_fd=inside), (self.b / "y").stat()))
        self.assertEqual([(self.b / name).stat().st_nlink for name in "xy"], [2, 3])

    def test_special_files(self):
        os.mkfifo(self.a / "fifo")
        os.mknod(self.a / "zero", stat.S_IFCHR | 0o600, os.makedev(1, 5))
        os.mknod(self.a / "disk", stat.S_IFBLK | 0o600, os.makedev(4095, 1048575))
        self.assertEqual((self.b / "disk").stat().st_rdev, os.makedev(4095, 1048575))
        self.assertTrue((self.b / "disk").is_block_device())
        self.assertEqual(os.read(self.open(self.b / "zero", os.O_RDONLY), 3), bytes(3))
        os.write(self.open(self.b / "fifo", os.O_RDWR), b"piped")
        self.assertEqual(os.read(self.open(self.b / "fifo", os.O_RDONLY), 9), b"piped")

        path = f"/proc/self/fd/{self.open(self.a, os.O_PATH)}/socket"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
            receiver.bind(path)
            self.assertTrue((self.b / "socket").is_socket())
            receiver.sendto(b"sent", path)
            self.assertEqual(receiver.recv(9), b"sent")

    def test_inode_numbers_are_stable(self):
        (self.a / "f").touch()
        number = (self.a / "f").stat().st_ino
        (self.a / "d").mkdir()
        (self.b / "f").rename(self.b / "d/g")
        drop_caches()
        for top in self.a, self.b:
            self.assertEqual((top / "d/g").stat().st_ino, number)
            listed = {name: inode for name, inode, _ in
                      remaining_entries(self.open(top / "d", os.O_RDONLY))}
            self.assertEqual(listed, {b".": (top / "d").stat().st_ino, b"..": top.stat().st_ino,
                                      b"g": number})


class Times(CallTest):
    def test_times_keep_their_nanoseconds_in_any_year(self):
        (self.a / "f").touch()
        for when in -1, -(2**31 - 1) * SECOND + 1, 2**31 * SECOND + 999999999, 2**33 * SECOND + 7:
            os.utime(self.a / "f", ns=(when + 1, when))
            status = (self.b / "f").stat()
            self.assertEqual((status.st_atime_ns, status.st_mtime_ns), (when + 1, when))

    def test_the_birth_time_never_changes(self):
        (self.a / "f").touch(exist_ok=False)
        born = birth_time_ns(self.a / "f")
        self.assertEqual(born, (self.a / "f").stat().st_ctime_ns)
        time.sleep(0.02)
        (self.b / "f").write_bytes(b"later")
        os.utime(self.b / "f", (1, 1))
        self.assertEqual(birth_time_ns(self.b / "f"), born)
        self.assertGreater((self.a / "f").stat().st_ctime_ns, born)

    def test_relatime(self):
        (self.a / "f").write_bytes(b"data")
        os.utime(self.a / "f", (1, 2))
        (self.b / "f").read_bytes()
        first = (self.b / "f").stat().st_atime_ns
        self.assertGreater(first, 2 * SECOND)
        # The first read may have come in the same tick as the change of times.
        for _ in range(2):
            time.sleep(0.02)
            first = (self.b / "f").stat().st_atime_ns
            (self.b / "f").read_bytes()
        self.assertEqual((self.b / "f").stat().st_atime_ns, first)
        with open(self.a / "f", "ab") as file:
            file.write(b"more")
        self.assertEqual((self.a / "f").stat().st_atime_ns, first)

    def test_noatime(self):
        (self.a / "f").write_bytes(b"data")
        os.utime(self.a / "f", (1, 2))
        os.read(self.open(self.b / "f", os.O_RDONLY | os.O_NOATIME), 4)
        run("mount", "-o", "remount,noatime", "/mnt/b")
        self.addCleanup(run, "mount", "-i", "-o", "remount,atime,relatime", "/mnt/b")
        (self.b / "f").read_bytes()
        self.assertEqual((self.b / "f").stat().st_atime, 1)


class Listings(CallTest):
    def setUp(self):
        super().setUp()
        self.names = [b"%0200d" % n for n in range(200)]
        self.directory = self.open(self.a, os.O_RDONLY)
        for name in self.names:
            os.mknod(name, dir_fd=self.directory)

    def test_cookies_survive_changes(self):
        fd, seen = self.open(self.b, os.O_RDONLY), []
        doomed = self.names[::4]
        staying = set(self.names) - set(doomed)
        while entries := next_entries(fd, 1024):
            seen += [name for name, _, _ in entries]
            if doomed:
                name = doomed.pop()
                os.rename(name, b"new" + name, src_dir_fd=self.directory, dst_dir_fd=self.directory)
        self.assertEqual(len(seen), len(set(seen)))
        self.assertEqual(staying - set(seen), set())

    def test_seekdir_on_the_other_mount_past_a_removed_entry(self):
        entries = list(remaining_entries(self.directory))
        fd = self.open(self.b, os.O_RDONLY)
        for place in 0, 2, 100, len(entries) - 1:
            os.lseek(fd, entries[place][2], os.SEEK_SET)
            self.assertEqual(list(remaining_entries(fd)), entries[place + 1:])
        for name, _, _ in entries[100:102]:
            os.unlink(name, dir_fd=self.directory)
        os.lseek(fd, entries[100][2], os.SEEK_SET)
        self.assertEqual(list(remaining_entries(fd)), entries[102:])
        os.lseek(fd, 0, os.SEEK_SET)
        self.assertEqual(len(list(remaining_entries(fd))), len(entries) - 2)
