# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --osts 2 --cpus 1
# vm-full: --kernel debug --osts 2 --cpus 1
# vm-full: --kernel 6.1 --osts 2 --cpus 1
"""What weftctl's keys, limits and reports do to real mounts.

With two emulated processors, QEMU can run a stale breakpoint while the kernel patches tracepoints.
"""

import errno
import json
import os
import stat
import subprocess
import time
from pathlib import Path

from calls import CallTest, as_user
from cluster import MIB, drop_caches, noise, rig, run, wait_until, write_synced

MOUNT = Path("/mnt/c")
TRACING = Path("/sys/kernel/tracing")


def in_job(job, script, variable="SLURM_JOB_ID", **options):
    run("sh", "-ec", script, env={**os.environ, variable: job}, **options)


def json_lines(*command):
    return [json.loads(line) for line in run("weftctl", *command, "--json").splitlines()]


class SiteTest(CallTest):
    def mount(self, options):
        MOUNT.mkdir(exist_ok=True)
        run("mount", "-t", "weft", "-o", options, os.environ["WEFT_SOURCE"], MOUNT)
        self.addCleanup(run, "umount", MOUNT)

    def add_key(self, name, *flags):
        name = f"{name}{len(json.loads(run('weftctl', 'key', 'list', '--json')))}"
        run("weftctl", "keygen", f"/tmp/{name}")
        run("weftctl", "key", "add", *flags, name, f"/tmp/{name}")
        return Path("/tmp", name)


class Keys(SiteTest):
    def test_read_only(self):
        write_synced(self.a / "f", noise(1, MIB))
        self.mount(f"rw,keyfile={self.add_key('reader', '--read-only')}")
        run("mount", "-o", "remount,rw", MOUNT)
        self.assert_holds(MOUNT / self.a.name / "f", noise(1, MIB))
        with self.fails(errno.EROFS):
            (MOUNT / self.a.name / "f").write_bytes(b"")

    def test_a_subdirectory_is_all_there_is_also_after_a_restart(self):
        (self.a / "inside").mkdir()
        write_synced(self.a / "inside/old", noise(1, MIB))
        self.mount(f"keyfile={self.add_key('team', '--subdir', f'/{self.a.name}/inside')}")
        self.assertEqual(os.listdir(MOUNT), ["old"])
        with open(MOUNT / "old", "r+b", 0) as old, open(MOUNT / "new", "wb", 0) as new:
            new.write(noise(2, 2 * MIB))
            (MOUNT / "d").mkdir()
            (MOUNT / "d/small").write_bytes(b"small")
            rig("restart", "--kill")
            new.write(b"more")
            self.assertEqual(old.read(), noise(1, MIB))
            old.truncate(5)
            os.fsync(new.fileno())
        run("weft", "migrate", "-c", 2, MOUNT / "new")
        self.assert_holds(self.b / "inside/new", noise(2, 2 * MIB) + b"more")
        self.assert_holds(self.b / "inside/d/small", b"small")
        self.refused("full key", "weft", "setquota", "-u", 7, "-B", 1, MOUNT)
        self.refused("full key", "weft", "project", "-p", 7, MOUNT)

    def test_root_is_squashed(self):
        self.a.chmod(0o1777)
        for name, mode in ("secret", 0o600), ("public", 0o644):
            write_synced(self.a / name, noise(1, MIB))
            (self.a / name).chmod(mode)
        self.mount(f"keyfile={self.add_key('guest', '--root-squash')}")
        here = MOUNT / self.a.name
        self.assert_holds(here / "public", noise(1, MIB))
        (here / "d").mkdir()
        write_synced(here / "d/f", noise(2, MIB))
        with as_user(1234):
            write_synced(here / "own", noise(3, MIB))
            (here / "own").chmod(0o600)
        for code, attempt in [
            (errno.EACCES, (here / "secret").read_bytes), (errno.EACCES, (here / "own").read_bytes),
            (errno.EACCES, lambda: (here / "public").write_bytes(b"")),
            (errno.EPERM, (here / "public").unlink),
            (errno.EPERM, lambda: (here / "secret").chmod(0o666)),
            (errno.EPERM, lambda: os.chown(here / "d/f", 0, -1)),
            (errno.EPERM, lambda: os.chown(here / "d/f", -1, 0)),
            (errno.EPERM, lambda: os.mknod(here / "d/dev", stat.S_IFCHR, os.makedev(1, 3))),
            (errno.EPERM, lambda: os.setxattr(here / "d/f", "trusted.x", b"")),
        ]:
            with self.fails(code):
                attempt()
        run("sync", "-f", here)
        status = (self.b / "d/f").stat()
        self.assertEqual((status.st_uid, status.st_gid), (65534, 65534))
        self.assert_holds(self.b / "d/f", noise(2, MIB))

    def test_a_mount_waits_for_a_key_that_comes_late(self):
        old = self.add_key("late", "--root-squash")
        self.a.chmod(0o777)
        self.mount(f"keyfile={old}")
        with open(MOUNT / self.a.name / "f", "wb", 0) as file:
            file.write(noise(1, MIB // 2))
            run("weftctl", "key", "remove", old.name)
            run("mount.weft", os.environ["WEFT_SOURCE"], MOUNT, "-o",
                f"remount,keyfile={self.add_key('later', '--root-squash')}")
            os.fsync(file.fileno())
        self.assert_holds(self.b / "f", noise(1, MIB // 2))

    def test_a_key_is_replaced_under_a_mount(self):
        old, new = (self.add_key("turn", "--subdir", f"/{self.a.name}") for _ in range(2))
        self.mount(f"keyfile={old}")
        run("weftctl", "keygen", "/tmp/unknown")
        for key, words in ("/tmp/unknown", "does not know"), ("/tmp/none", "No such file"), (
                self.add_key("other", "--read-only"), "other rights"):
            self.refused(words, "mount", "-o", f"remount,keyfile={key}", MOUNT, status=32)
        with open(MOUNT / "f", "wb", 0) as file:
            file.write(noise(1, MIB))
            run("mount", "-o", f"remount,keyfile={new}", MOUNT)
            file.write(noise(2, MIB))
            run("weftctl", "key", "remove", old.name)
            file.write(noise(3, MIB))
            os.fsync(file.fileno())
        self.assert_holds(self.b / "f", noise(1, MIB) + noise(2, MIB) + noise(3, MIB))
        self.refused("another key", "mount", "-t", "weft", "-o", f"keyfile={old}",
                     os.environ["WEFT_SOURCE"], "/mnt", status=32)


class Reports(SiteTest):
    def test_top_names_the_job_whose_data_is_written_back(self):
        job = 'a "job"\n\x1b[2J, whose name is cut at 32 bytes'
        self.a.chmod(0o777)
        in_job(job, "head -c 3M /dev/zero >f", cwd=self.a, user=1234)
        run("sync", "-f", self.a)
        self.mount("jobvar=PBS_JOBID")
        self.assertIn(",jobvar=PBS_JOBID", Path("/proc/mounts").read_text())
        in_job("7.head", "cat f >/dev/null", "PBS_JOBID", cwd=MOUNT / self.a.name)
        report, = json_lines("top", "--total", "--by", "job,user")
        rows = {(row.get("job"), row["uid"]): row for row in report["rows"]}
        self.assertEqual(rows[job[:32], 1234]["bytes_written"], 3 * MIB)
        self.assertEqual(rows["7.head", 0]["bytes_read"], 3 * MIB)
        self.assertNotIn("\x1b", run("weftctl", "top", "--total"))

    def test_a_limit_holds_back_one_job(self):
        write_synced(self.a / "f", noise(1, 6 * MIB))
        run("weftctl", "limit", "set", "--job", "slow", "--bytes", "64K")
        command = ["dd", f"if={self.b}/f", "of=/dev/null", "bs=1M", "iflag=direct", "status=none"]
        with subprocess.Popen(command, env={**os.environ, "SLURM_JOB_ID": "slow"}) as held:
            try:
                in_job("fast", " ".join(command))
                time.sleep(1)
                self.assertIsNone(held.poll())
            finally:
                run("weftctl", "limit", "remove", "--job", "slow")
        self.assertEqual(held.returncode, 0)

    def test_the_changelog_says_who_did_what(self):
        self.a.chmod(0o777)
        run("sync", "-f", self.a)
        run("weftctl", "changelog", "on")
        self.addCleanup(run, "weftctl", "changelog", "off")
        read = ["changelog", "read", "--position", "/tmp/position", "--mount", "/mnt/b"]
        in_job("one", "mkdir -m 777 d; echo x >d/f; mv d/f d/g", cwd=self.a, user=1234)
        in_job("two", "ln d/g d/h; rm d/g; head -c 1M /dev/zero >d/big", cwd=self.a)
        run("sync", "-f", self.a)
        events = [(event["kind"], event["uid"], event["job"], event["path"].split("/")[-1])
                  for event in json_lines(*read) if "name" in event]
        self.assertEqual(events, [
            ("mkdir", 1234, "one", "d"), ("create", 1234, "one", "f"), ("rename", 1234, "one", "g"),
            ("link", 0, "two", "h"), ("unlink", 0, "two", "g"), ("create", 0, "two", "big")])
        in_job("three", "echo y >>d/big", cwd=self.a)
        run("sync", "-f", self.a)
        self.assertEqual({(event["kind"], event["job"], event["path"]) for event in
                          json_lines(*read)}, {("data", "three", f"{self.b}/d/big")})

    def test_tracepoints(self):
        if not (TRACING / "trace").exists():
            run("mount", "-t", "tracefs", "none", TRACING)
        (TRACING / "events/weft/enable").write_text("1")
        self.addCleanup((TRACING / "events/weft/enable").write_text, "0")
        write_synced(self.a / "f", noise(1, MIB))
        drop_caches()
        (self.b / "f").unlink()
        for words in "weft_request: ", "op=write target=OST", "weft_reply: ", "weft_recall: ":
            wait_until(lambda: words in (TRACING / "trace").read_text(), 10)
