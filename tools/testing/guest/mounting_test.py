# SPDX-License-Identifier: GPL-2.0-or-later
"""mount(8) with mount.weft, on a third mount point."""

import errno
import os
import subprocess
import tempfile
from pathlib import Path

from calls import CallTest
from cluster import run

SOURCE = os.environ["WEFT_SOURCE"]


class Mounting(CallTest):
    def setUp(self):
        super().setUp()
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self.point = self.scratch / "point"
        self.point.mkdir()
        self.subdirectory = f"{SOURCE}/{self.a.name}"
        self.addCleanup(self.unmount)

    def mounts(self):
        lines = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        return [line for line in lines if line[1] == str(self.point)]

    def options(self):
        return set(self.mounts()[0][3].split(","))

    def unmount(self):
        for _ in self.mounts():
            run("umount", self.point)

    def mount(self, source, options="defaults"):
        run("mount", "-t", "weft", "-o", options, source, self.point)

    def refused(self, words, *arguments, status=32, **options):
        before = self.mounts()
        result = subprocess.run(["mount.weft", *arguments], capture_output=True, text=True,
                                **options)
        self.assertRegex(result.stderr, words)
        self.assertEqual(result.returncode, status)
        self.assertEqual(self.mounts(), before)

    def test_the_key_never_shows(self):
        key = Path("/etc/weft/scratch.key").read_text().strip()
        said = run("mount", "-v", "-t", "weft", SOURCE, self.point)
        self.assertEqual(self.mounts()[0][:3], [SOURCE, str(self.point), "weft"])
        for name in "mounts", "mountinfo", "mountstats":
            self.assertNotIn(key, said + Path("/proc/self", name).read_text())

    def test_mount_all_with_a_host_name_mounts_once(self):
        fstab = self.scratch / "fstab"
        fstab.write_text(f"weft-server:/scratch {self.point} weft "
                         "_netdev,nofail,x-systemd.after=a,noatime,nodev,nochecksum 0 0\n")
        for _ in range(2):
            run("mount", "--all", "--fstab", fstab)
        self.assertEqual([line[0] for line in self.mounts()], ["192.0.2.1:7988@tcp:/scratch"])
        self.assertLessEqual({"rw", "noatime", "nodev", "nochecksum"}, self.options())

    def test_the_second_address_is_tried(self):
        self.mount("192.0.2.1:7,192.0.2.1:/scratch")
        self.assertTrue((self.point / self.a.name).is_dir())

    def test_a_subdirectory_is_the_root_even_after_a_rename(self):
        (self.a / "d/e").mkdir(parents=True)
        self.mount(f"{self.subdirectory}//d/e/")
        (self.a / "d/e").rename(self.a / "moved")
        (self.point / "f").write_text("inside")
        self.assert_holds(self.b / "moved/f", b"inside")
        self.assertEqual(os.listdir(self.point / ".."), ["point"])

    def test_a_read_only_mount_sees_changes_and_makes_none(self):
        self.mount(self.subdirectory, "ro")
        (self.a / "f").write_text("unsynced")
        self.assert_holds(self.point / "f", b"unsynced")
        for change in (self.point / "new").touch, (self.point / "f").unlink:
            with self.fails(errno.EROFS):
                change()
        result = subprocess.run(["weft", "setstripe", "-c2", self.point], capture_output=True)
        self.assertIn(b"Read-only file system", result.stderr)

    def test_remount(self):
        self.mount(self.subdirectory, "nosuid,noatime")
        with open(self.point / "f", "w") as file:
            file.write("flushed")
            self.refused("open for writing", SOURCE, self.point, "-o", "remount,ro")
        run("mount", "-o", "remount,ro,noexec", self.point)
        self.assertLessEqual({"ro", "noexec", "nosuid", "noatime"}, self.options())
        self.assert_holds(self.b / "f", b"flushed")
        run("mount", "-o", "remount,rw,exec,sync", self.point)
        self.assertEqual({"rw", "noexec", "sync"} & self.options(), {"rw", "sync"})
        (self.point / "f").unlink()

    def test_remount_of_something_else(self):
        self.refused("not a mount point", SOURCE, self.point, "-o", "remount")
        self.refused("not a Weft mount", SOURCE, "/dev/shm", "-o", "remount")

    def test_each_failure_names_its_cause(self):
        (self.scratch / "key").write_text("5a" * 32)
        (self.a / "file").touch()
        right_key = "keyfile=/etc/weft/scratch.key"
        for words, source, options in [
            ("another key", SOURCE, f"keyfile={self.scratch}/key"),
            ("filesystem", "192.0.2.1:/other", right_key),
            ("missing.*(directory|exist)|directory.*missing", f"{SOURCE}/missing", right_key),
            ("[Nn]ot a directory", f"{self.subdirectory}/file", right_key),
            ("refused|listens", "192.0.2.1:7:/scratch", right_key),
            ("RDMA", "192.0.2.1@rdma:/scratch", right_key),
            ("'colour'", SOURCE, "colour=red"),
            ("'nochecksum'", SOURCE, "nochecksum=1"),
            ("64 hex", SOURCE, "key=12"),
        ]:
            with self.subTest(source=source, options=options):
                self.refused(words, source, self.point, "-o", options)

    def test_an_address_that_nobody_has(self):
        self.refused("route|reach|answer", "192.0.2.99:/scratch", self.point)

    def test_sloppy_goes_on_after_an_unknown_option(self):
        run("mount", "-s", "-t", "weft", "-o", "colour=red,nochecksum", SOURCE, self.point,
            stderr=subprocess.DEVNULL)
        self.assertIn("nochecksum", self.options())
