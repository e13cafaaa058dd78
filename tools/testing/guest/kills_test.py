# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --osts 0 --store disk
"""The MDT and three OSTs have a weftd each, and some of those are killed at random."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cluster import FULL, MIB, TwoMountTest, kill_and_start, noise, remount, rig, run, write_synced
from load import LoadTest

PORTS = range(7988, 7992)


def setUpModule():
    for _ in PORTS[1:]:
        rig("add-ost")
    remount()


class Kills(LoadTest):
    def test_programs_notice_nothing(self):
        chance = random.Random(2)
        victims = [chance.sample(PORTS, chance.choice([1, 1, 2, 4]))
                   for _ in range(200 if FULL else 6)]
        self.assertEqual({port for ports in victims for port in ports}, set(PORTS))
        self.run_under([partial(kill_and_start, ports) for ports in victims])


if FULL:
    class Deadline(TwoMountTest):
        def test_io_resumes_within_3_s_of_the_start(self):
            """Timed from before the first weftd starts, after an outage of 5 s."""
            run("weft", "setstripe", "-c", 3, "-S", "64k", self.a)
            for n in range(5):
                data = noise(n, MIB // 4)
                rig("kill")
                with ThreadPoolExecutor() as pool:
                    written = pool.submit(write_synced, self.a / str(n), data)
                    time.sleep(5)
                    start = time.monotonic()
                    rig("start")
                    written.result()
                    self.assert_holds(self.b / str(n), data)
                    print(f"# resumed after {time.monotonic() - start:.1f} s")
                    self.assertLess(time.monotonic() - start, 3)
