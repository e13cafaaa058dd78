# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --weftd-args=--lease=3
# vm-full: --kernel debug --weftd-args=--lease=10
"""A crash at any moment leaves a prefix of a client's operations, with all that it had synced."""

import multiprocessing
import os
import random
import subprocess
import time
from itertools import islice

from cluster import FULL, TwoMountTest, noise, rig

DIRS = ["x", "y", "z"]


def history(seed):
    """Endless steps, each with the tree after it: a path's [mode, data], shared by its links."""
    chance, tree = random.Random(seed), {}
    for name in DIRS:
        tree[name] = None
        yield ("mkdir", name), tree
    while True:
        path, other = (f"{chance.choice(DIRS)}/{chance.randrange(12)}" for _ in range(2))
        kind = chance.choice(["append", "append", "truncate", "chmod", "unlink", "rename", "link"])
        file = tree.get(path)
        if chance.random() < 0.002:
            yield ("fsync", path if file else "."), tree
        elif not file:
            tree[path] = [0o600, b""]
            yield ("create", path), tree
        elif kind == "append" and len(file[1]) < 50000:
            data = noise(chance.random(), chance.randrange(1, 9000))
            file[1] += data
            yield (kind, path, data), tree
        elif kind == "truncate":
            file[1] = file[1][:chance.randrange(len(file[1]) + 1)]
            yield (kind, path, len(file[1])), tree
        elif kind == "chmod":
            file[0] = chance.randrange(0o1000)
            yield (kind, path, file[0]), tree
        elif kind == "unlink":
            del tree[path]
            yield (kind, path), tree
        elif kind == "rename" and tree.get(other) is not file:
            tree[other] = tree.pop(path)
            yield (kind, path, other), tree
        elif kind == "link" and other not in tree:
            tree[other] = file
            yield (kind, path, other), tree


def perform(kind, path, *arguments):
    flags = {"create": os.O_CREAT | os.O_EXCL, "append": os.O_WRONLY | os.O_APPEND, "fsync": 0}
    if kind not in flags:
        return getattr(os, kind)(path, *arguments)
    fd = os.open(path, flags[kind], 0o600)
    if kind == "append":
        os.write(fd, *arguments)
    elif kind == "fsync":
        os.fsync(fd)
    os.close(fd)


def work(top, seed, done, synced, stop):
    os.chdir(top)
    for step, _ in history(seed):
        if stop.value:
            return
        perform(*step)
        done.value += 1
        if step[0] == "fsync":
            synced.value = done.value


def read_tree(top):
    return {str(path.relative_to(top)):
            None if path.is_dir() else [path.stat().st_mode & 0o777, path.read_bytes()]
            for path in top.rglob("*")}


class Crash(TwoMountTest):
    def seeds(self):
        for seed in range(20 if FULL else 2):
            self.done, self.synced, self.stop = (multiprocessing.RawValue("l") for _ in range(3))
            (self.a / str(seed)).mkdir()
            os.sync()
            self.worker = multiprocessing.Process(
                target=work, args=(self.a / str(seed), seed, self.done, self.synced, self.stop))
            self.worker.start()
            while not self.synced.value and self.worker.is_alive():
                time.sleep(0.05)
            time.sleep(random.Random(seed).random() * 2)
            yield seed

    def kill_client(self):
        """An unmount that is killed gives up on the servers, as if the node had died."""
        self.assertTrue(self.worker.is_alive())
        self.worker.kill()
        self.worker.join()
        subprocess.run(["timeout", "-s", "KILL", "2", "umount", "-c", "/mnt/a"])

    def assert_prefix(self, seed, least):
        found = read_tree(self.b / str(seed))
        steps = islice(history(seed), least - 1, self.done.value + 1)
        self.assertTrue(any(tree == found for _, tree in steps),
                        f"seed {seed}: no prefix of {least} to {self.done.value} steps")

    def test_the_client_dies(self):
        for seed in self.seeds():
            rig("rail", "0", "down")
            self.kill_client()
            rig("rail", "0", "up")
            self.assert_prefix(seed, self.synced.value)
            rig("mount", "/mnt/a")

    def test_both_die(self):
        for seed in self.seeds():
            rig("kill")
            self.kill_client()
            rig("start")
            self.assert_prefix(seed, self.synced.value)
            rig("mount", "/mnt/a")

    def test_the_mdt_dies_and_nothing_is_lost(self):
        for seed in self.seeds():
            rig("restart", "--kill")
            time.sleep(1)
            self.stop.value = 1
            self.worker.join()
            self.assertEqual(self.worker.exitcode, 0)
            self.assert_prefix(seed, self.done.value)
