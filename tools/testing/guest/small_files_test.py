# SPDX-License-Identifier: GPL-2.0-or-later
"""Small files live in the MDT until they outgrow it, and logged changes look like any others."""

import errno
import json
import mmap
import os

from calls import CallTest, fallocate
from cluster import MIB, drop_caches, noise, remount, run

LIMIT = 64 << 10


def in_mdt(path):
    return json.loads(run("weft", "getstripe", "--json", path))[0]["in_mdt"]


def facts(top):
    found = {}
    for path in [top, *top.rglob("*")]:
        info = path.lstat()
        found[str(path.relative_to(top))] = (
            info.st_ino, info.st_mode, info.st_nlink, info.st_uid, info.st_gid, info.st_size,
            info.st_rdev, info.st_mtime_ns, info.st_ctime_ns)
    return found


class Inline(CallTest):
    def test_the_limit_is_64_kib(self):
        for size in 1, LIMIT, LIMIT + 1:
            (self.a / str(size)).write_bytes(noise(size, size))
            self.assert_holds(self.b / str(size), noise(size, size))
            self.assertEqual(in_mdt(self.b / str(size)), size <= LIMIT)

    def test_each_way_out_keeps_the_data(self):
        data = noise(1, 40000)
        ways = {
            "write": (lambda fd: os.pwrite(fd, b"end", MIB), data.ljust(MIB, b"\0") + b"end"),
            "truncate": (lambda fd: os.ftruncate(fd, MIB), data.ljust(MIB, b"\0")),
            "allocate": (lambda fd: fallocate(fd, 0, 0, 50000), data.ljust(50000, b"\0")),
            "punch": (lambda fd: fallocate(fd, 3, 10, 10), data[:10] + bytes(10) + data[20:]),
        }
        for top in self.a, self.b:
            for name, (grow, expected) in ways.items():
                with self.subTest(name, top=top):
                    (self.a / name).write_bytes(data)
                    self.assertTrue(in_mdt(self.a / name))
                    fd = os.open(top / name, os.O_RDWR)
                    grow(fd)
                    os.close(fd)
                    self.assertFalse(in_mdt(self.a / name))
                    os.sync()
                    drop_caches()
                    self.assert_holds(self.a / name, expected)
                    (self.a / name).unlink()

    def test_direct_io_agrees_with_the_mdt(self):
        data, buffer = noise(2, 8192), mmap.mmap(-1, 4096)
        (self.a / "f").write_bytes(data)
        fd = self.open(self.b / "f", os.O_RDWR | os.O_DIRECT)
        self.assertEqual((os.preadv(fd, [buffer], 4096), buffer[:]), (4096, data[4096:]))
        self.assertTrue(in_mdt(self.a / "f"))
        os.pwrite(fd, buffer, 0)
        self.assert_holds(self.a / "f", data[4096:] * 2)

    def test_a_mapping_outlasts_the_move(self):
        (self.a / "f").write_bytes(bytes(8192))
        fd = self.open(self.a / "f")
        with mmap.mmap(fd, 8192) as view:
            view[:3] = b"one"
            os.pwrite(fd, b"far", MIB)
            view[4096:4099] = b"two"
        found = (self.b / "f").read_bytes()
        self.assertEqual((found[:3], found[4096:4099], found[MIB:]), (b"one", b"two", b"far"))

    def test_cut_bytes_do_not_return(self):
        (self.a / "f").write_bytes(noise(3, 20000))
        remount()
        os.truncate(self.a / "f", 5000)
        os.truncate(self.a / "f", 20000)
        for top in self.a, self.b:
            self.assert_holds(top / "f", noise(3, 20000)[:5000] + bytes(15000))


class Logged(CallTest):
    def test_the_mdt_ends_up_with_what_the_client_showed(self):
        os.chown(self.a, 0, 77)
        self.a.chmod(0o2755)
        for name in "d", "d/below", "gone", "replaced":
            (self.a / name).mkdir()
        (self.a / "d/f").write_bytes(b"data")
        os.link(self.a / "d/f", self.a / "link")
        (self.a / "d/f").rename(self.a / "d/below/g")
        (self.a / "gone").rename(self.a / "replaced")
        (self.a / "symlink").symlink_to("link")
        os.mknod(self.a / "device", 0o20600, os.makedev(1, 3))
        os.chown(self.a / "link", 5, 6)
        os.utime(self.a / "d", ns=(1, 2))
        os.utime(self.a / "symlink", ns=(3, 4), follow_symlinks=False)
        self.assertEqual(facts(self.a), facts(self.b))

    def test_errors_come_from_the_call(self):
        (self.a / "d").mkdir()
        (self.a / "d/f").touch()
        (self.a / "e").mkdir()
        for code, call in [(errno.EEXIST, (self.a / "d").mkdir),
                           (errno.ENOTEMPTY, (self.a / "d").rmdir),
                           (errno.ENOTEMPTY, lambda: (self.a / "e").rename(self.a / "d")),
                           (errno.ENOENT, (self.a / "d/g").unlink),
                           (errno.ENAMETOOLONG, (self.a / "d" / ("x" * 256)).touch)]:
            with self.fails(code):
                call()
        self.assertEqual(os.listdir(self.b / "d"), ["f"])

    def test_inherited_acls_reach_the_mdt(self):
        run("setfacl", "-d", "-m", "u:77:rwx", self.a)
        (self.a / "d").mkdir()
        (self.a / "d/f").write_bytes(b"data")
        seen = [run("getfacl", "-R", ".", cwd=top) for top in (self.a, self.b)]
        self.assertEqual(seen[0].count("user:77:rwx"), 4)
        self.assertEqual(*seen)
