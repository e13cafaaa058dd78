# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --no-mount
# vm-full: --kernel 6.1 --no-mount
"""The recipes of exporting.rst. One guest is the gateway, its client, and another node."""

import errno
import fcntl
import os
import socket
import subprocess
from pathlib import Path

from cluster import MIB, DataTest, drop_caches, noise, rig, run, wait_until, write_synced
from rig.manual import example

NATIVE = Path("/mnt/b")


def follow(words):
    return run("bash", "-ec", example("exporting", words))


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("192.0.2.2", port))


def unmount_when_idle(directory):
    wait_until(lambda: not subprocess.run(["umount", directory]).returncode)


class Gateway(DataTest):
    def assert_shares_files(self, top):
        """Each side reads what the other wrote, once that one has closed the file."""
        there, here = top / self.id(), NATIVE / self.id()
        there.mkdir()
        for size in 10, 3 * MIB + 1:
            (there / "out").write_bytes(noise(1, size))
            self.assert_holds(here / "out", noise(1, size))
            (here / f"in{size}").write_bytes(noise(2, size))
            self.assert_holds(there / f"in{size}", noise(2, size))
        with open(here / "out", "r+b") as file:
            file.write(b"same size")
        self.assert_holds(there / "out", b"same size" + noise(1, 3 * MIB + 1)[9:])
        (there / "out").rename(there / "moved")
        os.truncate(there / "moved", 5)
        self.assert_holds(here / "moved", b"same ")
        (there / "in10").unlink()
        self.assertEqual(sorted(os.listdir(here)), [f"in{3 * MIB + 1}", "moved"])
        (here / "many").mkdir()
        for n in range(300):
            (here / "many" / str(n)).touch()
        self.assertEqual(sorted(map(int, os.listdir(there / "many"))), list(range(300)))

    def assert_shares_one_file(self, top):
        """Writers that take turns make the gateway go around its cache.

        Without O_DIRECT its client would send whole pages, with what it believes the rest to be.
        """
        piece = 70001
        data = noise(6, 40 * piece)
        (NATIVE / self.id()).touch()
        direct = os.open(top / self.id(), os.O_RDWR | os.O_DIRECT)
        with open(direct, "r+b", 0) as there, open(NATIVE / self.id(), "r+b", 0) as here:
            for n, at in enumerate(range(0, len(data), piece)):
                descriptor = (there, here)[n % 2].fileno()
                os.pwrite(descriptor, data[at:at + piece], at)
                os.fsync(descriptor)
        for side in top, NATIVE:
            self.assert_holds(side / self.id(), data)

    def assert_shares_locks(self, top):
        def take(file):
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except (BlockingIOError, PermissionError):
                return False

        (NATIVE / self.id()).write_text("locked")
        with open(top / self.id(), "r+") as there, open(NATIVE / self.id(), "r+") as here:
            for holder, other in (there, here), (here, there):
                self.assertTrue(take(holder))
                self.assertFalse(take(other))
                fcntl.lockf(holder, fcntl.LOCK_UN)


class Nfs(Gateway):
    """NFSv4 exports each directory above the mount, and a guest's own root cannot be exported."""

    ROOT = Path("/run/nfs-root")
    top = Path("/mnt/nfs")

    @classmethod
    def start_gateway(cls):
        rig("mount", cls.ROOT / "scratch", NATIVE)
        follow("exportfs")
        cls.mountd = subprocess.Popen(["rpc.mountd", "--foreground"])
        run("rpc.nfsd", "--grace-time", 10, "--lease-time", 10, 4)

    @classmethod
    def stop_gateway(cls):
        run("rpc.nfsd", 0)
        run("exportfs", "-ua")
        cls.mountd.terminate()
        cls.mountd.wait()
        run("exportfs", "-f")
        unmount_when_idle(cls.ROOT / "scratch")
        run("umount", NATIVE)

    @classmethod
    def setUpClass(cls):
        for directory in cls.ROOT / "scratch", cls.top, Path("/var/lib/nfs/v4recovery"):
            directory.mkdir(parents=True, exist_ok=True)
        Path("/etc/nfs.conf").write_text(f"[exports]\nrootdir={cls.ROOT}\n")
        Path("/etc/exports").write_text(example("exporting", "fsid="))
        run("modprobe", "nfsd")
        run("mount", "-t", "nfsd", "nfsd", "/proc/fs/nfsd")
        run("rpcbind")
        cls.start_gateway()
        cls.addClassCleanup(cls.stop_gateway)
        NATIVE.chmod(0o777)
        cls.addClassCleanup(os.umask, os.umask(0))

    def mount(self, *options):
        """The client keeps no names, so that it sees at once what the other node has made."""
        run("mount", "-t", "nfs", "-o", ",".join([*options, "lookupcache=none"]),
            "192.0.2.2:/scratch", self.top)
        self.addCleanup(run, "umount", self.top)

    def assert_handles_last(self):
        here = NATIVE / self.id()
        (here / "deep/er").mkdir(parents=True)
        for name in "deep/er/file", "doomed":
            write_synced(here / name, noise(3, 2 * MIB))
        descriptors = [os.open(self.top / self.id() / name, flags) for name, flags in [
            ("deep/er", os.O_RDONLY), ("deep/er/file", os.O_RDWR), ("doomed", os.O_PATH)]]
        for descriptor in descriptors:
            self.addCleanup(os.close, descriptor)
        directory, file, doomed = descriptors
        (here / "deep").rename(here / "elsewhere")
        (here / "doomed").unlink()

        self.stop_gateway()
        rig("unload")
        rig("restart")
        drop_caches()
        self.start_gateway()

        self.assertEqual(os.listdir(directory), ["file"])
        self.assertTrue(os.pread(file, 2 * MIB, 0) == noise(3, 2 * MIB))
        os.pwrite(file, b"more", 2 * MIB)
        os.fsync(file)
        self.assert_holds(here / "elsewhere/er/file", noise(3, 2 * MIB) + b"more")
        with self.assert_fails(errno.ESTALE):
            Path(f"/proc/self/fd/{doomed}").read_bytes()

    def test_files(self):
        follow("mount -t nfs")
        self.addCleanup(run, "umount", self.top)
        self.assertIn("vers=4.2", run("findmnt", self.top))
        self.assert_shares_files(self.top)

    def test_files_in_version_3(self):
        self.mount("vers=3", "nolock")
        self.assert_shares_files(self.top)

    def test_one_file(self):
        self.mount("vers=4.2")
        self.assert_shares_one_file(self.top)

    def test_locks_in_version_3(self):
        statd = subprocess.Popen(["rpc.statd", "--foreground", "--no-notify"])
        self.addCleanup(statd.wait)
        self.addCleanup(statd.terminate)
        wait_until(lambda: "status" in run("rpcinfo", "-p"))
        self.mount("vers=3")
        self.assert_shares_locks(self.top)

    def test_locks(self):
        self.mount("vers=4.2")
        self.assert_shares_locks(self.top)

    def test_handles_outlive_the_gateway_and_the_servers(self):
        self.mount("vers=4.2")
        self.assert_handles_last()

    def test_handles_in_version_3(self):
        self.mount("vers=3", "nolock")
        self.assert_handles_last()


class Samba(Gateway):
    top = Path("/mnt/smb")

    @classmethod
    def setUpClass(cls):
        for directory in Path("/scratch"), Path("/run/samba"), cls.top:
            directory.mkdir(exist_ok=True)
        rig("mount", "/scratch", NATIVE)
        cls.addClassCleanup(rig, "umount")
        NATIVE.chmod(0o777)
        cls.addClassCleanup(os.umask, os.umask(0))
        Path("/etc/samba/smb.conf").write_text(example("exporting", "[scratch]"))
        run("useradd", "alice")
        subprocess.run(["bash", "-ec", example("exporting", "smbpasswd")], input=b"secret\n" * 2,
                       stdout=subprocess.DEVNULL, check=True, start_new_session=True)
        os.environ["PASSWD"] = "secret"
        smbd = subprocess.Popen(["smbd", "--foreground"], stdin=subprocess.DEVNULL)
        cls.addClassCleanup(unmount_when_idle, "/scratch")
        cls.addClassCleanup(smbd.wait)
        cls.addClassCleanup(smbd.terminate)
        wait_until(lambda: is_listening(445))
        follow("mount -t cifs")
        cls.addClassCleanup(run, "umount", cls.top)

    def test_files(self):
        self.assert_shares_files(self.top)

    def test_locks(self):
        self.assert_shares_locks(self.top)

    def test_one_file(self):
        self.assert_shares_one_file(self.top)

    def test_smbclient(self):
        Path("/run/sent").write_bytes(noise(4, 2 * MIB))
        (NATIVE / "Mixed Case").write_bytes(noise(5, MIB))
        run("smbclient", "//192.0.2.2/scratch", "-U", "alice", "-c",
            'put /run/sent sent; get "mixed case" /run/fetched; setmode sent +h')
        self.assert_holds(NATIVE / "sent", noise(4, 2 * MIB))
        self.assert_holds("/run/fetched", noise(5, MIB))
        self.assertEqual((NATIVE / "sent").owner(), "alice")
        self.assertIn("user.DOSATTRIB", os.listxattr(NATIVE / "sent"))
