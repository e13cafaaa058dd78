# SPDX-License-Identifier: GPL-2.0-or-later
"""Three MDTs, each in a weftd of its own, and a crash at each step of what they do together."""

import errno
import os
import re
import shutil
import signal
import struct
from pathlib import Path
from stat import S_IFDIR

from backups import MDT, ROOT, Backup, key, record
from cluster import ClusterTest, only_in_full
from daemons import wait_until
from namespace import EXCHANGE, LISTING, READDIR, Namespace, home
from wire import BATCH

MDTS = range(3)
DUMP = 0x33
GUESS = 0x10
REPAIR_ENTRIES, REPAIR_DROP_INODE, REPAIR_SHARD = 2, 10, 13
OF_COORDINATOR = ["planned", "gathering", "deciding", "decided", "finishing"]
OF_PROMISER = ["promising", "promised", "keeping", "kept"]


class MdtsTest(ClusterTest):
    """self.on[n] is a directory on MDT n."""

    def setUp(self):
        super().setUp()
        self.daemons, self.crashed = [self.mgs], []
        for index in MDTS[1:]:
            self.weftctl("format", "--fs", "scratch", "--mdt", "--mgs", self.mgs.address,
                         f"meta{index}")
            self.daemons.append(self.start(f"meta{index}"))
        self.fs = Namespace(self, (self.top / "scratch.key").read_text())
        self.on = [wait_until(lambda: self.mkdir_once_known(ROOT, index)) for index in MDTS]
        wait_until(lambda: self.mkdir_once_known(self.on[1], 2))
        self.fs.unlink(self.on[1], b"2", is_dir=True)

    def tearDown(self):
        self.assert_clean()
        self.fs.close()

    def mkdir_once_known(self, parent, index):
        try:
            return self.fs.mkdir(parent, b"%d" % index, index)
        except OSError as error:
            self.assertEqual(error.errno, errno.ENODEV)
            return None

    def address(self, index):
        return self.daemons[index].address

    def run_mdt(self, index, **environment):
        self.daemons[index].stop()
        self.daemons[index] = self.start(*[f"meta{index}"] if index else ["meta", "d0"],
                                         listen=self.address(index), env=os.environ | environment)

    def revive(self):
        for index, daemon in enumerate(self.daemons):
            if daemon.process.poll() is not None:
                self.assertEqual(daemon.process.returncode, -signal.SIGKILL, daemon.log.read_text())
                self.crashed.append(index)
                self.run_mdt(index)

    def assert_clean(self):
        self.fs.attend()
        self.assertEqual(self.json("check")["findings"], [])


class Placement(MdtsTest):
    def test_directories_near_the_root_go_round_and_deeper_ones_stay(self):
        self.assertEqual([home(ino) for ino in self.on], [*MDTS])
        near = [self.fs.mkdir(self.on[1], b"%d" % n) for n in range(12)]
        self.assertEqual(sorted(map(home, near)), sorted([*MDTS] * 4))
        for parent in near[:3]:
            self.assertEqual({home(self.fs.mkdir(parent, b"%d" % n)) for n in MDTS}, {home(parent)})

    def test_a_listing_across_a_split_misses_and_repeats_nothing(self):
        self.run_mdt(1, WEFT_SPLIT_NAMES="150")
        old = sorted((b"%d" % n, self.fs.create(self.on[1], b"%d" % n)) for n in range(149))
        pages = self.fs.pages(self.on[1], room=512)
        seen = next(pages)
        while len(self.fs.shards(self.on[1])) == 1:
            self.fs.create(self.on[1], b"last")
            self.fs.unlink(self.on[1], b"last")
        seen += [entry for page in pages for entry in page]
        self.assertEqual(sorted(seen), old)
        self.assertEqual({home(self.fs.create(self.on[1], b"new%d" % n)) for n in range(60)},
                         {*MDTS})

    @only_in_full
    def test_a_subtree_that_has_grown_large_spreads(self):
        deep = self.fs.mkdir(self.fs.mkdir(self.on[1], b"near", 1), b"deep")
        for batch in range(65):
            below = self.fs.mkdir(deep, b"%d" % batch, 1)
            self.fs.create_many(below, [b"%d" % n for n in range(4096)])
        self.assertEqual({home(self.fs.mkdir(deep, b"new%d" % n)) for n in range(12)} - {1}, {0, 2})

    def test_a_directory_that_two_clients_fill_splits(self):
        other = Namespace(self, self.fs.key)
        self.fs.create(self.on[1], b"first")
        names = iter(range(1 << 14))
        while len(self.fs.shards(self.on[1])) == 1:
            for client in other, self.fs:
                client.create_many(self.on[1], [b"%d" % next(names) for _ in range(600)])
        other.close()

    def test_a_directory_that_is_filled_from_another_mdt_splits(self):
        self.run_mdt(1, WEFT_SPLIT_NAMES="8")
        for name in (b"%d" % n for n in range(200)):
            self.fs.create(self.on[2], name)
            self.fs.rename(self.on[2], name, self.on[1], name)
            if len(self.fs.shards(self.on[1])) > 1:
                return
        self.fail("it did not split")

    def test_a_client_that_knows_one_mdt_is_refused(self):
        self.denied(errno.EPROTONOSUPPORT, self.client().__enter__)
        self.denied(errno.EPROTONOSUPPORT, self.client().call, MDT, DUMP, record(DUMP, bytes(16)))

    def test_a_mkdir_does_not_wait_for_an_mdt_that_has_just_died(self):
        self.fs.leave(2)
        self.daemons.pop().stop(signal.SIGKILL)
        self.assertEqual({home(self.fs.mkdir(ROOT, b"new%d" % n)) for n in range(6)}, {0, 1})
        self.daemons.append(self.start("meta2"))

    def test_a_mkdir_does_not_wait_for_an_mdt_that_waits_for_a_client(self):
        self.fs.stat(self.on[2])
        absent = self.fs.sessions.pop(2)
        self.run_mdt(2)
        self.assertEqual({home(self.fs.mkdir(ROOT, b"new%d" % n)) for n in range(3)}, {0, 1})
        self.fs.sessions[2] = absent

    def test_refusals(self):
        fs, on = self.fs, self.on
        far = fs.mkdir(on[1], b"d", 2)
        below = fs.mkdir(far, b"d", 0)
        file = fs.create(on[0], b"f")
        self.denied(errno.ENODEV, fs.mkdir, ROOT, b"d", 9)
        self.denied(errno.EEXIST, fs.mkdir, on[1], b"d", 0)
        self.denied(errno.EEXIST, fs.link, file, on[1], b"d")
        self.denied(errno.EPERM, fs.link, far, on[0], b"d")
        self.denied(errno.ENOTEMPTY, fs.unlink, on[1], b"d", is_dir=True)
        self.denied(errno.EISDIR, fs.unlink, on[1], b"d")
        self.denied(errno.EISDIR, fs.rename, on[0], b"f", on[1], b"d")
        self.denied(errno.ENOTDIR, fs.rename, on[1], b"d", on[0], b"f")
        self.denied(errno.EINVAL, fs.rename, ROOT, b"1", below, b"loop")
        self.denied(errno.EINVAL, fs.split, ROOT)
        fs.split(far)
        self.denied(errno.EEXIST, fs.split, far)


class Damage(MdtsTest):
    def saved(self):
        self.ctl("backup saved")
        return Backup((self.top / "saved").read_bytes())

    def test_a_shard_that_is_made_again_has_its_names_at_once(self):
        def repair(verb, amount=0, tail=b""):
            self.fs.ask(2, BATCH, record(0x10a, struct.pack("<Q8xqI4x", split, amount, verb), tail))

        split = self.fs.mkdir(ROOT, b"split", 1, count=3)
        files = {name: self.fs.create(split, name) for name in (b"%d" % n for n in range(60))}
        inode = self.saved().on(1).mdt[key("I", split)]
        repair(REPAIR_ENTRIES, -sum(home(ino) == 2 for ino in files.values()))
        repair(REPAIR_DROP_INODE)
        repair(REPAIR_SHARD, tail=inode)
        self.assertEqual({name: self.fs.lookup(split, name) for name in files}, files)

    def test_a_restored_shard_learns_what_has_changed(self):
        split = self.fs.mkdir(ROOT, b"split", 1, count=3)
        self.saved()
        self.fs.chmod(split, 0o701)
        self.fs.leave(2)
        self.daemons[2].stop()
        shutil.rmtree(self.top / "meta2")
        self.weftctl("restore", "--mdt", "--index=2", "--mgs", self.mgs.address, "saved", "meta2")
        self.daemons[2] = self.start("meta2")
        wait_until(lambda: struct.pack("<I", S_IFDIR | 0o701) in
                   self.saved().on(2).mdt[key("I", split)])
        wait_until(lambda: key("U", split) not in self.saved().on(2).mdt)

    def test_an_mdt_that_cannot_read_its_decisions_does_not_start(self):
        backup = self.saved()
        backup.on(2).mdt[key("T", 1)] = b"\xff" * 8
        (self.top / "saved").write_bytes(bytes(backup))
        self.weftctl("restore", "--mdt", "--index=2", "--mgs", self.mgs.address, "saved", "damaged")
        self.fs.leave(2)
        self.daemons[2].stop()
        self.fails(1, "key T 1", "weftd", "--key", "scratch.key", "--listen", "127.0.0.1:0",
                   "damaged")
        self.run_mdt(2)


class Crashes(MdtsTest):
    """Each change_ method prepares a change that MDT1 coordinates, and in which MDT2 has a part.

    It yields, makes the change, and checks that it has taken effect exactly once.
    """

    def change_link(self, here, there):
        file = self.fs.create(there, b"f")
        yield
        self.fs.link(file, here, b"g")
        self.assertEqual((self.fs.list(here), self.fs.stat(file)[1]), ([(b"g", file)], 2))

    def change_unlink(self, here, there):
        file = self.fs.create(there, b"f")
        self.fs.link(file, here, b"g")
        yield
        self.fs.unlink(here, b"g")
        self.assertEqual((self.fs.list(here), self.fs.stat(file)[1]), ([], 1))

    def change_rename(self, here, there):
        moved, replaced = self.fs.create(here, b"f"), self.fs.create(there, b"g")
        yield
        self.fs.rename(here, b"f", there, b"g")
        self.assertEqual((self.fs.list(here), self.fs.list(there)), ([], [(b"g", moved)]))
        self.denied(errno.ESTALE, self.fs.stat, replaced)

    def change_exchange(self, here, there):
        one, other = self.fs.mkdir(here, b"d", 0), self.fs.mkdir(there, b"e", 2)
        yield
        self.fs.rename(here, b"d", there, b"e", EXCHANGE)
        self.assertEqual((self.fs.list(here), self.fs.list(there)),
                         ([(b"d", other)], [(b"e", one)]))
        self.assertEqual([self.fs.lookup(ino, b"..") for ino in (one, other)], [there, here])

    def change_mkdir(self, here, _):
        yield
        made = self.fs.mkdir(here, b"d", 2, count=3)
        self.assertEqual((self.fs.list(here), self.fs.stat(here)[1]), ([(b"d", made)], 3))
        self.assertEqual((home(made), {*self.fs.shards(made)}, self.fs.list(made)),
                         (2, {*MDTS}, []))

    def change_rmdir(self, here, _):
        doomed = self.fs.mkdir(here, b"d", 0, count=3)
        yield
        self.fs.unlink(here, b"d", is_dir=True)
        self.assertEqual((self.fs.list(here), self.fs.stat(here)[1]), ([], 2))
        self.denied(errno.ESTALE, self.fs.stat, doomed)

    def change_split(self, here, _):
        names = sorted((b"%d" % n, self.fs.mkdir(here, b"%d" % n)) for n in range(50))
        yield
        self.fs.split(here)
        self.assertEqual((self.fs.list(here), self.fs.stat(here)[1]), (names, 52))
        self.assertEqual({*self.fs.shards(here)}, {*MDTS})

    def change_chmod(self, here, _):
        self.fs.split(here)
        yield
        self.fs.chmod(here, 0o751)
        self.assertEqual(self.fs.stat(here)[0], S_IFDIR | 0o751)

    def change_refused(self, here, there):
        """MDT0 and MDT1 have promised when MDT2 refuses."""
        moved = self.fs.mkdir(here, b"d", 1)
        self.fs.create(self.fs.mkdir(there, b"d", 2), b"f")
        yield
        self.denied(errno.ENOTEMPTY, self.fs.rename, here, b"d", there, b"d")
        self.assertEqual(self.fs.list(here), [(b"d", moved)])

    def crash(self, change, victim, point):
        name = f"{change}-{victim}-{point}"
        with self.subTest(name):
            steps = getattr(self, f"change_{change}")(
                *(self.fs.mkdir(self.on[index], name.encode(), index) for index in (1, 2)))
            next(steps)
            self.fs.settle()
            self.run_mdt(victim, WEFT_CRASH_AT=point)
            self.crashed.clear()
            next(steps, None)
            wait_until(lambda: self.fs.attend() or self.crashed)
            self.assertEqual(self.crashed, [victim])
            self.assert_clean()

    def test_a_guess_does_not_wait_for_a_dead_coordinator(self):
        def guess():
            self.fs.session(2).call(READDIR, record(LISTING, struct.pack(
                "<QQI4x", self.on[2], 0, GUESS)), room=4096)

        def guess_before_reviving():
            if self.daemons[1].process.poll() is not None:
                del self.revive
                self.denied(errno.EBUSY, guess)

        self.fs.create(self.on[1], b"f")
        self.fs.settle()
        self.run_mdt(1, WEFT_CRASH_AT="deciding")
        self.revive = guess_before_reviving
        self.fs.rename(self.on[1], b"f", self.on[2], b"f")
        self.assertEqual((self.crashed, len(self.fs.list(self.on[2]))), ([1], 1))
        guess()

    @staticmethod
    def cases():
        changes = ["link", "unlink", "rename", "exchange", "mkdir", "rmdir", "split"]
        steps = [(1, point) for point in OF_COORDINATOR]
        steps += [(victim, point) for victim in (2, 1) for point in OF_PROMISER]
        for row, change in enumerate(changes):
            for column, step in enumerate(steps):
                if os.environ.get("WEFT_FULL") or column % len(changes) == row:
                    yield change, *step
        yield from [("exchange", 0, "kept"), ("split", 2, "filled"), ("chmod", 1, "uncopied"),
                    ("chmod", 2, "copying"), ("refused", 0, "dropping"), ("refused", 1, "dropping")]

    def test_each_fault_point(self):
        sources = "".join(path.read_text() for path in Path("servers/mdt").glob("*.c"))
        named = re.findall(r'"(\w+)"', "".join(re.findall(r"mdt_fault_point\w*\(.*", sources)))
        self.assertEqual({*named}, {point for _, _, point in self.cases()})
        for case in self.cases():
            self.crash(*case)
