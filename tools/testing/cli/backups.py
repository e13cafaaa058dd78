# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads and writes backups, so that a test can have any metadata that it likes."""

import ctypes
import hashlib
import stat
import struct

HEADER, MGT, MDT, ROOT = 104, 1 << 16, 2 << 16, 1
HAS_XATTRS, INLINE = 0x4, 0x8


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, fixed, tail=b""):
    return struct.pack("<HHI", kind, len(fixed), len(tail)) + fixed + padded(tail)


def key(kind, *numbers):
    return kind.encode() + b"".join(number.to_bytes(8) for number in numbers)


class Backup:
    """`entries` has each target's keys and values. Those in `twice` are written twice."""

    def __init__(self, data):
        at = HEADER + 24 * struct.unpack_from("<I", data, 12)[0]
        self.header, self.entries, self.twice = data[:at], {}, []
        while (chunk := struct.unpack_from("<II", data, at))[0]:
            at, end = at + 8, at + 8 + chunk[1]
            entries = self.entries.setdefault(chunk[0], {})
            while at < end:
                size, _, key_size = struct.unpack_from("<III", data, at + 4)
                tail = data[at + 16:at + 16 + size]
                entries[tail[:key_size]] = tail[key_size + -key_size % 8:]
                at += 16 + len(padded(tail))
        self.mdt = self.entries[MDT]

    def on(self, index):
        """What is put goes to that MDT from now on."""
        self.mdt = self.entries[MDT + index]
        return self

    def __bytes__(self):
        data = self.header
        for target, entries in self.entries.items():
            names = [*entries, *(self.twice if target == MDT else [])]
            for at in range(0, len(names), 4096):
                chunk = b"".join(record(0x34, struct.pack("<II", name[:1] == b"B", len(name)),
                                        padded(name) + entries[name])
                                 for name in names[at:at + 4096])
                data += struct.pack("<II", target, len(chunk)) + chunk
        data += bytes(8)
        return data + hashlib.sha256(data).digest()

    def put_inode(self, ino, mode, nlink, parent=0, entries=0, flags=0, size=0, on_ost=False,
                  shards=()):
        component = struct.pack("<QQIHHIHBBII", 0, 2**64 - 1, 1 << 20, 1, 0xffff, 1, 0, 1, on_ost,
                                0, 0)
        layout = record(0x03, component, struct.pack("<HH", 0, 1) * on_ost)
        fixed = struct.pack("<QQQIIQQQ64xIIIIIIII", parent, entries, 0, 1, 0, ino, size,
                            8 * bool(size), mode, 0, 0, nlink, 0, 0, 0, flags)
        self.mdt[key("I", ino)] = record(0x8001, fixed, layout * stat.S_ISREG(mode))
        if shards:
            self.mdt[key("I", ino)] += record(0x52, bytes(40),
                                              struct.pack(f"<{len(shards)}H", *shards))

    def name_key(self, directory, name):
        hashed = ctypes.c_uint64()
        ctypes.CDLL("libsodium.so.23").crypto_shorthash_siphash24(
            ctypes.byref(hashed), name, ctypes.c_uint64(len(name)), self.mdt[key("A", 0)][64:80])
        return key("N", directory, hashed.value >> 1)

    def put_name(self, directory, name, ino, kind):
        place = self.name_key(directory, name)
        fixed = struct.pack("<QQII", ino, int.from_bytes(place[9:]), kind, 0)
        self.mdt[place] = record(0x2a, fixed, name)
