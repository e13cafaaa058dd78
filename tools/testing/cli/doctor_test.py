# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl doctor, with each fault that can be made without a kernel."""

import glob
import json
import os
import resource
import subprocess

from cluster import ClusterTest, only_in_full
from daemons import Daemon


class Doctor(ClusterTest):
    def examine(self, status, *options, **key):
        """What is not well, for each check. The modules and the disk are this machine's affair."""
        result = self.run_program("weftctl", *self.words("doctor --json", *options, **key))
        report = json.loads(result.stdout)
        self.assertEqual((result.returncode, result.stderr, report["ok"]), (status, "", not status))
        self.findings = report["findings"]
        for finding in self.findings:
            self.assertEqual("fix" in finding, finding["result"] != "ok")
        return {finding["check"]: f"{finding['result']}: {finding['detail']}"
                for finding in self.findings
                if "fix" in finding and finding["check"] not in ("modules", "space")}

    def test_keys_servers_and_settings(self):
        self.assertLessEqual(set(self.examine(0)), {"limits"})
        self.assertEqual({finding["check"] for finding in self.findings},
                         {"modules", "key", "reachability", "space", "versions", "clock", "limits",
                          "settings", "clients"})
        other = self.add_server(
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (999, 999)))
        (self.top / "scratch.key").chmod(0o644)
        self.ctl("pool new flash")
        found = self.examine(0)
        self.assertRegex(found["limits"], "warning: the server of OST1 .* only 999 files")
        self.assertIn("warning: scratch.key is open to others", found["key"])
        self.assertIn("pool flash is empty", found["settings"])
        other.stop()
        self.assertRegex(self.refuses(1, "", "doctor"),
                         r"failure +OST1 at .*connection refused.*\n +fix: +start weftd")
        self.new_key("wrong")
        self.assertRegex(self.examine(1, key="wrong")["key"], "failure: .*has another key")
        self.assertIn("failure: cannot read absent.key", self.examine(1, key="absent")["key"])

    @only_in_full
    def test_a_restricted_key_and_a_lost_mgs(self):
        self.add_key("guests", "--read-only")
        self.assertEqual(self.examine(0, key="guests"), {})
        self.assertIn("restricted key", self.findings[1]["detail"])
        self.mgs.stop()
        self.assertIn("connection refused", self.examine(1)["reachability"])
        self.refuses(2, "only options", "doctor now")

    @only_in_full
    def test_a_wrong_clock(self):
        library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        self.add_server(env=os.environ | {
            "LD_PRELOAD": library, "FAKETIME": "+1h", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertRegex(self.examine(0)["clock"], r"OST1 .* is (3600|359\d)\.\d s ahead")

    @only_in_full
    def test_a_mount_that_is_awaited(self):
        self.client().__enter__()
        self.restart()
        self.assertIn("waits for mounts: 1", self.examine(0)["clients"])

    @only_in_full
    def test_a_full_disk(self):
        """The disk is mounted where only its weftd sees it."""
        self.format_ost("d1", mgs=self.mgs.address)
        (self.top / "disk").mkdir()
        daemon = Daemon(self.top, ["--key", "scratch.key", "--listen", "127.0.0.1:0", "disk"], [
            "unshare", "--mount", "sh", "-c",
            'mount -t tmpfs -o size=64m tmpfs disk && cp -a d1/. disk && exec "$@"', "sh"])
        self.addCleanup(daemon.stop)
        filler = f"/proc/{daemon.ready().process.pid}/cwd/disk/filler"
        for size, status, words in ("56M", 0, "nearly full"), ("61M", 1, "full"):
            subprocess.run(["fallocate", "-l", size, filler], check=True)
            self.examine(status)
            self.assertIn(f"OST1 is {words},", str(self.findings))
            self.assertRegex(self.ctl("status"), rf"OST1 +up .* \({words}\)")
