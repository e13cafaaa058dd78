# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --replicas 3 --osts 3
# vm-full: --kernel 6.12 --replicas 2 --osts 3 --mdts 3 --spread
"""Seeded rounds of kills, freezes and partitions among three server hosts."""

import os
import random
import time
from functools import partial

from cluster import wait_until
from hosts import HOSTS, HostsTest, host, weftctl

SEED = int(os.environ.get("WEFT_SEED", os.environ["WEFT_REPLICAS"]))
ROUNDS = int(os.environ.get("WEFT_ROUNDS", 50))


def unit(name, verb, which="weftd@scratch"):
    host("at", name, "systemctl", verb, which)


class Partitions(HostsTest):
    def let_it_last(self, may_block=False):
        """Either through a failover, or for about as long as one takes to begin."""
        if self.chance.random() < 0.6 and not may_block:
            self.wait_for_progress()
        else:
            time.sleep(self.chance.uniform(2, 5))

    def crash_a_host(self, first, *_):
        host("crash", first)
        self.let_it_last()
        host("boot", first)

    def kill_a_weftd(self, first, *_):
        unit(first, "kill")
        time.sleep(self.chance.uniform(0, 4))
        unit(first, "start")

    def freeze_a_host(self, first, *_):
        host("freeze", first)
        self.let_it_last()

    def cut_one_off_from_all_but_clients(self, *hosts):
        host("part", *hosts)
        time.sleep(3)
        self.let_it_last()

    def part_two_hosts(self, first, second, _):
        host("part", first, second)
        time.sleep(3)
        # A change across two MDTs waits while their primaries are parted.
        self.let_it_last(may_block=os.environ["WEFT_MDTS"] != "1")

    def lose_the_quorum(self, first, second, third):
        for name in first, second:
            unit(name, "kill", "etcd")
        time.sleep(3)
        self.wait_for_progress()
        if self.chance.random() < 0.5:
            unit(third, "kill")
            time.sleep(self.chance.uniform(1, 5))
        for name in first, second:
            unit(name, "start", "etcd")
        unit(third, "start")

    def fail_during_a_catch_up(self, first, *_):
        weftctl("replica", "set", "--rate", "256K")
        unit(first, "kill")
        self.wait_for_progress()
        unit(first, "start")
        wait_until(lambda: any(row["state"] == "catching-up" for row in weftctl("replica", "list")))
        victim = self.chance.choice(HOSTS)
        host("crash", victim)
        time.sleep(self.chance.uniform(0, 5))
        host("boot", victim)
        weftctl("replica", "set", "--rate", "auto")

    def play(self, number, fault):
        hosts, start = self.chance.sample(HOSTS, 3), time.monotonic()
        print(f"# round {number}: {fault.__name__}", *hosts, end="", flush=True)
        fault(*hosts)
        host("heal")
        host("settle")
        print(f", {time.monotonic() - start:.0f} s", flush=True)

    def test_nothing_acknowledged_is_lost_and_nothing_stale_is_read(self):
        self.chance = random.Random(SEED)
        kinds = [self.crash_a_host, self.kill_a_weftd, self.freeze_a_host, self.part_two_hosts,
                 self.cut_one_off_from_all_but_clients, self.lose_the_quorum,
                 self.fail_during_a_catch_up]
        faults = [fault for _ in range(ROUNDS) for fault in self.chance.sample(kinds, len(kinds))]
        self.run_under([partial(self.play, *round) for round in enumerate(faults[:ROUNDS], 1)])
        self.assert_identical()
