# SPDX-License-Identifier: GPL-2.0-or-later
"""Extended attributes, ACLs and mode bits, changed on one mount and obeyed on the other."""

import errno
import os
import stat
import struct

from calls import CallTest, as_user, fallocate
from cluster import noise

ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
ANN, BOB = 1234, 4321


def acl(owner, bob, group, mask, other):
    entries = [(1, owner, -1), (2, bob, BOB), (4, group, -1), (16, mask, -1), (32, other, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def mode_of(path):
    return oct(stat.S_IMODE(path.stat().st_mode))


class Rights(CallTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.a.chmod(0o777)
        self.here, self.there = self.a / "f", self.b / "f"
        self.here.write_bytes(b"data")

    def test_xattrs_in_every_namespace(self):
        values = {"user.empty": b"", "user." + "n" * 250: b"\0\xff", "trusted.t": b"t",
                  "security.s": noise(1, 1000)}
        self.assertEqual(os.listxattr(self.there), [])
        for name, value in values.items():
            os.setxattr(self.here, name, value, os.XATTR_CREATE)
        self.assertEqual({name: os.getxattr(self.there, name)
                          for name in os.listxattr(self.there)}, values)
        with as_user(BOB):
            self.assertEqual(set(os.listxattr(self.there)), set(values) - {"trusted.t"})
            with self.fails(errno.EACCES):
                os.setxattr(self.there, "user.empty", b"x")
        with self.fails(errno.EEXIST):
            os.setxattr(self.there, "user.empty", b"x", os.XATTR_CREATE)
        os.removexattr(self.there, "user.empty")
        with self.fails(errno.ENODATA):
            os.getxattr(self.here, "user.empty")
        with self.fails(errno.ENODATA):
            os.setxattr(self.here, "user.empty", b"x", os.XATTR_REPLACE)
        with self.fails(errno.EOPNOTSUPP):
            os.setxattr(self.here, "other.name", b"x")

    def test_an_acl_grants_and_chmod_masks_it(self):
        self.here.chmod(0o600)
        with as_user(BOB), self.fails(errno.EACCES):
            self.there.read_bytes()
        os.setxattr(self.here, ACCESS, acl(6, 4, 0, 4, 0))
        self.assertEqual(mode_of(self.there), "0o640")
        with as_user(BOB):
            self.assertEqual(self.there.read_bytes(), b"data")
        self.here.chmod(0o600)
        with as_user(BOB), self.fails(errno.EACCES):
            self.there.read_bytes()
        self.assertEqual(os.getxattr(self.there, ACCESS), acl(6, 4, 0, 0, 0))

    def test_a_default_acl_replaces_the_umask(self):
        default = acl(7, 7, 5, 7, 0)
        os.setxattr(self.a, DEFAULT, default)
        (self.b / "d").mkdir()
        (self.b / "d/f").touch()
        os.mkfifo(self.b / "d/p")
        self.assertEqual(os.getxattr(self.a / "d", DEFAULT), default)
        self.assertEqual(mode_of(self.a / "d"), "0o770")
        for name in "d/f", "d/p":
            self.assertEqual(os.getxattr(self.a / name, ACCESS), acl(6, 7, 5, 6, 0))
        os.removexattr(self.a, DEFAULT)
        (self.b / "plain").touch()
        self.assertEqual(mode_of(self.a / "plain"), "0o644")

    def test_a_setgid_directory_gives_its_group(self):
        os.chown(self.a, 0, 77)
        self.a.chmod(0o2777)
        with as_user(ANN):
            self.open(self.b / "program", mode=0o2755)
            (self.b / "d").mkdir()
            (self.b / "link").symlink_to("d")
        self.assertEqual({(self.a / name).lstat().st_gid for name in ("program", "d", "link")},
                         {77})
        self.assertEqual(mode_of(self.a / "d"), "0o2755")
        self.assertEqual(mode_of(self.a / "program"), "0o755")

    def test_the_sticky_bit(self):
        self.there.stat()
        self.a.chmod(0o1777)
        with as_user(BOB):
            (self.b / "own").touch()
            with self.fails(errno.EPERM):
                self.there.unlink()
            with self.fails(errno.EPERM):
                (self.b / "own").rename(self.there)
        os.chown(self.here, BOB, BOB)
        with as_user(BOB):
            self.there.unlink()

    def test_changes_drop_setuid_bits(self):
        fd = self.open(self.there)
        for name, change in {"write": lambda: os.write(fd, b"x"),
                             "truncate": lambda: os.ftruncate(fd, 1),
                             "fallocate": lambda: fallocate(fd, 0, 0, 100)}.items():
            with self.subTest(name):
                change()
                self.here.chmod(0o6777)
                with as_user(BOB):
                    change()
                self.assertEqual(mode_of(self.here), "0o777")
        self.here.chmod(0o6755)
        os.chown(self.there, ANN, -1)
        self.assertEqual(mode_of(self.here), "0o755")

    def test_a_write_drops_capabilities(self):
        fd = self.open(self.there)
        os.write(fd, b"x")
        os.setxattr(self.here, "security.capability", struct.pack("<5I", 0x2000000, 1, 0, 0, 0))
        os.write(fd, b"y")
        self.assertEqual(os.listxattr(self.here), [])

    def test_the_last_of_65536_groups_counts(self):
        os.chown(self.here, 0, 165535)
        self.here.chmod(0o060)
        with as_user(BOB, range(100000, 165536)):
            self.there.write_bytes(b"member")
        self.assertEqual(self.here.read_bytes(), b"member")
