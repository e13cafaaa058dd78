# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl on a filesystem with three MDTs."""

import json
import os
import shutil
import signal
import subprocess
from stat import S_IFDIR, S_IFIFO, S_IFREG
from unittest.mock import patch

from backups import MDT, MGT, ROOT, Backup, key
from cluster import ClusterTest
from daemons import BIN, wait_until

DIR, SUB, FILE, SPARE = 1 << 48 | 10, 2 << 48 | 11, 2 << 48 | 12, 1 << 48 | 13
SHARDS = 1, 2, 0


class MdtsTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.others = []
        for _ in range(2):
            self.add_mdt()

    def add_mdt(self):
        name = f"mdt{len(self.others) + 1}"
        self.weftctl("format", "--fs", "scratch", "--mdt", "--mgs", self.mgs.address, name)
        self.others.append(self.start(name))

    def spawn(self, line):
        process = self.enterContext(subprocess.Popen(
            [BIN / "weftctl", *self.words(line), "--json"], cwd=self.top, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, bufsize=1))
        self.addCleanup(process.kill)
        return process

    def bench_up_to(self, workload, options):
        return self.step_to(self.spawn(f"bench --step {options}"), workload)

    def step_to(self, bench, workload):
        while json.loads(bench.stdout.readline())["workload"] != workload:
            bench.stdin.write("\n")
        return bench

    def inodes(self):
        return [target["inodes"] - target["inodes_free"]
                for target in self.status(self.mgs)["targets"] if target["kind"] == "MDT"]

    def restore(self):
        for server in *self.others, self.mgs:
            server.stop()
        for name in "meta", "mdt1", "mdt2":
            shutil.rmtree(self.top / name)
        self.assertIn("MDT0 of 3", self.weftctl("restore", "saved", "meta"))
        self.mgs = self.start("meta", "d0")
        for index in 1, 2:
            self.weftctl("restore", "--mdt", f"--index={index}", "--mgs", self.mgs.address, "saved",
                         f"mdt{index}")
        self.others = [self.start("mdt1"), self.start("mdt2")]

    def check(self, *options):
        result = self.run_program("weftctl", *self.words("check --json", *options))
        return result.returncode, sorted(f"{finding['kind']} {finding.get('path')}"
                                         for finding in json.loads(result.stdout)["findings"])


class Load(MdtsTest):
    def setUp(self):
        self.enterContext(patch.dict(os.environ, WEFT_SPLIT_NAMES="40"))
        super().setUp()

    def mgs_options(self):
        return ["--cache=65M"]  # all but 256 KiB of it is the database's

    def test_bench_spreads_its_files_and_removes_them(self):
        bench = self.bench_up_to("create", "--sessions 36 --files 1296")
        private = self.inodes()
        self.assertLessEqual(max(private), 1.05 * 1296 / 3)
        bench.stdin.write("\n")
        self.step_to(bench, "shared-create")
        self.assertLessEqual(max(new - old for new, old in zip(self.inodes(), private)),
                             1.3 * 1296 / 3)
        clients = self.json("clients")
        self.assertEqual(sorted(row["mdt"] for row in clients), sorted([0, 1, 2] * 36))
        bench.stdin.close()
        self.assertEqual([(row["workload"], row["operations"]) for row in map(json.loads,
                                                                              bench.stdout)], [
            ("shared-stat", 1296), ("read", 36), ("recall", 1), ("remove", 2628)])
        self.assertEqual(bench.wait(), 0)
        self.assertEqual((self.json("clients"), self.json("check")["inodes"]), ([], 1))

    def test_snapshots_agree_while_changes_cross(self):
        bench = self.spawn("bench --sessions 120 --files 480")
        while bench.poll() is None:
            self.assertEqual(self.check(), (0, []))
            if sum(self.inodes()) > 1:
                self.ctl("backup saved")
        self.assertEqual(bench.returncode, 0)
        self.restore()
        self.assertEqual(self.check(), (0, []))

    def test_one_mdt_goes_back_to_a_backup_alone(self):
        bench = self.bench_up_to("create", "--sessions 6 --files 60")
        self.ctl("backup saved")
        bench.stdin.write("\n")
        self.step_to(bench, "shared-create").kill()
        self.ctl("evict weftctl-bench")
        kept = self.inodes()[::2]
        self.others[0].stop()
        self.weftctl("restore", "--mdt", "--index=1", "--mgs", self.mgs.address, "saved", "again")
        self.start("again")
        self.assertEqual((self.check("--repair")[0], self.check()), (1, (0, [])))
        self.assertTrue(all(new >= old for new, old in zip(self.inodes()[::2], kept)))

    def test_a_host_is_evicted_from_all_that_answer(self):
        self.bench_up_to("connect", "--sessions 2").kill()
        self.others[0].stop(signal.SIGKILL)
        evicted = json.loads(self.refuses(1, "MDT1", "evict --json weftctl-bench"))
        self.assertEqual([row["mdt"] for row in evicted], [0, 0, 2, 2])
        self.assertEqual(self.check(), (8, []))
        self.refuses(1, "MDT1", "backup saved")
        self.refuses(1, "MDT1", "bench")
        self.fails(2, "--cache '63M'", "weftd", "--cache=63M", "mdt1")


class Changelog(MdtsTest):
    def read(self, *options):
        return [json.loads(line) for line in self.ctl("changelog read --json",
                                                      *options).splitlines()]

    def test_the_logs_are_read_as_one(self):
        self.assertEqual([row["on"] for row in self.json("changelog on")["mdts"]], [True] * 3)
        bench = self.bench_up_to("create", "--sessions 6 --files 30")
        made = self.read("--paths", "--position", "place")
        self.assertEqual([event["time"] for event in made], sorted(event["time"] for event in made))
        files = [event for event in made if event.get("name", "").startswith("f")]
        self.assertEqual(sorted(event["mdt"] for event in files), sorted([0, 1, 2] * 10))
        self.assertEqual({event["path"].count("/") for event in files}, {3})
        bench.stdin.close()
        self.assertEqual(bench.wait(), 0)
        rest, everything = self.read("--position", "place"), self.read()
        self.assertEqual(rest, everything[len(made):])
        self.assertEqual(self.read("--from", "2:3"),
                         [event for event in everything if event["mdt"] != 2 or event["index"] > 2])
        self.assertEqual({len(line.split("\t")) for line in
                          self.ctl("changelog read").splitlines()}, {14})
        self.refuses_all((2, "no MDT7", "changelog read --from 7:1"),
                         (2, "--from '1:1,1:2'", "changelog read --from 1:1,1:2"),
                         (1, "no event 1:999", "changelog read --from 1:999"))

        (self.top / "place").write_text((self.top / "place").read_text().split(",")[0] + ",1:0,2:0")
        self.refuses(4, "--from 1:start goes on", "changelog read --position place")
        self.refuses(4, "--from 2:start,1:1 goes", "changelog read --position place --from 1:start")
        self.refuses(4, "--from 1:start,0:2,2:3 goes", "changelog read --from 2,1:0,2:3")
        self.assertEqual(self.read("--position", "place", "--from", "2:start,1:1"),
                         [event for event in everything if event["mdt"]])

    def test_a_follower_finds_an_mdt_that_joins(self):
        self.ctl("changelog on")
        follower = self.spawn("changelog read --follow --position place")
        wait_until((self.top / "place").exists)
        self.add_mdt()
        while not self.json("changelog status")["mdts"][3]["next"] > 1:
            self.ctl("bench --sessions 4 --files 4")
        everything = self.read()
        followed = [json.loads(follower.stdout.readline()) for _ in everything]
        self.assertCountEqual(followed, everything)


class Damage(MdtsTest):
    def setUp(self):
        """/d is split. It has sub, and a file with two names and an object."""
        super().setUp()
        self.ctl("backup saved")
        self.backup = backup = Backup((self.top / "saved").read_bytes())
        backup.put_inode(ROOT, S_IFDIR, 3, ROOT, 1)
        backup.put_name(ROOT, b"d", DIR, S_IFDIR)
        self.names = {mdt: self.name_on(mdt) for mdt in SHARDS}
        for mdt, ino, kind in (0, SUB, S_IFDIR), (1, FILE, S_IFREG), (2, FILE, S_IFREG):
            backup.on(mdt).put_inode(DIR, S_IFDIR, 2 + (ino == SUB), ROOT, 1, shards=SHARDS)
            backup.put_name(DIR, self.names[mdt].encode(), ino, kind)
        backup.put_inode(SUB, S_IFDIR, 2, DIR)
        backup.put_inode(FILE, S_IFREG, 2, size=4, on_ost=True)
        self.file, self.sub = f"/d/{self.names[1]}", f"/d/{self.names[0]}"
        self.object = self.top / f"d0/ost/objects/00/{FILE:x}.1.0.0"
        self.object.write_bytes(b"data")

    def name_on(self, mdt):
        return next(str(n) for n in range(1000) if SHARDS[int.from_bytes(
            self.backup.name_key(DIR, str(n).encode())[9:]) * 3 >> 63] == mdt)

    def plant(self):
        (self.top / "saved").write_bytes(bytes(self.backup))
        self.restore()

    def assert_repaired(self, *expected, loss=False):
        self.plant()
        self.assertEqual(self.check(), (4, sorted(expected)))
        if loss:
            self.assertEqual(self.check("--repair")[0], 5)
            self.assertEqual(self.check()[1].count("stray-name None"), 2)
        self.assertEqual((self.check("--repair", *["--accept-loss"] * loss)[0], self.check()),
                         (1, (0, [])))
        self.assertIn(b"data", [path.read_bytes() for path in self.top.glob("d0/ost/*/*/*")])
        self.ctl("backup after")
        after = Backup((self.top / "after").read_bytes()).entries
        self.assertTrue({key("I", SUB), key("I", FILE)} <= after[MDT + 2].keys())
        return after

    def test_none(self):
        self.backup.on(1).put_name(DIR, self.names[0].encode(), SUB, S_IFDIR)  # yet to be deleted
        self.plant()
        self.assertEqual(self.json("check"), {"finished": True, "inodes": 4, "names": 4,
                                              "objects": 1, "findings": []})
        self.ctl("bench --sessions 1 --files 1 --dir", self.sub)
        self.refuses_all((1, "no directory", "bench --dir", self.file))
        self.add_server()
        self.ctl("drain --no-move 0")
        self.refuses(1, "1 files still have stripes there", "remove 0")
        restore = ["weftctl", "restore", "saved", "new"]
        self.fails(1, "has no MDT3", *restore, "--mdt", "--mgs", self.mgs.address, "--index=3")
        self.fails(2, "goes with --mdt", *restore, "--index=1")

    def test_counts_and_names(self):
        self.backup.on(0).put_inode(DIR, S_IFDIR, 5, ROOT, 4, shards=SHARDS)
        self.backup.on(1).put_name(DIR, self.names[1].encode(), FILE, S_IFIFO)
        self.backup.on(2).put_inode(FILE, S_IFREG, 1, size=4, on_ost=True)
        self.backup.put_name(SUB, b"nothing", SPARE, S_IFREG)
        self.backup.put_name(SUB, b"d", DIR, S_IFDIR)
        self.backup.put_inode(SUB, S_IFDIR, 3, ROOT, 2)
        self.object.with_name(f"{SPARE:x}.1.0.0").write_bytes(b"stray")
        self.assert_repaired("entry-count /d", "link-count /d", f"wrong-type {self.file}",
                             f"link-count {self.file}", f"dangling-name {self.sub}",
                             "extra-name /d", f"wrong-parent {self.sub}", "stray-object None")

    def test_an_mdt_that_the_map_lacks_is_waited_for(self):
        self.plant()
        for server in self.others[0], self.mgs:
            server.stop()
        entries = self.backup.entries[MGT]
        del entries[next(name for name in entries if name[1:] == (MDT + 1).to_bytes(4))]
        (self.top / "older").write_bytes(bytes(self.backup))
        self.others[1].stop()
        self.weftctl("restore", "older", "again")
        self.mgs = self.start("again", "d0", listen=self.mgs.address)
        self.start("mdt2")
        self.assertRegex(self.refuses(4, "", "check --repair"),
                         "dangling-name: .* MDT1 is not in the map: restart its weftd")
        self.start("mdt1")
        self.assertEqual(self.check(), (0, []))

        stray = self.object.with_name(f"{7 << 48 | 12:x}.1.0.0")
        stray.write_bytes(b"of a file on MDT7")
        self.assertRegex(self.refuses(4, "", "check --repair"), "stray-object: .* MDT7 is not in")
        self.assertEqual((self.check("--repair", "--accept-loss")[0], stray.exists()), (1, False))

    def test_a_lost_shard(self):
        del self.backup.on(0).mdt[key("I", DIR)]
        del self.backup.mdt[self.backup.name_key(DIR, self.names[0].encode())]
        self.assertIn(key("I", DIR), self.assert_repaired("lost-shard /d", "orphan None")[MDT])

    def test_shards_without_their_home(self):
        del self.backup.on(1).mdt[key("I", DIR)]
        del self.backup.mdt[self.backup.name_key(DIR, self.names[1].encode())]
        after = self.assert_repaired(*["stray-shard /d", "stray-name /d"] * 2, "dangling-name /",
                                     "link-count /", f"link-count /d/{self.names[2]}", loss=True)
        self.assertNotIn(key("I", DIR), after[MDT])
