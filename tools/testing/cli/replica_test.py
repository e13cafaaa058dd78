# SPDX-License-Identifier: GPL-2.0-or-later
"""Adding replicas, catching up, repairs, and what weftctl says of them."""

import errno
import os
import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

from backups import record
from cluster import HOSTILE, SHOWN, free_address, get
from daemons import wait_until
from replicas import CUT, DESTROY, MIB, MOVE, PUNCH, SCRUB, ReplicaTest, Roamer, extent
from wire import OST0, WRITE


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def spoil(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"rot")


class Copies(ReplicaTest):
    def churn(self, seed, is_over):
        """Random changes of a few objects, which are checked against a model."""
        chance, user = random.Random(seed), Roamer(self)
        model = {1000 * seed + 64 * n: bytearray() for n in range(4)}
        while not is_over():
            ino, held = chance.choice(list(model.items()))
            offset, size = chance.randrange(18 * MIB), chance.choice([1, 5000, 300000])
            step = chance.choices([WRITE, PUNCH, CUT, DESTROY], [20, 4, 2, 1])[0]
            if step == WRITE:
                held += bytes(max(offset - len(held), 0))
                held[offset:offset + size] = data = chance.randbytes(size)
                user.write(ino, data, offset)
                continue
            user.call(OST0, step, extent(ino, offset, size))
            if step == PUNCH:
                held[offset:offset + size] = bytes(len(held[offset:offset + size]))
            else:
                del held[offset if step == CUT else 0:]
        return model

    def test_replicas_that_join_and_return_under_load_end_identical(self):
        self.open_session()
        self.user.create_files([b"old%d" % n for n in range(3000)])
        self.user.write(7, noise(7, 3 * MIB + 5))
        self.user.write(8, b"far", 1 << 40)
        steps = []
        with ThreadPoolExecutor() as pool:
            churners = [pool.submit(self.churn, seed, lambda: steps) for seed in (1, 2)]
            try:
                self.replicate(3)
                self.user.reclaim()
                self.kill(2)
                self.user.create_files([b"new%d" % n for n in range(1000)])
                self.revive(2)
                self.settle()
                self.ctl("failover --to 2 OST0 MDT0")
            finally:
                steps.append("over")
        self.assertIs(self.primary(OST0), self.servers[2])
        for churner in churners:
            for ino, held in churner.result().items():
                self.assertTrue(self.user.read(ino, 19 * MIB) == held, ino)
        self.assertLess(self.object(1, 8).stat().st_blocks * 512, MIB)
        self.assert_identical(0, 1, 2)

    def test_one_that_returns_copies_only_what_it_missed(self):
        self.open_session()
        self.user.create_files([b"old%d" % n for n in range(3000)])
        for ino in 1, 2, 3, 4:
            self.user.write(ino, noise(ino, 5 * MIB))
        self.replicate(2)
        whole = self.replicas()
        self.assertGreaterEqual(whole["OST0.1"]["bytes_copied"], 20 * MIB)
        self.assertGreater(whole["MDT0.1"]["bytes_copied"], 300000)

        self.kill(1)
        self.user.reclaim()
        self.user.create_files([b"missed"])
        self.user.write(1, b"missed", 2 * MIB + 9)
        self.user.call(OST0, DESTROY, extent(2))
        self.user.call(OST0, CUT, extent(3, MIB))
        self.assertIn("OST0 is degraded: it has 1 of 2 copies in sync", self.ctl("status"))
        self.assertTrue(self.json("status")["targets"][-1]["degraded"])
        self.assertIn("MDT0 is degraded", self.run_program("weftctl", *self.words("doctor")).stdout)
        self.new_key("next")
        self.refuses(3, "the server of MDT0.1 at", "key add next next.key")
        self.refuses(1, "may still need this key", "key remove next")
        self.assertTrue(self.json("top --total")["complete"])
        self.revive(1)
        self.settle()
        missed = self.replicas()
        self.assertEqual(missed["OST0.1"]["bytes_copied"], MIB)
        self.assertLess(missed["MDT0.1"]["bytes_copied"], 4096)
        self.assertNotIn("warning", self.ctl("status"))

        self.user.call(OST0, MOVE, extent(4) + record(0x46, struct.pack("<QI4x", 5, 1)))
        self.assertEqual(self.user.read(5, 5 * MIB), noise(4, 5 * MIB))
        self.assert_identical(0, 1)

    def test_a_rebuild_shows_progress_and_resumes(self):
        for n in range(16):
            self.user.write(64 * n + 1, noise(n, MIB // 4))
        self.ctl("replica set --rate 1M")
        self.add(1)
        wait_until(lambda: self.replicas()["OST0.1"].get("percent_done", 0) >= 25)
        self.assertRegex(self.ctl("status"), r"OST0\.1 +catching-up +rack1 .* \d+%, .* copied")
        self.kill(1)
        self.kill(0)
        arrived = len(list((self.top / "d1/ost/objects").glob("*/*.0")))
        self.assertLess(arrived, 16)
        self.revive(0)
        self.revive(1)
        self.settle()
        self.assertLessEqual(self.replicas()["OST0.1"]["bytes_copied"], (17 - arrived) * MIB // 4)
        self.assert_identical(0, 1)

    def test_a_damaged_mark_makes_it_compare_everything(self):
        self.user.write(1, noise(1, MIB))
        self.user.write(2, noise(2, MIB))
        self.replicate(2)
        self.servers[1].stop()
        spoil(self.top / "d1/ost/marks", 0)
        spoil(self.object(1, 1), 9)
        shutil.copy(self.object(1, 2), self.object(1, 3))
        self.revive(1)
        wait_until(lambda: not self.object(1, 3).exists())
        self.assert_identical(0, 1)

    def test_bad_checksums_are_repaired_from_a_good_replica(self):
        data = noise(1, 2 * MIB + 100)
        self.user.write(1, data)
        self.user.seal(1)
        spoil(self.object(0, 1), MIB + 8192)
        self.replicate(2)
        # With no good copy, the damage arrives as damage.
        self.ctl("failover OST0")
        self.denied(errno.EIO, self.user.read, 1, 4096, MIB + 8192)
        self.user.write(1, data[MIB:2 * MIB], MIB)
        self.ctl("failover OST0")
        self.user.seal(1)

        spoil(self.object(0, 1), 5000)
        spoil(self.object(0, 1), 2 * MIB + 50)
        self.assertTrue(self.user.read(1, len(data)) == data)
        spoil(self.object(0, 1), 9000)
        self.user.write(1, data[8200:8300], 8200)
        spoil(self.object(0, 1), 70000)
        spoil(self.object(1, 1), MIB + 70000)
        self.assertEqual(self.user.seal(1), 0)
        self.servers[0].says("repaired 1 blocks of object 00/1.1.0.0 from a replica")
        self.servers[0].says("object 00/1.1.0.0 was damaged on a replica")
        for number in 0, 1:
            self.assertTrue(self.object(number, 1).read_bytes() == data)

    def test_a_scrub_keeps_both_copies_where_no_checksum_decides(self):
        data = noise(1, MIB)
        self.replicate(2)
        self.user.write(1, data)
        self.object(0, 1).with_name("1.1.0.0.sum").unlink(missing_ok=True)
        spoil(self.object(0, 1), 5000)
        found = self.user.call(OST0, SCRUB, extent(1, 0, MIB))[0][0x44]
        self.assertEqual(struct.unpack("<4Q", found)[3], 4096)
        self.assertTrue(self.object(1, 1).read_bytes() == data)


class Commands(ReplicaTest):
    def test_replicas_in_one_domain_draw_a_warning(self):
        metrics = free_address()
        self.add(1, "--domain", "rack0", "--metrics", metrics)
        self.add(2, "--domain", os.fsdecode(HOSTILE))
        self.settle()
        for name, value in ("replicas", 3), ("replicas_in_sync", 3), ("primary", 0):
            line = f'weft_{name}{{fs="scratch",target="OST0"}} {value}\n'
            wait_until(lambda: line.encode() in get(metrics, "/metrics")[1])
        warning = "OST0.0 and OST0.1 are in one failure domain"
        self.assertIn(f"warning: {warning}", self.ctl("status"))
        self.assertIn(SHOWN, self.ctl("status"))
        self.assertEqual([found["message"] for found in self.json("status")["warnings"]],
                         [warning.replace("OST", "MDT"), warning])
        report = self.run_program("weftctl", *self.words("doctor")).stdout
        self.assertIn(warning, report)
        self.assertIn("the servers that answer (4)", report)
        self.ctl("limit set --job slow --ops 5")

        self.format("--replica-of", "scratch-OST0000_UUID", "d3")
        start = ["weftd", "--key", "scratch.key", "--listen", "127.0.0.1:0"]
        self.fails(1, "has three replicas", *start, "d3")
        self.refuses_all(
            (1, "OST0.0 is the primary", "replica remove OST0.0"),
            (1, "there is no OST0.7", "replica remove OST0.7"),
            (2, "give a replica as OST3.1", "replica remove OST0"),
            (2, "or --from alone", "replica remove --from rack0 OST0.1"),
            (1, "the filesystem has no OST1", "failover OST1"),
            (1, "OST0 has no replica 7", "failover --to 7 OST0"),
            (1, "no replica has that domain or address", "failover --from 127.0.0.1:1"),
            (2, "--force needs --to", "failover --force OST0"),
            (2, "give 1, 2 or 3", "replica set --min-copies 4"),
            (2, "give from 64K to 1T", "replica set --rate 5"),
            (1, "OST0 has replicas", "format --ost --replace 0 new"))
        self.ctl("replica remove OST0.1")
        self.servers[1].says("OST0.1 was removed")
        self.start("d3")
        self.settle()
        self.assertEqual([name for name in self.replicas() if name.startswith("OST")],
                         ["OST0.0", "OST0.2", "OST0.3"])
        self.ctl("replica remove --from", self.servers[2].address)
        self.assertEqual(list(self.replicas()), ["MDT0.0", "MDT0.1", "OST0.0", "OST0.3"])
        self.servers[1].stop()
        self.fails(1, "it is no longer a replica of OST0", *start, "d1")

    def test_format_and_weftd_say_what_is_wrong(self):
        self.refuses_all(
            (1, "OST0 has no replicas", "failover OST0"),
            (2, "give a target as MDT0", "format --replica-of OST0010 new"),
            (2, "give a target as MDT0", "format --replica-of MGT new"),
            (2, "a target of another kind", "format --mdt --replica-of OST0 new"),
            (2, "goes with none of", "format --replica-of OST0 --index 1 new"))
        start = ["weftd", "--key", "scratch.key", "--listen", "127.0.0.1:0"]
        self.fails(2, "1 to 63 bytes", *start, "--domain", "x" * 64, "new")
        self.assertEqual(self.json("replica set"), [{"min_copies": 1}])
        self.assertEqual(self.json("replica set --min-copies 2 --rate 100M"),
                         [{"min_copies": 2, "bytes_per_second": 100 * MIB}])
        self.assertNotIn("REPLICA", self.ctl("status"))

        self.format("--replica-of", "ost5", "early")
        early = self.launch("early")
        early.says("waiting for OST5 to register, since early is to be a replica of it")
        self.format("--ost", "--index", "5", "late")
        self.start("late")
        early.ready()
        self.wait_for(OST5_0="primary", OST5_1="in-sync")
