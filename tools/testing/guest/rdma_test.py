# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --net rxe --kernel 6.12
# vm-full: --net rxe --kernel 6.1
# vm-full: --net rxe --kernel debug
# vm-full: --net siw --kernel debug
"""Bulk goes by RDMA READ and WRITE, beside TCP clients, and outlasts its device."""

import json
import os
import subprocess
import tempfile

from cluster import MIB, TwoMountTest, noise, rails, rig, run, start_fio, wait_until, write_synced


def total(counter):
    return sum(rail.get(counter, 0) for rail in rails())


class Rdma(TwoMountTest):
    def test_bulk_goes_straight_to_and_from_pages(self):
        names = "rdma_read_bytes", "rdma_write_bytes", "copies"
        before = [total(name) for name in names]
        write_synced(self.a / "f", noise(1, 8 * MIB))
        self.assert_holds(self.b / "f", noise(1, 8 * MIB))
        read, written, copies = (total(name) - was for name, was in zip(names, before))
        self.assertEqual((read // MIB, written // MIB, copies), (8, 8, 0))

    def test_tcp_and_rdma_clients_share_a_filesystem(self):
        with tempfile.TemporaryDirectory() as point:
            run("mount", "-t", "weft", "192.0.2.1@tcp:/scratch", point)
            try:
                (self.a / "f").write_bytes(noise(2, 2 * MIB))
                self.assert_holds(f"{point}/{self.a.name}/f", noise(2, 2 * MIB))
                self.assertEqual({rail["address"].split("@")[1] for rail in rails()},
                                 {"tcp", "rdma"})
            finally:
                run("umount", point)

    def test_the_device_goes_and_returns_under_load(self):
        sent = total("rdma_read_bytes")
        with start_fio(self.a, 48) as fio:
            wait_until(lambda: total("rdma_read_bytes") > sent + 2 * MIB)
            run("rdma", "link", "delete", "r0")
            self.assertIsNone(fio.poll())
            run("rdma", "link", "add", "r0", "type", os.environ["WEFT_RDMA"], "netdev", "eth0")
            fio.communicate()
        self.assertEqual(fio.returncode, 0)

    def test_the_modules_unload_after_a_killed_writer(self):
        sent = total("rdma_read_bytes")
        command = ["dd", "if=/dev/zero", f"of={self.a}/f", "bs=8M", "oflag=direct"]
        with subprocess.Popen(command) as dd:
            wait_until(lambda: total("rdma_read_bytes") > sent + 2 * MIB)
            dd.kill()
        rig("umount")
        rig("unload")
        rig("mount")
        self.assertGreater((self.b / "f").stat().st_size, 2 * MIB)

    def test_ping_proves_the_key(self):
        ping = ["weftctl", "net", "ping", "--json", "192.0.2.1@rdma"]
        self.assertTrue(json.loads(run(*ping))[0]["up"])
        with tempfile.NamedTemporaryFile("w") as key:
            key.write("5a" * 32)
            key.flush()
            refused = subprocess.run([*ping, "--fs", "scratch", "--key", key.name], text=True,
                                     capture_output=True)
        self.assertEqual(refused.returncode, 1)
        self.assertIn("another key", refused.stderr)
