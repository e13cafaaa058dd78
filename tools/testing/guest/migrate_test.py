# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12
# vm-full: --kernel debug
# vm-full: --kernel 6.1
"""Choosing where data lies: pools, -L mdt, and moving a file that is in use."""

import json
import mmap
import os
import random
import subprocess
import time

from calls import CallTest, as_user
from cluster import FULL, MIB, drop_caches, noise, rig, run, wait_until, write_synced


def weft(line, *paths):
    return run("weft", *line.split(), *paths).strip()


def in_mdt(path):
    return json.loads(weft("getstripe --json", path))[0]["in_mdt"]


def count_objects(path):
    return rig("objects").count(f"/{path.stat().st_ino:x}.")


def identity(path):
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


class Migration(CallTest):
    def test_everything_but_the_layout_stays(self):
        for size in 0, 3901, (20 if FULL else 9) * MIB + 12345:
            path, data = self.a / str(size), noise(size, size)
            path.write_bytes(data)
            path.chmod(0o444)
            before = identity(path)
            self.assertEqual(weft("migrate -v -o 3,1 -S 64k", path), str(path))
            self.assertEqual(weft("getstripe -o", self.b / path.name), "3,1")
            for seen in path, self.b / path.name:
                self.assertEqual(identity(seen), before)
                self.assert_holds(seen, data)
        wait_until(lambda: count_objects(path) == 2)

    def test_holes_stay_and_no_flags_keep_the_striping(self):
        weft("setstripe -c 2 -S 128k", self.a / "f")
        fd, places = self.open(self.a / "f"), [5, 3 * MIB - 2, 1 << 36]
        for place in places:
            os.pwrite(fd, b"data", place)
        os.ftruncate(fd, 1 << 37)
        weft("migrate", self.b / "f")
        self.assertEqual(weft("getstripe -c -S", self.a / "f"), "2 131072")
        self.assertEqual([os.pread(fd, 6, place - 1) for place in places], [b"\0data\0"] * 3)
        self.assertEqual((os.fstat(fd).st_size, os.pread(fd, 9, 1 << 35)), (1 << 37, bytes(9)))
        self.assertGreater(os.lseek(fd, 4 * MIB, os.SEEK_DATA), 1 << 35)

    def test_programs_on_both_nodes_go_on(self):
        size, part = 3 * MIB, MIB
        write_synced(self.a / "f", bytes(size))

        def work(tell, path, number, mapped):
            fd, model, chance = os.open(path, os.O_RDWR), bytearray(part), random.Random(number)
            memory, base = mmap.mmap(fd, size) if mapped else None, number * part
            tell()
            while not (self.a / "stop").exists():
                data = chance.randbytes(chance.randrange(1, 9000))
                at = chance.randrange(part - len(data))
                model[at:at + len(data)] = data
                if mapped:
                    memory[base + at:base + at + len(data)] = data
                else:
                    os.pwrite(fd, data, base + at)
                at = chance.randrange(part)
                assert os.pread(fd, min(9000, part - at), base + at) == model[at:at + 9000]
                time.sleep(0.01)
            assert os.pread(fd, part, base) == model

        children = [self.child(lambda tell, job=job: work(tell, *job)) for job in
                    [(self.a / "f", 0, False), (self.a / "f", 1, True), (self.b / "f", 2, False)]]
        for child in children:
            child.wait_for_news()
        for number in range(6):
            weft(f"migrate -c {number % 4 + 1} -S 64k", (self.a, self.b)[number % 2] / "f")
        (self.a / "stop").touch()
        self.assertEqual([child.wait() for child in children], [0, 0, 0])

    def test_a_killed_migration_and_a_crashed_server_lose_nothing(self):
        path, data = self.a / "f", b"first" + bytes(MIB - 5) + noise(1, 6 * MIB)
        weft("setstripe -o 0", path)
        with open(path, "r+b", 0) as file:
            file.write(data[:5])
            os.pwrite(file.fileno(), data[MIB:], MIB)
        for outcome, disturb in [("0", subprocess.Popen.kill),
                                 ("2", lambda _: rig("restart", "--kill"))]:
            # The limit lets it copy the first page, and holds up what follows the hole.
            run("weftctl", "limit", "set", "--job", "slow", "--bytes", "64K")
            with subprocess.Popen(["weft", "migrate", "-o", "2", path],
                                  env={**os.environ, "SLURM_JOB_ID": "slow"}) as process:
                wait_until(lambda: count_objects(path) == 2)
                disturb(process)
                run("weftctl", "limit", "remove", "--job", "slow")
            drop_caches()
            self.assert_holds(self.b / "f", data)
            wait_until(lambda: count_objects(path) == 1)
            self.assertEqual(weft("getstripe -o", path), outcome)
        run("weftctl", "check")

    def test_refusals(self):
        write_synced(self.a / "f", noise(1, MIB))
        self.refused("only its owner", "weft", "migrate", "-c", 2, self.a / "f", user=1234)
        self.refused("does not have", "weft", "migrate", "-o", 9, self.a / "f")
        self.refused("no pool named 'x'", "weft", "migrate", "-p", "x", self.a / "f")
        self.refused("a directory has no data", "weft", "migrate", "-c", 2, self.a)
        self.assert_holds(self.b / "f", noise(1, MIB))
        os.chown(self.a / "f", 1234, 1234)
        run("weft", "migrate", "-c", 2, self.a / "f", user=1234)


class Placement(CallTest):
    def test_pools(self):
        run("weftctl", "pool", "new", "flash", "1", "3")
        self.assertEqual(weft("pool_list", self.a), "Pools from scratch:\nscratch.flash")
        self.assertEqual(weft("pool_list", self.a, "flash").splitlines()[1:],
                         ["scratch-OST0001_UUID", "scratch-OST0003_UUID"])
        (self.a / "plain").write_bytes(noise(1, MIB))
        weft("setstripe -c -1 -p scratch.flash", self.a)
        (self.b / "fast").write_bytes(noise(2, 2 * MIB))
        self.assertIn(weft("getstripe -o -p", self.a / "fast"), ("1,3 flash", "3,1 flash"))
        self.assertEqual(weft("getstripe -p", self.a / "plain"), "")
        self.assertEqual(weft("find -pool flash", self.a), str(self.a / "fast"))
        self.assertEqual(weft("find", self.a, "--pool", ""), str(self.a / "plain"))
        self.refused("not in the pool", "weft", "setstripe", "-p", "flash", "-i", 0, self.a / "x")
        weft("migrate -p flash", self.a / "plain")
        self.assertIn(weft("getstripe -o", self.b / "plain"), "13")
        run("weftctl", "pool", "destroy", "flash")
        (self.a / "later").write_bytes(noise(3, MIB))
        self.assertEqual(weft("getstripe -c -p", self.a / "later"), "4 -")

    def test_small_files_can_start_in_the_mdt_under_any_layout(self):
        (self.a / "d").mkdir()
        self.a.chmod(0o777)
        with as_user(1234):
            (self.a / "old").touch()
        weft("setstripe -o 1", self.a / "old")
        for name in "d", "new", "old":
            weft("setstripe -E 1M -L mdt -E eof -o 2,0", self.a / name)
        self.assertIn("small files in the MDT", weft("getstripe -d", self.b / "d"))
        for name in "d/f", "new", "old":
            write_synced(self.a / name, b"small")
            self.assertTrue(in_mdt(self.b / name), name)
            self.assert_holds(self.b / name, b"small")
            with open(self.a / name, "ab") as file:
                file.write(noise(1, 2 * MIB))
            self.assert_holds(self.b / name, b"small" + noise(1, 2 * MIB))
            self.assertFalse(in_mdt(self.b / name))
            self.assertEqual(weft("getstripe -o", self.b / name), "2,0")
