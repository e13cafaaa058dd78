# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --rails 2 --throttle 10 --kernel 6.12
# vm-full: --rails 2 --throttle 10 --kernel debug
"""A server with two addresses is reached over both, and over either alone."""

import json
import os
import subprocess
from cluster import FULL, MIB, TwoMountTest, noise, rails, rig, run, start_fio, wait_until
from cluster import write_synced

HOSTS = [f"{network}.1" for network in os.environ["WEFT_RAILS"].split()]


def moved(hosts=HOSTS):
    return sum(rail["bytes_sent"] + rail["bytes_received"] for rail in rails()
               if rail["address"].split(":")[0] in hosts)


class Rails(TwoMountTest):
    def mebibytes_on_each(self):
        before = [moved([host]) for host in HOSTS]
        write_synced(self.a / "spread", noise(1, 16 * MIB))
        return [(moved([host]) - was) // MIB for host, was in zip(HOSTS, before)]

    def assert_both_are_used(self):
        wait_until(lambda: all(rail["state"] in ("up", "idle") for rail in rails()))
        self.assertGreaterEqual(min(self.mebibytes_on_each()), 3)

    def test_either_rail_can_die_under_load(self):
        for n in range(2):
            self.assert_both_are_used()
            (self.a / str(n)).mkdir()
            start = moved()
            with start_fio(self.a / str(n), 64) as fio:
                wait_until(lambda: moved() > start + 8 * MIB)
                rig("rail", n, "down")
                job = json.loads(fio.communicate()[0])["jobs"][0]
            rig("rail", n, "up")
            self.assertEqual(fio.returncode, 0)
            stall = max(job[way]["lat_ns"]["max"] for way in ("read", "write")) / 1e9
            print(f"# with rail {n} cut, the slowest request took {stall:.1f} s")
            if FULL and os.environ["WEFT_KERNEL"] != "debug":
                self.assertLess(stall, 5)
        self.assert_both_are_used()

    def test_a_rail_can_be_disabled_but_not_the_last(self):
        self.assert_both_are_used()
        run("weftctl", "net", "set", "--disable", HOSTS[1])
        self.addCleanup(run, "weftctl", "net", "set", "--enable", HOSTS[1])
        self.assertEqual(self.mebibytes_on_each(), [16, 0])
        last = subprocess.run(["weftctl", "net", "set", "--disable", HOSTS[0]], capture_output=True)
        self.assertEqual(last.returncode, 1)

    def test_only_an_administrator_sets_timeouts(self):
        command = ["weftctl", "net", "set", "--link-timeout"]
        refused = subprocess.run(["setpriv", "--bounding-set=-net_admin", *command, "1"], text=True,
                                 capture_output=True)
        self.assertEqual(refused.returncode, 1)
        self.assertIn("CAP_NET_ADMIN", refused.stderr)
        run(*command, "20")
        shown = json.loads(run("weftctl", "net", "show", "--json"))
        self.assertEqual(shown["timeouts"]["link"], 20)
