# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --osts 2
# vm-full: --kernel debug --osts 2
"""What an administrator does about full disks, bad disks, dead clients and a lost MDT."""

import errno
import fcntl
import mmap
import os
import signal
import subprocess
import time

from calls import handle_of, open_handle
from cluster import MIB, TwoMountTest, drop_caches, noise, remount, rig, run, wait_until
from cluster import on_server, weftctl, write_synced


def kinds(report):
    return sorted((finding["kind"], finding.get("path")) for finding in report["findings"])


class AdminTest(TwoMountTest):
    def on_ost(self, name, ost, data):
        """Returns its object's path."""
        run("weft", "setstripe", "-o", ost, self.a / name)
        write_synced(self.a / name, data)
        return on_server('ls ost"$1"/ost/objects/*/"$2".*[0-9]', ost,
                         f"{(self.a / name).stat().st_ino:x}").strip()

    def path(self, name):
        return f"/{self.a.name}/{name}"

    def behind_the_back(self, script, *arguments):
        rig("umount")
        rig("stop")
        on_server(script, *arguments)
        rig("start")
        rig("mount")


class Damage(AdminTest):
    def test_a_flipped_byte_is_eio_and_scrub_names_the_file(self):
        data = noise(1, MIB + 5)
        self.on_ost("good", 0, data)
        victim = self.on_ost("bad\nname", 1, data)
        self.behind_the_back('printf "??" | dd of="$1" bs=1 seek=1048577 conv=notrunc status=none',
                             victim)
        with self.assert_fails(errno.EIO):
            (self.b / "bad\nname").read_bytes()
        self.assert_holds(self.b / "good", data)
        report = weftctl("scrub", status=4)
        self.assertEqual(kinds(report), [("damaged", self.path("bad\nname"))])
        self.assertEqual((report["damaged_bytes"], report["unchecked_bytes"]), (4096, 0))
        self.assertEqual(kinds(weftctl("scrub", "--ost", 0)), [])

    def test_a_lost_object_is_eio_until_its_loss_is_accepted(self):
        self.on_ost("other", 0, b"data")
        self.behind_the_back('rm "$1"*', self.on_ost("f", 1, b"data"))
        with self.assert_fails(errno.EIO):
            (self.b / "f").read_bytes()
        self.assertEqual(run("weft", "find", self.b, "--ost", 1), f"{self.b}/f\n")
        for flags in [], ["--repair"]:
            self.assertEqual(kinds(weftctl("check", *flags, status=4)),
                             [("lost-object", self.path("f"))])
        weftctl("check", "--repair", "--accept-loss", status=1)
        self.assert_holds(self.b / "f", bytes(4))
        weftctl("check")


class Backup(AdminTest):
    def test_a_lost_mdt_is_restored_and_newer_data_is_found(self):
        old, new, file = noise(2, MIB), noise(3, MIB + 1), os.environ["WEFT_SHARE"] + "/backup"
        self.on_ost("large", 0, old)
        write_synced(self.a / "small", b"in the MDT")
        os.setxattr(self.a / "small", "user.colour", b"red")
        weftctl("backup", file)
        self.on_ost("later", 1, new)
        later = (self.a / "later").stat().st_ino
        self.behind_the_back('rm -r meta && weftctl restore "$1" meta', file)
        self.assertEqual(kinds(weftctl("check", "--repair", status=1)), [("stray-object", None)])
        self.addCleanup(run, "rm", "-r", "/mnt/a/lost+found")
        self.assertEqual(sorted(os.listdir(self.b)), ["large", "small"])
        self.assert_holds(self.b / "large", old)
        self.assert_holds(self.b / "small", b"in the MDT")
        self.assertEqual(os.getxattr(self.b / "small", "user.colour"), b"red")
        self.assert_holds(f"/mnt/b/lost+found/OST1-{later:x}.2.0.0", new)
        (self.a / "newest").touch()
        self.assertGreater((self.a / "newest").stat().st_ino, later)
        self.assertEqual(weftctl("scrub")["unchecked_bytes"], 0)

    def test_tar_saves_and_restores_files(self):
        """As the manual has it."""
        data = noise(4, MIB)
        (self.a / "project").mkdir()
        with open(self.a / "project/sparse", "wb") as file:
            file.seek(64 * MIB)
            file.write(data)
        os.link(self.a / "project/sparse", self.a / "project/link")
        os.setxattr(self.a / "project/link", "user.colour", b"red")
        run("setfacl", "-m", "u:1234:r", self.a / "project/link")
        acl = os.getxattr(self.a / "project/link", "system.posix_acl_access")
        flags = ["--acls", "--xattrs", "--xattrs-include=*", "--numeric-owner"]
        run("tar", *flags, "--sparse", "-C", self.b, "-cf", "/run/project.tar", "project")
        run("rm", "-r", self.a / "project")
        run("tar", *flags, "-C", self.a, "-xpf", "/run/project.tar")
        restored = self.b / "project/sparse"
        self.assert_holds(restored, bytes(64 * MIB) + data)
        self.assertEqual(restored.stat().st_nlink, 2)
        self.assertLess(restored.stat().st_blocks, 4 * MIB // 512)
        self.assertEqual(os.getxattr(restored, "user.colour"), b"red")
        self.assertEqual(os.getxattr(restored, "system.posix_acl_access"), acl)


class Clients(AdminTest):
    def test_an_evicted_client_loses_its_lock_and_its_dirty_data_and_heals(self):
        self.on_ost("f", 0, b"synced")
        with open(self.a / "f", "r+b", 0) as holder, open(self.b / "f", "r+b", 0) as rival:
            fcntl.lockf(holder, fcntl.LOCK_EX, 5, 1)
            with self.assertRaises(BlockingIOError):
                fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            [lock] = [row for row in weftctl("locks") if row["kind"] == "posix"]
            self.assertEqual([lock[key] for key in ("inode", "host", "pid", "start", "last")],
                             [os.fstat(holder.fileno()).st_ino, "client", os.getpid(), 1, 5])
            self.assertIn(lock["session"], run("weftctl", "locks", "--inode", lock["inode"]))
            self.assertEqual([client["state"] for client in weftctl("clients")], ["active"] * 2)
            holder.write(b"doomed")
            self.assertEqual(len(weftctl("evict", lock["session"])), 1)
            fcntl.lockf(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            rival.write(b"newest")
            os.fsync(rival.fileno())
            with self.assert_fails(errno.EIO):
                os.fsync(holder.fileno())
        self.assert_holds(self.a / "f", b"newest")
        self.assert_holds(self.b / "f", b"newest")
        self.assertNotIn(lock["session"], run("weftctl", "clients"))
        weftctl("check")


class Space(AdminTest):
    def shrink_disks(self):
        remount()
        used = int(on_server("df -k --output=used . | tail -n 1"))
        on_server('mount -o remount,size="$1"k .', used + 48 * 1024)
        self.addCleanup(on_server, "mount -o remount,size=50% .")

    def test_enospc_comes_from_write_and_space_comes_back(self):
        block = noise(5, 100000)
        self.shrink_disks()
        for name in "first", "second":
            run("weft", "setstripe", "-o", 0, self.a / name)
            with open(self.a / name, "wb", 0) as file:
                written = 0
                with self.assert_fails(errno.ENOSPC):
                    while True:
                        written += file.write(block[written % len(block):])
                os.fsync(file.fileno())
                os.pwrite(file.fileno(), block, 0)
            self.assertGreater(written, 30 * MIB)
            self.assert_holds(self.b / name, (block * 600)[:written])
            (self.a / name).unlink()
            wait_until(lambda: os.statvfs(self.a).f_bavail * 4096 > 2 * 40 * MIB)

    def test_a_store_into_a_hole_on_a_full_disk_is_sigbus(self):
        self.shrink_disks()
        self.on_ost("f", 0, b"x")
        os.truncate(self.a / "f", 100 * MIB)
        if not (child := os.fork()):
            with open(self.a / "f", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
                for offset in range(0, 100 * MIB, 4096):
                    pages[offset] = 1
            os._exit(0)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), -signal.SIGBUS)
        with open(self.a / "f", "rb") as file:
            os.fsync(file.fileno())
            stored = file.read()[::4096].rstrip(b"\0")
        self.assertEqual(set(stored), {1})
        (self.a / "f").unlink()
        wait_until(lambda: os.statvfs(self.a).f_bavail * 4096 > 2 * 40 * MIB)


class Spill(AdminTest):
    """OST 0 gets a disk of 24 MiB to itself."""

    def setUp(self):
        super().setUp()
        self.behind_the_back("mv ost0 roomy && mount --mkdir -t tmpfs -o size=24m tmpfs ost0 && "
                             "cp -a roomy/. ost0")
        self.addCleanup(self.behind_the_back,
                        "rm -r roomy && cp -a ost0 roomy && umount ost0 && mv -T roomy ost0")
        self.data = noise(6, 70 * MIB)

    def verify(self):
        self.assert_holds(self.b / "f", self.data)
        self.assertGreater(int(on_server("du -sk ost0 | cut -f 1")), 16 * 1024)
        weftctl("check")
        os.truncate(self.b / "f", MIB)
        self.assert_holds(self.a / "f", self.data[:MIB])
        (self.a / "f").unlink()
        wait_until(lambda: int(on_server("du -sk ost0 | cut -f 1")) < 4 * 1024)

    def test_appends_go_on_elsewhere(self):
        run("weft", "setstripe", "-o", 0, self.a / "f")
        with open(self.a / "f", "ab", 0) as file:
            for start in range(0, len(self.data), 100000):
                file.write(self.data[start:start + 100000])
        self.verify()

    def test_a_direct_write_goes_on_elsewhere(self):
        run("weft", "setstripe", "-c", 2, self.a / "f")
        fd = os.open(self.a / "f", os.O_WRONLY | os.O_DIRECT)
        for start in range(0, len(self.data), 5 * MIB):
            self.assertEqual(os.write(fd, self.data[start:start + 5 * MIB]), 5 * MIB)
        os.close(fd)
        self.verify()

    def test_a_shared_file_goes_on_elsewhere(self):
        run("weft", "setstripe", "-c", 2, "-S", "64k", self.a / "f")
        with open(self.a / "f", "r+b", 0) as even, open(self.b / "f", "r+b", 0) as odd:
            for n, start in enumerate(range(0, len(self.data), 470080)):
                record = self.data[start:start + 470080]
                self.assertEqual(os.pwrite((even, odd)[n % 2].fileno(), record, start), len(record))
        self.verify()


class Handles(AdminTest):
    def test_a_handle_outlives_a_restart_but_not_its_file(self):
        (self.a / "d/e").mkdir(parents=True)
        (self.a / "d/e/f").write_bytes(b"data")
        file, directory = handle_of(self.a / "d/e/f"), handle_of(self.a / "d/e")
        self.behind_the_back("true")
        with open(open_handle("/mnt/b", file), "rb") as opened:
            self.assertEqual(opened.read(), b"data")
        fd = open_handle("/mnt/b", directory)
        self.assertEqual(os.readlink(f"/proc/self/fd/{fd}"), f"{self.b}/d/e")
        os.close(fd)
        (self.a / "d/e/f").unlink()
        with self.assert_fails(errno.ESTALE):
            open_handle("/mnt/b", file)


class Find(AdminTest):
    def test_each_test_and_its_negation(self):
        self.on_ost("big.h5", 1, bytes(2 * MIB))
        (self.a / "d").mkdir()
        (self.a / "d/old\n").write_bytes(b"x")
        os.utime(self.a / "d/old\n", (0, time.time() - 3.5 * 86400))
        os.chown(self.a / "d/old\n", 1234, 0)
        drop_caches()
        for tests, names in [("-name *.h5", ["big.h5"]), ("-type f ! --ost 0-1", ["d/old\n"]),
                             ("--size +1m", ["big.h5"]), ("-size 1", ["d/old\n"]),
                             ("-mtime 3", ["d/old\n"]), ("-t f -mtime -3", ["big.h5"]),
                             ("! -user root", ["d/old\n"]), ("-maxdepth 1 -t f", ["big.h5"])]:
            self.assertEqual(run("weft", "find", self.b, *tests.split(), "-print0"),
                             "".join(f"{self.b}/{name}\0" for name in names), tests)
        self.assertEqual(run("weft", "find", self.b, "-uid", 1234), f"{self.b}/d/old\\x0a\n")
        for wrong, words in [("--mdt-count=1", "--mdt-count"),
                             ("--size=big", "'big' should be a size")]:
            result = subprocess.run(["weft", "find", self.b, wrong], capture_output=True, text=True)
            self.assertEqual(result.returncode, 2)
            self.assertIn(words, result.stderr)
