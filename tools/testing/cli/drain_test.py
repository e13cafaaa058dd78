# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl drain, remove and rebalance, as far as they need no mount."""

from cluster import ClusterTest


class Drain(ClusterTest):
    def draining(self):
        return {target["name"]: target.get("draining", False)
                for target in self.status(self.mgs)["targets"] if target["kind"] == "OST"}

    def test_an_ost_from_draining_to_its_end(self):
        self.refuses(1, "no OST would be left", "drain 0")
        other = self.add_server()
        self.refuses_all(
            (1, "no OST would be left", "drain 0-1"),
            (1, "has no OST2", "drain 0 2"),
            (1, "still takes new data", "remove 0"),
            (2, "takes OSTs", "drain"),
            (2, "give OSTs as", "remove x"),
            (2, "from 1 to 64", "drain --jobs 0 0"),
            (2, "64K or more", "rebalance --rate 1"),
            (2, "percentage", "rebalance --spread 101"))
        self.assertEqual(self.draining(), {"OST0": False, "OST1": False})

        self.assertEqual(self.json("drain OST0"),
                         {"moved_files": 0, "moved_bytes": 0, "files_left": 0, "findings": []})
        self.refuses(1, "no OST would be left", "drain 1")
        self.restart()
        self.assertEqual(self.draining(), {"OST0": True, "OST1": False})
        self.assertIn("(draining)", self.ctl("status"))
        self.ctl("drain --cancel 0")
        self.refuses(1, "still takes new data", "remove 0")

        self.ctl("drain --no-move 0")
        self.ctl("remove 0")
        self.assertEqual(self.draining(), {"OST1": False})
        self.refuses(1, "has no OST0", "drain --cancel 0")
        self.restart()
        self.assertEqual(self.mgs.targets, "MGT MDT0")
        self.mgs.says("not serving d0: OST0 was removed")

        self.format_ost("d2", mgs=self.mgs.address)
        self.assertEqual(self.start("d2").targets, "OST2")
        other.stop()
        self.ctl("drain 1")
        self.ctl("remove 1")
        self.assertEqual(self.draining(), {"OST2": False})
        self.fails(1, "no target is left", "weftd", "--key", "scratch.key", "--listen",
                   "127.0.0.1:0", "d1")
        self.assertEqual(self.json("rebalance")["moved_files"], 0)
