# SPDX-License-Identifier: GPL-2.0-or-later
"""weftctl key: rotation, and what the servers let a restricted key do."""

import signal
from errno import EACCES, EKEYREJECTED, EPERM, EROFS, ESTALE
from stat import S_IFREG

from backups import MDT, MGT, ROOT
from cluster import HOSTILE, SHOWN, ClusterTest, only_in_full
from wire import STATFS

FILE = S_IFREG | 0o644


class Keys(ClusterTest):
    def names(self, **key):
        return [row["name"] for row in self.json("key list", **key)]

    def test_rotation(self):
        other = self.add_server()
        old = self.client()
        self.add_key("next")
        self.refuses_all(
            (1, "itself uses key original", "key remove original"),
            (1, "already there, as key next", "key add again next.key"),
            (1, "no key 'last'", "key remove last"),
            (1, "cannot read the key absent", "key add a absent"),
            (2, "letters, digits", "key add a/b next.key"))
        old.call(MDT, STATFS)
        self.ctl("key remove original", key="next")
        self.assertRaises(ConnectionError, old.call, MDT, STATFS)
        for server in self.mgs, other:
            self.denied(EKEYREJECTED, self.client, server=server)
        # The other weftd was started with the key that has gone, and still follows.
        self.add_key("last", key="next")
        self.client("last", other)
        self.ctl("key remove last", key="next")
        self.denied(EKEYREJECTED, self.client, "last", other)
        self.assertEqual(self.names(key="next"), ["next"])

    def test_restricted_keys(self):
        with self.client() as root:
            lab = root.create(HOSTILE)
            inside, outside = root.create(b"in", lab, FILE), root.create(b"out", ROOT, FILE)
            root.write(outside, b"secret")
        self.add_key("lab", "--subdir", b"/./" + HOSTILE + b"/")
        self.add_key("guests", "--read-only")
        self.add_key("desks", "--root-squash")
        self.assertEqual(self.table("key list")[1:], [
            ["original", "yes", "yes", "no", "no", "-"],
            ["lab", "no", "no", "no", "no", f"/./{SHOWN}/"],
            ["guests", "no", "no", "yes", "no", "-"], ["desks", "no", "no", "no", "yes", "-"]])
        self.assertEqual(self.json("key list lab.key")[0]["inode"], lab)
        self.refuses(1, "has no directory '/out'", "key add --subdir /out x", self.spare())
        self.refuses(1, "only a full key administers", "key list", key="lab")

        with self.client("lab") as client:
            capability = client.capability(b"in", lab)
            client.write(inside, b"data", capability)
            self.assertEqual(client.read(inside, 4, capability), b"data")
            self.denied(EACCES, client.read, inside, 4)
            self.denied(EACCES, client.read, outside, 6, capability)
            self.denied(ESTALE, client.capability, b"out", ROOT)
            self.denied(ESTALE, client.capability, b"..", lab)
            for target, opcode in [(MGT, 0x03), (MGT, 0x11), (MGT, 0x12), (MGT, 0x13), (MDT, 0x32),
                                   (MDT, 0x33), (MDT, 0x34), (MDT, 0x35)]:
                self.denied(EPERM, client.call, target, opcode)
        with self.client("guests") as client:
            self.assertEqual(client.read(outside, 6), b"secret")
            self.denied(EACCES, client.write, outside, b"x")
            self.denied(EROFS, client.create, b"new", lab)
        with self.client("desks", uid=1000) as client:
            client.create(b"new", lab)
            self.denied(EPERM, client.chmod, outside, 0o666)
            self.denied(EACCES, client.write, outside, b"x", client.capability(b"out", ROOT))

    def spare(self):
        self.new_key("spare")
        return "spare.key"

    @only_in_full
    def test_no_command_administers_with_a_restricted_key(self):
        self.add_key("guests", "--read-only")
        for line in ["pool new a", "limit set --job a --ops 1", f"key add a {self.spare()}",
                     "key remove original", "changelog on", "changelog read", "top --total",
                     "clients", "locks", "evict a", "backup saved"]:
            self.refuses(1, "only a full key administers", line, key="guests")
        self.assertIn("MDT0", self.ctl("status", key="guests"))
        self.format_ost("d1", mgs=self.mgs.address)
        self.fails(1, "a server needs a full one", "weftd", "--key", "guests.key", "--listen",
                   "127.0.0.1:0", "d1")

    @only_in_full
    def test_more_errors(self):
        self.add_key("next")
        self.refuses_all(
            (1, "already is a key next", "key add next", self.spare()),
            (1, "is no key of scratch", "key list spare.key"),
            (1, "has no directory", "key add a spare.key --subdir /absent"),
            (1, "has no directory", "key add a spare.key --subdir .."),
            (2, "--subdir needs a path", "key add a spare.key --subdir="),
            (2, "a name and a file", "key add a"), (2, "one name", "key remove"))
        self.assertEqual(self.names(), ["original", "next"])

    @only_in_full
    def test_a_server_that_is_down(self):
        self.add_server().stop()
        self.new_key("next")
        self.refuses(3, "saved, but the server of OST1", "key add next next.key")
        self.refuses(1, "may still need this key", "key remove original", key="next")
        self.refuses(3, "has not confirmed", "key remove --force original", key="next")
        self.fails(1, "the server has another key", "weftd", "--key", "scratch.key", "--listen",
                   "127.0.0.1:0", "d1")
        self.client("next", self.start("--key", "next.key", "d1"))

    @only_in_full
    def test_a_server_that_sleeps_through_the_removal_of_its_key(self):
        other = self.add_server()
        self.add_key("next")
        other.process.send_signal(signal.SIGSTOP)
        self.addCleanup(other.process.send_signal, signal.SIGCONT)
        # The first answers the question that it had asked, and so it misses the second.
        self.refuses(3, "has not confirmed", "limit set --job a --ops 1 --timeout 2")
        self.refuses(3, "has not confirmed", "key remove --force original --timeout 2", key="next")
        other.process.send_signal(signal.SIGCONT)
        self.ctl("limit remove --job a", key="next")
        self.denied(EKEYREJECTED, self.client, server=other)

    @only_in_full
    def test_the_mgs_refuses_to_start_with_a_key_that_is_not_listed(self):
        self.add_key("next")
        self.ctl("key remove original", key="next")
        self.mgs.stop()
        self.fails(1, "not one of the filesystem's full keys", "weftd", "--key", "scratch.key",
                   "--listen", "127.0.0.1:0", "meta")
        self.restart("--forget-keys")
        self.denied(EKEYREJECTED, self.client, "next")
        self.ctl("key add fresh scratch.key")
        self.restart()
        self.assertEqual(self.names(), ["fresh"])
