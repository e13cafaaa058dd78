# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --replicas 2 --fs none
"""The commands of Documentation/replicas.rst, as they are written, under the workload."""

import os
import sys
from pathlib import Path

from cluster import rig, run, wait_until
from hosts import HOSTS, HostsTest, host, primaries, weftctl

sys.path.append(str(Path(__file__).parents[1]))
from rig.manual import example  # noqa: E402

VARIABLES = example("replicas", "MGS=192")


def type_at(name, *blocks, before=""):
    script = "".join(example("replicas", words) for words in blocks)
    host("at", name, "bash", "-ec", VARIABLES + before + script)


def replicas():
    return {row["name"]: (row["domain"], row["in_sync"]) for row in weftctl("replica", "list")}


def setUpModule():
    run("weftctl", "keygen", Path(os.environ["WEFT_LOGS"], "scratch.key"))
    for name in HOSTS:
        host("power-on", name)
        type_at(name, "/etc/default/etcd")
    for number, name in enumerate(HOSTS):
        type_at(name, f"--index {number}", "--etcd $ETCD")
    rig("load")
    for side in "ab":
        run("bash", "-ec", VARIABLES + example("replicas", "mount -t").strip() + f"/{side}")
    os.environ["WEFT_FS"] = "weft"


def tearDownModule():
    rig("umount")
    rig("stop")


class Walkthrough(HostsTest):
    def replace_a_disk(self):
        type_at("s2", "remove OST0.1")
        host("at", "s2", "rm", "-r", "/srv/d1")
        type_at("s2", "--replica-of OST0 ")
        self.assertEqual(replicas()["OST0.2"], ("s2", True))
        self.assertNotIn("OST0.1", replicas())

    def replace_a_server(self):
        host("destroy", "s3")
        wait_until(lambda: "s3" not in primaries().values())
        type_at("s1", "member add")
        host("power-on", "s3")
        type_at("s3", "/etc/default/etcd", "--replica-of OST2 ", "--etcd $ETCD",
                before="export ETCD_INITIAL_CLUSTER_STATE=existing\n")
        host("settle")
        self.assertEqual([state for state in replicas().values() if "s3" in state],
                         [("s3", True)] * 3)

    def expand(self):
        host("power-on", "s4")
        type_at("s4", "--index 3")
        type_at("s1", "/srv/d2")
        self.assertEqual([replicas()[f"OST3.{n}"] for n in (0, 1)], [("s4", True), ("s1", True)])

    def upgrade(self):
        for name in *HOSTS, "s4":
            type_at(name, "do not go on")
            self.assertNotIn(name, primaries().values())

    def test_programs_notice_nothing(self):
        self.assertEqual(primaries(), {"MDT0": "s1", "OST0": "s1", "OST1": "s2", "OST2": "s3"})
        host("settle")
        self.run_under([self.replace_a_disk, self.replace_a_server, self.expand, self.upgrade])
        self.assertNotIn("warnings", weftctl("status"))
        self.assertEqual([in_sync for _, in_sync in replicas().values()], [True] * 11)
