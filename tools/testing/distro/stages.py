# SPDX-License-Identifier: GPL-2.0-or-later
"""What the stages of `make test-packages` share."""

import subprocess
from pathlib import Path

from rig import TOP

HERE = TOP / "tools/testing/distro"
WORK = TOP / "build/test-packages"
CLONE, ROOT = WORK / "clone", WORK / "root"
PACKAGES = ["weft-client", "weft-dkms", "weft-server"]
LIMIT_S = 1800


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=LIMIT_S)
    if result.returncode:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout[-6000:]}")
    return result.stdout


def in_clone(script: str) -> str:
    return run("env", "-C", CLONE, "bash", "-ec", script)


def in_root(script: str) -> str:
    return run(HERE / "enter", ROOT, "bash", "-ec", script)


def release(series: str) -> str:
    kernel, = (ROOT / "boot").glob(f"vmlinuz-{series}.*")
    return kernel.name.removeprefix("vmlinuz-")
