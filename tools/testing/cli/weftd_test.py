# SPDX-License-Identifier: GPL-2.0-or-later
"""weftd: starting, joining a filesystem, and refusing what is not its own."""

import ctypes
import errno
import hashlib
import shutil
import signal
import socket
import struct

from daemons import PATIENCE, ServerTest

ALL_UP = {"MGT": True, "MDT0": True, "OST0": True}


def forbid_io_uring():
    """As a container's seccomp profile does. io_uring_setup is 425 on every architecture."""
    load, jump_if_equal, answer, with_errno, allow = 0x20, 0x15, 0x06, 0x50000, 0x7fff0000
    rules = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in [
        (load, 0, 0, 0), (jump_if_equal, 0, 1, 425), (answer, 0, 0, with_errno | errno.EPERM),
        (answer, 0, 0, allow)]))
    no_new_privileges, set_seccomp, with_filter = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    assert not prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    assert not prctl(set_seccomp, with_filter, struct.pack("HP", 4, ctypes.addressof(rules)))


class Weftd(ServerTest):
    def setUp(self):
        super().setUp()
        self.format_meta()

    def refuses(self, words, *arguments, status=1):
        output = self.fails(status, words, "weftd", "--key", "scratch.key", "--listen",
                            "127.0.0.1:0", *arguments)
        self.assertEqual(output, "")

    def test_indices_last_whatever_the_order_of_directories(self):
        self.format_ost("a")
        self.format_ost("b", "--index", "0")
        daemon = self.start("a", "b", "meta")
        self.assertEqual(daemon.targets, "MGT MDT0 OST1 OST0")
        daemon.stop(signal.SIGKILL)
        daemon = self.start("meta", "b", "a")
        self.assertEqual(daemon.targets, "MGT MDT0 OST0 OST1")
        self.assertEqual(self.targets(daemon), ALL_UP | {"OST1": True})
        daemon.stop(signal.SIGINT)

    def test_an_ost_joins_leaves_and_returns_on_another_port(self):
        mgs = self.start("meta")
        self.format_ost("d0", mgs=mgs.address)
        ost = self.start("d0")
        self.assertEqual(self.targets(mgs), ALL_UP)
        ost.stop()
        self.assertEqual(self.targets(mgs), ALL_UP | {"OST0": False})
        ost = self.start("d0", listen="127.0.0.2:0")
        self.assertEqual(self.status(mgs)["targets"][2]["addresses"], [ost.address])
        self.assertEqual(self.targets(mgs), ALL_UP)

    def test_an_ost_waits_for_the_mgs(self):
        mgs = self.start("meta")
        mgs.stop()
        self.format_ost("d0", mgs=mgs.address)
        ost = self.launch("d0", listen="127.0.0.2:0")
        ost.says("waiting for the MGS at .*connection refused")
        ost.stop()
        ost = self.launch("d0", listen="127.0.0.2:0")
        ost.says("waiting for the MGS")
        mgs = self.start("meta", listen=mgs.address)
        ost.ready()
        self.assertEqual(self.targets(mgs), ALL_UP)

    def test_each_kind_in_a_daemon_of_its_own_and_a_moved_mgs(self):
        self.weftctl("format", "--fs", "scratch", "--mgt", "mgt")
        self.weftctl("format", "--fs", "scratch", "--mdt", "--mgs", "127.0.0.1:1", "mdt")
        self.format_ost("d0")
        mgs = self.start("mgt")
        self.assertEqual(self.status(mgs)["error"], "no MDT has registered")
        self.weftctl("format", "--fs", "scratch", "--mdt", "--index=1", "--mgs", mgs.address, "m1")
        self.start("m1")
        self.assertEqual(self.status(mgs).get("error"), "MDT0 has not registered")
        self.start("--mgs", mgs.address, "mdt")
        ost = self.start("--mgs", mgs.address, "d0")
        self.assertEqual(self.targets(mgs), ALL_UP | {"MDT1": True})
        self.format_ost("d1", mgs=ost.address)
        self.refuses("the weftd there has no MGT", "d1")

    def test_without_io_uring(self):
        self.format_ost("d0")
        daemon = self.start("meta", "d0", preexec_fn=forbid_io_uring)
        daemon.says(r"OST0: no io_uring \(Operation not permitted\)")
        self.assertEqual(self.targets(daemon), ALL_UP)

    def test_junk_closes_one_connection(self):
        daemon = self.start("meta")
        host, port = daemon.address.removesuffix("@tcp").split(":")
        with socket.create_connection((host, port), PATIENCE) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n\r\n".ljust(48))
            self.assertEqual(stranger.recv(100), b"")
        daemon.says("not Weft's protocol")
        self.assertTrue(self.status(daemon)["up"])

    def test_wrong_key_name_or_index(self):
        mgs = self.start("meta")
        self.weftctl("keygen", "other.key")
        self.format_ost("d0", mgs=mgs.address)
        self.refuses("the server has another key", "--key", "other.key", "d0")
        self.format_ost("home0", mgs=mgs.address, fs="home")
        self.refuses("the server has no filesystem of that name", "home0")
        self.start("d0")
        self.format_ost("d1", "--index", "0", mgs=mgs.address)
        self.refuses("another target already has that index", "d1")
        self.assertEqual(self.targets(mgs), ALL_UP)

    def test_missing_or_bad_key_file(self):
        self.refuses("cannot read the key absent: No such file", "--key", "absent", "meta")
        self.refuses("64 hexadecimal digits", "--key", "meta/weft.label", "meta")
        self.format_meta("other", fs="never-made")
        self.fails(1, "/etc/weft/never-made.key", "weftd", "--listen", "127.0.0.1:0", "other")

    def test_unformatted_directory(self):
        (self.top / "empty").mkdir()
        self.refuses("empty is not formatted", "meta", "empty")
        self.assertEqual(self.contents("empty"), {})
        self.refuses("cannot open absent: No such file", "absent")
        self.refuses("Not a directory", "scratch.key")
        self.refuses(r"cannot open \x1b[2J\x0a", "\x1b[2J\n")

    def test_directory_in_use(self):
        self.refuses("the same target", "meta", "./meta")
        daemon = self.start("meta")
        self.refuses("meta is in use by another weftd", "meta")
        self.assertTrue(self.status(daemon)["up"])

    def test_directory_of_another_filesystem(self):
        self.format_ost("home0", fs="home")
        self.refuses("home0 is of filesystem home, but meta is of scratch", "meta", "home0")
        self.format_meta("second")
        self.refuses("the same kind and index", "meta", "second")
        self.format_ost("d0")
        self.start("meta", "d0").stop()
        before = self.contents("d0")
        self.refuses("belongs to another filesystem of the same name", "second", "d0")
        self.assertEqual(self.contents("d0"), before)
        shutil.copytree(self.top / "d0", self.top / "copy")
        self.refuses("or a copy of it", "meta", "d0", "copy")

    def test_newer_or_damaged_label(self):
        path = self.top / "meta/weft.label"
        label = path.read_bytes()[:-32]

        def store(offset, byte):
            changed = label[:offset] + bytes([byte]) + label[offset + 1:]
            path.write_bytes(changed + hashlib.sha256(changed).digest())

        store(8, 2)
        self.refuses("meta has a newer format (version 2)", "meta")
        store(23, 0x80)
        self.refuses("meta has a newer format (features 0x8000000000000000)", "meta")
        for damaged in b"", label, label + bytes(32):
            path.write_bytes(damaged)
            self.refuses("weft.label is damaged", "meta")
        store(31, 0x80)  # an optional feature
        self.start("meta")

    def test_target_that_has_lost_its_files(self):
        self.format_ost("d0")
        shutil.rmtree(self.top / "d0/ost/objects")
        self.refuses("cannot open d0/ost/objects", "meta", "d0")
        shutil.rmtree(self.top / "meta/mgt")
        self.refuses("cannot open the cluster map", "meta")

    def test_bad_addresses_and_options(self):
        self.refuses("no target directory", status=2)
        self.refuses("unknown option --fast", "--fast", "meta", status=2)
        self.refuses("--key needs a value", "meta", "--key", status=2)
        for address in "127.0.0.1:70000", "127.0.0.1@ib", "[::1", "":
            self.refuses(f"--listen '{address}'", "--listen", address, "meta", status=2)
        self.refuses("this host has no such address", "--listen", "192.0.2.77:0", "meta")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            self.refuses("Address already in use", "--listen",
                         f"127.0.0.1:{taken.getsockname()[1]}", "meta")
        self.assertIn("Usage: weftd", self.run_program("weftd", "--help").stdout)
