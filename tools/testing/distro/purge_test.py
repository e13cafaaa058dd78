# SPDX-License-Identifier: GPL-2.0-or-later
"""Purges all three packages in the chroot. DKMS would need minutes for that in the guest."""

import unittest

from stages import PACKAGES, in_root


class Purge(unittest.TestCase):
    def test_only_the_administrators_files_stay(self) -> None:
        in_root("""weftctl keygen /etc/weft/kept.key
                   weftctl format --fs kept --mgt --mdt /srv/kept
                   echo 'target = /srv/kept' >/etc/weft/kept.conf
                   systemctl enable weftd@kept""")
        sums = "find /srv /etc/weft -type f -exec sha256sum {} + | sort"
        before = in_root(sums)
        self.assertIn("/srv/kept/weft.label", before)
        in_root(f"apt-get purge {' '.join(PACKAGES)}")
        self.assertEqual(in_root(sums), before)
        self.assertEqual(in_root("find /etc /usr /var/lib/dkms /var/lib/systemd -name '*weft*'"),
                         "/etc/weft\n")
