# SPDX-License-Identifier: GPL-2.0-or-later
"""System calls that Python lacks, and other processes and users to make calls as."""

import contextlib
import ctypes
import errno
import os
import signal
import struct
import subprocess
import traceback

from cluster import TwoMountTest

AT_FDCWD = -100
libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def fallocate(fd, mode, offset, length):
    checked(libc.fallocate(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)))


def birth_time_ns(path):
    wanted, status = 0x800, ctypes.create_string_buffer(256)
    checked(libc.statx(AT_FDCWD, bytes(path), 0, wanted, status))
    assert struct.unpack_from("I", status)[0] & wanted, "statx gave no birth time"
    seconds, nanoseconds = struct.unpack_from("qI", status, 80)
    return seconds * 10**9 + nanoseconds


def handle_of(path):
    handle = ctypes.create_string_buffer(struct.pack("I", 8), 16)
    checked(libc.name_to_handle_at(AT_FDCWD, bytes(path), handle, ctypes.byref(ctypes.c_int()), 0))
    return handle.raw


def open_handle(mount, handle):
    top = os.open(mount, os.O_RDONLY)
    try:
        return checked(libc.open_by_handle_at(top, handle, os.O_RDONLY))
    finally:
        os.close(top)


def next_entries(fd, room=32768):
    """One getdents64 call, as (name, inode number, cookie of the entry after it)."""
    buffer = ctypes.create_string_buffer(room)
    size, at, entries = checked(libc.getdents64(fd, buffer, room)), 0, []
    data = buffer.raw
    while at < size:
        inode, cookie, length = struct.unpack_from("QqH", data, at)
        entries.append((data[at + 19:data.index(0, at + 19)], inode, cookie))
        at += length
    return entries


def remaining_entries(fd):
    while entries := next_entries(fd):
        yield from entries


@contextlib.contextmanager
def as_user(uid, groups=()):
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups([])


class Child:
    """Runs a function in a new process, which can tell this one how far it has come."""

    def __init__(self, function):
        self.news, tell = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                function(lambda: os.write(tell, b"."))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(tell)

    def wait_for_news(self):
        assert os.read(self.news, 1), "the child ended early"

    def wait(self):
        pid, self.pid = self.pid, None
        os.close(self.news)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def kill(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.wait()


class CallTest(TwoMountTest):
    def open(self, path, flags=os.O_RDWR | os.O_CREAT, mode=0o644):
        fd = os.open(path, flags, mode)
        self.addCleanup(os.close, fd)
        return fd

    def child(self, function):
        child = Child(function)
        self.addCleanup(child.kill)
        return child

    @contextlib.contextmanager
    def fails(self, code):
        with self.assertRaises(OSError) as caught:
            yield
        self.assertEqual(errno.errorcode[caught.exception.errno], errno.errorcode[code])

    def refused(self, words, *command, status=1, **options):
        result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                                stdin=subprocess.DEVNULL, **options)
        self.assertIn(words, result.stderr)
        self.assertEqual(result.returncode, status, result.stderr)
