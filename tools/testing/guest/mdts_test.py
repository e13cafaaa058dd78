# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --osts 2 --weftd-args=--lease=5
# vm-full: --kernel 6.1 --osts 2 --weftd-args=--lease=5
# vm-full: --kernel debug --osts 2 --weftd-args=--lease=15
"""Three MDTs join a mounted filesystem. spread_test.py has the drills."""

import errno
import fcntl
import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from calls import CallTest, as_user, handle_of, next_entries, open_handle, remaining_entries
from cluster import (MIB, drop_caches, mdt_of, noise, on_server, remount, rig, run, shards_of,
                     wait_until, weftctl, write_synced)

EARLY = Path("/mnt/a/early")
PLACED = []


def count_mdts(mount):
    return run("weft", "df", mount).count("[MDT:")


def setUpModule():
    """The mount holds the root under WRITE when they join, and so could go on logging there."""
    EARLY.mkdir()
    (EARLY / "f").write_bytes(b"early")
    for _ in range(3):
        rig("add-mdt")
    wait_until(lambda: count_mdts("/mnt/a") == count_mdts("/mnt/b") == 4)
    for n in range(24):
        os.mkdir(f"/mnt/a/top{n}")
        PLACED.append(mdt_of(f"/mnt/a/top{n}"))


def tearDownModule():
    run("weftctl", "check")


def requests(mount, *opcode):
    return int(rig("requests", mount, *opcode))


@contextmanager
def clock_ahead_by(seconds):
    time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)
    try:
        yield
    finally:
        time.clock_settime(time.CLOCK_REALTIME, time.time() - seconds)


class MdtsTest(CallTest):
    """self.a / "1" is on MDT 1, and so on."""

    def setUp(self):
        super().setUp()
        for index in range(4):
            run("weft", "mkdir", "-i", index, self.a / str(index))

    def make_top(self):
        run("weft", "mkdir", "-i", 0, self.a)

    def make_split(self, name="split"):
        run("weft", "mkdir", "-c", -1, self.a / name)
        return self.a / name, self.b / name


class Placement(MdtsTest):
    def test_directories_near_the_root_spread_without_a_command(self):
        self.assertEqual(set(PLACED), set(range(4)))
        self.assert_holds("/mnt/b/early/f", b"early")

    def test_a_deep_tree_stays_on_its_mdt_and_is_made_in_batches(self):
        deep = self.a / "2/a/b/c"
        deep.mkdir(parents=True)
        before = requests("/mnt/a", "batch") + requests("/mnt/a", "lookup")
        for n in range(50):
            (deep / str(n)).mkdir()
            (deep / f"{n}/f").write_bytes(b"small")
        self.assertLessEqual(requests("/mnt/a", "batch") + requests("/mnt/a", "lookup") - before, 4)
        self.assertEqual({mdt_of(path) for path in deep.rglob("*")}, {mdt_of(deep)})

    def test_mkdir_and_getdirstripe(self):
        run("weft", "mkdir", "-c", 3, "-i", 2, "-o", "2770", f"{self.a}/d/")
        self.assertEqual((self.b / "d").stat().st_mode, 0o42770)
        self.assertEqual(run("weft", "getdirstripe", "-c", "-i", self.b / "d"), "3 2\n")
        self.assertEqual(run("weft", "getdirstripe", self.b / "1"),
                         f"mdt_count: 1 mdt_index: 1 mdts: 1 {self.b}/1\n")
        self.assertEqual(run("weft", "getdirstripe", "-r", "-c", self.b).splitlines()[-2:],
                         [f"1 {self.b}/3", f"3 {self.b}/d"])
        self.assertEqual(len(set(shards_of(self.b / "d"))), 3)

    def test_a_default_holds_for_its_levels(self):
        run("weft", "setdirstripe", "-D", "-c", 2, "-i", 3, "-X", 2, self.a / "1")
        self.assertEqual(run("weft", "getdirstripe", "-D", "-ciX", self.b / "1"), "2 3 2\n")
        (self.a / "1/x/y/z").mkdir(parents=True)
        self.assertEqual([len(shards_of(f"{self.b}/1/{at}")) for at in ("", "x", "x/y", "x/y/z")],
                         [1, 2, 2, 1])
        self.assertEqual(mdt_of(self.b / "1/x/y"), 3)
        run("weft", "setdirstripe", "-d", self.b / "1")
        (self.a / "1/plain").mkdir()
        self.assertEqual(len(shards_of(self.b / "1/plain")), 1)

    def test_refusals(self):
        split, _ = self.make_split()
        self.refused("has no MDT 9", "weft", "mkdir", "-i", 9, self.a / "d")
        self.refused("has no MDT 9", "weft", "setdirstripe", "-D", "-i", 9, self.a)
        self.refused("File exists", "weft", "mkdir", "-c", 2, self.a / "1")
        self.refused("split already", "weft", "setdirstripe", "-c", 2, split)
        self.refused("not for the root", "weft", "setdirstripe", "-c", 2, "/mnt/a")
        self.refused("can only be split", "weft", "setdirstripe", "-i", 2, self.a / "1")
        self.refused("Permission denied", "weft", "mkdir", "-i", 1, self.a / "d", user=1234)
        for flags in ["-c", 2], ["-D", "-c", 2]:
            self.refused("not permitted", "weft", "setdirstripe", *flags, self.a / "1", user=1234)
        self.assertFalse((self.b / "d").exists())

    def test_statfs_counts_the_inodes_of_all(self):
        report, = json.loads(run("weft", "df", "--json", self.a))
        used = [row["inodes"] - row["inodes_free"] for row in report["targets"][:4]]
        status = os.statvfs(self.b)
        self.assertTrue(all(used))
        self.assertGreater(status.f_files - status.f_ffree, max(used))


class Across(MdtsTest):
    def test_a_far_name_is_cached_until_it_changes(self):
        (self.a / "1/f").write_bytes(b"far")
        (self.a / "1/f").rename(self.a / "2/f")
        for _ in range(3):
            self.assert_holds(self.b / "2/f", b"far")
        before = requests("/mnt/b", "lookup") + requests("/mnt/b", "lease")
        self.assert_holds(self.b / "2/f", b"far")
        self.assertEqual(requests("/mnt/b", "lookup") + requests("/mnt/b", "lease"), before)
        (self.a / "2/f").rename(self.a / "2/g")
        self.assertFalse((self.b / "2/f").exists())
        self.assertEqual(mdt_of(self.b / "2/g"), 1)

    def test_an_open_file_outlives_its_far_names(self):
        fd = self.open(self.b / "1/f")
        os.link(self.a / "1/f", self.a / "2/f")
        self.assertEqual(os.fstat(fd).st_nlink, 2)
        (self.a / "1/f").unlink()
        (self.a / "3/other").touch()
        (self.a / "3/other").rename(self.a / "2/f")
        self.assertEqual(os.fstat(fd).st_nlink, 0)
        os.write(fd, noise(1, MIB))
        os.fsync(fd)
        self.assertEqual(os.pread(fd, MIB, 0), noise(1, MIB))

    def test_a_name_that_is_replaced_is_never_missing(self):
        (self.a / "0/f").write_bytes(b"whole")

        def replace():
            for n in range(60):
                new = self.a / f"{1 + n % 3}/new"
                new.write_bytes(b"whole")
                new.rename(self.a / "0/f")

        with ThreadPoolExecutor() as pool:
            replacing = pool.submit(replace)
            while not replacing.done():
                self.assert_holds(self.b / "0/f", b"whole")
            replacing.result()

    def test_crossed_moves_make_no_loop(self):
        start = threading.Barrier(2)

        def move(top, mover, host):
            inside = os.open(top / host, os.O_RDONLY)
            start.wait()
            try:
                os.rename(top / mover, "moved", dst_dir_fd=inside)
            except OSError as error:
                return error.errno
            finally:
                os.close(inside)

        with ThreadPoolExecutor() as pool:
            for n in range(15):
                x, y = f"1/x{n}", f"2/y{n}"
                (self.a / x).mkdir()
                (self.b / y).mkdir()
                results = pool.map(move, (self.a, self.b), (x, y), (y, x))
                self.assertEqual(set(results), {None, errno.EINVAL})
        self.assertEqual(len(list(self.b.glob("[12]/*/moved"))), 15)

    def test_handles_and_mounts_reach_every_mdt(self):
        (self.a / "1/f").write_bytes(b"far")
        (self.a / "3").rename(self.a / "2/3")
        handles = [handle_of(self.a / path) for path in ("1/f", "2/3")]
        remount()
        file, directory = (open_handle("/mnt/b", handle) for handle in handles)
        self.assertEqual(os.read(file, 9), b"far")
        self.assertEqual(os.readlink(f"/proc/self/fd/{directory}"), f"{self.b}/2/3")
        os.close(file)
        os.close(directory)
        with self.fails(errno.ESTALE):
            open_handle("/mnt/b", handles[0][:14] + b"\x09\0")
        run("mount", "--mkdir", "-t", "weft", f"{os.environ['WEFT_SOURCE']}/{self.a.name}/2/3",
            "/mnt/c")
        self.addCleanup(run, "umount", "/mnt/c")
        Path("/mnt/c/new").touch()
        self.assertEqual(mdt_of(self.a / "2/3/new"), 3)

    def test_two_writers_share_files_of_two_mdts(self):
        data = noise(1, MIB)
        files = [[self.open(top / name) for top in (self.a, self.b)] for name in ("1/f", "2/f")]
        for n, at in enumerate(range(0, MIB, 16384)):
            for writers in files:
                os.pwrite(writers[n % 2], data[at:at + 16384], at)
        for name in "1/f", "2/f":
            self.assert_holds(self.b / name, data)


class Splits(MdtsTest):
    def test_a_listing_across_the_split_misses_and_repeats_nothing(self):
        names = [f"f{n}" for n in range(1500)]
        for name in names:
            (self.a / "1" / name).touch()
        fd = self.open(self.b / "1", os.O_RDONLY)
        seen = next_entries(fd, 4096)
        run("weft", "setdirstripe", "-c", -1, self.a / "1")
        seen += remaining_entries(fd)
        self.assertEqual(sorted(name.decode() for name, _, _ in seen), sorted([".", "..", *names]))
        self.assertEqual(len(shards_of(self.b / "1")), 4)

    def test_a_split_loses_no_create_that_it_meets(self):
        def fill(top):
            for n in range(150):
                (top / f"2/{top.parts[2]}{n}").write_bytes(b"small")
                if n == 40 and top == self.a:
                    splitting.append(subprocess.Popen(["weft", "setdirstripe", "-c-1", top / "2"]))
            if top == self.a:
                self.assertEqual(splitting[0].wait(), 0)

        splitting = []
        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, (self.a, self.b)))
        self.assertEqual([path.read_bytes() for path in (self.b / "2").iterdir()], [b"small"] * 300)

    def test_a_create_is_one_request_to_the_shard(self):
        a, b = self.make_split()
        before = {op: requests("/mnt/b", op) for op in ("batch", "lookup")}
        for n in range(100):
            (b / str(n)).write_bytes(b"small")
        self.assertEqual(requests("/mnt/b", "batch") - before["batch"], 100)
        self.assertLessEqual(requests("/mnt/b", "lookup") - before["lookup"], 4)
        self.assertEqual({mdt_of(path) for path in a.iterdir()}, set(range(4)))

    def test_its_files_are_listed_and_read_in_batches(self):
        a, b = self.make_split()
        for n in range(400):
            (a / str(n)).write_bytes(noise(n, 3901))
        remount()
        before = requests("/mnt/a"), requests("/mnt/b")
        self.assertEqual(run("ls", "-l", a).count(" 3901 "), 400)
        for n in range(400):
            self.assert_holds(b / str(n), noise(n, 3901))
        self.assertLess(requests("/mnt/a") - before[0], 40)
        self.assertLess(requests("/mnt/b") - before[1], 40)

    def test_a_listed_name_goes_with_any_change(self):
        a, b = self.make_split()
        for n in range(60):
            (a / str(n)).touch()
        for n in range(30):
            (b / str(n)).stat()
        for n in range(30, 60, 3):
            (a / str(n)).unlink()
            (b / str(n + 1)).unlink()
            (a / str(n + 2)).rename(a / str(n))
        self.assertEqual([n for n in range(30, 60) if (b / str(n)).exists()], [*range(30, 60, 3)])

    def test_no_clock_decides_whether_utime_or_a_change_came_last(self):
        a, b = self.make_split()
        for n in range(24):
            with clock_ahead_by(3600):
                (a / str(n)).touch()
            when = 2 ** 33 if n % 2 else n
            os.utime(a, (0, when))
            self.assertEqual(b.stat().st_mtime, when)
            with clock_ahead_by(-3600):
                (a / str(n)).unlink()
            a.chmod(0o700 + n)
            self.assertAlmostEqual(b.stat().st_mtime, time.time() - 3600, delta=600)

    def test_it_is_one_directory(self):
        a, b = self.make_split()
        run("weft", "setstripe", "-c", 2, "-S", "128k", a)
        run("weft", "project", "-p", 7, "-d", a)
        for n in range(12):
            os.utime(a, (0, 0))
            (a / str(n)).mkdir()
            self.assertEqual((b.stat().st_nlink, b.stat().st_mtime > 0), (3 + n, True))
            (a / f"f{n}").touch()
        self.assertEqual(run("weft", "getstripe", "-S", b).split()[::2], ["131072"] * 25)
        run("weft", "project", "-c", "-p", 7, b)
        run("rm", *a.glob("f*"))
        for n in range(12):
            with self.fails(errno.ENOTEMPTY):
                b.rmdir()
            (a / str(n)).rmdir()
        inside = self.open(a, os.O_RDONLY)
        b.rmdir()
        for n in range(12):
            with self.fails(errno.ENOENT):
                os.mkdir(str(n), dir_fd=inside)


class Failures(MdtsTest):
    def test_the_others_serve_while_one_is_down(self):
        rig("kill", 8002)
        try:
            write_synced(self.a / "1/f", noise(1, MIB))
            (self.a / "1/f").rename(self.a / "3/f")
            self.assert_holds(self.b / "3/f", noise(1, MIB))
            waiting = subprocess.Popen(["mv", self.a / "3/f", self.a / "2/f"])
            with suppress(subprocess.TimeoutExpired):
                waiting.wait(1)
            self.assertIsNone(waiting.returncode)
        finally:
            rig("start")
        self.assertEqual(waiting.wait(), 0)
        self.assert_holds(self.b / "2/f", noise(1, MIB))

    def test_a_shard_serves_while_another_is_down(self):
        a, b = self.make_split()
        for n in range(80):
            (a / str(n)).write_bytes(b"small")
        down = next(mdt for mdt in shards_of(a)[1:] if mdt)
        names = [path.name for path in a.iterdir() if mdt_of(path) != down]
        remount()
        inside = self.open(b, os.O_RDONLY)
        rig("kill", 8000 + down)
        try:
            for name in names:
                self.assertEqual(os.stat(name, dir_fd=inside).st_size, 5)
        finally:
            rig("start")

    def test_a_rename_does_not_publish_what_another_mdt_has_lost(self):
        """A restored MDT evicts all of its sessions, and no other MDT does."""
        def publish():
            os.pwrite(file, b"new", 0)
            os.rename("draft", "final", src_dir_fd=top, dst_dir_fd=top)

        saved = os.environ["WEFT_SHARE"] + "/backup"
        run("weft", "mkdir", "-i", 1, self.a / "0/draft")
        top, file = self.open(self.a / "0", os.O_RDONLY), self.open(self.a / "0/draft/f")
        os.write(file, b"old")
        os.fsync(file)
        weftctl("backup", saved)
        rig("kill", 8001)
        with ThreadPoolExecutor() as pool:
            publishing = pool.submit(publish)
            on_server('rm -r mdt1 && weftctl restore --mdt --index 1 --mgs 192.0.2.1 "$1" mdt1',
                      saved)
            rig("start")
        if error := publishing.exception():
            self.assertEqual((error.errno, os.listdir(self.b / "0")), (errno.EIO, ["draft"]))
        else:
            self.assert_holds(self.b / "0/final/f", b"new")
        wait_until(lambda: not subprocess.run(["ls", self.a / "1", self.b / "1"],
                                              capture_output=True).returncode)

    def test_an_mdt_moves_to_another_address_with_its_locks(self):
        holder, rival = self.open(self.a / "3/f"), self.open(self.b / "3/f")
        fcntl.lockf(holder, fcntl.LOCK_EX)
        for n, ports in enumerate([(8003, 8100), (8100, 8003)]):
            os.write(holder, b"kept")
            rig("move", *ports)
            with self.fails(errno.EAGAIN):
                fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.assertEqual(os.pread(rival, 99, 0), b"kept" * (n + 1))
        os.fsync(holder)

    def test_an_evicted_mount_heals_on_every_mdt(self):
        write_synced(self.a / "2/f", noise(1, MIB))  # so that no log carries the next write
        remount()
        holder = self.open(self.a / "2/f")
        rival = self.open(self.b / "2/f")
        fcntl.lockf(holder, fcntl.LOCK_EX)
        with self.fails(errno.EAGAIN):
            fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
        [lock] = [row for row in weftctl("locks") if row["kind"] == "posix"]
        os.write(holder, b"doomed")
        weftctl("evict", lock["session"])
        fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with self.fails(errno.EIO):
            os.fsync(holder)
        for index in range(4):
            drop_caches()
            os.listdir(self.a / str(index))
            write_synced(self.a / f"{index}/new", noise(index, MIB))
            self.assert_holds(self.b / f"{index}/new", noise(index, MIB))

    def test_a_renamed_directory_never_lacks_what_was_logged_below_it(self):
        run("weft", "mkdir", "-i", 1, self.a / "1/draft")
        run("weft", "mkdir", "-i", 2, self.a / "1/draft/far")
        for n in range(20):
            (self.a / f"1/draft/far/{n}").write_bytes(b"small")
        (self.a / "1/draft").rename(self.a / "1/final")
        self.assertEqual(os.listdir(self.b / "1"), ["final"])
        rig("rail", "0", "down")
        subprocess.run(["timeout", "-s", "KILL", "1", "umount", "-c", "/mnt/a"])
        rig("rail", "0", "up")
        self.assertEqual([path.read_bytes() for path in (self.b / "1/final/far").iterdir()],
                         [b"small"] * 20)
        rig("mount", "/mnt/a")


class Limits(MdtsTest):
    def limit(self, who, *flags):
        for index in range(4):
            (self.a / str(index)).chmod(0o777)
        for mount in self.a, self.b:
            run("weft", "setquota", "-u", who, *flags, mount)

    def test_a_quota_of_inodes_covers_all_mdts(self):
        self.limit(3000, "-I", 30)
        with as_user(3000):
            for n in range(30):
                (self.a / f"{n % 4}/{n}").touch()
            for index in range(4):
                with self.fails(errno.EDQUOT):
                    (self.a / f"{index}/more").touch()
        report, = json.loads(run("weft", "quota", "--json", "-u", 3000, self.b))
        self.assertEqual(report["inodes"]["used"], 30)

    def test_a_quota_of_bytes_covers_all_mdts(self):
        self.limit(3001, "-B", "4M")
        with as_user(3001):
            for index in range(4):
                write_synced(self.a / f"{index}/f", noise(index, MIB))
            with self.fails(errno.EDQUOT):
                write_synced(self.b / "2/more", noise(1, MIB))

    def test_a_confined_key_reaches_its_subtree_on_every_mdt(self):
        run("weft", "mkdir", "-i", 2, self.a / "1/far")
        self.make_split("1/split")
        write_synced(self.a / "3/f", noise(1, MIB))
        (self.a / "3/f").rename(self.a / "1/far/f")
        run("weftctl", "keygen", "/tmp/team")
        run("weftctl", "key", "add", "--subdir", f"/{self.a.name}/1", "team", "/tmp/team")
        run("mount", "--mkdir", "-t", "weft", "-o", "keyfile=/tmp/team", os.environ["WEFT_SOURCE"],
            "/mnt/c")
        self.addCleanup(run, "umount", "/mnt/c")
        self.assert_holds("/mnt/c/far/f", noise(1, MIB))
        for n in range(12):
            Path(f"/mnt/c/split/{n}").write_bytes(b"small")
            os.rename(f"/mnt/c/split/{n}", f"/mnt/c/far/{n}")
            os.link(f"/mnt/c/far/{n}", f"/mnt/c/split/link{n}")
        self.assertEqual(len(os.listdir("/mnt/c/split")), 12)
        with self.fails(errno.ESTALE):
            open_handle("/mnt/c", handle_of(self.a / "2"))
