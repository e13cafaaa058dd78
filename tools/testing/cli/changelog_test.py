# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl changelog."""

import json
import signal
import subprocess
from datetime import datetime, timezone
from stat import S_IFREG

from backups import ROOT
from cluster import HOSTILE, SHOWN, ClusterTest, only_in_full
from daemons import BIN, wait_until


class Changelog(ClusterTest):
    def read(self, *options):
        text = self.ctl("changelog read --json", *options)
        self.assertTrue(text.isascii())
        return [json.loads(line) for line in text.splitlines()]

    def names(self, *options):
        return [event["name"] for event in self.read(*options)]

    def make(self, *names):
        with self.client() as client:
            client.create_many([name.encode() for name in names])

    def test_events_positions_and_the_bound(self):
        self.refuses(1, "the changelog is off", "changelog read")
        self.ctl("changelog on --size 64K")
        start = datetime.now(timezone.utc)
        with self.client(job=HOSTILE, uid=1000) as client:
            top = client.create("dé".encode())
            file = client.create(b"a", top, S_IFREG)
            client.rename(file, top, b"a", ROOT, HOSTILE)
            client.chmod(file, 0o600)
            client.unlink(b"gone", client.create(b"gone", top, S_IFREG), top)
        events = self.read("--paths", "--position", "place")
        self.assertEqual([(event["kind"], event["path"]) for event in events], [
            ("mkdir", "/dé"), ("create", "/dé/a"), ("rename", f"/{SHOWN}"),
            ("setattr", f"/{SHOWN}"), ("create", "/dé/gone"), ("unlink", "/dé/gone")])
        self.assertEqual(bytes.fromhex(events[2]["name_hex"]), HOSTILE)
        self.assertTrue(start <= datetime.fromisoformat(events[0]["time"]) <=
                        datetime.now(timezone.utc))
        self.assertEqual(self.ctl("changelog read --paths --from 3").split("\n")[0].split("\t"), [
            "3", events[2]["time"], "rename", "1000", SHOWN, "node1", str(file), str(ROOT), SHOWN,
            str(top), "a", f"/{SHOWN}", "/dé/a"])

        self.make("b")
        self.mgs.stop(signal.SIGKILL)
        self.restart()
        with open("/dev/full", "w") as full:
            self.assertEqual(subprocess.run(
                [BIN / "weftctl", *self.words("changelog read --position place")], cwd=self.top,
                stdout=full, stderr=subprocess.DEVNULL).returncode, 1)
        self.assertEqual(self.names("--position", "place"), ["b"])

        self.make(*map(str, range(1000)))
        status = self.json("changelog status")
        self.assertTrue(32768 < status["bytes"] <= status["max_bytes"] == 65536)
        self.assertEqual(self.refuses(4, "were missed", "changelog read --position place"), "")
        self.assertEqual([event["index"] for event in self.read()],
                         list(range(status["first"], status["next"])))
        self.assertFalse(self.json("changelog off")["on"])
        self.refuses_all((2, "--size '1K'", "changelog on --size 1K"),
                         (2, "--from 'x'", "changelog read --from x"),
                         (1, "not a mount of filesystem scratch", "changelog read --mount ."))

    @only_in_full
    def test_following_through_a_restart(self):
        self.ctl("changelog on")
        self.make("before")
        self.assertEqual(self.read("--from", "end", "--position", "place"), [])
        with subprocess.Popen([BIN / "weftctl", *self.words(
                "changelog read --json --follow --position place")], cwd=self.top,
                stdout=subprocess.PIPE) as follower:
            try:
                for name in "ab":
                    self.make(name)
                    self.assertEqual(json.loads(follower.stdout.readline())["name"], name)
                    self.restart()
                wait_until(lambda: (self.top / "place").read_text().startswith("4 "))
            finally:
                follower.terminate()
        self.assertEqual(len(list(self.top.glob("place*"))), 1)

    @only_in_full
    def test_more_than_one_answer_holds(self):
        self.ctl("changelog on")
        names = [f"{number:0200}" for number in range(6000)]
        self.make(*names[:3000])
        self.make(*names[3000:])
        self.assertEqual([event["path"] for event in self.read("--paths")],
                         [f"/{name}" for name in names])
        self.assertEqual(self.json("changelog on")["max_bytes"], 1 << 30)

    @only_in_full
    def test_a_pause_or_a_restore_is_a_gap(self):
        self.ctl("changelog on")
        self.read("--position", "place")
        self.ctl("changelog off")
        self.ctl("changelog on")
        self.refuses(4, "were missed", "changelog read --position place")
        self.ctl("backup saved")
        self.make("a")
        self.assertEqual(self.names("--position", "place", "--from", "start"), ["a"])
        self.mgs.stop()
        self.weftctl("restore", "saved", "restored")
        self.mgs = self.start("restored", "d0")
        self.refuses(4, "were missed", "changelog read --position place")

    @only_in_full
    def test_position_files_as_people_save_them(self):
        self.ctl("changelog on")
        self.make("a", "b")
        place = self.top / "place"
        for text in b"2", b"2\r\n", b"\xef\xbb\xbf 2 \n\n":
            place.write_bytes(text)
            self.assertEqual(self.names("--position", "place"), ["b"])
        for text, words in [(b"", "is no position"), ("12".encode("utf-16-le"), "is no position"),
                            (b"2 x", "is no position"), (b"9", "there is no event 9"),
                            (b"2 00000000-0000-0000-0000-000000000001", "another filesystem")]:
            place.write_bytes(text)
            self.assertEqual(self.refuses(1, words, "changelog read --position place"), "")
            self.assertEqual(place.read_bytes(), text)
        self.refuses(1, "is no position", "changelog read --from start --position scratch.key")
        self.refuses(1, "cannot write in absent", "changelog read --position absent/place")
        self.refuses(2, "not both", "changelog read --paths --mount .")
