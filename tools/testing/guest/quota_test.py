# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --osts 2
# vm-full: --kernel debug --osts 2
# vm-full: --kernel 6.1 --osts 2
"""User, group and project quotas."""

import errno
import fcntl
import itertools
import json
import mmap
import os
import signal
import struct
import time

from calls import CallTest, as_user, fallocate
from cluster import MIB, noise, remount, rig, run, wait_until

GET_QUOTA, SET_QUOTA = 0xc058be06, 0x4058be07
KEEP_SIZE = 1
IDS = itertools.count(2000)


def fill(path, size=MIB):
    """Writes until the quota refuses, and returns how much it took."""
    fd, block, total = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), bytes(size), 0
    try:
        while total < 256 * MIB:
            total += os.write(fd, block)
    except OSError as error:
        assert error.errno == errno.EDQUOT, error
    os.fsync(fd)
    os.close(fd)
    return total


class QuotaTest(CallTest):
    def setUp(self):
        super().setUp()
        self.who = next(IDS)
        self.a.chmod(0o777)
        self.as_them = {"user": self.who, "group": self.who, "extra_groups": []}

    def limit(self, kind, flags):
        """Each mount is told, so that neither has to wait for its next renewal."""
        for mount in self.a, self.b:
            run("weft", "setquota", kind, self.who, *flags.split(), mount)

    def used(self, kind="-u", mount=None):
        report, = json.loads(run("weft", "quota", "--json", kind, self.who, mount or self.a))
        return report["bytes"]["used"], report["inodes"]["used"]


class Bytes(QuotaTest):
    def test_write_fails_at_the_limit_and_removing_makes_room(self):
        self.limit("-u", "-B 5000")
        with as_user(self.who):
            self.assertEqual(fill(self.a / "f"), 5000 * 1024)
            self.assertEqual(fill(self.a / "small", 100), 0)
            self.assertEqual(os.pwrite(self.open(self.b / "f"), b"overwritten", MIB), 11)
        self.assertEqual(self.used(mount=self.b), (5000 * 1024, 2))
        self.doCleanups()
        self.a.mkdir()
        self.a.chmod(0o777)
        self.addCleanup(run, "rm", "-r", self.a)
        wait_until(lambda: self.used() == (0, 0))
        with as_user(self.who):
            self.assertEqual(fill(self.a / "f"), 5000 * 1024)
            os.unlink(self.a / "f")
            self.assertEqual(fill(self.a / "g"), 5000 * 1024)

    def test_two_nodes_share_one_limit(self):
        self.limit("-g", "-B 12M")

        def write(path):
            with as_user(self.who):
                fill(path, 300_000)

        children = [self.child(lambda _, path=path: write(path))
                    for path in (self.a / "one", self.b / "two")]
        self.assertEqual([child.wait() for child in children], [0, 0])
        total = sum((self.a / name).stat().st_blocks * 512 for name in ("one", "two"))
        self.assertEqual(total, 12 * MIB)

    def test_small_files_count_and_cost_few_requests(self):
        self.limit("-u", "-B 1600")
        with as_user(self.who):
            (self.a / "d").mkdir()
        before = int(rig("requests", "/mnt/a"))
        with as_user(self.who):
            for number in range(200):
                (self.a / "d" / str(number)).write_bytes(b"x" * 3901)
        self.assertLess(int(rig("requests", "/mnt/a")) - before, 25)
        with as_user(self.who), self.fails(errno.EDQUOT):
            for number in range(200, 500):
                (self.a / "d" / str(number)).write_bytes(b"x" * 3901)
        self.assertEqual(self.used(), (1600 * 1024, 402))

    def test_every_way_to_take_space_is_checked(self):
        self.limit("-u", "-B 2M")
        with as_user(self.who):
            fd = self.open(self.a / "f")
            direct = self.open(self.a / "f", os.O_RDWR | os.O_DIRECT)
            os.ftruncate(fd, 100 * MIB)
            with self.fails(errno.EDQUOT):
                os.posix_fallocate(fd, 0, 3 * MIB)
            os.posix_fallocate(fd, 0, MIB)
            self.assertEqual(os.pwrite(direct, bytes(4 * MIB), 4 * MIB), MIB)
            with self.fails(errno.EDQUOT):
                os.pwrite(direct, bytes(4096), 50 * MIB)

        def store(_):
            mmap.mmap(fd, 100 * MIB)[60 * MIB] = 1

        self.assertEqual(self.child(store).wait(), -signal.SIGBUS)

    def test_preallocation_neither_hides_writes_nor_is_refused(self):
        self.limit("-u", "-B 4M")
        with as_user(self.who):
            kept, far = self.open(self.a / "kept"), self.open(self.a / "far")
            os.ftruncate(kept, 100 * MIB)
            os.posix_fallocate(kept, 0, MIB)
            fallocate(far, KEEP_SIZE, 1 << 30, MIB)
            self.assertLessEqual(fill(self.a / "far"), 3 * MIB)
            with self.fails(errno.EDQUOT):
                os.pwrite(far, b"x", 5 * MIB)
            self.assertEqual(os.pwrite(kept, noise(1, MIB), 0), MIB)

    def test_a_busy_node_does_not_keep_another_waiting(self):
        self.limit("-u", "-B 8M")

        def trickle(tell):
            with as_user(self.who), open(self.a / "log", "wb", 0) as log:
                while log.write(b"x" * 500):
                    tell()
                    time.sleep(0.1)

        self.child(trickle).wait_for_news()
        with as_user(self.who):
            fd = self.open(self.b / "f")
            with self.fails(errno.EDQUOT):
                os.posix_fallocate(fd, 0, 9 * MIB)
            os.posix_fallocate(fd, 0, 7 * MIB)

    def test_a_soft_limit_holds_after_its_grace(self):
        self.limit("-u", "-b 1M -B 8M")
        run("weft", "setquota", "-t", "-u", "-b", "2", "-i", "1w3d4h", self.a)
        self.addCleanup(run, "weft", "setquota", "-t", "-u", "-b", "1w", "-i", "1w", self.a)
        self.assertEqual(run("weft", "quota", "-t", "-u", self.b),
                         "Block grace time: 2s; Inode grace time: 1w3d4h\n")
        with as_user(self.who):
            (self.a / "f").write_bytes(noise(1, 2 * MIB))
        wait_until(lambda: "expired" in run("weft", "quota", "-u", self.who, self.a))
        self.assertEqual(run("weft", "quota", "-q", "-u", self.who, "/mnt/a").split(),
                         ["/mnt/a", "2048*", "1024", "8192", "expired", "1", "0", "0", "-"])
        with as_user(self.who):
            self.assertEqual(fill(self.b / "f"), 0)
            os.truncate(self.b / "f", 0)
            self.assertGreater(fill(self.b / "f"), MIB)


class Inodes(QuotaTest):
    def test_creating_fails_at_the_limit(self):
        self.limit("-u", "-I 10")
        with as_user(self.who):
            (self.a / "own").mkdir()
            for number in range(9):
                (self.a / "own" / str(number)).touch()
            for mount in self.a, self.b:
                new = mount / "own/new"
                for make in new.touch, new.mkdir, lambda: new.symlink_to("x"):
                    with self.fails(errno.EDQUOT):
                        make()
            os.close(os.open(self.b / "own/3", os.O_WRONLY | os.O_CREAT))
            os.link(self.b / "own/3", self.b / "own/link")
            (self.b / "own/0").unlink()
            (self.b / "own/new").touch()

    def test_usage_follows_owners_and_outlives_a_crash(self):
        self.limit("-g", "-B 1M")
        with as_user(1234):
            (self.a / "f").write_bytes(noise(1, 2 * MIB))
        with as_user(1234, [self.who]), self.fails(errno.EDQUOT):
            os.chown(self.a / "f", -1, self.who)
        os.chown(self.a / "f", self.who, self.who)
        run("sync", "-f", self.a)
        rig("restart", "--kill")
        self.assertEqual([self.used("-u", self.b), self.used("-g", self.b)], [(2 * MIB, 1)] * 2)
        remount()
        with as_user(self.who):
            self.assertEqual(fill(self.b / "f"), 0)


class Projects(QuotaTest):
    def test_a_tree_has_one_quota(self):
        tree = self.a / "tree"
        (tree / "old").mkdir(parents=True)
        (self.a / "outside").touch()
        run("weft", "project", "-p", self.who, "-s", tree)
        self.refused("", "weft", "project", "-c", "-r", tree)
        run("weft", "project", "-p", self.who, "-s", "-r", tree)
        self.assertEqual(run("weft", "project", "-c", "-r", tree), "")
        self.limit("-p", "-B 3M -I 100")
        self.assertEqual(fill(self.b / "tree/old/f"), 3 * MIB)
        (tree / "new").touch()
        self.assertEqual(run("weft", "project", ".", cwd=tree),
                         f" {self.who} - ./new\n {self.who} P ./old\n")
        self.assertEqual(run("lsattr", "-p", tree / "new").split()[0], str(self.who))
        status = os.statvfs(tree)
        self.assertEqual((status.f_blocks * status.f_frsize, status.f_bavail), (3 * MIB, 0))
        self.assertEqual((status.f_files, status.f_ffree), (100, 96))
        for move in os.rename, os.link:
            with self.fails(errno.EXDEV):
                move(self.a / "outside", tree / "in")
        run("weft", "project", "-C", "-r", tree)
        self.assertEqual(self.used("-p"), (0, 0))


class Commands(QuotaTest):
    def test_the_report_has_the_shape_of_lfs(self):
        self.limit("-u", "-b 1g -B 2G -i 10 -I 1k")
        title, heads, row, group, *_ = run("weft", "quota", "/mnt/b", **self.as_them).splitlines()
        self.assertEqual(title, f"Disk quotas for usr {self.who} (uid {self.who}):")
        self.assertEqual(group, f"Disk quotas for grp {self.who} (gid {self.who}):")
        self.assertEqual(heads.split(), "Filesystem kbytes quota limit grace".split()
                         + "files quota limit grace".split())
        self.assertEqual(row.split(), "/mnt/b 0 1048576 2097152 - 0 10 1024 -".split())
        self.assertEqual(run("weft", "quota", "-qh", "-u", self.who, "/mnt/b").split()[2:4],
                         ["1.0G", "2.0G"])
        self.refused("above the hard", "weft", "setquota", "-u", self.who, "-b", "3G", self.a)

    def test_a_user_cannot_do_an_administrators_part(self):
        with as_user(self.who):
            (self.a / "own").mkdir()
        for words, line in [("only root can set quotas", f"setquota -u {self.who} -B 0"),
                            ("only root can set quotas", "setquota -t -g -b 1w"),
                            ("another user", "quota -u 1"), ("another group", "quota -g 1"),
                            ("only root can set projects", "project -p 5")]:
            self.refused(words, "weft", *line.split(), self.a / "own", **self.as_them)
        self.refused("only root", "unshare", "-r", "weft", "setquota", "-u", "7", "-B", "1",
                     self.a, **self.as_them)

    def test_malformed_ioctls_are_refused(self):
        fd = self.open(self.a, os.O_RDONLY)
        for command, kind, fields, limit in [(GET_QUOTA, 3, 0, 0), (SET_QUOTA, 200, 4, 1),
                                             (SET_QUOTA, 0, 0x80, 1), (SET_QUOTA, 0, 4, 1 << 63)]:
            with self.fails(errno.EINVAL):
                fcntl.ioctl(fd, command, struct.pack("<IBB18xQ56x", 7, kind, fields, limit))
        for command in GET_QUOTA, SET_QUOTA:
            with self.fails(errno.EFAULT):
                fcntl.ioctl(fd, command, 8)
