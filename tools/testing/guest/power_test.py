# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --cpus 1 --clients 2 --osts 2 --disks meta,ost0,ost1:xfs
# vm-full: --kernel 6.12 --cpus 1 --clients 2 --osts 2 --disks meta:xfs,ost0:xfs,ost1
"""The server loses power, and with it all that its disks had not synced; or its disks fail."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from cluster import FULL, MIB, TwoMountTest, noise, on_server, rig, run, wait_until, write_synced
from load import RECORD, LoadTest
from remote import OtherGuest

# Overwrites a file in the disk's cache. A frozen filesystem cannot sync it by chance.
# Some cuts spare half of the cache, so it takes many blocks to be sure of losing one.
PROBE = """set -e; fallocate -l 128k ost0/probe
    yes synced. | dd of=ost0/probe bs=128k count=1 iflag=fullblock conv=notrunc,fsync status=none
    block=$(filefrag -eb4096 ost0/probe | awk '$1 == "0:" && $6 == "32:" { print $4 + 0 }')
    fsfreeze -f ost0
    yes cached. | dd of=$(findmnt -no SOURCE ost0) bs=4k seek=${block:?} count=32 \\
        iflag=fullblock oflag=direct status=none"""


def write_checkpoint(paths, count):
    """Two ranks take turns, sync, and keep the file open."""
    ranks = [os.open(path, os.O_WRONLY | os.O_CREAT) for path in paths]
    for n in range(count):
        os.pwrite(ranks[n % 2], noise(n, RECORD), n * RECORD)
    for rank in ranks:
        os.fsync(rank)


class Power(LoadTest):
    def test_programs_notice_nothing(self):
        """The first cut also shows that the drill can lose data."""
        def cut_with_a_probe():
            on_server(PROBE)
            rig("power-cut")
            self.assertIn("synced.", set(on_server("cat ost0/probe").split()))

        run("on", "client2", "rig", "umount")
        cut_with_a_probe()
        rig("disks", 0, 5)
        self.run_under([partial(rig, "power-cut")] * (25 if FULL else 2))


class Blackout(TwoMountTest):
    def test_a_synced_shared_file_outlives_the_whole_cluster(self):
        run("weft", "setstripe", "-c", 2, "-S", "64k", self.a)
        rig("umount")
        ranks = OtherGuest()
        ranks(write_checkpoint, [self.a / "f", self.b / "f"], 150)
        rig("power-cut", "server", "client2")
        ranks.forget()
        run("weftctl", "evict", "--mgs", "192.0.2.1", "client2")
        rig("mount")
        self.assert_holds(self.b / "f", b"".join(noise(n, RECORD) for n in range(150)))
        run("weftctl", "check")


class Wreck(TwoMountTest):
    def test_failed_writes_are_never_acknowledged(self):
        """Both OSTs lose their disks, and then the MDT does."""
        data = noise(1, MIB)
        for name, ost in ("old", 0), ("new0", 0), ("meanwhile", 1), ("new1", 1):
            run("weft", "setstripe", "-o", ost, self.a / name)
        write_synced(self.a / "old", data)
        for ost in 0, 1:
            rig("break-disk", f"ost{ost}")
            with open(self.a / f"new{ost}", "r+b", 0) as file:
                for _ in range(2):
                    with self.assert_fails(errno.EIO):
                        os.pwrite(file.fileno(), data, 0)
                        os.fsync(file.fileno())
            if not ost:
                write_synced(self.a / "meanwhile", data)

        daemon = Path(os.environ["WEFT_LOGS"], "daemons/7988")
        (daemon / "expected").write_text("1")
        rig("break-disk", "meta")
        with ThreadPoolExecutor() as pool:
            patient = pool.submit(write_synced, self.a / "small", b"patient")
            wait_until(lambda: not (daemon / "pid").exists())
            early = wait([patient], 1).done
            rig("power-cut")
            patient.result()
        self.assertFalse(early)
        self.assert_holds(self.b / "small", b"patient")
        for name in "old", "meanwhile":
            self.assert_holds(self.b / name, data)
        run("weftctl", "check")
