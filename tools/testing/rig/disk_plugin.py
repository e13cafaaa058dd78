# SPDX-License-Identifier: GPL-2.0-or-later
"""An nbdkit plugin: a disk with a speed, a time to sync, and a cache that a power cut loses.

It follows the file `settings`: MiB/s (0 for no limit), milliseconds, and the cuts so far.
While the file `broken` exists, writes and syncs fail.
"""

import builtins
import errno
import os
import random
import threading
import time

import nbdkit  # type: ignore[import]

API_VERSION = 2
BLOCK = 4096
CACHE_BLOCKS = 16384
SLACK_S = 0.02  # so that the gaps between requests cost nothing


class Disk:
    def __init__(self) -> None:
        self.fd = -1
        self.settings = self.broken = ""
        self.rate = self.sync_s = self.busy_until = 0.0
        self.lock = threading.Lock()  # never held while it sleeps
        self.cuts = 0
        self.before: dict[int, bytes] = {}  # of each block that is not synced

    def follow_settings(self) -> None:
        with builtins.open(self.settings) as file:
            rate, sync_ms, cuts = file.read().split()
        self.rate, self.sync_s = float(rate) * 2**20, float(sync_ms) / 1000
        if int(cuts) != self.cuts:
            self.cuts = int(cuts)
            self.lose_cache()

    def lose_cache(self) -> None:
        """Every other time a part of it had reached the medium, in no order."""
        chance = random.Random(self.cuts)
        for block, data in self.before.items():
            if self.cuts % 2 or chance.random() < 0.5:
                os.pwrite(self.fd, data, block * BLOCK)
        self.before.clear()

    def fail_if_broken(self) -> None:
        if os.path.exists(self.broken):
            raise OSError(errno.EIO, "the disk is broken")

    def transfer(self, size: int) -> None:
        with self.lock:
            self.follow_settings()
            now = time.monotonic()
            self.busy_until = max(self.busy_until, now - SLACK_S) + (self.rate and size / self.rate)
            wait = self.busy_until - now
        if wait > 0:
            time.sleep(wait)


disk = Disk()


def config(key: str, value: str) -> None:
    if key == "file":
        disk.fd = os.open(value, os.O_RDWR)
    else:
        setattr(disk, key, value)


def thread_model() -> int:
    return int(nbdkit.THREAD_MODEL_PARALLEL)


def open(readonly: bool) -> int:
    return 1


def get_size(handle: int) -> int:
    return os.fstat(disk.fd).st_size


def pread(handle: int, buffer: memoryview, offset: int, flags: int) -> None:
    disk.transfer(len(buffer))
    os.preadv(disk.fd, [buffer], offset)


def pwrite(handle: int, buffer: memoryview, offset: int, flags: int) -> None:
    disk.fail_if_broken()
    disk.transfer(len(buffer))
    with disk.lock:
        if len(disk.before) > CACHE_BLOCKS:
            disk.before.clear()
        for block in range(offset // BLOCK, (offset + len(buffer) - 1) // BLOCK + 1):
            if block not in disk.before:
                disk.before[block] = os.pread(disk.fd, BLOCK, block * BLOCK)
        os.pwrite(disk.fd, buffer, offset)


def flush(handle: int, flags: int) -> None:
    disk.fail_if_broken()
    disk.transfer(0)
    time.sleep(disk.sync_s)
    with disk.lock:
        disk.before.clear()
