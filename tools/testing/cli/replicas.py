# SPDX-License-Identifier: GPL-2.0-or-later
"""An MDT and an OST with replicas, and a client that follows their primaries."""

import errno
import os
import signal
import struct
import sys
import time
from pathlib import Path
from stat import S_IFREG

from backups import MDT, ROOT, record
from cluster import ClusterTest
from daemons import PATIENCE, wait_until
from wire import BATCH, LOOKUP, OPEN, OST0, READ, REQUEST, SESSION, WRITE, Client

sys.path.append(str(Path(__file__).parents[1]))
from rig.copies import differences  # noqa: E402

MIB = 1 << 20
STAT, CUT, PUNCH, DESTROY, FENCE, BEGIN_EARLY, END_EARLY = 0x42, 0x43, 0x44, 0x48, 0x49, 0x4a, 0x4b
SCRUB, MOVE = 0x4d, 0x4f
EARLY, TOLD, SEAL = 0x2, 0x4, 0x8
RENEW, RECLAIMED = 2, 3


def extent(ino, offset=0, length=0, flags=0):
    return record(0x40, struct.pack("<QI4xQQI12x", ino, 1, offset, length, flags))


class Roamer(Client):
    """Sends each request again, with the same number, until some primary has answered it."""

    def __init__(self, test):
        self.test, self.links = test, {}
        self.uid, self.seq, self.session = 0, 0, int.from_bytes(os.urandom(8))

    def request(self, body):
        self.seq += 1
        return record(0x01, struct.pack("<QQ16x", self.session, self.seq)) + body

    def once(self, link, target, opcode, request, **bulk):
        link.send(REQUEST, request, opcode, target, **bulk)
        return link.answer()

    def insist(self, target, *request, **bulk):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                if target not in self.links:
                    self.links[target] = self.test.client(server=self.test.primary(target))
                return self.once(self.links[target], target, *request, **bulk)
            except OSError as error:
                is_lost = isinstance(error, ConnectionError) or error.errno == errno.ENXIO
                if not is_lost or time.monotonic() > deadline:
                    raise
            if link := self.links.pop(target, None):
                link.socket.close()
            time.sleep(0.1)

    def call(self, target, opcode, body=b"", **bulk):
        return self.insist(target, opcode, self.request(body), **bulk)

    def reclaim(self):
        """Returns whether the MDT had to be told."""
        info = self.call(MDT, SESSION, record(0x20, struct.pack("<IIQ", RENEW, 1, 0)))[0][0x21]
        first_seq, _, must_reclaim = struct.unpack("<QII", info[:16])
        self.call(MDT, SESSION, record(0x20, struct.pack("<IIQ", RECLAIMED, 1, first_seq)))
        return bool(must_reclaim)

    def create_files(self, names):
        self.call(MDT, BATCH, bulk=b"".join(self.creation(ROOT, name, S_IFREG) for name in names))

    def lookup(self, name):
        self.call(MDT, LOOKUP, record(0x27, struct.pack("<Q8x", ROOT), name))

    def write(self, ino, data, offset=0):
        for at in range(0, len(data), MIB):
            piece = data[at:at + MIB]
            self.call(OST0, WRITE, extent(ino, offset + at, len(piece)), bulk=piece)

    def read(self, ino, size, offset=0):
        return b"".join(self.call(OST0, READ, extent(ino, offset + at, min(MIB, size - at)),
                                  room=min(MIB, size - at))[1] for at in range(0, size, MIB))

    def seal(self, ino):
        """Returns how many bytes are damaged."""
        found = self.call(OST0, SCRUB, extent(ino, 0, 16 * MIB, SEAL))[0][0x44]
        return struct.unpack("<4Q", found)[3]


class ReplicaTest(ClusterTest):
    """The MGS has nothing else. Server N has mN and dN, the replicas MDT0.N and OST0.N."""

    def setUp(self):
        super(ClusterTest, self).setUp()
        self.weftctl("format", "--fs", "scratch", "--mgt", "mgt")
        self.mgs = self.start("mgt")
        self.format("--mdt", "m0")
        self.format("--ost", "d0")
        self.servers = {}
        self.revive(0)
        self.user = Roamer(self)

    def format(self, *arguments):
        self.weftctl("format", "--fs", "scratch", "--mgs", self.mgs.address, *arguments)

    def revive(self, number, *options):
        self.servers[number] = self.start("--domain", f"rack{number}", *options, f"m{number}",
                                          f"d{number}")

    def add(self, number, *options):
        self.format("--replica-of", "MDT0000", f"m{number}")
        self.format("--replica-of", "OST0000", f"d{number}")
        self.revive(number, *options)

    def replicate(self, count):
        for number in range(1, count):
            self.add(number)
        self.settle()

    def settle(self):
        self.ctl("replica wait --timeout", str(PATIENCE // 2))

    def kill(self, number):
        self.servers[number].stop(signal.SIGKILL)

    def freeze(self, number):
        self.addCleanup(self.thaw, number)
        self.servers[number].process.send_signal(signal.SIGSTOP)

    def thaw(self, number):
        self.servers[number].process.send_signal(signal.SIGCONT)

    def replicas(self):
        return {row["name"]: row for row in self.json("replica list")}

    def wait_for(self, **states):
        """MDT0_1="primary" is about MDT0.1."""
        def look():
            rows = self.replicas()
            return all(rows[name.replace("_", ".")]["state"] == state
                       for name, state in states.items()) and rows
        return wait_until(look)

    def primary(self, target):
        link = self.client()
        query = record(0x10, bytes(16))
        entries = link.call(1 << 16, 0x10, query, room=MIB)[1]
        link.socket.close()
        while struct.unpack_from("<H", entries)[0] != 0x12 or \
                struct.unpack_from("<I", entries, 32)[0] != target:
            fixed, tail = struct.unpack_from("<HI", entries, 2)
            entries = entries[8 + fixed + tail:]
        port, = struct.unpack_from("<H", entries, 64)
        for server in self.servers.values():
            if server.address == f"127.0.0.1:{port}@tcp":
                return server
        raise ConnectionRefusedError

    def open_session(self):
        self.user.tell(OPEN)
        self.user.next_ino, = struct.unpack_from("<Q", self.user.call(MDT, 0x23)[0][0x24])

    def object(self, number, ino):
        return self.top / f"d{number}/ost/objects/{ino >> 6 & 255:02x}/{ino:x}.1.0.0"

    def assert_identical(self, *numbers):
        """Stops the servers. Without an MGS first, none of them takes over from another."""
        self.settle()
        self.mgs.stop()
        for number in numbers:
            self.servers[number].stop()
        for kind in "md":
            self.assertEqual(differences([self.top / f"{kind}{number}" for number in numbers]), [])
