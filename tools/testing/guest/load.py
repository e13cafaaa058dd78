# SPDX-License-Identifier: GPL-2.0-or-later
"""A workload that remembers what it was told, for drills to disturb."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from cluster import MIB, TwoMountTest, noise, remount, run, write_synced

RECORD, RECORDS = 47008, 40


class LoadTest(TwoMountTest):
    """Each step fails if a request is lost, takes effect twice, or overtakes a later one."""

    def stream(self, n):
        data = noise(n, 9 * MIB + n)
        write_synced(self.a / f"stream{n % 2}", data)
        self.assert_holds(self.b / f"stream{n % 2}", data)

    def names(self, n):
        (self.a / "new").mkdir()
        (self.b / "new/f").touch(exist_ok=False)
        (self.a / "new/f").rename(self.a / f"kept/{n}")
        (self.b / "new").rmdir()

    def append(self, n):
        with open((self.a, self.b)[n % 2] / "log", "a") as log:
            log.write(f"{n}\n")

    def share(self, n):
        """Two nodes write over each other's records, and never sync."""
        chance = random.Random(n)
        start, data = chance.randrange(RECORDS * RECORD), noise(n, RECORD)
        os.pwrite(self.writers[n % 2], data, start)
        self.shared[start:start + RECORD] = data
        if n % 16 == 0:
            start = chance.randrange(RECORDS * RECORD)
            self.assertTrue(os.pread(chance.choice(self.writers), RECORD, start)
                            == self.shared[start:start + RECORD], f"after write {n}, at {start}")

    def check(self):
        run("weftctl", "check")

    def wait_for_progress(self):
        before = dict(self.done)
        while any(self.done[step] == before[step] for step in before):
            for worker in self.workers:
                if worker.done():
                    worker.result()
            time.sleep(0.1)

    def run_under(self, faults):
        (self.a / "kept").mkdir()
        self.shared = bytearray((RECORDS + 1) * RECORD)
        write_synced(self.a / "shared", self.shared)
        self.writers = [os.open(top / "shared", os.O_RDWR) for top in (self.a, self.b)]
        done = {step: 0 for step in (self.stream, self.names, self.append, self.share)}
        stop, chance = threading.Event(), random.Random(1)

        def repeat(step):
            while not stop.is_set():
                step(done[step])
                done[step] += 1

        self.done = done
        with ThreadPoolExecutor(len(done)) as pool:
            self.workers = workers = [pool.submit(repeat, step) for step in done]
            try:
                for fault in faults:
                    self.wait_for_progress()
                    time.sleep(chance.random())
                    fault()
                    self.check()
                self.wait_for_progress()
            finally:
                stop.set()
        for writer in self.writers:
            os.fsync(writer)
            os.close(writer)
        for worker in workers:
            worker.result()
        self.verify(*done.values())

    def verify(self, streams, names, lines, _):
        remount()
        last = streams - 1
        self.assert_holds(self.b / f"stream{last % 2}", noise(last, 9 * MIB + last))
        self.assertEqual(sorted(map(int, os.listdir(self.b / "kept"))), list(range(names)))
        self.assertEqual((self.b / "log").read_text().split(), [str(n) for n in range(lines)])
        self.assert_holds(self.b / "shared", self.shared)
        run("weftctl", "scrub", "--rate", "0")
