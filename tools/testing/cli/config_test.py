# SPDX-License-Identifier: GPL-2.0-or-later
"""weftd as systemd runs it: with a file of settings, and a socket to report on."""

import os
import socket

from daemons import PATIENCE, Daemon, ServerTest

SETTINGS = "key = scratch.key\nlisten = 127.0.0.2:0\ntarget = meta\ntarget = d#0 é\n"


class Config(ServerTest):
    def setUp(self):
        super().setUp()
        self.format_meta()
        self.format_ost("d#0 é")

    def start_with(self, text, *more, encoding="utf-8", **options):
        (self.top / "conf").write_bytes(text.encode(encoding))
        daemon = Daemon(self.top, ["--config", "conf", *more], **options)
        self.addCleanup(daemon.stop)
        return daemon

    def test_the_ways_in_which_a_file_is_saved(self):
        for text in [SETTINGS, "\ufeff" + SETTINGS.replace("\n", "\r\n"), SETTINGS.strip(),
                     SETTINGS.replace("\n", "\r"), SETTINGS.replace(" = ", "="),
                     "# lease = 1\n\n; old\n" + SETTINGS.replace("\n", " \t# why\n\n\t"),
                     SETTINGS.replace("= ", '= "').replace("\n", '" # why\n'),
                     SETTINGS.replace("target", "Target"), SETTINGS.replace(" ", "\xa0")]:
            with self.subTest(text):
                daemon = self.start_with(text).ready()
                self.assertEqual(daemon.targets, "MGT MDT0 OST0")
                self.assertRegex(daemon.address, r"^127\.0\.0\.2:\d+@tcp$")
                daemon.stop()

    def test_utf_16(self):
        for encoding in "utf-16-le", "utf-16-be":
            daemon = self.start_with("\ufeff" + SETTINGS, encoding=encoding).ready()
            self.assertEqual(daemon.targets, "MGT MDT0 OST0")
            daemon.stop()

    def test_the_command_line_adds_to_it(self):
        self.format_ost("d1")
        daemon = self.start_with(SETTINGS + "key = absent\n", "d1", "--key", "scratch.key")
        self.assertEqual(daemon.ready().targets, "MGT MDT0 OST0 OST1")

    def test_a_flag_takes_yes_or_no(self):
        for word in "Yes", "no":
            self.start_with(f"{SETTINGS}forget-keys = {word}").ready().stop()

    def test_faults_are_named(self):
        for text, words in [
                (b"\r\n\r\nlisen = x", "conf, line 3: 'lisen' is no setting"),
                (b"config = conf", "'config' is no setting"), (b"help = 1", "'help' is no setting"),
                (b"/srv/d0", "line 1: '/srv/d0' is not of the form NAME = VALUE"),
                (b"target = # none", "'target' has no value"),
                (b"forget-keys = maybe", "yes or no"),
                (b"target = 'meta", "'target' has a quote"), (b'target = "a" "b"', "has a quote"),
                (b"lease = 1\ntarget = meta", "a lease is a number of seconds"),
                (SETTINGS.encode("utf-16-le"), "save it as UTF-8"), (b"", "no target directory"),
                (SETTINGS.encode("utf-16")[:-1], "save it as UTF-8"),
                (b"#" * 65537, "conf is larger than")]:
            (self.top / "conf").write_bytes(text)
            self.fails(2, words, "weftd", "--config", "conf")
        self.fails(2, "cannot open absent: No such file", "weftd", "--config", "absent")
        self.fails(2, "cannot read meta: Is a directory", "weftd", "--config", "meta")
        self.fails(2, "only once", "weftd", "--config", "/dev/null", "--config", "/dev/null")

    def test_readiness(self):
        systemd = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(str(self.top / "notify"))
        systemd.settimeout(PATIENCE)
        env = os.environ | {"NOTIFY_SOCKET": str(self.top / "notify")}
        mgs = self.start("meta")
        mgs.stop()
        ost = self.start_with(SETTINGS.replace("target = meta", f"mgs = {mgs.address}"), env=env)
        self.assertEqual(systemd.recv(999).decode(),
                         f"READY=1\nSTATUS=waiting for the MGS at {mgs.address}")
        mgs = self.start("meta", listen=mgs.address)
        while "waiting" in (message := systemd.recv(999).decode()):
            pass
        self.assertEqual(message, f"READY=1\nSTATUS=serving on {ost.ready().address}")
        self.assertTrue(self.targets(mgs)["OST0"])
