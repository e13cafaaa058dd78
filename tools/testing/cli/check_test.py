# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of damage is planted, reported and repaired. Backups are refused unless whole."""

import json
import shutil
import struct
from stat import S_IFDIR, S_IFIFO, S_IFREG

from backups import HAS_XATTRS, INLINE, ROOT, Backup, key, record
from daemons import ServerTest

DIR, SUB, SMALL, LARGE, SPARE = 10, 11, 12, 13, 14
XATTR = record(0x2c, struct.pack("<II", 6, 0), b"user.ab")


class CheckTest(ServerTest):
    def setUp(self):
        """/d/sub, /d/small with data and an attribute, and /large with an object."""
        super().setUp()
        self.format_meta()
        self.format_ost("ost")
        self.daemon = self.start("meta", "ost")
        self.assertEqual(self.ask("backup", "saved")[0], 0)
        self.backup = backup = Backup((self.top / "saved").read_bytes())
        backup.put_inode(ROOT, S_IFDIR, 3, ROOT, 2)
        backup.put_inode(DIR, S_IFDIR, 3, ROOT, 2)
        backup.put_inode(SUB, S_IFDIR, 2, DIR)
        backup.put_inode(SMALL, S_IFREG, 1, flags=INLINE | HAS_XATTRS, size=4)
        backup.put_inode(LARGE, S_IFREG, 1, size=4, on_ost=True)
        for name in [(ROOT, b"d", DIR, S_IFDIR), (DIR, b"sub", SUB, S_IFDIR),
                     (DIR, b"small", SMALL, S_IFREG), (ROOT, b"large", LARGE, S_IFREG)]:
            backup.put_name(*name)
        backup.mdt |= {key("B", SMALL): b"data", key("X", SMALL): XATTR}
        self.object = self.top / f"ost/ost/objects/00/{LARGE:x}.1.0.0"
        self.object.write_bytes(b"data")

    def ask(self, command, *arguments):
        result = self.run_program("weftctl", command, "--json", "--key", "scratch.key", "--mgs",
                                  self.daemon.address, *arguments)
        return result.returncode, json.loads(result.stdout)

    def plant(self):
        self.daemon.stop()
        shutil.rmtree(self.top / "meta")
        (self.top / "saved").write_bytes(bytes(self.backup))
        self.weftctl("restore", "saved", "meta")
        self.daemon = self.start("meta", "ost")

    def assert_repaired(self, *expected, loss=False):
        """Returns the metadata afterwards."""
        self.plant()
        status, report = self.ask("check")
        self.assertEqual((status, sorted(f"{finding['kind']} {finding.get('path')}"
                                         for finding in report["findings"])), (4, sorted(expected)))
        self.assertEqual(self.ask("check"), (status, report))
        if loss:
            self.assertTrue(self.ask("check", "--repair")[0] & 4)
        self.assertEqual(self.ask("check", "--repair", *["--accept-loss"] * loss)[0], 1)
        self.assertEqual(self.ask("check")[0], 0)
        self.ask("backup", "after")
        return Backup((self.top / "after").read_bytes()).mdt

    def assert_in_lost_and_found(self, metadata, name):
        home = struct.unpack_from("<Q", metadata[self.backup.name_key(ROOT, b"lost+found")], 8)[0]
        self.assertIn(self.backup.name_key(home, name.encode()), metadata)


class Damage(CheckTest):
    def test_none(self):
        self.plant()
        self.assertEqual(self.ask("check", "--repair"), (
            0, {"finished": True, "inodes": 5, "names": 4, "objects": 1, "findings": []}))

    def test_counts(self):
        self.backup.put_inode(DIR, S_IFDIR, 7, SUB, 0)
        self.backup.put_inode(LARGE, S_IFREG, 2, size=4, on_ost=True)
        self.backup.twice.append(key("I", SUB))
        self.assert_repaired("entry-count /d", "link-count /d", "wrong-parent /d",
                             "link-count /large", "inode-count None")

    def test_names(self):
        self.backup.put_name(DIR, b"small", SMALL, S_IFIFO)
        self.backup.put_name(SUB, b"nothing", 99, S_IFREG)
        self.backup.put_name(SUB, b"root", ROOT, S_IFDIR)
        self.backup.put_inode(SUB, S_IFDIR, 3, DIR, 2)
        self.assert_repaired("wrong-type /d/small", "dangling-name /d/sub", "extra-name /")

    def test_an_orphan_keeps_all_that_is_below_it(self):
        del self.backup.mdt[self.backup.name_key(ROOT, b"d")]
        self.backup.put_inode(ROOT, S_IFDIR, 2, ROOT, 1)
        after = self.assert_repaired("orphan None")
        self.assert_in_lost_and_found(after, f"#{DIR}")
        self.assertEqual(after[key("B", SMALL)], b"data")

    def test_a_loop(self):
        del self.backup.mdt[self.backup.name_key(ROOT, b"d")]
        self.backup.put_inode(ROOT, S_IFDIR, 2, ROOT, 1)
        self.backup.put_name(SUB, b"d", DIR, S_IFDIR)
        self.backup.put_inode(SUB, S_IFDIR, 3, DIR, 1)
        self.assert_in_lost_and_found(self.assert_repaired("loop None", "wrong-parent None"),
                                      f"#{DIR}")

    def test_an_unreadable_directory_loses_no_file(self):
        self.backup.mdt[key("I", DIR)] = b"junk"
        after = self.assert_repaired("bad-inode /d", "orphan /d/small", "orphan /d/sub",
                                     "link-count /")
        self.assert_in_lost_and_found(after, f"#{SMALL}")

    def test_unreadable_names(self):
        self.backup.mdt[self.backup.name_key(DIR, b"small")] = b"junk"
        after = self.assert_repaired("bad-names /d", "entry-count /d", "orphan None")
        self.assert_in_lost_and_found(after, f"#{SMALL}")

    def test_stray_records(self):
        self.backup.mdt |= {key("B", 99): b"x", key("X", 99): XATTR, key("O", 99): b"",
                            key("B", LARGE): b"x", key("X", LARGE): XATTR, key("O", SUB): b""}
        self.backup.put_inode(SPARE, S_IFIFO, 0)
        after = self.assert_repaired(*["stray-record None"] * 3, *["stray-record /large"] * 2,
                                     "removal-list /d/sub", "removal-list None")
        self.assertEqual(after[key("X", LARGE)], XATTR)
        self.assertNotIn(key("I", SPARE), after)

    def test_a_stray_object(self):
        self.object.with_name("3f.1.2.3").write_bytes(b"stray")
        self.assert_in_lost_and_found(self.assert_repaired("stray-object None"), "OST0-3f.1.2.3")
        self.assertEqual(sorted(path.read_bytes() for path in self.top.glob("ost/ost/*/*/*")),
                         [b"data", b"stray"])

    def test_losses(self):
        self.object.unlink()
        del self.backup.mdt[key("B", SMALL)], self.backup.mdt[key("X", SMALL)]
        self.assert_repaired("lost-object /large", "lost-data /d/small", "lost-xattrs /d/small",
                             loss=True)


class Replacement(CheckTest):
    def test_an_empty_ost_takes_the_place_of_a_lost_one(self):
        self.plant()
        replace = ["weftctl", "format", "--fs", "scratch", "--ost", "--key", "scratch.key", "new"]
        self.fails(1, "OST0 is up", *replace, "--mgs", self.daemon.address, "--replace", "0")
        for option in "--replace", "--repl", "--r":
            self.fails(1, "no OST1", *replace, "--mgs", self.daemon.address, option, "1")
        self.daemon.stop()
        self.daemon = self.start("meta")
        self.weftctl(*replace[1:], "--mgs", self.daemon.address, "--replace", "0")
        self.assertEqual(self.start("new").targets, "OST0")
        self.assertEqual([(finding["kind"], finding["path"])
                          for finding in self.ask("check")[1]["findings"]],
                         [("lost-object", "/large")])


class Refusals(CheckTest):
    def test_a_backup_that_is_not_whole_leaves_nothing(self):
        whole = bytes(self.backup)
        for data, words in [(whole[:-1], "cut short"), (whole[:300], "cut short"),
                            (whole.replace(b"small", b"Small"), "damaged"), (b"", "not a backup"),
                            (whole[:8] + b"\3" + whole[9:], "newer weftctl")]:
            (self.top / "bad").write_bytes(data)
            self.fails(1, words, "weftctl", "restore", "bad", "new")
            self.assertEqual(list(self.top.glob("new/*")), [])
        self.daemon.stop()
        self.fails(1, "already formatted", "weftctl", "restore", "saved", "ost")

    def test_the_two_targets_can_be_restored_apart(self):
        self.daemon.stop()
        (self.top / "saved").write_bytes(bytes(self.backup))
        self.weftctl("restore", "--mgt", "saved", "map")
        self.daemon = self.start("map", "ost")
        self.weftctl("restore", "--mdt", "--mgs", self.daemon.address, "saved", "names")
        self.start("names")
        self.assertEqual(self.ask("check")[1]["inodes"], 5)

    def test_an_absent_ost_leaves_the_work_unfinished(self):
        self.daemon.stop()
        self.daemon = self.start("meta")
        self.assertEqual([self.ask(command)[0] for command in ("check", "scrub")], [8, 8])

    def test_command_lines(self):
        where = ["--key", "scratch.key", "--mgs", self.daemon.address]
        for status, words, *command in [
                (16, "needs --repair", "check", "--accept-loss"), (16, "unknown", "check", "-x"),
                (2, "--rate", "scrub", "--rate", "fast"), (2, "no OST7", "scrub", "--ost", "7"),
                (1, "no client is called 'x'", "evict", "x"), (2, "--inode", "locks", "--inode=0"),
                (1, "not a regular file", "backup", "ost"), (1, "cannot write", "backup", "no/f")]:
            self.fails(status, words, "weftctl", *command, *where)
        self.assertEqual(self.ask("clients"), (0, []))
