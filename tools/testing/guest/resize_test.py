# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --osts 3
# vm-full: --kernel debug --osts 3
# vm-full: --kernel 6.1 --osts 3
"""Adding, draining and removing OSTs, with the commands of the manual. Each leaves three open."""

import json
import os
import subprocess
import time
from functools import partial

from cluster import FULL, MIB, TwoMountTest, noise, on_server, remount, rig, run, wait_until
from cluster import weftctl, write_synced
from load import LoadTest


def osts_of(path):
    components = json.loads(run("weft", "getstripe", "--json", path))[0]["components"]
    return [ost for component in components if component["placed"] for ost in component["osts"]]


def osts():
    return {target["index"]: target for target in weftctl("status")["targets"]
            if target["kind"] == "OST"}


def fill(ost):
    return 100 - 100 * ost["bytes_available"] / ost["bytes"]


def give_disk(directory):
    on_server('mkdir -p "$1" && mv "$1" old && mount --mkdir -t tmpfs -o size=64m tmpfs "$1" && '
              'cp -a old/. "$1" && rm -r old', directory)


def setUpModule():
    rig("umount")
    rig("stop")
    for number in range(3):
        give_disk(f"ost{number}")
    rig("start")
    rig("mount")


class ResizeTest(TwoMountTest):
    def make_files(self, count, size, *layout):
        run("weft", "setstripe", *layout, self.a)
        self.files = {f"f{n}": noise(n, size + n) for n in range(count)}
        for name, data in self.files.items():
            (self.a / name).write_bytes(data)
        os.sync()

    def files_on(self, ost):
        return len(run("weft", "find", self.b, "--ost", ost, "--type", "f").splitlines())

    def verify(self):
        for name, data in self.files.items():
            self.assert_holds(self.b / name, data)
        weftctl("check")


class Drain(ResizeTest):
    def test_it_can_be_stopped_and_resumed_and_keeps_to_its_rate(self):
        self.make_files(6, MIB // 2, "-o", "0,1", "-S", "64k")
        self.addCleanup(run, "weftctl", "drain", "--cancel", 1)
        with subprocess.Popen(["weftctl", "drain", "--rate", "64K", "--jobs", "1", "1"]) as slow:
            wait_until(lambda: self.files_on(1) < 6)
            slow.kill()
        left, start = self.files_on(1), time.monotonic()
        self.assertGreater(left, 1)
        report = weftctl("drain", "--rate", "2M", 1)
        self.assertGreater(time.monotonic() - start, (left - 1) / 4 - 0.1)
        self.assertEqual((report["moved_files"], report["files_left"]), (left, 0))
        self.assertEqual(run("weft", "getstripe", "-c", "-S", self.b / "f0"), "2 65536\n")
        self.assertEqual(sorted(osts_of(self.b / "f0")), [0, 2])
        wait_until(lambda: "ost1 " not in rig("objects"))
        self.verify()

    def test_no_layout_brings_new_data_there(self):
        layouts = {"listed": "-o 1,2", "first": "-i 1", "all": "-c -1", "pool": "-p one"}
        run("weftctl", "pool", "new", "one", 1)
        self.addCleanup(run, "weftctl", "pool", "destroy", "one")
        for name, flags in layouts.items():
            (self.a / name).mkdir()
            run("weft", "setstripe", *flags.split(), self.a / name)
        run("weft", "setstripe", *"-E 64k -o 0 -E eof -o 1".split(), self.a / "grows")
        run("weftctl", "drain", "--no-move", 1)
        for path in [self.a / name / "f" for name in layouts] + [self.a / "grows"]:
            write_synced(path, noise(1, 100000))
            self.assertNotIn(1, osts_of(path), path)
        refused = subprocess.run(["weft", "setstripe", "-o", "1", self.a / "new"],
                                 capture_output=True, text=True)
        self.assertIn("being drained", refused.stderr)
        run("weftctl", "drain", "--cancel", 1)
        write_synced(self.a / "listed/later", b"data")
        self.assertEqual(osts_of(self.a / "listed/later"), [1, 2])

    def test_a_file_that_finds_no_room_stays_whole_and_is_named(self):
        self.make_files(1, 9 * MIB, "-o", 0)
        self.addCleanup(run, "weftctl", "drain", "--cancel", 0)
        on_server("fallocate -l 60m ost1/ballast && fallocate -l 60m ost2/ballast")
        report = weftctl("drain", 0, status=1)
        on_server("rm ost?/ballast")
        self.assertEqual([(finding["path"], finding["detail"]) for finding in report["findings"]],
                         [(f"/{self.a.name}/f0", "No space left on device")])
        self.assertEqual((report["files_left"], osts_of(self.b / "f0")), (1, [0]))
        self.verify()


class DrainUnderLoad(LoadTest):
    def drain(self, ost):
        run("weftctl", "drain", "--rate", 0, ost)
        self.assertNotIn(ost, osts_of(self.b / "shared") + osts_of(self.b / "stream0"))
        run("weftctl", "drain", "--cancel", ost)

    def test_programs_notice_nothing(self):
        self.run_under([partial(self.drain, n % 3) for n in range(30 if FULL else 3)])


class Growth(ResizeTest):
    def test_an_ost_comes_and_another_goes(self):
        wait_until(lambda: not rig("objects"))
        self.make_files(24, MIB, "-c", 1)
        run("weft", "setstripe", "-o", 0, self.a / "pinned")
        write_synced(self.a / "pinned", noise(0, MIB))
        give_disk("ost3")
        rig("add-ost")

        self.assertEqual(weftctl("rebalance", "--spread", 20)["moved_files"], 0)
        report = weftctl("rebalance", "--rate", "1G", "--spread", 2)
        self.assertEqual((report["moved_files"], self.files_on(3)), (6, 6))
        wait_until(lambda: max(fills := list(map(fill, osts().values()))) - min(fills) < 2)
        self.assertEqual(osts_of(self.b / "pinned"), [0])
        self.assertEqual(weftctl("rebalance", "--spread", 2)["moved_files"], 0)

        run("weft", "setstripe", "-o", 3, self.a / "nameless")
        with open(self.a / "nameless", "w+b", 0) as nameless:
            nameless.write(b"data")
            os.fsync(nameless.fileno())
            os.unlink(self.b / "nameless")
            self.assertEqual(weftctl("drain", "--mount", "/mnt/b", 3, status=1)["files_left"], 1)
            self.assertEqual(subprocess.run(["weftctl", "remove", "3"]).returncode, 1)
            self.assertEqual(os.pread(nameless.fileno(), 9, 0), b"data")
        wait_until(lambda: not subprocess.run(["weftctl", "remove", "3"]).returncode)
        rig("kill", 7989)

        self.assertEqual(list(osts()), [0, 1, 2])
        wait_until(lambda: os.statvfs(self.a).f_blocks * 4096 == 3 * 64 * MIB)
        wait_until(lambda: "OST0003" not in run("weft", "df", "/mnt/b"))
        remount()
        self.assertNotIn("OST0003", run("weft", "df", "/mnt/a"))
        self.verify()
