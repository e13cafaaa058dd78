# SPDX-License-Identifier: GPL-2.0-or-later
"""A client of several MDTs that caches nothing, and outlives their restarts."""

import errno
import os
import select
import struct
from stat import S_IFDIR, S_IFREG

from backups import MDT, padded, record
from daemons import wait_until
from wire import (BATCH, CLOSE, GET_INOS, LOOKUP, OPEN, REPLY, REQUEST, SESSION, STATFS, Client,
                  check)

RETURN, LEASE, READDIR, GET_STRIPING, PAUSE = 0x22, 0x25, 0x26, 0x37, 0x38
RENEW, RECLAIMED, KNOWS_MDTS = 2, 3, 2
STATE, RESULT, LISTING, DIRENT, SPLIT = 0x25, 0x26, 0x29, 0x2a, 0x3c
ANY = 0xffff
EXCHANGE = 2


def home(ino):
    return ino >> 48


def each(data, wanted):
    """The fixed part and the tail of each record of that type."""
    while data:
        kind, fixed, tail = struct.unpack_from("<HHI", data)
        if kind == wanted:
            yield data[8:8 + fixed], data[8 + fixed:8 + fixed + tail]
        data = data[8 + fixed + tail + -tail % 8:]


def first(data, wanted):
    return next(each(data, wanted))[0]


class Session:
    def __init__(self, namespace, index):
        self.namespace, self.index, self.link, self.busy = namespace, index, None, False
        self.number, self.seq, self.verb = int.from_bytes(os.urandom(8)), 0, OPEN
        self.inos = iter(())

    def creation(self, directory, name, mode, more=b""):
        while not (ino := next(self.inos, 0)):
            start, count = struct.unpack("<QQ", first(self.call(GET_INOS)[0], 0x24))
            self.inos = iter(range(start, start + count))
        return record(0x100, struct.pack("<QQ16xI20xH6x", directory, ino, mode, len(name)),
                      padded(name) + more)

    def exchange(self, opcode, body, seq=0, **bulk):
        caller = record(0x01, struct.pack("<QQ16x", self.number, seq))
        self.link.send(REQUEST, caller + body, opcode, MDT + self.index, **bulk)
        while True:
            wait_until(lambda: select.select([self.link.socket], [], [], 0.05)[0] or
                       self.namespace.attend())
            if (frame := self.link.receive())[0] == REPLY:
                check(frame[1])
                return frame[2:]

    def tell(self, verb, first_seq=bytes(8)):
        body = record(0x20, struct.pack("<II", verb, KNOWS_MDTS) + first_seq, b"node1")
        return first(self.exchange(SESSION, body)[0], 0x21)[:8]

    def connect(self):
        self.link = self.namespace.connect(self.index)
        self.tell(RECLAIMED, self.tell(self.verb))
        self.verb = RENEW

    def disconnect(self):
        if self.link:
            self.link.socket.close()
        self.link = None

    def call(self, opcode, body=b"", **bulk):
        """Lets go of all that the reply grants, so that nothing is ever recalled."""
        self.seq += 1
        while True:
            self.busy = True
            try:
                if not self.link:
                    self.connect()
                reply = self.exchange(opcode, body, self.seq, **bulk)
                if pins := b"".join(record(0x22, state[16:24] + state[:8] + bytes(21) + b"\1\0\0")
                                    for state, _ in each(reply[0], STATE)):
                    self.exchange(RETURN, pins)
                return reply
            except ConnectionError:
                self.disconnect()
            except OSError as error:
                if error.errno not in (errno.ENXIO, errno.ESHUTDOWN):
                    raise
                self.disconnect()
            finally:
                self.busy = False


class Namespace:
    """`servers` gives each MDT's address, and in revive() starts those that have ended."""

    def __init__(self, servers, key):
        self.servers, self.key, self.sessions = servers, key, {}

    def connect(self, index):
        def attempt():
            self.servers.revive()
            try:
                return Client(self.servers.address(index), self.key)
            except ConnectionError:
                return None
        return wait_until(attempt)

    def attend(self):
        """An MDT that has restarted serves nobody until its sessions are back."""
        self.servers.revive()
        for session in self.sessions.values():
            if not session.busy and select.select([session.link.socket], [], [], 0)[0]:
                session.call(STATFS)

    def leave(self, index):
        if session := self.sessions.pop(index, None):
            session.call(SESSION, record(0x20, struct.pack("<I12x", CLOSE)))
            session.disconnect()

    def close(self):
        for index in [*self.sessions]:
            self.leave(index)

    def session(self, index):
        if index not in self.sessions:
            self.sessions[index] = Session(self, index)
        return self.sessions[index]

    def settle(self):
        """Waits until every MDT has done its part of the changes so far."""
        for session in self.sessions.values():
            token = first(session.call(PAUSE, record(0x3d, struct.pack("<8xI4x", 30000)))[0], 0x3d)
            session.call(PAUSE, record(0x3d, token))

    def shards(self, directory):
        reply, _ = self.session(home(directory)).call(GET_STRIPING,
                                                      record(0x2b, struct.pack("<Q", directory)))
        return [index for _, tail in each(reply, SPLIT)
                for index, in struct.iter_unpack("<H", tail)] or [home(directory)]

    def ask(self, index, opcode, body):
        result = first(self.session(index).call(opcode, body)[0], RESULT)
        ino, error = struct.unpack_from("<QI", result, 8)
        check(error)
        return ino

    def ask_holder(self, directory, opcode, make_body):
        """Tries the home, and then the other shards."""
        index, tried = home(directory), []
        while True:
            try:
                return self.ask(index, opcode, make_body(self.session(index)))
            except OSError as error:
                if error.errno != errno.EREMOTE:
                    raise
            tried.append(index)
            index = next(shard for shard in self.shards(directory) if shard not in tried)

    def change(self, directory, kind, fixed, tail):
        return self.ask_holder(directory, BATCH, lambda _: record(kind, fixed, tail))

    def lookup(self, directory, name):
        return self.ask_holder(directory, LOOKUP,
                               lambda _: record(0x27, struct.pack("<Q8x", directory), name))

    def stat(self, ino):
        """Its mode and its link count."""
        reply, _ = self.session(home(ino)).call(LEASE, record(0x28, struct.pack("<Q16xIB3x", ino,
                                                                                1, 1)))
        return struct.unpack_from("<I8xI", first(reply, STATE), 104)

    def pages(self, directory, room=1 << 16):
        cookie, end = 0, False
        while not end:
            shards = self.shards(directory)
            reply, bulk = self.session(shards[(cookie >> 31) * len(shards) >> 32]).call(
                READDIR, record(LISTING, struct.pack("<QQ8x", directory, cookie)), room=room)
            cookie, end = struct.unpack_from("<QI", first(reply, LISTING), 8)
            yield [(name, struct.unpack_from("<Q", fixed)[0]) for fixed, name in each(bulk, DIRENT)]

    def list(self, directory):
        return sorted(entry for page in self.pages(directory) for entry in page)

    def create(self, directory, name, mode=S_IFREG | 0o666, more=b""):
        return self.ask_holder(directory, BATCH,
                               lambda session: session.creation(directory, name, mode, more))

    def create_many(self, directory, names):
        """In one batch, which a split cuts short."""
        session = self.session(home(directory))
        session.call(BATCH, bulk=b"".join(session.creation(directory, name, S_IFREG)
                                          for name in names))

    def mkdir(self, directory, name, index=ANY, count=0):
        count = count or int(index != ANY)
        return self.create(directory, name, S_IFDIR | 0o777,
                           record(0x3b, struct.pack("<HH4x", count, index)))

    def link(self, ino, directory, name):
        self.change(directory, 0x101, struct.pack("<QQ24x", directory, ino), name)

    def unlink(self, directory, name, is_dir=False):
        self.change(directory, 0x102, struct.pack("<Q24xI4x", directory, is_dir), name)

    def rename(self, old_directory, old, directory, new, flags=0):
        checked = self.lookup(old_directory, old), flags and self.lookup(directory, new)
        self.change(old_directory, 0x103, struct.pack("<QQQQ16xII", old_directory, directory,
                                                      *checked, flags, len(old)), old + new)

    def chmod(self, ino, mode):
        self.ask(home(ino), BATCH, record(0x104, struct.pack("<Q48xII8x", ino, 1, mode)))

    def split(self, ino, count=ANY):
        self.ask(home(ino), BATCH, record(0x10d, struct.pack("<Q16xHH12x", ino, count, ANY)))
