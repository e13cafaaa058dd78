# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --cpus 1 --osts 2 --disks meta,ost0,ost1:xfs
# vm-full: --kernel 6.12 --cpus 1 --osts 2 --disks meta:xfs,ost0:xfs,ost1
"""The server loses power, and with it all that its disks had not synced."""

from functools import partial

from cluster import FULL, rig, run
from load import LoadTest


class Power(LoadTest):
    def test_programs_notice_nothing(self):
        """The first cut also shows that the drill can lose data."""
        run("on", "server", "sh", "-c", 'cd "$WEFT_STORE/ost0" && echo synced >probe && sync && '
            "echo cached | dd of=probe oflag=direct conv=sync,notrunc bs=4k status=none")
        rig("power-cut")
        probe = run("on", "server", "sh", "-c", 'cat "$WEFT_STORE/ost0/probe"')
        self.assertEqual(probe, "synced\n")
        rig("disks", 0, 5)
        self.run_under([partial(rig, "power-cut")] * (25 if FULL else 2))
