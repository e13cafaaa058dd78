# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds from a clone of the last commit, in each way that the documents give."""

import shutil
import unittest

from rig import TOP
from rig.manual import example
from stages import CLONE, PACKAGES, WORK, in_clone, run

SERVER_LIBRARIES = "rocksdb|uring|jemalloc|sodium|microhttpd|systemd"


def expected_files(prefix: str) -> dict[str, list[str]]:
    """The ends of their paths."""
    version = in_clone("make -s version").strip()
    files = {
        "weft-dkms": [f"/usr/src/weft-{version}/{name}" for name in ("dkms.conf", "kmod/main.c")],
        "weft-client": [f"{prefix}/bin/weft", "/sbin/mount.weft", "/man1/weft.1",
                        "/man8/mount.weft.8", "/lib/systemd/system/weft-umount.service"],
        "weft-server": [f"{prefix}/sbin/weftd", f"{prefix}/sbin/weftctl", "/man8/weftd.8",
                        "/man8/weftctl.8", "/lib/systemd/system/weftd@.service"]}
    for path in CLONE.glob("packaging/bash-completion/*"):
        files["weft-client" if path.name == "weft" else "weft-server"].append(
            f"/share/bash-completion/completions/{path.name}")
    for path in CLONE.glob("packaging/prometheus/*"):
        files["weft-server"].append(f"/share/weft/prometheus/{path.name}")
    return files


class Build(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        shutil.rmtree(WORK, ignore_errors=True)
        run("git", "clone", "-q", f"file://{TOP}", CLONE)

    def assert_lists(self, listing: str, files: list[str]) -> None:
        for file in files:
            self.assertRegex(listing, rf"(?m){file}(\.gz)?$")

    def assert_packages(self, contents: str, needs: str) -> None:
        """Takes commands that have {} in the place of a package's name."""
        for package, files in expected_files("/usr").items():
            self.assert_lists(in_clone(contents.format(package)), files)
        self.assertIn("rocksdb", in_clone(needs.format("weft-server")))
        self.assertIn("libkmod", in_clone(needs.format("weft-client")))
        self.assertNotRegex(in_clone(needs.format("weft-client")), SERVER_LIBRARIES)

    def test_deb(self) -> None:
        in_clone(example("README", "make deb"))
        self.assert_packages("dpkg-deb -c build/deb/{}_*.deb",
                             "dpkg-deb -f build/deb/{}_*.deb Depends")
        report = in_clone("lintian --allow-root --display-info --pedantic build/deb/*.changes")
        self.assertEqual(report, "")

    def test_rpm(self) -> None:
        in_clone(example("installing", "make rpm"))
        file = "build/rpm/RPMS/*/{}-[0-9]*.rpm"
        self.assert_packages(f"rpm -qpl {file}", f"rpm -qp --requires {file}")
        for package in PACKAGES:
            self.assertEqual(in_clone("rpm -qp --qf '%{VERSION}\\n' " + file.format(package)),
                             in_clone("make -s version"))

    def test_without_packages(self) -> None:
        in_clone(f"export DESTDIR='{WORK}/staged'\n" + example("installing", "make install"))
        files = expected_files("/usr/local")
        self.assert_lists(run("find", WORK / "staged"), files["weft-client"] + files["weft-server"])
        self.assertIn("\nExecStart=/usr/local/sbin/weftd ",
                      (WORK / "staged/usr/local/lib/systemd/system/weftd@.service").read_text())
