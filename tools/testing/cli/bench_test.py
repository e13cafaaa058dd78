# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl bench, and with it an MDT under many sessions."""

import json
import resource
import signal
import subprocess

from daemons import BIN, ServerTest


class Bench(ServerTest):
    def setUp(self):
        super().setUp()
        self.format_meta()
        self.server = self.start("meta")
        self.where = ["--key", "scratch.key", "--mgs", self.server.address]

    def stepping(self, *arguments):
        process = self.enterContext(subprocess.Popen(
            [BIN / "weftctl", "bench", "--step", "--json", *self.where, *arguments], cwd=self.top,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        self.addCleanup(process.kill)
        return process

    def up_to(self, process, workload):
        while (row := json.loads(process.stdout.readline()))["workload"] != workload:
            process.stdin.write("\n")
        return row

    def assert_nothing_is_left(self):
        self.assertEqual(json.loads(self.weftctl("clients", "--json", *self.where)), [])
        self.assertEqual(json.loads(self.weftctl("check", "--json", *self.where))["inodes"], 1)

    def test_every_workload_does_what_was_asked(self):
        head, *rows = map(str.split, self.weftctl("bench", "--sessions", "7", "--files", "100",
                                                  "--inputs", "3", *self.where).splitlines())
        self.assertEqual(head[:2] + head[4:7], ["WORKLOAD", "OPS", "P50-US", "P95-US", "P99-US"])
        self.assertEqual([(row[0], int(row[1])) for row in rows], [
            ("connect", 7), ("create", 100), ("stat", 100), ("shared-create", 100),
            ("shared-stat", 100), ("read", 21), ("recall", 1), ("remove", 207)])
        self.assertEqual(rows[6][7], "6")
        self.assert_nothing_is_left()

    def test_leases_outlive_a_crash_of_the_server(self):
        process = self.stepping("--sessions", "300", "--files", "300")
        self.up_to(process, "read")
        self.server.stop(signal.SIGKILL)
        self.start("meta", listen=self.server.address)
        self.assertEqual(self.up_to(process, "recover")["operations"], 300)
        process.stdin.close()
        self.assertEqual(json.loads(process.stdout.readline())["recalls"], 299)
        self.assertEqual(process.wait(), 0)
        self.assert_nothing_is_left()

    def test_an_interrupt_tidies_up(self):
        process = self.stepping("--sessions", "5", "--files", "50")
        self.up_to(process, "create")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 1)
        self.assert_nothing_is_left()

    def test_refusals(self):
        bench = ["weftctl", "bench", *self.where]
        for words in "--sessions 0", "--sessions 60001", "--files x", "--inputs 1001":
            self.fails(2, "give a number from 1", *bench, *words.split())
        self.fails(1, "absent", *bench, "--dir", "/absent")
        self.fails(2, "ulimit -Hn", *bench, "--sessions", "500",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
