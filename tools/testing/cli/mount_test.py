# SPDX-License-Identifier: GPL-2.0-or-later
"""mount.weft with -f, which leaves the kernel alone. guest/mount_test.py mounts for real."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HELPER = os.path.abspath(os.environ.get("WEFT_BIN", "build/bin") + "/mount.weft")
KEY = "0123456789abcdef" * 4
SOURCE = "127.0.0.1:/scratch"


class MountHelper(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "key").write_text(KEY + "\n")

    def helper(self, *args):
        result = subprocess.run([HELPER, "-fv", *args], cwd=self.directory, capture_output=True,
                                text=True, timeout=60)
        self.assertNotIn(KEY[:20], result.stdout + result.stderr)
        return result

    def accepts(self, source, *args):
        result = self.helper(source, ".", "-o", "keyfile=key", *args)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout.split()[1]

    def fails(self, status, words, *args):
        result = self.helper(*args)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.returncode, status)

    def test_numeric_sources_stay_as_typed(self):
        for source in [SOURCE, "127.0.0.1:7000@rdma:/s/a:/b", "[::1]:/s",
                       "[::1]:7000@tcp,127.0.0.2:/s", "127.0.0.1:/" + "n" * 32]:
            self.assertEqual(self.accepts(source), source)

    def test_host_names_are_resolved(self):
        addresses, path = self.accepts("localhost:7000:/s/d").split(":/")
        self.assertEqual(path, "s/d")
        self.assertLessEqual(set(addresses.split(",")), {"127.0.0.1:7000@tcp", "[::1]:7000@tcp"})

    def test_flags_and_generic_options(self):
        self.accepts(SOURCE, "-nsrw", "-t", "weft", "-o", "defaults,ro,noatime,_netdev,nofail,"
                     'x-systemd.automount,,comment="a,b",nochecksum')

    def test_wrong_command_lines(self):
        self.fails(1, "give a source and a directory", SOURCE)
        self.fails(1, "too many", SOURCE, ".", "extra")
        self.fails(1, "invalid option", SOURCE, ".", "-Z")
        for words, options in [("needs a path", "keyfile"), ("needs a path", "keyfile="),
                               ("not closed", 'keyfile="key,ro'), ("bind and move", "bind"),
                               ("not both", f"keyfile=key,key={KEY}"),
                               ("255 bytes", "context=" + "x" * 256)]:
            self.fails(1, words, SOURCE, ".", "-o", options)

    def test_bad_sources(self):
        for status, words, source in [
            (1, "has the form", "127.0.0.1"), (1, "has the form", ":/s"),
            (1, "name is missing", "127.0.0.1:/"), (1, "name is missing", "127.0.0.1://s"),
            (1, "at most 32 bytes", "127.0.0.1:/" + "n" * 33),
            (1, r"\x1b[2J", "\x1b[2J"),
            (32, "address '127.0.0.1:70000'", "127.0.0.1:70000:/s"),
            (32, "address '127.0.0.1@ib'", "127.0.0.1@ib:/s"),
            (32, "address '[::1'", "[::1:/s"), (32, "address ''", "127.0.0.1,:/s"),
            (32, "at most 8 addresses", ",".join(f"127.0.0.{n}" for n in range(1, 10)) + ":/s"),
        ]:
            with self.subTest(source):
                self.fails(status, words, source, ".", "-o", "keyfile=key")

    def test_longest_source(self):
        source = f"{SOURCE}/".ljust(255, "d")
        self.assertEqual(self.accepts(source), source)
        self.fails(32, "256 bytes; the kernel takes 255", source + "d", ".", "-o", "keyfile=key")

    def test_key_files(self):
        self.fails(32, "/etc/weft/never-made.key: No such file", "127.0.0.1:/never-made", ".")
        for text in KEY, KEY.upper() + "\r\n", f"\ufeff{KEY}\n\n":
            (self.directory / "a,b").write_text(text, encoding="utf-8")
            self.accepts(SOURCE, "-o", 'keyfile="a,b"')
        for text in "", KEY[1:], KEY + "0", KEY[1:] + "g":
            (self.directory / "bad").write_text(text)
            self.fails(32, "the key of filesystem 'scratch', bad: ", SOURCE, ".", "-okeyfile=bad")

    def test_key_on_the_command_line_is_warned_of(self):
        self.fails(0, "use keyfile=", SOURCE, ".", "-o", f"key={KEY}")

    def test_bad_mount_points(self):
        self.fails(32, "mount point missing: No such file", SOURCE, "missing", "-okeyfile=key")
        self.fails(32, "mount point key is not a directory", SOURCE, "key", "-okeyfile=key")
        self.fails(2, "mount namespace key", SOURCE, ".", "-okeyfile=key", "-N", "key")
