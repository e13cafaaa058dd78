# SPDX-License-Identifier: GPL-2.0-or-later
"""The three server hosts of `vm --replicas`, under the workload."""

from cluster import rig, run, weftctl
from load import LoadTest

HOSTS = ["s1", "s2", "s3"]


def host(*words):
    return rig("host", *words)


def primaries():
    return {row["name"].partition(".")[0]: row["domain"]
            for row in weftctl("replica", "list") if row["primary"]}


class HostsTest(LoadTest):
    def setUp(self):
        super().setUp()
        run("weft", "setstripe", "-c", 3, "-S", "256k", self.a)

    def assert_identical(self):
        rig("umount")
        host("compare")
        rig("start")
        rig("mount")
