# SPDX-License-Identifier: GPL-2.0-or-later
# vm: --kernel 6.12 --weftd-args=--lease=3
# vm-full: --kernel debug --weftd-args=--lease=10
"""A crash at any moment leaves a prefix of a client's operations, with all that it had synced.

spread_test.py runs these on several MDTs, where each has a prefix of its own.
"""

import multiprocessing
import os
import random
import subprocess
import time
from itertools import count, islice

from cluster import FULL, TwoMountTest, mdt_of, noise, rig, run

DIRS = ["x", "y", "z"]
NEW_FILE = [0o600, b""]


def history(seed):
    """Endless steps, each with the tree after it: a path's [mode, data, number of its birth].

    Links share one list.
    """
    chance, tree, births = random.Random(seed), {}, count()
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
            tree[path] = [*NEW_FILE, next(births)]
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


def work(top, seed, done, synced, stop, homes):
    os.chdir(top)
    for step, tree in history(seed):
        if stop.value:
            return
        perform(*step)
        if step[0] == "create" and homes:
            homes[tree[step[1]][2]] = mdt_of(step[1])
        done.value += 1
        if step[0] == "fsync":
            synced.value = done.value


def read_tree(top):
    return {str(path.relative_to(top)):
            None if path.is_dir() else [path.stat().st_mode & 0o777, path.read_bytes()]
            for path in top.rglob("*")}


class Crash(TwoMountTest):
    runs = 20 if FULL else 2

    def seeds(self):
        for seed in range(self.runs):
            self.homes = None if os.environ["WEFT_MDTS"] == "1" else multiprocessing.RawArray(
                "b", b"\x7f" * 100000)
            self.done, self.synced, self.stop = (multiprocessing.RawValue("l") for _ in range(3))
            (self.a / str(seed)).mkdir()
            os.sync()
            self.worker = multiprocessing.Process(
                target=work,
                args=(self.a / str(seed), seed, self.done, self.synced, self.stop, self.homes))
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
        top = self.b / str(seed)
        found = read_tree(top)

        def assert_any(is_found, where):
            steps = islice(history(seed), least - 1, self.done.value + 1)
            self.assertTrue(any(is_found(tree) for _, tree in steps),
                            f"seed {seed}: {where} no prefix of {least} to {self.done.value} steps")

        def has_share(tree):
            """A create in a split directory may overtake the data of the files before it."""
            share = {path: file[:2] for path, file in tree.items()
                     if file and self.homes[file[2]] == mdt}
            overtakers = {path: NEW_FILE for path in here if may_overtake}
            return here == overtakers | share

        if not self.homes:
            return assert_any(lambda tree: found == {path: file and file[:2]
                                                     for path, file in tree.items()}, "there is")
        may_overtake = least < self.done.value
        self.assertEqual(sorted(path for path in found if not found[path]), DIRS)
        for mdt in range(int(os.environ["WEFT_MDTS"])):
            here = {path: file for path, file in found.items()
                    if file and mdt_of(top / path) == mdt}
            assert_any(has_share, f"MDT {mdt} has")
        run("weftctl", "check")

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
