# SPDX-License-Identifier: GPL-2.0-or-later
"""`weft setstripe`, `getstripe` and `df` on four OSTs, and the ioctls below them."""

import ctypes
import errno
import fcntl
import json
import os
import struct

from calls import CallTest, as_user
from cluster import MIB, noise, run

GET_LAYOUT, SET_LAYOUT, GET_TARGETS = 0xc010be01, 0x4010be02, 0xc038be03
EOF = (1 << 64) - 1


def layout(path):
    return json.loads(run("weft", "getstripe", "-d", "--json", path))[0]


def shape(path):
    return [(part["end"], part["stripe_count"], part["stripe_size"])
            for part in layout(path)["components"]]


def setstripe(flags, path):
    run("weft", "setstripe", *flags.split(), path)


class Command(CallTest):
    def test_the_built_in_layout_is_placed_as_a_file_grows(self):
        self.assertEqual(layout(self.a)["origin"], "built-in")
        self.assertEqual(shape(self.a), [(8 * MIB, 1, MIB), (1024 * MIB, 4, MIB), (None, -1, MIB)])
        fd = self.open(self.a / "f")
        os.write(fd, b"x")
        os.pwrite(fd, b"x", 8 * MIB)
        first, second, third = layout(self.b / "f")["components"]
        self.assertEqual((len(first["osts"]), sorted(second["osts"])), (1, [0, 1, 2, 3]))
        self.assertEqual((third["placed"], third["osts"]), (False, []))
        self.assertEqual(run("weft", "getstripe", "-Sc", self.b / "f"), f"4 {MIB}\n")

    def test_a_new_file_gets_the_osts_that_were_asked_for(self):
        setstripe("-E 128K -S 64K -i 1 -o 3,0-1 -E eof -c 2 -i 3", self.a / "f")
        self.assertEqual((self.b / "f").stat().st_size, 0)
        (self.b / "f").write_bytes(noise(1, 300000))
        self.assert_holds(self.a / "f", noise(1, 300000))
        lines = run("weft", "getstripe", self.a / "f").splitlines()
        self.assertEqual(lines[0], f"{self.a}/f: file, own layout")
        self.assertEqual([line.split() for line in lines[1:]],
                         [["START", "END", "COUNT", "SIZE", "INDEX", "OSTS"],
                          ["0", "131072", "3", "65536", "1", "1,3,0"],
                          ["131072", "eof", "2", "65536", "3", "3,0"], []])

    def test_a_count_above_the_osts_means_all(self):
        setstripe("-c 2000", self.a / "f")
        self.assertEqual(shape(self.b / "f"), [(None, 4, MIB)])

    def test_defaults_are_inherited_until_deleted(self):
        setstripe("-c 2 -S 2M", self.a)
        (self.b / "d").mkdir()
        (self.b / "d/f").write_bytes(b"x")
        setstripe("-d", self.a)
        (self.b / "later").touch()
        self.assertEqual(shape(self.a / "d/f"), [(None, 2, 2 * MIB)])
        self.assertEqual([layout(path)["origin"] for path in (self.b, self.b / "d")],
                         ["built-in", "own"])
        self.assertEqual(len(shape(self.a / "later")), 3)
        self.assertEqual(os.listxattr(self.b / "d"), [])

    def test_the_roots_default_applies_everywhere(self):
        setstripe("-c 3", "/mnt/a")
        self.addCleanup(setstripe, "-d", "/mnt/a")
        (self.b / "f").touch()
        self.assertEqual(layout(self.b)["origin"], "root")
        self.assertEqual(shape(self.b / "f"), [(None, 3, MIB)])

    def test_a_layout_is_fixed_by_data_even_in_another_mounts_cache(self):
        fd = self.open(self.a / "f")
        setstripe("-c 2", self.b / "f")
        os.write(fd, b"unsynced")
        for top in self.a, self.b:
            self.refused("has held data", "weft", "setstripe", "-c", "3", top / "f")
        self.assertEqual(shape(self.b / "f"), [(None, 2, MIB)])
        self.assert_holds(self.b / "f", b"unsynced")

    def test_a_refusal_leaves_nothing_behind(self):
        for flags in "-i 4", "-o 0,9", "-E 1M -E eof -o 7":
            self.refused("does not have", "weft", "setstripe", *flags.split(), self.a / "f")
        self.refused("does not have", "weft", "setstripe", "-i", "4", self.a)
        self.refused("No such file", "weft", "setstripe", "-d", self.a / "f")
        self.assertEqual(os.listdir(self.b), [])
        self.assertEqual(layout(self.b)["origin"], "built-in")

    def test_listings_and_odd_names(self):
        names = [b"d", b"d/deep", b"new\nline", "\u00e9\\".encode(), b"\xff"]
        (self.a / "d").mkdir()
        (self.a / "link").symlink_to("/")
        os.mkfifo(self.a / "fifo")
        run("weft", "setstripe", "-c", "2", *map(os.fsdecode, names[1:]), cwd=self.a)
        found = [bytes.fromhex(entry["path_hex"]) if "path_hex" in entry else entry["path"].encode()
                 for entry in json.loads(run("weft", "getstripe", "-r", "--json", ".", cwd=self.b))]
        self.assertEqual(found, [b"."] + [b"./" + name for name in names])
        self.assertEqual(run("weft", "getstripe", "-c", ".", cwd=self.b).splitlines(),
                         ["1 .", "1 ./d", r"2 ./new\x0aline", "2 ./\u00e9\\\\", r"2 ./\xff"])

    def test_df(self):
        report, other = json.loads(run("weft", "df", "--json"))
        self.assertEqual((report["path"], other["path"], report["filesystem"]),
                         ("/mnt/a", "/mnt/b", "scratch"))
        mdt, *osts = report["targets"]
        self.assertEqual([(target["kind"], target["index"]) for target in report["targets"]],
                         [("MDT", 0), ("OST", 0), ("OST", 1), ("OST", 2), ("OST", 3)])
        self.assertEqual(report["total"]["bytes"], sum(ost["bytes"] for ost in osts))
        self.assertEqual(report["total"]["inodes"], mdt["inodes"])
        status = os.statvfs(self.a)
        self.assertEqual(report["total"]["bytes"], status.f_blocks * status.f_frsize)

        space = ["Used", "Available", "Use%"]
        for flag, titles, total in [
            ("--", ["1K-blocks", *space], f"^{report['total']['bytes'] >> 10}$"),
            ("-h", ["bytes", *space], r"^\d+\.\d[MGT]$"),
            ("-i", ["Inodes", "IUsed", "IFree", "IUse%"], r"^\d+$"),
        ]:
            lines = run("weft", "df", flag, self.a).splitlines()
            head, *rows, gap, summary, end = map(str.split, lines)
            self.assertEqual((head, gap, end), (["UUID", *titles, "Mounted", "on"], [], []))
            self.assertEqual([(row[0], row[5]) for row in [*rows, summary]], [
                ("scratch-MDT0000_UUID", "/mnt/a[MDT:0]"),
                *((f"scratch-OST000{n}_UUID", f"/mnt/a[OST:{n}]") for n in range(4)),
                ("filesystem_summary:", "/mnt/a")])
            self.assertRegex(summary[1], total)


def component(start=0, end=EOF, size=MIB, count=1, pattern=1, flags=0, tail=b""):
    fixed = struct.pack("<QQIHHIHBBII", start, end, size, count, 0xffff, 0, 0, pattern, flags, 0, 0)
    return struct.pack("<HHI", 3, len(fixed), len(tail)) + fixed + tail + bytes(-len(tail) % 8)


def call(fd, command, data, size=None, address=None, last=0):
    """The request's three fields afterwards, and the buffer."""
    buffer = ctypes.create_string_buffer(data, len(data))
    request = bytearray(struct.pack("QII40x", address or ctypes.addressof(buffer),
                                    len(data) if size is None else size, last))
    fcntl.ioctl(fd, command, request)
    return *struct.unpack_from("QII", request), buffer.raw


class Ioctls(CallTest):
    def setUp(self):
        super().setUp()
        self.file, self.directory = self.open(self.a / "f"), self.open(self.a, os.O_RDONLY)

    def test_malformed_layouts_are_refused(self):
        for number, data in enumerate([
            component()[:-8], component() + b"\0", component(size=0), component(size=4096),
            component(count=0), component(count=2001), component(pattern=9), component(flags=0x80),
            component(start=MIB), component(end=MIB), component(count=3, tail=bytes(8)),
            component() * 2, b"\xff" * 48, component() * 600,
        ]):
            for fd in self.file, self.directory:
                with self.subTest(number), self.fails(errno.EINVAL):
                    call(fd, SET_LAYOUT, data)
        with self.fails(errno.EINVAL):
            call(self.file, SET_LAYOUT, b"")
        with self.fails(errno.EINVAL):
            call(self.file, SET_LAYOUT, component(), size=0xffffffff)
        self.assertEqual(shape(self.b / "f"), shape(self.b))

    def test_a_template_cannot_claim_objects(self):
        """A layout that was read from another file is at most a list of OSTs."""
        try:
            call(self.file, SET_LAYOUT, component(flags=1, tail=struct.pack("<HH", 2, 1)))
        except OSError as error:
            self.assertEqual(error.errno, errno.EINVAL)
        os.ftruncate(self.file, 10)
        self.assert_holds(self.b / "f", bytes(10))

    def test_bad_addresses(self):
        for command in GET_LAYOUT, SET_LAYOUT, GET_TARGETS:
            with self.subTest(hex(command)):
                with self.fails(errno.EFAULT):
                    fcntl.ioctl(self.file, command, 8)
                with self.fails(errno.EFAULT):
                    call(self.file, command, bytes(1024), address=8)
        with self.fails(errno.ENOTTY):
            call(self.file, GET_LAYOUT + 100, b"")

    def test_small_buffers_are_not_overrun(self):
        with self.fails(errno.ERANGE):
            call(self.file, GET_LAYOUT, bytes(1024), size=8)
        _, count, _, data = call(self.file, GET_TARGETS, b"\xaa" * 480, size=2)
        self.assertEqual((count, data[96:]), (5, b"\xaa" * 384))
        self.assertEqual(call(self.file, GET_TARGETS, bytes(480), size=0xffffffff)[1], 5)

    def test_only_a_writing_owner_sets_a_layout(self):
        for fd in self.file, self.directory:
            with as_user(1234), self.fails(errno.EPERM):
                call(fd, SET_LAYOUT, component())
        with self.fails(errno.EBADF):
            call(self.open(self.a / "f", os.O_RDONLY), SET_LAYOUT, component())
        self.assertEqual(len(shape(self.b / "f")), 3)
