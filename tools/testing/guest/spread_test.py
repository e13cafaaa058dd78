# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --mdts 4 --spread --split 3 --osts 2 --store disk --weftd-args=--lease=4
# vm-full: --kernel 6.1 --mdts 4 --spread --split 3 --store disk --weftd-args=--lease=4
# vm-full: --kernel debug --mdts 4 --spread --split 3 --store disk --weftd-args=--lease=10
# vm-full: --kernel 6.12 --mdts 4 --spread --store disk --weftd-args=--lease=4
"""The checks, the model and the crash drills, where nearly every change involves several MDTs."""

import os
import random
import subprocess
from functools import partial
from pathlib import Path

import crash_test
import model_test
from cluster import FULL, TwoMountTest, kill_and_start, mdt_of, run, shards_of
from load import LoadTest

PORTS = [7988, 8001, 8002, 8003]


def tearDownModule():
    run("weftctl", "check")


class Checks(TwoMountTest):
    def test_directories_are_forced_apart(self):
        for n in range(8):
            (self.a / "sub" / str(n)).mkdir(parents=True)
        self.assertEqual({mdt_of(path) for path in self.b.rglob("*")}, set(range(4)))
        if "WEFT_SPLIT_NAMES" in os.environ:
            self.assertEqual(sorted(shards_of(self.b / "sub")), list(range(4)))

    def test_two_clients(self):
        checks = Path(__file__).parents[1] / "checks/two_clients.py"
        # On the debug kernel, the 2,500 unlinks of one check can take 120 s without any stall.
        limit = {"CHECK_LIMIT_S": "600"} if FULL else {}
        result = subprocess.run([checks, self.a, self.b], stdout=subprocess.PIPE, text=True,
                                env=os.environ | limit)
        self.assertEqual(result.returncode, 0, result.stdout)


class Model(model_test.Model):
    pass


class Crash(crash_test.Crash):
    runs = 20 if FULL else 1


class Kills(LoadTest):
    def test_programs_notice_nothing(self):
        chance = random.Random(3)
        victims = [[port] for port in PORTS]
        victims += [chance.sample(PORTS, chance.randint(1, 4)) for _ in range(60 if FULL else 0)]
        self.run_under([partial(kill_and_start, ports) for ports in victims])
