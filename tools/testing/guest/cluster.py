# SPDX-License-Identifier: GPL-2.0-or-later
"""What tests in a guest share: the rig's commands, and a directory seen through both mounts."""

import json
import os
import random
import subprocess
import time
import unittest
from contextlib import contextmanager
from pathlib import Path

MIB = 1 << 20
FULL = "WEFT_FULL" in os.environ


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options).stdout


def rig(*arguments):
    return run("rig", *arguments)


def weftctl(*arguments, status=0):
    result = subprocess.run(["weftctl", *map(str, arguments), "--json"], stdout=subprocess.PIPE)
    assert result.returncode == status, result
    return json.loads(result.stdout)


def remount():
    rig("umount")
    rig("mount")


def kill_and_start(ports):
    rig("kill", *ports)
    rig("start")


def mdt_of(path):
    return os.stat(path).st_ino >> 48


def shards_of(directory):
    return json.loads(run("weft", "getdirstripe", "--json", directory))[0]["mdts"]


def drop_caches():
    Path("/proc/sys/vm/drop_caches").write_text("3")


def noise(seed, size):
    """Bytes that repeat with a period that no page or stripe shares."""
    block = random.Random(seed).randbytes(min(size, 65521))
    return (block * (size // 65521 + 1))[:size]


def write_synced(path, data):
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def on_server(script, *arguments):
    return run("on", "server", "sh", "-c", f'cd "$WEFT_STORE" && {script}', "sh", *arguments)


class DataTest(unittest.TestCase):
    @contextmanager
    def assert_fails(self, code):
        with self.assertRaises(OSError) as caught:
            yield
        self.assertEqual(caught.exception.errno, code)

    def assert_holds(self, path, expected):
        found = Path(path).read_bytes()
        if found != expected:
            same = len(os.path.commonprefix([found, expected]))
            self.fail(f"{path} has {len(found)} bytes of {len(expected)}, and differs at {same}")


class TwoMountTest(DataTest):
    """self.a and self.b are one new directory."""

    def setUp(self):
        self.a, self.b = Path("/mnt/a", self.id()), Path("/mnt/b", self.id())
        self.make_top()
        self.addCleanup(run, "rm", "-r", self.a)

    def make_top(self):
        self.a.mkdir()


def rails():
    """Of every peer of every mount."""
    shown = json.loads(run("weftctl", "net", "show", "--json"))
    return [rail for peer in shown["peers"] for rail in peer["rails"]]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(0.1)


def start_fio(directory, mebibytes):
    """Writes, then reads and verifies, with many requests in flight."""
    return subprocess.Popen(
        ["fio", "--name=load", f"--directory={directory}", f"--size={mebibytes}m", "--bs=1m",
         "--rw=write", "--ioengine=libaio", "--iodepth=8", "--direct=1", "--verify=crc32c",
         "--verify_fatal=1", "--verify_state_save=0", "--fallocate=none", "--output-format=json"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
