# SPDX-License-Identifier: GPL-2.0-or-later
"""What a replica's directory holds, read without Weft, so that replicas can be compared."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

BLOCK = 4096


def digest(path: Path) -> str:
    """Of the size, and of the blocks that are not zeros. A huge hole takes no time."""
    found = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        size, offset = os.fstat(file.fileno()).st_size, 0
        while True:
            try:
                offset = os.lseek(file.fileno(), offset, os.SEEK_DATA) // BLOCK * BLOCK
            except OSError:
                return f"{size} {found.hexdigest()}"
            if (block := os.pread(file.fileno(), BLOCK, offset)).strip(b"\0"):
                found.update(b"%d:%s" % (offset, block))
            offset += BLOCK


def contents(directory: Path) -> dict[str, str]:
    """An OST's objects, ledger and fences, or an MDT's keys. Its weftd must have stopped."""
    if (directory / "ost").is_dir():
        top = directory / "ost"
        return {str(path.relative_to(top)): digest(path)
                for path in [top / "ledger", top / "fences", *top.glob("objects/*/*")]
                if path.suffix != ".sum"}
    return {f"{family} {key}": value for family in ("default", "data")
            for key, _, value in (line.partition(" : ") for line in subprocess.check_output(
                ["ldb", f"--db={directory}/mdt", f"--column_family={family}", "--hex", "scan"],
                text=True).splitlines())}


def differences(directories: list[Path]) -> list[str]:
    first, *others = map(contents, directories)
    return [f"{directory}: {name}" for directory, other in zip(directories[1:], others)
            for name in sorted(first.keys() | other.keys()) if first.get(name) != other.get(name)]


if __name__ == "__main__":
    found = differences([Path(word) for word in sys.argv[1:]])
    sys.exit("\n".join(found) if found else 0)
