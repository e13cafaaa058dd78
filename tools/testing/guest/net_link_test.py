# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --fs none --kernel debug
# vm-full: --fs none --kernel debug --net rxe
# vm-full: --fs none --kernel debug --net siw
"""One set of transport tests for each half, over whichever driver the cluster has."""

import os
import subprocess
import unittest
from pathlib import Path

NET = "rdma" if os.environ["WEFT_RDMA"] else "tcp"
BUILD = Path(os.environ["WEFT_BIN"]).parent


class LinkTest(unittest.TestCase):
    if NET == "rdma":  # over TCP it needs no guest, and is the part unit-wnet_link
        def test_user_half(self):
            subprocess.run([BUILD / "san/unit/wnet_link_test"], check=True,
                           env=os.environ | {"WNET_TEST_ADDRESS": "192.0.2.2:0@rdma"})

    def test_kernel_half(self):
        address = f"192.0.2.1:0@{NET}"
        with subprocess.Popen(["on", "server", "wnet_script", f"{address},{address}"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            servers = server.stdout.readline().strip()
            subprocess.run(["rig", "load"], check=True)
            module = f"{os.environ['WEFT_MODULES']}/lnetlike/kernel/weftnet_link.ko"
            subprocess.run(["insmod", module, f"servers={servers}"], check=True)
            results = Path("/sys/kernel/debug/kunit/wnet_link/results").read_text()
            subprocess.run(["rmmod", "weftnet_link"], check=True)
        self.assertEqual(server.returncode, 0)
        self.assertRegex(results, r"(?m)^# wnet_link: pass:[1-9]\d* fail:0 skip:0 ", results)


if __name__ == "__main__":
    unittest.main()
