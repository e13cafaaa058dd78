# SPDX-License-Identifier: GPL-2.0-or-later
"""What the Makefile asks of a machine that only builds."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).absolute().parents[3]


def planned(**variables):
    result = subprocess.run(["make", "--dry-run", "--always-make", "programs"], cwd=TOP, text=True,
                            capture_output=True, check=True, env=os.environ | variables)
    return result.stderr, result.stdout


class Build(unittest.TestCase):
    def test_programs_build_alike_without_the_test_library(self):
        search = subprocess.check_output(["pkg-config", "--variable=pc_path", "pkg-config"],
                                         text=True).strip().split(":")
        packages = {path.name: path for directory in search
                    for path in Path(directory).glob("*.pc")}
        del packages["cmocka.pc"]
        with tempfile.TemporaryDirectory() as directory:
            for name, path in packages.items():
                Path(directory, name).symlink_to(path)
            self.assertEqual(planned(PKG_CONFIG_LIBDIR=directory), planned())
