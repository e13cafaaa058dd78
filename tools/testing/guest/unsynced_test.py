# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --cpus 1 --osts 2 --disks meta,ost0,ost1:xfs --weftd weftd-no-ost-sync
# vm-full: --kernel 6.12 --cpus 1 --osts 2 --disks meta,ost0,ost1:xfs --weftd weftd-no-mdt-sync
"""The power drill fails on a weftd that does not sync."""

import subprocess
from functools import partial
from pathlib import Path

from cluster import on_server, rig
from load import LoadTest


class Unsynced(LoadTest):
    def setUp(self):
        """What is left may be too damaged to remove."""
        self.a, self.b = Path("/mnt/a"), Path("/mnt/b")
        on_server("sync")
        rig("disks", 0, 5)

    def test_the_drill_notices(self):
        with self.assertRaises((AssertionError, OSError, subprocess.CalledProcessError)) as caught:
            self.run_under([partial(rig, "power-cut")] * 5)
        print("#", caught.exception)
        command = getattr(caught.exception, "cmd", ["weftctl"])
        self.assertEqual(command[0], "weftctl", "the rig failed, and not the drill")
