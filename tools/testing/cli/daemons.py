# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs weftd and weftctl for a test, on loopback and in a directory of the test's own."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

BIN = Path(os.environ.get("WEFT_BIN", "build/bin")).absolute()
PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Daemon:
    def __init__(self, directory, arguments, wrapper=(), **options):
        descriptor, name = tempfile.mkstemp(".log", dir=directory)
        self.log = Path(name)
        self.process = subprocess.Popen([*wrapper, BIN / "weftd", *arguments], cwd=directory,
                                        stdout=descriptor, stderr=descriptor, **options)
        os.close(descriptor)
        self.address = self.targets = None

    def says(self, pattern):
        def look():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log.read_text())
            assert match or not ended, self.log.read_text()
            return match
        return wait_until(look)

    def ready(self):
        self.targets, self.address = self.says(r"ready: .*, targets (.*), on (.*)\n").groups()
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(how)
            status = self.process.wait(PATIENCE)
            assert status == (-how if how == signal.SIGKILL else 0), self.log.read_text()


class ServerTest(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))
        (self.top / "scratch.key").write_text("0123456789abcdef" * 4 + "\n")

    def run_program(self, program, *arguments, **options):
        result = subprocess.run([BIN / program, *arguments], cwd=self.top, capture_output=True,
                                text=True, timeout=PATIENCE, **options)
        self.assertNotIn("Sanitizer", result.stderr)
        return result

    def weftctl(self, *arguments):
        result = self.run_program("weftctl", *arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def fails(self, status, words, *command, **options):
        result = self.run_program(*command, **options)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.returncode, status)
        return result.stdout

    def format_meta(self, name="meta", fs="scratch"):
        self.weftctl("format", "--fs", fs, "--mgt", "--mdt", name)

    def format_ost(self, name, *more, mgs="127.0.0.1:1", fs="scratch"):
        """Beside an MGT, weftd does not use the MGS's address."""
        self.weftctl("format", "--fs", fs, "--ost", "--mgs", mgs, *more, name)

    def launch(self, *arguments, listen="127.0.0.1:0", **options):
        daemon = Daemon(self.top, ["--key", "scratch.key", "--listen", listen, *arguments],
                        **options)
        self.addCleanup(daemon.stop)
        return daemon

    def start(self, *arguments, **options):
        return self.launch(*arguments, **options).ready()

    def status(self, mgs):
        result = self.run_program("weftctl", "status", "--json", "--key", "scratch.key",
                                  "--timeout", str(PATIENCE), "--mgs", mgs.address)
        answer = json.loads(result.stdout)
        self.assertEqual(result.returncode, 0 if answer["up"] else 1)
        return answer

    def targets(self, mgs):
        return {target["name"]: target["up"] for target in self.status(mgs)["targets"]}

    def contents(self, name):
        return {path: path.is_file() and path.read_bytes() for path in (self.top / name).rglob("*")}
