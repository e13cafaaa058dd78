# SPDX-License-Identifier: GPL-2.0-or-later
"""Private Weft clusters in QEMU guests."""

from pathlib import Path

TOP = Path(__file__).resolve().parents[3]


class RigError(Exception):
    """The run has failed, whatever its command says."""

    status = 125


class Timeout(RigError):
    status = 124
