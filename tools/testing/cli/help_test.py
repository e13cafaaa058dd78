# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl's --help, --version, manual page and completion agree with its commands."""

import os
import re
import subprocess
from pathlib import Path

from cluster import ClusterTest, only_in_full
from daemons import BIN, ServerTest

TOP = Path(__file__).absolute().parents[3]
COMPLETE = f"""
    . /usr/share/bash-completion/bash_completion
    . {TOP}/packaging/bash-completion/weftctl
    COMP_WORDS=(weftctl "$@") COMP_CWORD=$# COMP_LINE="weftctl $*"
    COMP_POINT=${{#COMP_LINE}}
    _weftctl 2>/dev/null
    echo "${{COMPREPLY[@]}}"
"""


def complete(directory, *words):
    return subprocess.check_output(
        ["bash", "-c", COMPLETE, "bash", *words], cwd=directory, text=True,
        env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}).split()


class Help(ServerTest):
    @only_in_full
    def test_each_command_has_an_example_and_is_in_the_manual(self):
        manual = (TOP / "Documentation/man/weftctl.8.rst").read_text()
        commands = [[]]
        for words in commands:
            usage, examples = re.split("Examples?:", self.weftctl(*words, "--help"))
            self.assertIn(" ".join(["weftctl", *words]), examples)
            for word in words + re.findall("--[a-z-]+", usage):
                self.assertRegex(manual, rf"{word}\b")
            if "COMMAND" in usage:
                commands += [[*words, name] for name in re.findall(r"^  (\w\S*) ", usage, re.M)]
        self.assertEqual(len(commands), 48)

    def test_version(self):
        version = re.findall('"(.*)"', (TOP / "include/weft/version.h").read_text())[0]
        for words in [], ["pool"], ["top"]:
            self.assertEqual(self.weftctl(*words, "--version"), f"weftctl {version}\n")

    def test_completion(self):
        for line, expected in [("do", ["doctor"]), ("pool de", ["destroy"]),
                               ("key add --r", ["--read-only", "--root-squash"]),
                               ("top --sort w", ["write"]), ("status --key s", ["scratch.key"])]:
            self.assertEqual(complete(self.top, *line.split()), expected)


class Names(ClusterTest):
    @only_in_full
    def test_completion_asks_the_filesystem(self):
        self.ctl("pool new flash")
        self.assertEqual(complete(self.top, *self.words("pool add"), "f"), ["flash"])
        self.assertEqual(complete(self.top, *self.words("key remove"), ""), ["original"])
