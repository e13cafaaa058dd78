# SPDX-License-Identifier: GPL-2.0-or-later
"""Installs the packages in a clean Debian root, where DKMS builds for both of its kernels."""

import os
import shutil
import subprocess
import unittest

from rig.manual import example
from stages import CLONE, HERE, ROOT, in_root, release, run


class Chroot(unittest.TestCase):
    def test_install(self) -> None:
        self.assertEqual(os.geteuid(), 0, "debootstrap and chroot need root")
        base = subprocess.check_output([HERE / "base-root"], text=True).strip()
        shutil.rmtree(ROOT, ignore_errors=True)
        run("cp", "-a", "--reflink=auto", base, ROOT)
        shutil.copy("/etc/resolv.conf", ROOT / "etc")
        shutil.copytree(CLONE / "build/deb", ROOT / "build/deb",
                        ignore=lambda _, names: [name for name in names if name[-4:] != ".deb"])
        in_root("apt-get update")

        in_root(example("installing", "weft-client_*.deb"))
        self.assertNotRegex(in_root("dpkg-query -W"), "librocksdb|libjemalloc|libmicrohttpd")
        self.assertIn("setstripe", in_root("weft --help"))
        in_root(example("installing", "weft-server_*.deb"))
        in_root(example("README", "apt install"))
        in_root(example("installing", "dkms autoinstall"))

        for kernel in release("6.1"), release("6.12"):
            self.assertRegex(in_root(f"dkms status -m weft -k {kernel}"), ": installed\n$")
            self.assertRegex(in_root(f"modprobe -S {kernel} --show-depends weft"),
                             r"(?s)updates/dkms/weftnet\.ko.*updates/dkms/weft\.ko")
        self.assertEqual(in_root("systemd-analyze verify --man=no weftd@scratch.service "
                                 "weft-umount.service"), "")
        in_root("systemd-analyze security --offline=yes --threshold=30 weftd@scratch.service")
