# SPDX-License-Identifier: GPL-2.0-or-later
"""Who may serve a target with replicas, and what survives when that changes."""

import errno
import json
import resource
import select
import struct
import subprocess
import time
from contextlib import contextmanager

from backups import MDT, ROOT, Backup, record
from cluster import only_in_full
from daemons import BIN, wait_until
from replicas import (BEGIN_EARLY, EARLY, END_EARLY, FENCE, MIB, TOLD, ReplicaTest, Roamer,
                      extent)
from stat import S_IFDIR
from wire import BATCH, LOOKUP, OST0, READ, REQUEST, WRITE

WEFTD = "weftd", "--key", "scratch.key", "--listen", "127.0.0.1:0"


class Failover(ReplicaTest):
    def test_what_was_acknowledged_outlives_the_primary_and_takes_effect_once(self):
        self.ctl("changelog on")
        reader = self.spawn("changelog read --follow --json")
        self.replicate(3)
        self.open_session()
        user, fenced = self.user, Roamer(self)
        mkdir = user.request(user.creation(ROOT, b"once", S_IFDIR))
        user.insist(MDT, BATCH, mkdir)
        user.call(OST0, FENCE, record(0x42, struct.pack("<Q", fenced.session)))
        user.call(OST0, BEGIN_EARLY)
        early = user.request(extent(1, 0, 5, EARLY | TOLD))
        user.insist(OST0, WRITE, early, bulk=b"early")
        Roamer(self).write(1, b"later")

        self.kill(0)
        self.assertTrue(user.reclaim())
        user.insist(MDT, BATCH, mkdir)
        self.denied(errno.EEXIST, user.create, b"once")
        user.insist(OST0, WRITE, early, bulk=b"early")
        waiting = self.client(server=self.primary(OST0))
        self.denied(errno.ENXIO, waiting.read, 1, 5)
        user.call(OST0, END_EARLY)
        self.assertEqual(waiting.read(1, 5), b"later")
        self.denied(errno.EIDRM, fenced.write, 1, b"ghost")
        user.create(b"after")
        self.assertEqual([json.loads(reader.stdout.readline())["name"] for _ in range(2)],
                         ["once", "after"])
        self.revive(0)
        self.assert_identical(0, 1, 2)

    def spawn(self, line):
        process = self.enterContext(subprocess.Popen(
            [BIN / "weftctl", *self.words(line), "--timeout=30"], cwd=self.top, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process

    def test_a_deposed_primary_neither_reads_nor_writes(self):
        """It cannot learn that it is deposed, since by then no MGS answers."""
        self.replicate(2)
        self.open_session()
        self.user.write(1, b"old")
        stale = self.client(server=self.servers[0])
        self.freeze(0)
        self.user.links.clear()
        wait_until(lambda: self.primary(OST0) is self.primary(MDT) is self.servers[1])
        self.user.write(1, b"new")
        self.user.reclaim()
        self.user.create(b"new")
        self.mgs.stop()
        requests = [(OST0, READ, extent(1, 0, 3), {"room": 3}),
                    (OST0, WRITE, extent(1, 0, 3), {"bulk": b"bad"}),
                    (MDT, LOOKUP, record(0x27, struct.pack("<Q8x", ROOT), b"new"), {})]
        for target, opcode, body, bulk in requests:
            stale.send(REQUEST, self.user.request(body), opcode, target, **bulk)
        self.thaw(0)
        for _ in requests:
            self.denied(errno.ENXIO, stale.answer)
        self.assertEqual(self.user.read(1, 3), b"new")
        self.mgs = self.start("mgt", listen=self.mgs.address)
        self.assert_identical(0, 1)

    def test_without_an_mgs_a_write_waits_for_a_lost_follower(self):
        self.replicate(2)
        link = self.client(server=self.servers[0])
        self.mgs.stop()
        link.write(1, b"one")
        self.freeze(1)
        link.submit(OST0, WRITE, extent(1, 0, 3), bulk=b"two")
        other = self.client(server=self.servers[0])

        def has_lost_its_lease():
            try:
                other.read(2, 3)
            except OSError as error:
                return error.errno == errno.ENXIO
        wait_until(has_lost_its_lease)
        self.assertEqual(select.select([link.socket], [], [], 0)[0], [])
        self.mgs = self.start("mgt", listen=self.mgs.address)
        link.answer()
        self.thaw(1)
        self.assert_identical(0, 1)
        self.assertEqual(self.object(1, 1).read_bytes(), b"two")

    def test_one_that_missed_a_write_is_promoted_only_by_force(self):
        self.replicate(2)
        self.user.write(1, b"kept")
        self.servers[1].stop()
        self.user.write(1, b"lost")
        self.user.write(2, b"lost")
        self.wait_for(MDT0_1="down")
        wait_until(lambda: not self.replicas()["MDT0.1"]["in_sync"])
        self.kill(0)
        self.revive(1)
        self.assertIn("OST0 is out of service", self.fails(1, "", "weftctl", *self.words("status")))
        self.refuses(1, "OST0.1 may lack all that was written since 20", "failover --to 1 OST0")
        self.refuses(1, "no other replica that is in sync", "failover OST0")
        self.fails(0, "OST0.1 was forced: what was written since 20", "weftctl",
                   *self.words("failover --force --to 1 OST0"))
        self.assertEqual(self.user.read(1, 4), b"kept")
        # By now the other has had its time to claim.
        self.assertEqual(self.replicas()["MDT0.1"]["state"], "behind")
        self.revive(0)
        self.assert_identical(0, 1)
        self.assertFalse(self.object(0, 2).exists())

    def test_writes_wait_for_the_fewest_copies(self):
        self.servers[0].stop()
        self.revive(0, "--lease=3")
        self.ctl("replica set --min-copies 2")
        self.replicate(2)
        self.open_session()
        self.user.write(1, b"old")
        self.servers[1].stop()
        wait_until(lambda: all(not row["in_sync"] for name, row in self.replicas().items()
                               if name.endswith(".1")))
        self.assertIn("OST0 takes no writes", self.ctl("status"))
        link = self.client(server=self.servers[0])
        self.denied(errno.ENXIO, link.write, 1, b"new")
        mkdir = self.user.request(self.user.creation(ROOT, b"new", S_IFDIR))
        link.send(REQUEST, mkdir, BATCH, MDT)
        self.assertEqual(self.user.read(1, 3), b"old")
        self.assertEqual(select.select([link.socket], [], [], 0.5)[0], [])

        # The result is stored, and a restart must not give it away.
        self.kill(0)
        self.revive(0)
        self.servers[0].says("MDT0.0 is the primary")
        self.denied(errno.ENXIO, self.user.once, self.client(server=self.servers[0]), MDT, BATCH,
                    mkdir)
        time.sleep(4)  # longer than the lease of the session, which cannot come back meanwhile
        self.revive(1)
        self.user.reclaim()
        self.user.insist(MDT, BATCH, mkdir)
        self.user.write(1, b"new")
        self.assert_identical(0, 1)

    def test_a_target_starts_again_only_when_all_replicas_are_given_up(self):
        self.replicate(2)
        self.ctl("backup saved")
        self.ctl("failover MDT0")
        self.refuses(1, "MDT0.1 is the primary", "replica remove --force MDT0.1")
        self.weftctl("restore", "--mdt", "--mgs", self.mgs.address, "saved", "m")
        self.fails(1, "would displace that target's replicas", *WEFTD, "m")
        self.ctl("replica remove MDT0.0")
        self.fails(1, "would displace that target's replicas", *WEFTD, "m")

        # Neither may see the other go.
        self.mgs.stop()
        for number in 0, 1:
            self.kill(number)
        self.mgs = self.start("mgt", listen=self.mgs.address)
        replace = "format --ost --replace 0 d"
        self.refuses_all((1, "replica remove --force", replace),
                         (1, "replica remove --force", "replica remove OST0.1"),
                         (1, "replica remove --force", "replica remove MDT0.1"),
                         (1, "remove it last", "replica remove --force OST0.0"))
        self.ctl("replica remove --force OST0.1 OST0.0 MDT0.1")
        self.ctl(replace)
        self.servers = {0: self.start("m", "d")}
        self.assertEqual(self.replicas(), {})
        self.user.write(1, b"new")
        self.open_session()
        self.fails(1, "no longer a replica of OST0", *WEFTD, "d1")

    def restore_the_map(self, backup):
        self.mgs.stop()
        for server in self.servers.values():
            server.stop()
        self.weftctl("restore", "--mgt", backup, f"{backup}.mgt")
        self.mgs = self.start(f"{backup}.mgt", listen=self.mgs.address)

    def test_after_a_restore_of_the_map_nobody_is_trusted(self):
        self.ctl("backup alone")
        self.replicate(2)
        self.ctl("backup pair")
        self.ctl("failover MDT0")
        self.servers[0].stop()
        self.open_session()
        self.user.create_files([b"in an epoch that comes again"])

        pair = Backup((self.top / "pair").read_bytes())
        pair.header = pair.header[:16] + struct.pack("<Q", 10**9) + pair.header[24:]
        (self.top / "pair").write_bytes(bytes(pair))
        self.restore_the_map("pair")
        for number in 0, 1:
            self.revive(number)
        for target in "MDT0", "OST0":
            self.fails(0, "was forced: what was written since 2001-09-09", "weftctl",
                       *self.words("failover --force --to 1", target))
        self.assert_identical(0, 1)

        self.restore_the_map("alone")
        self.fails(1, "may be behind, but the map knows of none", *WEFTD, "m0")
        self.revive(0, "--forget-replicas")
        self.user.reclaim()
        self.user.lookup(b"in an epoch that comes again")
        self.servers[0].stop()
        self.revive(0)

        (self.top / "pair.mgt").rename(self.top / "used")
        self.restore_the_map("pair")
        self.weftctl("restore", "--mdt", "--mgs", self.mgs.address, "pair", "m")
        self.start("m")
        self.assertEqual(list(self.replicas()), ["OST0.0", "OST0.1"])

    @contextmanager
    def hanging_disk(self, number):
        with subprocess.Popen(
                ["strace", "-f", "-o", "/dev/null", "-P", self.top / f"d{number}/ost/marks", "-e",
                 "inject=fdatasync:delay_enter=100s", "-p", str(self.servers[number].process.pid)],
                stderr=subprocess.PIPE) as tracer:
            try:
                self.assertIn(b"attached", tracer.stderr.readline())
                yield
            finally:
                tracer.terminate()

    @only_in_full
    def test_a_follower_whose_disk_hangs_holds_up_writes_once(self):
        self.replicate(2)
        with self.hanging_disk(1):
            self.user.write(1, b"one")
            self.servers[0].says("OST0.1 does not follow: its disk has yet to finish")
            self.user.write(2, b"two")
            self.assertFalse(self.object(1, 2).exists())
        self.assert_identical(0, 1)

    def test_one_that_could_not_serve_leaves_it_to_another(self):
        self.replicate(3)
        self.user.write(1, b"kept")
        (self.top / "d1/ost/fences").write_bytes(b"sixteen bad ones")
        self.kill(0)
        self.assertEqual(self.user.read(1, 4), b"kept")
        self.assertIs(self.primary(OST0), self.servers[2])
        self.servers[1].says("OST0.1 could not serve")

    def test_a_removed_replica_does_not_answer_to_its_number_again(self):
        self.replicate(2)
        self.ctl("replica remove OST0.1")
        self.ctl("failover MDT0")
        self.servers[0].stop()
        self.ctl("replica remove --force OST0.0")
        self.format("--ost", "--replace", "0", "--key", "scratch.key", "new0")
        self.format("--replica-of", "OST0", "new1")
        self.start("new0")
        self.start("new1")
        wait_until(lambda: self.replicas().get("OST0.1", {}).get("in_sync"))
        self.ctl("failover OST0")
        self.wait_for(OST0_0="in-sync", OST0_1="primary")
        self.assertNotIn("OST0.1 is the primary", self.servers[1].log.read_text())

    @only_in_full
    def test_a_primary_whose_disk_hangs_steps_down(self):
        self.replicate(2)
        with self.hanging_disk(0):
            self.client(server=self.servers[0]).submit(OST0, WRITE, extent(1, 0, 3), bulk=b"one")
            wait_until(lambda: self.primary(OST0) is self.servers[1])
            self.user.write(1, b"two")
        self.assert_identical(0, 1)

    def test_a_follower_that_cannot_write_is_dropped(self):
        self.replicate(2)
        follower = self.servers[1].process.pid
        limits = resource.prlimit(follower, resource.RLIMIT_FSIZE)
        resource.prlimit(follower, resource.RLIMIT_FSIZE, (64 * MIB, limits[1]))
        self.user.write(1, b"far", 100 * MIB)
        self.assertFalse(self.replicas()["OST0.1"]["in_sync"])
        resource.prlimit(follower, resource.RLIMIT_FSIZE, limits)
        self.assertEqual(self.ctl("failover --from rack1"), "")
        self.settle()
        self.user.write(2, b"data" * MIB)
        sums = self.object(0, 2).with_name("2.1.0.0.sum")
        sums.unlink(missing_ok=True)
        scrub = self.spawn("scrub --seal --rate 256K")
        wait_until(sums.exists)
        self.assertEqual(self.ctl("failover --from", self.servers[0].address),
                         "MDT0 is served by MDT0.1\nOST0 is served by OST0.1\n")
        self.assertEqual(self.user.read(1, 3, 100 * MIB), b"far")
        self.assertIn("it has failed over meanwhile", scrub.stderr.read())
