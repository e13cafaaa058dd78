# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's programs, unchanged, across two mounts. `make test-programs` runs this."""

import array
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import MIB, TwoMountTest, noise, run

RANKS, ROWS, BAND = 4, 64, 11753

# stress-ng's class "filesystem", without bind-mount, binderfs, eventfd and procfs, which never
# touch the mount.
STRESSORS = """access chdir chmod chown copy-file dentry dir dirdeep dirmany dnotify dup fallocate
    fanotify fcntl file-ioctl filename flock fpunch fsize fstat getdent handle hdd inotify io iomix
    ioprio link locka lockf lockofd mknod open rename symlink sync-file touch utime xattr""".split()
# These ask for what Weft does not offer. They must end cleanly all the same.
REFUSED_STRESSORS = "chattr fiemap inode-flags lease verity".split()
DATA_STRESSORS = "copy-file fallocate fpunch hdd iomix sync-file".split()


def together(*commands):
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: run(*command), commands))


class Parallel(TwoMountTest):
    def share_a_file(self, library, mode):
        run("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", RANKS, "--mca", "pml", "ob1",
            "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
            "mpi-shared-file", self.a / "f", self.b / "f", library, mode)
        if library == "hdf5":
            run("h5dump", "-d", "matrix", "-b", "NATIVE", "-o", self.b / "raw", self.b / "f")
        self.assert_holds(self.a / ("raw" if library == "hdf5" else "f"),
                          array.array("i", range(1, RANKS * ROWS * BAND + 1)).tobytes())

    def test_mpi_io_collective(self):
        self.share_a_file("mpiio", "collective")

    def test_mpi_io_independent(self):
        self.share_a_file("mpiio", "independent")

    def test_hdf5_collective(self):
        self.share_a_file("hdf5", "collective")

    def test_hdf5_independent(self):
        self.share_a_file("hdf5", "independent")

    def test_sqlite(self):
        run("sqlite3", self.a / "db", "create table log(n integer unique, filler)")
        insert = ("begin immediate; "
                  "insert into log select count(*), randomblob(3000) from log; commit;")
        together(*(["sqlite3", "-bail", "-cmd", ".timeout 600000", top / "db", insert * 100]
                   for top in (self.a, self.b)))
        self.assertEqual(run("sqlite3", self.b / "db", "pragma integrity_check",
                             "select count(*), max(n) from log"), "ok\n200|199\n")


class Trees(TwoMountTest):
    def test_tar_then_diff(self):
        archive = self.a / "headers.tar"
        run("tar", "-C", "/usr/include", "-cf", archive, "linux")
        run("tar", "-C", self.b, "-xf", self.b / archive.name)
        run("diff", "-r", "/usr/include/linux", self.a / "linux")
        run("tar", "-C", self.a, "--compare", "-f", archive)

    def test_rsync(self):
        source = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        shutil.copytree("/usr/include/asm-generic", source / "headers")
        (source / "large").write_bytes(noise(1, 10 * MIB))
        (source / "headers/again").hardlink_to(source / "large")
        (source / "link").symlink_to("nowhere")
        os.mkfifo(source / "fifo")
        os.chown(source / "large", 12, 34)
        os.setxattr(source / "large", "user.origin", b"here")
        run("setfacl", "-m", "u:56:rx,d:g:78:rwx", source / "headers")

        run("rsync", "-aHAX", f"{source}/", self.a / "first")
        run("rsync", "-aHAX", f"{self.b}/first/", self.b / "second")
        self.assertEqual(run("rsync", "-aHAX", "--checksum", "--delete", "--dry-run",
                             "--itemize-changes", f"{source}/", self.a / "second"), "")

    def test_make(self):
        """Builds `weft` on one mount, and goes on from the other."""
        (self.a / "utils").mkdir()
        run("cp", "-r", "Makefile", "include", self.a)
        run("cp", "-r", "utils/common", "utils/weft", self.a / "utils")
        make = ["make", "-j4", "CFLAGS=-O0", "build/bin/weft", "-C"]
        run(*make, self.a)
        run(*make, self.b, "--question")
        source = self.a / "utils/weft/main.c"
        source.write_text(source.read_text().replace("show layouts", "was rebuilt"))
        self.assertEqual(run(*make, self.b).split().count("CC"), 1)
        self.assertIn("was rebuilt", run(self.a / "build/bin/weft", "--help"))

    def test_git(self):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        shutil.copytree("/usr/include/asm-generic", self.a / "first")
        run("git", "-C", self.a / "first", "init", "--quiet")
        run("git", "-C", self.b / "first", "add", ".")
        run("git", "-C", self.a / "first", *identity, "commit", "--quiet", "-m", "Headers")
        run("git", "-C", self.b / "first", "gc", "--quiet")
        run("git", "clone", "--quiet", self.a / "first", self.a / "second")
        run("git", "-C", self.b / "second", "fsck", "--strict", "--no-progress")
        self.assertEqual(run("git", "-C", self.b / "second", "status", "--porcelain"), "")


class Stress(TwoMountTest):
    def test_dbench(self):
        for name in "ab":
            (self.a / name).mkdir()
        for output in together(*(["dbench", "-t", 20, "-D", top, 2]
                                 for top in (self.a / "a", self.b / "b"))):
            self.assertRegex(output, r"Throughput [\d.]+ MB/sec")
            # It takes a node's first semaphore, whose number is 0, for a failure.
            self.assertNotRegex(output, "ERROR|failed(?! to create barrier semaphore)")

    def stress(self, stressors, size, seconds, prefix=()):
        """Each stressor runs on both mounts at once, in one directory."""
        for name in stressors:
            sized = [f"--{name}-bytes", size] if name in DATA_STRESSORS and name != "fpunch" else []
            with self.subTest(name):
                outputs = together(*([*prefix, "stress-ng", "--stdout", "--verify", "--temp-path",
                                      top, "--timeout", seconds, f"--{name}", 1, *sized]
                                     for top in (self.a, self.b)))
                for output in outputs:
                    self.assertIn(" successful run completed", output)
                    self.assertNotIn("fail:", output)
                    if name not in REFUSED_STRESSORS:
                        self.assertNotIn("skipp", output)

    def test_stress_ng(self):
        self.stress(STRESSORS + REFUSED_STRESSORS, "128M", 2)

    def test_stress_ng_in_64_mib_of_memory(self):
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
        group = Path("/sys/fs/cgroup/tight")
        group.mkdir()
        self.addCleanup(group.rmdir)
        (group / "memory.max").write_text("64M")
        enter = ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
        self.stress(DATA_STRESSORS, "256M", 10, enter)
        self.stress([name for name in STRESSORS if name not in DATA_STRESSORS], None, 1, enter)
        events = dict(line.split() for line in (group / "memory.events").read_text().splitlines())
        self.assertGreater(int(events["max"]), 0, "the limit was never reached")
        self.assertEqual(events["oom_kill"], "0")
