# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl keygen, format and status."""

import resource
import signal
import socket

from daemons import ServerTest


class Keygen(ServerTest):
    def test_keys_are_private_and_differ(self):
        self.weftctl("keygen", "new/deep/a.key")
        self.weftctl("keygen", "b.key")
        key = self.top / "new/deep/a.key"
        self.assertRegex(key.read_text(), r"\A[0-9a-f]{64}\n\Z")
        self.assertEqual(key.stat().st_mode & 0o777, 0o600)
        self.assertNotEqual(key.read_text(), (self.top / "b.key").read_text())

    def test_nothing_is_overwritten(self):
        (self.top / "link").symlink_to("elsewhere")
        before = self.contents(".")
        self.fails(1, "already exists", "weftctl", "keygen", "scratch.key")
        self.fails(1, "already exists", "weftctl", "keygen", "link")
        self.fails(1, "not a directory", "weftctl", "keygen", "scratch.key/a")
        self.fails(2, "one path", "weftctl", "keygen")
        self.assertEqual(self.contents("."), before)


class Format(ServerTest):
    def refuses(self, status, words, *arguments, **options):
        before = self.contents(".")
        self.fails(status, words, "weftctl", "format", *arguments, **options)
        self.assertEqual(self.contents("."), before)

    def test_nothing_is_overwritten(self):
        self.format_meta()
        (self.top / "used").mkdir()
        (self.top / "used/.thesis").write_text("years of work")
        for kind in ["--mgt", "--mdt"], ["--ost", "--mgs", "127.0.0.1"]:
            self.refuses(1, "meta is already formatted", "--fs", "home", *kind, "meta")
            self.refuses(1, "used is not empty: it has '.thesis'", "--fs", "s", *kind, "used")
            self.refuses(1, "is not a directory", "--fs", "s", *kind, "scratch.key")
        self.start("meta")
        self.fails(1, "meta is in use", "weftctl", "format", "--fs", "s", "--mgt", "meta")

    def test_a_fresh_disk_or_a_new_path_will_do(self):
        (self.top / "disk/lost+found").mkdir(parents=True)
        self.format_meta("disk")
        self.format_ost("new/deep dir/é/", "--index", "65534")
        self.assertEqual(self.start("disk", "new/deep dir/é").targets, "MGT MDT0 OST65534")

    def test_a_failure_leaves_the_directory_empty(self):
        def no_room():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        (self.top / "d0").mkdir()
        self.refuses(1, "File too large", "--fs", "s", "--ost", "--mgs", "127.0.0.1", "d0",
                     preexec_fn=no_room)
        self.format_ost("d0")

    def test_wrong_command_lines(self):
        ost = "--fs s --ost --mgs 127.0.0.1"
        for words, line in [
            ("needs --fs", "--mgt d"), ("needs --mgt, --mdt or --ost", "--fs s d"),
            ("needs --mgs", "--fs s --ost d"), ("needs --mgs", "--fs s --mdt d"),
            ("does not go with --mgt", "--fs s --mgt --mgs 127.0.0.1 d"),
            ("a directory of its own", f"{ost} --mdt d"),
            ("one directory", ost), ("one directory", f"{ost} d e"),
            ("1 to 32 characters", f"--fs {'n' * 33} --mgt d"), ("1 to 32", "--fs= --mgt d"),
            ("letters, digits", "--fs a/b --mgt d"), ("letters, digits", "--fs .. --mgt d"),
            ("from 0 to 65534", f"{ost} --index 65535 d"), ("from 0 to", f"{ost} --index -1 d"),
            ("from 0 to", f"{ost} --index 1x d"), ("index 0", "--fs s --mgt --mdt --index 1 d"),
            ("--mgs '127.0.0.1@ib'", f"{ost}@ib d"), ("is for listening", f"{ost}:0 d"),
            ("unknown option --force", f"{ost} --force d"),
        ]:
            with self.subTest(line):
                self.refuses(2, words, *line.split())

    def test_commands_and_help(self):
        self.fails(2, "Usage: weftctl", "weftctl")
        self.fails(2, "unknown command 'mkfs'", "weftctl", "mkfs")
        for command in "keygen", "format", "status":
            self.assertIn(f"  {command} ", self.weftctl("--help"))
            self.assertIn(f"Usage: weftctl {command}", self.weftctl(command, "--help"))


class Status(ServerTest):
    def setUp(self):
        super().setUp()
        self.format_meta()
        self.mgs = self.start("meta")
        self.command = ["status", "--key", "scratch.key", "--mgs", self.mgs.address]

    def test_table_and_json(self):
        self.format_ost("d0", mgs=self.mgs.address)
        ost = self.start("d0")
        rows = [line.split() for line in self.weftctl(*self.command).splitlines()]
        self.assertEqual([(row[0], row[1], row[5]) for row in rows], [
            ("TARGET", "STATE", "ADDRESS"), ("MGT", "up", self.mgs.address),
            ("MDT0", "up", self.mgs.address), ("OST0", "up", ost.address)])
        entry = self.status(self.mgs)["targets"][2]
        self.assertEqual((entry["kind"], entry["index"]), ("OST", 0))
        self.assertTrue(0 < entry["bytes_available"] <= entry["bytes_free"] < entry["bytes"])
        ost.stop()
        self.assertRegex(self.fails(1, "not all targets answer", "weftctl", *self.command),
                         r"OST0 +down .*connection refused")

    def test_key_files_as_people_save_them(self):
        key = (self.top / "scratch.key").read_text().strip()
        for text, encoding in [(key, "ascii"), (key.upper() + "\r\n", "ascii"),
                               (f"\n  {key[:32]}\n{key[32:]} \n\n", "ascii"),
                               (key + "\r\n", "utf-8-sig"), (key + "\r\n", "utf-16")]:
            (self.top / "scratch.key").write_bytes(text.encode(encoding))
            self.assertIn("MDT0", self.weftctl(*self.command))
        for text, words in [("", "is empty"), (key[1:], "has fewer"), (key + "0", "has more"),
                            (f'"{key}"', "other characters")]:
            (self.top / "scratch.key").write_text(text)
            self.fails(1, words, "weftctl", *self.command)

    def test_wrong_key_name_or_address(self):
        self.weftctl("keygen", "other/scratch.key")
        self.fails(1, "another key", "weftctl", *self.command, "--key", "other/scratch.key")
        self.fails(1, "no filesystem of that name", "weftctl", *self.command, "--fs", "home")
        self.fails(2, "--timeout 'nan'", "weftctl", *self.command, "--timeout", "nan")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.fails(1, "no answer in time", "weftctl", *self.command, "--timeout", "0.1",
                       "--mgs", f"127.0.0.1:{silent.getsockname()[1]}")
        self.mgs.stop()
        self.assertIn("connection refused", self.status(self.mgs)["error"])
