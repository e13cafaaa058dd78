# SPDX-License-Identifier: GPL-2.0-or-later
"""What `weft` decides without a mount. guest/layout_test.py has the rest."""

import json
import os
import re
import subprocess
import tempfile
import unittest

WEFT = os.path.abspath(os.environ.get("WEFT_BIN", "build/bin") + "/weft")


class WeftCommand(unittest.TestCase):
    def setUp(self):
        self.directory = self.enterContext(tempfile.TemporaryDirectory())

    def weft(self, *args, stdout=subprocess.PIPE):
        return subprocess.run([WEFT, *args], cwd=self.directory, stdout=stdout,
                              stderr=subprocess.PIPE, text=True, timeout=60)

    def fails(self, status, words, *args):
        result = self.weft(*args)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.returncode, status)
        return result

    def test_help_and_version(self):
        commands = re.findall(r"^  (\w+) ", self.weft("--help").stdout, re.MULTILINE)
        self.assertEqual(len(commands), 12)
        for command in [[], *([name] for name in commands)]:
            result = self.weft(*command, "--help")
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertTrue(result.stdout.startswith(" ".join(["usage: weft", *command])))
            self.assertIn("\nExample: ", result.stdout)
            self.assertRegex(self.weft(*command, "--version").stdout, r"^weft \d+\.\d+\.\d+\n$")

    def test_completion(self):
        for words, expected in [("set", "setdirstripe setquota setstripe"),
                                ("setstripe --p", "--pool")]:
            script = f"""source packaging/bash-completion/weft; COMP_WORDS=(weft {words})
                COMP_CWORD={len(words.split())}; _weft "$0"; echo "${{COMPREPLY[*]}}" """
            self.assertEqual(subprocess.check_output(["bash", "-c", script, WEFT], text=True),
                             expected + "\n")

    def test_flags_of_lfs_that_weft_lacks_are_named(self):
        for words, line in [("'C'", "setstripe -C 8 f"), ("--yaml", "getstripe --yaml f"),
                            ("--comp-add", "setstripe --comp-add f"), ("'n'", "migrate -n f"),
                            ("--newer", "find . -newer f"), ("-mdt-count", "find . -mdt-count 1"),
                            ("--stripe-count", "find . -stripe-count 4"), ("'k'", "project -k f"),
                            ("--lazy", "df --lazy"), ("--pool", "quota --pool p .")]:
            with self.subTest(line):
                self.fails(2, words, *line.split())

    def test_wrong_quotas_and_projects(self):
        for words, lines in {
            "only one of": ["quota -u -g .", "setquota -u 1 -p 1 -B 1 ."],
            "one path": ["quota", "quota . .", "setquota -u 1 -B 1 . ."],
            "no group 'absent'": ["quota -g absent ."],
            "project's number": ["quota -p ."],
            "-t takes one of": ["quota -t .", "setquota -t -u 1 -b 1 ."],
            "no limits": ["setquota -u root -B 1 ."],
            "give a limit": ["setquota -u 1 ."],
            "below 4E": ["setquota -u 1 -B 4E .", "setquota -u 1 -I -1 .",
                         "setquota -u 1 -b 4503599627370496 .", "setquota -u 1 -b 1.5G ."],
            "a time above zero": ["setquota -t -u -b 0 .", "setquota -t -u -i 1y ."],
            "no hard limit": ["setquota -t -u -B 1 ."],
            "takes a number": ["project -p x ."],
            "-s needs -p": ["project -s ."],
            "-C goes with none": ["project -C -p 1 ."],
            "never goes back": ["migrate -E 64K -L mdt -E eof f"],
        }.items():
            for line in lines:
                with self.subTest(line):
                    self.fails(2, words, *line.split())

    def test_wrong_stripings_of_directories(self):
        for words, lines in {
            "give -c, -i or -d": ["setdirstripe d", "setdirstripe -D d"],
            "-D needs -c or -i": ["mkdir -D d"],
            "-d is for setdirstripe": ["mkdir -d d"],
            "give a directory": ["mkdir -c 2", "getdirstripe"],
            "no count of MDTs": ["mkdir -c 129 d", "mkdir -c -2 d", "mkdir -c two d"],
            "no index of an MDT": ["mkdir -i 65535 d", "mkdir -i 0,1 d"],
            "no number of levels": ["setdirstripe -D -c 2 -X 0 d"],
            "no mode": ["mkdir -c 2 -o 8 d", "mkdir -c 2 -o 17777 d", "mkdir -c 2 -o u+x d"],
            "-X is for a default": ["mkdir -c 2 -X 2 d"],
            "-o is for a new": ["setdirstripe -D -c 2 -o 700 d"],
            "-d takes no": ["setdirstripe -d -c 2 d"],
            "Weft lacks": ["mkdir --mdt-hash crush -c 2 d", "getdirstripe --mdt-hash d"],
            "every field": ["getdirstripe --json -c d"],
        }.items():
            for line in lines:
                with self.subTest(line):
                    self.fails(2, words, *line.split())
        for line in ("mkdir d", "mkdir -o 755 d", "mkdir -c -1 -i 3 d", "mkdir -D -c 2 -X 1 .",
                     "setdirstripe -c 2 .", "getdirstripe ."):
            self.fails(1, "not on a Weft filesystem", *line.split())
        self.assertEqual(os.listdir(self.directory), [])

    def test_wrong_command_lines(self):
        for words, line in [("usage", ""), ("unknown command 'stripe'", "stripe"),
                            ("give a layout", "setstripe f"), ("a path", "setstripe -c 1"),
                            ("a layout or -d", "setstripe -d -c 1 f"),
                            ("requires an argument", "setstripe f -c"),
                            ("give a path", "getstripe"), ("every field", "getstripe --json -c f"),
                            ("invalid option", "getstripe -Z f"), ("invalid option", "df -Z")]:
            with self.subTest(line):
                self.fails(2, words, *line.split())

    def test_bad_layouts_are_named(self):
        many = " ".join(f"-E {n}M" for n in range(1, 17))
        wide = " ".join(f"-E {n}M -o 0-1999" for n in range(1, 5))
        for words, lines in {
            "stripe count": ["-c 2001", "-c -2", "-c two", "-c 1x", "-c 18446744073709551617"],
            "stripe size": ["-S 4096", "-S 65537", "-S 3G", "-S 1.5M", "-S -1", "-S 1Q", "-S 16E"],
            "OST's index": ["-i 65535", "-i -2", "-i x"],
            "OST indexes": ["-o 1,", "-o ,1", "-o 3-1", "-o 1-", "-o 65535", "-o 1;2"],
            "at most 2000 stripes": ["-o 0-2000", "-o 0-1999 -o 2000"],
            "another count": ["-c 3 -o 0,1", "-c -1 -o 0"],
            "not among": ["-i 2 -o 0,1"],
            "first of several": ["-L mdt", "-E 1M -E 2M -L mdt -E eof", "-E eof -L mdt"],
            "has no OSTs": ["-E 1M -L mdt -c 2 -E eof"],
            "only mdt and raid0": ["-L foreign"],
            "must come before": ["-c 1 -E eof"],
            "reach the end": ["-E 1M -c 1"],
            "must end after": ["-E 2M -E 1M -E eof", "-E 0 -E eof", "-E eof -E eof"],
            "multiple of 64 KiB": ["-E 1000 -E eof"],
            "below 8 EiB": ["-E 8E -E eof", "-E end"],
            "at most 16 components": [f"{many} -E eof"],
            "larger than 24 KiB": [f"{wide} -E eof"],
        }.items():
            for line in lines:
                with self.subTest(line):
                    self.fails(2, words, "setstripe", *line.split(), "f")
        self.assertEqual(os.listdir(self.directory), [])

    def test_good_layouts_get_as_far_as_the_filesystem(self):
        for line in ["-c -1", "-c 0 -S 0 -i -1", "-S 64k", "-S 2GiB", "-S 1MB", "-o 0-1999",
                     "-c 3 -i 2 -o 0,2 -o 5", "-E 1m -c 1 -E 7E -E EOF", "--comp-end=-1"]:
            with self.subTest(line):
                self.fails(1, "f: not on a Weft filesystem", "setstripe", *line.split(), "f")
        self.assertEqual(os.listdir(self.directory), [])

    def test_other_files_are_refused(self):
        os.mkfifo(f"{self.directory}/fifo")
        for command in ["setstripe", "-c1"], ["getstripe"], ["df"]:
            self.fails(1, ".: not on a Weft filesystem", *command, ".")
            self.fails(1, "fifo: not a regular file", *command, "fifo")
            self.fails(1, "no/f: No such file", *command, "no/f")

    def test_json_stays_valid_after_failures(self):
        for command in "getstripe", "df":
            result = self.fails(1, "No such file", command, "--json", "missing")
            self.assertEqual(json.loads(result.stdout), [])

    def test_names_are_escaped(self):
        self.fails(1, r"é\x1b[2J\x0a\xff\\%s: No such file", "getstripe",
                   "é\x1b[2J\n".encode() + b"\xff\\%s")

    def test_lost_output_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = self.weft("--help", stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)
