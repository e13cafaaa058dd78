# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --osts 1
# vm-full: --kernel debug --osts 1
"""A mount whose map is in etcd outlives an MGS, and a time without any."""

import os
import time

from cluster import MIB, DataTest, noise, on_server, rig, run, wait_until, write_synced

ETCD = "http://127.0.0.1:2379"


def start_etcd():
    on_server('{ etcd --data-dir etcd --listen-client-urls "$1" --advertise-client-urls "$1" '
              '>>etcd.log 2>&1 & echo $! >etcd.pid; }', ETCD)
    wait_until(lambda: "ready to serve client requests" in on_server("cat etcd.log"))


def kill_etcd():
    on_server('kill -9 "$(cat etcd.pid)" && : >etcd.log')


def add_mgs(port):
    on_server('weftctl format --fs scratch --mgt --etcd "$1" "mgt$2" && mkdir "$3" && '
              'echo "$PWD/mgt$2" >"$3/targets"', ETCD, port,
              f"{os.environ['WEFT_LOGS']}/daemons/{port}")


class Mgs(DataTest):
    def use_both_mounts(self, name):
        write_synced(f"/mnt/a/{name}", noise(len(name), MIB))
        self.assert_holds(f"/mnt/b/{name}", noise(len(name), MIB))

    def see_an_ost_come(self):
        blocks = os.statvfs("/mnt/a").f_blocks
        rig("add-ost")
        wait_until(lambda: os.statvfs("/mnt/a").f_blocks > blocks)

    def test_news_comes_through_whichever_is_left(self):
        self.use_both_mounts("before the move")
        rig("umount")
        rig("stop")
        on_server("touch etcd.log")
        start_etcd()
        on_server('weftctl move-mgt --etcd "$1" meta', ETCD)
        for port in 7989, 7990:
            add_mgs(port)
        rig("start")
        rig("mount", "/mnt/b")
        run("mount", "-t", "weft", "192.0.2.1:7989,192.0.2.1:7990:/scratch", "/mnt/a")
        self.assert_holds("/mnt/a/before the move", noise(15, MIB))

        rig("kill", 7989)
        self.see_an_ost_come()
        kill_etcd()
        for second in range(10):  # by then every MGS hangs up
            self.use_both_mounts(f"without etcd {second}")
            time.sleep(1)
        start_etcd()
        self.see_an_ost_come()
        self.use_both_mounts("afterwards")
