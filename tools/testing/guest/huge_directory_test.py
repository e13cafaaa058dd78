# SPDX-License-Identifier: GPL-2.0-or-later
# vm-full: --kernel 6.12 --timeout 7200
"""A directory of a million entries."""

import os
import unittest

from calls import next_entries, remaining_entries
from cluster import rig

ENTRIES = 1000000
LINKS = 1000  # to each file, since a link is the cheapest way to make a name


class HugeDirectory(unittest.TestCase):
    def test_every_entry_is_listed_once(self):
        os.mkdir("/mnt/a/huge")
        writer, reader = (os.open(f"/mnt/{mount}/huge", os.O_RDONLY) for mount in "ab")
        self.addCleanup(os.close, writer)
        self.addCleanup(os.close, reader)
        for n in range(ENTRIES):
            if n % LINKS:
                os.link(str(n - n % LINKS), str(n), src_dir_fd=writer, dst_dir_fd=writer)
            else:
                os.mknod(str(n), dir_fd=writer)

        before = int(rig("requests", "/mnt/b"))
        entries = list(remaining_entries(reader))
        self.assertLess(int(rig("requests", "/mnt/b")) - before, ENTRIES / 100)
        self.assertEqual(len(entries), ENTRIES + 2)
        self.assertEqual(sum(name.isdigit() for name in {name for name, _, _ in entries}), ENTRIES)
        for place in range(0, ENTRIES, 99991):
            os.lseek(writer, entries[place][2], os.SEEK_SET)
            self.assertEqual(next_entries(writer)[0], entries[place + 1])
