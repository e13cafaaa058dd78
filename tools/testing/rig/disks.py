# SPDX-License-Identifier: GPL-2.0-or-later
"""The server guest's disks, each an image that nbdkit serves on the namespace's loopback."""

import subprocess
from pathlib import Path

from .node import FIRST_DISK_PORT, Node

MAKERS = {"ext4": ["mkfs.ext4", "-q", "-E", "assume_storage_prezeroed=1"],
          "xfs": ["mkfs.xfs", "-q"]}
SIZE = 2 << 30


def disk_list(text: str) -> list[tuple[str, str]]:
    """meta,ost0:xfs names the targets, and their filesystems unless those are ext4."""
    disks = [(name, kind or "ext4") for name, _, kind in
             (word.partition(":") for word in text.split(","))]
    if any(kind not in MAKERS for _, kind in disks):
        raise ValueError(text)
    return disks


def start_disks(disks: list[tuple[str, str]], logs: Path, env: dict[str, str]) -> list[Node]:
    (logs / "store").mkdir()
    (logs / "disk-settings").write_text("0 0 0\n")
    nodes = []
    for number, (name, kind) in enumerate(disks):
        image, ready = logs / "store" / name, logs / "store" / f"{name}.pid"
        with image.open("wb") as file:
            file.truncate(SIZE)
        subprocess.run([*MAKERS[kind], image], check=True, stdout=subprocess.DEVNULL)
        nodes.append(Node(f"disk-{name}", logs, [
            "nbdkit", "-f", "-i", "127.0.0.1", "-p", str(FIRST_DISK_PORT + number), "-P",
            str(ready), "python", str(Path(__file__).with_name("disk_plugin.py")),
            f"file={image}", f"settings={logs}/disk-settings",
            f"broken={logs}/broken-{name}"], env))
    return nodes


def are_ready(disks: list[tuple[str, str]], logs: Path) -> bool:
    return all((logs / "store" / f"{name}.pid").exists() for name, _ in disks)
