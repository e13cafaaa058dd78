# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.1
# vm-full: --kernel debug
# vm-full: --kernel 6.12
"""What a client holds leases on costs no request, and small files travel in batches."""

import fcntl
import os
import time
from contextlib import contextmanager

from cluster import MIB, TwoMountTest, noise, remount, rig, run

DIRS, FILES, SMALL = 4, 400, 3901


def requests(mount):
    """By opcode, without those that timers send."""
    with open("/proc/self/mountstats") as file:
        section = file.read().split(f" mounted on {mount} ")[1].split("\ndevice ")[0]
    lines = [line.split() for line in section.splitlines()]
    return {words[1]: int(words[2]) for words in lines
            if words[:1] == ["op"] and words[1] not in ("session", "get_map")}


class Requests(TwoMountTest):
    @contextmanager
    def assert_silent(self, mount):
        os.sync()
        before = requests(mount)
        yield
        self.assertEqual(requests(mount), before)

    @contextmanager
    def assert_at_most(self, limit, mount):
        """Batches also leave on a timer, so a slow guest may send one more of each a second."""
        before, start = requests(mount), time.monotonic()
        yield
        sent = {op: count - before[op] for op, count in requests(mount).items()}
        by_timer = min(int(time.monotonic() - start), sent["log"])
        by_timer += min(int(20 * (time.monotonic() - start)), sent["return"])
        self.assertLessEqual(sum(sent.values()) - by_timer, limit,
                             {op: count for op, count in sent.items() if count})

    def make_tree(self):
        for n in range(FILES):
            if n < DIRS:
                (self.a / f"d{n}").mkdir()
            (self.a / f"d{n % DIRS}/f{n}").write_bytes(noise(n, SMALL))
        os.sync()

    def read_tree(self):
        for n in (step * 263 % FILES for step in range(FILES)):
            self.assert_holds(self.b / f"d{n % DIRS}/f{n}", noise(n, SMALL))

    def test_small_files_are_created_in_batches(self):
        with self.assert_at_most(12, "/mnt/a"):
            self.make_tree()
        self.assertEqual(sum(len(os.listdir(self.b / f"d{n}")) for n in range(DIRS)), FILES)

    def test_a_long_listing_brings_the_attributes(self):
        self.make_tree()
        with self.assert_at_most(4 * DIRS + 4, "/mnt/b"):
            self.assertEqual(run("ls", "-lR", self.b).count(f" {SMALL} "), FILES)
        with self.assert_silent("/mnt/b"):
            run("ls", "-lR", self.b)

    def test_small_files_are_prefetched_in_any_order(self):
        self.make_tree()
        remount()
        with self.assert_at_most(5 * DIRS + 4, "/mnt/b"):
            self.read_tree()

    def test_prefetch_can_be_turned_off(self):
        self.make_tree()
        remount()
        self.addCleanup(remount)
        run("mount", "-o", "remount,noprefetch", "/mnt/b")
        self.read_tree()
        sent = requests("/mnt/b")
        self.assertEqual((sent["readdir"], sent["read"], sent["lookup"]), (0, 0, FILES + DIRS + 1))

    def test_prefetch_leaves_a_writer_alone(self):
        self.make_tree()
        with open(self.a / "d0/log", "wb", buffering=0) as log:
            log.write(b"first")
            self.read_tree()
            before = requests("/mnt/a")["lease"]
            log.write(b"second")
            self.assertEqual(requests("/mnt/a")["lease"], before)
        self.assert_holds(self.b / "d0/log", b"firstsecond")

    def test_a_tree_is_removed_in_batches(self):
        self.make_tree()
        remount()
        with self.assert_at_most(6 * DIRS + 4, "/mnt/a"):
            run("rm", "-r", *self.a.iterdir())
            os.sync()
        self.assertEqual(os.listdir(self.b), [])

    def test_a_tree_that_another_client_made_is_removed_in_batches(self):
        self.make_tree()
        time.sleep(2.5)  # until then its directories count as being changed by both
        with self.assert_at_most(10 * DIRS + 8, "/mnt/b"):
            run("rm", "-r", *self.b.iterdir())
            os.sync()
        self.assertEqual(os.listdir(self.a), [])

    def test_a_create_in_a_shared_directory_is_one_request(self):
        (self.b / "first").touch()
        with self.assert_at_most(110, "/mnt/a"), self.assert_at_most(110, "/mnt/b"):
            for n in range(200):
                ((self.a, self.b)[n % 2] / f"f{n}").write_bytes(noise(n, SMALL))
            os.sync()
        self.assert_holds(self.a / "f199", noise(199, SMALL))

    def test_a_directory_that_has_names_is_filled_in_batches(self):
        self.make_tree()
        remount()
        with self.assert_at_most(10, "/mnt/a"):
            for n in range(100):
                (self.a / f"d0/new{n}").write_bytes(b"data")
            with self.assertRaises(FileExistsError):
                (self.a / "d0/f0").touch(exist_ok=False)
            os.sync()

    def test_git_status_on_a_warm_tree_asks_nothing(self):
        self.make_tree()
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org",
               "--no-optional-locks", "-C"]
        run(*git, self.a, "init", "-q")
        run(*git, self.a, "add", "d0")
        run(*git, self.a, "commit", "-qm", "First")
        for _ in range(2):
            status = run(*git, self.b, "status", "--short")
        with self.assert_silent("/mnt/b"):
            self.assertEqual(run(*git, self.b, "status", "--short"), status)
        self.assertEqual(status.split(), ["??", "d1/", "??", "d2/", "??", "d3/"])

    def test_many_missing_names_cost_one_listing(self):
        self.make_tree()
        remount()
        with self.assert_at_most(8, "/mnt/b"):
            for n in range(200):
                self.assertFalse((self.b / f"d0/module{n}.py").exists())
        (self.a / "d0/module7.py").touch()
        self.assertTrue((self.b / "d0/module7.py").exists())

    def read_small_files(self):
        for n in range(100):
            with open(self.b / f"d{n % 4}/f{n}", "rb") as file:
                self.assertEqual(os.fstat(file.fileno()).st_size, 3901)
                self.assertEqual(file.read(), noise(n, 3901))

    def test_small_files_are_read_again_without_a_request(self):
        for n in range(100):
            (self.a / f"d{n % 4}").mkdir(exist_ok=True)
            (self.a / f"d{n % 4}/f{n}").write_bytes(noise(n, 3901))
        os.sync()
        cold = int(rig("requests", "/mnt/b"))
        self.read_small_files()
        self.assertGreater(int(rig("requests", "/mnt/b")), cold)
        self.assertGreater(sum(requests("/mnt/b").values()), 0)
        with self.assert_silent("/mnt/b"):
            self.read_small_files()

    def test_a_missing_name_is_asked_for_once(self):
        self.assertFalse((self.b / "missing").exists())
        with self.assert_silent("/mnt/b"):
            self.assertFalse((self.b / "missing").exists())

    def test_uncontended_locks_are_free(self):
        with open(self.a / "f", "w") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            with self.assert_silent("/mnt/a"):
                for lock in (fcntl.lockf, fcntl.flock) * 10:
                    lock(file, fcntl.LOCK_UN)
                    lock(file, fcntl.LOCK_EX)


class Sharing(TwoMountTest):
    def test_a_slow_writer_begins_once_with_each_ost(self):
        """Each beginning and end costs the OST a sync. Only a stall may bring new ones."""
        remount()
        run("weft", "setstripe", "-c", 4, "-S", "64k", self.a / "f")
        data, spans = noise(1, MIB), []
        with open(self.a / "f", "r+b", 0) as even, open(self.b / "f", "r+b", 0) as odd:
            for at in range(0, MIB, 16384):
                start = time.monotonic()
                os.pwrite(even.fileno(), data[at:at + 8192], at)
                spans.append((start, time.monotonic()))
                os.pwrite(odd.fileno(), data[at + 8192:at + 16384], at + 8192)
                time.sleep(0.06)
        stalls = sum(end - start > 0.22 for (start, _), (_, end) in zip(spans, spans[1:]))
        begun = int(rig("requests", "/mnt/a", "begin_early"))
        print(f"# {begun} beginnings, {stalls} stalls")
        self.assertIn(begun, range(1, 4 * (1 + stalls) + 1))
        self.assert_holds(self.b / "f", data)
