# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --fs none --osts 2
"""An upgrade from the released commit, by way of each mix of client and servers."""

import os
from pathlib import Path

from cluster import MIB, DataTest, noise, rig, run, write_synced

RELEASE = "4991b8c"
OLD = Path("build", f"release-{RELEASE}").absolute()
SIZES = [0, 3901, 70000, 9 * MIB + 1]


def setUpModule():
    run("on", "host", "sh", "-ec", 'mkdir -p "$1"; git archive "$2" | tar -xC "$1"; '
        'make -sC "$1" -j"$(nproc)" KERNEL="$WEFT_KERNEL" programs modules', "sh", OLD, RELEASE)
    os.environ["WEFT_FS"] = "weft"


def mount_with(tree):
    rig("umount")
    rig("unload")
    run("rig", "mount", env=os.environ | {"WEFT_MODULES": f"{tree}/build/modules/6.12"})


class Upgrade(DataTest):
    def use(self, stage):
        """Reads what all earlier stages wrote, and adds to it."""
        top = Path("/mnt/a", stage)
        top.mkdir()
        for size in SIZES:
            write_synced(top / str(size), noise(stage, size))
        os.setxattr(top / "0", "user.stage", stage.encode())
        (top / "link").symlink_to("3901")
        self.stages.append(stage)
        self.assertCountEqual(os.listdir("/mnt/b"), self.stages)
        for stage in self.stages:
            for size in SIZES:
                self.assert_holds(f"/mnt/b/{stage}/{size}", noise(stage, size))
            self.assert_holds(f"/mnt/b/{stage}/link", noise(stage, 3901))
            self.assertEqual(os.getxattr(f"/mnt/b/{stage}/0", "user.stage"), stage.encode())
        run("weftctl", "check")

    def test_data_stays_whole_and_releases_mix(self):
        self.stages = []
        run("on", "server", "sh", "-c", 'PATH="$0:$PATH" WEFT_WEFTD="$0/weftd" "$1" start',
            OLD / "build/bin", "tools/testing/rig/servers")
        mount_with(OLD)
        self.use("all old")
        mount_with(".")
        self.use("a new client")
        mount_with(OLD)
        rig("restart")
        self.use("new servers")
        for target in "MDT0", "OST0":
            rig("add-replica", target, f"copy-of-{target}")
        run("weftctl", "replica", "wait")
        self.use("replicas")
        run(OLD / "build/bin/weftctl", "check")
        run(OLD / "build/bin/weftctl", "backup", "/tmp/old.weft")
        run("weftctl", "restore", "/tmp/old.weft", "/tmp/restored")
        run("weftctl", "failover", "MDT0", "OST0")
        self.use("after a failover")
        mount_with(".")
        rig("add-mdt")
        self.use("all new, with two MDTs")
        run("weftctl", "scrub", "--rate", "0")
        rig("umount")
        rig("stop")
