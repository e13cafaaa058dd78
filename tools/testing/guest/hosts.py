# SPDX-License-Identifier: GPL-2.0-or-later
"""The three server hosts of `vm --replicas`, under the workload."""

import json

from cluster import rig, run
from load import LoadTest

HOSTS = ["s1", "s2", "s3"]


def host(*words):
    return rig("host", *words)


def weftctl(*words):
    return json.loads(host("weftctl", *words, "--json"))


def primaries():
    return {row["name"].partition(".")[0]: row["domain"]
            for row in weftctl("replica", "list") if row["primary"]}


class HostsTest(LoadTest):
    def setUp(self):
        super().setUp()
        run("weft", "setstripe", "-c", 3, "-S", "256k", self.a)

    def check(self):
        weftctl("check")

    def assert_identical(self):
        rig("umount")
        host("compare")
        rig("start")
        rig("mount")
