# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel debug --store disk
# vm-full: --kernel 6.12
# vm-full: --kernel 6.1
# vm-full: --kernel 6.12 --server guest
"""weftd stops, is killed and grows, and programs notice nothing."""

import errno
import fcntl
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cluster import MIB, TwoMountTest, drop_caches, noise, rig, write_synced
from load import LoadTest

SIZES = [0, 1, 3901, MIB + 1, 13 * MIB + 5]


class Restart(TwoMountTest):
    def fill(self):
        (self.a / "d").mkdir(0o750)
        for size in SIZES:
            write_synced(self.a / f"d/{size}", noise(size, size))
        (self.a / "symlink").symlink_to("d/1")
        os.link(self.a / "d/3901", self.a / "link")
        os.setxattr(self.a / "link", "user.colour", b"red")
        os.utime(self.a / "link", ns=(1, 1234567890123456789))
        os.sync()

    def verify(self, top):
        self.assertEqual(sorted(os.listdir(top)), ["d", "link", "symlink"])
        self.assertEqual((top / "d").stat().st_mode & 0o777, 0o750)
        for size in SIZES:
            self.assert_holds(top / f"d/{size}", noise(size, size))
        self.assertEqual(os.readlink(top / "symlink"), "d/1")
        self.assertEqual(os.getxattr(top / "d/3901", "user.colour"), b"red")
        linked = (top / "d/3901").stat()
        self.assertEqual((linked.st_nlink, linked.st_mtime_ns), (2, 1234567890123456789))

    def test_new_mounts_find_everything(self):
        self.fill()
        rig("umount")
        rig("restart")
        rig("mount")
        self.verify(self.b)

    def test_synced_files_survive_a_kill_while_mounted(self):
        self.fill()
        rig("restart", "--kill")
        self.verify(self.b)
        drop_caches()
        self.verify(self.a)

    def test_a_killed_rmdir_does_not_cost_the_log(self):
        for name in "doomed", "kept":
            (self.a / name).mkdir()
        os.listdir(self.b)  # the rmdir can then not be logged
        doomed = os.open(self.a / "doomed", os.O_RDONLY)
        self.addCleanup(os.close, doomed)
        rig("stop")
        subprocess.run(["timeout", "-s", "KILL", "2", "rmdir", self.a / "doomed"])
        with ThreadPoolExecutor() as pool:
            late = pool.submit(os.mkdir, "late", dir_fd=doomed)
            time.sleep(0.5)
            rig("start")
        (self.a / "kept/f").write_bytes(b"data")
        self.assert_holds(self.b / "kept/f", b"data")
        self.assertEqual((self.b / "doomed/late").exists(), late.exception() is None)

    def test_dirty_pages_survive(self):
        data = noise(1, 10 * MIB)
        with open(self.a / "f", "wb", buffering=0) as file:
            file.write(data[:9 * MIB])
            rig("restart", "--kill")
            file.write(data[9 * MIB:])
            self.assert_holds(self.b / "f", data)

    def test_what_was_cached_before_is_recalled_after(self):
        (self.a / "f").write_bytes(b"old")
        self.assert_holds(self.b / "f", b"old")
        self.assertFalse((self.b / "g").exists())
        rig("restart")
        (self.a / "f").write_bytes(b"newer")
        (self.a / "g").touch()
        self.assert_holds(self.b / "f", b"newer")
        self.assertTrue((self.b / "g").exists())

    def test_an_open_file_without_a_name_survives(self):
        data = noise(2, 2 * MIB)
        write_synced(self.a / "f", data)
        with open(self.b / "f", "rb") as file:
            (self.a / "f").unlink()
            rig("restart", "--kill")
            (self.a / "after-the-grace-period").touch()
            self.assertTrue(file.read() == data)

    def test_locks_survive(self):
        with open(self.a / "f", "w") as holder, open(self.b / "f", "w") as rival:
            fcntl.flock(holder, fcntl.LOCK_EX)
            for _ in ("while the holder keeps it alone", "once the MDT knows of it"):
                rig("restart", "--kill")
                with self.assertRaises(BlockingIOError):
                    fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(holder, fcntl.LOCK_UN)
            fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_a_call_waits_for_a_stopped_server(self):
        rig("stop")
        with ThreadPoolExecutor() as pool:
            made = pool.submit(write_synced, self.a / "f", b"patient")
            time.sleep(1)
            waited = not made.done()
            rig("start")
            made.result()
        self.assertTrue(waited)
        self.assert_holds(self.b / "f", b"patient")


class UnderLoad(LoadTest):
    def test_restarts_and_kills(self):
        self.run_under([partial(rig, "restart", *flags) for flags in [["--kill"], [], ["--kill"]]])


class Offsets(TwoMountTest):
    """Here, because one of these clusters has its targets on a disk."""

    def test_a_small_file_has_holes_of_whole_pages(self):
        with open(self.a / "f", "wb", 0) as file:
            os.pwrite(file.fileno(), b"x", 20000)
            os.truncate(file.fileno(), 40000)
        with open(self.b / "f", "rb", 0) as file:
            self.assertEqual([os.lseek(file.fileno(), *place) for place in
                              [(0, os.SEEK_DATA), (0, os.SEEK_HOLE), (17000, os.SEEK_HOLE)]],
                             [16384, 0, 20480])

    def test_a_write_past_what_an_ost_holds_is_kept_or_refused_by_the_call(self):
        with open(self.a / "f", "wb", 0) as file:
            try:
                os.pwrite(file.fileno(), b"x", 2**63 - 2)
            except OSError as error:
                self.assertEqual((error.errno, os.fstat(file.fileno()).st_size), (errno.EFBIG, 0))
                return
            os.fsync(file.fileno())
        with open(self.b / "f", "rb", 0) as file:
            self.assertEqual(os.pread(file.fileno(), 1, 2**63 - 2), b"x")


class Widening(TwoMountTest):
    def test_an_added_ost_is_used_without_a_remount(self):
        """Past 1 GiB the built-in layout uses every OST."""
        data, blocks = noise(3, 10 * MIB), os.statvfs(self.a).f_blocks
        rig("add-ost")
        deadline = time.monotonic() + 60
        while os.statvfs(self.a).f_blocks <= blocks:
            self.assertLess(time.monotonic(), deadline, "statfs never counted the new OST")
            time.sleep(0.2)
        with open(self.a / "f", "wb") as file:
            file.seek(1024 * MIB)
            file.write(data)
        with open(self.b / "f", "rb") as file:
            file.seek(1024 * MIB)
            self.assertTrue(file.read() == data)
        holders = {line.split()[0] for line in rig("objects").splitlines()}
        self.assertEqual(holders, {f"ost{n}" for n in range(5)})
