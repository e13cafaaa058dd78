# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl top and limit."""

import json
import os
import pty
import select
import subprocess

from backups import MDT
from cluster import HOSTILE, SHOWN, ClusterTest, only_in_full
from daemons import BIN, PATIENCE
from wire import OST0, READ, STATFS

MIB = 1 << 20


class Load(ClusterTest):
    def totals(self, *options):
        return self.json("top --total", *options)["rows"]

    def test_top(self):
        other = self.add_server()
        with self.client(job=b"4711", uid=54321) as client:
            client.create_many([b"a", b"b", b"c"])
        self.client(job=b"4711", uid=54321, server=other).call(OST0 + 1, STATFS)
        writer = self.client(job=HOSTILE, source="127.0.0.2")
        writer.write(99, bytes(4096))
        writer.read(99, 1024)
        self.assertEqual(self.totals(), [
            {"job": "4711", "uid": 54321, "user": "54321", "client": "127.0.0.1", "operations": 4,
             "bytes_read": 0, "bytes_written": 0},
            {"job": SHOWN, "job_hex": HOSTILE.hex(), "uid": 0, "user": "root",
             "client": "127.0.0.2", "operations": 2, "bytes_read": 1024, "bytes_written": 4096}])
        self.assertEqual(self.table("top --total --by job --sort write --rows 1"),
                         [["JOB", "OPS", "READ", "WRITTEN"], [SHOWN, "2", "1.0K", "4.0K"]])

        # Each request after the first sample is in just one report.
        with subprocess.Popen([BIN / "weftctl", *self.words(
                "top --json --by client --interval 0.05 --count 0")], cwd=self.top,
                stdout=subprocess.PIPE) as top:
            self.addCleanup(top.kill)
            self.assertEqual(json.loads(top.stdout.readline())["rows"], [])
            for _ in range(5):
                writer.call(MDT, STATFS)
            seen = []
            while sum(seen) < 5:
                seen += [row["operations"] for row in json.loads(top.stdout.readline())["rows"]]
            top.terminate()
        self.assertEqual(sum(seen), 5)
        other.stop()
        self.assertIn("4711", self.refuses(3, "the server of OST1", "top --total"))
        self.refuses_all((2, "--by 'job,'", "top --by job,"), (2, "--sort 'a'", "top --sort a"))

    def assert_is_held(self, held, free):
        """Its first request has spent the time that this test has."""
        for _ in range(20):
            free.call(MDT, STATFS)
        self.assertEqual(select.select([held.socket], [], [], 0)[0], [])

    def test_limit(self):
        free = self.client(job=b"other", source="127.0.0.2")
        self.ctl("limit set --ops 1 --job", HOSTILE)
        self.ctl("limit set --client 2001:db8::7 --bytes 100M")
        self.ctl("limit set --client [2001:db8::7] --ops 500")
        self.assertEqual(self.table("limit list"), [
            ["JOB", "CLIENT", "OPS/S", "BYTES/S"], [SHOWN, "-", "1", "-"],
            ["-", "2001:db8::7", "500", "100.0M"]])
        with self.client(job=HOSTILE) as held:
            held.create_many([b"%d" % number for number in range(600)])
            held.submit(MDT, STATFS)
            self.assert_is_held(held, free)
            self.assertEqual(self.json("limit remove --job", HOSTILE), [
                {"client": "2001:db8::7", "operations_per_second": 500,
                 "bytes_per_second": 100 * MIB}])
            held.answer()
        self.refuses_all(
            (1, "no such limit", "limit remove --job 1"),
            (2, "needs --job or --client", "limit set --ops 1"),
            (2, "needs --ops or --bytes", "limit set --job 1"),
            (2, "1 to 32 bytes", "limit set --job= --ops 1"),
            (2, "--bytes '100'", "limit set --job 1 --bytes 100"))

    @only_in_full
    def test_a_limit_on_bytes_lets_all_in_and_outlasts_a_restart(self):
        self.ctl("limit set --client 127.0.0.3 --bytes 8M")
        held = self.client(source="127.0.0.3")
        for _ in range(8):
            held.write(99, bytes(MIB))
        self.ctl("limit set --client 127.0.0.3 --bytes 64K")
        self.restart()
        held = self.client(source="127.0.0.3")
        for _ in range(16):
            held.submit(OST0, READ, held.extent(99, MIB), room=MIB)
        held.answer()
        self.assert_is_held(held, self.client())
        # Those that wait must not keep weftd from ending.
        self.mgs.stop()

    @only_in_full
    def test_top_redraws_on_a_terminal(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        top = subprocess.Popen([BIN / "weftctl", *self.words("top --interval 0.05")], cwd=self.top,
                               stdout=theirs)
        self.addCleanup(top.wait)
        self.addCleanup(top.kill)
        screen = b""
        while screen.count(b"\x1b[2Jscratch: 1 of 1 servers") < 2:
            self.assertTrue(select.select([ours], [], [], PATIENCE)[0])
            screen += os.read(ours, 4096)

    @only_in_full
    def test_more_errors(self):
        self.refuses_all(
            (2, "--interval '0'", "top --interval 0"), (2, "--rows 'x'", "top --rows x"),
            (2, "only options", "top job"), (2, "--ops '-1'", "limit set --job 1 --ops -1"),
            (2, "one --job or one --client", "limit set --job 1 --client 127.0.0.1 --ops 1"),
            (2, "not an IPv4 address", "limit set --client 10.1 --ops 1"),
            (2, "1 to 32 bytes", "limit remove --job", "j" * 33),
            (2, "unknown option --ops", "limit remove --job 1 --ops 1"))
