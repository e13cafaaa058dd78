# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl pool, and how settings are kept."""

import struct
from concurrent.futures import ThreadPoolExecutor

from backups import MDT
from cluster import ClusterTest, only_in_full

LIST_POOLS = 0x2f


class Pools(ClusterTest):
    def pools(self):
        return {pool["name"]: pool["osts"] for pool in self.json("pool list")}

    def test_a_pool_from_start_to_end(self):
        other = self.add_server()
        self.ctl("pool new scratch.flash 0-1")
        self.assertEqual([(row[0], row[3]) for row in self.table("pool list flash")],
                         [("POOL", "OSTS"), ("flash", "0-1")])
        self.assertEqual(self.client().call(MDT, LIST_POOLS, room=4096)[1][8:36],
                         struct.pack("<I4x16sHH", 1, b"flash", 0, 1))
        other.stop()
        self.ctl("pool new slow")
        self.ctl("pool add slow scratch-OST0001_UUID")
        self.assertEqual(self.json("pool remove flash OST0001")[0]["osts"], [0])
        self.refuses_all(
            (1, "already is a pool flash", "pool new flash"),
            (1, "has no OST2", "pool add flash 1,2"),
            (1, "OST1 is not in pool flash", "pool remove flash 0 1"),
            (1, "no pool 'warm'", "pool destroy warm"),
            (2, "1 to 15 letters", "pool new", "a" * 16),
            (2, "give OSTs as", "pool add flash OST0010"),
            (2, "takes a pool and OSTs", "pool add flash"))
        self.restart()
        self.assertEqual(self.pools(), {"flash": [0], "slow": [1]})
        self.ctl("pool destroy flash")
        self.assertEqual(self.pools(), {"slow": [1]})

    @only_in_full
    def test_more_errors(self):
        self.ctl("pool new flash")
        self.refuses_all(
            (1, "no pool 'warm'", "pool list warm"), (1, "no pool 'warm'", "pool add warm 0"),
            (2, "stands for no pool", "pool new none"), (2, "letters", "pool new a/b"),
            (2, "takes one pool", "pool destroy a b"), (2, "unknown command", "pool make a"),
            *((2, "give OSTs as", "pool add flash", word)
              for word in ["", "0,", "1-0", "0-", "65535", "x", "home-OST0000"]))
        self.assertEqual(self.pools(), {"flash": []})

    @only_in_full
    def test_changes_at_once_are_all_kept(self):
        names = [f"p{number}" for number in range(12)]
        with ThreadPoolExecutor(len(names)) as threads:
            list(threads.map(lambda name: self.ctl("pool new", name, "0"), names))
        self.assertEqual(self.pools(), dict.fromkeys(names, [0]))

    @only_in_full
    def test_a_backup_has_the_settings(self):
        self.ctl("pool new flash 0")
        self.add_key("next")
        self.ctl("backup saved")
        self.assertNotIn(bytes.fromhex((self.top / "next.key").read_text()),
                         (self.top / "saved").read_bytes())
        self.mgs.stop()
        self.weftctl("restore", "saved", "restored")
        self.mgs = self.start("restored", "d0")
        self.assertEqual(self.json("pool list", key="next")[0]["osts"], [0])
