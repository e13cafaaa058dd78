# SPDX-License-Identifier: GPL-2.0-or-later
"""Enough of a client to open a session, change names and move data, without a kernel."""

import hmac
import os
import socket
import struct
from stat import S_IFDIR

from backups import MDT, ROOT, record
from daemons import PATIENCE

OST0 = 3 << 16
HELLO, PROOF, REFUSAL, REQUEST, REPLY = 1, 3, 5, 6, 7
BULK_OUT, BULK_IN = 2, 4
STATFS, SESSION, GET_INOS, LOOKUP, BATCH, READ, WRITE = 0x01, 0x20, 0x23, 0x24, 0x2a, 0x40, 0x41
OPEN, CLOSE = 1, 4
FRAME = struct.Struct("<BBHIIQIIIIQ")


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82f63b78 * (crc & 1)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc = CRC_TABLE[crc & 0xff ^ byte] ^ crc >> 8
    return crc ^ 0xffffffff


def records(data):
    """The fixed part of the first record of each type."""
    found = {}
    while data:
        kind, fixed, tail = struct.unpack_from("<HHI", data)
        found.setdefault(kind, data[8:8 + fixed])
        data = data[8 + fixed + tail + -tail % 8:]
    return found


def check(error):
    if error:
        raise OSError(error, os.strerror(error))


class Client:
    """One connection. It answers no recall, so only one at a time may have a session."""

    def __init__(self, address, key, job=b"", uid=0, source="127.0.0.1"):
        host, port = address.removesuffix("@tcp").split(":")
        self.socket = socket.create_connection((host, port), PATIENCE, (source, 0))
        self.job, self.uid, self.seq, self.next_ino = job, uid, 0, 0
        self.session = int.from_bytes(os.urandom(8))
        no_bulk_crc = 1
        hello = struct.pack("<4sHHQII48s32s", b"WEFT", 1, 1, 0, no_bulk_crc, 0, os.urandom(48),
                            b"scratch")
        self.send(HELLO, hello)
        greetings = hello + self.receive()[2]
        self.send(PROOF, hmac.digest(bytes.fromhex(key), b"weft client" + greetings, "sha256"))
        if (answer := self.receive())[0] == REFUSAL:
            self.socket.close()
            check(answer[1])

    def send(self, kind, body, opcode=0, target=0, bulk=b"", room=0):
        self.seq += 1
        frame = FRAME.pack(kind, BULK_OUT if bulk else BULK_IN if room else 0, opcode, len(body),
                           crc32c(body), self.seq * (kind == REQUEST), target, len(bulk) + room, 0,
                           0, 0)
        self.socket.sendall(struct.pack("<I", crc32c(frame)) + frame + body + bulk)

    def take(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def receive(self):
        kind, _, _, size, _, _, status, bulk_size, *_ = FRAME.unpack(self.take(48)[4:])
        return kind, status, self.take(size), self.take(bulk_size)

    def submit(self, target, opcode, body=b"", **bulk):
        caller = record(0x01, struct.pack("<QQHHIII", self.session, self.seq, 0, 0, 0, self.uid, 0),
                        self.job)
        self.send(REQUEST, caller + body, opcode, target, **bulk)

    def answer(self):
        """The reply's records and its bulk. Its error, or that in its RESULT, is raised."""
        while (frame := self.receive())[0] != REPLY:
            pass
        found = records(frame[2])
        check(frame[1] or struct.unpack_from("<I", found.get(0x26, bytes(20)), 16)[0])
        return found, frame[3]

    def call(self, *request, **bulk):
        self.submit(*request, **bulk)
        return self.answer()

    def tell(self, verb):
        knows_scopes = 1
        self.call(MDT, SESSION, record(0x20, struct.pack("<IIQ", verb, knows_scopes, 0), b"node1"))

    def __enter__(self):
        self.tell(OPEN)
        self.next_ino, = struct.unpack_from("<Q", self.call(MDT, GET_INOS)[0][0x24])
        return self

    def __exit__(self, *error):
        self.tell(CLOSE)

    def creation(self, directory, name, mode):
        self.next_ino += 1
        return record(0x100, struct.pack("<QQ16xIII12xH6x", directory, self.next_ino - 1, mode,
                                         self.uid, self.uid, len(name)), name)

    def create(self, name, directory=ROOT, mode=S_IFDIR | 0o777):
        self.call(MDT, BATCH, self.creation(directory, name, mode))
        return self.next_ino - 1

    def create_many(self, names):
        self.call(MDT, BATCH, bulk=b"".join(self.creation(ROOT, name, S_IFDIR) for name in names))

    def unlink(self, name, ino, directory=ROOT):
        self.call(MDT, BATCH, record(0x102, struct.pack("<QQ24x", directory, ino), name))

    def rename(self, ino, old_directory, old, directory, new):
        self.call(MDT, BATCH, record(0x103, struct.pack("<QQQ28xI", old_directory, directory, ino,
                                                        len(old)), old + new))

    def chmod(self, ino, mode):
        self.call(MDT, BATCH, record(0x104, struct.pack("<Q48xII8x", ino, 1, mode)))

    def capability(self, name, directory):
        """Of what has that name, as a record."""
        state = self.call(MDT, LOOKUP, record(0x27, struct.pack("<Q8x", directory), name))[0][0x25]
        return record(0x05, state[16:24] + state[136:144])

    @staticmethod
    def extent(ino, size):
        return record(0x40, struct.pack("<QI12xQ16x", ino, 1, size))

    def write(self, ino, data, capability=b""):
        self.call(OST0, WRITE, self.extent(ino, len(data)) + capability, bulk=data)

    def read(self, ino, size, capability=b""):
        return self.call(OST0, READ, self.extent(ino, size) + capability, room=size)[1]
