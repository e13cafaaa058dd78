# SPDX-License-Identifier: GPL-2.0-or-later
"""The examples of the README and the manual, for tests that run them as written."""

import re
import textwrap

from . import TOP


def example(document: str, words: str) -> str:
    """The one literal block that has these words, in README or in a page of Documentation/."""
    path = TOP / ("README" if document == "README" else f"Documentation/{document}.rst")
    blocks = re.findall(r"::\n\n((?: {4}.*\n+)+)", path.read_text())
    found = [textwrap.dedent(block).strip() + "\n" for block in blocks if words in block]
    if len(found) != 1:
        raise LookupError(f"{len(found)} examples in {path} have '{words}'")
    return found[0]
